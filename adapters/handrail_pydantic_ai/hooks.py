"""Pydantic AI's hooks for one run, each handed to the stage that it serves.

One innermost capability serves all stages, as each further one slows every hook of the run. It is the last to see a
request or a call and the first to see a response or a result. Its `wrap_*` hooks enclose the `before_*` and `after_*`
hooks of all others, which gives it the last word on the output too.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import AsyncIterable, Sequence
from typing import Any

from pydantic_ai import (
    AbstractToolset,
    AgentRunResult,
    CallToolsNode,
    DeferredToolRequests,
    ModelRequestNode,
    ModelRetry,
    RunContext,
    ToolDefinition,
    UserPromptNode,
)
from pydantic_ai.capabilities import (
    AgentNode,
    CapabilityOrdering,
    NodeResult,
    RawOutput,
    RawToolArgs,
    WrapModelRequestHandler,
    WrapOutputProcessHandler,
    WrapOutputValidateHandler,
    WrapRunHandler,
    WrapToolExecuteHandler,
    WrapToolValidateHandler,
)
from pydantic_ai.exceptions import SkipModelRequest
from pydantic_ai.messages import AgentStreamEvent, ModelMessage, ModelRequest, ModelResponse, ToolCallPart
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.instrumented import InstrumentedModel
from pydantic_ai.output import OutputContext
from pydantic_ai.result import FinalResult
from pydantic_graph import End

from handrail import InputBlocked, OutputBlocked, Policy
from handrail_pydantic_ai.answers import Answers
from handrail_pydantic_ai.arguments import Source
from handrail_pydantic_ai.calls import Calls
from handrail_pydantic_ai.deferred import Deferred
from handrail_pydantic_ai.history import info_of, queued_messages
from handrail_pydantic_ai.model import GuardedModel
from handrail_pydantic_ai.neighbours import (
    ALL_OTHERS,
    OwnCapability,
    may_cut_short,
    refuse_inner_tracing,
    uses,
)
from handrail_pydantic_ai.offering import offer
from handrail_pydantic_ai.prompts import Prompts
from handrail_pydantic_ai.results import GuardedToolset, Results
from handrail_pydantic_ai.state import RunState

_LAST = CapabilityOrdering(position='innermost', wrapped_by=ALL_OTHERS)
_RESPONSE_HOOKS = ('after_model_request', 'get_wrapper_model', 'wrap_model_request')


class GuardedRun(OwnCapability):
    swapped_output: tuple[Any, Any] | None = None
    """The output with stand-ins, for the run's span, and the real one, which `Outermost` then puts back."""
    requested_step: int | None = None
    """The latest step whose request got this far in."""
    _checked_model: Model | None = None
    _is_watched = _has_processors = False
    _is_exposed = True
    """Whether anything could keep a response before `wrap_model_request` gets it. Only then is the model wrapped."""

    def __init__(self, policy: Policy, ctx: RunContext[Any]) -> None:
        self.policy = policy
        self.state = state = RunState(policy, ctx)
        self.prompts = Prompts(state)
        self.calls = Calls(state)
        self.results = Results(state, self.calls)
        self.deferred = Deferred(state, self.calls, self.results)
        self.answers = Answers(state)
        self._guards_tools = policy.covers('tool_call') or policy.covers('tool_result')
        self._guards_responses = policy.enforces('output')

    def get_ordering(self) -> CapabilityOrdering:
        return _LAST

    # The run and its steps

    async def before_run(self, ctx: RunContext[Any]) -> None:
        self.state.trace_like(ctx)
        others = [other for other in ctx.capabilities.values() if other is not self]
        self.state.siblings = [other.state for other in others if isinstance(other, GuardedRun)]
        self._has_processors = any(uses(other, 'process_history', 'compact_history') for other in others)
        self._is_watched = self._guards_responses and (
            may_cut_short(ctx.usage_limits) or any(uses(other, *_RESPONSE_HOOKS) for other in others)
        )
        if ctx.messages:
            await self.prompts.adopt(ctx)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        try:
            result = await handler()
        except BaseException:
            self.prompts.abandon(ctx, self.state.ctx)
            raise
        if isinstance(real := result.output, DeferredToolRequests):
            traced = self.deferred.with_stand_ins(real)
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
            if node.deferred_tool_results is not None and isinstance(result, CallToolsNode):
                await self.deferred.resume(ctx, result)
        if state.failure is not None:
            raise state.failure

        if isinstance(result, End):
            result = await self._end(ctx, result, can_retry=isinstance(node, CallToolsNode))
            if isinstance(node, CallToolsNode) and (queued := queued_messages(ctx, is_idle=True)):
                try:
                    await self.prompts.screen(ctx, None, queued)
                except InputBlocked as blocked:
                    state.refusal = blocked  # For the request that they lead to.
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
        if self.policy.names_tools:
            offer(self.state.run, request_context)
        if self._guards_tools:
            await self.deferred.start_step(ctx)
        await self._screen_request(ctx, request_context)
        return request_context

    async def _screen_request(
        self, ctx: RunContext[Any], request: ModelRequestContext, queued: Sequence[ModelMessage] = ()
    ) -> None:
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
        self.state.prepare(ctx, request_context)
        self.answers.expect()
        self.requested_step = ctx.run_step
        self._is_exposed = self._guards_responses and (request_context.streaming or self._is_watched)
        try:
            response = await self._request(ctx, request_context, handler)
        except SkipModelRequest as skip:
            response = skip.response
        if self._guards_responses:
            return await self.answers.guard_if_missed(response, request_context.streaming)
        return response

    async def guard_replayed(
        self, ctx: RunContext[Any], request: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Guard a response that another capability gave from outside our hooks, before it is streamed."""
        self.state.prepare(ctx, request)
        self.answers.expect()
        await self.prompts.catch_up(ctx)
        return await self.answers.guard_if_missed(response, request.streaming) if self._guards_responses else response

    async def _request(
        self, ctx: RunContext[Any], request: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        """A history processor may call a model, and an event repeats each enqueued message: those cannot wait."""
        if not (self._has_processors or ctx.pending_messages):
            return await handler(request)
        if self._guards_tools:
            await self.deferred.start_step(ctx)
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

    # Tools

    async def prepare_tools(self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]) -> list[ToolDefinition]:
        if not self.policy.names_tools:
            return tool_defs
        self.state.run.offer(tool.name for tool in tool_defs)
        return [tool for tool in tool_defs if tool.name not in self.policy.hidden]

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: RawToolArgs
    ) -> RawToolArgs:
        self.calls.sources[call.tool_call_id] = Source(args)
        return args

    async def on_tool_validate_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, error: Exception
    ) -> dict[str, Any]:
        if call.tool_name in self.policy.revealed and (valid := await self.calls.validate_with_stand_ins(ctx, call)):
            return valid
        if isinstance(error, ModelRetry) and self.policy.covers('tool_result', call.tool_name):
            raise await self.results.cleaned(ctx, info_of(call), error) from None  # A span is about to record it.
        raise error

    async def after_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        self.calls.valid[call.tool_call_id] = args
        return args

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: RawToolArgs,
        handler: WrapToolValidateHandler,
    ) -> dict[str, Any]:
        if self.policy.covers('tool_result', call.tool_name):
            handler = functools.partial(self.results.guard_objection, ctx, call, handler)
        return await self.calls.validate(ctx, tool_def, args, handler)

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        return await self.calls.admit_again(ctx, call.tool_name, args)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        return await self.results.guard_if_missed(ctx, call, args, handler)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any] | None:
        return GuardedToolset(toolset, self.results) if self._guards_tools else None

    async def handle_deferred_tool_calls(self, ctx: RunContext[Any], *, requests: DeferredToolRequests) -> None:
        """With no capability defining this hook, `run_stream()` hands over deferred calls without validating them."""

    def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        return self.deferred.watch(ctx, stream) if self._guards_tools and self.state.is_handling_response else stream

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
