"""The hooks that only a policy for tools needs. The SDK does extra work for some as soon as they are defined."""

import dataclasses
import functools
from collections.abc import AsyncIterable, Iterable
from typing import Any

from pydantic_ai import AbstractToolset, DeferredToolRequests, ModelRetry, RunContext, ToolDefinition
from pydantic_ai.capabilities import RawToolArgs, WrapToolExecuteHandler, WrapToolValidateHandler
from pydantic_ai.messages import AgentStreamEvent, ModelMessage, ToolCallPart, ToolReturnPart
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters

from handrail import ToolCallInfo
from handrail.adapter import Snapshot
from handrail_pydantic_ai.deferred_tools import DeferredTools
from handrail_pydantic_ai.hooks import GuardedRun
from handrail_pydantic_ai.messages import mark_not_run
from handrail_pydantic_ai.mistyped_results import without_mistyped_models
from handrail_pydantic_ai.prompts import OnInputBlock
from handrail_pydantic_ai.state import RunState
from handrail_pydantic_ai.tool_calls import ToolCalls
from handrail_pydantic_ai.tool_results import ToolResults, info_of
from handrail_pydantic_ai.toolset import GuardedToolset, OfferedTools


class GuardedToolRun(GuardedRun):
    """For a policy that guards tools."""

    deferred: DeferredTools

    def __init__(self, state: RunState, on_input_block: OnInputBlock) -> None:
        super().__init__(state, on_input_block)
        self.calls = ToolCalls(self.state)
        self.results = ToolResults(self.state)
        self.deferred = DeferredTools(self.state, self.calls, self.results)
        self.offered = OfferedTools(self.state, self.prompts)

    def begin_step(self, ctx: RunContext[Any], parameters: ModelRequestParameters | None) -> None:
        super().begin_step(ctx, parameters)
        self.calls.step.forget()
        self.state.is_unrecorded = False
        self.results.judged.clear()
        self.results.changed.clear()

    def note_results(self, ctx: RunContext[Any], request: ModelMessage, prompt: object) -> None:
        for part in request.parts:  # Only now, so that the application's hooks get a result of the tool's own type.
            if isinstance(part, ToolReturnPart) and part.tool_call_id in self.results.changed:
                part.content = without_mistyped_models(part.content)
        super().note_results(ctx, request, prompt)

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: RawToolArgs
    ) -> RawToolArgs:
        self.calls.step.names[call.tool_call_id], self.calls.step.written[call.tool_call_id] = call.tool_name, args
        return args

    async def on_tool_validate_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, error: Exception
    ) -> dict[str, Any]:
        rules = self.state.run.tool(call.tool_name)
        if rules.is_revealed and (valid := await self.calls.validate_with_stand_ins(ctx, call)):
            return valid
        if isinstance(error, ModelRetry) and rules.covers('tool_result'):
            raise await self.results.cleaned(ctx, info_of(call), error) from None  # A span is about to record it.
        raise error

    async def after_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        self.calls.step.valid[call.tool_call_id] = Snapshot(args)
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
        if self.state.run.tool(call.tool_name).covers('tool_result'):
            handler = functools.partial(self.results.guard_objection, ctx, call, handler)
        return await self.calls.validate(ctx, tool_def, args, handler)

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        return await self.calls.judge_if_changed(ctx, call.tool_name, args)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        """Guard a result that another capability gave: from a cache, or from a tool that it serves or renames."""
        return await self.results.guard(
            ctx, ToolCallInfo(call.tool_name, args, call.tool_call_id), lambda: handler(args)
        )

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return GuardedToolset(toolset, self.offered, self.calls, self.results)

    async def handle_deferred_tool_calls(self, ctx: RunContext[Any], *, requests: DeferredToolRequests) -> None:
        """Do nothing. Unless this hook is defined, `run_stream()` hands over deferred calls without validating them."""

    def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        if self.state.is_handling_response:
            return self.deferred.watch(ctx, stream)
        return super().wrap_run_event_stream(ctx, stream=stream)


class NamedToolRun(GuardedToolRun):
    """For a policy that names tools: it hides some, and refuses to guard a kind with no hook."""

    _has_offered = False

    def note_results(self, ctx: RunContext[Any], request: ModelMessage, prompt: object) -> None:
        tools = (ctx.tool_manager and ctx.tool_manager.tools) or {}
        run, not_run = self.state.run, self.state.run.not_run()
        for part in request.parts:
            if isinstance(part, ToolReturnPart) and part.outcome in ('failed', 'retried'):
                is_unknown = part.tool_name not in tools and run.tool(part.tool_name).is_watched
                if is_unknown or part.tool_call_id in not_run:
                    mark_not_run(part)
        super().note_results(ctx, request, prompt)

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: RawToolArgs
    ) -> RawToolArgs:
        if not self._has_offered:  # A resumed run makes its calls before any request.
            self._offer(ctx, self.state.unguardable_tools)
        return await super().before_tool_validate(ctx, call=call, tool_def=tool_def, args=args)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters, run = request_context.model_request_parameters, self.state.run
        unhooked = {tool.name for tool in parameters.output_tools}
        unhooked.update(name for tool in parameters.native_tools for name in (tool.kind, tool.unique_id))
        self.policy.refuse_unguardable(unhooked)
        self.state.unguardable_tools = sorted(self.policy.mentioned & unhooked)
        self._offer(ctx, names := unhooked.union(tool.name for tool in parameters.function_tools))
        if self.policy.hidden and (hidden := {name for name in names if run.tool(name).is_hidden}):
            request_context.model_request_parameters = dataclasses.replace(
                parameters,
                function_tools=[tool for tool in parameters.function_tools if tool.name not in hidden],
                output_tools=[tool for tool in parameters.output_tools if tool.name not in hidden],
                native_tools=[t for t in parameters.native_tools if hidden.isdisjoint((t.kind, t.unique_id))],
            )
        return await super().prepare_model_request(ctx, request_context)

    def _offer(self, ctx: RunContext[Any], others: Iterable[str]) -> None:
        self.offered.offer(ctx, others)
        self._has_offered = True
