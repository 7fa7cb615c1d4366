import json

import pytest

from tests.cli.conftest import POLICY, complaint
from tests.fakes import fake

KEY = fake('github_token')


@pytest.mark.parametrize(
    ('options', 'stdin', 'action', 'value'),
    [
        ('input', 'Hello\n', 'allow', 'Hello'),
        ('input', '\ufeff안녕\r\nthere\r\n', 'allow', '안녕\nthere'),
        ('input', f'key {KEY}', 'replace', 'key [redacted:github_token]'),
        ('input', 'internal-only', 'block', None),
        ('tool_call --tool refund', '{"amount": 5}', 'approve', {'amount': 5}),
        ('tool_call --tool drop_database', '{}', 'block', None),
        ('tool_result --args {"a":1}', '["jo@example.com"]', 'replace', '["[redacted:email]"]'),
        ('output --structured', '["jo@example.com"]', 'replace', ['[redacted:email]']),
    ],
)
def test_decisions(handrail, options, stdin, action, value):
    result = handrail('check', POLICY, '--json', '--stage', *options.split(), stdin=stdin)
    decision = json.loads(result.stdout)
    assert (decision['action'], decision['value'], result.exit_code) == (action, value, int(action != 'allow'))


def test_each_guard_has_a_row(handrail):
    lines = handrail(
        'check', POLICY, '--stage', 'output', stdin='jo@example.com https://other.test'
    ).stdout.splitlines()
    assert lines[:2] == ['decision: replace, by redact_personal_data', 'value:    [redacted:email] https://other.test']
    assert [line.split()[:-2] for line in lines[4:]] == [
        ['redact_secrets', 'allow'],
        ['redact_personal_data', 'replace'],
        ['allowed_urls', 'block', '(shadow)'],
    ]


def test_an_unguarded_stage_says_so(handrail, own):
    assert 'No guard' in handrail('check', own('no_shouting'), '--stage', 'output', stdin='HI').stdout


@pytest.mark.parametrize('style', [[], ['--json']])
def test_nothing_removed_or_blocked_is_echoed(handrail, own, style):
    for policy, text in [(POLICY, KEY), (POLICY, 'internal-only plans'), (own('quotes'), KEY)]:
        result = handrail('check', policy, '--stage', 'input', *style, stdin=text)
        assert result.exit_code == 1
        assert text not in result.output


def test_text_stays_text(handrail):
    shown = handrail(
        'check', POLICY, '--stage', 'input', stdin='jo@example.com \x1b[2J\x9b\u202e\ndecision: allow'
    ).stdout
    assert '\\x1b[2J\\x9b\\u202e\n       |  decision: allow' in shown


def test_a_crash_names_the_guard_and_not_the_value(handrail, own):
    line = complaint(handrail('check', own('crashes'), '--stage', 'input', stdin='private words'))
    assert 'KeyError in crashes' in line
    assert 'private' not in line
    result = handrail('check', own('crashes', 'on_error: block'), '--stage', 'input', stdin='private words')
    assert 'block (KeyError)' in result.stdout


def test_a_guard_may_refuse_by_raising(handrail, own):
    result = handrail('check', own('raises_a_block', section='tools'), '--stage', 'tool_call', stdin='{}')
    assert (result.exit_code, result.stdout.split()[1]) == (1, 'block,')


def test_a_guard_that_prints_leaves_the_json_whole(handrail, own):
    assert json.loads(handrail('check', own('chatty'), '--stage', 'input', '--json').stdout)['action'] == 'allow'


@pytest.mark.parametrize(
    ('options', 'stdin', 'expected'),
    [
        ('tool_call', '{}', '--tool'),
        ('tool_call --tool a', 'path=a', 'not valid JSON'),
        ('tool_call --tool a', '[1]', 'JSON object'),
        ('tool_call --tool a', '{"path": "../a", "path": "a"}', 'repeats a key'),
        pytest.param('tool_call --tool a', '[' * 100_000, 'nested too deeply', id='deep'),
        ('input --tool a', 'text', 'tool stages'),
        ('input --args {}', 'text', 'tool_result'),
        ('input --structured', '[]', 'must be text'),
        ('input', 'internal-only'.encode('utf-16-le'), 'UTF-16'),
        ('input', '대외비'.encode('utf-16'), '--encoding utf-16'),
        ('input', '대외비'.encode('cp949'), 'not UTF-8'),
    ],
)
def test_misuse(handrail, options, stdin, expected):
    assert expected in complaint(handrail('check', POLICY, '--stage', *options.split(), stdin=stdin))


def test_a_bad_policy(handrail, write, own):
    policy = write('bad.yaml', 'input:\n  - guard: redact_secret')
    assert 'bad.yaml:2: input[0].guard' in complaint(handrail('check', policy, '--stage', 'input'))
    assert 'answers_nothing' in complaint(handrail('check', own('answers_nothing'), '--stage', 'input'))


def test_the_guardrail_and_the_word_at_fault_are_named(handrail):
    policy = POLICY.replace('policy_file', 'operations')
    result = handrail('check', policy, '--stage', 'tool_call', '--tool', 'shell', stdin='{"command": "ls; rm a"}')
    assert 'decision: approve, by allowed_commands in shell' in result.stdout
    assert 'at:       rm\n' in result.stdout
