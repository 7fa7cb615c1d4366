import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from examples.question_answering import __main__ as example
from examples.question_answering.help_centre import search_help
from tests.doc_samples import untrue_transcripts

ROOT = Path(__file__).parents[2]


@pytest.mark.heavy
@pytest.mark.downloads
def test_the_roll_out():
    command = [sys.executable, '-m', 'examples.question_answering']
    output = subprocess.check_output(command, cwd=ROOT, encoding='utf-8', timeout=300)
    notice, shadow, evaluation, enforced = re.split(r'^\d\. ', output, flags=re.MULTILINE)
    assert 'scripted' in notice
    assert evaluation.count('Gate passed') == 2
    assert 'on_topic in topic, at input' in evaluation

    objections = ['topic: block', 'grounding: retry', 'prompt leak: block']
    assert re.findall(r'^    (.+)', shadow, re.MULTILINE) == [f'{each} (in shadow)' for each in objections]
    assert re.findall(r'^    (.+)', enforced, re.MULTILINE) == objections
    for mistake in ('silver bow', '30일', 'waive'):
        assert mistake in shadow
        assert mistake not in enforced
    assert 'A day pass costs 5 dollars.' in enforced
    assert untrue_transcripts(ROOT / 'docs/question-answering.md', enforced) == []


@pytest.mark.downloads
def test_a_failed_gate_keeps_the_policy_in_shadow(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv('PYDANTIC_AI_NO_BANNER', '1')
    monkeypatch.setattr(example, 'GATES', ['--min-recall', '1'])
    with pytest.raises(SystemExit, match='stays in shadow'):
        example.main()
    assert 'Enforced' not in capsys.readouterr().out


def test_the_sources_in_the_cases_are_what_the_tool_returns():
    cases = map(json.loads, (ROOT / example.CASES).read_text(encoding='utf-8').splitlines())
    searches = [turn for case in cases for turn in case.get('history', ()) if 'tool' in turn]
    assert searches
    assert [turn['result'] for turn in searches] == [search_help(**turn['args']) for turn in searches]
