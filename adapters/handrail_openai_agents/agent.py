"""Guarded copies of agents."""

import copy
import dataclasses
import inspect
from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar, cast

from agents import Agent, FunctionTool, Handoff, RunContextWrapper, Tool, handoff

from handrail import Policy, PolicyError
from handrail_openai_agents.endings import ToolEnding
from handrail_openai_agents.model import guard_model, needs_model_seam
from handrail_openai_agents.nested import as_guarded_tool
from handrail_openai_agents.scope import CURRENT, WiringError, policy_of, scope_for
from handrail_openai_agents.tools import guard_tool
from handrail_openai_agents.wiring import check_tools, handoff_name, names_of

AgentT = TypeVar('AgentT', bound=Agent[Any])


def protect(agent: AgentT, policy: Policy, *, agents: Iterable[Agent[Any]] = ()) -> AgentT:
    """A guarded copy of `agent` and of every agent that it can hand off to, for `GuardedRunner`.

    A `handoff()` object does not tell which agent it leads to: list those agents in `agents`.
    """
    if not isinstance(agent, Agent):
        raise PolicyError(f'protect takes an Agent of the OpenAI Agents SDK first, not {type(agent).__name__}.')
    if not isinstance(policy, Policy):
        raise PolicyError(f'protect takes a Policy, not {type(policy).__name__}. Wrap guardrails in Policy(...).')
    return cast(AgentT, _Graph(policy, [agent, *agents]).copy_of(agent))


class _Protected(Agent[Any]):
    """Mixed into an agent's own class, so that `clone()` and later assignments stay protected."""

    handrail_policy: ClassVar[Policy]

    def __setattr__(self, name: str, value: Any) -> None:
        policy = self.handrail_policy
        if name == 'model' and needs_model_seam(policy):
            value = guard_model(value)
        elif name == 'tool_use_behavior' and policy.covers('output') and value != 'run_llm_again':
            value = ToolEnding(value.behavior if isinstance(value, ToolEnding) else value, policy)
        super().__setattr__(name, value)

    async def get_system_prompt(self, run_context: RunContextWrapper[Any]) -> str | None:
        # Every model call starts here. `get_all_tools` cannot refuse: loading a saved state calls it too.
        scope_for(self.handrail_policy, run_context).awaits_model = True
        return await super().get_system_prompt(run_context)

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        policy, tools = self.handrail_policy, await super().get_all_tools(run_context)
        offered = self.guard_tools(tools)
        if policy.hidden:
            offered = [tool for tool in offered if not names_of(tool) & policy.hidden]
        if CURRENT.get() is not None:
            try:
                scope = scope_for(policy, run_context)
            except WiringError:  # Another run's tool is loading a state.
                return offered
            scope.agent, scope.tools = self, offered
            if policy.names_tools:
                scope.run.offer(
                    [*(name for tool in tools for name in names_of(tool)), *map(handoff_name, self.handoffs)]
                )
        return offered

    def guard_tools(self, tools: list[Tool]) -> list[Tool]:
        policy, ending = self.handrail_policy, self.tool_use_behavior
        check_tools(tools, policy)
        return [
            guard_tool(tool, policy, may_answer=isinstance(ending, ToolEnding) and ending.stops_at(*names_of(tool)))
            if isinstance(tool, FunctionTool)
            else tool
            for tool in tools
        ]

    def as_tool(self, *args: Any, **options: Any) -> FunctionTool:
        as_tool = super().as_tool
        options = inspect.signature(as_tool).bind(*args, **options).arguments
        return as_guarded_tool(self, self.handrail_policy, as_tool, options)


class _Graph:
    """Copies each agent of a handoff graph once, so that cycles close on the copies."""

    def __init__(self, policy: Policy, named: list[Agent[Any]]) -> None:
        self._policy = policy
        self._named = named
        self._copies: dict[int, Agent[Any]] = {}
        self._classes: dict[type, type] = {}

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
        guarded.tools = guarded.guard_tools(agent.tools)
        policy.refuse_unguardable(map(handoff_name, agent.handoffs))
        guarded.handoffs = [self._handoff(entry) for entry in agent.handoffs]
        return guarded

    def _class_for(self, cls: type) -> type:
        if cls not in self._classes:
            bases = (_Protected,) if cls is Agent else (_Protected, cls)
            self._classes[cls] = type(cls.__name__, bases, {'handrail_policy': self._policy})
        return self._classes[cls]

    def _handoff(self, entry: Any) -> Any:
        is_hidden = handoff_name(entry) in self._policy.hidden
        if not isinstance(entry, Handoff):
            if not is_hidden:
                return self.copy_of(entry)
            self._named.append(entry)
            entry = handoff(entry)
        target = self.copy_of(self._target_of(entry))
        # Made by `handoff()`, since a saved state finds its agents through a link that only that function sets.
        rebuilt = handoff(target)
        for field in dataclasses.fields(Handoff):
            if not field.name.startswith('_'):
                setattr(rebuilt, field.name, getattr(entry, field.name))

        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            chosen = await entry.on_invoke_handoff(context, arguments)
            return self._copies.get(id(chosen), chosen)  # The run refuses one that was not listed.

        rebuilt.on_invoke_handoff = invoke
        rebuilt.is_enabled = False if is_hidden else entry.is_enabled
        rebuilt.handrail_target = target  # type: ignore[attr-defined]
        return rebuilt

    def _target_of(self, entry: Handoff[Any, Any]) -> Agent[Any]:
        known: Agent[Any] | None = getattr(entry, 'handrail_target', None)
        found = [known] if known else list({id(a): a for a in self._reachable() if a.name == entry.agent_name}.values())
        if len(found) == 1:
            return found[0]
        if found:
            raise PolicyError(f'Several agents are named {entry.agent_name!r}. Give each a name of its own.')
        raise PolicyError(
            f'Handoff {entry.tool_name!r} leads to agent {entry.agent_name!r}, which would run unprotected. '
            'List it: protect(agent, policy, agents=[...]).'
        )

    def _reachable(self) -> list[Agent[Any]]:
        found = list(self._named)
        for agent in found:
            found += [e for e in agent.handoffs if isinstance(e, Agent) and not any(e is other for other in found)]
        return found
