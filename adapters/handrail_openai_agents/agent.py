"""Guarded copies of agents."""

import copy
import dataclasses
import inspect
from collections.abc import Iterable
from typing import Any, ClassVar, Final, TypeVar, cast

from agents import Agent, FunctionTool, Handoff, RunContextWrapper, Tool, handoff

from handrail import Policy, PolicyError, Stage
from handrail_openai_agents.answers import is_unchanged
from handrail_openai_agents.endings import ToolEnding
from handrail_openai_agents.model import guard_model, needs_model_seam
from handrail_openai_agents.nested import as_guarded_tool
from handrail_openai_agents.scope import WiringError, policy_of, scope_for
from handrail_openai_agents.tools import guard_tool
from handrail_openai_agents.wiring import check_tools, handoff_name, names_of

AgentT = TypeVar('AgentT', bound=Agent[Any])

_AFTER_INPUT: Final[tuple[Stage, ...]] = ('tool_call', 'tool_result', 'output')


def protect(agent: AgentT, policy: Policy, *, agents: Iterable[Agent[Any]] = ()) -> AgentT:
    """A guarded copy of `agent` and of every agent that it can hand off to, for `GuardedRunner`.

    A `handoff()` object does not tell which agent it leads to: list those agents in `agents`.
    """
    if not isinstance(agent, Agent):
        raise PolicyError(f'protect takes an Agent of the OpenAI Agents SDK first, not {type(agent).__name__}.')
    if not isinstance(policy, Policy):
        raise PolicyError(f'protect takes a Policy, not {type(policy).__name__}. Wrap guardrails in Policy(...).')
    listed: list[Agent[Any]] = [agent, *agents]
    graph = _Graph(policy, list(listed))
    first, *_ = map(graph.copy_of, listed)  # All of them: a hand-built `Handoff` may choose among several.
    return cast(AgentT, first)


class _Protected(Agent[Any]):
    """Mixed into an agent's own class, so that `clone()` and later assignments stay protected."""

    handrail_policy: ClassVar[Policy]
    handrail_hidden_handoffs: ClassVar[set[str]]
    _ready: list[Tool] | None = None
    """The agent's tools, once a step has found that they need neither discovery nor guarding."""

    def __setattr__(self, name: str, value: Any) -> None:
        policy = self.handrail_policy
        if name == 'model' and needs_model_seam(policy):
            value = guard_model(value)
        elif name == 'tool_use_behavior' and value != 'run_llm_again' and any(map(policy.covers, _AFTER_INPUT)):
            value = ToolEnding(value.behavior if isinstance(value, ToolEnding) else value, policy)
            self._ready = None
        super().__setattr__(name, value)

    async def get_system_prompt(self, run_context: RunContextWrapper[Any]) -> str | None:
        # Every model call starts here. `get_all_tools` cannot refuse: loading a saved state calls it too.
        scope = scope_for(self.handrail_policy, run_context)
        scope.instructions = await super().get_system_prompt(run_context)
        scope.awaits_model = True
        return scope.instructions

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        policy = self.handrail_policy
        if self._ready is not None and is_unchanged(self.tools, self._ready) and _has_fixed_tools(self):
            offered = tools = list(self._ready)
        else:
            tools = await super().get_all_tools(run_context)
            offered = _guard_tools(self, tools)
            is_stock = type(self).__bases__ == (_Protected,)  # A subclass may choose its tools in any way.
            self._ready = list(offered) if is_stock and is_unchanged(offered, self.tools) else None
        if policy.hidden:
            offered = [tool for tool in offered if not names_of(tool) & policy.hidden]
        try:
            scope = scope_for(policy, run_context)
        except WiringError:
            return offered
        scope.agent, scope.tools = self, offered
        if policy.mentioned:
            scope.owner.run.offer(self.handrail_hidden_handoffs.union(*map(names_of, tools)))
        return offered

    def as_tool(self, *args: Any, **options: Any) -> FunctionTool:
        as_tool = super().as_tool
        options = inspect.signature(as_tool).bind(*args, **options).arguments
        return as_guarded_tool(self, self.handrail_policy, as_tool, options)


def _has_fixed_tools(agent: Agent[Any]) -> bool:
    is_discovering = agent.mcp_servers or agent.mcp_config
    return not is_discovering and all(getattr(tool, 'is_enabled', True) is True for tool in agent.tools)


def _guard_tools(agent: _Protected, tools: list[Tool]) -> list[Tool]:
    policy, ending = agent.handrail_policy, agent.tool_use_behavior
    check_tools(tools, policy)
    return [
        guard_tool(tool, policy, may_answer=isinstance(ending, ToolEnding) and ending.stops_at(*names_of(tool)))
        if isinstance(tool, FunctionTool)
        else tool
        for tool in tools
    ]


class _Graph:
    """Copies each agent of a handoff graph once, so that cycles close on the copies."""

    def __init__(self, policy: Policy, listed: list[Agent[Any]]) -> None:
        self._policy = policy
        self._copies: dict[int, Agent[Any]] = {}
        self._classes: dict[type, type] = {}
        self._hidden: set[str] = set()
        self._originals = {id(agent): agent for agent in listed}
        for agent in listed:
            found = {id(entry): entry for entry in agent.handoffs if isinstance(entry, Agent)}
            listed += [entry for key, entry in found.items() if key not in self._originals]
            self._originals |= found

    def copy_of(self, agent: Agent[Any]) -> Agent[Any]:
        if id(agent) in self._copies:
            return self._copies[id(agent)]
        policy = self._policy
        if policy_of(agent) not in (None, policy):
            raise PolicyError(
                f'Agent {agent.name!r} is already protected by another policy. '
                'Protect the original agent with one policy: Policy(*first.guardrails, *second.guardrails).'
            )
        # Not rebuilt field by field, which would freeze the default settings of its model.
        guarded = self._copies[id(agent)] = cast(_Protected, copy.copy(agent))
        if policy_of(agent) is None:
            guarded.__class__ = self._class_for(type(agent))
        guarded.model, guarded.tool_use_behavior = agent.model, agent.tool_use_behavior
        guarded.tools = _guard_tools(guarded, agent.tools)
        names = [handoff_name(entry) for entry in agent.handoffs]
        policy.refuse_unguardable(names)
        guarded.handrail_hidden_handoffs.update(policy.hidden.intersection(names))
        guarded.handoffs = [self._handoff(e) for e in agent.handoffs if handoff_name(e) not in policy.hidden]
        return guarded

    def _class_for(self, cls: type) -> type:
        if cls not in self._classes:
            bases = (_Protected,) if cls is Agent else (_Protected, cls)
            members = {'handrail_policy': self._policy, 'handrail_hidden_handoffs': self._hidden}
            self._classes[cls] = type(cls.__name__, bases, members)
        return self._classes[cls]

    def _handoff(self, entry: Any) -> Any:
        if not isinstance(entry, Handoff):
            return self.copy_of(entry)
        target = self.copy_of(self._target_of(entry))

        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Any:
            chosen = await entry.on_invoke_handoff(context, arguments)
            return self._copies.get(id(chosen), chosen)  # The run refuses one that was not listed.

        rebuilt: Any = copy.copy(entry)
        rebuilt.on_invoke_handoff, rebuilt.handrail_target = invoke, target
        # A saved state finds its agents through a link that only `handoff()` makes. The old one leads to the original.
        linked = handoff(target)
        for field in dataclasses.fields(Handoff):
            if not field.init:
                setattr(rebuilt, field.name, getattr(linked, field.name))
        return rebuilt

    def _target_of(self, entry: Handoff[Any, Any]) -> Agent[Any]:
        known: Agent[Any] | None = getattr(entry, 'handrail_target', None)
        found = [known] if known else [agent for agent in self._originals.values() if agent.name == entry.agent_name]
        if len(found) == 1:
            return found[0]
        if found:
            raise PolicyError(f'Several agents are named {entry.agent_name!r}. Give each a name of its own.')
        raise PolicyError(
            f'Handoff {entry.tool_name!r} leads to agent {entry.agent_name!r}, which would run unprotected. '
            'List it: protect(agent, policy, agents=[...]).'
        )
