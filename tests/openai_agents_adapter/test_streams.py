"""The shape of a guarded stream, and the result object round it."""

import asyncio
import itertools

import pytest
from agents import ItemHelpers, Runner

from handrail import (
    GuardrailResult,
    InputBlocked,
    InputGuardrail,
    OutputBlocked,
    OutputGuardrail,
    Policy,
    ToolGuardrail,
)
from handrail_detectors import Pseudonymize, redact_personal_data
from handrail_openai_agents import GuardedRunner, protect
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, forever, no_task_left, stand_in_from, until, when
from tests.openai_agents_adapter.support import shows_marker
from tests.provider import Reply

TEXT = f'Write to {MARKER} today.'
CLEAN = f'Write to {REDACTED} today.'
GUARDS = {'live': redact_personal_data, 'held': when(MARKER, GuardrailResult.replace(CLEAN))}


def outline(events):
    return [kind for kind, _ in itertools.groupby(event.type for event in events)]


def closing_texts(bench):
    """The answer as each kind of event repeats it."""
    raw = {event.type: event for event in bench.raw_events}
    [item] = [event.item for event in bench.events if getattr(event, 'name', '') == 'message_output_created']
    return [
        bench.shown,
        raw['response.output_text.done'].text,
        raw['response.content_part.done'].part.text,
        raw['response.output_item.done'].item.content[0].text,
        raw['response.completed'].response.output_text,
        ItemHelpers.text_message_output(item),
    ]


@pytest.mark.parametrize('guard', GUARDS)
async def test_a_changed_answer_has_the_usual_events_and_all_agree(streamed, provider, guard):
    provider.play([Reply(TEXT, reasoning='Let me think.', logprobs=True)] * 2)
    await streamed.run(streamed.agent(), runner=Runner)
    usual, streamed.events = outline(streamed.raw_events), []
    await streamed.run(protect(streamed.agent(), Policy(OutputGuardrail(GUARDS[guard]))))
    assert closing_texts(streamed) == [CLEAN] * 6
    assert [event.sequence_number for event in streamed.raw_events] == list(range(len(streamed.raw_events)))
    # A guard that cannot read reasoning has changed the answer, so the reasoning is emptied.
    assert outline(streamed.raw_events) == [
        kind for kind in usual if guard == 'live' or 'summary_text.delta' not in kind
    ]


async def test_an_allowed_answer_that_was_held_arrives_exactly_as_it_was_sent(streamed, provider):
    provider.play([Reply('Hello there.', logprobs=True)])
    await streamed.run(protect(streamed.agent(), Policy(OutputGuardrail(Spy()))))
    deltas = [event for event in streamed.raw_events if event.type == 'response.output_text.delta']
    assert [event.logprobs[0].token for event in deltas] == ['Hell', 'o th', 'ere.']


async def test_a_message_after_commentary_still_streams(streamed, provider):
    async def until_shown():
        await until(lambda: 'Here' in streamed.shown)

    provider.play([Reply('Here is a long answer for you.', preamble='One moment. ', pause=until_shown, pause_after=8)])
    await streamed.run(protect(streamed.agent(), Policy(OutputGuardrail(redact_personal_data))))
    assert streamed.shown == 'One moment. Here is a long answer for you.'


async def test_every_event_has_the_real_value_and_history_has_none(streamed, provider):
    provider.play(lambda request: f'Write to {stand_in_from(request)} today.')
    result = await streamed.run(protect(streamed.agent(), Policy(Pseudonymize())), MARKER)
    assert [*closing_texts(streamed), result.final_output] == [TEXT] * 7
    assert not shows_marker(result.to_input_list(), result.raw_responses, result.to_state().to_json())


async def test_a_run_that_nobody_reads_still_finishes(streamed, provider):
    provider.play(stand_in_from)
    result = GuardedRunner.run_streamed(protect(streamed.agent(), Policy(Pseudonymize())), MARKER)
    await result.run_loop_task
    assert (result.is_complete, result.final_output) == (True, MARKER)


async def test_a_blocked_prompt_is_reported_on_the_result_too(streamed):
    with pytest.raises(InputBlocked) as raised:
        await streamed.run(protect(streamed.agent(), Policy(InputGuardrail(Spy(False)))), MARKER)
    assert (streamed.result.is_complete, streamed.result.run_loop_exception) == (True, raised.value)
    assert (streamed.events, streamed.result.to_input_list()) == ([], [])
    assert streamed.result.failure_stage == 'input_guardrail'


async def test_a_blocked_answer_is_the_output_guardrails_failure(streamed, provider):
    provider.play([TEXT])
    with pytest.raises(OutputBlocked):
        await streamed.run(protect(streamed.agent(), Policy(OutputGuardrail(Spy(False)))))
    assert streamed.result.failure_stage == 'output_guardrail'


async def test_the_result_lists_only_the_tool_guardrails_that_the_application_set(sdk, provider, tools):
    provider.play([LOOKUP, 'Shipped.'])
    result = await sdk.run(protect(sdk.agent(tools=tools.all), Policy(ToolGuardrail(Spy()))))
    assert result.tool_input_guardrail_results == []


@pytest.mark.parametrize('delay', [0, 0.01], ids=['at once', 'during the guard'])
async def test_cancelling_before_the_verdict_calls_no_model(streamed, provider, delay):
    async def waits(text):
        await forever()

    async with no_task_left():
        result = GuardedRunner.run_streamed(protect(streamed.agent(), Policy(InputGuardrail(waits))), 'Hi')
        if delay:
            await asyncio.sleep(delay)
        result.cancel()
        assert [event async for event in result.stream_events()] == []
    assert (result.is_complete, provider.requests) == (True, [])


async def test_a_run_stopped_after_a_turn_resumes_guarded(streamed, provider, tools):
    agent = protect(streamed.agent(tools=tools.all), Policy(OutputGuardrail(redact_personal_data)))
    provider.play([LOOKUP, TEXT])
    result = GuardedRunner.run_streamed(agent, 'Hi')
    async for event in result.stream_events():
        if getattr(event, 'name', '') == 'tool_called':
            result.cancel('after_turn')
    assert (result.final_output, len(provider.requests)) == (None, 1)
    assert (await streamed.run(agent, result.to_state())).final_output == CLEAN
