"""Each way in which a message can get into a graph's state."""

import asyncio
import functools

import langchain.agents
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Overwrite, Send

from handrail import (
    GuardrailResult,
    InputBlocked,
    InputGuardrail,
    OutputGuardrail,
    Policy,
    PolicyError,
    ToolGuardrail,
    UnknownToolWarning,
)
from handrail_detectors import Pseudonymize, redact_personal_data, require_approval
from handrail_langchain import create_agent, protect
from tests.conformance.support import CLEANED, MARKER, TAINTED, Spy, stand_in_from, when
from tests.conformance.surfaces import text_of
from tests.langchain_adapter.rig import THREAD, decided, one_way, said
from tests.provider import Call

REDACT = InputGuardrail(redact_personal_data)
BLOCK = InputGuardrail(when(MARKER, GuardrailResult.block('No.')))
IMAGE = {'type': 'image', 'url': 'https://example.com/a.png'}
INPUTS = {
    'string': {'messages': TAINTED},
    'tuple': {'messages': ('user', TAINTED)},
    'dict': said({'role': 'user', 'content': TAINTED}),
    'message': said(HumanMessage(TAINTED)),
    'overwrite': {'messages': Overwrite([HumanMessage(TAINTED)])},
    'command': Command(update=said(TAINTED), goto='model'),
    'send': Command(update=said('Hi'), goto=Send('model', said(HumanMessage(TAINTED)))),
}


def parent_of(agent):
    return StateGraph(MessagesState).add_node('agent', agent).add_edge(START, 'agent').compile()


@pytest.mark.parametrize('form', INPUTS)
def test_each_form_of_input_is_judged(rig, form):
    rig.run(rig.agent(REDACT), INPUTS[form], lambda request: 'Hello.')
    assert CLEANED.encode() in rig.provider.sent
    assert rig.leaks() == set()


def test_text_split_across_blocks_is_read_whole_and_an_image_keeps_its_place(rig):
    blocks = [{'type': 'text', 'text': TAINTED[:15]}, {'type': 'text', 'text': TAINTED[15:]}, IMAGE]
    prompt = HumanMessage(blocks)
    kept = rig.run(rig.agent(REDACT), said(prompt), ['Hello.'])['messages'][0]
    assert (kept.text, kept.content[-1], rig.leaks()) == (CLEANED, IMAGE, set())
    assert prompt.text == TAINTED


@one_way
@pytest.mark.parametrize(
    'call',
    [
        lambda agent, given: agent.batch([given, given]),
        lambda agent, given: asyncio.run(agent.abatch([given, given])),
        lambda agent, given: list(agent.batch_as_completed([given])),
        lambda agent, given: agent.with_config(tags=['support']).invoke(given),
        lambda agent, given: agent.with_retry().invoke(given),
        lambda agent, given: agent.bind(stream_mode='updates').invoke(given),
        lambda agent, given: agent.invoke(given, version='v2'),
        lambda agent, given: list(agent.stream(given, stream_mode=['messages', 'values'], version='v2')),
        pytest.param(
            lambda agent, given: list(agent.stream_events(given, version='v3')),
            marks=pytest.mark.filterwarnings('ignore:.*stream_events'),
        ),
        lambda agent, given: list((RunnableLambda(lambda _: given) | agent).stream(None)),
    ],
)
def test_each_way_to_call_a_runnable_is_guarded(rig, call):
    rig.provider.play(lambda request: TAINTED)
    result = text_of(call(rig.agent(REDACT, OutputGuardrail(redact_personal_data)), said(TAINTED)))
    assert '[redacted:email]' in result and 'zqzq' not in result
    assert (rig.provider.last.user_texts, rig.leaks()) == ([CLEANED], set())


@one_way
@pytest.mark.parametrize(
    'document',
    [
        {'type': 'text-plain', 'text': TAINTED, 'mime_type': 'text/plain'},
        {'type': 'document', 'source': {'type': 'text', 'media_type': 'text/plain', 'data': TAINTED}},
    ],
    ids=['standard', 'anthropic'],
)
def test_a_plain_text_document_is_read_in_a_prompt_and_in_a_result(rig, document):
    agent = rig.agent(REDACT, ToolGuardrail(result_guard=redact_personal_data))
    call = AIMessage('', tool_calls=[{'name': 'lookup', 'args': {}, 'id': 'call_1'}])
    rig.call(
        agent,
        'update_state',
        THREAD,
        said(HumanMessage([document]), call, ToolMessage([document], tool_call_id='call_1')),
    )
    assert (text_of(rig.stored(agent)).count(CLEANED) >= 2, rig.leaks()) == (True, set())


@one_way
def test_a_block_in_a_batch_stops_only_its_own_run(rig):
    rig.provider.play(['Hello.'])
    blocked, passed = rig.agent(BLOCK).batch([said(TAINTED), said('Hi')], return_exceptions=True)
    assert isinstance(blocked, InputBlocked) and passed['messages'][-1].text == 'Hello.'


@pytest.mark.parametrize('message', [HumanMessage(TAINTED), AIMessage(TAINTED)], ids=['prompt', 'answer'])
def test_update_state_stores_only_what_is_guarded(rig, message):
    agent = rig.agent(REDACT, OutputGuardrail(redact_personal_data))
    rig.run(agent, script=['Hello.'])
    rig.call(agent, 'update_state', THREAD, said(message))
    assert (rig.stored(agent)[-1].text, rig.leaks()) == (CLEANED, set())


@pytest.mark.parametrize('is_edit', [False, True], ids=['a new prompt', 'an earlier prompt edited'])
def test_update_state_cannot_bypass_a_block(rig, is_edit):
    agent = rig.agent(BLOCK)
    first = rig.run(agent, script=['Hello.'])['messages'][0]
    with pytest.raises(InputBlocked):
        rig.call(agent, 'update_state', THREAD, said(HumanMessage(TAINTED, id=first.id if is_edit else None)))
    assert ([each.text for each in rig.stored(agent)], rig.leaks()) == (['Hi', 'Hello.'], set())


def test_a_result_given_to_update_state_is_judged(rig, tools):
    guardrail = ToolGuardrail(require_approval(), when(MARKER, GuardrailResult.block('Withheld.')))
    agent = rig.agent(guardrail, tools=[tools.deploy])
    rig.run(agent, script=[Call('deploy', {'env': 'prod'}, 'call_1'), 'Done.'])
    rig.call(agent, 'update_state', THREAD, said(ToolMessage(TAINTED, tool_call_id='call_1')), as_node='tools')
    rig.run(agent, None)
    assert 'Withheld.' in rig.provider.last
    assert (tools.calls, rig.leaks()) == ([], set())


def test_a_call_given_to_update_state_is_judged(rig, tools):
    agent = rig.agent(ToolGuardrail(Spy(GuardrailResult.block('Never.'))), tools=[tools.deploy])
    rig.run(agent, script=['Hello.', 'Done.'])
    call = AIMessage('', tool_calls=[{'name': 'deploy', 'args': {'env': 'prod'}, 'id': 'call_1'}])
    rig.call(agent, 'update_state', THREAD, said(call), as_node='model')
    rig.run(agent, None)
    assert tools.calls == [] and 'Never.' in rig.provider.last


def test_an_unprotected_parent_is_refused_before_any_request(rig):
    with pytest.raises(PolicyError, match=r'protect\(graph, policy\)'):
        rig.run(parent_of(rig.agent(REDACT)), TAINTED)
    assert rig.provider.requests == []


def test_a_protected_parent_stores_no_raw_prompt_and_each_is_judged_once(rig):
    policy = Policy(REDACT, InputGuardrail(spy := Spy()))
    graph = protect(parent_of(create_agent(rig.model, policy=policy)), policy)
    rig.run(graph, TAINTED, ['Hello.', 'Fine.'])
    rig.run(graph, 'And now?')
    rig.call(graph, 'update_state', THREAD, said(TAINTED))
    assert (spy.seen, rig.leaks()) == ([CLEANED, 'And now?', CLEANED], set())


def test_a_protected_parent_blocks(rig):
    policy = Policy(BLOCK)
    with pytest.raises(InputBlocked):
        rig.run(protect(parent_of(create_agent(rig.model, policy=policy)), policy), TAINTED)
    assert rig.leaks() == set()


def test_a_protected_parent_pauses_and_restores_stand_ins_only_for_its_caller(rig, tools):
    def model(request):
        address = stand_in_from(request)
        return f'Sent to {address}.' if request.tool_results else Call('deploy', {'env': address})

    policy = Policy(Pseudonymize(reveal_to=['deploy']), ToolGuardrail(require_approval()))
    graph = protect(parent_of(create_agent(rig.model, [tools.deploy], policy=policy)), policy)
    assert rig.run(graph, TAINTED, model)['__interrupt__']
    assert rig.run(graph, decided('approve'))['messages'][-1].text == f'Sent to {MARKER}.'
    assert (tools.calls, rig.leaks()) == ([('deploy', {'env': MARKER})], {'caller'})


PLACES = {
    'node': lambda agent: agent,
    'subgraph': lambda agent: parent_of(parent_of(agent)),
    'protected subgraph': lambda agent: protect(parent_of(agent), Policy(REDACT)),
    'function': lambda agent: lambda state: agent.invoke(state),
    'with_retry': lambda agent: agent.with_retry(),
    'fallback': lambda agent: RunnableLambda(dict).with_fallbacks([agent]),
    'sequence': lambda agent: RunnableLambda(dict) | agent,
}


@one_way
@pytest.mark.parametrize('place', PLACES)
@pytest.mark.parametrize(
    'guardrail',
    [OutputGuardrail(Spy()), ToolGuardrail(Spy(), tools=['deploy']), ToolGuardrail(result_guard=Spy()), Pseudonymize()],
    ids=['output', 'call', 'result', 'stand-ins'],
)
def test_protect_refuses_an_agent_that_would_escape_a_guard(rig, tools, place, guardrail):
    graph = parent_of(PLACES[place](langchain.agents.create_agent(rig.model, [tools.deploy])))
    with pytest.raises(PolicyError, match=r"node 'agent.*handrail_langchain\.create_agent"):
        protect(graph, Policy(guardrail))


@pytest.mark.parametrize('passes_config', [False, True])
@pytest.mark.parametrize(
    ('guardrail', 'requests'),
    [(OutputGuardrail(Spy()), 0), (ToolGuardrail(Spy(), tools=['deploy']), 1)],
    ids=['output', 'call'],
)
def test_an_agent_that_a_node_builds_is_refused_as_it_runs(rig, tools, guardrail, requests, passes_config):
    def node(state, config):
        return build(rig.model, [tools.deploy]).invoke(state, config if passes_config else None)

    policy, build = Policy(guardrail), langchain.agents.create_agent
    graph = protect(parent_of(node), policy)
    with pytest.raises(PolicyError, match=r"node 'agent' the policy would not reach"):
        rig.run(graph, script=[Call('deploy', {'env': 'prod'}), 'Done.'])
    assert (tools.calls, len(rig.provider.requests)) == ([], requests)

    build = functools.partial(create_agent, policy=policy)
    assert rig.run(graph, script=[Call('deploy', {'env': 'prod'}), 'Done.'])['messages'][-1].text == 'Done.'


@pytest.mark.parametrize('rig', ['stream', 'astream'], indirect=True)
def test_the_traced_reply_of_a_stream_has_stand_ins_for_what_the_model_wrote(rig):
    rig.run(rig.agent(Pseudonymize()), script=[TAINTED])
    assert rig.shown == TAINTED and MARKER not in text_of(rig.traced_outputs)


def test_protect_refuses_a_tool_node_only_if_a_guard_covers_one_of_its_tools(tools):
    graph = parent_of(ToolNode([tools.deploy]))
    protect(graph, Policy(REDACT, OutputGuardrail(Spy()), ToolGuardrail(Spy(), tools=['send'])))
    with pytest.raises(PolicyError, match="would not reach 'deploy'"):
        protect(graph, Policy(ToolGuardrail(Spy(), tools=['dep*'])))


@one_way
def test_input_guards_alone_protect_a_graph_of_plain_agents(rig, tools):
    graph = protect(parent_of(langchain.agents.create_agent(rig.model, [tools.deploy])), Policy(REDACT))
    rig.run(graph, TAINTED, ['Hello.'])
    assert (rig.provider.last.user_texts, rig.leaks()) == ([CLEANED], set())


@pytest.mark.parametrize(
    'given', [TAINTED, [('user', TAINTED)], HumanMessage(TAINTED)], ids=['text', 'list', 'message']
)
def test_an_input_that_is_no_state_is_refused_before_it_is_stored(rig, given):
    with pytest.raises(PolicyError, match='input is its state'):
        rig.call(rig.agent(REDACT), rig.way.removeprefix('a'), given, THREAD)
    assert rig.leaks() == set()


@one_way
def test_agents_that_share_a_policy_warn_only_of_a_tool_that_none_has(rig, tools):
    policy = Policy(ToolGuardrail(Spy(), tools=['deploy', 'refund']))
    first, second = (create_agent(rig.model, each, policy=policy) for each in ([tools.deploy], []))
    builder = StateGraph(MessagesState).add_sequence([('first', first), ('second', second)]).add_edge(START, 'first')
    with pytest.warns(UnknownToolWarning) as caught:
        rig.run(protect(builder.compile(), policy), script=['One.', 'Two.'])
    assert all("names 'refund', but" in str(each.message) for each in caught)


@one_way
def test_stand_ins_with_no_thread_are_refused_with_the_fix(rig):
    rig.provider.play(['Hello.'])
    agent = rig.agent(Pseudonymize())
    history = agent.invoke(said(TAINTED))['messages']
    with pytest.raises(PolicyError, match='thread_id'):
        agent.invoke(said(*history, 'And now?'))
