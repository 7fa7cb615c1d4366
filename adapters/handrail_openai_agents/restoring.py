"""Real values in the events that the caller reads. They are copies: history keeps the stand-ins."""

import copy
from collections.abc import Callable
from typing import Any

from agents import MessageOutputItem, RawResponsesStreamEvent, RunItemStreamEvent, StreamEvent

from handrail import TextStream
from handrail.run import Run

_DELTA = 'response.output_text.delta'
_TEXT_ENDS = ('response.output_text.done', 'response.content_part.done', 'response.output_item.done')


class Restorer:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._open_stream: Callable[[], TextStream] | None = None
        self._streams: dict[int, tuple[TextStream, Any]] = {}
        """By output index, each with its latest delta."""

    async def restore(self, event: StreamEvent) -> list[StreamEvent]:
        if isinstance(event, RawResponsesStreamEvent):
            return [RawResponsesStreamEvent(data) for data in await self._raw(event.data)]
        if isinstance(event, RunItemStreamEvent) and isinstance(event.item, MessageOutputItem):
            item = copy.copy(event.item)
            item.raw_item = await self._item(item.raw_item)
            return [RunItemStreamEvent(event.name, item)]
        return [event]

    async def _raw(self, event: Any) -> list[Any]:
        if event.type == _DELTA:
            stream = self._streams[event.output_index][0] if event.output_index in self._streams else await self._open()
            self._streams[event.output_index] = stream, event
            return _delta(event, stream.feed(event.delta))
        if event.type == 'response.created':  # Tools may have added stand-ins since the last response.
            self._open_stream = None
            self._streams.clear()
        if event.type == 'response.completed':
            output = [await self._item(item) for item in event.response.output]
            response = event.response.model_copy(update={'output': output})
            self._open_stream = None
            return [*self._flush(list(self._streams)), event.model_copy(update={'response': response})]
        if event.type not in _TEXT_ENDS:
            return [event]
        if event.type == 'response.output_item.done':
            update = {'item': await self._item(event.item)}
        elif event.type == 'response.content_part.done':
            update = {'part': await self._part(event.part)}
        else:
            update = {'text': await self._text(event.text)}
        return [*self._flush([event.output_index]), event.model_copy(update=update)]

    def _flush(self, indexes: list[int]) -> list[Any]:
        ended = [self._streams.pop(index) for index in indexes if index in self._streams]
        return [delta for stream, last in ended for delta in _delta(last, stream.finish())]

    async def _item(self, item: Any) -> Any:
        if item.type != 'message':
            return item
        return item.model_copy(update={'content': [await self._part(part) for part in item.content]})

    async def _part(self, part: Any) -> Any:
        return part.model_copy(update={'text': await self._text(part.text)}) if part.type == 'output_text' else part

    async def _text(self, text: str) -> str:
        stream = await self._open()
        return stream.feed(text) + stream.finish()

    async def _open(self) -> TextStream:
        self._open_stream = self._open_stream or await self._run.restorer()
        assert self._open_stream is not None
        return self._open_stream()


def _delta(template: Any, text: str) -> list[Any]:
    return [template.model_copy(update={'delta': text})] if text else []
