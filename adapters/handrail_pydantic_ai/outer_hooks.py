"""A second, outermost capability, for the runs that need one.

It gives the caller real values for stand-ins, outside `Instrumentation`, and it sees a response or an output after
the `wrap_*` hooks of other capabilities.
"""

import dataclasses
from collections.abc import AsyncIterable, AsyncIterator, Callable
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
    OutputToolCallEvent,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import OutputContext

from handrail import PolicyError
from handrail.adapter import Restorer
from handrail_pydantic_ai.hooks import GuardedRun
from handrail_pydantic_ai.other_capabilities import ALL_OTHERS, OwnCapability
from handrail_pydantic_ai.outputs import skipped_partial
from handrail_pydantic_ai.responses import is_output
from handrail_pydantic_ai.stand_ins import with_changed_text, with_real_values

_FIRST = CapabilityOrdering(position='outermost', wraps=ALL_OTHERS)


class OuterAndInner(CombinedCapability[Any]):
    """`OuterHooks` and the innermost capability, which the SDK takes apart and sorts.

    Inside a wrapper or a capability function they stay together, and only the innermost one's place counts.
    """

    def apply(self, visitor: Callable[[AbstractCapability[Any]], None]) -> None:
        visitor(self.capabilities[-1])


class OuterHooks(OwnCapability):
    _restorer: Restorer | None = None

    def __init__(self, guarded: GuardedRun) -> None:
        self._guarded = guarded
        self._run_state = guarded.state

    def get_ordering(self) -> CapabilityOrdering:
        return _FIRST

    async def before_run(self, ctx: RunContext[Any]) -> None:
        is_outermost = any(other is self for other in ctx.capabilities.values())
        if self._run_state.policy.masks and ctx.trace_include_content and not is_outermost:
            raise PolicyError(
                'Inside a wrapper or a capability function, Pseudonymize would put real values into traces. '
                'List Guardrails directly, in the capabilities of the agent or of the run.'
            )

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        result = await handler()
        guarded = self._guarded
        if isinstance(result.output, DeferredToolRequests):
            result.output = guarded.real_requests or result.output
        else:
            output = await guarded.outputs.conclude(self._run_state.ctx, result.output, None, can_retry=False)
            result.output = await self._run_state.run.restore(output)
        return result

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        response = await handler(request_context)
        guarded = self._guarded
        if guarded.is_requested:
            return response
        guarded.begin_step(ctx, request_context.model_request_parameters)  # Another capability has answered.
        await guarded.prompts.enforce_if_bypassed(ctx)
        return await guarded.responses.conclude(response, request_context.streaming)

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: WrapOutputProcessHandler
    ) -> Any:
        processed = await handler(output)
        if self._run_state.is_handling_response:
            return processed
        outputs = self._guarded.outputs
        if processed is not outputs.released:
            processed = await outputs.release(ctx, output_context, processed, output)
        if ctx.partial_output and self._restorer is not None:
            if isinstance(processed, str):
                return await self._restorer.so_far(processed)
            if self._restorer.is_cut(processed):
                raise skipped_partial()
        return await self._run_state.run.restore(processed)

    def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        state = self._run_state
        if not state.policy.masks:
            return stream
        return self._restored_answers(stream) if state.is_handling_response else self._restored(stream)

    async def _restored_answers(self, events: AsyncIterable[AgentStreamEvent]) -> AsyncIterator[AgentStreamEvent]:
        """Restore the call of an output tool, from which a chat UI takes a typed answer."""
        async for event in events:
            if isinstance(event, OutputToolCallEvent) and (restorer := self._run_state.run.restorer()):
                event = dataclasses.replace(event, part=await with_changed_text(event.part, restorer.whole))
            yield event

    async def _restored(self, events: AsyncIterable[AgentStreamEvent]) -> AsyncIterator[AgentStreamEvent]:
        """Restore a response's text, reasoning and output arguments. Its other calls keep their stand-ins."""
        state, restorer = self._run_state, None
        answers: set[int] = set()
        async for event in events:
            if isinstance(event, PartStartEvent):
                answers.discard(event.index)
                is_output_call = isinstance(event.part, ToolCallPart) and is_output(event.part, state.parameters)
                if isinstance(event.part, TextPart | ThinkingPart) or is_output_call:
                    restorer = self._restorer = restorer or state.run.restorer()
                    answers.add(event.index)
            if (
                restorer
                and isinstance(event, PartStartEvent | PartDeltaEvent | PartEndEvent)
                and event.index in answers
            ):
                async for restored in with_real_values(event, restorer):
                    yield restored
            else:
                yield event
