"""History processors and enqueued messages, which come before the request that guards otherwise wait for."""

import dataclasses

import pytest
from pydantic_ai import DeferredToolRequests, ModelRequest, Tool, UserPromptPart
from pydantic_ai.capabilities import Hooks, ProcessHistory
from pydantic_ai.messages import EnqueuedMessagesEvent

from handrail import GuardrailResult, InputGuardrail, ToolGuardrail
from handrail_detectors import Pseudonymize, after_reading, max_calls, redact_personal_data
from tests.conformance.support import LOOKUP, Spy
from tests.provider import Call
from tests.pydantic_ai_adapter.rig import BLOCK, CLEANED, TAINTED, collect

GUARDRAILS = pytest.mark.parametrize(
    'guardrail',
    [InputGuardrail(redact_personal_data), InputGuardrail(BLOCK), Pseudonymize()],
    ids=['redact', 'block', 'mask'],
)


def recording(seen):
    return ProcessHistory(lambda messages: seen.append(repr(messages)) or messages)


def summarise(messages):
    return [ModelRequest([UserPromptPart('Carry on.')])] if len(messages) > 1 else messages


def enqueuing(priority, text=TAINTED):
    def poll(ctx):
        ctx.enqueue(text, priority=priority)

    return Tool(poll, takes_ctx=True)


@GUARDRAILS
@pytest.mark.parametrize('streamed', [False, True])
async def test_a_processor_gets_no_unguarded_prompt(rig, guardrail, streamed):
    seen = []
    agent = rig.agent(guardrail, script=['Done.'])
    options = {'capabilities': [recording(seen)]}
    result = (await collect(agent, TAINTED, **options))[0] if streamed else await agent.run(TAINTED, **options)
    assert (result.output, len(seen)) in [('Done.', 1), ('No.', 0)]
    assert rig.leaks(seen, result.all_messages()) == {}


async def test_a_prompt_that_a_processor_rewords_is_judged_again(rig):
    guard = Spy()
    after = [ProcessHistory(lambda messages: [dataclasses.replace(messages[0], parts=[UserPromptPart(TAINTED)])])]
    await rig.agent(InputGuardrail([guard, redact_personal_data]), script=['Done.'], after=after).run('Hi')
    assert (guard.seen, rig.provider.last.user_texts) == (['Hi', TAINTED], [CLEANED])


async def test_a_request_hook_gets_the_guarded_prompt(rig):
    seen = []
    hooks = Hooks(
        before_model_request=lambda ctx, request: seen.append(repr([ctx.prompt, request.messages])) or request
    )
    await rig.agent(InputGuardrail(redact_personal_data), script=['Done.'], before=[hooks]).run(TAINTED)
    assert (seen[0].count(CLEANED), rig.leaks(seen)) == (2, {})


async def test_a_result_that_a_processor_drops_has_still_been_read(rig, tools):
    guardrail = ToolGuardrail(after_reading(['lookup'], then='block'), tools=['deploy'])
    script = [LOOKUP, Call('send', {'to': 'team', 'body': 'Hi'}), Call('deploy', {'env': 'prod'}), 'Done.']
    await rig.agent(guardrail, script=script, tools=tools.all, after=[ProcessHistory(summarise)]).run('Hi')
    assert tools.names_called == ['lookup', 'send']


async def test_a_summary_does_not_restart_the_count_of_calls(rig, tools):
    script = [LOOKUP] * 4 + ['Done.']
    await rig.agent(ToolGuardrail(max_calls(2)), script=script, tools=tools.all, after=[ProcessHistory(summarise)]).run(
        'Hi'
    )
    assert len(tools.calls) == 2


async def test_a_processor_does_not_change_what_guards_see_of_the_conversation(rig, tools):
    async def histories(*others):
        seen = []

        def guard(ctx, value):
            seen.append([type(item) for item in ctx.history])
            return GuardrailResult.allow()

        script = [LOOKUP, Call('poll'), LOOKUP, 'Done.']
        agent = rig.agent(ToolGuardrail(guard), script=script, tools=[tools.lookup, enqueuing('asap')], after=others)
        await agent.run('Hi')
        return seen

    assert await histories(ProcessHistory(summarise)) == await histories()


@GUARDRAILS
@pytest.mark.parametrize('priority', ['asap', 'when_idle'])
async def test_an_enqueued_message_is_guarded_in_its_event_and_for_processors(rig, guardrail, priority):
    seen = []
    script = [Call('poll'), 'Done.', 'Done.']
    agent = rig.agent(guardrail, script=script, tools=[enqueuing(priority)], after=[recording(seen)])
    result, events = await collect(agent, 'Hi')
    assert any(isinstance(event, EnqueuedMessagesEvent) for event in events)
    assert rig.leaks(events, seen, result.all_messages()) == {}


@pytest.mark.parametrize('priority', ['asap', 'when_idle'])
async def test_an_enqueued_message_is_judged_once(rig, priority):
    guard = Spy()
    script = [Call('poll'), 'Done.', 'Done.']
    await rig.agent(InputGuardrail(guard), script=script, tools=[enqueuing(priority, 'Go on.')]).run('Hi')
    assert guard.seen == ['Hi', 'Go on.']


@GUARDRAILS
async def test_a_message_that_is_still_enqueued_at_a_pause(rig, tools, guardrail):
    offered = [enqueuing('when_idle'), Tool(tools.lookup, requires_approval=True)]
    agent = rig.agent(
        guardrail, script=[[Call('poll'), LOOKUP]], tools=offered, output_type=[str, DeferredToolRequests]
    )
    result = await agent.run('Hi')
    assert result.output.approvals
    assert rig.leaks(result.all_messages()) == {}
