"""Names, messages and records, with no SDK."""

import json
import pickle
from datetime import UTC, datetime, timedelta

import pytest

from handrail import (
    GuardrailResult,
    InputGuardrail,
    Policy,
    PolicyError,
    ToolCallInfo,
    ToolGuardrail,
    ToolResultInfo,
    UserText,
    redactor,
)
from handrail_detectors import after_reading, blocked_keywords, each_text, redact_personal_data, secret_data


def refuses(value):
    return False


def test_a_record_is_json_with_no_value_message_or_info():
    def quotes(call):
        return GuardrailResult.block(f'Not {call.args}.', info=call.args)

    policy = Policy(ToolGuardrail(each_text(redact_personal_data)), ToolGuardrail(quotes, name='mail'))
    call = ToolCallInfo('send', {'to': 'kim@example.com', 'body': 'private'}, 'c1')
    record = json.loads(json.dumps(policy.check_sync('tool_call', call, conversation_id='chat').to_dict()))
    assert datetime.now(UTC) - datetime.fromisoformat(record.pop('time')) < timedelta(minutes=1)
    assert record.pop('run_id') and all(entry.pop('seconds') >= 0 for entry in record['trail'])
    assert record == {
        'conversation_id': 'chat',
        'stage': 'tool_call',
        'tool': 'send',
        'tool_call_id': 'c1',
        'action': 'block',
        'guardrail': 'mail',
        'guard': 'quotes',
        'trail': [
            {'guardrail': None, 'guard': 'redact_personal_data', 'action': 'replace', 'shadow': False, 'error': None},
            {'guardrail': 'mail', 'guard': 'quotes', 'action': 'block', 'shadow': False, 'error': None},
        ],
        'approval': None,
        'found': ['email'],
        'revealed': [],
    }


@pytest.mark.parametrize(
    ('guard', 'expected'),
    [
        (refuses, '안 됩니다.'),
        (lambda text: GuardrailResult.block(info=1), '안 됩니다.'),
        (lambda text: 1 / 0, '안 됩니다.'),
        (blocked_keywords(['hi']), '안 됩니다.'),
        (blocked_keywords(['hi'], message='Its own.'), 'Its own.'),
        (lambda text: GuardrailResult.block('Its own.'), 'Its own.'),
    ],
)
def test_a_guardrails_message_replaces_only_handrails_own(guard, expected):
    policy = Policy(InputGuardrail(guard, message='안 됩니다.', on_error='block'))
    assert policy.check_sync('input', 'hi').message == expected


def test_a_hidden_tool_is_blocked_in_its_guardrails_name():
    policy = Policy(ToolGuardrail(hidden=['drop_*'], name='never', message='No.'))
    decision = policy.check_sync('tool_call', ToolCallInfo('drop_table'))
    assert (decision.action, decision.guard, decision.guardrail, decision.message) == (
        'block',
        'hidden',
        'never',
        'No.',
    )


@pytest.mark.parametrize('history', [[{'role': 'tool'}], 'fetch', [UserText('Hi'), None], None])
def test_history_of_a_foreign_type_is_refused(history):
    with pytest.raises(PolicyError, match='`history` takes a list of'):
        Policy(ToolGuardrail(after_reading(['fetch']))).check_sync('tool_call', ToolCallInfo('send'), history=history)


def test_history_may_be_any_iterable_and_a_call_that_never_ran_is_no_read():
    def action(*history):
        policy = Policy(ToolGuardrail([lambda ctx, call: bool(list(ctx.history)), after_reading(['fetch'])]))
        return policy.check_sync('tool_call', ToolCallInfo('send'), history=iter(history)).action

    assert action(ToolResultInfo('fetch', result='A page.')) == 'approve'
    assert action(ToolCallInfo('fetch'), ToolResultInfo('fetch', result='Denied.', has_run=False)) == 'allow'


@redactor(placeholders=['(hidden)'])
def declares(result):
    return True


@pytest.mark.parametrize(
    ('guard', 'result', 'written', 'action'),
    [
        (secret_data(), {'a': ['[redacted:jwt]']}, {'deep': ['x [redacted:jwt] y']}, 'block'),
        (secret_data(), '[redacted:jwt]', r"sed 's/a/\[redacted:jwt\]/'", 'block'),
        (secret_data(), '[redacted:jwt]', 'https://example.com/?t=%5Bredacted%3Ajwt%5D', 'block'),
        (secret_data(), '[redacted:jwt]', '[redacted:email]', 'allow'),
        (secret_data(placeholder='***'), 'key=***', 'key=***', 'block'),
        (secret_data(placeholder='***'), 'clean', '***bold***', 'allow'),
        (secret_data(placeholder='{name}'), 'jwt', 'jwt', 'allow'),
        (declares, 'a (hidden)', 'b (hidden)', 'block'),
        (refuses, '[redacted:jwt]', '[redacted:jwt]', 'allow'),
    ],
)
def test_which_placeholders_are_refused(guard, result, written, action):
    policy, history = Policy(ToolGuardrail(result_guard=guard)), [ToolResultInfo('read', result=result)]
    assert policy.check_sync('tool_call', ToolCallInfo('write', {'text': written}), history=history).action == action


def test_a_policy_with_patterns_pickles_after_use():
    policy = Policy(ToolGuardrail(refuses, tools=['db_*'], except_tools=['db_read']), optional_tools=['db_*'])
    for each in (policy, pickle.loads(pickle.dumps(policy)), pickle.loads(pickle.dumps(policy))):
        actions = [each.check_sync('tool_call', ToolCallInfo(name)).action for name in ('db_drop', 'db_read', 'DB_x')]
        assert (actions, each.optional_tools) == (['block', 'allow', 'allow'], ('db_*',))


@pytest.mark.parametrize(
    ('build', 'option'),
    [
        (lambda: InputGuardrail(refuses, name=' '), 'name'),
        (lambda: InputGuardrail(refuses, message=3), 'message'),
        (lambda: ToolGuardrail(refuses, except_tools='read'), 'except_tools'),
        (lambda: ToolGuardrail(refuses, except_tools=['*']), 'except_tools'),
        (lambda: ToolGuardrail(refuses, tools=['a'], except_tools=['a']), 'except_tools'),
        (lambda: ToolGuardrail(hidden=['a*'], except_tools=['ab']), 'except_tools'),
        (lambda: ToolGuardrail(refuses, allow_placeholders=['write']), 'allow_placeholders'),
        (lambda: ToolGuardrail(refuses, allow_placeholders=True, shadow=True), 'allow_placeholders'),
        (lambda: Policy(on_decision=lambda a, b, c: None), 'on_decision'),
        (lambda: Policy(optional_tools='deploy'), 'optional_tools'),
    ],
)
def test_misuse_names_the_option(build, option):
    with pytest.raises(PolicyError, match=f'`{option}`'):
        build()
