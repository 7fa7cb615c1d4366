"""Real values for the caller. This capability stands outside `Instrumentation`, so spans keep the stand-ins."""

from __future__ import annotations

import dataclasses
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from typing import Any

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    Instrumentation,
    WrapOutputProcessHandler,
    WrapRunHandler,
)
from pydantic_ai.messages import (
    AgentStreamEvent,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ToolCallPart,
    ToolCallPartDelta,
)
from pydantic_ai.output import OutputContext

from handrail import TextStream
from handrail_pydantic_ai.hooks import GuardedRun

_OUTSIDE_SPANS = CapabilityOrdering(position='outermost', wraps=[Instrumentation])


class RealValues(AbstractCapability[Any]):
    def __init__(self, guarded: GuardedRun) -> None:
        self._guarded = guarded
        self._run_state = guarded.state

    def get_ordering(self) -> CapabilityOrdering:
        return _OUTSIDE_SPANS

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        result = await handler()
        if (swap := self._guarded.swapped_output) is not None and result.output is swap[0]:
            result.output = swap[1]
        return result

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: WrapOutputProcessHandler
    ) -> Any:
        output = await handler(output)
        return output if self._run_state.is_handling_response else await self._guarded.answers.restore(output)

    @property
    def has_wrap_run_event_stream(self) -> bool:
        return False  # True would make `run()` stream its model requests.

    def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        return stream if self._run_state.is_handling_response else self._restored(stream)

    async def _restored(self, events: AsyncIterable[AgentStreamEvent]) -> AsyncIterator[AgentStreamEvent]:
        restoring = None
        async for event in events:
            if not isinstance(event, PartStartEvent | PartDeltaEvent | PartEndEvent):
                yield event
                continue
            if restoring is None:
                parameters, restorer = self._run_state.parameters, await self._run_state.run.restorer()
                assert parameters is not None and restorer is not None
                restoring = _Restoring(restorer, {tool.name for tool in parameters.output_tools})
            for restored in restoring.feed(event):
                yield restored


class _Restoring:
    """Restores a response's text and output arguments. Its reasoning and its other calls keep their stand-ins."""

    def __init__(self, restorer: Callable[[], TextStream], output_tools: set[str]) -> None:
        self._restorer = restorer
        self._output_tools = output_tools
        self._streams: dict[int, TextStream] = {}

    def feed(self, event: PartStartEvent | PartDeltaEvent | PartEndEvent) -> Iterator[AgentStreamEvent]:
        stream = self._streams.get(event.index)
        if isinstance(event, PartStartEvent):
            part = event.part
            self._streams.pop(event.index, None)
            if isinstance(part, TextPart) or (isinstance(part, ToolCallPart) and part.tool_name in self._output_tools):
                stream = self._streams[event.index] = self._restorer()
                event = dataclasses.replace(event, part=_changed(part, stream.feed))
            yield event
        elif stream is None:
            yield event
        elif isinstance(event, PartDeltaEvent):
            yield dataclasses.replace(event, delta=_changed(event.delta, stream.feed))
        else:
            del self._streams[event.index]
            if rest := stream.finish():
                delta = TextPartDelta(rest) if isinstance(event.part, TextPart) else ToolCallPartDelta(args_delta=rest)
                yield PartDeltaEvent(index=event.index, delta=delta, origin=event.origin)
            yield dataclasses.replace(event, part=_changed(event.part, self._whole))

    def _whole(self, text: str) -> str:
        stream = self._restorer()
        return stream.feed(text) + stream.finish()


_TEXT_FIELDS = {
    TextPart: 'content',
    TextPartDelta: 'content_delta',
    ToolCallPart: 'args',
    ToolCallPartDelta: 'args_delta',
}


def _changed(piece: Any, change: Callable[[str], str]) -> Any:
    name = _TEXT_FIELDS[type(piece)]
    text = getattr(piece, name)
    if isinstance(text, dict) and isinstance(piece, ToolCallPart):
        text = piece.args_as_json_str()
    return dataclasses.replace(piece, **{name: change(text)}) if isinstance(text, str) else piece
