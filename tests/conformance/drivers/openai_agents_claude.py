"""Claude as a model of the OpenAI Agents SDK, through the `anthropic` client.

The SDK reaches Claude through LiteLLM, which is a very large install, or any-llm, which needs an older `anthropic`.
Both translate between Chat Completions and Messages, and so does this. The SDK's own code still makes items of thinking
blocks and thinking blocks of items, as it does under those two. It has no item for a summary.
"""

import json

from agents import OpenAIChatCompletionsModel
from agents.models.chatcmpl_converter import Converter
from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response

from tests.conformance.drivers import CLAUDE, MAX_TOKENS
from tests.provider.requests import THINKING

FINISH_REASONS = {'end_turn': 'stop', 'tool_use': 'tool_calls', 'max_tokens': 'length', 'refusal': 'content_filter'}


class ClaudeModel(OpenAIChatCompletionsModel):
    def __init__(self, provider):
        super().__init__(CLAUDE, provider.client())
        self._anthropic = provider.anthropic_client()

    async def _fetch_response(
        self, instructions, items, settings, tools, output_schema, handoffs, span, tracing, stream=False, prompt=None
    ):
        chat = Converter.items_to_messages(items, model=self.model, preserve_thinking_blocks=True)
        if tracing.include_data():
            span.span_data.input = chat
        request = {'model': self.model, 'max_tokens': MAX_TOKENS, 'messages': [_message(entry) for entry in chat]}
        if instructions:
            request['system'] = instructions
        if tools:
            request['tools'] = [_tool(tool) for tool in tools]
        if output_schema is not None and not output_schema.is_plain_text():
            request['output_config'] = {'format': {'type': 'json_schema', 'schema': output_schema.json_schema()}}
        if not stream:
            return _completion((await self._anthropic.messages.create(**request)).to_dict(warnings=False))
        response = Response(
            id=FAKE_RESPONSES_ID,
            object='response',
            created_at=0,
            model=self.model,
            output=[],
            tools=[],
            tool_choice='auto',
            parallel_tool_calls=True,
        )
        return response, _chunks(await self._anthropic.messages.create(**request, stream=True))


def _tool(tool):
    return {'name': tool.name, 'description': tool.description, 'input_schema': tool.params_json_schema}


def _message(entry):
    if entry['role'] == 'tool':
        result = {'type': 'tool_result', 'tool_use_id': entry['tool_call_id'], 'content': entry['content']}
        return {'role': 'user', 'content': [result]}
    content = entry.get('content') or []
    parts = [{'type': 'text', 'text': content}] if isinstance(content, str) else content
    calls = [_tool_use(call) for call in entry.get('tool_calls') or []]
    return {'role': entry['role'], 'content': [*entry.get('thinking_blocks', []), *map(_block, parts), *calls]}


def _block(part):
    if part['type'] != 'image_url':
        return part
    data = part['image_url']['url'].partition(',')[2]
    return {'type': 'image', 'source': {'type': 'base64', 'media_type': 'image/png', 'data': data}}


def _tool_use(call):
    try:
        arguments = json.loads(call['function']['arguments'])
    except ValueError:
        arguments = {}
    return {'type': 'tool_use', 'id': call['id'], 'name': call['function']['name'], 'input': arguments}


def _completion(reply):
    blocks = reply['content']
    message = {
        'role': 'assistant',
        'content': ''.join(block.get('text', '') for block in blocks) or None,
        'annotations': [_annotation(cited) for block in blocks for cited in block.get('citations') or []],
        'reasoning_content': ''.join(block.get('thinking', '') for block in blocks),
        'thinking_blocks': [block for block in blocks if block['type'] in THINKING],
        'tool_calls': [_tool_call(block, json.dumps(block['input'])) for block in blocks if 'input' in block] or None,
        'refusal': _refusal(reply),
    }
    choice = {'index': 0, 'message': message, 'finish_reason': FINISH_REASONS[reply['stop_reason']]}
    return ChatCompletion(**_head(reply), object='chat.completion', choices=[choice], usage=_usage(reply['usage']))


async def _chunks(events):
    annotations = []  # The SDK drops those that come before their text.
    async with events:
        async for event in events:
            event, choice, usage = event.to_dict(), {'index': 0, 'delta': {}}, None
            if event['type'] == 'message_start':
                reply = event['message']
            elif event['type'] == 'content_block_start':
                choice['delta'] = _opening(event['content_block'], event['index'])
            elif event['type'] == 'content_block_stop':
                choice['delta'], annotations = {'annotations': annotations}, []
            elif 'citation' in event.get('delta', {}):
                annotations.append(_annotation(event['delta']['citation']))
            elif event['type'] == 'content_block_delta':
                choice['delta'] = _delta(event['delta'], event['index'])
            elif event['type'] == 'message_delta':
                choice['delta'] = {'refusal': _refusal(event['delta'])}
                choice['finish_reason'] = FINISH_REASONS[event['delta']['stop_reason']]
                usage = _usage(reply['usage'] | event['usage'])
            yield ChatCompletionChunk(**_head(reply), object='chat.completion.chunk', choices=[choice], usage=usage)


def _opening(block, index):
    if block['type'] == 'tool_use':
        return {'tool_calls': [{'index': index, **_tool_call(block, '')}]}
    return {'thinking_blocks': [block]} if block['type'] == 'redacted_thinking' else {}


def _delta(delta, index):
    match delta:
        case {'text': text}:
            return {'content': text}
        case {'thinking': text}:
            return {'reasoning_content': text, 'thinking_blocks': [{'type': 'thinking', 'thinking': text}]}
        case {'signature': signature}:
            return {'thinking_blocks': [{'type': 'thinking', 'thinking': '', 'signature': signature}]}
        case _:
            return {'tool_calls': [{'index': index, 'function': {'arguments': delta['partial_json']}}]}


def _head(reply):
    return {'id': reply['id'], 'model': reply['model'], 'created': 0}


def _tool_call(block, arguments):
    return {'id': block['id'], 'type': 'function', 'function': {'name': block['name'], 'arguments': arguments}}


def _annotation(cited):
    page = {'url': cited['url'], 'title': cited['title'], 'start_index': 0, 'end_index': 0}
    return {'type': 'url_citation', 'url_citation': page}


def _refusal(ending):
    return (ending.get('stop_details') or {}).get('explanation')


def _usage(usage):
    taken, given = usage['input_tokens'], usage['output_tokens']
    return {'prompt_tokens': taken, 'completion_tokens': given, 'total_tokens': taken + given}
