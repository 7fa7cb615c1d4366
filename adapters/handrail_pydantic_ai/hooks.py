"""Pydantic AI's hooks for one run, each handed to the stage that it serves.

One innermost capability serves all stages, as each further one slows every hook of the run. It is the last to see a
request or a call and the first to see a response or a result. Its `wrap_*` hooks enclose the `before_*` and `after_*`
hooks of all others, which gives it the last word on the output too.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    CallToolsNode,
    DeferredToolRequests,
    ModelRequestNode,
    RunContext,
    UserPromptNode,
)
from pydantic_ai.capabilities import (
    AgentNode,
    CapabilityOrdering,
    NodeResult,
    RawOutput,
    WrapModelRequestHandler,
    WrapOutputProcessHandler,
    WrapOutputValidateHandler,
    WrapRunHandler,
)
from pydantic_ai.exceptions import SkipModelRequest
from pydantic_ai.messages import (
    AgentStreamEvent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    PartStartEvent,
    RetryFeedbackPart,
    RetryInfo,
)
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters
from pydantic_ai.models.instrumented import InstrumentedModel
from pydantic_ai.output import OutputContext
from pydantic_ai.result import FinalResult
from pydantic_graph import End

from handrail import OutputBlocked, PolicyError
from handrail.adapter import WorkflowRun
from handrail_pydantic_ai.deferred_tools import DeferredTools
from handrail_pydantic_ai.model import GuardedModel
from handrail_pydantic_ai.model_responses import ModelResponses, Step
from handrail_pydantic_ai.other_capabilities import (
    ALL_OTHERS,
    OwnCapability,
    may_cut_short,
    refuse_inner_tracing,
    sees_responses,
)
from handrail_pydantic_ai.outputs import Outputs
from handrail_pydantic_ai.prompts import OnInputBlock, Prompts
from handrail_pydantic_ai.sdk_internals import GuardedStart, require_guarded_start
from handrail_pydantic_ai.state import RunState

_LAST = CapabilityOrdering(position='innermost', wrapped_by=ALL_OTHERS)


class GuardedRun(OwnCapability):
    deferred: DeferredTools | None = None
    real_requests: DeferredToolRequests | None = None
    """The deferred calls with real values, while the run's span is given stand-ins."""
    is_requested = False
    """Whether the current request has reached our hooks. Another capability may answer it first."""
    _is_seen_early = False
    """Whether a stream, a span or another capability sees a response before our hook. Then the model is wrapped."""

    def __init__(self, state: RunState, on_input_block: OnInputBlock) -> None:
        self.policy = state.policy
        self.state = state
        self.prompts = Prompts(self.state, on_input_block)
        self.responses = ModelResponses(self.state)
        self.outputs = Outputs(self.state, self.responses)

    def get_ordering(self) -> CapabilityOrdering:
        return _LAST

    # The run and its steps

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        state = self.state
        state.trace_like(ctx)
        self._is_seen_early = may_cut_short(ctx.usage_limits)
        for other in ctx.capabilities.values():
            self._is_seen_early |= other is not self and sees_responses(other)
        states = [other.state for other in ctx.capabilities.values() if isinstance(other, GuardedRun)]
        state.join(states if state in states else [*states, state])  # Inside a wrapper, we are not listed.
        self.prompts.copy_end_of_history(ctx)
        try:
            result = await handler()
        except BaseException:
            if not self.prompts.has_started or state.run.is_undecided:
                self.prompts.withdraw(state.ctx if self.prompts.has_started else ctx)
            raise
        # The run's span gets stand-ins. `OuterHooks` then gives the caller real values.
        if not isinstance(result.output, DeferredToolRequests):
            result.output = await self.outputs.conclude(state.ctx, result.output, None, can_retry=False)
        elif self.deferred and self.policy.masks:
            self.real_requests, result.output = result.output, self.deferred.with_stand_ins(result.output)
        state.run.finish()
        # Let go of the last step's context. It refers back to us, and that cycle would keep the whole run in memory.
        state.enter(ctx)
        return result

    async def before_node_run(self, ctx: RunContext[Any], *, node: AgentNode[Any]) -> AgentNode[Any]:
        self.state.enter(ctx)
        if isinstance(node, UserPromptNode):
            GuardedStart.of(node).checks.append(functools.partial(self.prompts.start, ctx, node))
        return node

    async def after_node_run(
        self, ctx: RunContext[Any], *, node: AgentNode[Any], result: NodeResult[Any]
    ) -> NodeResult[Any]:
        state, step = self.state, self.responses.step
        state.raise_failure()
        if isinstance(node, UserPromptNode):
            require_guarded_start(self.prompts.has_started)
            if isinstance(result, ModelRequestNode):
                self.prompts.note_guarded(result.request)
            elif self.deferred and node.deferred_tool_results is not None and isinstance(result, CallToolsNode):
                await self.deferred.resume(ctx, result)
        elif isinstance(node, ModelRequestNode):
            await self.prompts.enforce_if_bypassed(ctx)
            if isinstance(result, CallToolsNode) and not self.is_requested:
                self.begin_step(ctx, state.parameters)
                state.run.record(self.responses.read(result.model_response))
            self.is_requested = False
        elif isinstance(node, CallToolsNode):
            results = result.request if isinstance(result, ModelRequestNode) else ctx.messages[-1]
            self.note_results(ctx, results, node.user_prompt)

        if isinstance(result, End):
            can_go_on = isinstance(node, CallToolsNode)
            result = await self._end(ctx, result, can_retry=can_go_on)
            if can_go_on and ctx.pending_messages:  # A block then refuses the request that follows.
                await self.prompts.guard_queue(ctx, is_idle=True)
        if step.retry is not None:
            # Not `ModelRetry`, which would count against the agent's smaller budget.
            feedback, step.retry = RetryFeedbackPart(step.retry, retry=RetryInfo(cause='model_retry')), None
            result = result if isinstance(result, ModelRequestNode) else ModelRequestNode(ModelRequest([]))
            result.request.parts = [*result.request.parts, feedback]
        state.is_handling_response = isinstance(result, CallToolsNode)
        return result

    def note_results(self, ctx: RunContext[Any], request: ModelMessage, prompt: object) -> None:
        self.prompts.note_results(request, prompt)

    async def _end(self, ctx: RunContext[Any], end: End[FinalResult[Any]], *, can_retry: bool) -> End[FinalResult[Any]]:
        output = end.data.output
        if isinstance(output, DeferredToolRequests):
            if self.deferred:
                await self.deferred.show_final_arguments(ctx, output)
            self.prompts.pause(ctx)
        await self.prompts.enforce_if_bypassed(ctx)
        if isinstance(output, DeferredToolRequests):
            return end
        guarded = await self.outputs.conclude(ctx, output, end.data.tool_call_id, can_retry=can_retry)
        delivered = await self.state.run.restore(guarded)
        if delivered is output:
            return end
        if not can_retry and self.outputs.released is not None and delivered != output:
            raise OutputBlocked('A guardrail changed an answer that run_stream() had already handed over.')
        return End(dataclasses.replace(end.data, output=delivered))

    # Model requests

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        self.begin_step(ctx, request_context.model_request_parameters)
        self._is_seen_early |= request_context.streaming
        if ctx.pending_messages:
            await self.prompts.guard_queue(ctx, is_idle=False)
        if self.state.refusal is not None:
            return self.prompts.refuse_now()
        try:
            response = await handler(request_context)
        except SkipModelRequest as skip:
            response = skip.response
        response = await self.responses.conclude(response, request_context.streaming)
        self.prompts.note_guarded(response)
        return response

    def begin_step(self, ctx: RunContext[Any], parameters: ModelRequestParameters | None) -> None:
        self.state.enter(ctx)
        self.state.parameters, self.is_requested = parameters, True
        self.responses.step, self.outputs.released = Step(), None

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self.state.parameters = request_context.model_request_parameters
        await self.prompts.guard_request(ctx, request_context)
        if self.state.refusal is not None:
            raise SkipModelRequest(self.prompts.refuse_now())
        return request_context

    def get_wrapper_model(self, model: Model) -> Model | None:
        state = self.state
        # The SDK turns an `InstrumentedModel` into its capability, but puts the model back after a `for_run`.
        inner = model.wrapped if state.run.settings.tracer and isinstance(model, InstrumentedModel) else model
        if enforces := self.policy.enforces('output'):
            refuse_inner_tracing(inner)
        if isinstance(state.run, WorkflowRun):  # A worker guards the response.
            return None if inner is model else inner
        is_read_in_flight = (
            self.policy.masks or self.policy.checks_sentences or self.responses.has_signed_parts_to_resend
        )
        if (enforces and self._is_seen_early) or is_read_in_flight or state.run.is_undecided:
            return GuardedModel(inner, state, self.prompts, self.responses)
        return None if inner is model else inner

    def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        is_replayed = not (self.is_requested or self.state.is_handling_response)
        return self._replayed(ctx, stream) if is_replayed and not self.state.has_refused else stream

    async def _replayed(
        self, ctx: RunContext[Any], events: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterator[AgentStreamEvent]:
        """Refuse a response from a capability that was not known in time for `OuterHooks` to guard it."""
        async for event in events:
            if isinstance(event, PartStartEvent):
                await self.prompts.enforce_if_bypassed(ctx)
                if self.policy.enforces('output'):
                    raise PolicyError(
                        'Another capability answered in place of the model, and its response would be streamed '
                        "unguarded. List it, and Guardrails, directly in the agent's capabilities."
                    )
            yield event

    # Output

    async def wrap_output_validate(
        self,
        ctx: RunContext[Any],
        *,
        output_context: OutputContext,
        output: RawOutput,
        handler: WrapOutputValidateHandler,
    ) -> Any:
        return await self.outputs.validate(output_context, output, handler)

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: WrapOutputProcessHandler
    ) -> Any:
        return await self.outputs.process(ctx, output_context, output, handler)
