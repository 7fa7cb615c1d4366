import pickle
import subprocess
import warnings

import anyio
import pytest
from pydantic import BaseModel

from handrail import (
    GuardrailResult,
    InputBlocked,
    InputGuardrail,
    ModelText,
    OutputBlocked,
    OutputGuardrail,
    Policy,
    PolicyError,
    ToolBlocked,
    ToolCallInfo,
    ToolGuardrail,
    ToolResultInfo,
    UnknownToolWarning,
    UserText,
    redactor,
)
from handrail.history import HistoryCache
from handrail.verdicts import BLOCKED_PROMPT
from tests.core.helpers import crash, hide_secret, says

pytestmark = pytest.mark.anyio
R = GuardrailResult
CALL = ToolCallInfo('pay', {'amount': 1}, 'c1')


class Payment(BaseModel):
    amount: int


async def test_a_blocked_prompt_raises_an_error_that_holds_no_value_and_pickles():
    with pytest.raises(InputBlocked, match='Off topic') as caught:
        await Policy(InputGuardrail(says(R.block('Off topic.')))).start().input(['private'])
    assert b'private' not in pickle.dumps(caught.value)
    assert pickle.loads(pickle.dumps(caught.value)).decision.guard == 'guard'


async def test_a_stored_placeholder_is_not_judged_but_a_typed_one_is():
    policy = Policy(InputGuardrail(lambda text: 'blocked' not in text, judge_history=True))
    run = policy.start()
    assert await run.scrub([UserText(BLOCKED_PROMPT)]) == {}
    assert await run.input([BLOCKED_PROMPT, 'hi']) == [BLOCKED_PROMPT, 'hi']
    with pytest.raises(InputBlocked):
        await policy.start().input([BLOCKED_PROMPT])


async def test_earlier_history_meets_only_the_redactors_of_its_stage():
    results = redactor(lambda info: hide_secret(info.result))
    policy = Policy(
        InputGuardrail([says(False), hide_secret]),
        ToolGuardrail(result_guard=results, tools=['read']),
        OutputGuardrail(hide_secret, shadow=True),
    )
    items = [
        UserText('secret 0'),
        ToolResultInfo('read', result='secret 1'),
        ToolResultInfo('other', result='secret 2'),
        ModelText('secret 3'),
        UserText('clean'),
    ]
    assert await policy.start().scrub(items) == {0: '*** 0', 1: '*** 1'}


@pytest.mark.parametrize('parallel', [False, True])
async def test_judge_history_blocks_on_an_earlier_message(parallel):
    run = Policy(InputGuardrail(lambda text: text != 'bad', judge_history=True, parallel=parallel)).start()
    assert await run.scrub([UserText('bad'), ModelText('ok')]) == {0: BLOCKED_PROMPT}
    with pytest.raises(InputBlocked):
        await run.input(['fine'])


@pytest.mark.parametrize('scans', [False, True])
async def test_a_refused_earlier_message_alone_becomes_a_placeholder(scans):
    guard = lambda value: 'bad' not in value  # noqa: E731
    guard.scans = scans
    run = Policy(InputGuardrail([guard, hide_secret], judge_history=True)).start()
    assert await run.scrub([UserText('secret'), UserText('bad'), UserText('ok')]) == {0: '***', 1: BLOCKED_PROMPT}
    with pytest.raises(InputBlocked):
        await run.input([])


async def test_a_guard_outage_blocks_the_run_and_costs_no_history():
    run = Policy(InputGuardrail([crash, hide_secret], judge_history=True, on_error='block')).start()
    assert await run.scrub([UserText('fine'), UserText('secret')]) == {1: '***'}
    with pytest.raises(InputBlocked):
        await run.input([])


def caused(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ('error', 'kind', 'message'),
    [
        (ValueError('bad secret'), ValueError, 'bad ***'),
        (caused(OSError('failed'), KeyError('secret')), OSError, 'failed'),
        (ExceptionGroup('two', [OSError(), OSError('secret')]), RuntimeError, 'two (2 sub-exceptions)'),
        (subprocess.CalledProcessError(1, 'ls', b'secret'), subprocess.SubprocessError, "Command 'ls' returned"),
    ],
)
async def test_a_tool_error_is_rebuilt_without_what_a_guard_removed(error, kind, message):
    run = Policy(ToolGuardrail(result_guard=lambda info: hide_secret(info.result))).start()
    cleaned = await run.tool_error(CALL, error)
    assert (type(cleaned), cleaned.__cause__, vars(cleaned)) == (kind, None, {})
    assert str(cleaned).startswith(message)
    clean = caused(OSError('failed'), KeyError('key'))
    assert await run.tool_error(CALL, clean) is clean


async def parallel_run(guard):
    run = Policy(InputGuardrail(guard, parallel=True)).start()
    await run.input(['hi'])
    assert run.is_undecided
    return run


async def test_a_parallel_block_cancels_the_model_call():
    run = await parallel_run(says(False))
    with pytest.raises(InputBlocked):
        async with run.overlap():
            await anyio.sleep_forever()
    assert run.is_undecided


async def test_parallel_guards_overlap_the_call_and_are_awaited_after_it():
    called, order = anyio.Event(), []

    async def guard(text):
        await called.wait()
        order.append('verdict')
        return True

    run = await parallel_run(guard)
    async with run.overlap() as passed:
        order.append('call')
        called.set()
        await passed()
        order.append('shown')
    assert (order, run.is_undecided) == (['call', 'verdict', 'shown'], False)


@pytest.mark.parametrize(
    ('guard', 'error'), [(says(True), KeyError), (says(False), InputBlocked), (crash, RuntimeError)]
)
async def test_the_verdict_comes_before_a_failed_model_call(guard, error):
    run = await parallel_run(guard)
    with pytest.raises(error):
        async with run.overlap():
            raise KeyError


async def test_output_retries_are_counted_per_run():
    policy = Policy(OutputGuardrail(says(R.retry('Cite.')), max_retries=2))
    for run in (policy.start(), policy.start()):
        assert [(await run.output('a')).action for _ in range(2)] == ['retry', 'retry']
        with pytest.raises(OutputBlocked, match=r'max_retries=2.*Cite'):
            await run.output('a')


async def test_tool_retries_are_counted_per_tool():
    run = Policy(ToolGuardrail(says(R.retry('Again.')), max_retries=1)).start()
    assert (await run.tool_call(CALL)).action == (await run.tool_call(ToolCallInfo('other'))).action == 'retry'
    with pytest.raises(ToolBlocked) as caught:
        await run.tool_call(CALL)
    assert pickle.loads(pickle.dumps(caught.value)).tool_name == 'pay'


async def test_an_approval_satisfies_approve_and_nothing_else():
    for later, action in [(True, 'allow'), (R.replace({}), 'replace'), (False, 'block')]:
        run = Policy(ToolGuardrail([says(R.approve()), says(later)])).start()
        assert (await run.tool_call(CALL, approved=True)).action == action


async def test_approve_blocks_where_nobody_can_be_asked():
    decision = await Policy(ToolGuardrail(says(R.approve('Large.')))).start().tool_call(CALL, can_pause=False)
    assert (decision.action, decision.trail[0].action) == ('block', 'block')
    assert 'Large.' in decision.message


async def test_a_replacement_is_validated_and_a_misfit_names_only_the_field():
    def run(amount):
        replace = says(R.replace({'amount': amount}))
        return Policy(ToolGuardrail([says(R.approve()), replace]), OutputGuardrail(replace)).start()

    def validate(args):
        return dict(Payment(**args))

    assert (await run('5').tool_call(CALL, validate=validate)).value == {'amount': 5}
    decision = await run('private').tool_call(CALL, validate=validate)
    with pytest.raises(OutputBlocked) as caught:
        await run('private').output(Payment(amount=1), validate=validate)
    assert decision.action == 'block'
    assert caught.value.__context__ is None
    for message in (decision.message, str(caught.value)):
        assert "'amount'" in message and 'private' not in message


async def test_an_aside_is_cleaned_or_dropped_and_spends_no_retry():
    run = Policy(OutputGuardrail([hide_secret, lambda text: '[1]' in text or R.retry('Cite.')], max_retries=1)).start()
    assert await run.asides().judge('secret [1]') == '*** [1]'
    assert await run.asides().judge('Let me look.') is None
    assert await run.asides(typed=True).judge('a secret') == 'a ***'
    assert (await run.output('uncited')).action == 'retry'


@pytest.mark.parametrize(('guard', 'kept'), [(hide_secret, 'Thinking.'), (says(R.replace('Other.')), None)])
async def test_asides_are_dropped_when_a_guard_that_is_no_redactor_changes_the_answer(guard, kept):
    run = Policy(OutputGuardrail(guard)).start()
    asides = run.asides(typed=True)
    asides.note_answer(await run.output('secret'))
    assert await asides.judge('Thinking.') == kept


def test_names_that_no_step_offered_give_one_warning():
    run = Policy(ToolGuardrail(says(True), tools=['pay', 'pya']), ToolGuardrail(hidden=['drop'], tools=['x'])).start()
    with warnings.catch_warnings(action='error'):
        run.finish()  # A blocked prompt offers nothing.
    run.offer(['pay'])
    run.offer(['drop'])
    with pytest.warns(UnknownToolWarning, match="names 'pya', but"):
        run.finish()


def test_a_watched_name_gets_the_typo_warning_and_needs_no_hook():
    guard = says(True)
    guard.watches = {'web_search', 'fecth'}
    policy = Policy(ToolGuardrail(guard))
    policy.refuse_unguardable(['web_search'])
    run = policy.start()
    run.offer(['web_search', 'fetch'])
    with pytest.warns(UnknownToolWarning, match="names 'fecth', but"):
        run.finish()


def test_naming_a_tool_that_has_no_hook_is_refused():
    policy = Policy(ToolGuardrail(says(True), tools=['shell'], hidden=['search']))
    policy.refuse_unguardable(['search', 'other'])
    with pytest.raises(PolicyError, match=r"'shell'.*hidden"):
        policy.refuse_unguardable(['shell'])


def test_history_is_translated_once_and_again_when_rewritten():
    translated = []
    cache = HistoryCache(lambda message: translated.append(message) or [UserText(message)])
    messages = ['a', 'b', 'c']
    cache.items(messages)
    assert cache.items([*messages, 'd']) == tuple(map(UserText, 'abcd'))
    assert translated.count('a') == translated.count('b') == 1
    assert cache.items(['x', 'y', 'z', 'd', 'e']) == tuple(map(UserText, 'xyzde'))
    assert cache.items([]) == ()
