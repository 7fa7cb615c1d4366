"""Approvals through the SDK's UI adapters, whose clients send the history back."""

import json

from pydantic_ai import DeferredToolRequests
from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai.ui.vercel_ai import VercelAIAdapter

from handrail import GuardrailResult, ToolGuardrail
from handrail_detectors import require_approval
from tests.provider import Call

LOOKUP = Call('lookup', {'order': 9}, 'a')


def agent_capped_at(limit, rig, tools, *script):
    """An agent with a policy of its own, as another process would have."""
    guards = [lambda call: GuardrailResult.replace({'order': min(call.args['order'], limit)}), require_approval()]
    return rig.agent(ToolGuardrail(guards), script=script, tools=tools.all, output_type=[str, DeferredToolRequests])


async def test_vercel_shows_the_arguments_that_will_run(rig, tools):
    async def send(agent, *messages):
        user = {'id': 'u', 'role': 'user', 'parts': [{'type': 'text', 'text': 'Hi'}]}
        body = json.dumps({'trigger': 'submit-message', 'id': 't', 'messages': [user, *messages]})
        adapter = VercelAIAdapter(agent, VercelAIAdapter.build_run_input(body.encode()), sdk_version=6)
        return [chunk.input async for chunk in adapter.run_stream() if chunk.type == 'tool-input-available']

    def approving(shown):
        part = {'type': 'tool-lookup', 'toolCallId': 'a', 'state': 'approval-responded', 'input': shown}
        return {'id': 'm', 'role': 'assistant', 'parts': [part | {'approval': {'id': 'a', 'approved': True}}]}

    [first] = await send(agent_capped_at(5, rig, tools, LOOKUP))
    [second] = await send(agent_capped_at(2, rig, tools), approving(first))
    assert (first, second, tools.calls) == ({'order': 5}, {'order': 2}, [])
    await send(agent_capped_at(100, rig, tools, 'Done.'), approving(second))
    assert tools.calls == [('lookup', {'order': 2})]


async def answer_over_ag_ui(agent, **payload):
    """Returns the messages of any further questions."""
    call = {'id': 'a', 'type': 'function', 'function': {'name': 'lookup', 'arguments': LOOKUP.arguments}}
    body = {
        'messages': [
            {'id': 'u', 'role': 'user', 'content': 'Hi'},
            {'id': 'm', 'role': 'assistant', 'toolCalls': [call]},
        ],
        'resume': [{'interruptId': 'int-a', 'status': 'resolved', 'payload': {'approved': True, **payload}}],
        'threadId': 't',
        'runId': 'r',
        'tools': [],
        'context': [],
        'state': {},
        'forwardedProps': {},
    }
    adapter = AGUIAdapter(agent, AGUIAdapter.build_run_input(json.dumps(body).encode()))
    *_, last = [event async for event in adapter.run_stream()]
    return [interrupt.message for interrupt in getattr(last.outcome, 'interrupts', ())]


async def test_a_process_that_has_no_record_shows_a_replacement_before_it_runs(rig, tools):
    agent = agent_capped_at(5, rig, tools, 'Done.')
    assert (await answer_over_ag_ui(agent), tools.calls) == (['Approve lookup({"order":5})?'], [])
    assert (await answer_over_ag_ui(agent), tools.calls) == ([], [('lookup', {'order': 5})])


async def test_an_edit_that_cannot_be_saved_runs_as_it_is_or_not_at_all(rig, tools):
    for order in (7, 3):
        assert await answer_over_ag_ui(agent_capped_at(5, rig, tools, 'Done.'), editedArgs={'order': order}) == []
    assert tools.calls == [('lookup', {'order': 3})]
