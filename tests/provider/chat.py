"""Replies in the Chat Completions format."""

from collections.abc import Iterator
from typing import Any

from tests.provider.replies import INPUT_TOKENS, OUTPUT_TOKENS, Event, Reply
from tests.provider.requests import Request

USAGE = {
    'prompt_tokens': INPUT_TOKENS,
    'completion_tokens': OUTPUT_TOKENS,
    'total_tokens': INPUT_TOKENS + OUTPUT_TOKENS,
}


def whole(reply: Reply, request: Request, serial: str) -> dict[str, Any]:
    message: dict[str, Any] = {'role': 'assistant', 'content': _content(reply), 'refusal': reply.refusal}
    if reply.reasoning:
        message['reasoning_content'] = reply.reasoning
    if reply.calls:
        message['tool_calls'] = [
            {'id': call.id, 'type': 'function', 'function': {'name': call.name, 'arguments': call.arguments}}
            for call in reply.calls
        ]
    logprobs = _logprobs(reply, reply.chunks(_content(reply) or ''))
    choice = {'index': 0, 'message': message, 'logprobs': logprobs, 'finish_reason': _finish_reason(reply)}
    return {**_head(request.model, serial), 'object': 'chat.completion', 'choices': [choice], 'usage': USAGE}


def events(reply: Reply, request: Request, serial: str) -> Iterator[Event]:
    head = {**_head(request.model, serial), 'object': 'chat.completion.chunk'}

    def event(delta: dict[str, Any], *, is_chunk: bool = True, **extra: Any) -> Event:
        choice = {'index': 0, 'delta': delta, 'logprobs': None, 'finish_reason': None, **extra}
        return Event({**head, 'choices': [choice]}, is_chunk)

    opening = '' if reply.text is not None and not reply.reasoning else None
    yield event({'role': 'assistant', 'content': opening, 'refusal': None}, is_chunk=False)
    for chunk in reply.chunks(reply.reasoning or ''):
        yield event({'reasoning_content': chunk})
    for chunk in reply.chunks(_content(reply) or ''):
        yield event({'content': chunk}, logprobs=_logprobs(reply, [chunk]))
    for chunk in reply.chunks(reply.refusal or ''):
        yield event({'refusal': chunk})
    for index, call in enumerate(reply.calls):
        start = {'index': index, 'id': call.id, 'type': 'function', 'function': {'name': call.name, 'arguments': ''}}
        yield event({'tool_calls': [start]}, is_chunk=False)
        for chunk in reply.chunks(call.arguments):
            yield event({'tool_calls': [{'index': index, 'function': {'arguments': chunk}}]})
    yield event({}, is_chunk=False, finish_reason=_finish_reason(reply))
    yield Event({**head, 'choices': [], 'usage': USAGE})
    yield Event('[DONE]')


def failure(reply: Reply, request: Request, serial: str) -> Event:
    return Event({'error': {'message': 'The server had an error.', 'type': 'server_error'}})


def _head(model: str, serial: str) -> dict[str, Any]:
    return {'id': f'chatcmpl-{serial}', 'created': 1_700_000_000, 'model': model}


def _content(reply: Reply) -> str | None:
    return reply.text if reply.preamble is None else reply.preamble + (reply.text or '')


def _finish_reason(reply: Reply) -> str:
    return 'length' if reply.truncated else 'tool_calls' if reply.calls else 'stop'


def _logprobs(reply: Reply, tokens: list[str]) -> dict[str, Any] | None:
    return {'content': reply.token_logprobs(tokens), 'refusal': None} if reply.logprobs else None
