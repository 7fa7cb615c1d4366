"""Verdicts on what a tool returns or raises."""

import functools

import pytest

from handrail import GuardrailResult, Policy, PolicyError, ToolBlocked, ToolGuardrail, ToolResultInfo
from handrail_detectors import redact_personal_data
from tests.conformance.drivers import ToolError
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, Ticket, assert_raised, when
from tests.conformance.variants import every_api, sparingly
from tests.provider import Call

AGAIN = GuardrailResult.retry('Ask for less.')


async def results_sent(driver, tools, guard):
    driver.provider.play([Call('lookup', {'order': 7}, 'call_a'), 'Done.'])
    await driver.run(driver.agent(Policy(ToolGuardrail(result_guard=guard)), tools=tools.all), 'Hi')
    [result] = driver.provider.last.tool_results
    return result


@every_api
async def test_allow_judges_the_object_that_the_tool_returned_once(driver, tools):
    guard = Spy()
    tools.results = [ticket := Ticket(summary='Late.', priority=1)]
    assert 'Late.' in await results_sent(driver, tools, guard)
    assert guard.seen == [ToolResultInfo('lookup', {'order': 7}, 'call_a', result=ticket)]


@every_api
async def test_block_makes_the_message_the_result(driver, tools):
    assert 'Withheld.' in await results_sent(driver, tools, Spy(GuardrailResult.block('Withheld.')))
    assert b'Shipped.' not in driver.provider.sent


@every_api
async def test_replace_sends_the_new_result(driver, tools):
    assert await results_sent(driver, tools, Spy(GuardrailResult.replace('On its way.'))) == 'On its way.'


async def test_none_is_a_valid_replacement(driver, tools):
    assert await results_sent(driver, tools, Spy(GuardrailResult.replace(None))) in ('', 'None', 'null')


async def test_a_redactor_walks_the_result_and_leaves_the_tools_object_alone(driver, tools):
    tools.results = [rows := {'rows': [Ticket(summary=f'From {MARKER}', priority=1)], MARKER: 2}]
    assert (await results_sent(driver, tools, redact_personal_data)).count(REDACTED) == 2
    assert MARKER not in driver.provider.last
    assert rows == {'rows': [Ticket(summary=f'From {MARKER}', priority=1)], MARKER: 2}


async def test_an_error_for_the_model_is_a_result_too(driver, tools):
    tools.results = [ToolError(f'No order for {MARKER}.')]
    assert f'No order for {REDACTED}.' in await results_sent(driver, tools, redact_personal_data)


async def test_an_error_that_ends_the_run_is_cleaned(driver, provider, tools):
    tools.results = [RuntimeError(f'No order for {MARKER}.')]
    provider.play([LOOKUP])
    agent = driver.agent(Policy(ToolGuardrail(result_guard=redact_personal_data)), tools=tools.all)
    assert f'No order for {REDACTED}.' in str((await driver.attempt(agent, 'Hi')).error)


async def test_a_clean_error_ends_the_run_as_it_does_without_a_policy(driver, provider, tools):
    tools.results = [KeyError('order')]
    provider.play([LOOKUP] * 2)
    plain = await driver.attempt(driver.agent(None, tools=tools.all), 'Hi')
    policy = Policy(ToolGuardrail(result_guard=redact_personal_data))
    guarded = await driver.attempt(driver.agent(policy, tools=tools.all), 'Hi')
    assert plain.error is not None
    assert (type(guarded.error), str(guarded.error)) == (type(plain.error), str(plain.error))


@every_api
async def test_retry_runs_the_tool_again(driver, provider, tools):
    tools.results = [MARKER, MARKER, 'Shipped.']
    provider.play([LOOKUP] * 3 + ['Done.'])
    await driver.run(driver.agent(Policy(ToolGuardrail(result_guard=when(MARKER, AGAIN))), tools=tools.all), 'Hi')
    assert tools.names_called == ['lookup'] * 3
    assert ['Ask for less.' in result for result in provider.last.tool_results] == [True, True, False]
    assert MARKER.encode() not in provider.sent


@sparingly
async def test_retries_past_the_budget_raise(driver, provider, tools):
    provider.play(lambda request: LOOKUP)
    outcome = await driver.attempt(driver.agent(Policy(ToolGuardrail(result_guard=Spy(AGAIN))), tools=tools.all), 'Hi')
    assert_raised(outcome, ToolBlocked)
    assert (outcome.error.tool_name, len(tools.calls), len(provider.requests)) == ('lookup', 3, 3)


@sparingly
@pytest.mark.parametrize('verdict', [GuardrailResult.approve(), None], ids=['approve', 'None'])
async def test_an_invalid_verdict_names_the_guard(driver, provider, tools, verdict):
    provider.play([LOOKUP, 'Done.'])
    agent = driver.agent(Policy(ToolGuardrail(result_guard=when('Shipped', verdict))), tools=tools.all)
    outcome = await driver.attempt(agent, 'Hi')
    assert_raised(outcome, PolicyError)
    assert 'holds_text' in str(outcome.error)
    assert len(provider.requests) == 1


@sparingly
async def test_a_result_nested_past_the_limit_is_blocked_by_name(driver, tools):
    tools.results = [functools.reduce(lambda inner, _: [inner], range(220), MARKER)]
    assert '200' in await results_sent(driver, tools, redact_personal_data)
    assert MARKER not in driver.provider.last


@sparingly
async def test_a_large_result_is_redacted_throughout(driver, tools):
    tools.results = [[{'id': row, 'customer': MARKER} for row in range(10_000)]]
    assert (await results_sent(driver, tools, redact_personal_data)).count(REDACTED) == 10_000
