"""Every Python sample in the README and the manual runs, and every link between pages leads somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.doc_samples import samples

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / 'README.md', *sorted((ROOT / 'docs').rglob('*.md'))]
# `make test-models` runs the samples of classifiers.md, which download a model.
WITH_CODE = [
    page
    for page in PAGES
    if page.name != 'classifiers.md' and any(sample.language == 'python' for sample in samples(page))
]


@pytest.mark.parametrize('page', WITH_CODE, ids=lambda page: page.name)
def test_samples_run(page, tmp_path):
    # A process each, since samples set global providers.
    command = [sys.executable, '-m', 'tests.doc_samples', page, tmp_path]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r'`[^`\n]+`', 'code', page.read_text(encoding='utf-8'))
    targets = re.findall(r'\]\((?!https?:)([^)#]+)[^)]*\)', prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
