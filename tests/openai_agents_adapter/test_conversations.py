"""Sessions, server-held history, input added to a paused run, and what a conversation is."""

import pytest
from agents import (
    OpenAIResponsesCompactionSession,
    RunConfig,
    Runner,
    RunState,
    SessionSettings,
    SQLiteSession,
    function_tool,
)

from handrail import InputBlocked, InputGuardrail, OutputBlocked, OutputGuardrail, Policy, ToolGuardrail
from handrail.adapter import BLOCKED_PROMPT
from handrail_detectors import Pseudonymize, after_reading, max_calls, redact_personal_data
from handrail_openai_agents import protect
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, stand_in_from, until, when
from tests.openai_agents_adapter.support import ASK, DEPLOY, REFUSE, shows_marker
from tests.provider import Call

EARLIER = [{'role': 'user', 'content': f'I am {MARKER}.'}, {'role': 'assistant', 'content': 'Noted.'}]
REDACTING = Policy(InputGuardrail(redact_personal_data))
AFTER_READING = Policy(ToolGuardrail(after_reading(['lookup', 'web_search']), tools=['deploy']))


class TenantSession:
    """Keyed by the run's context, as the SDK allows."""

    session_id = 'shared'

    def __init__(self):
        self.items = {'a': list(EARLIER)}

    async def get_items(self, limit=None, *, wrapper=None):
        return list(self.items[wrapper.context])

    async def add_items(self, items, *, wrapper=None):
        self.items[wrapper.context] += items

    async def pop_item(self, *, wrapper=None):
        return self.items[wrapper.context].pop()

    async def clear_session(self, *, wrapper=None):
        self.items[wrapper.context].clear()


NOT_OFFERED = pytest.mark.filterwarnings('ignore:The policy names .web_search.')


async def session_with(items, **options):
    session = SQLiteSession('chat', **options)
    await session.add_items(items)
    return session


async def test_stored_history_is_scrubbed_for_the_run_and_not_written_twice(sdk, provider):
    session = await session_with(EARLIER)
    provider.play(['Hello.'])
    result = await sdk.run(protect(sdk.agent(), REDACTING), MARKER, session=session)
    assert provider.last.user_texts == [f'I am {REDACTED}.', REDACTED]
    assert not shows_marker(result, result.to_state().to_json())
    stored = await session.get_items()
    assert (stored[:2], stored[2]['content'], len(stored)) == (EARLIER, REDACTED, 4)


async def test_a_session_keyed_by_context_and_a_session_callback_keep_working(sdk, provider):
    session = TenantSession()
    config = RunConfig(session_input_callback=lambda history, new: history[:1] + new)
    policy = Policy(*REDACTING.guardrails, InputGuardrail(Spy(), parallel=True))
    provider.play(['Hello.'])
    await sdk.run(protect(sdk.agent(), policy), session=session, context='a', run_config=config)
    assert (provider.last.user_texts, provider.last.model_texts) == ([f'I am {REDACTED}.', 'Hi'], [])
    assert [item['role'] for item in session.items['a']] == ['user', 'assistant'] * 2


async def test_a_prompt_is_not_stored_before_its_parallel_verdict(sdk, provider):
    session, stored = SQLiteSession('chat'), []

    async def looks(text):
        await until(lambda: provider.requests)
        stored.extend(await session.get_items())
        return False

    provider.play(['Hello.'])
    with pytest.raises(InputBlocked):
        await sdk.run(protect(sdk.agent(), Policy(InputGuardrail(looks, parallel=True))), session=session)
    assert stored == await session.get_items() == []


async def test_a_prompt_that_the_application_put_into_the_session_is_judged(sdk, provider):
    session = await session_with(EARLIER[:1])
    provider.play(['Hello.'])
    await sdk.run(protect(sdk.agent(), REDACTING), [], session=session)
    assert provider.last.user_texts == [f'I am {REDACTED}.']
    assert not shows_marker(await session.get_items())


@pytest.mark.parametrize('wording', ['Withheld.', lambda block: 'Withheld.'])
async def test_a_blocked_answer_is_stored_as_the_configured_placeholder(sdk, provider, wording):
    session = SQLiteSession('chat')
    provider.play([MARKER])
    agent = protect(sdk.agent(), Policy(OutputGuardrail(Spy(False))))
    with pytest.raises(OutputBlocked):
        await sdk.run(agent, session=session, run_config=RunConfig(output_guardrail_blocked_message=wording))
    assert [item['content'] for item in await session.get_items()] == ['Hi', 'Withheld.']


async def test_a_cache_breakpoint_and_the_callers_list_are_kept(plain, provider):
    marked = {'type': 'input_text', 'text': 'Rules. ', 'prompt_cache_breakpoint': {'mode': 'explicit'}}
    parts = [marked, *({'type': 'input_text', 'text': text} for text in (MARKER[:5], MARKER[5:]))]
    given = [{'role': 'user', 'content': tuple(parts)}]
    provider.play(['Hello.'])
    await plain.run(protect(plain.agent(), REDACTING), given)
    assert provider.last.items[0]['content'] == [marked, {'type': 'input_text', 'text': REDACTED}]
    assert given[0]['content'][2]['text'] == MARKER[5:]


@pytest.mark.parametrize('unseen', ['previous response', 'session window', 'hosted search', None])
@NOT_OFFERED
async def test_after_reading_asks_wherever_untrusted_content_may_be(plain, provider, tools, unseen):
    search = {'type': 'web_search_call', 'id': 'ws_1', 'status': 'completed', 'action': {'type': 'search'}}
    history = [EARLIER[0], search, EARLIER[1]] if unseen == 'hosted search' else EARLIER
    options = {
        'previous response': {'previous_response_id': 'resp_0'},
        'session window': {'session': await session_with(history, session_settings=SessionSettings(limit=1))},
    }.get(unseen, {'session': await session_with(history)})
    provider.play([DEPLOY, 'Done.'])
    result = await plain.run(protect(plain.agent(tools=tools.all), AFTER_READING), **options)
    assert bool(result.interruptions) is (unseen is not None)


@NOT_OFFERED
async def test_a_chain_that_began_in_this_run_is_known_whole_after_a_pause(plain, provider, tools):
    agent = protect(plain.agent(tools=tools.all), Policy(*AFTER_READING.guardrails, ToolGuardrail(when('all', ASK))))
    provider.play([Call('send', {'to': 'all', 'body': 'Hi'}), DEPLOY, 'Done.'])
    await plain.resume(agent, await plain.run(agent, auto_previous_response_id=True))
    assert tools.names_called == ['send', 'deploy']
    assert 'handrail' not in provider.sent.decode()


async def test_input_added_to_a_paused_run_is_judged(sdk, provider, tools):
    tenants = []

    def notes(ctx, text):
        tenants.append(ctx.deps)
        return 'plan' not in text

    guardrails = InputGuardrail([redact_personal_data, notes]), ToolGuardrail([max_calls(1), Spy(ASK)])
    agent = protect(sdk.agent(tools=tools.all), Policy(*guardrails))
    provider.play([DEPLOY, 'Done.'])
    state = (await sdk.run(agent, context=(tenant := object()))).to_state()
    state.approve(state.get_interruptions()[0])
    state.add_input('The plan.')
    with pytest.raises(InputBlocked):
        await sdk.run(agent, state)
    state.add_input(MARKER)
    await sdk.run(agent, state)
    assert (provider.last.user_texts, tools.names_called, tenants) == (['Hi', REDACTED], ['deploy'], [tenant] * 3)


async def test_a_state_from_before_the_policy_is_scrubbed_for_the_model(sdk, provider, tools):
    agent = sdk.agent(tools=[function_tool(tools.deploy, needs_approval=True), tools.lookup])
    provider.play([DEPLOY, LOOKUP, 'Done.'])
    paused = await sdk.run(agent, MARKER, runner=Runner)
    await sdk.resume(protect(agent, REDACTING), paused)
    assert [request.user_texts for request in provider.requests[1:]] == [[REDACTED]] * 2


@pytest.mark.parametrize('named_by', ['conversation_id', 'session', 'group_id', None])
async def test_what_names_a_conversation(plain, provider, named_by):
    options = {
        'conversation_id': {'conversation_id': 'chat'},
        'session': {'session': SQLiteSession('chat')},
        'group_id': {'run_config': {'group_id': 'chat'}},
    }.get(named_by, {})
    agent = protect(plain.agent(), Policy(Pseudonymize()))
    provider.play(lambda request: stand_in_from(provider.requests[0]))
    assert (await plain.run(agent, MARKER, **options)).final_output == MARKER
    assert ((await plain.run(agent, 'Who?', **options)).final_output == MARKER) is (named_by is not None)


@pytest.mark.parametrize('asker', ['guard', 'tool'])
async def test_a_run_with_no_name_keeps_its_stand_ins_across_a_pause(sdk, provider, tools, asker):
    policy = Policy(Pseudonymize(reveal_to=['send']), ToolGuardrail(Spy(ASK if asker == 'guard' else True)))
    agent = protect(sdk.agent(tools=[function_tool(tools.send, needs_approval=asker == 'tool')]), policy)

    def model(request):
        stand_in = stand_in_from(request)
        return stand_in if request.tool_results else Call('send', {'to': stand_in, 'body': 'Hi'})

    provider.play(model)
    paused = await sdk.run(agent, MARKER)
    assert not shows_marker(paused.to_state().to_json())
    assert (await sdk.resume(agent, paused)).final_output == tools.calls[0][1]['to'] == MARKER


async def test_a_rejection_reaches_the_model(plain, provider, tools):
    agent = protect(plain.agent(tools=tools.all), Policy(ToolGuardrail(Spy(ASK, REFUSE))))
    provider.play([DEPLOY, 'Done.'])
    state = await RunState.from_string(agent, (await plain.run(agent)).to_state().to_string())
    state.reject(state.get_interruptions()[0], rejection_message='Not today.')
    await plain.run(agent, state)
    assert (provider.last.tool_results, 'handrail' in provider.last) == (['Not today.'], False)


async def test_a_prompt_is_judged_though_the_caller_begins_the_answer(plain, provider):
    given = [{'role': 'user', 'content': 'The plan.'}, {'role': 'assistant', 'content': 'Certainly:'}]
    with pytest.raises(InputBlocked):
        await plain.run(protect(plain.agent(), Policy(InputGuardrail(when('plan', REFUSE)))), given)
    assert provider.requests == []


async def test_a_compacting_session_works_under_scrubbing_and_parallel_guards(sdk, provider):
    session = OpenAIResponsesCompactionSession('chat', await session_with(EARLIER), client=provider.client())
    provider.play(['Hello.'])
    policy = Policy(*REDACTING.guardrails, InputGuardrail(Spy(), parallel=True))
    await sdk.run(protect(sdk.agent(), policy), session=session)
    assert provider.last.user_texts == [f'I am {REDACTED}.', 'Hi']
    assert [item['role'] for item in await session.get_items()] == ['user', 'assistant'] * 2


STORED = [
    {'role': 'user', 'content': 'Hello.'},
    {'role': 'assistant', 'content': 'Hi.'},
    {'role': 'user', 'content': MARKER},
    {'role': 'assistant', 'content': 'Noted.'},
]


@pytest.mark.parametrize('parallel', [False, True])
async def test_a_stored_message_that_judge_history_refuses_blocks_one_turn_only(sdk, provider, parallel):
    session = await session_with(STORED * 2)
    agent = protect(sdk.agent(), Policy(InputGuardrail(when(MARKER, False), judge_history=True, parallel=parallel)))
    with pytest.raises(InputBlocked):
        await sdk.run(agent, 'And now?', session=session)
    assert await session.get_items() == [*STORED[:2], {'role': 'user', 'content': BLOCKED_PROMPT}, STORED[3]] * 2
    provider.play(['Goodbye.'])
    assert (await sdk.run(agent, 'Bye', session=session)).final_output == 'Goodbye.'
    assert MARKER not in provider.last


async def test_a_guards_outage_erases_no_stored_message(plain):
    def unreachable(text):
        raise ConnectionError

    session = await session_with(STORED)
    agent = protect(plain.agent(), Policy(InputGuardrail(unreachable, judge_history=True, on_error='block')))
    with pytest.raises(InputBlocked):
        await plain.run(agent, session=session)
    assert await session.get_items() == STORED


async def test_a_session_that_fails_while_it_is_rewritten_loses_nothing(plain):
    session = await session_with(STORED)
    pops = iter([session.pop_item])

    async def pop_once():
        if (pop := next(pops, None)) is None:
            raise ConnectionError
        return await pop()

    session.pop_item = pop_once
    agent = protect(plain.agent(), Policy(InputGuardrail(when(MARKER, False), judge_history=True)))
    with pytest.raises(ConnectionError):
        await plain.run(agent, session=session)
    assert await session.get_items() == STORED


MCP_CALL = {
    'type': 'mcp_call',
    'id': 'm',
    'name': 'read_page',
    'server_label': 'wiki',
    'arguments': '{}',
    'output': 'x',
}
READS = {
    'crm.lookup': [
        {'type': 'function_call', 'call_id': 'c', 'name': 'lookup', 'namespace': 'crm', 'arguments': '{}'},
        {'type': 'function_call_output', 'call_id': 'c', 'output': 'x'},
    ],
    'file_search': [{'type': 'file_search_call', 'id': 'f', 'queries': [], 'status': 'completed'}],
    'read_page': [MCP_CALL],
    'wiki': [MCP_CALL],
    'hosted_mcp': [MCP_CALL],
}


@pytest.mark.parametrize('name', READS)
async def test_after_reading_knows_a_tool_by_every_name_that_hidden_does(plain, provider, tools, name):
    provider.play([DEPLOY])
    agent = protect(plain.agent(tools=[tools.deploy]), Policy(ToolGuardrail(after_reading([name]), tools=['deploy'])))
    result = await plain.run(agent, [STORED[0], *READS[name], *STORED[:2], STORED[0]])
    assert (len(result.interruptions), tools.calls) == (1, [])


@pytest.mark.parametrize('parallel', [False, True])
@pytest.mark.parametrize(('stored', 'given'), [('The plan.', 'Hi'), ('Hi', 'The plan.')], ids=['stored', 'new'])
async def test_an_unanswered_prompt_leaves_the_session_only_if_it_is_the_blocked_one(plain, stored, given, parallel):
    session = await session_with(items := [{'role': 'user', 'content': stored}])
    agent = protect(plain.agent(), Policy(InputGuardrail(when('plan', REFUSE), parallel=parallel)))
    with pytest.raises(InputBlocked):
        await plain.run(agent, given, session=session)
    assert await session.get_items() == (items if stored == 'Hi' else [])


async def test_a_result_that_ends_the_session_is_not_judged_again(plain, provider, tools):
    results, session = Spy(), SQLiteSession('chat')
    agent = plain.agent(tools=tools.all, tool_use_behavior='stop_on_first_tool')
    agent = protect(agent, Policy(InputGuardrail(Spy()), ToolGuardrail(None, results)))
    provider.play([LOOKUP, 'Welcome.'])
    for prompt in ('Where is it?', 'Thanks.'):
        await plain.run(agent, prompt, session=session)
    assert len(results.seen) == 1
