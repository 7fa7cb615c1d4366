"""Temporal's sandbox, with the policy and the agent in the workflow's own module."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.doc_samples import samples

pytestmark = pytest.mark.heavy
[SAMPLE] = [each for each in samples(Path(__file__).parents[2] / 'docs/reference/durable.md') if each.file_name]

EVERY_KIND = """
import handrail_detectors as guards

policy = Policy(
    InputGuardrail([guards.redact_secrets, guards.personal_data(also=['person_name'])]),
    InputGuardrail(guards.blocked_keywords(['nightjar'])),
    ToolGuardrail([guards.allowed_arguments({'order': {'maximum': 9}}), guards.max_calls(2)]),
    ToolGuardrail(guards.allowed_urls(['a.com'])),
    ToolGuardrail([guards.read_only_sql(), guards.allowed_commands(['ls'])], shadow=True),
    *policy.guardrails,
)
agent = Agent("""


@pytest.mark.parametrize(
    'program', [SAMPLE.text, SAMPLE.text.replace('agent = Agent(', EVERY_KIND)], ids=['doc', 'all']
)
def test_the_manuals_program_runs(program, temporal_address, tmp_path):
    (tmp_path / 'support.py').write_text(program.replace('Refund order 7.', 'Ada Lovelace, +1 415 555 0132, a.com'))
    # TEMPORAL_DEBUG, as a busy machine looks like a deadlock.
    variables = os.environ | {'TEMPORAL_ADDRESS': temporal_address, 'TEMPORAL_DEBUG': '1'}
    options = {'cwd': tmp_path, 'env': variables, 'capture_output': True, 'text': True, 'timeout': 90}
    finished = subprocess.run([sys.executable, 'support.py'], **options)
    assert '[redacted:email]' in finished.stdout and 'Guard' not in finished.stderr, finished.stderr
