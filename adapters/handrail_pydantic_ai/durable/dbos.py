"""DBOS: checks run as steps. So does a guarded function tool, which the SDK would leave in workflow code."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, cast

from dbos import DBOS, StepOptions
from pydantic_ai import AbstractToolset, ToolsetTool

from handrail.adapter import Parameters, Ticket
from handrail_pydantic_ai.durable.engine import DurableEngine
from handrail_pydantic_ai.sdk_internals import function_of, has_recorded_calls
from handrail_pydantic_ai.tool_calls import parameters_of


class DBOSEngine(DurableEngine):
    @property
    def is_in_worker(self) -> bool:
        return DBOS.step_id is not None

    def records_calls_of(self, toolset: AbstractToolset[Any]) -> bool:
        return has_recorded_calls(toolset)

    def step_for(self, tool: ToolsetTool[Any]) -> Callable[[Callable[[], Awaitable[Any]]], Awaitable[Any]]:
        """A step inside a step is a plain call, so a tool that is itself a step records no raw result."""
        options = {**_step_options_of(function_of(tool)), 'name': f'handrail.tool.{tool.tool_def.name}'}
        return functools.partial(_run_step, cast(StepOptions, options))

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


@functools.lru_cache(maxsize=1024)
def _step_options_of(function: Callable[..., Any] | None) -> dict[str, Any]:
    """The retries and the timeout of a function under `@DBOS.step`, which keeps them in its wrapper's closure."""
    while function is not None:
        if inspect.isfunction(function) and function.__code__.co_qualname.startswith('decorate_step.'):
            given = inspect.getclosurevars(function).nonlocals
            return {name: given[name] for name in StepOptions.__annotations__ if name in given}
        function = getattr(function, '__wrapped__', None)
    return {}
