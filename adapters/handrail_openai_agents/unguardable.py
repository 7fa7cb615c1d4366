"""Refuses the tools and settings under which part of a policy would not be enforced."""

from collections.abc import Iterable
from typing import Any

from agents import (
    Agent,
    ApplyPatchTool,
    ComputerTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    RunConfig,
    ShellTool,
    Tool,
)

from handrail import Policy, PolicyError
from handrail_openai_agents.scope import WiringError, policy_of
from handrail_openai_agents.sdk_internals import agent_behind
from handrail_openai_agents.tool_names import names_of


def check_tools(tools: Iterable[Tool], policy: Policy) -> None:
    for tool in tools:
        if not policy.hidden.isdisjoint(names_of(tool)):
            continue
        if not isinstance(tool, FunctionTool):
            refuse_unguardable(policy, names_of(tool))
            if _is_to_be_guarded(tool, policy):
                raise WiringError(
                    f'The policy guards every tool, but the SDK has no hook for {type(tool).__name__} {tool.name!r}. '
                    'Put it in `except_tools` or `hidden`, or offer it as a function tool.'
                )
        elif _escapes(agent_behind(tool), policy):
            raise WiringError(
                f'Tool {tool.name!r} runs an agent whose own tools the policy would not guard. '
                'Protect that agent first: protect(agent, policy).as_tool(...).'
            )


def check_config(config: RunConfig, policy: Policy) -> None:
    if config.input_queue is not None and policy.enforces('input'):
        raise WiringError(
            'RunConfig.input_queue sends text to the model where no input guard can see it. '
            'Send each message as a new run, or add it to a paused run with RunState.add_input().'
        )


def refuse_unguardable(policy: Policy, names: Iterable[str]) -> None:
    try:
        policy.refuse_unguardable(names)
    except PolicyError as error:
        raise WiringError(str(error)) from None


def _is_to_be_guarded(tool: Tool, policy: Policy) -> bool:
    """Whether the tool runs in this process, and an enforcing guard applies to it."""
    kinds = FunctionTool, ApplyPatchTool, ComputerTool, CustomTool, LocalShellTool
    is_local = tool.executor is not None if isinstance(tool, ShellTool) else isinstance(tool, kinds)
    return is_local and (policy.enforces('tool_call', tool.name) or policy.enforces('tool_result', tool.name))


def _escapes(agent: Agent[Any] | None, policy: Policy) -> bool:
    """Whether an agent that runs as a tool is unprotected, and may have tools that the policy covers."""
    if agent is None or policy_of(agent) is not None:
        return False
    if agent.mcp_servers or agent.handoffs:
        return bool(policy.hidden) or policy.enforces('tool_call') or policy.enforces('tool_result')
    return any(
        any(map(policy.singles_out, names_of(tool)))
        or not policy.hidden.isdisjoint(names_of(tool))
        or _is_to_be_guarded(tool, policy)
        or (agent_behind(tool) is not agent and _escapes(agent_behind(tool), policy))
        for tool in agent.tools
    )
