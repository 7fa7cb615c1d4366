"""Each way to send a conversation is guarded, and each other way to send text is refused or passes unread."""

import asyncio
import copy
import io
import json
import threading

import anthropic
import httpx2
import openai
import pytest
from pydantic import BaseModel

from handrail import GuardrailResult, InputBlocked, InputGuardrail, OutputBlocked, OutputGuardrail, Policy, PolicyError
from handrail_clients import ask_with, protect
from handrail_detectors import Pseudonymize, judge, personal_data, redact_personal_data
from tests.conformance.drivers import CLAUDE, MODEL
from tests.conformance.support import CLEANED, TAINTED, TRACE_OF_MARKER, Spy, when
from tests.provider import Provider, Reply

REDACTING = InputGuardrail(redact_personal_data), OutputGuardrail(redact_personal_data)


def streamed_bytes(methods, options):
    with methods.with_streaming_response.create(**options, stream=True) as response:
        return response.read().decode()


def whole_bytes(methods, options):
    with methods.with_streaming_response.create(**options) as response:
        return response.text()


def helper_events(methods, options):
    with methods.stream(**options) as stream:
        return repr(list(stream))


METHODS = {
    'create': lambda methods, options: repr(methods.create(**options)),
    'parse': lambda methods, options: repr(methods.parse(**{k: v for k, v in options.items() if k != 'tools'})),
    'raw stream': lambda methods, options: repr(list(methods.create(**options, stream=True))),
    'helper': helper_events,
    'raw response': lambda methods, options: methods.with_raw_response.create(**options).http_response.text,
    'whole bytes': whole_bytes,
    'streamed bytes': streamed_bytes,
}


@pytest.mark.parametrize('method', METHODS)
def test_a_method_sends_and_returns_only_guarded_text(program, provider, method):
    provider.play([TAINTED])
    returned = METHODS[method](program.protect(*REDACTING).api.methods, program.options(TAINTED))
    assert provider.last.user_texts == [CLEANED]
    assert '[redacted:email]' in returned and not TRACE_OF_MARKER.search(returned)
    assert program.history == [{'role': 'user', 'content': TAINTED}]


@pytest.mark.parametrize('method', METHODS)
def test_control_the_original_client_stays_unguarded(program, provider, api, method):
    provider.play([TAINTED])
    protect(original := provider.sync_client(api), Policy(*REDACTING))
    assert TRACE_OF_MARKER.search(METHODS[method](program.use(original).api.methods, program.options(TAINTED)))
    assert provider.last.user_texts == [TAINTED]


@pytest.mark.parametrize(
    'derive',
    [
        lambda client: client.with_options(timeout=5),
        lambda client: client.copy().copy(max_retries=1),
        lambda client: client.with_raw_response,
        copy.copy,
    ],
    ids=['with_options', 'copy', 'with_raw_response', 'shallow copy'],
)
def test_a_client_made_from_a_protected_one_is_protected(program, provider, derive):
    provider.play(['Hello.'])
    program.use(derive(program.protect(*REDACTING).client)).api.methods.create(**program.options(TAINTED))
    assert provider.last.user_texts == [CLEANED]


def test_a_conversation_in_extra_body_is_guarded(program, provider, api):
    provider.play(['Hello.'])
    hidden = {'input' if api == 'responses' else 'messages': [{'role': 'user', 'content': TAINTED}]}
    program.protect(*REDACTING).api.methods.create(**program.options('Hi'), extra_body=hidden)
    assert provider.last.user_texts == [CLEANED]


def test_post_is_guarded(provider):
    provider.play([TAINTED])
    client = protect(provider.sync_client('responses'), Policy(*REDACTING))
    returned = client.post('/responses', cast_to=object, body={'model': MODEL, 'input': TAINTED})
    assert (provider.last.user_texts, returned['output'][0]['content'][0]['text']) == ([CLEANED], CLEANED)


def test_blocks_raise(program, provider, way):
    provider.play(['Something rude.'])
    guard = when('rude', GuardrailResult.block('Be kind.'))
    program.protect(InputGuardrail(guard), OutputGuardrail(guard))
    with pytest.raises(InputBlocked, match='Be kind'):
        program.say('You are rude.', way)
    with pytest.raises(OutputBlocked, match='Be kind'):
        program.say('Sorry.', way)
    assert len(provider.requests) == 1 and 'rude' not in provider.last


def test_a_block_closes_the_providers_stream(program, provider):
    provider.play([TAINTED + ' More.' * 500])
    with pytest.raises(OutputBlocked):
        program.protect(OutputGuardrail(personal_data(action='block'))).say('Hi', 'stream')
    assert provider.last.abandoned and provider.last.chunks_sent < 50


def test_a_stream_that_stops_with_no_ending_loses_no_text(program, provider):
    provider.play([Reply(f'{TAINTED} Goodbye', chunk_size=100, fail_after=1, failure='silence')])
    api = program.protect(OutputGuardrail(redact_personal_data)).api
    with api.streaming(program.options('Hi')) as stream:
        assert ''.join(map(api.text_in, stream)) == f'{CLEANED} Goodbye'


def test_a_providers_error_is_the_clients_own_and_is_retried_without_judging_again(program, provider, api):
    provider.play([Reply(status=500), 'Hello.', Reply(status=400)])
    client = provider.sync_client(api, max_retries=1)
    program.use(protect(client, Policy(InputGuardrail(guard := Spy()))))
    program.client._calculate_retry_timeout = lambda *arguments: 0
    assert (program.say('Hi'), guard.seen) == ('Hello.', ['Hi'])
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError)):
        program.say('Again')


def test_a_sync_client_runs_async_guards_even_inside_an_event_loop(program, provider, way):
    async def shout(text):
        await asyncio.sleep(0)
        return GuardrailResult.replace(text.upper())

    async def handler():
        return program.say('hi', way)

    provider.play(['hello', 'again'])
    program.protect(InputGuardrail(shout), OutputGuardrail(shout))
    assert (program.say('hi', way), asyncio.run(handler())) == ('HELLO', 'AGAIN')
    assert provider.last.user_texts == ['HI', 'HI']


def test_threads_share_a_protected_client(provider):
    provider.play(lambda request: request.user_texts[-1] + ' ' + TAINTED)
    client, answers = protect(provider.sync_client('responses'), Policy(*REDACTING)), {}

    def ask(number):
        with client.responses.stream(model=MODEL, input=f'Number {number}.') as stream:
            answers[number] = stream.get_final_response().output_text

    threads = [threading.Thread(target=ask, args=[number]) for number in range(20)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert answers == {number: f'Number {number}. {CLEANED}' for number in range(20)}


class Ticket(BaseModel):
    summary: str


def test_parse_gives_guards_and_the_caller_the_object(program, provider):
    provider.play([Reply(data={'summary': TAINTED})])
    program.protect(OutputGuardrail([redact_personal_data, guard := Spy()]))
    response = program.api.methods.parse(**program.api.options([{'role': 'user', 'content': 'Hi'}], [], Ticket))
    assert guard.seen == [program.api.read(response).parsed] == [Ticket(summary=CLEANED)]
    assert 'handrail' not in provider.last


def test_a_judge_on_a_sync_client(program, provider, api):
    provider.play([Reply(data={'reasoning': 'It is.', 'answer': True})])
    ask = ask_with(provider.sync_client(api), CLAUDE if api == 'messages' else MODEL)
    with pytest.raises(InputBlocked):
        program.protect(InputGuardrail(judge('Is it rude?', ask=ask))).say('You fool.')
    assert 'You fool.' in provider.last


def test_a_judge_on_an_async_client_is_refused_under_a_sync_one(program, provider):
    with pytest.raises(PolicyError, match='Give ask_with a sync client'):
        program.protect(InputGuardrail(judge('Is it rude?', ask=ask_with(provider.client(), MODEL)))).say('Hi')


@pytest.mark.parametrize('stream', [False, True])
@pytest.mark.parametrize(
    'fields',
    [
        {
            'content': [
                {'type': 'thinking', 'thinking': [{'type': 'text', 'text': TAINTED}]},
                {'type': 'text', 'text': 'Fine.'},
            ]
        },
        {'content': 'Fine.', 'thinking_blocks': [{'type': 'thinking', 'thinking': TAINTED, 'signature': 's'}]},
        {'content': 'Fine.', 'reasoning': TAINTED, 'reasoning_details': [{'type': 'reasoning.text', 'text': TAINTED}]},
    ],
)
def test_a_compatible_servers_reasoning_is_guarded(fields, stream):
    choice = {'delta' if stream else 'message': {'role': 'assistant', **fields}, 'index': 0, 'finish_reason': 'stop'}
    body = json.dumps({'choices': [choice]})
    body = f'data: {body}\n\ndata: [DONE]\n\n' if stream else body
    http_client = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, text=body)))
    client = protect(
        openai.OpenAI(api_key='none', base_url='http://model.invalid', http_client=http_client), Policy(*REDACTING)
    )
    with client.chat.completions.with_streaming_response.create(**CHAT, stream=stream) as response:
        returned = response.text()
    assert 'Fine.' in returned and not TRACE_OF_MARKER.search(returned)


def recording(vendor):
    """A protected client on a server that answers anything, and the list of its requests."""
    requests = []

    def answer(request):
        request.read()
        requests.append(request)
        return httpx2.Response(200, json={'data': [{'embedding': [0.5]}], 'input_tokens': 7})

    http_client = httpx2.Client(transport=httpx2.MockTransport(answer), trust_env=False)
    client = vendor(api_key='none', base_url='http://model.invalid', http_client=http_client)
    return protect(client, Policy(*REDACTING)), requests


SAID = [{'role': 'user', 'content': TAINTED}]
CHAT, RESPONSE = {'model': MODEL, 'messages': SAID}, {'model': MODEL, 'input': TAINTED}
MESSAGE = {'model': CLAUDE, 'max_tokens': 9, 'messages': SAID}
OPENAI_REFUSED = {
    'completions': lambda client: client.completions.create(model=MODEL, prompt=TAINTED),
    'images': lambda client: client.images.generate(prompt=TAINTED),
    'speech': lambda client: client.audio.speech.create(model=MODEL, voice='alloy', input=TAINTED),
    'transcription': lambda client: client.audio.transcriptions.create(model=MODEL, file=io.BytesIO(b'x')),
    'batches': lambda client: client.batches.create(completion_window='24h', endpoint='/v1/x', input_file_id='f'),
    'conversation items': lambda client: client.conversations.create(items=SAID),
    'a stored response': lambda client: client.responses.retrieve('resp_1'),
    'a stored stream': lambda client: client.responses.stream(response_id='resp_1').__enter__(),
    'a stored completion': lambda client: client.chat.completions.retrieve('chat_1'),
    'websocket': lambda client: client.responses.connect(),
    'realtime': lambda client: client.realtime.connect(model=MODEL),
    'beta': lambda client: client.beta.responses.create(**RESPONSE),
    'n': lambda client: client.chat.completions.create(**CHAT, n=2),
    'functions': lambda client: client.chat.completions.create(**CHAT, functions=[{'name': 'f'}]),
    'prediction': lambda client: client.chat.completions.create(**CHAT, prediction={'content': TAINTED}),
    'background': lambda client: client.responses.create(**RESPONSE, background=True),
    'variables': lambda client: client.responses.create(prompt={'id': 'p', 'variables': {'name': TAINTED}}),
    'a stream in extra_body': lambda client: client.responses.create(**RESPONSE, extra_body={'stream': True}),
}
ANTHROPIC_REFUSED = {
    'batches': lambda client: client.messages.batches.create(requests=[{'custom_id': 'a', 'params': MESSAGE}]),
    'thread helper': lambda client: client.beta.messages.thread(**MESSAGE),
    'thread': lambda client: client.messages.create(**MESSAGE, extra_body={'thread': {'id': 't'}}),
}


@pytest.mark.parametrize(
    ('vendor', 'call'),
    [
        pytest.param(vendor, call, id=f'{vendor.__name__} {name}')
        for vendor, calls in [(openai.OpenAI, OPENAI_REFUSED), (anthropic.Anthropic, ANTHROPIC_REFUSED)]
        for name, call in calls.items()
    ],
)
def test_what_cannot_be_guarded_is_refused_before_any_request(vendor, call):
    client, requests = recording(vendor)
    with pytest.raises(PolicyError):
        call(client)
    assert requests == []


def test_what_generates_nothing_passes_unread():
    client, requests = recording(openai.OpenAI)
    client.embeddings.create(model=MODEL, input=TAINTED)
    client.moderations.create(input=TAINTED)
    client.files.create(file=io.BytesIO(TAINTED.encode()), purpose='user_data')
    assert [TAINTED.encode() in request.content for request in requests] == [True] * 3
    client.models.list()
    client.conversations.create()
    assert len(requests) == 5


@pytest.mark.parametrize(
    ('vendor', 'count'),
    [
        (openai.OpenAI, lambda client: client.responses.input_tokens.count(**RESPONSE)),
        (anthropic.Anthropic, lambda client: client.messages.count_tokens(model=CLAUDE, messages=SAID)),
    ],
    ids=['openai', 'anthropic'],
)
def test_counting_tokens_sends_the_guarded_conversation(vendor, count):
    client, requests = recording(vendor)
    assert count(client).input_tokens == 7
    body = json.loads(requests[0].content)
    assert (body.get('input') or body['messages']) == [{'role': 'user', 'content': CLEANED}]


@pytest.mark.parametrize(
    ('misuse', 'fix'),
    [
        (lambda client: protect(client, REDACTING[0]), 'Wrap guardrails in one'),
        (lambda client: protect(client.chat, Policy()), r'such as openai\.OpenAI\(\)'),
        (lambda client: protect(openai, Policy()), r'such as openai\.OpenAI\(\)'),
        (lambda client: protect(protect(client, Policy()).copy(), Policy()), 'Protect the original'),
        (lambda client: protect(client, Policy(), conversation_id=7), 'must be a string'),
        (lambda client: protect(client, Policy(Pseudonymize())), r'conversation_id=\.\.\.'),
        (lambda client: ask_with(protect(client, Policy()), MODEL), 'unprotected client'),
    ],
)
def test_misuse_names_the_fix(provider, misuse, fix):
    with pytest.raises(PolicyError, match=fix):
        misuse(provider.sync_client('chat'))


def test_a_blank_typed_answer_reaches_the_caller_as_it_is():
    class Total(BaseModel):
        cents: int

    client = protect(Provider([Reply('')]).sync_client('chat'), Policy(OutputGuardrail(lambda total: True)))
    messages = [{'role': 'user', 'content': 'Hi'}]
    message = client.chat.completions.parse(model=MODEL, messages=messages, response_format=Total).choices[0].message
    assert (message.content, message.parsed) == ('', None)
