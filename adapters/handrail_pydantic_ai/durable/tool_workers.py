"""Runs a tool inside its activity or step: with real values, and with its result guarded before it is recorded."""

import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any, Final

from pydantic_ai import AbstractToolset, ModelRetry, RunContext, ToolFailed, ToolsetTool
from pydantic_ai.messages import ToolReturn

from handrail import GuardrailError, Policy, PolicyError, ToolCallInfo
from handrail.adapter import Refuse, Ticket
from handrail_pydantic_ai.durable.worker_state import KEY, worker_state
from handrail_pydantic_ai.other_capabilities import leaves
from handrail_pydantic_ai.sdk_internals import changed, intercept_calls
from handrail_pydantic_ai.tool_calls import parameters_of
from handrail_pydantic_ai.tool_results import ToolResults

CallTool = Callable[[str, dict[str, Any], RunContext[Any], ToolsetTool[Any]], Awaitable[Any]]

_REPLIES: Final = {'retry': ModelRetry, 'failed': ToolFailed}


class WorkerTools:
    """The worker's side of one policy's tool calls."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def intercept(self, toolset: AbstractToolset[Any]) -> None:
        intercept_calls(toolset, _call_by_ticket, leaves_validation_to_us=_is_revealed)

    async def run(
        self, ticket: Ticket, call_tool: CallTool, name: str, args: dict[str, Any], ctx: RunContext[Any], tool: Any
    ) -> ToolReturn[Any]:
        """The guarded result, sealed with its receipt. A tool's own exception is raised, cleaned, for the engine."""
        state, run = worker_state(self._policy, ctx, ticket)
        call = ToolCallInfo(ticket['tool'], ticket.get('arguments', args), ctx.tool_call_id or '')
        try:
            if 'arguments' in ticket:
                if isinstance(real := await run.reveal(call, parameters_of(ctx, name, tool)), Refuse):
                    raise ToolFailed(real.message)
                args = real.typed
            result = await ToolResults(state).guard(ctx, call, lambda: call_tool(name, args, ctx, tool))
        except (ModelRetry, ToolFailed) as reply:
            form = 'retry' if isinstance(reply, ModelRetry) else 'failed'
            return ToolReturn(reply.message, metadata={KEY: await run.receipt(), 'form': form})
        except Exception as error:
            if error is not run.failure and not isinstance(error, GuardrailError | PolicyError):
                raise
            run.fail(error)  # Raised here, it would have the engine run the tool again.
            result = None
        if isinstance(result, ToolReturn):
            return dataclasses.replace(result, metadata={KEY: await run.receipt(), 'own': result.metadata})
        return ToolReturn(result, metadata={KEY: await run.receipt(), 'form': 'bare'})


def with_ticket(ctx: RunContext[Any], ticket: Ticket) -> RunContext[Any]:
    return dataclasses.replace(ctx, metadata={KEY: ticket, 'own': ctx.metadata})


def unsealed(sealed: Any) -> tuple[dict[str, Any], Any]:
    """The receipt in what `WorkerTools.run` returned, and the result or the exception that the model is to get."""
    if not (isinstance(sealed, ToolReturn) and isinstance(sealed.metadata, dict) and KEY in sealed.metadata):
        raise changed('how a worker runs a tool')
    receipt, form = sealed.metadata[KEY], sealed.metadata.get('form')
    if form is None:
        return receipt, dataclasses.replace(sealed, metadata=sealed.metadata['own'])
    return receipt, sealed.return_value if form == 'bare' else _REPLIES[form](str(sealed.return_value))


async def _call_by_ticket(call_tool: CallTool, name: str, args: dict[str, Any], ctx: RunContext[Any], tool: Any) -> Any:
    """Agents may share a toolset, so the context says whose policy applies, if any does."""
    if ctx.metadata is None or KEY not in ctx.metadata or ctx.agent is None:
        return await call_tool(name, args, ctx, tool)
    [tools] = (each.tools for each in leaves(ctx.agent.root_capability) if each.id == 'handrail')  # type: ignore[attr-defined]
    own = dataclasses.replace(ctx, metadata=ctx.metadata['own'])
    return await tools.run(ctx.metadata[KEY], call_tool, name, args, own, tool)


def _is_revealed(ctx: RunContext[Any]) -> bool:
    return 'arguments' in (ctx.metadata or {}).get(KEY, ())
