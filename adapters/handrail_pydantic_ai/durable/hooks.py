"""The capabilities that a run in a workflow has beside the usual ones."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeGuard

from pydantic_ai import AbstractToolset, AgentRunResult, RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapRunHandler
from pydantic_ai.models import ModelRequestContext

from handrail import PolicyError
from handrail.adapter import WorkflowRun
from handrail_pydantic_ai.durable.engine import DurableEngine
from handrail_pydantic_ai.durable.errors import failing_the_workflow, is_ready
from handrail_pydantic_ai.durable.workflow_model import WorkflowModel
from handrail_pydantic_ai.durable.workflow_toolset import WorkflowToolset, runs_in_workflow
from handrail_pydantic_ai.hooks import GuardedRun
from handrail_pydantic_ai.other_capabilities import ALL_OTHERS, OwnCapability
from handrail_pydantic_ai.output_types import declared_formats
from handrail_pydantic_ai.tool_hooks import GuardedToolRun


def with_workflow_hooks(
    own: Sequence[AbstractCapability[Any]], guarded: GuardedRun, run: WorkflowRun, engine: DurableEngine
) -> list[AbstractCapability[Any]]:
    return [_Failures(run), *own, _Tickets(guarded, run, engine)]


class _Failures(OwnCapability):
    """Makes whatever ends the run fail the workflow, where Temporal would otherwise try its task again for ever."""

    def __init__(self, run: WorkflowRun) -> None:
        self._run = run

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position='outermost', wraps=ALL_OTHERS)

    async def on_run_error(self, ctx: RunContext[Any], *, error: BaseException) -> AgentRunResult[Any]:
        if self._is_plain_failure(error):
            raise failing_the_workflow(self._run.recordable(error)) from None
        raise error

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        """The last verdict on the output comes after `on_run_error` has had its turn."""
        try:
            return await handler()
        except Exception as error:
            return await self.on_run_error(ctx, error=error)

    def _is_plain_failure(self, error: BaseException) -> TypeGuard[Exception]:
        return isinstance(error, Exception) and not is_ready(error) and self._run.has_caused(error)


class _Tickets(OwnCapability):
    """Has responses and results judged in the activities or steps in which they arise."""

    def __init__(self, guarded: GuardedRun, run: WorkflowRun, engine: DurableEngine) -> None:
        self._guarded = guarded
        self._run = run
        self._engine = engine

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position='innermost', wrapped_by=ALL_OTHERS)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        policy, responses = self._engine.policy, self._guarded.responses
        if not policy.reviews_output:
            return request_context
        parameters = request_context.model_request_parameters
        if policy.has_typed_guards and not _are_all_declared(ctx, parameters):
            raise PolicyError(
                "A worker cannot parse an output type that is given to one run, so this policy's guards could not "
                "judge the answer before the engine records it. Set the type in the agent's own `output_type`."
            )
        if not isinstance(request_context.model, WorkflowModel):
            request_context.model = WorkflowModel(request_context.model, self._run, responses)
        return request_context

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any] | None:
        if not isinstance(hooks := self._guarded, GuardedToolRun):
            return None
        engine, run = self._engine, self._run
        return toolset.visit_and_replace(
            lambda leaf: WorkflowToolset(leaf, engine, run, hooks, engine.records_calls_of(leaf))
        )

    async def prepare_tools(self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]) -> list[ToolDefinition]:
        """DBOS knows a step by its turn, so the checks that follow tools in workflow code must not race."""
        if not ctx.durability.runs_function_tools_inline:
            return tool_defs
        return [
            dataclasses.replace(tool, sequential=True)
            if runs_in_workflow(tool) and self._run.is_judged_in_worker(tool.name)
            else tool
            for tool in tool_defs
        ]


def _are_all_declared(ctx: RunContext[Any], parameters: Any) -> bool:
    """Whether a worker can parse each answer that a request allows."""
    known = {format.tool for format in declared_formats(ctx, parameters)}
    takes_text = parameters.output_mode in ('text', 'native', 'prompted')
    return known >= {tool.name for tool in parameters.output_tools} and ('' in known or not takes_text)
