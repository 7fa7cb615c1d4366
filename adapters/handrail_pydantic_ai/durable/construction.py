"""Binds a policy to an agent's durable engine, and refuses what could not be guarded there."""

from inspect import isroutine
from typing import Any

from pydantic_ai import FunctionToolset, TextOutput
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.durable_exec import BaseDurabilityCapability, DurabilityEngineSpec

from handrail import Policy, PolicyError
from handrail.adapter import prepare_for_workflows
from handrail_pydantic_ai.durable.engine import DurableEngine
from handrail_pydantic_ai.durable.workflow_toolset import (
    refuse_child_workflow,
    refuse_reveal_in_workflow,
    runs_in_workflow,
)
from handrail_pydantic_ai.other_capabilities import leaves
from handrail_pydantic_ai.output_types import declared_types
from handrail_pydantic_ai.tool_names import own_toolsets


def is_supported(spec: DurabilityEngineSpec) -> bool:
    return spec.engine_name in ('Temporal', 'DBOS')


def bind_to_engine(policy: Policy, agent: AbstractAgent[Any, Any], spec: DurabilityEngineSpec) -> DurableEngine:
    """The capability that does the policy's checks in workers. Raises `PolicyError`."""
    prepare_for_workflows(policy.plan)
    _refuse_output_functions(policy, agent)
    _refuse_unguardable_tools(policy, agent)
    if spec.engine_name == 'DBOS':
        from handrail_pydantic_ai.durable.dbos import DBOSEngine

        return DBOSEngine(policy)
    from handrail_pydantic_ai.durable.temporal import TemporalEngine

    _refuse_tools_of_wrappers(policy, agent)
    return TemporalEngine(policy)


def _refuse_output_functions(policy: Policy, agent: AbstractAgent[Any, Any]) -> None:
    if policy.has_typed_guards and any(isroutine(t) or isinstance(t, TextOutput) for t in declared_types(agent)):
        raise PolicyError(
            "An output function runs in workflow code, so the engine would record the model's answer before a guard "
            'for its result could judge it. Give the agent an output type, and call the function on the output.'
        )


def _refuse_unguardable_tools(policy: Policy, agent: AbstractAgent[Any, Any]) -> None:
    """Refuse now what `WorkflowToolset` would refuse at the call."""
    for toolset in own_toolsets(*agent.toolsets):
        for name, tool in toolset.tools.items() if isinstance(toolset, FunctionToolset) else ():
            if policy.enforces('tool_result', name):
                refuse_child_workflow(name, tool.metadata, tool.function)
            if policy.reveals(name) and runs_in_workflow(tool):
                refuse_reveal_in_workflow(name)


def _refuse_tools_of_wrappers(policy: Policy, agent: AbstractAgent[Any, Any]) -> None:
    """Temporal runs a toolset that a capability's wrapper adds in activities, out of reach of any inner wrapper."""
    for capability in leaves(agent.root_capability):
        if isinstance(capability, BaseDurabilityCapability):
            continue
        added = capability.get_wrapper_toolset(FunctionToolset())
        for toolset in own_toolsets(added) if added else ():
            names = toolset.tools if isinstance(toolset, FunctionToolset) else [None]
            if toolset.id is not None and any(policy.enforces('tool_result', name) for name in names):
                raise PolicyError(
                    f'{type(capability).__name__} adds toolset {toolset.id!r} from a wrapper, so Temporal would record '
                    "its raw results. List the toolset in the agent's `toolsets`, or its tools in `except_tools`."
                )
