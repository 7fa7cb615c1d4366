"""Refusing set-ups in which part of a policy would not be enforced."""

from collections.abc import Iterable
from typing import Any

from agents import (
    Agent,
    ApplyPatchTool,
    ComputerTool,
    CustomTool,
    FunctionTool,
    Handoff,
    HostedMCPTool,
    LocalShellTool,
    ShellTool,
    Tool,
)

from handrail import Policy, PolicyError
from handrail_openai_agents.nested import unprotected_agent_in
from handrail_openai_agents.scope import WiringError, policy_of


def names_of(tool: Tool) -> set[str]:
    """Every name by which a policy may mean this tool."""
    if isinstance(tool, FunctionTool):
        return {tool.name, tool.qualified_name}
    if isinstance(tool, HostedMCPTool):
        allowed: Any = tool.tool_config.get('allowed_tools') or ()
        remote = allowed.get('tool_names', ()) if isinstance(allowed, dict) else allowed
        return {tool.name, tool.tool_config['server_label'], *remote}
    return {tool.name, 'computer'} if isinstance(tool, ComputerTool) else {tool.name}


def handoff_name(entry: Any) -> str:
    return entry.tool_name if isinstance(entry, Handoff) else Handoff.default_tool_name(entry)


def check_tools(tools: Iterable[Tool], policy: Policy) -> None:
    for tool in tools:
        if (names := names_of(tool)) & policy.hidden:
            continue
        if not isinstance(tool, FunctionTool):
            _refuse_unguardable(policy, names)
            if _runs_here(tool) and _enforces(policy, tool.name):
                raise WiringError(
                    f'The policy guards every tool, but the SDK has no hook for {type(tool).__name__} {tool.name!r}. '
                    'List the guarded tools in `tools=`, put this one in `hidden`, or offer it as a function tool.'
                )
        elif len(names & policy.mentioned) > 1:
            raise WiringError(f'The policy names one tool as {tool.name!r} and {tool.qualified_name!r}. Choose one.')
        elif (inner := unprotected_agent_in(tool)) is not None and _needs_protection(inner, policy):
            raise WiringError(
                f'Tool {tool.name!r} runs an agent whose own tools the policy would not guard. '
                'Protect that agent first: protect(agent, policy).as_tool(...).'
            )


def check_handoffs(first: Agent[Any], policy: Policy) -> None:
    """The graph may have been changed since `protect` made it."""
    seen, waiting = {id(first)}, [first]
    while waiting:
        for entry in waiting.pop().handoffs:
            target: Any = getattr(entry, 'handrail_target', entry)
            if policy_of(target) is not policy or (policy.mentioned and _is_named(entry, policy)):
                raise WiringError(
                    f'Handoff {handoff_name(entry)!r} is not under the policy. '
                    'Add every handoff first, and call protect() last.'
                )
            if id(target) not in seen:
                seen.add(id(target))
                waiting.append(target)


def _is_named(entry: Any, policy: Policy) -> bool:
    return handoff_name(entry) in policy.hidden | policy.named


def _refuse_unguardable(policy: Policy, names: Iterable[str]) -> None:
    try:
        policy.refuse_unguardable(names)
    except PolicyError as error:
        raise WiringError(str(error)) from None


def _runs_here(tool: Tool) -> bool:
    if isinstance(tool, ShellTool):
        return tool.executor is not None
    return isinstance(tool, ApplyPatchTool | ComputerTool | CustomTool | LocalShellTool)


def _enforces(policy: Policy, name: str) -> bool:
    return policy.enforces('tool_call', name) or policy.enforces('tool_result', name)


def _needs_protection(agent: Any, policy: Policy) -> bool:
    if not isinstance(agent, Agent) or agent.mcp_servers or agent.handoffs:
        return bool(policy.hidden) or policy.enforces('tool_call') or policy.enforces('tool_result')
    for tool in agent.tools:
        if names_of(tool) & (policy.hidden | policy.named):
            return True
        if (isinstance(tool, FunctionTool) or _runs_here(tool)) and _enforces(policy, tool.name):
            return True
        inner = unprotected_agent_in(tool) if isinstance(tool, FunctionTool) else None
        if inner is not None and inner is not agent and _needs_protection(inner, policy):
            return True
    return False
