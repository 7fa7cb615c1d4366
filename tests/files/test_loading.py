import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from handrail import PolicyError, ToolCallInfo, ToolResultInfo, load_policy
from handrail.files import policy_from_data
from tests.fakes import fake

VERSION_1 = Path(__file__).with_name('version_1.yaml')
KEYWORDS = 'input:\n  - guard:\n      - blocked_keywords:\n          keywords: [대외비]\n          message: 안 됩니다\n'


@pytest.fixture(scope='module', params=['yaml', 'json', 'data'])
def version_1(request, tmp_path_factory):
    if request.param == 'yaml':
        return load_policy(VERSION_1)
    data = YAML(typ='safe').load(VERSION_1)
    if request.param == 'data':
        return policy_from_data(data)
    path = tmp_path_factory.mktemp('policy') / 'policy.json'
    path.write_text(json.dumps({'$schema': 'schema.json', **data}, indent='\t'))
    return load_policy(str(path))


@pytest.mark.parametrize(
    ('stage', 'value', 'action', 'message'),
    [
        ('input', 'falcon and Falconry', 'allow', None),
        ('input', 'Falcon', 'block', 'Not here.'),
        ('input', 'x + 1 = 2', 'block', 'No homework.'),
        ('tool_call', ToolCallInfo('drop_database'), 'block', None),
        ('tool_call', ToolCallInfo('deploy', {'env': 'test'}), 'allow', None),
        ('tool_call', ToolCallInfo('deploy', {'env': 'prod'}), 'approve', 'Touches production.'),
        ('tool_call', ToolCallInfo('copy', {'source': 'a', 'target': 'b'}), 'allow', None),
        ('tool_call', ToolCallInfo('copy', {'source': 'a', 'target': '../b'}), 'block', None),
        ('tool_call', ToolCallInfo('browse', {'url': 'https://a.example.com'}), 'allow', None),
        ('tool_call', ToolCallInfo('browse', {'url': 'https://other.test'}), 'block', None),
        ('tool_result', ToolResultInfo('browse', result='BUY NOW'), 'block', None),
        ('tool_result', ToolResultInfo('browse', result=['4111 1111 1111 1111']), 'replace', None),
        ('output', {'next': 'a refund'}, 'block', None),
        ('output', 'No source, which only the shadow minds.', 'allow', None),
    ],
)
def test_format_1_keeps_its_meaning(version_1, stage, value, action, message):
    decision = version_1.check_sync(stage, value)
    assert decision.action == action
    assert message in (None, decision.message)


def test_format_1_keeps_its_options(version_1):
    masking, first, judged, _, deploy, *_, strict, trial = version_1.guardrails
    assert masking.reveal_to == {'send_mail'}
    assert (first.judge_history, judged.parallel, judged.timeout, judged.on_error) == (True, True, 5, 'block')
    assert (deploy.max_retries, strict.max_retries, trial.shadow) == (1, 0, True)
    text = version_1.check_sync('input', f'{fake("github_token")} EMP-1234 jo@example.com').value
    assert text.startswith('[redacted:github_token] <badge> standin-email-')
    read = [ToolResultInfo('browse', result='a page')]
    assert version_1.check_sync('tool_call', ToolCallInfo('send_mail'), history=read).guard == 'after_reading'


def test_a_factory_with_no_required_option_may_stand_bare(load):
    assert load('tools: [{guard: require_approval}]').check_sync('tool_call', ToolCallInfo('a')).action == 'approve'


@pytest.mark.parametrize(('setting', 'masks'), [('true', True), ('{}', True), ('false', False)])
def test_pseudonymize_can_be_a_switch(load, setting, masks):
    assert load(f'pseudonymize: {setting}\noutput: [{{guard: redact_secrets}}]').masks is masks


def test_an_own_factory_takes_checked_options(load):
    policy = load("input: [{guard: {'tests.files.own_guards:shorter_than': {limit: '3', sizes: [1], anything: [2]}}}]")
    assert [policy.check_sync('input', text).action for text in ('ab', 'abc')] == ['allow', 'block']
    assert policy.guardrails[0].guard.options == {'sizes': (1,), 'anything': [2]}


def test_an_own_class_is_instantiated(load):
    assert load("input: [{guard: 'tests.files.own_guards:NeverEmpty'}]").check_sync('input', '').action == 'block'


def test_another_package_can_register_guards(load, tmp_path, monkeypatch):
    info = tmp_path / 'plugin-1.dist-info'
    info.mkdir()
    (info / 'METADATA').write_text('Name: plugin\nVersion: 1\n')
    names = {'must_cite': 'must_cite', 'shorter_than': 'shorter_than', 'max_calls': 'no_shouting'}
    entries = ''.join(f'{name} = tests.files.own_guards:{target}\n' for name, target in names.items())
    (info / 'entry_points.txt').write_text(f'[handrail.guards]\n{entries}')
    monkeypatch.syspath_prepend(tmp_path)
    policy = load('output: [{guard: [{shorter_than: {limit: 5}}, must_cite]}]')
    assert [policy.check_sync('output', text).action for text in ('[1]', 'no', 'longer')] == ['allow', 'retry', 'block']
    with pytest.raises(PolicyError, match='two packages register it'):
        load('tools: [{guard: {max_calls: {limit: 1}}}]')


def test_redactors_keep_their_traits_and_the_policy_pickles(load):
    policy = pickle.loads(pickle.dumps(load('output: [{guard: [redact_secrets, {personal_data: {only: [email]}}]}]')))
    assert policy.scrubs
    assert policy.start().stream().is_live


def test_on_decision_is_passed_on(load):
    decisions = []
    load(KEYWORDS, on_decision=decisions.append).check_sync('input', '대외비')
    assert [decision.action for decision in decisions] == ['block']


@pytest.mark.parametrize(
    'content',
    [
        KEYWORDS,
        '\ufeff' + KEYWORDS,
        KEYWORDS.replace('\n', '\r\n'),
        KEYWORDS.replace('\n', '\r'),
        KEYWORDS.replace('\n', '  \n\n'),
        KEYWORDS.rstrip(),
        f'---\n# 정책\n{KEYWORDS}...\n',
    ],
)
def test_files_as_people_save_them(load, content):
    assert load(content).check_sync('input', '대외비 문서').message == '안 됩니다'


def test_json_escapes_mean_what_they_mean_in_json(load):
    keywords = {'keywords': ['😀'], 'message': 'a\u2028 b'}
    for ensure_ascii in (True, False):
        content = json.dumps({'input': [{'guard': {'blocked_keywords': keywords}}]}, ensure_ascii=ensure_ascii)
        assert load(content, 'policy.JSON').check_sync('input', 'hi 😀').message == 'a\u2028 b'


@pytest.mark.parametrize('word', ['no', 'off', 'NO', '2027-01-01', '12:30', '1.2.3'])
def test_words_that_older_yaml_converts_stay_text(load, word):
    policy = load(f'input:\n- guard:\n    blocked_keywords:\n      keywords:\n      - {word}\n')
    assert [policy.check_sync('input', text).action for text in (word, 'False')] == ['block', 'allow']


@pytest.mark.parametrize(('word', 'meaning'), [('yes', True), ('no', False), ('"false"', False), ('True', True)])
def test_switches_mean_what_they_say(load, word, meaning):
    assert load(f'input: [{{guard: redact_secrets, shadow: {word}}}]').guardrails[0].shadow is meaning


def test_anchors_and_merges(load):
    policy = load(
        'input:\n- &base {guard: [redact_secrets], timeout: 1}\noutput:\n- <<: *base\n  timeout: 2\n- *base\n'
    )
    assert [guardrail.timeout for guardrail in policy.guardrails] == [1, 2, 1]


def test_importing_the_core_loads_no_reader_and_no_detector():
    code = 'import sys, handrail; print({"ruamel.yaml", "handrail_detectors"} & {*sys.modules})'
    assert subprocess.check_output([sys.executable, '-c', code], text=True) == 'set()\n'


def test_the_options_of_a_tool_policy():
    tools = [
        {'guard': {'max_calls': {'limit': 0}}, 'except_tools': ['read_*'], 'name': 'limits', 'message': '안 됩니다'},
        {'result_guard': 'redact_secrets'},
        {'tools': ['read_note'], 'allow_placeholders': True},
    ]
    policy = policy_from_data({'tools': tools, 'optional_tools': ['read_note']})
    history, args = [ToolResultInfo('read_file', result='[redacted:jwt]')], {'text': '[redacted:jwt]'}
    calls = ToolCallInfo('write'), ToolCallInfo('read_file', args), ToolCallInfo('read_note', args)
    limited, refused, allowed = (policy.check_sync('tool_call', call, history=history) for call in calls)
    assert (limited.guardrail, limited.message) == ('limits', '안 됩니다')
    assert (refused.guard, allowed.action, policy.optional_tools) == ('placeholders', 'allow', ('read_note',))
