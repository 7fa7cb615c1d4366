"""The samples in the README and the manual run and print what is shown, and every link leads somewhere."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.doc_links import broken_links, markdown_files
from tests.doc_samples import is_shown_in, samples

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / 'README.md', *sorted((ROOT / 'docs').rglob('*.md'))]
GUIDES = [ROOT / 'docs' / name for name in ('tutorial.md', 'support.md', 'rollout.md')]
"""Their code needs no provider, and runs as a reader would paste it."""
# `make test-models` runs the samples of classifiers.md, which download a model.
WITH_CODE = [
    page
    for page in PAGES
    if page not in GUIDES and page.name != 'classifiers.md' and any(sample.is_program for sample in samples(page))
]


def save_files(page, folder):
    for sample in samples(page):
        if sample.file_name:
            sample.save_in(folder)


@pytest.mark.heavy
@pytest.mark.parametrize('page', WITH_CODE, ids=lambda page: page.name)
def test_samples_run(page, tmp_path):
    # A process each, since samples set global providers.
    command = [sys.executable, '-m', 'tests.doc_samples', page, tmp_path]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.heavy
@pytest.mark.parametrize('page', GUIDES, ids=lambda page: page.name)
def test_a_guide_pasted_into_one_file_prints_what_it_shows(page, tmp_path):
    save_files(page, tmp_path)
    program = tmp_path / 'pasted.py'
    program.write_text('\n'.join(sample.text for sample in samples(page) if sample.is_program), encoding='utf-8')
    finished = subprocess.run([sys.executable, program], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (finished.returncode, finished.stderr) == (0, '')
    shown = ''.join(sample.text for sample in samples(page) if sample.language == 'output')
    assert is_shown_in(finished.stdout, shown), finished.stdout
    assert len(finished.stdout.splitlines()) == len(shown.splitlines())


@pytest.mark.heavy
@pytest.mark.parametrize('name', ['operations.md', 'rollout.md'])
def test_eval_prints_what_a_guide_shows(name, tmp_path):
    page = ROOT / 'docs' / name
    save_files(page, tmp_path)
    [session] = [sample.text for sample in samples(page) if sample.text.startswith('$ handrail eval')]
    command, shown = session.removeprefix('$ handrail').split('\n', 1)
    folder = ROOT if 'examples/' in command else tmp_path
    printed = subprocess.check_output([sys.executable, '-m', 'handrail_cli', *shlex.split(command)], cwd=folder)
    assert is_shown_in(printed.decode(), shown)


def test_excerpts_are_in_their_files():
    excerpts = [sample for page in PAGES for sample in samples(page) if sample.excerpt_of]
    assert excerpts
    for excerpt in excerpts:
        assert is_shown_in((ROOT / excerpt.excerpt_of).read_text(encoding='utf-8'), excerpt.text), excerpt.text


@pytest.mark.parametrize('page', markdown_files(ROOT), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    (tmp_path / 'b.md').write_text("# The `on_topic` guard's cost\n## Limits\n## Limits\n```sh\n# Comment\n```\n")
    good = ['b.md', 'b.md#the-on_topic-guards-cost', 'b.md#limits-1', '#top', 'https://example.com/#gone']
    bad = ['c.md', 'c.md#limits', 'b.md#limits-2', 'b.md#comment', '#limits']
    (tmp_path / 'a.md').write_text('# Top\n`[code](d.md)` ' + ' '.join(f'[a]({link})' for link in good + bad))
    assert broken_links(tmp_path / 'a.md') == bad
