"""The names by which a policy may mean an agent's tools and handoffs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from agents import (
    Agent,
    ComputerTool,
    FunctionTool,
    Handoff,
    HostedMCPTool,
    Tool,
)

from handrail import Policy
from handrail.adapter import Run
from handrail_openai_agents.sdk_internals import agent_behind, handoff_target, name_at_server
from handrail_responses.items import tool_name


def names_of(tool: Tool) -> set[str]:
    """Every name by which a policy may mean this tool."""
    if isinstance(tool, FunctionTool):
        return {tool.name, tool.qualified_name}
    if isinstance(tool, HostedMCPTool):
        allowed: Any = tool.tool_config.get('allowed_tools') or ()
        remote = allowed.get('tool_names', ()) if isinstance(allowed, dict) else allowed
        return {tool.name, tool.tool_config['server_label'], *remote}
    return {tool.name, 'computer'} if isinstance(tool, ComputerTool) else {tool.name}


def name_for_guards(tool: FunctionTool, policy: Policy) -> str:
    return tool_name(tool.name, tool.qualified_name.removesuffix(tool.name).removesuffix('.'), policy.mentioned)


def former_names(tools: Iterable[Tool], policy: Policy) -> dict[str, set[str]]:
    """Each function tool's name, with those that it has without its namespace or its server's prefix."""
    named = ((name_for_guards(tool, policy), tool) for tool in tools if isinstance(tool, FunctionTool))
    return {name: {tool.name, name_at_server(tool) or name} - {name} for name, tool in named}


def is_hidden(tool: Tool, policy: Policy, run: Run) -> bool:
    return bool(policy.hidden) and any(run.tool(name).is_hidden for name in names_of(tool))


def handoff_name(entry: Any) -> str:
    return entry.tool_name if isinstance(entry, Handoff) else Handoff.default_tool_name(entry)


def names_offered(agent: Agent[Any], tools: Sequence[Tool]) -> list[str]:
    """The names of these tools and of the agent's handoffs. One that function tools share is there for each."""
    functions = {tool.qualified_name: tool for tool in tools if isinstance(tool, FunctionTool)}
    others = set(map(handoff_name, agent.handoffs)).union(
        *(names_of(t) for t in tools if not isinstance(t, FunctionTool))
    )
    return [*others, *(name for tool in functions.values() for name in names_of(tool))]


def names_defined(agents: Iterable[Agent[Any]]) -> Iterator[str]:
    """The names of all tools and handoffs, enabled or not, of these agents and of any that they lead to."""
    pending, seen = list(agents), set()
    while pending:
        if id(agent := pending.pop()) not in seen:
            seen.add(id(agent))
            yield from names_offered(agent, agent.tools)
            targets = (handoff_target(entry) if isinstance(entry, Handoff) else entry for entry in agent.handoffs)
            pending += filter(None, [*targets, *map(agent_behind, agent.tools)])
