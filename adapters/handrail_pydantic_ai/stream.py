"""A model's stream as the output guards let it through.

Text goes through a gate as it arrives. From the first event that no gate can judge, everything is held. Either way the
finished response gets the same review as an unstreamed one, and what it leaves to show is shown last.
"""

import dataclasses
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic_ai.messages import (
    BaseToolCallPart,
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

from handrail.chain.stream_gate import StreamGate
from handrail_pydantic_ai.answers import Answers
from handrail_pydantic_ai.responses import Group, groups_of, text_of, withheld
from handrail_pydantic_ai.state import RunState

Events = Iterator[ModelResponseStreamEvent]


@dataclass
class _Lane:
    """One group of text or reasoning on its way through a gate. What is released is dealt out to its parts in turn."""

    gate: StreamGate
    first: int
    """The index of its first part in the source."""
    parts: list[Any] = field(default_factory=list)
    """The source's parts, each whole once it has ended."""
    position: int = 0
    """Which of them is being shown."""
    index: int | None = None
    """That part's index in this stream, once it has started."""
    shown: list[str] = field(default_factory=list)
    length: int = 0


class GatedStream(StreamedResponse):
    def __init__(self, source: StreamedResponse, state: RunState, answers: Answers) -> None:
        super().__init__(source.model_request_parameters)
        self._source = source
        self._run_state = state
        self._answers = answers
        self._is_guarded = state.policy.enforces('output')
        self._review = answers.open_review()
        self._is_live = state.run.gate(hold=self._is_guarded and self._review.is_typed).is_live
        self._lane: _Lane | None = None
        self._source_parts = self._groups = self._shown_parts = 0
        self._passing: dict[int, int] = {}
        """For parts that need no gate: their index here, by their index in the source."""
        self._final: ModelResponse | None = None

    async def _get_event_iterator(self) -> AsyncIterator[ModelResponseStreamEvent]:
        source = aiter(self._source)
        try:
            async for event in source:
                if not self._is_live:
                    continue
                if isinstance(event, PartDeltaEvent):
                    for shown in self._on_delta(event):
                        yield shown
                elif isinstance(event, PartStartEvent):
                    for shown in await self._on_start(event):
                        yield shown
                elif isinstance(event, PartEndEvent) and (lane := self._lane) and event.index >= lane.first:
                    lane.parts[event.index - lane.first] = event.part
                if self._lane is not None and self._lane.gate.blocked:
                    break
        finally:
            if hasattr(source, 'aclose'):
                await source.aclose()
        if not self._source.cancelled:
            for shown in await self._finish():
                yield shown

    # While live

    async def _on_start(self, event: PartStartEvent) -> Events:
        part, lane = event.part, self._lane
        after_text = lane is not None and isinstance(lane.parts[0], TextPart)
        if event.index in self._passing:
            return self._show_part(part, self._passing[event.index])
        # Text on both sides of reasoning or a file is still one answer.
        splits_answer = after_text and not isinstance(part, TextPart | BaseToolCallPart)
        is_output = self._is_guarded and (self._review.is_output_call(part) or self._review.is_output_image(part))
        if event.index != self._source_parts or splits_answer or is_output:
            self._is_live = False
            return iter(())
        self._source_parts += 1
        if lane is not None and after_text and isinstance(part, TextPart):
            lane.parts.append(part)
            return self._deal(lane, lane.gate.feed(part.content))

        guarded = lane.parts if lane is not None else []
        if lane is not None and self._is_guarded:
            try:
                guarded = await self._review.guard_aside(lane.parts)
            except Exception as error:
                self._run_state.failure, self._is_live = error, False
                return iter(())
        return self._start_group(event, guarded)

    def _start_group(self, event: PartStartEvent, previous: Group) -> Events:
        yield from self._close_lane(previous)
        self._groups += 1
        if isinstance(event.part, TextPart | ThinkingPart):
            lane = self._lane = _Lane(self._run_state.run.gate(), event.index, [event.part])
            yield from self._deal(lane, lane.gate.feed(event.part.content))
        else:
            self._passing[event.index] = self._shown_parts
            yield from self._show_part(event.part)

    def _on_delta(self, event: PartDeltaEvent) -> Events:
        delta, lane = event.delta, self._lane
        if not isinstance(delta, TextPartDelta | ThinkingPartDelta):
            if event.index in self._passing:
                yield self._record(PartDeltaEvent(index=self._passing[event.index], delta=delta))
        elif not delta.content_delta:
            return  # Signatures, citations and logprobs arrive with the whole part.
        elif lane is not None and event.index == self._source_parts - 1:
            if text := lane.gate.feed(delta.content_delta):
                yield from self._deal(lane, text)
        else:
            self._is_live = False

    def _deal(self, lane: _Lane, text: str) -> Events:
        while lane.position < len(lane.parts) - 1:
            part = lane.parts[lane.position]
            room = len(part.content) - lane.length
            if len(text) <= room:
                break
            yield from self._show_text(lane, text[:room])
            self._complete(lane, [part])
            text = text[room:]
            lane.position, lane.index, lane.shown, lane.length = lane.position + 1, None, [], 0
        yield from self._show_text(lane, text)

    def _show_text(self, lane: _Lane, text: str) -> Events:
        if not text:
            return
        part = lane.parts[lane.position]
        if lane.index is None:
            # A part starts empty: `stream_text()` reads the first text from the response, past any event filter.
            lane.index = self._shown_parts
            yield from self._show_part(type(part)('', id=part.id, provider_name=part.provider_name))
        lane.shown.append(text)
        lane.length += len(text)
        delta = TextPartDelta(text) if isinstance(part, TextPart) else ThinkingPartDelta(content_delta=text)
        yield self._record(PartDeltaEvent(index=lane.index, delta=delta))

    def _complete(self, lane: _Lane, candidates: Group) -> None:
        """Give the part's end event its signature and citations, provided that they belong to what was shown."""
        if candidates and lane.index is not None and candidates[-1].content == ''.join(lane.shown):
            self._record(PartStartEvent(index=lane.index, part=candidates[-1]))

    def _close_lane(self, guarded: Group) -> Events:
        lane, self._lane = self._lane, None
        if lane is None or not guarded:
            return
        if lane.index is None and lane.position == 0:
            yield from self._replay(guarded)
        else:
            yield from self._deal(lane, lane.gate.rest(text_of(guarded)))
            self._complete(lane, guarded)

    # At the end

    async def _finish(self) -> Events:
        state, response, lane = self._run_state, self._source.get(), self._lane
        has_answered = self.final_result_event is not None
        if state.failure is not None:
            response = withheld(response)
        elif self._is_guarded:
            response = await self._answers.guard(self._review, response, can_retry=not has_answered)
        if lane is not None and lane.gate.blocked:
            state.failure, response = state.failure or lane.gate.blocked, withheld(response)
        self._answers.streamed = response
        if not self._answers.is_refused:
            return self._rest(response)
        self._final = response
        if state.failure is not None and has_answered:
            raise state.failure  # The reader takes the end of this stream for the end of the answer.
        # With no events, even `run_stream()` goes on to the end of the step, where the refusal is carried out.
        return iter(())

    def _rest(self, response: ModelResponse) -> Events:
        groups = self._review.groups if self._is_guarded else groups_of(response.parts)
        if 0 < self._groups <= len(groups):
            yield from self._close_lane(groups[self._groups - 1])
        for group in groups[self._groups :]:
            yield from self._replay(group)
        self._final = response  # Not earlier: `stream_text()` shows what `get()` has, and then the events.

    def _replay(self, group: Group) -> Events:
        for part in group:
            if isinstance(part, TextPart | ThinkingPart) and part.content:
                lane = _Lane(self._run_state.run.gate(hold=True), 0, [part])
                yield from self._show_text(lane, part.content)
                self._complete(lane, [part])
            else:
                yield from self._show_part(part)

    def _show_part(self, part: Any, index: int | None = None) -> Events:
        if index is None:
            index = self._shown_parts
            self._shown_parts += 1
        yield self._record(PartStartEvent(index=index, part=part))

    def _record(self, event: PartStartEvent | PartDeltaEvent) -> ModelResponseStreamEvent:
        self._parts_manager.apply_event(event)
        return event

    # The rest of a `StreamedResponse`

    def get(self) -> ModelResponse:
        if self._final is not None:
            return dataclasses.replace(self._final)
        return dataclasses.replace(self._source.get(), parts=self._parts_manager.get_parts(), provider_details=None)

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
