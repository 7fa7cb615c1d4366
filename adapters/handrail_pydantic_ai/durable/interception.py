"""Gets between the SDK's activities or steps and an agent's toolsets.

Agents may share a toolset, so each method finds the policy, if there is one, from the context that it is given.
"""

import dataclasses
import functools
from inspect import isawaitable
from typing import Any

from pydantic_ai import AbstractToolset, FunctionToolset, ModelRetry, RunContext, ToolFailed, ToolsetTool

from handrail.adapter import BLOCKED_MESSAGE, Part, Ticket
from handrail_pydantic_ai.durable.tool_workers import WorkerTools
from handrail_pydantic_ai.durable.worker_state import KEY, worker_state
from handrail_pydantic_ai.other_capabilities import leaves
from handrail_pydantic_ai.sdk_internals import defined_name, override_in_place, without_validation
from handrail_pydantic_ai.tool_names import with_former_names


def intercept(toolset: AbstractToolset[Any]) -> None:
    override_in_place(toolset, for_run=_for_run, call_tool=_call_tool)
    if isinstance(toolset, FunctionToolset):
        override_in_place(toolset, tool_for_tool_def=_tool_for_tool_def)
    else:
        override_in_place(toolset, get_tools=_get_tools)


def with_ticket(ctx: RunContext[Any], ticket: Ticket) -> RunContext[Any]:
    return dataclasses.replace(ctx, metadata={KEY: ticket, 'own': ctx.metadata})


async def _for_run(toolset: AbstractToolset[Any], ctx: RunContext[Any]) -> AbstractToolset[Any]:
    intercept(copy := await type(toolset).for_run(toolset, ctx))
    return copy


async def _get_tools(toolset: AbstractToolset[Any], ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
    """A workflow learns only the definitions of a dynamic toolset's tools, so those must carry any former names."""
    tools = await type(toolset).get_tools(toolset, ctx)
    return with_former_names(tools) if _worker_tools(ctx) else tools


async def _call_tool(toolset: Any, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: Any) -> Any:
    call_tool = functools.partial(type(toolset).call_tool, toolset)
    if KEY not in (metadata := ctx.metadata or {}) or (tools := _worker_tools(ctx)) is None:
        return await call_tool(name, tool_args, ctx, tool)
    if isinstance(toolset, FunctionToolset) and _is_revealed(ctx):  # Give it its validator back.
        tool = type(toolset).tool_for_tool_def(toolset, tool.tool_def, ctx=ctx, original_name=defined_name(tool))
    own = dataclasses.replace(ctx, metadata=metadata['own'])
    return await tools.run(metadata[KEY], call_tool, name, tool_args, own, tool)


def _tool_for_tool_def(toolset: Any, definition: Any, *, ctx: RunContext[Any], **options: Any) -> ToolsetTool[Any]:
    """An activity gets a function tool from here, to validate its arguments or to call it."""
    tool: ToolsetTool[Any] = type(toolset).tool_for_tool_def(toolset, definition, ctx=ctx, **options)
    if _is_revealed(ctx):
        return without_validation(tool)
    if tool.args_validator_func is not None and (tools := _worker_tools(ctx)) is not None:
        return dataclasses.replace(tool, args_validator_func=functools.partial(_validate, tools, tool))
    return tool


async def _validate(tools: WorkerTools, tool: Any, ctx: RunContext[Any], /, **args: Any) -> None:
    """Run an `args_validator`, and redact its objection before that is recorded. The workflow then judges it."""
    try:
        if isawaitable(checking := tool.args_validator_func(ctx, **args)):
            await checking
    except (ModelRetry, ToolFailed) as objection:
        _, run = worker_state(tools.policy, ctx, {'conversation': ctx.conversation_id, 'id': ctx.run_id})
        run.note_renamed({(name := ctx.tool_name or ''): {defined_name(tool), tool.tool_def.name} - {name}})
        outcome = await run.scrub([Part(0, 'notice', objection.message, name, ctx.tool_call_id or '')])
        message = BLOCKED_MESSAGE if outcome.error else str(outcome.edits.get(0, objection.message))
        raise (ModelRetry if isinstance(objection, ModelRetry) else ToolFailed)(message) from None


def _worker_tools(ctx: RunContext[Any]) -> WorkerTools | None:
    """Those of the context's agent, if it has a policy and this code runs in an activity or step."""
    engines: list[Any] = leaves(ctx.agent.root_capability) if ctx.agent else []
    return next((each.tools for each in engines if each.id == 'handrail' and each.is_in_worker), None)


def _is_revealed(ctx: RunContext[Any]) -> bool:
    return 'arguments' in (ctx.metadata or {}).get(KEY, ())
