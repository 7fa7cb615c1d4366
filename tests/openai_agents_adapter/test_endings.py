"""Answers that no model wrote."""

import pytest
from agents import (
    ItemHelpers,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    ToolsToFinalOutputResult,
    function_tool,
    tool_output_guardrail,
)

from handrail import GuardrailResult, OutputBlocked, OutputGuardrail, Policy, ToolGuardrail
from handrail.adapter import BLOCKED_ANSWER
from handrail_detectors import Pseudonymize, redact_personal_data
from handrail_openai_agents import protect
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, Ticket, when
from tests.openai_agents_adapter.support import ASK, DEPLOY, shows_marker
from tests.provider import Call, Reply

AGAIN = GuardrailResult.retry('Again.')
STOPS = pytest.mark.parametrize(
    'behavior', ['stop_on_first_tool', {'stop_at_tool_names': ['lookup']}], ids=['first', 'named']
)


def stopping(sdk, tools, *guardrails, behavior='stop_on_first_tool', **options):
    tools.results = [MARKER, 'Shipped.']
    return protect(sdk.agent(tools=tools.all, tool_use_behavior=behavior, **options), Policy(*guardrails))


def first_result(context, results):
    return ToolsToFinalOutputResult(True, results[0].output)


@STOPS
async def test_a_tools_result_is_judged_once_as_the_answer(sdk, provider, tools, spans, behavior):
    guard, session = Spy(), SQLiteSession('chat')
    provider.play([LOOKUP])
    agent = stopping(sdk, tools, OutputGuardrail([redact_personal_data, guard]), behavior=behavior)
    result = await sdk.run(agent, session=session)
    assert [result.final_output] == guard.seen == [REDACTED]
    assert not shows_marker(result, sdk.events, spans.texts, await session.get_items())


@STOPS
async def test_a_block_keeps_the_call_with_the_configured_placeholder(sdk, provider, tools, spans, behavior):
    session = SQLiteSession('chat')
    provider.play([LOOKUP, 'Fine.'])
    agent = stopping(sdk, tools, OutputGuardrail(when(MARKER, False)), behavior=behavior)
    with pytest.raises(OutputBlocked) as raised:
        await sdk.run(agent, session=session, run_config={'output_guardrail_blocked_message': 'Withheld.'})
    await sdk.run(agent, 'And now?', session=session)
    assert provider.last.tool_results == ['Withheld.']
    assert not shows_marker(raised.value, sdk.events, spans.texts, await session.get_items())


@pytest.mark.parametrize(
    'guardrail',
    [OutputGuardrail(when(MARKER, AGAIN)), ToolGuardrail(None, when(MARKER, AGAIN)), ToolGuardrail(when('7', AGAIN))],
    ids=['output', 'result', 'call'],
)
@pytest.mark.parametrize('behavior', ['stop_on_first_tool', first_result], ids=['first', 'function'])
async def test_a_retry_asks_the_model_again(sdk, provider, tools, guardrail, behavior):
    provider.play([LOOKUP, 'Done.'])
    result = await sdk.run(stopping(sdk, tools, guardrail, behavior=behavior))
    assert (result.final_output, provider.last.tool_results) == ('Done.', ['Again.'])


async def test_only_the_result_that_answers_is_judged_as_one(plain, provider, tools):
    guard = Spy()
    provider.play([[DEPLOY, LOOKUP]])
    agent = stopping(plain, tools, OutputGuardrail(guard), behavior={'stop_at_tool_names': ['lookup']})
    assert [(await plain.run(agent)).final_output] == guard.seen


async def test_an_approved_tools_answer_leaks_nowhere(sdk, provider, tools, spans):
    provider.play([DEPLOY])
    agent = stopping(sdk, tools, ToolGuardrail(Spy(ASK)), OutputGuardrail(redact_personal_data))
    result = await sdk.resume(agent, await sdk.run(agent))
    assert (result.final_output, shows_marker(result, sdk.events, spans.texts)) == (REDACTED, False)


def summary(context, results):
    return ToolsToFinalOutputResult(True, f'Found {results[0].output}')


@pytest.mark.parametrize(
    ('behavior', 'guard', 'expected'),
    [
        (first_result, redact_personal_data, REDACTED),
        (summary, redact_personal_data, f'Found {REDACTED}'),
        (summary, when(MARKER, GuardrailResult.replace('Found one.')), 'Found one.'),
    ],
)
async def test_a_functions_answer_is_judged_and_history_follows(sdk, provider, tools, spans, behavior, guard, expected):
    session = SQLiteSession('chat')
    provider.play([LOOKUP])
    result = await sdk.run(stopping(sdk, tools, OutputGuardrail(guard), behavior=behavior), session=session)
    assert result.final_output == expected
    assert not shows_marker(result, result.to_input_list(), sdk.events, spans.texts, await session.get_items())


async def test_a_typed_result_is_judged_as_its_object(plain, provider, tools):
    provider.play([LOOKUP])
    agent = stopping(plain, tools, OutputGuardrail(redact_personal_data), output_type=Ticket)
    tools.results = [Ticket(summary=MARKER, priority=1)]
    assert (await plain.run(agent)).final_output == Ticket(summary=REDACTED, priority=1)


async def test_a_native_rejection_of_the_result_still_wins(plain, provider, tools):
    reject = tool_output_guardrail(lambda data: ToolGuardrailFunctionOutput.reject_content('Rejected.'))
    tools.all = [function_tool(tools.lookup, tool_output_guardrails=[reject])]
    provider.play([LOOKUP])
    assert (await plain.run(stopping(plain, tools, OutputGuardrail(Spy())))).final_output == 'Rejected.'


async def test_a_masked_result_is_restored_for_the_caller_alone(sdk, provider, tools):
    provider.play([LOOKUP])
    result = await sdk.run(stopping(sdk, tools, Pseudonymize()))
    assert (result.final_output, shows_marker(result.to_input_list())) == (MARKER, False)


ERRORS = {
    'max_turns': Call('lookup', {'order': 7}),
    'model_refusal': Reply(refusal='No.'),
    'invalid_final_output': Reply('Not JSON.'),
}


@pytest.mark.parametrize('kind', ERRORS)
@pytest.mark.parametrize('guard', [redact_personal_data, when(MARKER, False), when(MARKER, AGAIN)])
async def test_an_error_handlers_answer_is_judged(sdk, provider, tools, kind, guard):
    session = SQLiteSession('chat')
    provider.play([ERRORS[kind]])
    agent = protect(sdk.agent(tools=tools.all, output_type=Ticket), Policy(OutputGuardrail(guard)))
    handlers = {kind: lambda problem: {'summary': MARKER, 'priority': 1}}
    run = sdk.run(agent, max_turns=1, error_handlers=handlers, session=session)
    if guard is redact_personal_data:
        assert (await run).final_output == Ticket(summary=REDACTED, priority=1)
    else:
        with pytest.raises(OutputBlocked):
            await run
    assert not shows_marker(sdk.events, await session.get_items())


async def test_a_handler_repairs_the_answer_that_history_withholds(sdk, provider):
    def repair(problem):
        data = problem.run_data
        said = ItemHelpers.text_message_outputs(data.new_items)
        assert said == data.history[-1]['content'][0]['text'] == data.raw_responses[-1].output[-1].content[0].text
        return Ticket(summary=said, priority=1)

    provider.play([f'Ask {MARKER}'])
    agent = protect(sdk.agent(output_type=Ticket), Policy(OutputGuardrail([redact_personal_data, Spy()])))
    result = await sdk.run(agent, error_handlers={'invalid_final_output': repair})
    assert result.final_output == Ticket(summary=f'Ask {REDACTED}', priority=1)
    assert ItemHelpers.text_message_output(result.new_items[0]) == BLOCKED_ANSWER


async def test_input_can_be_added_to_a_pause_at_a_tool_that_does_not_end_the_run(sdk, provider, tools):
    agent = stopping(sdk, tools, ToolGuardrail(Spy(ASK)), behavior={'stop_at_tool_names': ['lookup']})
    provider.play([DEPLOY, 'Done.'])
    state = (await sdk.run(agent)).to_state()
    state.approve(state.get_interruptions()[0])
    state.add_input('And this.')
    assert ((await sdk.run(agent, state)).final_output, provider.last.user_texts) == ('Done.', ['Hi', 'And this.'])
