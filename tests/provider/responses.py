"""Replies in the Responses format."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tests.provider.replies import INPUT_TOKENS, OUTPUT_TOKENS, Event, Reply
from tests.provider.requests import Request

Json = dict[str, Any]

USAGE = {
    'input_tokens': INPUT_TOKENS,
    'input_tokens_details': {'cached_tokens': 0, 'cache_write_tokens': 0},
    'output_tokens': OUTPUT_TOKENS,
    'output_tokens_details': {'reasoning_tokens': 0},
    'total_tokens': INPUT_TOKENS + OUTPUT_TOKENS,
}


def whole(reply: Reply, request: Request, serial: str) -> Json:
    return {
        'id': f'resp_{serial}',
        'object': 'response',
        'created_at': 1_700_000_000,
        'model': request.model,
        'status': 'incomplete' if reply.truncated else 'completed',
        'incomplete_details': {'reason': 'max_output_tokens'} if reply.truncated else None,
        'output': list(_items(reply, serial)),
        'parallel_tool_calls': True,
        'tool_choice': 'auto',
        'tools': [],
        'usage': USAGE,
    }


def events(reply: Reply, request: Request, serial: str) -> Iterator[Event]:
    for number, data in enumerate(_response_events(reply, whole(reply, request, serial))):
        yield Event({**data, 'sequence_number': number}, data['type'].endswith('.delta'))


def failure(reply: Reply, request: Request, serial: str) -> Event:
    """Like the real event, it repeats the output so far."""
    sent = replace(reply, text=''.join(reply.chunks(reply.text or '')[: reply.fail_after]), calls=())
    error = {'code': 'server_error', 'message': 'The server had an error.'}
    response = {**whole(sent, request, serial), 'status': 'failed', 'error': error}
    return Event({'type': 'response.failed', 'response': response, 'sequence_number': 1_000_000})


def _items(reply: Reply, serial: str) -> Iterator[Json]:
    if reply.reasoning is not None:
        summary = [{'type': 'summary_text', 'text': reply.reasoning}]
        signed = {'encrypted_content': reply.encrypted_reasoning} if reply.encrypted_reasoning else {}
        yield {'type': 'reasoning', 'id': f'rs_{serial}', 'summary': summary, **signed}
    if reply.preamble is not None:
        yield _message(f'msg_{serial}_0', [_text_part(reply, reply.preamble)])
    content = [] if reply.text is None else [_text_part(reply, reply.text, reply.citation)]
    if reply.refusal is not None:
        content.append({'type': 'refusal', 'refusal': reply.refusal})
    if content:
        yield _message(f'msg_{serial}', content)
    for index, call in enumerate(reply.calls):
        ids = {'id': f'fc_{serial}_{index}', 'call_id': call.id}
        yield {'type': 'function_call', **ids, 'name': call.name, 'arguments': call.arguments, 'status': 'completed'}


def _message(item_id: str, content: list[Json]) -> Json:
    return {'type': 'message', 'id': item_id, 'role': 'assistant', 'status': 'completed', 'content': content}


def _text_part(reply: Reply, text: str, citation: str | None = None) -> Json:
    cited = {'type': 'url_citation', 'url': reply.citation_url, 'start_index': 0, 'end_index': len(text)}
    annotations = [{**cited, 'title': citation}] if citation else []
    logprobs = reply.token_logprobs(reply.chunks(text)) if reply.logprobs else []
    return {'type': 'output_text', 'text': text, 'annotations': annotations, 'logprobs': logprobs}


def _response_events(reply: Reply, response: Json) -> Iterator[Json]:
    started = {**response, 'status': 'in_progress', 'incomplete_details': None, 'output': [], 'usage': None}
    yield {'type': 'response.created', 'response': started}
    yield {'type': 'response.in_progress', 'response': started}
    for index, item in enumerate(response['output']):
        empty, fill = ITEM_KINDS[item['type']]
        yield {'type': 'response.output_item.added', 'output_index': index, 'item': {**item, **empty}}
        for data in fill(reply, item):
            yield {**data, 'type': f'response.{data["type"]}', 'item_id': item['id'], 'output_index': index}
        yield {'type': 'response.output_item.done', 'output_index': index, 'item': item}
    yield {'type': f'response.{response["status"]}', 'response': response}


def _reasoning_events(reply: Reply, item: Json) -> Iterator[Json]:
    [part] = item['summary']
    yield {'type': 'reasoning_summary_part.added', 'summary_index': 0, 'part': {**part, 'text': ''}}
    for chunk in reply.chunks(part['text']):
        yield {'type': 'reasoning_summary_text.delta', 'summary_index': 0, 'delta': chunk}
    yield {'type': 'reasoning_summary_text.done', 'summary_index': 0, 'text': part['text']}
    yield {'type': 'reasoning_summary_part.done', 'summary_index': 0, 'part': part}


def _message_events(reply: Reply, item: Json) -> Iterator[Json]:
    for index, part in enumerate(item['content']):
        place = {'content_index': index}
        if part['type'] == 'refusal':
            yield {'type': 'content_part.added', **place, 'part': {**part, 'refusal': ''}}
            for chunk in reply.chunks(part['refusal']):
                yield {'type': 'refusal.delta', **place, 'delta': chunk}
            yield {'type': 'refusal.done', **place, 'refusal': part['refusal']}
        else:
            yield {
                'type': 'content_part.added',
                **place,
                'part': {**part, 'text': '', 'annotations': [], 'logprobs': []},
            }
            for chunk in reply.chunks(part['text']):
                yield {'type': 'output_text.delta', **place, 'delta': chunk, 'logprobs': reply.token_logprobs([chunk])}
            for number, cited in enumerate(part['annotations']):
                yield {'type': 'output_text.annotation.added', **place, 'annotation_index': number, 'annotation': cited}
            yield {'type': 'output_text.done', **place, 'text': part['text'], 'logprobs': part['logprobs']}
        yield {'type': 'content_part.done', **place, 'part': part}


def _call_events(reply: Reply, item: Json) -> Iterator[Json]:
    for chunk in reply.chunks(item['arguments']):
        yield {'type': 'function_call_arguments.delta', 'delta': chunk}
    yield {'type': 'function_call_arguments.done', 'name': item['name'], 'arguments': item['arguments']}


# For each kind of item: the fields that differ when it is announced, and the events that fill it.
ITEM_KINDS = {
    'reasoning': ({'summary': []}, _reasoning_events),
    'message': ({'content': [], 'status': 'in_progress'}, _message_events),
    'function_call': ({'arguments': '', 'status': 'in_progress'}, _call_events),
}
