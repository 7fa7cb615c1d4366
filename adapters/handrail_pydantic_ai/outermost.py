"""A second, outermost capability, for the runs that need one.

It gives the caller real values for stand-ins, outside `Instrumentation`, and it sees a response or an output after
the `wrap_*` hooks of other capabilities.
"""

from __future__ import annotations

import dataclasses
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from typing import Any

from pydantic_ai import AgentRunResult, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    CombinedCapability,
    WrapModelRequestHandler,
    WrapOutputProcessHandler,
    WrapRunHandler,
)
from pydantic_ai.messages import (
    AgentStreamEvent,
    ModelResponse,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ToolCallPart,
    ToolCallPartDelta,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import OutputContext

from handrail import PolicyError, TextStream
from handrail.values import read_texts
from handrail_pydantic_ai.answers import skipped_partial
from handrail_pydantic_ai.hooks import GuardedRun
from handrail_pydantic_ai.neighbours import ALL_OTHERS, OwnCapability

_FIRST = CapabilityOrdering(position='outermost', wraps=ALL_OTHERS)
_SHORTEST_CUT = 8
"""So much text held back by a restorer is the start of a stand-in, and no ordinary word."""


class BothEnds(CombinedCapability[Any]):
    """`Outermost` and the innermost capability, which the SDK takes apart and sorts.

    Inside a wrapper or a capability function they stay together, and only the innermost one's place counts.
    """

    def apply(self, visitor: Callable[[AbstractCapability[Any]], None]) -> None:
        visitor(self.capabilities[-1])


class Outermost(OwnCapability):
    _restorer: Callable[[], TextStream] | None = None

    def __init__(self, guarded: GuardedRun) -> None:
        self._guarded = guarded
        self._run_state = guarded.state

    def get_ordering(self) -> CapabilityOrdering:
        return _FIRST

    async def before_run(self, ctx: RunContext[Any]) -> None:
        run = self._run_state.run
        if run.policy.masks and ctx.trace_include_content and not any(c is self for c in ctx.capabilities.values()):
            raise PolicyError(
                'Inside a wrapper or a capability function, Pseudonymize would put real values into traces. '
                'List Guardrails directly, in the capabilities of the agent or of the run.'
            )

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        result = await handler()
        if (swap := self._guarded.swapped_output) is not None and result.output is swap[0]:
            result.output = swap[1]
        if not isinstance(result.output, DeferredToolRequests):
            result.output, _ = await self._guarded.answers.last_word(result.output)
        return result

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        response = await handler(request_context)
        if self._guarded.requested_step == ctx.run_step:
            return response
        return await self._guarded.guard_replayed(ctx, request_context, response)

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: WrapOutputProcessHandler
    ) -> Any:
        processed = await handler(output)
        if self._run_state.is_handling_response:
            return processed
        answers = self._guarded.answers
        if processed is not answers.released:
            processed = await answers.release(ctx, processed, output)
        if ctx.partial_output and self._restorer is not None:
            if isinstance(processed, str):
                return self._restorer().feed(processed)  # Holds back a stand-in that is still arriving.
            for text in read_texts(processed).strings:
                (stream := self._restorer()).feed(text)
                if len(stream.finish()) >= _SHORTEST_CUT:
                    raise skipped_partial()
        return await answers.restore(processed)

    def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        state = self._run_state
        return self._restored(stream) if state.policy.masks and not state.is_handling_response else stream

    async def _restored(self, events: AsyncIterable[AgentStreamEvent]) -> AsyncIterator[AgentStreamEvent]:
        restoring = None
        async for event in events:
            if not isinstance(event, PartStartEvent | PartDeltaEvent | PartEndEvent):
                yield event
                continue
            if restoring is None:
                parameters, self._restorer = self._run_state.parameters, await self._run_state.run.restorer()
                assert parameters is not None and self._restorer is not None
                restoring = _Restoring(self._restorer, {tool.name for tool in parameters.output_tools})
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
