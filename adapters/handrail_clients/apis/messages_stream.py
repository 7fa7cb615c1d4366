"""Streams of Messages. Text and thinking pass through the core's queue, and blocks are numbered as they are shown."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final

from handrail.adapter import Delta, Kind, Part, ResponseStream, Restorer, citation_text, decode
from handrail_clients.apis import content_blocks
from handrail_clients.apis.base import Json, Relay, by_position
from handrail_clients.apis.content_blocks import WITHHELD

_TEXTS: Final[dict[str, Kind]] = {'text': 'text', 'thinking': 'reasoning'}
"""The types of block that are shown piece by piece. Each has its text in the field of that name."""


@dataclass(eq=False)
class _Block:
    """One block on its way in."""

    start: Json
    ref: tuple[int, tuple[Any, ...]]
    """Its address in the finished message. Adjacent text blocks share one."""
    deltas: list[Json] = field(default_factory=list)
    length: int = 0
    """Of its text so far."""
    next: '_Block | None' = None
    """The text block that goes on from it."""

    @property
    def type(self) -> str:
        return str(self.start['type'])

    def whole(self) -> Json:
        block = dict(self.start)
        for key in ('text', 'thinking', 'content', 'partial_json'):
            if pieces := [delta[key] for delta in self.deltas if delta.get(key)]:
                block[key] = (block.get(key) or '') + ''.join(pieces)
        for delta in self.deltas:
            block |= {key: delta[key] for key in ('signature', 'encrypted_content') if delta.get(key)}
            if 'citation' in delta:
                block['citations'] = [*(block.get('citations') or ()), delta['citation']]
        if written := block.pop('partial_json', None):
            block['input'] = written if (arguments := decode(written)) is None else arguments
        return block


@dataclass
class _Open:
    """The block that the caller is being shown."""

    source: _Block
    guarded: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    length: int = 0

    @cached_property
    def written(self) -> Json:
        """Its source, once that is complete."""
        return self.source.whole()


class MessagesRelay(Relay):
    def __init__(self, has_diverged: bool) -> None:
        self._has_diverged = has_diverged
        self._has_started = False
        self._index = 0
        """That of the caller's open or next block."""
        self._open: _Open | None = None

    def begin(self, stream: ResponseStream, restorer: Restorer | None) -> None:
        self.stream, self._restorer = stream, restorer
        self._has_diverged |= self._has_started
        self._message: Json = {}
        self._blocks: dict[int, _Block] = {}
        self._texts = 0
        self._ending: Json | None = None

    async def feed(self, event: Json) -> list[Json]:
        match event.get('type'):
            case 'content_block_delta':
                block = self._blocks[event['index']]
                block.deltas.append(event['delta'])
                return await self._feed_text(block, event['delta'])
            case 'content_block_start':
                return await self._start(event['index'], event['content_block'])
            case 'content_block_stop' if (block := self._blocks[event['index']]).type not in ('text', 'tool_use'):
                ended = await self.stream.end(block.ref)
                return await self._events(ended + await self.stream.add(block))
            case 'message_start':
                self._message, was_started, self._has_started = event['message'], self._has_started, True
                shown = [] if was_started else [{**event, 'message': {**self._message, 'content': []}}]
                for index, whole in enumerate(self._message.get('content') or ()):
                    shown += await self._start(index, whole)
                    shown += await self.feed({'type': 'content_block_stop', 'index': index})
                return shown
            case 'message_delta':
                self._ending = event
            case 'ping' | 'error':
                return [event]
        return []

    async def poll(self) -> list[Json]:
        return await self._events(await self.stream.poll())

    def response(self) -> Json:
        ending = self._ending or {}
        counted = {key: count for key, count in (ending.get('usage') or {}).items() if count is not None}
        content = [block.whole() for block in self._blocks.values()]
        usage = (self._message.get('usage') or {}) | counted
        return {**self._message, **ending.get('delta', {}), 'content': content, 'usage': usage}

    async def show(self, released: list[Any]) -> list[Json]:
        return await self._events(released) + await self._close()

    def end(self, response: Json, earlier: list[Json]) -> list[Json]:
        events = []
        for block in response['content']:
            if block['type'] == 'tool_use':
                written = block['input'] if isinstance(block['input'], str) else json.dumps(block['input'])
                events += self._whole({**block, 'input': {}}, [{'type': 'input_json_delta', 'partial_json': written}])
        if self._ending is None:
            return events
        delta = {key: response[key] for key in self._ending['delta']}
        return [*events, {**self._ending, 'delta': delta, 'usage': response['usage']}, {'type': 'message_stop'}]

    async def _start(self, index: int, start: Json) -> list[Json]:
        before = self._blocks.get(index - 1)
        block = self._blocks[index] = _Block(start, (0, (index, 'thinking')))
        if block.type == 'text' and before is not None and before.type == 'text':
            block.ref, before.next = before.ref, block
        elif block.type == 'text':
            block.ref, self._texts = (0, ('text', self._texts)), self._texts + 1
        elif block.type.endswith('tool_use'):
            return await self._events(await self.stream.add(None, is_call=True))
        return await self._feed_text(block, start)

    async def _feed_text(self, block: _Block, holder: Json) -> list[Json]:
        if block.type not in _TEXTS or not (text := holder.get(block.type)):
            return []
        block.length += len(text)
        return await self._events(await self.stream.feed(block.ref, _TEXTS[block.type], text))

    async def _events(self, released: list[Any]) -> list[Json]:
        events = []
        for entry in released:
            if isinstance(entry, Delta):
                events += await self._write(entry.ref, entry.text)
            elif entry is not None and entry.type == 'thinking':
                events += await self._write(entry.ref, '') + await self._close()
            else:
                events += await self._close() + (await self._other(entry) if entry else [])
        return events

    async def _write(self, ref: Any, text: str) -> list[Json]:
        """Show guarded text, cut into the blocks that the model wrote for as long as it is what the model wrote."""
        events = []
        if self._open is None or self._open.source.ref != ref:
            events += await self._close()
            events.append(self._begin_block(next(block for block in self._blocks.values() if block.ref == ref)))
        while (shown := self._open) and (following := shown.source.next):
            left = shown.source.length - shown.length
            if not 0 <= left < len(text) or ''.join(shown.guarded) + text[:left] != shown.written['text']:
                break
            events += [*await self._delta(shown, text[:left]), *await self._close(), self._begin_block(following)]
            text = text[left:]
        assert shown is not None
        return events + await self._delta(shown, text)

    def _begin_block(self, block: _Block) -> Json:
        self._open = _Open(block)
        blanks = {key: [] if key == 'citations' else '' for key in (block.type, 'signature', 'citations')}
        start = block.start | {key: blank for key, blank in blanks.items() if block.start.get(key)}
        return {'type': 'content_block_start', 'index': self._index, 'content_block': start}

    async def _delta(self, shown: _Open, text: str, *, is_last: bool = False) -> list[Json]:
        shown.guarded.append(text)
        shown.length += len(text)
        if self._restorer is not None:
            text = await self._restorer.feed(0, text, is_last=is_last)
        shown.restored.append(text)
        return [self._event({'type': f'{shown.source.type}_delta', shown.source.type: text})] if text else []

    async def _close(self) -> list[Json]:
        """End the open block, with its citations or its signature if they still hold."""
        if (shown := self._open) is None:
            return []
        events, written = await self._delta(shown, '', is_last=True), shown.written
        self._has_diverged |= ''.join(shown.restored) != written[shown.source.type]
        if signature := written.get('signature'):
            signature = WITHHELD if self._has_diverged else signature
            events.append(self._event({'type': 'signature_delta', 'signature': signature}))
        if ''.join(shown.guarded) == written[shown.source.type]:
            for citation in written.get('citations') or ():
                if not await self.stream.edits([Part(0, 'citation', citation_text(citation))]):
                    real = await self._restorer.citation(citation, '') if self._restorer else citation
                    self._has_diverged |= real != citation
                    events.append(self._event({'type': 'citations_delta', 'citation': real}))
        events.append({'type': 'content_block_stop', 'index': self._index})
        self._open, self._index = None, self._index + 1
        return events

    async def _other(self, block: _Block) -> list[Json]:
        """The events of a block that is shown whole, or not at all."""
        message = {'role': 'assistant', 'content': [block.whole()]}
        summaries = [part for part in content_blocks.read(0, message, ()) if part.kind == 'summary']
        if edits := await self.stream.edits(summaries):
            self._has_diverged = True
            kept = [] if summaries[0].signature else content_blocks.edit(message, by_position(edits)[0])['content']
            return self._whole(kept[0], []) if kept else []
        return self._whole(content_blocks.unsigned(block.start) if self._has_diverged else block.start, block.deltas)

    def _whole(self, start: Json, deltas: list[Json]) -> list[Json]:
        opening = {'type': 'content_block_start', 'index': self._index, 'content_block': start}
        events = [opening, *map(self._event, deltas), {'type': 'content_block_stop', 'index': self._index}]
        self._index += 1
        return events

    def _event(self, delta: Json) -> Json:
        return {'type': 'content_block_delta', 'index': self._index, 'delta': delta}
