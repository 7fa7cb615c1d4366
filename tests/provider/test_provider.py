"""The scripted provider is held to the `openai` package's own types and stream accumulators."""

import asyncio

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.provider import Call, Provider, Reply, Request, chat, responses
from tests.provider.validity import faults

pytestmark = pytest.mark.anyio

EVERYTHING = Reply(
    'Looking it up.',
    [Call('lookup', {'order': 7}, 'call_a'), Call('lookup', {'order': 8}, 'call_b')],
    reasoning='Two orders.',
    encrypted_reasoning='opaque',
    refusal='Not that.',
    citation='A page',
    logprobs=True,
)
PROMPT = [{'role': 'user', 'content': 'Hi'}]
REQUEST = Request('responses', b'{"model": "m"}')


@pytest.fixture
def anyio_backend():
    return 'asyncio'


def test_replies_fit_the_published_types():
    ChatCompletion.model_validate(chat.whole(EVERYTHING, REQUEST, '1'))
    Response.model_validate(responses.whole(EVERYTHING, REQUEST, '1'))
    for event in list(chat.events(EVERYTHING, REQUEST, '1'))[:-1]:
        ChatCompletionChunk.model_validate(event.data)
    stream_event = TypeAdapter(ResponseStreamEvent)
    for event in [*responses.events(EVERYTHING, REQUEST, '1'), responses.failure(EVERYTHING, REQUEST, '1')]:
        assert stream_event.validate_python(event.data).type == event.data['type']


async def test_a_chat_stream_adds_up_to_the_whole_reply():
    provider = Provider([EVERYTHING])
    async with provider.client().chat.completions.stream(model='m', messages=PROMPT) as stream:
        message = (await stream.get_final_completion()).choices[0].message
    assert (message.content, message.refusal) == ('Looking it up.', 'Not that.')
    assert [call.function.arguments for call in message.tool_calls] == ['{"order": 7}', '{"order": 8}']
    assert provider.last.user_texts == ['Hi']
    assert provider.last.finished


async def test_a_responses_stream_adds_up_to_the_whole_reply():
    async with Provider([EVERYTHING]).client().responses.stream(model='m', input=PROMPT) as stream:
        deltas = [event.delta async for event in stream if event.type == 'response.output_text.delta']
        response = await stream.get_final_response()
    assert deltas == ['Look', 'ing ', 'it u', 'p.']
    assert [item.type for item in response.output] == ['reasoning', 'message', 'function_call', 'function_call']


async def test_cancelling_is_recorded():
    provider = Provider([Reply('Late.', pause=asyncio.Event().wait)])
    task = asyncio.create_task(provider.client().responses.create(model='m', input='Hi'))
    while not provider.requests:
        await asyncio.sleep(0.001)
    task.cancel()
    await asyncio.wait([task])
    assert provider.last.abandoned


@pytest.mark.parametrize('failure', ['disconnect', 'event'])
async def test_a_stream_can_break(failure):
    provider = Provider([Reply('One two three.', fail_after=2, failure=failure)])
    stream = await provider.client().chat.completions.create(model='m', messages=PROMPT, stream=True)
    with pytest.raises(openai.APIError):
        _ = [chunk async for chunk in stream]
    assert provider.last.chunks_sent == 2


async def test_requests_that_a_real_provider_refuses_are_found():
    provider = Provider(lambda request: Reply(calls=[Call('lookup', id='call_a')], reasoning='One order.'))
    create = provider.client().responses.create
    reasoning, call = (item.to_dict() for item in (await create(model='m', input='Hi')).output)
    result = {'type': 'function_call_output', 'call_id': 'call_a', 'output': 'Shipped.'}
    await create(model='m', input=[reasoning, call, result])
    assert faults(provider) == []
    for count, items in enumerate([[reasoning, call], [result], [call, result], [reasoning, *PROMPT]], 1):
        await create(model='m', input=items)
        assert len(faults(provider)) == count
