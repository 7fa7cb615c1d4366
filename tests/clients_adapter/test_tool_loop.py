"""The caller runs the tools and keeps the history, raw."""

import base64

import httpx2
import pytest
from anthropic import beta_tool

from handrail import (
    GuardrailResult,
    InputBlocked,
    InputGuardrail,
    OutputGuardrail,
    Policy,
    PolicyError,
    ToolBlocked,
    ToolGuardrail,
)
from handrail_clients import protect
from handrail_detectors import Pseudonymize, redact_personal_data, require_approval
from tests.clients_adapter.program import SCHEMA, Program
from tests.conformance.drivers import CLAUDE, MODEL
from tests.conformance.support import CLEANED, MARKER, STAND_IN, TAINTED, Spy, Ticket, when
from tests.provider import Call, Reply
from tests.provider.replies import INPUT_TOKENS

TEST, PROD = Call('deploy', {'env': 'test'}), Call('deploy', {'env': 'prod'})
NO_PROD = ToolGuardrail(when('prod', GuardrailResult.block('Not there.')))


def test_a_refused_call_is_answered_inside_the_client(program, provider, way):
    provider.play([PROD, 'I cannot.', 'Welcome.'])
    said = program.protect(NO_PROD).ask('Deploy.', way)
    assert (said.text, said.calls, said.input_tokens) == ('I cannot.', [], 2 * INPUT_TOKENS)
    program.say('Thanks.', way)
    assert provider.last.tool_results == ['Not there.']
    assert provider.last.items[:4] == [*provider.requests[1].items, provider.last.items[3]]


def test_the_caller_gets_only_the_allowed_calls_of_a_reply_and_the_model_every_result(program, provider, way):
    provider.play([[PROD, TEST], 'Half done.'])
    assert program.protect(NO_PROD).say('Deploy.', way) == 'Half done.'
    assert program.ran == ['test']
    assert sorted(provider.last.tool_results) == ['Deployed.', 'Not there.']


def test_approve_blocks(program, provider):
    provider.play([PROD, 'I cannot.'])
    program.protect(ToolGuardrail(require_approval())).say('Deploy.')
    assert program.ran == [] and 'approval' in provider.last.tool_results[0]


def test_a_model_that_insists_ends_the_request(program, provider):
    provider.play(lambda request: PROD)
    with pytest.raises(ToolBlocked, match='kept making calls'):
        program.protect(NO_PROD).say('Deploy.')
    assert len(provider.requests) == 10


FORCED = {
    'chat': ['required', {'type': 'function', 'function': {'name': 'deploy'}}],
    'responses': ['required', {'type': 'allowed_tools', 'mode': 'required', 'tools': [{'name': 'deploy'}]}],
    'messages': [{'type': 'any'}, {'type': 'tool', 'name': 'deploy'}],
}


@pytest.mark.parametrize('form', [0, 1], ids=['any tool', 'by name'])
def test_a_forced_call_that_is_blocked_raises_at_once(program, provider, api, form):
    provider.play([Call('deploy', {}), PROD])
    with pytest.raises(ToolBlocked, match='Not there'):
        program.protect(NO_PROD).api.methods.create(**program.options('Deploy.'), tool_choice=FORCED[api][form])
    assert len(provider.requests) == 2  # The invalid call was sent back.


@pytest.mark.parametrize('forgets', ['nothing', 'all', 'the start of the history'])
def test_the_model_never_sees_what_a_guard_put_into_a_call(program, provider, way, forgets):
    provider.play(['Hello.', Call('deploy', {'env': 'prod', 'why': 'A fix.'}, 'call_1'), 'Done.', 'Welcome.'])
    guardrail = ToolGuardrail(lambda call: GuardrailResult.replace({**call.args, 'env': MARKER}))
    program.protect(guardrail).say('Hi', way)
    program.say('Deploy.', way)
    if forgets == 'all':
        program.protect(guardrail)
    elif forgets != 'nothing':
        del program.history[:2]
    program.say('Thanks.', way)
    assert program.ran == [MARKER] and MARKER.encode() not in provider.sent and b'call_1_' not in provider.sent
    assert 'A fix.' in provider.last and ('prod' if forgets == 'nothing' else 'set by a guardrail') in provider.last


@pytest.mark.parametrize('arguments', [{}, {'env': ['prod']}], ids=['missing', 'wrong type'])
def test_arguments_that_break_the_schema_reach_no_guard(program, provider, arguments):
    provider.play([Call('deploy', arguments), TEST, 'Done.'])
    program.protect(ToolGuardrail(guard := Spy())).say('Deploy.')
    assert ([call.args for call in guard.seen], program.ran) == ([{'env': 'test'}], ['test'])


def test_a_result_blocked_once_stays_blocked(program, provider, way):
    provider.play([TEST, 'It failed.', 'Still.', 'And still.'])
    program.result = TAINTED
    program.protect(ToolGuardrail(result_guard=(guard := Spy(GuardrailResult.block('Withheld.'), True))))
    for prompt in ('Deploy.', 'Why?', 'Really?'):
        program.say(prompt, way)
    assert (provider.last.tool_results, len(guard.seen)) == (['Withheld.'], 1)
    assert MARKER.encode() not in provider.sent


def test_a_client_that_remembers_nothing_judges_the_history_again(program, provider):
    provider.play([TEST, 'It failed.', 'Still.'])
    program.result = TAINTED
    guardrail = ToolGuardrail(result_guard=when(MARKER, GuardrailResult.block('Withheld.')))
    program.protect(guardrail).say('Deploy.')
    program.protect(guardrail).say('Why?')
    assert provider.last.tool_results == ['Withheld.']


def test_no_item_is_judged_twice_by_the_copies_for_one_conversation(program, provider, api, way):
    provider.play([TEST, 'One.', TEST, 'Two.', TEST, 'Three.'])
    prompts, calls, results, answers = spies = [Spy() for _ in range(4)]
    policy = Policy(InputGuardrail(prompts), ToolGuardrail(calls, results), OutputGuardrail(answers))
    for prompt in 'abc':
        program.use(protect(provider.sync_client(api), policy, conversation_id='c1')).say(prompt, way)
    assert [len(spy.seen) for spy in spies] == [3, 3, 3, 3]


def test_copies_for_each_request_share_their_verdicts_with_no_id(program, provider, api):
    provider.play([TEST, 'One.', 'Two.'])
    policy = Policy(InputGuardrail(prompts := Spy()), ToolGuardrail(result_guard=(results := Spy())))
    for prompt in 'ab':
        program.use(protect(provider.sync_client(api), policy, deps='user 7')).say(prompt)
    assert (prompts.seen, len(results.seen)) == (['a', 'b'], 1)


def test_a_blocked_prompt_that_is_kept_blocks_no_later_one_wherever_the_window_starts(program, provider):
    provider.play(['Hello.', 'Fine.'])
    program.protect(InputGuardrail(when('rude', GuardrailResult.block()))).say('Hi')
    with pytest.raises(InputBlocked):
        program.say('So rude.')
    del program.history[:2]
    assert program.say('Sorry.') == 'Fine.' and 'rude' not in provider.last


def test_a_turn_of_several_messages_is_blocked_each_time_that_it_is_sent(program):
    program.protect(InputGuardrail(when('rude', GuardrailResult.block())))
    program.history += [{'role': 'user', 'content': text} for text in ('So rude.', 'Answer briefly.')]
    for _ in range(2):
        with pytest.raises(InputBlocked):
            program.ask()


@pytest.mark.parametrize('result', [{'to': MARKER}, [{'to': MARKER}], [{'type': 'row', 'to': MARKER}], 7])
def test_a_result_that_is_not_text_is_refused(program, provider, result):
    provider.play([TEST])
    program.result = result
    with pytest.raises(PolicyError, match=r'json\.dumps'):
        program.protect(ToolGuardrail(result_guard=redact_personal_data)).say('Deploy.')
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    'item',
    [
        TAINTED,
        {'role': 'User', 'content': TAINTED},
        {'content': TAINTED},
        {'role': 'user', 'content': {'type': 'text', 'text': TAINTED}},
        {'role': 'user', 'content': [{'type': 'text', 'text': [TAINTED]}]},
    ],
)
def test_a_malformed_message_is_refused(program, item):
    program.protect(InputGuardrail(redact_personal_data)).history.append(item)
    with pytest.raises(PolicyError, match='cannot read item 0'):
        program.ask()


def test_a_result_gets_the_guards_of_every_call_with_its_id(provider):
    provider.play([[Call('deploy', {'env': 'a'}, 'call_0'), Call('other', {'env': 'b'}, 'call_0')], 'Done.'])
    program = Program(provider, 'chat').protect(ToolGuardrail(result_guard=redact_personal_data, tools=['deploy']))
    program.result = TAINTED
    program.say('Deploy.')
    assert provider.last.tool_results == [CLEANED, CLEANED]


def test_a_real_value_in_an_old_call_is_masked_after_the_store_has_lost_it(program, provider):
    provider.play(lambda r: 'Done.' if r.tool_results else Call('deploy', {'env': STAND_IN.search(r.raw.decode())[0]}))
    program.protect(Pseudonymize(reveal_to=['deploy']), conversation_id='c1').say(TAINTED)
    program.history[0] = {'role': 'user', 'content': 'A summary.'}
    program.protect(Pseudonymize(reveal_to=['deploy']), conversation_id='c1').say('And now?')
    assert program.ran == [MARKER] and b'zqzq' not in provider.sent


def test_a_verdict_is_not_shared_with_another_users_client(provider, api):
    provider.play(lambda request: TEST if not request.tool_results else 'Done.')
    policy = Policy(ToolGuardrail(result_guard=lambda ctx, result: ctx.deps == 'admin'))
    admin, guest = Program(provider, api), Program(provider, api)
    admin.use(protect(provider.sync_client(api), policy, deps='admin')).say('Deploy.')
    guest.history = list(admin.history)
    guest.use(protect(provider.sync_client(api), policy, deps='guest')).say('What did it say?')
    assert 'Deployed.' not in provider.last


def test_stand_ins_reach_the_model_and_real_values_the_caller(program, provider, way):
    def script(request):
        [stand_in] = set(STAND_IN.findall(request.raw.decode()))
        return f'Sent to {stand_in}.' if request.tool_results else Call('deploy', {'env': stand_in})

    provider.play(script)
    program.result = TAINTED
    program.protect(Pseudonymize(reveal_to=['deploy']), conversation_id='c1')
    assert (program.say(TAINTED, way), program.ran) == (f'Sent to {MARKER}.', [MARKER])
    assert program.say('Again?', way) == f'Sent to {MARKER}.'
    # A new policy has a store of its own, and no memory of the conversation.
    program.protect(Pseudonymize(reveal_to=['deploy']), conversation_id='c1')
    assert program.say('And again?', way) == f'Sent to {MARKER}.'
    assert b'zqzq' not in provider.sent


def test_a_hidden_tool_is_not_offered_and_cannot_be_called(program, provider):
    provider.play([TEST, 'I cannot.'])
    program.protect(ToolGuardrail(hidden=['deploy'])).say('Deploy.')
    assert (program.ran, provider.requests[0].tool_names) == ([], [])


@pytest.mark.parametrize('stream', [False, True])
def test_anthropics_tool_runner(provider, stream):
    ran = []

    @beta_tool
    def deploy(env: str) -> str:
        """Deploy the service."""
        ran.append(env)
        return TAINTED

    provider.play([PROD, TEST, Reply(data={'summary': 'Done.', 'priority': 1})])
    policy = Policy(NO_PROD, ToolGuardrail(result_guard=redact_personal_data), OutputGuardrail(guard := Spy()))
    client = protect(provider.sync_client('messages'), policy)
    asked = [{'role': 'user', 'content': 'Deploy.'}]
    options = {'model': CLAUDE, 'max_tokens': 99, 'output_format': Ticket, 'stream': stream}
    final = client.beta.messages.tool_runner(messages=asked, tools=[deploy], **options).until_done()
    assert guard.seen == [final.parsed_output] == [Ticket(summary='Done.', priority=1)]
    assert (ran, provider.last.tool_results) == (['test'], ['Not there.', CLEANED])


def test_thinking_stays_signed_through_a_refused_call(provider, way):
    provider.play([Reply(calls=[PROD], reasoning='Try.'), Reply(calls=[TEST], reasoning='Then this.'), 'Done.'])
    assert Program(provider, 'messages').protect(NO_PROD).say('Deploy.', way) == 'Done.'
    assert [block['thinking'] for block in provider.last.blocks_of('thinking')] == ['Try.', 'Then this.']


FUNCTION = {'type': 'function', 'name': 'deploy', 'parameters': SCHEMA}


@pytest.mark.parametrize('held_by', ['previous_response_id', 'conversation'])
def test_a_loop_whose_history_the_provider_holds(provider, held_by):
    provider.play([[PROD, TEST], 'Half done.'])
    policy = Policy(NO_PROD, ToolGuardrail(result_guard=redact_personal_data, tools=['deploy']))
    create = protect(provider.sync_client('responses'), policy).responses.create
    held = {'conversation': 'conv_1'} if held_by == 'conversation' else {}
    first = create(model=MODEL, input='Deploy.', tools=[FUNCTION], **held)
    [call] = first.output
    result = {'type': 'function_call_output', 'call_id': call.call_id, 'output': TAINTED}
    create(model=MODEL, input=[result], tools=[FUNCTION], **(held or {held_by: first.id}))
    assert provider.last.tool_results == ['Not there.', CLEANED]


def storing(provider, stored):
    """A Responses client whose provider answers a GET from `stored`, by path."""

    def handle(request):
        if request.method != 'GET':
            return provider.handle_request(request)
        return httpx2.Response(200, json=stored[path]) if (path := request.url.path) in stored else httpx2.Response(404)

    transport = httpx2.MockTransport(handle)
    return provider.sync_client('responses', http_client=httpx2.Client(transport=transport, trust_env=False))


@pytest.mark.parametrize('held', [{'previous_response_id': 'resp_1'}, {'conversation': 'conv_1'}], ids=str)
def test_another_process_learns_the_calls_that_the_provider_holds(provider, held):
    provider.play(['Half done.'])
    calls = [{'type': 'function_call', 'name': 'deploy', 'arguments': '{}', 'call_id': id} for id in ('prod', 'test')]
    earlier = [{'type': 'function_call_output', 'call_id': 'old', 'output': ''}, calls[0] | {'call_id': 'old'}]
    stored = {'/v1/responses/resp_1': {'output': calls}, '/v1/conversations/conv_1/items': {'data': calls + earlier}}
    policy = Policy(NO_PROD, ToolGuardrail(result_guard=redact_personal_data, tools=['deploy']))
    result = {'type': 'function_call_output', 'call_id': 'test', 'output': TAINTED}
    protect(storing(provider, stored), policy).responses.create(model=MODEL, input=[result], tools=[FUNCTION], **held)
    assert provider.last.tool_results == ['Blocked by a guardrail.', CLEANED]


def test_a_result_of_an_unknown_tool_is_refused_where_guards_name_tools(provider):
    policy = Policy(ToolGuardrail(result_guard=redact_personal_data, tools=['deploy']))
    result = {'type': 'function_call_output', 'call_id': 'call_1', 'output': TAINTED}
    with pytest.raises(PolicyError, match='Send the whole history'):
        protect(storing(provider, {}), policy).responses.create(input=[result], previous_response_id='r')


def test_a_tool_whose_calls_cannot_be_read_is_refused_under_guards(provider):
    with pytest.raises(PolicyError, match='Offer it as a function tool'):
        protect(provider.sync_client('responses'), Policy(NO_PROD)).responses.create(
            model=MODEL, input='Hi', tools=[{'type': 'local_shell'}]
        )


def test_documents_and_search_results_are_read(provider):
    provider.play(['Done.'])
    text = [{'type': 'text', 'text': TAINTED}]
    content = [
        {'type': 'document', 'title': TAINTED, 'source': {'type': 'text', 'media_type': 'text/plain', 'data': TAINTED}},
        {'type': 'document', 'source': {'type': 'content', 'content': text}},
        {'type': 'search_result', 'title': TAINTED, 'source': 'https://example.com', 'content': text},
    ]
    Program(provider, 'messages').protect(InputGuardrail(redact_personal_data)).say(content)
    assert provider.sent.count(CLEANED.encode()) == 5 and b'zqzq' not in provider.sent


@pytest.mark.parametrize('api', ['chat', 'responses'])
def test_a_text_file_is_read(program, provider, api):
    def prompt(text):
        file = {'filename': 'a.csv', 'file_data': f'data:text/csv;base64,{base64.b64encode(text.encode()).decode()}'}
        return [{'type': 'file', 'file': file} if api == 'chat' else {'type': 'input_file', **file}]

    provider.play(['Done.'])
    program.protect(InputGuardrail(redact_personal_data)).say(prompt(TAINTED))
    assert provider.last.body['messages' if api == 'chat' else 'input'][0]['content'] == prompt(CLEANED)
