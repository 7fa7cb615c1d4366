"""The hooks that only a policy for tools needs. The SDK does extra work for some as soon as they are defined."""

from __future__ import annotations

import functools
from collections.abc import AsyncIterable
from typing import Any

from pydantic_ai import (
    AbstractToolset,
    DeferredToolRequests,
    ModelRetry,
    RunContext,
    ToolDefinition,
)
from pydantic_ai.capabilities import (
    RawToolArgs,
    WrapToolExecuteHandler,
    WrapToolValidateHandler,
)
from pydantic_ai.messages import AgentStreamEvent, ToolCallPart
from pydantic_ai.models import ModelRequestContext

from handrail import Policy
from handrail_pydantic_ai.arguments import Source
from handrail_pydantic_ai.calls import Calls
from handrail_pydantic_ai.deferred import Deferred
from handrail_pydantic_ai.history import info_of
from handrail_pydantic_ai.hooks import GuardedRun
from handrail_pydantic_ai.offering import offer
from handrail_pydantic_ai.results import GuardedToolset, Results


class GuardedToolRun(GuardedRun):
    deferred: Deferred

    def __init__(self, policy: Policy, ctx: RunContext[Any]) -> None:
        super().__init__(policy, ctx)
        self.calls = Calls(self.state)
        self.results = Results(self.state, self.calls)
        self.deferred = Deferred(self.state, self.calls, self.results)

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

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return GuardedToolset(toolset, lambda ctx: self.results)

    async def handle_deferred_tool_calls(self, ctx: RunContext[Any], *, requests: DeferredToolRequests) -> None:
        """With no capability defining this hook, `run_stream()` hands over deferred calls without validating them."""

    def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        if self.state.is_handling_response:
            return self.deferred.watch(ctx, stream)
        return super().wrap_run_event_stream(ctx, stream=stream)


class NamedToolRun(GuardedToolRun):
    """For a policy that names tools."""

    async def prepare_tools(self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]) -> list[ToolDefinition]:
        self.state.run.offer(tool.name for tool in tool_defs)
        return [tool for tool in tool_defs if tool.name not in self.policy.hidden]

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        offer(self.state.run, request_context)
        return await super().prepare_model_request(ctx, request_context)
