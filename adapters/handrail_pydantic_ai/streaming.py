"""A model's stream as the core lets it through.

Its parts are numbered afresh, since a guard may drop one. Once the core holds the stream, the source's events are only
read, and what remains is shown from the finished response.
"""

import dataclasses
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic_ai.messages import (
    BaseToolCallPart,
    CompactionPart,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
)
from pydantic_ai.models import StreamedResponse
from pydantic_ai.usage import RequestUsage

from handrail.adapter import VERDICT_IN, Delta, Edits, close_iterator
from handrail_pydantic_ai.model_responses import ModelResponses
from handrail_pydantic_ai.responses import (
    Group,
    Place,
    edit_group,
    groups_of,
    is_output,
    read_citations,
    read_group,
    text_of,
    without_citations,
)
from handrail_pydantic_ai.state import RunState

Events = AsyncIterator[ModelResponseStreamEvent]


@dataclass(eq=False)
class _Group:
    """One group of the source's parts, and how much of it has been shown. In the core's queue, it marks its end."""

    place: Place
    parts: Group
    """Each is whole once it has ended."""
    fed: int = 0
    """The length of the text that the core has had."""
    position: int = 0
    """Which part is being shown. Text that is released is dealt out to the parts in turn."""
    index: int | None = None
    """That part's index in this stream, once it has started."""
    length: int = 0

    @property
    def is_text(self) -> bool:
        return isinstance(self.parts[0], TextPart | ThinkingPart)


class GuardedStream(StreamedResponse):
    def __init__(self, source: StreamedResponse, state: RunState, responses: ModelResponses) -> None:
        super().__init__(source.model_request_parameters)
        self._source = source
        self._run_state = state
        self._responses = responses
        self._stream = state.run.stream(responses.formats())
        self._groups: list[_Group] = []
        self._by_index: list[_Group] = []
        """The group of each of the source's parts."""
        self._final: ModelResponse | None = None
        self._watched: Any = None

    async def stop_watching(self) -> None:
        """End the checks of a reader who has left. Older versions of the SDK do not close the events then."""
        if self._watched is not None and not self._watched.ag_running:
            await self._watched.aclose()

    async def _get_event_iterator(self) -> Events:
        source = self._stream.watching(events := aiter(self._source))
        self._watched = None if source is events else source
        try:
            async for event in source:
                if self._stream.is_live and (released := await self._take(event)):
                    async for shown in self._show(released, None):
                        yield shown
                if self._stream.is_blocked:
                    break
        finally:
            await close_iterator(source)
        if not self._source.cancelled:
            async for shown in self._finish():
                yield shown

    # From the source to the core

    async def _take(self, event: Any) -> list[Any]:
        if event is VERDICT_IN:
            return await self._stream.poll()
        if not isinstance(event, PartStartEvent | PartDeltaEvent | PartEndEvent):
            return []
        if isinstance(event, PartStartEvent) and event.index == len(self._by_index):
            return await self._start(event.part)
        if event.index >= len(self._by_index):
            return self._hold()
        group = self._by_index[event.index]
        if isinstance(event, PartEndEvent) or isinstance(group.parts[0], CompactionPart):
            if not isinstance(event, PartDeltaEvent):
                group.parts[self._by_index[: event.index].count(group)] = event.part
            return []
        if not group.is_text:
            return await self._stream.add((group, event))
        delta = getattr(event.delta, 'content_delta', None) if isinstance(event, PartDeltaEvent) else None
        if isinstance(event, PartStartEvent) or (delta and event.index != len(self._by_index) - 1):
            return self._hold()
        return await self._feed(group, delta) if delta else []  # Signatures and citations come with the whole part.

    async def _start(self, part: Any) -> list[Any]:
        last = self._groups[-1] if self._groups else None
        after_text = last is not None and isinstance(last.parts[0], TextPart)
        if last is not None and after_text and isinstance(part, TextPart):
            last.parts.append(part)
            self._by_index.append(last)
            return await self._feed(last, part.content)
        # Text on both sides of reasoning or a file is still one answer.
        if after_text and not isinstance(part, BaseToolCallPart):
            return self._hold()
        if self._run_state.policy.enforces('output') and is_output(part, self.model_request_parameters):
            return self._hold()

        released = await self._stream.add(last, is_call=not isinstance(part, TextPart | ThinkingPart)) if last else []
        self._groups.append(group := _Group((0, len(self._groups)), [part]))
        self._by_index.append(group)
        if group.is_text:
            return released + await self._feed(group, part.content)
        if isinstance(part, CompactionPart):  # It is shown whole, once it has been judged.
            return released
        return released + await self._stream.add((group, PartStartEvent(index=0, part=part)))

    async def _feed(self, group: _Group, text: str) -> list[Any]:
        group.fed += len(text)
        return await self._stream.feed(
            group.place, 'text' if isinstance(group.parts[0], TextPart) else 'reasoning', text
        )

    def _hold(self) -> list[Any]:
        self._stream.hold()
        return []

    async def _finish(self) -> Events:
        response = self._source.get()
        self._stream.hold()
        last = len(self._groups) - 1
        for number, parts in enumerate(groups_of(response.parts)):
            if number > last:
                self._groups.append(_Group((0, number), parts))
            group = self._groups[number]
            group.parts = parts
            if group.is_text and (rest := text_of(parts)[group.fed :]):
                await self._feed(group, rest)
            if number >= last:
                await self._stream.add(group)

        has_answered = self.final_result_event is not None
        parts = self._responses.read(response)
        released, outcome = await self._stream.finish(parts, can_retry=not has_answered)
        guarded = self._responses.step.streamed = self._responses.apply(response, parts, outcome)
        async for shown in self._show(released, outcome.edits):
            yield shown
        self._final = guarded  # Not earlier: `stream_text()` shows what `get()` has, and then the events.
        # With no events, even `run_stream()` goes on to the end of the step, where a refusal is carried out.
        if outcome.error is not None and has_answered:
            raise outcome.error  # The reader takes the end of this stream for the end of the answer.

    # From the core to the reader

    async def _show(self, released: Sequence[Any], edits: Edits | None) -> Events:
        for item in released:
            if isinstance(item, Delta):
                async for event in self._deal(self._groups[item.ref[1]], item.text):  # type: ignore[index]
                    yield event
            elif isinstance(item, _Group):
                texts = [part for part in read_group(item.parts, item.place) if not part.tool]
                known = await self._stream.edits(texts) if edits is None else edits
                for event in self._end(item, edit_group(item.parts, item.place, known)):
                    yield event
            else:
                group, event = item
                group.index = self._next_index() if group.index is None else group.index
                yield self._record(dataclasses.replace(event, index=group.index))

    async def _deal(self, group: _Group, text: str) -> Events:
        while group.position < len(group.parts) - 1:
            part = group.parts[group.position]
            if len(text) <= (room := len(part.content) - group.length):
                break
            for event in self._show_text(group, text[:room]):
                yield event
            self._complete(group, without_citations(part, await self._stream.edits(read_citations(part))))
            text, group.position, group.index, group.length = text[room:], group.position + 1, None, 0
        for event in self._show_text(group, text):
            yield event

    def _show_text(self, group: _Group, text: str) -> Iterator[ModelResponseStreamEvent]:
        if not text:
            return
        part = group.parts[group.position]
        if group.index is None:
            # A part starts empty: `stream_text()` reads the first text from the response, past any event filter.
            group.index = self._next_index()
            empty = type(part)('', id=part.id, provider_name=part.provider_name)
            yield self._record(PartStartEvent(index=group.index, part=empty))
        group.length += len(text)
        delta = TextPartDelta(text) if isinstance(part, TextPart) else ThinkingPartDelta(content_delta=text)
        yield self._record(PartDeltaEvent(index=group.index, delta=delta))

    def _end(self, group: _Group, guarded: Group) -> Iterator[ModelResponseStreamEvent]:
        """Show what is left of a group that the core has judged."""
        if group.index is not None and group.is_text:
            self._complete(group, guarded[-1] if guarded else None)
        elif group.index is None and group.position == 0:
            for part in guarded:
                is_placeholder = group.is_text and isinstance(part, TextPart | ThinkingPart) and part.content
                if not is_placeholder:  # That is for history alone.
                    yield self._record(PartStartEvent(index=self._next_index(), part=part))

    def _complete(self, group: _Group, part: Any) -> None:
        """Give a text's end event its signature and citations, provided that they belong to what was shown."""
        if group.index is not None and getattr(part, 'content', None) == self._shown()[group.index].content:
            self._record(PartStartEvent(index=group.index, part=part))

    def _shown(self) -> list[Any]:
        return self._parts_manager.get_parts()

    def _next_index(self) -> int:
        return len(self._shown())

    def _record(self, event: PartStartEvent | PartDeltaEvent) -> ModelResponseStreamEvent:
        self._parts_manager.apply_event(event)
        return event

    # The rest of a `StreamedResponse`

    def get(self) -> ModelResponse:
        if self._final is not None:
            return dataclasses.replace(self._final)
        return dataclasses.replace(self._source.get(), parts=self._shown(), provider_details=None)

    async def close_stream(self) -> None:
        await self._source.cancel()

    def get_stream_cancel_errors(self) -> tuple[type[BaseException], ...]:
        return self._source.get_stream_cancel_errors()

    @property
    def usage(self) -> RequestUsage:
        return self._source.usage

    @property
    def model_name(self) -> str:
        return self._source.model_name

    @property
    def provider_name(self) -> str | None:
        return self._source.provider_name

    @property
    def provider_url(self) -> str | None:
        return self._source.provider_url

    @property
    def timestamp(self) -> datetime:
        return self._source.timestamp
