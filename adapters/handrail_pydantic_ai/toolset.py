"""Tells the core of a run's tools, by all their names, and runs each with nothing between it and its guards."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_ai import AbstractToolset, CombinedToolset, RunContext, ToolsetTool, WrapperToolset

from handrail import ToolCallInfo
from handrail_pydantic_ai.prompts import Prompts
from handrail_pydantic_ai.state import RunState
from handrail_pydantic_ai.tool_calls import ToolCalls
from handrail_pydantic_ai.tool_names import former_names, function_names
from handrail_pydantic_ai.tool_results import ToolResults


class OfferedTools:
    """The tools of the current step. Other capabilities may add to them, or rename them, outside `GuardedToolset`."""

    def __init__(self, state: RunState, prompts: Prompts) -> None:
        self._state = state
        self._prompts = prompts
        self._inner: Mapping[str, ToolsetTool[Any]] = {}
        self._toolset: AbstractToolset[Any] = CombinedToolset([])

    def visible(self, tools: dict[str, ToolsetTool[Any]], toolset: AbstractToolset[Any]) -> dict[str, ToolsetTool[Any]]:
        """Note the tools as `toolset` lists them, and leave the hidden ones out."""
        if not self._state.policy.mentioned:
            return tools
        self._inner, self._toolset = tools, toolset
        self._prompts.note_renamed(former_names(tools))
        return {name: tool for name, tool in tools.items() if not self._state.run.tool(name).is_hidden}

    def offer(self, ctx: RunContext[Any], others: Iterable[str] = ()) -> None:
        """Offer the tools as the model gets them, with `others` that have no toolset."""
        outer = (ctx.tool_manager and ctx.tool_manager.tools) or {}
        if not outer.keys() <= self._inner.keys():
            self._prompts.note_renamed(former_names(outer))
        run = self._state.run
        # `trace` will find a renamed tool when it is called here, which an external one never is.
        inner = [n for n, tool in self._inner.items() if tool.tool_def.kind != 'external' or run.tool(n).is_hidden]
        run.offer({*outer, *inner, *others}, function_names(self._toolset))

    def trace(self, called: str, name: str) -> bool:
        """Note that a call of `called` has arrived as one of `name`. Returns whether other rules now apply to it."""
        if called == name or name not in self._inner:
            return False
        former = former_names(self._inner)
        return self._prompts.note_renamed({called: {name, *former.pop(name)}} | former)


@dataclass
class GuardedToolset(WrapperToolset[Any]):
    """The innermost wrapper of an agent's tools."""

    offered: OfferedTools
    calls: ToolCalls
    results: ToolResults

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return self.offered.visible(await self.wrapped.get_tools(ctx), self.wrapped)

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        call_id = ctx.tool_call_id or ''
        called = self.calls.step.names.get(call_id, name)
        if self.offered.trace(called, name):
            self.calls.step.verdicts.pop(call_id, None)
        args = await self.calls.judge_if_changed(ctx, called, tool_args, tool)
        real = args if _holds_another(self.wrapped) else await self.calls.real_args(call_id, args)
        call = ToolCallInfo(called, args, call_id)
        return await self.results.guard(ctx, call, lambda: self.wrapped.call_tool(name, real, ctx, tool))


def _holds_another(toolset: AbstractToolset[Any]) -> bool:
    """Whether another policy's wrapper is further in. Only the innermost may pass real values on."""
    return isinstance(toolset, GuardedToolset) or (
        isinstance(toolset, WrapperToolset) and _holds_another(toolset.wrapped)
    )
