"""Pydantic AI's hooks for one run, each handed to the stage that it serves.

One innermost capability serves all stages, as each further one slows every hook of the run. It is the last to see a
request or a call and the first to see a response or a result. Its `wrap_*` hooks enclose the `before_*` and `after_*`
hooks of all others, which gives it the last word on the output too.
"""

from __future__ import annotations

import dataclasses
from collections.abc import AsyncIterable, AsyncIterator, Sequence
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
from pydantic_ai.messages import AgentStreamEvent, ModelMessage, ModelRequest, ModelResponse, PartStartEvent
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.instrumented import InstrumentedModel
from pydantic_ai.output import OutputContext
from pydantic_ai.result import FinalResult
from pydantic_graph import End

from handrail import InputBlocked, OutputBlocked, Policy, PolicyError
from handrail_pydantic_ai.answers import Answers
from handrail_pydantic_ai.deferred import Deferred
from handrail_pydantic_ai.history import queued_messages
from handrail_pydantic_ai.model import GuardedModel
from handrail_pydantic_ai.neighbours import (
    ALL_OTHERS,
    HISTORY_HOOKS,
    RESPONSE_HOOKS,
    OwnCapability,
    hooks_of,
    may_cut_short,
    refuse_inner_tracing,
)
from handrail_pydantic_ai.prompts import Prompts
from handrail_pydantic_ai.state import RunState

LAST = CapabilityOrdering(position='innermost', wrapped_by=ALL_OTHERS)


class GuardedRun(OwnCapability):
    deferred: Deferred | None = None
    swapped_output: tuple[Any, Any] | None = None
    """The output with stand-ins, for the run's span, and the real one, which `Outermost` then puts back."""
    requested_step: int | None = None
    """The latest step whose request or response has reached our hooks."""
    _checked_model: Model | None = None
    _is_watched = _has_processors = False
    _is_exposed = True
    """Whether anything could keep a response before `wrap_model_request` gets it. Only then is the model wrapped."""

    def __init__(self, policy: Policy, ctx: RunContext[Any]) -> None:
        self.policy = policy
        self.state = state = RunState(policy, ctx)
        self.prompts = Prompts(state)
        self.answers = Answers(state)
        self._guards_responses = policy.enforces('output')

    def get_ordering(self) -> CapabilityOrdering:
        return LAST

    # The run and its steps

    async def before_run(self, ctx: RunContext[Any]) -> None:
        self.state.trace_like(ctx)
        self._is_watched = may_cut_short(ctx.usage_limits)
        for other in ctx.capabilities.values():
            if isinstance(other, OwnCapability):
                other = other.run_of(ctx)
            if other is not self and (hooks := hooks_of(other)):
                self._has_processors |= not hooks.isdisjoint(HISTORY_HOOKS)
                self._is_watched |= not hooks.isdisjoint(RESPONSE_HOOKS)
                if isinstance(other, GuardedRun):
                    self.state.siblings += (other.state,)
        if ctx.messages:
            await self.prompts.adopt(ctx)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        try:
            result = await handler()
        except BaseException:
            self.prompts.abandon(ctx, self.state.ctx)
            raise
        if isinstance(real := result.output, DeferredToolRequests):
            traced = self.deferred.with_stand_ins(real) if self.deferred else real
        else:
            real, traced = await self.answers.last_word(real)
        if self.policy.masks:
            self.swapped_output = (traced, real)
        result.output = traced if self.policy.masks else real
        self.state.run.finish()
        return result

    async def before_node_run(self, ctx: RunContext[Any], *, node: AgentNode[Any]) -> AgentNode[Any]:
        self.state.ctx = ctx
        return node

    async def after_node_run(
        self, ctx: RunContext[Any], *, node: AgentNode[Any], result: NodeResult[Any]
    ) -> NodeResult[Any]:
        state = self.state
        state.ctx = ctx
        if isinstance(node, ModelRequestNode):
            await self.prompts.catch_up(ctx)
            if (empty := self.answers.empty_replacement()) is not None:
                result = End(empty)
        elif isinstance(node, CallToolsNode):
            results = result.request if isinstance(result, ModelRequestNode) else ctx.messages[-1]
            self.prompts.note_results(results, node.user_prompt, pauses=isinstance(result, End))
        elif isinstance(node, UserPromptNode):
            self.prompts.quotes.fixed_system_prompts = node.system_prompts
            if self.deferred and node.deferred_tool_results is not None and isinstance(result, CallToolsNode):
                await self.deferred.resume(ctx, result)
        if state.failure is not None:
            raise state.failure

        if isinstance(result, End):
            can_go_on = isinstance(node, CallToolsNode)
            result = await self._end(ctx, result, can_retry=can_go_on)
            if can_go_on and ctx.pending_messages:
                await self.prompts.screen_leftovers(ctx)
        if (feedback := self.answers.take_feedback()) is not None:
            if isinstance(result, ModelRequestNode):
                result.request.parts = [*result.request.parts, feedback]
            else:
                result = ModelRequestNode(ModelRequest([feedback]))
        state.is_handling_response = isinstance(result, CallToolsNode)
        return result

    async def _end(self, ctx: RunContext[Any], end: End[FinalResult[Any]], *, can_retry: bool) -> End[FinalResult[Any]]:
        await self.prompts.catch_up(ctx)
        output = end.data.output
        if isinstance(output, DeferredToolRequests):
            if self.deferred:
                await self.deferred.present(ctx, output)
            return end
        delivered = await self.answers.deliver(ctx, output, can_retry=can_retry)
        if delivered is output:
            return end
        if not can_retry and self.answers.released is not None and delivered != output:
            raise OutputBlocked('A guardrail changed an answer that run_stream() had already handed over.')
        return End(dataclasses.replace(end.data, output=delivered))

    # Model requests

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self.state.prepare(ctx, request_context)
        await self._screen_request(ctx, request_context)
        return request_context

    async def _screen_request(
        self, ctx: RunContext[Any], request: ModelRequestContext, queued: Sequence[ModelMessage] = ()
    ) -> None:
        if self.deferred:
            await self.deferred.start_step(ctx)
        try:
            await self.prompts.screen(ctx, request, queued)
        except InputBlocked as blocked:
            refusal = self.state.refuse(blocked)
            if self.state.failure is not None:
                raise
            raise SkipModelRequest(refusal) from None
        except Exception as crash:
            self.state.failure = crash
            raise

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        self._open_step(ctx, request_context)
        self._is_exposed = self._guards_responses and (request_context.streaming or self._is_watched)
        try:
            if self._has_processors or ctx.pending_messages:
                response = await self._screen_first(ctx, request_context, handler)
            else:
                response = await handler(request_context)
        except SkipModelRequest as skip:
            response = skip.response
        if self._guards_responses:
            return await self.answers.guard_if_missed(response, request_context.streaming)
        return response

    async def guard_replayed(
        self, ctx: RunContext[Any], request: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Guard a response that another capability gave from outside our hooks, before it is streamed."""
        self._open_step(ctx, request)
        await self.prompts.catch_up(ctx)
        return await self.answers.guard_if_missed(response, request.streaming) if self._guards_responses else response

    def _open_step(self, ctx: RunContext[Any], request: ModelRequestContext) -> None:
        self.state.prepare(ctx, request)
        self.answers.expect()
        self.requested_step = ctx.run_step

    async def _screen_first(
        self, ctx: RunContext[Any], request: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        """A history processor may call a model, and an event repeats each enqueued message: those cannot wait."""
        await self._screen_request(ctx, request, queued_messages(ctx, is_idle=False))
        with self.state.transcript.keeping(ctx.messages, queued_messages(ctx, is_idle=False)):
            return await handler(request)

    def get_wrapper_model(self, model: Model) -> Model | None:
        # The SDK turns an `InstrumentedModel` into its capability, but puts the model back after a `for_run`.
        inner = model.wrapped if self.state.run.tracer and isinstance(model, InstrumentedModel) else model
        if self._guards_responses and inner is not self._checked_model:
            refuse_inner_tracing(inner)
            self._checked_model = inner
        if self._is_exposed or self.policy.masks or self.state.run.is_undecided:
            return GuardedModel(inner, self.state, self.prompts, self.answers)
        return None if inner is model else inner

    def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        is_replayed = self.requested_step != ctx.run_step and not self.state.is_handling_response
        return self._replayed(ctx, stream) if is_replayed and self.state.refusal is None else stream

    async def _replayed(
        self, ctx: RunContext[Any], events: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterator[AgentStreamEvent]:
        """`Outermost` would have guarded this response, but the capability that gave it was not known in time."""
        async for event in events:
            if isinstance(event, PartStartEvent):
                await self.prompts.catch_up(ctx)
                if self._guards_responses:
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
        return await self.answers.validate(output_context, output, handler)

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: WrapOutputProcessHandler
    ) -> Any:
        return await self.answers.process(ctx, output_context, output, handler)
