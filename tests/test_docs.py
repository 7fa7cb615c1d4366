"""Every Python sample in the README and the manual runs, and every link between pages leads somewhere."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.doc_links import broken_links, markdown_files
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


@pytest.mark.parametrize('page', markdown_files(ROOT), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    (tmp_path / 'b.md').write_text("# The `on_topic` guard's cost\n## Limits\n## Limits\n```sh\n# Comment\n```\n")
    good = ['b.md', 'b.md#the-on_topic-guards-cost', 'b.md#limits-1', '#top', 'https://example.com/#gone']
    bad = ['c.md', 'c.md#limits', 'b.md#limits-2', 'b.md#comment', '#limits']
    (tmp_path / 'a.md').write_text('# Top\n`[code](d.md)` ' + ' '.join(f'[a]({link})' for link in good + bad))
    assert broken_links(tmp_path / 'a.md') == bad
