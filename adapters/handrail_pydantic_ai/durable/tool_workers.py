"""Runs a tool inside its activity or step: with real values, and with its result guarded before it is recorded."""

import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any, Final

from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolFailed, ToolsetTool
from pydantic_ai.messages import ToolReturn

from handrail import GuardrailError, Policy, PolicyError, ToolCallInfo
from handrail.adapter import Refuse, Ticket
from handrail_pydantic_ai.durable.worker_state import KEY, worker_state
from handrail_pydantic_ai.sdk_internals import changed
from handrail_pydantic_ai.tool_calls import parameters_of
from handrail_pydantic_ai.tool_results import ToolResults

CallTool = Callable[[str, dict[str, Any], RunContext[Any], ToolsetTool[Any]], Awaitable[Any]]

_REPLIES: Final = {'retry': ModelRetry, 'failed': ToolFailed}


class WorkerTools:
    """The worker's side of one policy's tool calls."""

    def __init__(self, policy: Policy, like_original: Callable[[Exception, Exception], Exception]) -> None:
        self.policy = policy
        self._like_original = like_original

    async def run(
        self, ticket: Ticket, call_tool: CallTool, name: str, args: dict[str, Any], ctx: RunContext[Any], tool: Any
    ) -> ToolReturn[Any]:
        """The guarded result, sealed with its receipt. A tool's own exception is raised, cleaned, for the engine."""
        state, run = worker_state(self.policy, ctx, ticket)
        call = ToolCallInfo(ticket['tool'], ticket.get('arguments', args), ctx.tool_call_id or '')
        raised: list[Exception] = []

        async def call_the_tool() -> Any:
            try:
                return await call_tool(name, args, ctx, tool)
            except Exception as error:
                raised.append(error)
                raise

        try:
            if 'arguments' in ticket:
                if isinstance(real := await run.reveal(call, parameters_of(ctx, name, tool)), Refuse):
                    raise ToolFailed(real.message)
                args = real.typed
            result = await ToolResults(state).guard(ctx, call, call_the_tool)
        except (ModelRetry, ToolFailed) as reply:
            form = 'retry' if isinstance(reply, ModelRetry) else 'failed'
            return ToolReturn(reply.message, metadata={KEY: await run.receipt(), 'form': form})
        except (ApprovalRequired, CallDeferred) as pause:
            pause.metadata = await run.mask(pause.metadata)
            raise
        except Exception as error:
            if error is not run.failure and not isinstance(error, GuardrailError | PolicyError):
                if raised and error is not raised[0]:
                    raise self._like_original(error, raised[0]) from None
                raise
            run.fail(error)  # Raised here, it would have the engine run the tool again.
            result = None
        if isinstance(result, ToolReturn):
            own = await run.mask(result.metadata)
            return dataclasses.replace(result, metadata={KEY: await run.receipt(), 'own': own})
        return ToolReturn(result, metadata={KEY: await run.receipt(), 'form': 'bare'})


def unsealed(sealed: Any) -> tuple[dict[str, Any], Any]:
    """The receipt in what `WorkerTools.run` returned, and the result or the exception that the model is to get."""
    if not (isinstance(sealed, ToolReturn) and isinstance(sealed.metadata, dict) and KEY in sealed.metadata):
        raise changed('how a worker runs a tool')
    receipt, form = sealed.metadata[KEY], sealed.metadata.get('form')
    if form is None:
        return receipt, dataclasses.replace(sealed, metadata=sealed.metadata['own'])
    return receipt, sealed.return_value if form == 'bare' else _REPLIES[form](str(sealed.return_value))
