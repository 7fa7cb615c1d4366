import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import (
    GuardrailResult,
    InputGuardrail,
    OutputGuardrail,
    Policy,
    PolicyError,
    ToolCallInfo,
    ToolGuardrail,
    ToolResultInfo,
    UserText,
)
from tests.core.helpers import actions, hide_secret, says

R = GuardrailResult
CALL = ToolCallInfo('deploy', {'env': 'prod'}, 'c1')
RESULT = ToolResultInfo('deploy', {'env': 'prod'}, 'c1', result='done')


def test_a_replacement_goes_to_the_next_guard_across_guardrails():
    policy = Policy(InputGuardrail(hide_secret), InputGuardrail(lambda text: R.replace(text.upper())))
    decision = policy.check_sync('input', 'a secret')
    assert (decision.action, decision.value, decision.guard) == ('replace', 'A ***', '<lambda>')


@pytest.mark.parametrize('verdict', [R.block('No.'), R.retry('No.')])
def test_a_refusal_ends_the_chain_and_keeps_earlier_replacements(verdict):
    policy = Policy(OutputGuardrail([hide_secret, says(verdict, 'refuse'), says(True, 'late')]))
    decision = policy.check_sync('output', 'a secret')
    assert (decision.action, decision.value, decision.message) == (verdict.action, 'a ***', 'No.')
    assert actions(decision) == [('hide_secret', 'replace'), ('refuse', verdict.action)]


def test_false_blocks_with_a_message_that_quotes_nothing():
    decision = Policy(InputGuardrail(says(False))).check_sync('input', 'private words')
    assert (decision.action, decision.message) == ('block', R.block().message)
    assert 'private' not in repr(decision) + repr(decision.trail) + decision.message


def test_none_is_a_replacement():
    decision = Policy(ToolGuardrail(result_guard=says(R.replace(None)))).check_sync('tool_result', RESULT)
    assert (decision.action, decision.value) == ('replace', None)


def test_an_approval_takes_later_replacements_and_shows_every_reason():
    seen = []
    guards = [
        says(R.approve('Production.'), 'first'),
        says(R.replace({'env': 'canary'})),
        lambda call: seen.append(call) or R.approve('Friday.'),
    ]
    decision = Policy(ToolGuardrail(guards)).check_sync('tool_call', CALL)
    assert (decision.action, decision.guard, decision.message) == ('approve', 'first', 'Production. Friday.')
    assert decision.value == {'env': 'canary'}
    assert seen == [ToolCallInfo('deploy', {'env': 'canary'}, 'c1')]


def test_tools_narrows_both_guards_and_hidden_blocks():
    policy = Policy(ToolGuardrail(says(False), says(False), tools=['other'], hidden=['drop']))
    assert policy.check_sync('tool_call', CALL).action == 'allow'
    assert policy.check_sync('tool_result', RESULT).action == 'allow'
    assert policy.check_sync('tool_call', ToolCallInfo('other')).action == 'block'
    assert policy.check_sync('tool_result', ToolResultInfo('other', result='')).action == 'block'
    assert policy.check_sync('tool_call', ToolCallInfo('drop')).action == 'block'


def test_info_reaches_the_decision():
    assert Policy(InputGuardrail(says(R.block(info={'score': 1})))).check_sync('input', '').info == {'score': 1}
    assert Policy(InputGuardrail(says(R.allow(info=0.2)))).check_sync('input', '').info == 0.2


def test_context_carries_deps_history_and_state_that_lasts_one_run():
    seen = []

    def guard(ctx, text):
        ctx.state['n'] = ctx.state.get('n', 0) + 1
        seen.append((ctx.deps, ctx.stage, list(ctx.history), ctx.conversation_id, ctx.native, ctx.state['n']))
        return True

    policy = Policy(InputGuardrail([guard, guard]))
    for _ in range(2):
        policy.check_sync('input', '', deps='tenant', history=[UserText('hi')], conversation_id='c')
    assert seen == [('tenant', 'input', [UserText('hi')], 'c', None, n) for n in (1, 2, 1, 2)]


@pytest.mark.parametrize(
    ('guardrail', 'stage', 'value', 'fix'),
    [
        (InputGuardrail(says(R.retry('x'))), 'input', '', 'allow, block, replace'),
        (InputGuardrail(says(R.approve())), 'input', '', 'allow, block, replace'),
        (OutputGuardrail(says(R.approve())), 'output', '', 'retry'),
        (ToolGuardrail(result_guard=says(R.approve())), 'tool_result', RESULT, 'retry'),
        (InputGuardrail(says(None), on_error='allow'), 'input', '', 'NoneType'),
        (InputGuardrail(says(1)), 'input', '', 'int'),
        (InputGuardrail(says(len)), 'input', '', 'call it'),
        (InputGuardrail(says(R.replace(3))), 'input', '', 'string'),
        (InputGuardrail(says(R.replace('x')), parallel=True), 'input', '', 'parallel=False'),
        (ToolGuardrail(says(R.replace(CALL))), 'tool_call', CALL, 'dict of arguments'),
        (ToolGuardrail(result_guard=says(R.replace(RESULT))), 'tool_result', RESULT, 'bare result'),
    ],
)
def test_an_invalid_answer_names_the_guard_and_the_fix(guardrail, stage, value, fix):
    with pytest.raises(PolicyError, match=f"'guard'.*{fix}"):
        Policy(guardrail).check_sync(stage, value)


def test_a_shadow_guardrail_runs_its_own_chain_and_changes_nothing():
    seen = []
    spy = lambda text: seen.append(text) or True  # noqa: E731
    shadow = InputGuardrail([hide_secret, spy, says(False, 'no'), says(True, 'unreached')], shadow=True)
    decision = Policy(shadow, InputGuardrail(spy)).check_sync('input', 'secret')
    assert (decision.action, decision.value, decision.guard) == ('allow', 'secret', None)
    assert seen == ['***', 'secret']
    assert [(e.action, e.shadow) for e in decision.trail] == [
        ('replace', True),
        ('allow', True),
        ('block', True),
        ('allow', False),
    ]


def test_a_shadow_guard_cannot_edit_the_value_in_place():
    policy = Policy(ToolGuardrail(lambda call: call.args.clear() or True, shadow=True))
    assert policy.check_sync('tool_call', ToolCallInfo('t', {'a': 1})).value == {'a': 1}


def test_a_shadow_guard_cannot_use_up_a_generator():
    policy = Policy(ToolGuardrail(result_guard=lambda info: 'z' not in info.result, shadow=True))
    assert list(policy.check_sync('tool_result', ToolResultInfo('t', result=iter('ab'))).value) == ['a', 'b']


VERDICTS = [True, False, R.block('b'), R.retry('r'), R.approve('a'), R.replace({'n': 1}), R.replace({'n': 2}), 'crash']
LINKS = st.tuples(st.sampled_from(VERDICTS), st.booleans(), st.sampled_from(['block', 'allow']), st.booleans())


def link(verdict, is_async, on_error, shadow):
    def guard(call):
        if verdict == 'crash':
            raise RuntimeError
        return verdict

    async def async_guard(call):
        await asyncio.sleep(0)
        return guard(call)

    return ToolGuardrail(async_guard if is_async else guard, on_error=on_error, shadow=shadow)


def summary(decision):
    return decision.action, decision.value, decision.message, decision.guard


@given(st.lists(LINKS, max_size=6))
def test_sync_and_async_checks_agree(links):
    policy = Policy(*(link(*options) for options in links))
    blocking, awaited = policy.check_sync('tool_call', CALL), asyncio.run(policy.check('tool_call', CALL))
    assert (summary(blocking), actions(blocking)) == (summary(awaited), actions(awaited))


@given(st.lists(LINKS, max_size=6))
def test_shadow_guardrails_never_affect_the_decision(links):
    enforcing = Policy(*(link(*options) for options in links if not options[-1]))
    policy = Policy(*(link(*options) for options in links))
    assert summary(policy.check_sync('tool_call', CALL)) == summary(enforcing.check_sync('tool_call', CALL))


@given(st.lists(st.sampled_from([True, R.approve(), R.replace({})])).flatmap(lambda v: st.permutations([*v, False])))
def test_a_block_always_wins_over_an_approve(verdicts):
    policy = Policy(ToolGuardrail([says(R.approve()), *map(says, verdicts)]))
    assert policy.check_sync('tool_call', CALL).action == 'block'
