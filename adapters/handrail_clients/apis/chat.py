"""OpenAI's Chat Completions format."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar, Final

from handrail import PolicyError
from handrail.adapter import DROP, Edits, Kind, Part, citation_text
from handrail_clients.apis.base import Api, Json, Relay, Reply, Tool, by_position
from handrail_clients.apis.chat_stream import TEXTS, ChatRelay
from handrail_clients.apis.text_blocks import prose_in, texts_in, thinking_in, with_texts

_ROLES: Final[dict[str, Kind]] = {'user': 'user', 'tool': 'result', 'function': 'result', 'assistant': 'text'}
_NESTED_REASONING: Final = ('reasoning_details', 'thinking_blocks', 'provider_specific_fields')
"""Compatible servers' fields with reasoning in shapes of their own. They are kept or dropped whole."""
_ECHOES: Final = ('annotations', 'parsed', *_NESTED_REASONING)
"""Fields that repeat a message's text or point into it."""


class Chat(Api):
    unguardable: ClassVar = {
        'n': 'Ask for one choice in each request.',
        'audio': 'Ask for text, and turn the guarded answer into speech with an unprotected client.',
        'functions': 'Use `tools`.',
        'prediction': 'Leave it out, or use an unprotected client and `policy.check`.',
    }

    def refused_options(self, body: Json) -> list[str]:
        return [option for option in super().refused_options(body) if (option, body[option]) != ('n', 1)]

    def setting(self, body: Json) -> object:
        return [item.get('content') for item in self.items(body) if item.get('role') not in _ROLES]

    def parts_of(self, items: Sequence[Json], names: Collection[str]) -> list[Part]:
        return [part for at, message in enumerate(items) for part in _read(at, message)]

    def edited(self, items: Sequence[Json], edits: Edits, refused: Collection[Any] = ()) -> list[Json]:
        messages = list(items)
        for at, own in by_position(edits).items():
            messages[at] = _edit(items[at], own)
        for ref in refused:
            messages[ref[0]] = {**items[ref[0]], 'content': edits[ref]}
        return [new for old, new in zip(items, messages, strict=True) if new is old or _is_sendable(new)]

    def as_request(self, items: list[Json]) -> list[Json]:
        sendable = filter(_is_sendable, items)
        return [{k: v for k, v in item.items() if v is not None and k != 'annotations'} for item in sendable]

    def tools(self, body: Json, names: Collection[str]) -> list[Tool]:
        offered = [_tool(entry) for entry in body.get('tools') or ()]
        return offered + [Tool('web_search', {}, 'at the provider')] * ('web_search_options' in body)

    def without_tools(self, body: Json, hidden: Collection[str], names: Collection[str]) -> Json:
        body = {**body, 'tools': [entry for entry in body.get('tools') or () if _tool(entry).name not in hidden]}
        if 'web_search' in hidden:
            body.pop('web_search_options', None)
        return body

    def notices(self, refused: Sequence[tuple[Part, str]]) -> list[Json]:
        return [{'role': 'tool', 'tool_call_id': call.call_id, 'content': message} for call, message in refused]

    def reply(self, response: Json, names: Collection[str], *, is_typed: bool) -> Reply:
        return _Completion(response)

    def relay(self, *, is_read: bool, is_enforced: bool, has_diverged: bool) -> Relay:
        return ChatRelay(is_enforced)


class _Completion(Reply):
    def __init__(self, response: Json) -> None:
        self.response = response
        self._choice, *others = response.get('choices') or [{}]
        self._message = self._choice.get('message') or {'role': 'assistant'}
        if others or self._message.get('audio') or self._message.get('function_call'):
            raise PolicyError('The response has several choices, audio or a `function_call`, which cannot be guarded.')
        self.is_cut_short = self._choice.get('finish_reason') == 'length'
        self.parts = [part for part in _read(0, {**self._message, 'role': 'assistant'}) if part.value or part.call_id]
        self.calls = [part for part in self.parts if part.kind == 'call']
        if not (self.calls or self._message.get('refusal')):
            said = [part._replace(kind='answer') for part in self.parts if part.kind == 'text']
            self.parts = [part for part in self.parts if part.kind != 'text'] + (said or [Part((0, 0), 'answer', '')])

    def items(self, edits: Edits) -> list[Json]:
        return [_edit(self._message, by_position(edits)[0]) if edits else self._message]

    def rebuilt(self, items: list[Json], edits: Edits) -> Json:
        choice = {**self._choice, 'message': items[0]}
        if any(part.ref in edits for part in self.parts if part.kind != 'call'):
            choice['logprobs'] = None  # They spell the raw text.
        return {**self.response, 'choices': [choice]}


def _is_sendable(message: Json) -> bool:
    return any(message.get(field) for field in ('content', 'refusal', 'tool_calls'))


def _tool(entry: Json) -> Tool:
    kind = entry.get('type', 'function')
    if kind not in ('function', 'custom'):
        return Tool(kind, {}, 'at the provider')
    return Tool(entry[kind]['name'], entry[kind].get('parameters') or {})


def _read(at: int, message: Json) -> Iterator[Part]:
    kind = _ROLES.get(message.get('role', ''))
    if kind is None:
        return
    if len(message) == 2 and isinstance(message.get('content'), str):  # A role and a text, as most messages are.
        yield Part((at, 0), kind, message['content'])
        return
    texts = texts_in(message.get('content'))
    if kind != 'text':
        tool = message.get('name', '') if message['role'] == 'function' else ''
        call_id = message.get('tool_call_id', '')
        yield from (Part((at, number), kind, text, tool, call_id) for number, text in enumerate(texts or ['']))
        return
    for field, other_kind in TEXTS.items():
        if field != 'content' and isinstance(message.get(field), str):
            yield Part((at, field), other_kind, message[field])
    nested = [*thinking_in(message.get('content')), *map(message.get, _NESTED_REASONING)]
    if (reasoning := prose_in(nested)) and reasoning not in map(message.get, TEXTS):
        yield Part((at, 'nested'), 'reasoning', reasoning)
    yield from (Part((at, number), 'text', text) for number, text in enumerate(texts))
    for number, annotation in enumerate(message.get('annotations') or ()):
        yield Part((at, ('annotations', number)), 'citation', citation_text(annotation.get('url_citation') or {}))
    for number, call in enumerate(message.get('tool_calls') or ()):
        custom, function = call.get('custom'), call.get('function') or {}
        arguments = {'input': custom.get('input')} if custom else function.get('arguments') or '{}'
        yield Part((at, ('tool_calls', number)), 'call', arguments, (custom or function)['name'], call.get('id') or '')


def _edit(message: Json, edits: Edits) -> Json:
    message = dict(message)
    if not all(isinstance(key, tuple) for key in edits):
        message = {field: value for field, value in message.items() if field not in _ECHOES}
    if texts := {key: text for key, text in edits.items() if isinstance(key, int)}:
        message['content'] = with_texts(message.get('content'), texts)
    if 'nested' in edits and (thinking := thinking_in(message.get('content'))):
        message['content'] = [block for block in message['content'] if block not in thinking]
    for field in TEXTS.keys() & edits.keys():
        message[field] = None if edits[field] is DROP else edits[field]
    if message.get('annotations'):
        message['annotations'] = [a for n, a in enumerate(message['annotations']) if ('annotations', n) not in edits]
    if message.get('tool_calls'):
        calls = ((call, edits.get(('tool_calls', n))) for n, call in enumerate(message['tool_calls']))
        message['tool_calls'] = [_with_arguments(call, edit) for call, edit in calls if edit is not DROP] or None
    return message


def _with_arguments(call: Json, arguments: Any) -> Json:
    if arguments is None:
        return call
    if call.get('custom'):
        return {**call, 'custom': {**call['custom'], **arguments}}
    return {**call, 'function': {'name': call['function']['name'], 'arguments': arguments}}
