"""Streams of Chat Completions. Text passes through the core's queue, and all else is sent from the guarded message."""

from collections import defaultdict
from typing import Any, Final

from handrail.adapter import Delta, Kind, ResponseStream, Restorer
from handrail_clients.apis.base import Json, Relay
from handrail_clients.apis.text_blocks import prose_in, texts_in, thinking_in

TEXTS: Final[dict[str, Kind]] = {
    'reasoning_content': 'reasoning',
    'reasoning': 'reasoning',
    'content': 'text',
    'refusal': 'refusal',
}
"""The fields of a message that hold text. The first two are compatible servers'."""


class ChatRelay(Relay):
    def __init__(self, is_enforced: bool) -> None:
        self._is_enforced = is_enforced
        self._has_role = False
        self._has_content = False
        self._head: Json = {}
        """The latest chunk with a choice, on which new ones are modelled."""

    def begin(self, stream: ResponseStream, restorer: Restorer | None) -> None:
        self.stream, self._restorer = stream, restorer
        self._message = _Message()
        self._ending: Json = {}
        """The choice that had a `finish_reason`."""
        self._logprobs: dict[str, list[Json]] = {}
        """Those that wait for the verdict, since they spell out the raw text."""
        self._usage: Json | None = None
        self._trailing: list[Json] = []
        self._separator = '\n\n' if self._has_content else ''

    async def feed(self, event: Json) -> list[Json]:
        if event is DONE:
            return []
        if event.get('error'):
            return [{'error': event['error']}]
        self._usage = event.get('usage') or self._usage
        if not event.get('choices'):
            self._trailing += [event] if self._ending else []
            return [] if self._ending or self._has_role else [event]
        [choice] = event['choices']
        self._head, delta = event, choice.get('delta') or {}
        if isinstance(blocks := delta.get('content'), list):
            delta = {**delta, 'content': ''.join(texts_in(blocks)), 'reasoning_content': prose_in(thinking_in(blocks))}
        self._message.add(delta)
        for field, tokens in (choice.get('logprobs') or {}).items() if self._is_enforced else ():
            if tokens:
                self._logprobs.setdefault(field, []).extend(tokens)
        if choice.get('finish_reason'):
            self._ending = choice
        shown = [] if self._has_role else [self._chunk({'role': 'assistant', **_blanks(delta)})]
        self._has_role = True
        for field, kind in TEXTS.items():
            if text := delta.get(field):
                shown += await self._chunks(await self.stream.feed(_ref(field), kind, text, choice))
        if delta.get('tool_calls') and len(self._message.calls) == 1 and self.stream.is_holding:
            shown += await self._chunks(await self.stream.add(None, is_call=True))
        return shown

    async def poll(self) -> list[Json]:
        return await self._chunks(await self.stream.poll())

    def response(self) -> Json:
        choice = {'message': self._message.whole(), 'finish_reason': self._ending.get('finish_reason')}
        return {'choices': [{**choice, 'logprobs': self._logprobs or None}], 'usage': self._usage}

    async def show(self, released: list[Any]) -> list[Json]:
        chunks = await self._chunks(released)
        for field in TEXTS:
            if self._restorer is not None and (rest := await self._restorer.flush(field)):
                chunks.append(self._text(field, rest))
        return chunks

    def end(self, response: Json, earlier: list[Json]) -> list[Json]:
        message, logprobs = response['choices'][0]['message'], response['choices'][0]['logprobs']
        others = {field: value for field, value in message.items() if field not in (*TEXTS, 'role', 'tool_calls')}
        if message.get('content') == '':
            others['content'] = ''
        chunks = [self._chunk(others, logprobs)] if others or logprobs else []
        for index, call in enumerate(message.get('tool_calls') or ()):
            chunks.append(self._chunk({'tool_calls': [{'index': index, **call}]}))
        if self._ending:
            ending: Json = {**self._ending, 'delta': {}, 'logprobs': None}
            chunks.append({**self._head, 'choices': [ending]})
        chunks += self._trailing
        return [*({**chunk, 'usage': response['usage']} if chunk.get('usage') else chunk for chunk in chunks), DONE]

    async def _chunks(self, released: list[Any]) -> list[Json]:
        chunks = []
        for delta in released:
            if isinstance(delta, Delta):
                field = _field(delta.ref)
                text = delta.text if self._restorer is None else await self._restorer.feed(field, delta.text)
                logprobs = None if self._is_enforced else delta.event.get('logprobs')
                chunks += [self._text(field, text, logprobs)] if text else []
        return chunks

    def _text(self, field: str, text: str, logprobs: Json | None = None) -> Json:
        if field == 'content':
            text, self._separator, self._has_content = self._separator + text, '', True
        return self._chunk({field: text}, logprobs)

    def _chunk(self, delta: Json, logprobs: Json | None = None) -> Json:
        chunk = {**self._head, 'choices': [{'index': 0, 'delta': delta, 'logprobs': logprobs, 'finish_reason': None}]}
        return chunk | {'usage': None} if chunk.get('usage') else chunk


DONE: Final[Json] = {}
"""The `[DONE]` that ends a stream. It is told by identity."""


class _Message:
    """Adds deltas up."""

    def __init__(self) -> None:
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._others: Json = {}
        self.calls: list[Json] = []
        self._by_index: dict[int | None, Json] = {}

    def add(self, delta: Json) -> None:
        for field, value in delta.items():
            if not value or field == 'role':
                continue
            if field in TEXTS:
                self._texts[field].append(value)
            elif field == 'tool_calls':
                for piece in value:
                    self._add_to_call(piece)
            elif isinstance(value, list):
                self._others.setdefault(field, []).extend(value)
            else:
                self._others[field] = value

    def whole(self) -> Json:
        message = {'role': 'assistant', **self._others} | {field: ''.join(text) for field, text in self._texts.items()}
        calls = [call | {kind: _joined(call[kind]) for kind in _KINDS if kind in call} for call in self.calls]
        return message | ({'tool_calls': calls} if calls else {})

    def _add_to_call(self, piece: Json) -> None:
        call = self._by_index.get(index := piece.get('index'))
        # Some servers give every call the same index.
        if call is None or (piece.get('id') and call.get('id') not in (None, piece['id'])):
            call = self._by_index[index] = {}
            self.calls.append(call)
        for field, value in piece.items():
            if field in _KINDS and value:
                for key, text in value.items():
                    call.setdefault(field, {}).setdefault(key, []).append(text or '')
            elif value and field != 'index':
                call[field] = value


_KINDS: Final = ('function', 'custom')


def _joined(pieces: dict[str, list[str]]) -> dict[str, str]:
    return {key: ''.join(texts) for key, texts in pieces.items()}


def _blanks(delta: Json) -> Json:
    return {field: value for field, value in delta.items() if field in TEXTS and not value}


def _ref(field: str) -> tuple[int, str | int]:
    """The address that the field has as a part of the finished message."""
    return 0, 0 if field == 'content' else field


def _field(ref: Any) -> str:
    return str(ref[1] or 'content')
