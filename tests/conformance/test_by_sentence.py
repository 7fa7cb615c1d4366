"""`by_sentence` and `concurrent=True` under each SDK."""

import asyncio
import gc

import pytest

from handrail import GuardrailResult, InputGuardrail, OutputBlocked, OutputGuardrail, Policy
from handrail_detectors import Pseudonymize, by_sentence, masked, redact_personal_data
from tests.conformance.support import (
    CLEANED,
    LOOKUP,
    MARKER,
    TAINTED,
    TRACE_OF_MARKER,
    Spy,
    assert_raised,
    assert_refused,
    forever,
    no_task_left,
    settle,
    stand_in_from,
    two_turns,
    until,
    when,
)
from tests.conformance.variants import every_mode, every_stream, main_stream
from tests.provider import Reply

TEXT = 'It has shipped. 내일 도착합니다. Anything else? Just ask.'
BLOCK = GuardrailResult.block('Not that.')


@every_stream
async def test_each_sentence_is_shown_on_its_verdict_while_the_model_is_silent(driver, provider):
    verdicts, go_on = [], asyncio.Event()

    async def guard(text):
        verdicts.append(verdict := asyncio.get_running_loop().create_future())
        return go_on.is_set() or await verdict

    provider.play([Reply(TEXT, pause_after=8, pause=go_on.wait)])
    task, outcome = driver.start(driver.agent(Policy(OutputGuardrail(by_sentence(guard)))), 'Hi')
    await until(lambda: len(verdicts) == 2)
    verdicts[1].set_result(True)
    await settle()
    assert outcome.text == ''
    verdicts[0].set_result(True)
    await until(lambda: outcome.text == 'It has shipped. 내일 도착합니다. ')
    go_on.set()
    await task
    assert (outcome.text, outcome.output, len(verdicts)) == (TEXT, TEXT, 4)


@every_mode
async def test_the_guard_is_asked_the_same_streamed_or_not_and_makes_one_decision(driver, provider):
    provider.play([TEXT])
    guard, decisions = Spy(), []
    policy = Policy(OutputGuardrail(by_sentence(guard, overlap=1)), on_decision=decisions.append)
    assert (await driver.run(driver.agent(policy), 'Hi')).output == TEXT
    expected = [
        'It has shipped.',
        'It has shipped. 내일 도착합니다.',
        '내일 도착합니다. Anything else?',
        'Anything else? Just ask.',
    ]
    assert (sorted(guard.seen), len(decisions)) == (sorted(expected), 1)


@every_stream
async def test_a_block_cancels_the_models_stream_and_leaves_nothing(driver, provider, leaks):
    agent = driver.agent(Policy(OutputGuardrail(by_sentence(when(MARKER, BLOCK)))))
    script = [Reply(f'Fine. {TAINTED} And more. And so on.', pause_after=15, pause=forever)]
    async with no_task_left():
        first, second = await two_turns(driver, agent, script)
    assert_raised(first, OutputBlocked)
    assert (first.error.message, first.error.decision.guard, first.text) == ('Not that.', 'holds_text', 'Fine. ')
    if not provider.requests[0].abandoned:
        gc.collect()  # Cancelled just between two chunks, langchain-anthropic leaves its response to the collector.
    await until(lambda: provider.requests[0].abandoned)
    assert leaks.find(first, second) == {}


@main_stream
async def test_a_block_in_reasoning_has_its_decision(driver, provider):
    if driver.api == 'chat':
        pytest.skip('Not every SDK reads reasoning there.')
    provider.play([Reply('Fine.', reasoning=f'{TAINTED} And more. ' + 'And so on. ' * 50)])
    outcome = await driver.attempt(driver.agent(Policy(OutputGuardrail(by_sentence(when(MARKER, BLOCK))))), 'Hi')
    assert_raised(outcome, OutputBlocked)
    assert outcome.error.message == 'Not that.'


@main_stream
async def test_a_retry_asks_again_only_while_nothing_has_been_shown(driver, provider):
    async def guard(text):
        await until(lambda: provider.last.finished)
        await settle()
        return when('rude', GuardrailResult.retry('Be kind.'))(text)

    agent = driver.agent(Policy(OutputGuardrail(by_sentence(guard))))
    provider.play(['A rude start. And more.', TEXT])
    outcome = await driver.run(agent, 'Hi')
    assert outcome.text == outcome.output == TEXT

    provider.play(['Fine. A rude end.'])
    outcome = await driver.attempt(agent, 'Hi')
    assert_raised(outcome, OutputBlocked)
    assert outcome.text == 'Fine. '


@main_stream
async def test_a_service_that_is_down_shows_nothing(driver, provider):
    provider.play([TEXT])
    async with no_task_left():
        outcome = await driver.attempt(driver.agent(Policy(OutputGuardrail(by_sentence(when('', OSError))))), 'Hi')
    assert_raised(outcome, OSError)
    assert outcome.text == ''


@main_stream
async def test_after_a_redactor_and_beside_calls_and_reasoning(driver, provider, tools):
    provider.play([Reply('One moment. I will look.', [LOOKUP], reasoning='Look. Then tell.'), f'{TAINTED} Bye now.'])
    policy = Policy(OutputGuardrail([redact_personal_data, by_sentence(guard := Spy())]))
    outcome = await driver.run(driver.agent(policy, tools=tools.all), 'Hi')
    assert outcome.output == f'{CLEANED} Bye now.' and outcome.text.endswith(outcome.output)
    assert outcome.text.startswith('One moment. I will look.') and not TRACE_OF_MARKER.search(repr(guard.seen))


@main_stream
async def test_a_masked_guard_gets_stand_ins(driver, provider):
    provider.play(lambda request: f'I wrote to {stand_in_from(request)}. Anything else? Just ask.')
    policy = Policy(Pseudonymize(), OutputGuardrail(by_sentence(masked(guard := Spy()))))
    outcome = await driver.run(driver.agent(policy), TAINTED, conversation_id='c1')
    assert outcome.output == f'I wrote to {MARKER}. Anything else? Just ask.'
    assert len(guard.seen) == 3 and not TRACE_OF_MARKER.search(repr(guard.seen))


@main_stream
async def test_a_reader_who_leaves_ends_the_checks_and_the_stream(driver, provider):
    async def guard(text):
        await until(lambda: provider.last.chunks_sent == 8)
        return text == 'It has shipped.' or await forever()

    provider.play([Reply(TEXT, pause_after=8, pause=forever)])
    async with no_task_left():
        await driver.attempt(driver.agent(Policy(OutputGuardrail(by_sentence(guard)))), 'Hi', leave_early=True)
    assert provider.last.abandoned


@main_stream
async def test_a_stream_that_breaks_is_the_providers_error(driver, provider):
    provider.play([Reply(TEXT, fail_after=3)] * 2)
    unguarded = await driver.attempt(driver.agent(None), 'Hi')
    guarded = await driver.attempt(driver.agent(Policy(OutputGuardrail(by_sentence(Spy())))), 'Hi')
    assert (type(guarded.error), guarded.text) == (type(unguarded.error), '')


@pytest.mark.parametrize('parallel', [False, True])
async def test_concurrent_guards_meet_and_a_block_cancels_the_rest(driver, provider, parallel):
    barrier = asyncio.Barrier(3)

    def after_meeting(verdict):
        async def guard(text):
            await barrier.wait()
            return await forever() if verdict is None else verdict

        return guard

    provider.play(['Hello.'])
    guardrail = InputGuardrail(list(map(after_meeting, [True, BLOCK, None])), concurrent=True, parallel=parallel)
    async with no_task_left():
        assert_refused(driver, await driver.attempt(driver.agent(Policy(guardrail)), 'Hi'), 'Not that.')


@every_stream
@pytest.mark.parametrize('others', [[], [OutputGuardrail(redact_personal_data)]], ids=['alone', 'beside a redactor'])
async def test_in_shadow_sentences_are_checked_as_they_come_and_none_is_held(driver, provider, others):
    asked, decisions, go_on = [], [], asyncio.Event()

    async def guard(text):
        asked.append(text)
        await go_on.wait()
        return 'Just ask' not in text

    provider.play([Reply(TEXT, pause_after=8, pause=go_on.wait)])
    on_trial = OutputGuardrail(by_sentence(guard), shadow=True)
    policy = Policy(*others, on_trial, on_decision=decisions.append)
    task, outcome = driver.start(driver.agent(policy), 'Hi')
    await until(lambda: asked and outcome.text.startswith('It has shipped. 내일 '))
    go_on.set()
    await task
    assert (outcome.text, outcome.output, len(asked)) == (TEXT, TEXT, 4)
    assert [(decision.action, decision.trail[-1].action) for decision in decisions] == [('allow', 'block')]


@main_stream
async def test_in_shadow_each_sentence_is_checked_once_with_its_real_values(driver, provider):
    guard = Spy()
    provider.play(lambda request: f'Noted. I wrote to {stand_in_from(request)} today. Bye.')
    policy = Policy(Pseudonymize(), OutputGuardrail(by_sentence(guard, overlap=0), shadow=True))
    outcome = await driver.run(driver.agent(policy), 'I am kim@example.com')
    assert outcome.text == 'Noted. I wrote to kim@example.com today. Bye.'
    assert sorted(guard.seen) == ['Bye.', 'I wrote to kim@example.com today.', 'Noted.']
