"""An input guard that overlaps the first model call."""

import asyncio

from handrail import GuardrailResult, InputBlocked, InputGuardrail, Policy, PolicyError
from handrail_detectors import redact_personal_data
from tests.conformance.support import (
    LOOKUP,
    MARKER,
    REDACTED,
    Spy,
    Ticket,
    assert_raised,
    assert_refused,
    forever,
    no_task_left,
    settle,
    until,
    when,
)
from tests.conformance.variants import every_api, every_mode
from tests.provider import Reply

REFUSE = GuardrailResult.block('Not here.')


def once_the_model_is_called(provider, verdict):
    async def slow_guard(text):
        await until(lambda: provider.requests)
        await settle()
        return verdict(text)

    return InputGuardrail(slow_guard, parallel=True)


@every_mode
async def test_a_block_cancels_the_model_call(driver, provider):
    provider.play([Reply('Too late.', pause=forever)])
    async with no_task_left():
        outcome = await driver.attempt(driver.agent(Policy(once_the_model_is_called(provider, Spy(REFUSE)))), 'Hi')
    assert_refused(driver, outcome, 'Not here.')
    assert [request.abandoned for request in provider.requests] == [True]


@every_mode
async def test_a_block_after_the_model_has_answered_runs_no_tool_and_shows_nothing(driver, provider, tools):
    provider.play([Reply('Certainly.', [LOOKUP])])
    agent = driver.agent(Policy(once_the_model_is_called(provider, Spy(REFUSE))), tools=tools.all)
    outcome = await driver.attempt(agent, 'Hi')
    assert_refused(driver, outcome, 'Not here.')
    assert 'Cert' not in outcome.text
    assert (len(provider.requests), tools.calls) == (1, [])


async def test_a_block_with_structured_output_raises(driver, provider, tools):
    provider.play([LOOKUP, Reply(data={'summary': 'Done.', 'priority': 1})])
    agent = driver.agent(Policy(once_the_model_is_called(provider, Spy(REFUSE))), tools=tools.all, output_type=Ticket)
    assert_raised(await driver.attempt(agent, 'Hi'), InputBlocked)
    assert (len(provider.requests), tools.calls) == (1, [])


@every_api
async def test_tools_and_text_wait_for_an_allow(driver, provider, tools):
    verdict = asyncio.get_running_loop().create_future()

    async def waits(text):
        return await verdict

    provider.play([Reply('Certainly. ', [LOOKUP]), 'Shipped.'])
    task, outcome = driver.start(driver.agent(Policy(InputGuardrail(waits, parallel=True)), tools=tools.all), 'Hi')
    await until(lambda: provider.requests)
    await settle()
    assert (outcome.shown, tools.calls) == ([], [])
    verdict.set_result(True)
    await task
    assert (outcome.output, tools.names_called) == ('Shipped.', ['lookup'])
    assert outcome.text == ('Certainly. Shipped.' if driver.streamed else '')


async def test_a_blocked_prompt_does_not_return_next_turn(driver, provider):
    provider.play(lambda request: 'Hello.')
    agent = driver.agent(Policy(once_the_model_is_called(provider, when(MARKER, REFUSE))))
    refused = await driver.attempt(agent, MARKER)
    assert_refused(driver, refused, 'Not here.')
    assert (await driver.run(agent, 'Hi', after=refused)).output == 'Hello.'
    assert MARKER not in provider.last
    assert 'Hello.' not in provider.last


async def test_an_allowed_prompt_is_kept_once(driver, provider):
    provider.play(['Hello.', 'Goodbye.'])
    agent = driver.agent(Policy(once_the_model_is_called(provider, Spy())))
    await driver.run(agent, 'Bye', after=await driver.run(agent, 'Hi'))
    assert (provider.last.user_texts, provider.last.model_texts) == (['Hi', 'Bye'], ['Hello.'])


async def test_sequential_guardrails_finish_first(driver, provider):
    guard = Spy()
    provider.play(['Hello.'])
    policy = Policy(InputGuardrail(guard, parallel=True), InputGuardrail(redact_personal_data))
    await driver.run(driver.agent(policy), MARKER)
    assert guard.seen == provider.last.user_texts == [REDACTED]


async def test_a_sequential_block_starts_nothing(driver, provider):
    guard = Spy()
    policy = Policy(InputGuardrail(guard, parallel=True), InputGuardrail(Spy(REFUSE)))
    assert_refused(driver, await driver.attempt(driver.agent(policy), 'Hi'), 'Not here.')
    assert (guard.seen, provider.requests) == ([], [])


async def test_replace_is_a_policy_error(driver, provider, tools):
    provider.play([LOOKUP, 'Shipped.'])
    policy = Policy(once_the_model_is_called(provider, Spy(GuardrailResult.replace('Other.'))))
    assert_raised(await driver.attempt(driver.agent(policy, tools=tools.all), 'Hi'), PolicyError)
    assert tools.calls == []


async def test_a_crash_runs_no_tool(driver, provider, tools):
    provider.play([LOOKUP, 'Shipped.'])
    policy = Policy(once_the_model_is_called(provider, when('Hi', ZeroDivisionError)))
    async with no_task_left():
        assert_raised(await driver.attempt(driver.agent(policy, tools=tools.all), 'Hi'), ZeroDivisionError)
    assert tools.calls == []


async def test_a_provider_error_leaves_no_guard_running_and_no_unjudged_prompt(driver, provider):
    provider.play([Reply(status=500), 'Hello.'])
    agent = driver.agent(Policy(once_the_model_is_called(provider, when(MARKER, REFUSE))))
    async with no_task_left():
        failed = await driver.attempt(agent, MARKER)
    assert (await driver.run(agent, 'Hi', after=failed)).output == 'Hello.'
    assert MARKER not in provider.last
