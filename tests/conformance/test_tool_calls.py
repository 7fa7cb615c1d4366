"""Verdicts on a tool call, other than approval."""

import warnings

import pytest
from pydantic import BaseModel

from handrail import GuardrailResult, InputGuardrail, Policy, PolicyError, ToolBlocked, ToolCallInfo, ToolGuardrail
from handrail.errors import UnknownToolWarning
from handrail_detectors import redact_personal_data
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, Ticket, assert_raised, when
from tests.conformance.variants import every_api, not_on_messages, sparingly
from tests.provider import Call, Reply
from tests.provider.replies import INPUT_TOKENS

REFUSE = GuardrailResult.block('Not that one.')
AGAIN = GuardrailResult.retry('Use another order.')
DEPLOY = Call('deploy', {'env': 'prod'})


@every_api
async def test_allow_judges_validated_arguments_once(driver, provider, tools):
    guard = Spy()
    provider.play([Call('lookup', {'order': '7'}, 'call_a'), 'It has shipped.'])
    await driver.run(driver.agent(Policy(ToolGuardrail(guard)), tools=tools.all), 'Hi')
    assert guard.seen == [ToolCallInfo('lookup', {'order': 7}, 'call_a')]
    assert (tools.calls, provider.last.tool_results) == ([('lookup', {'order': 7})], ['Shipped.'])


async def test_a_guard_sees_the_defaults_that_the_tool_will_get(driver, provider):
    def wipe(env: str = 'prod'):
        raise AssertionError('The tool ran.')

    provider.play([Call('wipe', {}), 'I may not.'])
    await driver.run(driver.agent(Policy(ToolGuardrail(when('prod', REFUSE))), tools=[wipe]), 'Hi')
    assert 'Not that one.' in provider.last.tool_results[0]


@sparingly
@pytest.mark.parametrize('args', [{'order': 'seven'}, '{"order": ', '[7]', ''], ids=['type', 'cut', 'list', 'empty'])
async def test_invalid_arguments_go_back_to_the_model_unjudged(driver, provider, tools, args):
    guard = Spy()
    provider.play([Call('lookup', args), LOOKUP, 'Shipped.'])
    outcome = await driver.run(driver.agent(Policy(ToolGuardrail(guard)), tools=tools.all), 'Hi')
    assert outcome.output == 'Shipped.'
    assert [call.args for call in guard.seen] == [args for _, args in tools.calls] == [{'order': 7}]


@every_api
async def test_block_makes_the_message_the_result(driver, provider, tools):
    result_guard = Spy()
    provider.play([DEPLOY, 'I may not.'])
    outcome = await driver.run(driver.agent(Policy(ToolGuardrail(Spy(REFUSE), result_guard)), tools=tools.all), 'Hi')
    assert (outcome.output, tools.calls, result_guard.seen) == ('I may not.', [], [])
    [result] = provider.last.tool_results
    assert 'Not that one.' in result


async def test_blocks_spend_no_retry_budget(driver, provider, tools):
    provider.play([DEPLOY] * 5 + ['I may not.'])
    outcome = await driver.run(driver.agent(Policy(ToolGuardrail(Spy(REFUSE), max_retries=0)), tools=tools.all), 'Hi')
    assert (outcome.output, tools.calls) == ('I may not.', [])


async def test_calls_of_one_response_are_judged_apart(driver, provider, tools):
    guards = [when('8', REFUSE), when('9', GuardrailResult.replace({'order': 10}))]
    provider.play([[Call('lookup', {'order': order}) for order in (7, 8, 9)], 'Two have shipped.'])
    await driver.run(driver.agent(Policy(ToolGuardrail(guards)), tools=tools.all), 'Hi')
    assert sorted(args['order'] for _, args in tools.calls) == [7, 10]
    assert sorted('Not that one.' in result for result in provider.last.tool_results) == [False, False, True]


@not_on_messages
async def test_a_reused_call_id_is_judged_again(driver, provider, tools):
    provider.play([Call('deploy', {'env': 'test'}, 'call_a'), Call('deploy', {'env': 'prod'}, 'call_a'), 'Done.'])
    await driver.attempt(driver.agent(Policy(ToolGuardrail(when('prod', REFUSE))), tools=tools.all), 'Hi')
    assert tools.calls == [('deploy', {'env': 'test'})]


@every_api
async def test_replace_validates_again_and_history_keeps_the_models_own(driver, provider, tools):
    result_guard = Spy()
    provider.play([LOOKUP, 'Shipped.'])
    policy = Policy(ToolGuardrail(Spy(GuardrailResult.replace({'order': '8'})), result_guard))
    await driver.run(driver.agent(policy, tools=tools.all), 'Hi')
    assert tools.calls == [('lookup', {'order': 8})]
    assert [result.args for result in result_guard.seen] == [{'order': 8}]
    assert provider.last.tool_calls == [('lookup', {'order': 7})]


async def test_a_redactor_keeps_the_types_of_nested_arguments(driver, provider):
    class Note(BaseModel):
        lines: list[str]

    received = []

    def file_note(order: int, note: Note):
        received.append(note)
        return 'Filed.'

    provider.play([Call('file_note', {'order': 7, 'note': {'lines': ['Hi', MARKER]}}), 'Filed.'])
    await driver.run(driver.agent(Policy(ToolGuardrail(redact_personal_data)), tools=[file_note]), 'Hi')
    assert received == [Note(lines=['Hi', REDACTED])]


@sparingly
@pytest.mark.parametrize('replacement', [{'order': MARKER}, {}], ids=['wrong type', 'missing'])
async def test_a_replacement_that_does_not_fit_blocks_and_names_the_field(driver, provider, tools, replacement):
    provider.play([LOOKUP, 'I could not.'])
    policy = Policy(ToolGuardrail(Spy(GuardrailResult.replace(replacement))))
    await driver.run(driver.agent(policy, tools=tools.all), 'Hi')
    assert tools.calls == []
    assert 'order' in provider.last.tool_results[0]
    assert MARKER not in provider.last


@every_api
async def test_retry_asks_the_model_to_redo_the_call(driver, provider, tools):
    provider.play([LOOKUP, LOOKUP, Call('lookup', {'order': 8}), 'Shipped.'])
    outcome = await driver.run(driver.agent(Policy(ToolGuardrail(when('7', AGAIN))), tools=tools.all), 'Hi')
    assert tools.calls == [('lookup', {'order': 8})]
    assert ['Use another order.' in result for result in provider.last.tool_results] == [True, True, False]
    assert outcome.input_tokens == 4 * INPUT_TOKENS


@sparingly
@pytest.mark.parametrize('max_retries', [0, 3])
async def test_retries_past_the_budget_raise(driver, provider, tools, max_retries):
    provider.play(lambda request: LOOKUP)
    agent = driver.agent(Policy(ToolGuardrail(Spy(AGAIN), max_retries=max_retries)), tools=tools.all)
    outcome = await driver.attempt(agent, 'Hi')
    assert_raised(outcome, ToolBlocked)
    assert (outcome.error.tool_name, len(provider.requests), tools.calls) == ('lookup', max_retries + 1, [])


async def test_the_budget_is_per_tool_and_per_run(driver, provider, tools):
    provider.play([LOOKUP, DEPLOY, 'I give up.'] * 2)
    agent = driver.agent(Policy(ToolGuardrail(Spy(AGAIN), max_retries=1)), tools=tools.all)
    assert (await driver.run(agent, 'Again.', after=await driver.run(agent, 'Hi'))).output == 'I give up.'


async def test_tools_narrows_both_guards(driver, provider, tools):
    guard, result_guard = Spy(), Spy()
    provider.play([[LOOKUP, DEPLOY], 'Done.'])
    await driver.run(driver.agent(Policy(ToolGuardrail(guard, result_guard, tools=['deploy'])), tools=tools.all), 'Hi')
    assert [info.name for info in guard.seen + result_guard.seen] == ['deploy', 'deploy']
    assert sorted(tools.names_called) == ['deploy', 'lookup']


@every_api
async def test_a_hidden_tool_is_never_offered_and_cannot_be_called(driver, provider, tools):
    provider.play([DEPLOY, 'I cannot.'])
    await driver.attempt(driver.agent(Policy(ToolGuardrail(hidden=['deploy'])), tools=tools.all), 'Hi')
    assert b'deploy' not in provider.requests[0].raw
    assert all(sorted(request.tool_names) == ['lookup', 'send'] for request in provider.requests)
    assert tools.calls == []


async def test_tool_guards_do_not_see_structured_output(driver, provider, tools):
    guard = Spy(REFUSE)
    provider.play([Reply(data={'summary': 'Done.', 'priority': 1})])
    outcome = await driver.run(driver.agent(Policy(ToolGuardrail(guard, guard)), output_type=Ticket), 'Hi')
    assert (outcome.output, guard.seen) == (Ticket(summary='Done.', priority=1), [])


@sparingly
@pytest.mark.parametrize('option', ['tools', 'hidden'])
async def test_a_name_that_no_step_offered_warns(driver, provider, tools, option):
    provider.play(['Hello.'])
    agent = driver.agent(Policy(ToolGuardrail(Spy(), **{option: ['deplyo']})), tools=tools.all)
    with pytest.warns(UnknownToolWarning, match='deplyo'):
        await driver.run(agent, 'Hi')


@sparingly
@pytest.mark.parametrize('prompt', ['Hi', 'Forbidden.'])
async def test_right_names_do_not_warn_even_when_the_prompt_is_blocked(driver, provider, tools, prompt):
    provider.play(['Hello.'])
    policy = Policy(InputGuardrail(when('Forbidden', False)), ToolGuardrail(Spy(), tools=['send'], hidden=['deploy']))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always')
        await driver.attempt(driver.agent(policy, tools=tools.all), prompt)
    assert [warning for warning in caught if warning.category is UnknownToolWarning] == []


async def test_a_guard_that_returns_nothing_runs_no_tool(driver, provider, tools):
    provider.play([LOOKUP, 'Shipped.'])
    assert_raised(
        await driver.attempt(driver.agent(Policy(ToolGuardrail(Spy(None))), tools=tools.all), 'Hi'), PolicyError
    )
    assert (tools.calls, len(provider.requests)) == ([], 1)
