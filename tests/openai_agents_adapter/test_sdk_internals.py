"""What the adapter takes from outside the SDK's public API. A failure here names what an SDK release has moved."""

import dataclasses
import logging

import agents
import pytest
from agents import Handoff, Model, RunState, handoff
from agents.testing import ModelStep, ScriptedModel, assistant_message

from handrail import OutputBlocked, OutputGuardrail, Policy, PolicyError, ToolGuardrail
from handrail_detectors import Pseudonymize, redact_personal_data
from handrail_openai_agents import GuardedRunner, events, protect
from tests.conformance.support import LOOKUP, MARKER, Spy, stand_in_from, when
from tests.openai_agents_adapter.support import ASK, DEPLOY, shows_marker
from tests.provider import Call


def test_a_guarded_model_does_not_promise_to_report_its_dispatch(plain):
    guarded = protect(plain.agent(), Policy(OutputGuardrail(Spy()))).model
    assert (plain.model._reports_dispatch(stream=True), guarded._reports_dispatch(stream=True)) == (True, False)
    assert guarded._reports_dispatch(stream=True) == Model._reports_dispatch(plain.model, stream=True)


async def test_with_the_old_link_in_a_handoff_a_resumed_run_is_refused(plain, provider, tools):
    target = plain.agent('target', tools=tools.all)
    original = handoff(target)
    agent = protect(plain.agent(handoffs=[original]), Policy(ToolGuardrail(Spy(ASK))), agents=[target])
    [link] = [field.name for field in dataclasses.fields(Handoff) if not field.init]
    assert getattr(agent.handoffs[0], link)() is agent.handoffs[0].handrail_target

    provider.play([Call('transfer_to_target'), DEPLOY, 'Done.'])
    saved = (await plain.run(agent)).to_state().to_string()
    setattr(agent.handoffs[0], link, getattr(original, link))
    state = await RunState.from_string(agent, saved)
    state.approve(state.get_interruptions()[0])
    with pytest.raises(PolicyError):
        await plain.run(agent, state)
    assert tools.calls == []


async def test_a_streamed_result_keeps_all_its_state_in_the_dict_that_ours_shares(plain, provider):
    assert not any(vars(cls).get('__slots__') for cls in agents.RunResultStreaming.__mro__)
    provider.play(['Hello.'])
    result = GuardedRunner.run_streamed(protect(plain.agent(), Policy()), 'Hi', max_turns=3)
    assert (result.input, result.final_output, result.max_turns, result.current_agent.name) == (
        [],
        None,
        3,
        'assistant',
    )
    async for _ in result.stream_events():
        pass
    assert (result.input, result.final_output, result.is_complete) == ('Hi', 'Hello.', True)


def test_an_agent_tool_whose_agent_cannot_be_found_is_refused(plain):
    tool, policy = plain.agent('inner').as_tool('ask', 'Ask.'), Policy(ToolGuardrail(Spy()))
    protect(plain.agent(tools=[tool]), policy)
    [holder] = [name for name, value in vars(tool).items() if isinstance(value, agents.Agent)]
    setattr(tool, holder, None)
    with pytest.raises(PolicyError, match='Protect that agent first'):
        protect(plain.agent(tools=[tool]), policy)


async def test_with_no_turn_decision_to_read_a_streamed_message_is_judged_as_the_answer(streamed, monkeypatch):
    monkeypatch.setattr(events, '_turn_decision', lambda event: None)
    model = ScriptedModel([ModelStep([assistant_message(MARKER)], end_turn=False)])
    with pytest.raises(OutputBlocked):
        await streamed.run(protect(streamed.agent(model=model), Policy(OutputGuardrail(when(MARKER, False)))))
    assert not shows_marker(streamed.events)


@pytest.fixture
def data_logs(monkeypatch, caplog):
    for switch in ('DONT_LOG_MODEL_DATA', 'DONT_LOG_TOOL_DATA'):
        monkeypatch.setattr(agents._debug, switch, False)
    caplog.set_level(logging.DEBUG, 'openai.agents')
    return caplog


@pytest.mark.parametrize('result', [MARKER, ValueError(MARKER)], ids=['result', 'error'])
async def test_data_logging_shows_no_unjudged_value(sdk, provider, tools, data_logs, result):
    tools.results = [result]
    policy = Policy(ToolGuardrail(None, redact_personal_data), OutputGuardrail(redact_personal_data))
    provider.play([LOOKUP, MARKER] * 2)
    await sdk.run(protect(sdk.agent(tools=tools.all), policy))
    assert 'withheld by Handrail' in data_logs.text
    assert not shows_marker(data_logs.text, data_logs.records)
    await sdk.run(sdk.agent(tools=tools.all), runner=agents.Runner)
    assert shows_marker(data_logs.text)


async def test_data_logging_shows_no_revealed_argument(plain, provider, tools, data_logs):
    provider.play(lambda r: 'Sent.' if r.tool_results else Call('send', {'to': stand_in_from(r), 'body': 'Hi'}))
    await plain.run(protect(plain.agent(tools=tools.all), Policy(Pseudonymize(reveal_to=['send']))), MARKER)
    assert (tools.calls[0][1]['to'], shows_marker(data_logs.text)) == (MARKER, False)


async def test_ordinary_logging_is_left_alone(plain, provider, tools, caplog):
    caplog.set_level(logging.DEBUG, 'openai.agents')
    provider.play([LOOKUP, 'Shipped.'])
    await plain.run(protect(plain.agent(tools=tools.all), Policy(OutputGuardrail(redact_personal_data))))
    assert 'Invoking tool lookup' in caplog.text
