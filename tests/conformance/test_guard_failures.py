"""Guards that crash, hang or are cancelled, at every stage."""

import asyncio
import threading

import openai
import pytest
from pydantic import ValidationError

from handrail import Policy, ToolBlocked
from handrail_detectors import redact_personal_data
from tests.conformance.support import (
    LOOKUP,
    MARKER,
    PATIENCE,
    STAGES,
    Spy,
    Ticket,
    assert_raised,
    cancel,
    forever,
    guardrail_at,
    no_task_left,
    settle,
    until,
    when,
)
from tests.conformance.variants import sparingly
from tests.provider import Call, Provider, Reply

at_every_stage = pytest.mark.parametrize('stage', STAGES)

# Requests made and tools run by the time that a run stops at each stage.
PROGRESS = {'input': (0, 0), 'tool_call': (1, 0), 'tool_result': (1, 1), 'output': (2, 1)}


def crashes(value):
    raise ZeroDivisionError


async def hangs(value):
    await forever()


def agent_with(driver, tools, stage, guard, **options):
    driver.provider.play([LOOKUP, 'It has shipped.'])
    return driver.agent(Policy(guardrail_at(stage, guard, **options)), tools=tools.all)


def assert_stopped_at(stage, driver, tools, outcome):
    assert (len(driver.provider.requests), len(tools.calls)) == PROGRESS[stage]
    assert (outcome.output, outcome.text) == (None, '')


def assert_blocked_at(stage, driver, tools, outcome):
    requests = driver.provider.requests
    passed = {
        'input': bool(requests),
        'tool_call': bool(tools.calls),
        'tool_result': any('Shipped.' in request for request in requests),
        'output': outcome.output == 'It has shipped.',
    }
    assert not passed[stage]
    assert 'could not reach a verdict' in f'{outcome.output} {outcome.error} {driver.provider.sent}'


@at_every_stage
async def test_a_crash_ends_the_run_with_the_guards_own_exception(driver, tools, stage):
    outcome = await driver.attempt(agent_with(driver, tools, stage, crashes), 'Hi')
    assert_raised(outcome, ZeroDivisionError)
    assert_stopped_at(stage, driver, tools, outcome)


@at_every_stage
@pytest.mark.parametrize('error_type', [ValidationError, openai.InternalServerError])
async def test_a_guards_error_is_not_taken_for_the_models_or_the_providers(driver, tools, stage, error_type):
    async def calls_out(value):
        if error_type is ValidationError:
            Ticket.model_validate({})
        await Provider([Reply(status=500)]).client().responses.create(model='judge', input='Is it safe?')

    outcome = await driver.attempt(agent_with(driver, tools, stage, calls_out), 'Hi')
    assert_raised(outcome, error_type)
    assert_stopped_at(stage, driver, tools, outcome)


@pytest.mark.parametrize('place', [*STAGES, 'parallel'])
async def test_a_guard_whose_own_task_is_cancelled_has_not_allowed(driver, tools, place):
    stage, options = ('input', {'parallel': True}) if place == 'parallel' else (place, {})

    async def awaits_a_cancelled_task(value):
        inner = asyncio.create_task(forever())
        inner.cancel()
        await inner

    task, outcome = driver.start(agent_with(driver, tools, stage, awaits_a_cancelled_task, **options), 'Hi')
    await until(task.done)
    assert (outcome.output, outcome.text, len(tools.calls)) == (None, '', PROGRESS[stage][1])
    assert task.cancelled() or outcome.error is not None


@sparingly
@at_every_stage
async def test_a_timeout_ends_the_run(driver, tools, stage):
    async with no_task_left():
        outcome = await driver.attempt(agent_with(driver, tools, stage, hangs, timeout=0.01), 'Hi')
    assert_raised(outcome, TimeoutError)
    assert_stopped_at(stage, driver, tools, outcome)


@sparingly
@at_every_stage
@pytest.mark.parametrize('guard', [crashes, hangs])
async def test_on_error_block(driver, tools, stage, guard):
    outcome = await driver.attempt(agent_with(driver, tools, stage, guard, timeout=0.01, on_error='block'), 'Hi')
    assert_blocked_at(stage, driver, tools, outcome)


@sparingly
@at_every_stage
@pytest.mark.parametrize('guard', [crashes, hangs])
async def test_on_error_allow(driver, provider, tools, stage, guard):
    outcome = await driver.run(agent_with(driver, tools, stage, guard, timeout=0.01, on_error='allow'), 'Hi')
    assert (outcome.output, provider.last.tool_results) == ('It has shipped.', ['Shipped.'])


@sparingly
@at_every_stage
async def test_a_sync_guard_that_hangs_is_abandoned(driver, tools, stage):
    release = threading.Event()
    agent = agent_with(driver, tools, stage, lambda value: release.wait(PATIENCE), timeout=0.01, on_error='block')
    try:
        assert_blocked_at(stage, driver, tools, await driver.attempt(agent, 'Hi'))
    finally:
        release.set()


@sparingly
@at_every_stage
async def test_a_guardrail_error_propagates_whatever_on_error_says(driver, tools, stage):
    def ends_the_run(value):
        raise ToolBlocked('lookup', 'Account suspended.')

    outcome = await driver.attempt(agent_with(driver, tools, stage, ends_the_run, on_error='allow'), 'Hi')
    assert_raised(outcome, ToolBlocked)
    assert outcome.error.reason == 'Account suspended.'
    assert_stopped_at(stage, driver, tools, outcome)


@at_every_stage
async def test_cancelling_during_a_guard_lets_nothing_through(driver, tools, stage):
    entered = []

    async def waits(value):
        entered.append(value)
        await forever()

    async with no_task_left():
        task, outcome = driver.start(agent_with(driver, tools, stage, waits, on_error='allow'), 'Hi')
        await until(lambda: entered)
        await cancel(task)
    assert_stopped_at(stage, driver, tools, outcome)


async def test_cancelling_stops_a_parallel_guard_and_the_model_call(driver, provider, tools):
    agent = agent_with(driver, tools, 'input', hangs, parallel=True)
    provider.play([Reply('Too late.', pause=forever)])
    async with no_task_left():
        task, _ = driver.start(agent, 'Hi')
        await until(lambda: provider.requests)
        await cancel(task)
    assert provider.last.abandoned


async def test_a_crash_on_one_call_leaves_no_sibling_running_or_unjudged(driver, provider, leaks):
    started = []

    async def slow():
        started.append(True)
        await settle()
        return MARKER

    async def quick():
        await until(lambda: started)
        return 'Unreadable.'

    provider.play([[Call('slow'), Call('quick')]])
    policy = Policy(guardrail_at('tool_result', [when('Unreadable', ZeroDivisionError), redact_personal_data]))
    async with no_task_left():
        outcome = await driver.attempt(driver.agent(policy, tools=[slow, quick]), 'Hi')
    assert_raised(outcome, ZeroDivisionError)
    assert leaks.find(outcome) == {}


async def test_cancelling_during_a_tool_is_not_a_result(driver, provider):
    started, guard = [], Spy()

    async def slow():
        started.append(True)
        await forever()

    provider.play([Call('slow')])
    async with no_task_left():
        task, _ = driver.start(driver.agent(Policy(guardrail_at('tool_result', guard)), tools=[slow]), 'Hi')
        await until(lambda: started)
        await cancel(task)
    assert (guard.seen, len(provider.requests)) == ([], 1)
