"""Temporal: checks run as activities, and workflow code runs in a sandbox."""

from contextlib import AbstractContextManager
from typing import Any, Final

from pydantic import TypeAdapter
from pydantic_ai import AbstractToolset, FunctionToolset, RunContext, ToolDefinition, ToolsetTool
from pydantic_ai.capabilities import durable_operation
from pydantic_ai.messages import ToolReturn, ToolReturnContent
from temporalio import activity, workflow
from temporalio.exceptions import ApplicationError
from temporalio.worker.workflow_sandbox import SandboxRestrictions

from handrail import Policy
from handrail.adapter import Parameters, Ticket
from handrail_pydantic_ai.durable.engine import DurableEngine
from handrail_pydantic_ai.output_types import declared_types
from handrail_pydantic_ai.sdk_internals import defined_name, has_recorded_calls, layers_of
from handrail_pydantic_ai.tool_calls import parameters_of
from handrail_pydantic_ai.tool_names import own_toolsets

_CONTENT: Final[TypeAdapter[Any]] = TypeAdapter(ToolReturnContent)
_TOOL_RETURN: Final[TypeAdapter[Any]] = TypeAdapter(ToolReturn)


class TemporalEngine(DurableEngine):
    room_for_history = 64_000  # The calls of one response share a message to the server, of at most 4 MB.

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        # The sandbox would import Handrail again for each workflow, and compile its rules again. A worker copies this
        # set when it is built, which is after its agents.
        SandboxRestrictions.default.passthrough_modules.update(
            ['handrail', 'handrail_detectors', 'handrail_pydantic_ai']
        )

    def like_original(self, cleaned: Exception, original: Exception) -> Exception:
        if not isinstance(original, ApplicationError):
            return (
                cleaned
                if type(cleaned) is type(original)
                else ApplicationError(str(cleaned), type=type(original).__name__)
            )
        retries = {'non_retryable': original.non_retryable, 'next_retry_delay': original.next_retry_delay}
        message = str(cleaned).removeprefix(f'{original.type}: ')
        return ApplicationError(message, type=original.type, category=original.category, **retries)  # type: ignore[arg-type]

    @property
    def is_replaying(self) -> bool:
        return workflow.unsafe.is_replaying()

    def running_guards(self) -> AbstractContextManager[object]:
        return workflow.unsafe.imports_passed_through()  # Detectors import some of their libraries on first use.

    @property
    def is_in_worker(self) -> bool:
        return activity.in_activity()

    def records_calls_of(self, toolset: AbstractToolset[Any]) -> bool:
        return isinstance(toolset, FunctionToolset) or has_recorded_calls(toolset)

    def step_for(self, tool: ToolsetTool[Any]) -> None:
        return None

    async def send(self, ticket: Ticket, value: Any, native: Any) -> dict[str, Any]:
        ticket = ticket | {'type': type(value).__name__}
        if ticket['job'] == 'call' and (tool := (native.tool_manager.tools or {}).get(ticket['tool'])):
            *_, innermost = layers_of(tool)
            definition = tool.tool_def
            ticket['found at'] = [definition.toolset_id, defined_name(innermost), definition.parameters_json_schema]
        receipt: dict[str, Any] = await self.check(native, ticket, value)
        if 'value' in receipt:
            receipt['value'] = _from_json(native, receipt['value'], receipt['type'])
        return receipt

    @durable_operation(name='check')
    async def check(self, ctx: RunContext[Any], ticket: dict[str, Any], value: Any) -> dict[str, Any]:
        """The activity."""
        parameters = _parameters_at(ctx, *ticket['found at']) if 'found at' in ticket else Parameters()
        receipt = await self.perform(ctx, ticket, _from_json(ctx, value, ticket['type']), parameters)
        return receipt | {'type': type(receipt.get('value')).__name__}


def _from_json(ctx: RunContext[Any], data: Any, type_name: str) -> Any:
    """A value that has crossed as JSON, in its own type if that is the SDK's or one of the agent's output types."""
    if type_name == 'ToolReturn':
        return _TOOL_RETURN.validate_python(data)
    if type_name != type(data).__name__:
        for declared in declared_types(ctx.agent):
            if getattr(declared, '__name__', None) == type_name:
                return TypeAdapter(declared).validate_python(data, by_name=True)
    return _CONTENT.validate_python(data)


def _parameters_at(ctx: RunContext[Any], toolset_id: str | None, name: str, schema: dict[str, Any]) -> Parameters:
    """A function tool's own validation. The workflow validates no other kind of tool either."""
    for toolset in own_toolsets(*ctx.agent.toolsets) if ctx.agent else ():
        if isinstance(toolset, FunctionToolset) and toolset.id == toolset_id and name in toolset.tools:
            definition = ToolDefinition(name=name, parameters_json_schema=schema)
            return parameters_of(ctx, name, toolset.tool_for_tool_def(definition, ctx=ctx))
    return Parameters(schema=schema)
