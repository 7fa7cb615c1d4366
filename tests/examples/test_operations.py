import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.doc_samples import untrue_transcripts

ROOT = Path(__file__).parents[2]


@pytest.mark.heavy
def test_every_sdk_leaves_the_same_audit_log(tmp_path):
    log = tmp_path / 'audit.jsonl'
    output = subprocess.check_output([sys.executable, '-m', 'examples.operations', log], cwd=ROOT, text=True)
    assert output.count('Files: app.db, app.env, app.log, replicas. Password kept: True.') == 3
    records = [json.loads(line) for line in log.read_text().splitlines()]
    notable = [r for r in records if r['action'] != 'allow' or r['approval']]
    assert [(r['tool'], r['action'], r['guard'], r['approval'], r['user']) for r in notable] == 3 * [
        ('shell', 'approve', 'allowed_commands', None, 'engineer'),
        ('shell', 'block', 'allowed_commands', 'denied', 'on-call'),
        ('run_sql', 'retry', 'read_only_sql', None, 'engineer'),
        ('read_file', 'replace', 'redact_secrets', None, 'engineer'),
        ('write_file', 'block', 'placeholders', None, 'engineer'),
        ('fetch', 'block', 'allowed_urls', None, 'engineer'),
        ('scale', 'approve', 'allowed_arguments', None, 'engineer'),
        ('scale', 'allow', 'allowed_arguments', 'approved', 'on-call'),
    ]
    assert len({record['run_id'] for record in records}) == 18
    assert 'app.' not in log.read_text()
    assert untrue_transcripts(ROOT / 'docs/operations.md', output + log.read_text()) == []
