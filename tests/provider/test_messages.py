"""The scripted Messages API is held to the `anthropic` package's types, and to the rules that Claude documents."""

import anthropic
import pytest
from anthropic.types.beta import BetaMessage, BetaRawMessageStreamEvent
from pydantic import TypeAdapter

from tests.provider import Call, Provider, Reply, Request, messages
from tests.provider.validity import faults

pytestmark = pytest.mark.anyio

EVERYTHING = Reply(
    'Looking it up.',
    [Call('lookup', {'order': 7}, 'call_a'), Call('lookup', {'order': 8}, 'call_b')],
    summary='The user has two orders.',
    reasoning='Two orders.',
    redacted_reasoning=True,
    preamble='One moment. ',
    citation='A page',
)
TOOL = {'name': 'lookup', 'input_schema': {'type': 'object'}}
SETUP = {'model': 'm', 'max_tokens': 100, 'system': 'Be brief.', 'tools': [TOOL]}


@pytest.fixture
def anyio_backend():
    return 'asyncio'


def text(words):
    return {'type': 'text', 'text': words}


def user(*blocks):
    return {'role': 'user', 'content': list(blocks)}


def result(call_id):
    return {'type': 'tool_result', 'tool_use_id': call_id, 'content': 'Shipped.'}


class Chat:
    """A conversation that a test may tamper with between requests."""

    def __init__(self):
        self.provider = Provider()
        self.setup = dict(SETUP)
        self.messages = []

    async def send(self, *blocks, reply='Fine.'):
        """Returns the blocks of the reply, as the conversation holds them."""
        self.provider.play([reply])
        self.messages += [user(*blocks)] if blocks else []
        message = await self.provider.anthropic_client().beta.messages.create(**self.setup, messages=self.messages)
        self.messages.append({'role': 'assistant', 'content': message.to_dict()['content']})
        return self.messages[-1]['content']

    async def think(self, times):
        return [await self.send(text('Hi'), reply=Reply('Hello.', reasoning=f'Idea {n}.')) for n in range(times)]

    async def assert_refused(self, reason, *blocks):
        with pytest.raises(anthropic.BadRequestError, match=reason):
            await self.send(*blocks)
        assert any(reason in fault for fault in faults(self.provider))

    async def assert_accepted(self, *blocks):
        assert await self.send(*blocks) == [text('Fine.')]
        assert faults(self.provider) == []


@pytest.fixture
def chat():
    return Chat()


@pytest.mark.parametrize('reply', [EVERYTHING, Reply(refusal='Not that.'), Reply('Cut', truncated=True)])
def test_replies_fit_the_published_types(reply):
    request = Request('messages', b'{"model": "m"}')
    BetaMessage.model_validate(messages.whole(reply, request, '1'))
    for event in messages.events(reply, request, '1'):
        assert TypeAdapter(BetaRawMessageStreamEvent).validate_python(event.data).type == event.data['type']


async def test_a_stream_adds_up_to_the_whole_reply(chat):
    whole = await chat.send(text('Hi'), reply=EVERYTHING)
    provider = Provider([EVERYTHING])
    async with provider.anthropic_client().beta.messages.stream(**SETUP, messages=[user(text('Hi'))]) as stream:
        streamed = await stream.get_final_message()
    assert streamed.to_dict(exclude_none=True)['content'] == whole
    kinds = ['compaction', 'thinking', 'redacted_thinking', 'text', 'text', 'tool_use', 'tool_use']
    assert [block['type'] for block in whole] == kinds
    assert (streamed.stop_reason, streamed.usage.output_tokens, provider.last.finished) == ('tool_use', 5, True)


async def test_a_stream_can_break():
    provider = Provider([Reply('One two three.', fail_after=2, failure='event')])
    stream = await provider.anthropic_client().messages.create(**SETUP, messages=[user(text('Hi'))], stream=True)
    with pytest.raises(anthropic.APIStatusError):
        _ = [event async for event in stream]
    assert provider.last.chunks_sent == 2


async def test_a_request_reads_as_under_the_other_apis(chat):
    await chat.send(text('Hi'), reply=Reply('Looking.', [Call('lookup', {'order': 7}, 'call_a')], reasoning='One.'))
    await chat.assert_accepted(result('call_a'))
    last = chat.provider.last
    assert (last.user_texts, last.model_texts, last.tool_names) == (['Hi'], ['Looking.'], ['lookup'])
    assert (last.tool_calls, last.tool_results) == ([('lookup', {'order': 7})], ['Shipped.'])


@pytest.mark.parametrize(('index', 'field'), [(0, 'thinking'), (0, 'signature'), (1, 'data')])
async def test_edited_thinking_is_refused(chat, index, field):
    blocks = await chat.send(text('Hi'), reply=Reply('Hello.', reasoning='An idea.', redacted_reasoning=True))
    blocks[index][field] = 'Other.'
    await chat.assert_refused('was edited', text('More'))


async def test_misplaced_thinking_is_refused(chat):
    [blocks] = await chat.think(1)
    blocks.reverse()
    await chat.assert_refused('changed prefix', text('More'))
    await chat.assert_refused('not in an assistant message', blocks.pop())


@pytest.mark.parametrize(
    'change', [{'system': 'Be kind.'}, {'tools': []}, {'tools': [{**TOOL, 'description': 'New.'}]}]
)
async def test_a_changed_setup_before_thinking_is_refused(chat, change):
    await chat.think(1)
    chat.setup |= change
    await chat.assert_refused('changed prefix', text('More'))


@pytest.mark.parametrize('index', [0, 1, 2], ids=['first prompt', 'first answer', 'second prompt'])
async def test_a_changed_message_before_thinking_is_refused(chat, index):
    await chat.think(2)
    chat.messages[index]['content'][-1]['text'] = 'Other.'
    await chat.assert_refused('changed prefix', text('More'))


async def test_what_follows_the_last_thinking_may_change_and_cache_markers_may_move(chat):
    _, last = await chat.think(2)
    last[-1]['text'] = 'Other.'
    chat.messages[0]['content'][0]['cache_control'] = {'type': 'ephemeral'}
    await chat.assert_accepted(text('More'))


@pytest.mark.parametrize('dropped', [[0], [0, 1], [2], [1, 2], [0, 2], [0, 1, 2]], ids=str)
async def test_thinking_may_be_left_out_from_either_end(chat, dropped):
    replies = await chat.think(3)
    for index in dropped:
        del replies[index][0]
    await chat.assert_accepted(text('More'))


async def test_thinking_may_not_be_left_out_from_between_others(chat):
    replies = await chat.think(3)
    del replies[1][0]
    await chat.assert_refused('does not follow the thinking', text('More'))


async def test_thinking_that_was_left_out_may_not_be_put_back(chat):
    [first] = await chat.think(1)
    thinking = first.pop(0)
    await chat.think(1)
    first.insert(0, thinking)
    await chat.assert_refused('does not follow the thinking', text('More'))


@pytest.mark.parametrize(('adaptive', 'kept'), [(False, 0), (False, 1), (True, 1)])
async def test_a_tool_loop_needs_its_thinking_whole(chat, adaptive, kept):
    chat.provider.claude.adaptive_thinking = adaptive
    reply = Reply(calls=[Call('lookup', id='call_a')], reasoning='One.', redacted_reasoning=True)
    del (await chat.send(text('Hi'), reply=reply))[kept:2]
    await chat.assert_refused('lacks the thinking', result('call_a'))


async def test_adaptive_thinking_lets_a_tool_loop_go_on_with_none(chat):
    chat.provider.claude.adaptive_thinking = True
    del (await chat.send(text('Hi'), reply=Reply(calls=[Call('lookup', id='call_a')], reasoning='One.')))[0]
    await chat.assert_accepted(result('call_a'))


async def test_a_summary_comes_back_first_and_unedited(chat):
    summary, *_ = await chat.send(text('Hi'), reply=Reply('Hello.', summary='A greeting.', reasoning='An idea.'))
    await chat.assert_refused('is not the first block', text('More'))
    chat.provider.requests.clear()
    del chat.messages[0]
    await chat.assert_accepted()
    summary['content'] = 'Other.'
    await chat.assert_refused('summary in block 0 was edited', text('More'))


async def test_thinking_after_a_summary_depends_on_it(chat):
    del (await chat.send(text('Hi'), reply=Reply('Hello.', summary='A greeting.', reasoning='An idea.')))[0]
    await chat.assert_refused('changed prefix', text('More'))


async def test_signatures_hold_at_another_provider_object(chat):
    await chat.think(2)
    chat.provider = Provider()
    await chat.assert_accepted(text('More'))


CALLING = {'role': 'assistant', 'content': [{'type': 'tool_use', 'id': 'a', 'name': 'lookup', 'input': {}}]}
MALFORMED = {
    'no messages': [],
    'message 0 is empty': [user()],
    'block 0 is blank': [user(text(' \n'))],
    'block 1 is blank': [user(text('Hi'), text(''))],
    'last message is the assistant': [user(text('Hi')), {'role': 'assistant', 'content': 'Hel'}],
    'call a has no result': [user(text('Hi')), CALLING, user(text('Well?'))],
    'result a has no call': [user(result('a'))],
    'results do not come first': [user(text('Hi')), CALLING, user(text('Well?'), result('a'))],
    'error in block 2 is empty': [user(text('Hi')), CALLING, user({**result('a'), 'content': '', 'is_error': True})],
    'two calls have the id a': [user(text('Hi')), CALLING, user(result('a')), CALLING, user(result('a'))],
}


@pytest.mark.parametrize('reason', MALFORMED)
async def test_a_malformed_conversation_is_refused(chat, reason):
    chat.messages = MALFORMED[reason]
    await chat.assert_refused(reason)
