"""DBOS: checks run as steps. So does a guarded function tool, which the SDK would leave in workflow code."""

import copy
import dataclasses
import functools
from collections.abc import Awaitable, Callable
from typing import Any, cast

from dbos import DBOS, StepOptions
from dbos import error as dbos_errors
from pydantic_ai import AbstractToolset, RunContext, RunUsage, ToolsetTool

from handrail import PolicyError
from handrail.adapter import Parameters, Ticket
from handrail_pydantic_ai.durable.engine import DurableEngine, RunInStep
from handrail_pydantic_ai.sdk_internals import dbos_step_options, enqueue_in_call_order, function_of, has_recorded_calls
from handrail_pydantic_ai.tool_calls import parameters_of


class DBOSEngine(DurableEngine):
    @property
    def is_in_worker(self) -> bool:
        return DBOS.step_id is not None

    def records_calls_of(self, toolset: AbstractToolset[Any]) -> bool:
        return has_recorded_calls(toolset)

    def step_for(self, tool: ToolsetTool[Any]) -> RunInStep:
        """A step inside a step is a plain call, so a tool that is itself a step records no raw result."""
        options = {**_step_options_of(function_of(tool)), 'name': f'handrail.tool.{tool.tool_def.name}'}
        return functools.partial(_run_tool, cast(StepOptions, options))

    async def send(self, ticket: Ticket, value: Any, native: Any) -> dict[str, Any]:
        parameters = parameters_of(native, ticket['tool']) if ticket['job'] == 'call' else Parameters()
        # With the call's id in the name, DBOS raises if a replay should ever meet two checks in another order.
        name = '.'.join(['handrail', ticket['job'].replace(' ', '_'), *filter(None, [ticket.get('call id')])])
        receipt: dict[str, Any] = await _run_step(
            {'name': name}, lambda: self.perform(native, ticket, value, parameters)
        )
        return receipt


async def _run_step(options: StepOptions, work: Callable[[], Awaitable[Any]]) -> Any:
    async def step() -> Any:
        return await work()

    return await DBOS.run_step_async(options, step)


async def _run_tool(
    options: StepOptions, call: Callable[[RunContext[Any]], Awaitable[Any]], ctx: RunContext[Any]
) -> Any:
    """Run a tool in a step. What it enqueues and uses is recorded with its result, as a replay does not run it."""

    async def step() -> tuple[Any, list[Any], RunUsage]:
        own = dataclasses.replace(ctx, pending_messages=[], usage=copy.copy(ctx.usage))
        usage_before = copy.copy(own.usage)
        try:
            return await call(own), list(own.pending_messages or ()), own.usage - usage_before
        except dbos_errors.DBOSException as misuse:
            if type(misuse) is not dbos_errors.DBOSException:
                raise
            raise PolicyError(
                f'Tool {ctx.tool_name!r} runs as one step, since its results are guarded, and DBOS says: {misuse} '
                'To keep it in workflow code, give it durable=False.'
            ) from None

    result, enqueued, usage = await _run_step(options, step)
    enqueue_in_call_order(ctx, enqueued)
    ctx.usage.incr(usage)
    return result


@functools.lru_cache(maxsize=1024)
def _step_options_of(function: Callable[..., Any] | None) -> dict[str, Any]:
    """The retries and the timeout of a function that is a step."""
    return {name: value for name, value in dbos_step_options(function).items() if name in StepOptions.__annotations__}
