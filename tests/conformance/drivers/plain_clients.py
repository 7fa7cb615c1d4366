"""How a program talks to each API through its own client: a request, a reply, and what goes into its history."""

import base64
import json
from dataclasses import dataclass
from typing import Any

from handrail import ModelText, ToolCallInfo, UserText
from tests.conformance.drivers import CLAUDE, MAX_TOKENS, MODEL, File, Image


@dataclass
class Said:
    """A reply, as the loop needs it."""

    response: Any
    items: list[Any]
    calls: list[tuple[str, str, str]]
    """Each call's id, name and JSON arguments."""
    text: str | None
    parsed: Any
    input_tokens: int


class Chat:
    def __init__(self, client):
        self.methods = client.chat.completions

    def options(self, history, tools, output_type):
        functions = [{'name': name, 'parameters': schema, 'strict': output_type is not str} for name, schema in tools]
        offered = [{'type': 'function', 'function': function} for function in functions]
        options = {'model': MODEL, 'messages': history} | ({'tools': offered} if offered else {})
        return options | ({} if output_type is str else {'response_format': output_type})

    def streaming(self, options):
        return self.methods.stream(**options, stream_options={'include_usage': True})

    def text_in(self, event):
        return event.delta if event.type == 'content.delta' else ''

    def final(self, stream):
        return stream.get_final_completion()

    def read(self, response):
        message = response.choices[0].message
        calls = [(call.id, call.function.name, call.function.arguments) for call in message.tool_calls or ()]
        parsed = getattr(message, 'parsed', None)
        return Said(response, [message], calls, message.content, parsed, response.usage.prompt_tokens)

    def part(self, part):
        if isinstance(part, File):
            return {'type': 'file', 'file': {'filename': 'a.csv', 'file_data': part.url}}
        if isinstance(part, Image):
            return {'type': 'image_url', 'image_url': {'url': f'data:image/png;base64,{_encoded(part)}'}}
        return {'type': 'text', 'text': part}

    def call(self, call):
        function = {'name': call.name, 'arguments': json.dumps(call.args)}
        return {
            'role': 'assistant',
            'tool_calls': [{'id': call.tool_call_id, 'type': 'function', 'function': function}],
        }

    def results(self, results):
        return [{'role': 'tool', 'tool_call_id': call_id, 'content': text} for call_id, text in results]


class Responses:
    def __init__(self, client):
        self.methods = client.responses

    def options(self, history, tools, output_type):
        offered = [{'type': 'function', 'name': name, 'parameters': schema} for name, schema in tools]
        options = {'model': MODEL, 'input': history} | ({'tools': offered} if offered else {})
        return options | ({} if output_type is str else {'text_format': output_type})

    def streaming(self, options):
        return self.methods.stream(**options)

    def text_in(self, event):
        return event.delta if event.type == 'response.output_text.delta' else ''

    def final(self, stream):
        return stream.get_final_response()

    def read(self, response):
        calls = [(item.call_id, item.name, item.arguments) for item in response.output if item.type == 'function_call']
        last = [item for item in response.output if item.type == 'message'][-1:]
        text = ''.join(part.text for item in last for part in item.content if part.type == 'output_text')
        parsed = getattr(response, 'output_parsed', None)
        return Said(response, response.output, calls, text, parsed, response.usage.input_tokens)

    def part(self, part):
        if isinstance(part, File):
            return {'type': 'input_file', 'filename': 'a.csv', 'file_data': part.url}
        if isinstance(part, Image):
            return {'type': 'input_image', 'image_url': f'data:image/png;base64,{_encoded(part)}'}
        return {'type': 'input_text', 'text': part}

    def call(self, call):
        arguments = json.dumps(call.args)
        return {'type': 'function_call', 'call_id': call.tool_call_id, 'name': call.name, 'arguments': arguments}

    def results(self, results):
        return [{'type': 'function_call_output', 'call_id': call_id, 'output': text} for call_id, text in results]


class Messages:
    def __init__(self, client):
        self.methods = client.beta.messages

    def options(self, history, tools, output_type):
        offered = [{'name': name, 'input_schema': schema} for name, schema in tools]
        options = {'model': CLAUDE, 'max_tokens': MAX_TOKENS, 'messages': history}
        return (
            options
            | ({'tools': offered} if offered else {})
            | ({} if output_type is str else {'output_format': output_type})
        )

    def streaming(self, options):
        return self.methods.stream(**options)

    def text_in(self, event):
        return event.text if event.type == 'text' else ''

    def final(self, stream):
        return stream.get_final_message()

    def read(self, response):
        calls = [(b.id, b.name, json.dumps(b.input)) for b in response.content if b.type == 'tool_use']
        text = ''.join(block.text for block in response.content if block.type == 'text')
        items = [{'role': 'assistant', 'content': response.content}] if response.content else []
        return Said(response, items, calls, text, getattr(response, 'parsed_output', None), response.usage.input_tokens)

    def part(self, part):
        if isinstance(part, Image):
            return {'type': 'image', 'source': {'type': 'base64', 'media_type': 'image/png', 'data': _encoded(part)}}
        return {'type': 'text', 'text': part}

    def call(self, call):
        block = {'type': 'tool_use', 'id': call.tool_call_id, 'name': call.name, 'input': call.args}
        return {'role': 'assistant', 'content': [block]}

    def results(self, results):
        blocks = [{'type': 'tool_result', 'tool_use_id': call_id, 'content': text} for call_id, text in results]
        return [{'role': 'user', 'content': blocks}]


APIS = {'chat': Chat, 'responses': Responses, 'messages': Messages}


def items_for(api, item):
    """An earlier item that a test hands in."""
    if isinstance(item, UserText | ModelText):
        return [{'role': 'user' if isinstance(item, UserText) else 'assistant', 'content': item.text}]
    return [api.call(item)] if type(item) is ToolCallInfo else api.results([(item.tool_call_id, item.result)])


def _encoded(image):
    return base64.b64encode(image.data).decode()
