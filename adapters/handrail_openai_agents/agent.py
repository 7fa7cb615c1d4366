"""`protect`, which makes guarded copies of an agent and of those that it hands off to."""

import copy
import inspect
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar, cast

from agents import Agent, FunctionTool, Handoff, RunContextWrapper, Tool, handoff

from handrail import Policy, PolicyError
from handrail_openai_agents import sdk_internals
from handrail_openai_agents.agent_tools import as_guarded_tool
from handrail_openai_agents.approval_answers import note_what_was_shown, take_answers
from handrail_openai_agents.final_output import guard_tool_use_behavior
from handrail_openai_agents.hooks import guard_agent_hooks
from handrail_openai_agents.model import guard_model
from handrail_openai_agents.output_types import guard_output_type
from handrail_openai_agents.scope import CURRENT, Step, WiringError, policy_of, scope_for
from handrail_openai_agents.tool_names import former_names, handoff_name, is_hidden, names_defined, names_offered
from handrail_openai_agents.tools import guard_tool
from handrail_openai_agents.unguardable import check_tools, refuse_unguardable

AgentT = TypeVar('AgentT', bound=Agent[Any])


def protect(agent: AgentT, policy: Policy, *, agents: Iterable[Agent[Any]] = ()) -> AgentT:
    """A guarded copy of `agent` and of every agent that it can hand off to, for `GuardedRunner`.

    A hand-built `Handoff` does not tell which agent it leads to. To resume a saved run there, list it in `agents`.
    """
    if not isinstance(agent, Agent):
        raise PolicyError(f'protect takes an Agent of the OpenAI Agents SDK first, not {type(agent).__name__}.')
    if not isinstance(policy, Policy):
        raise PolicyError(f'protect takes a Policy, not {type(policy).__name__}. Wrap guardrails in Policy(...).')
    return _Graph(policy, [agent, *agents]).protect(agent)


class _GuardedInRuns:
    """A field of an agent. It reads as it was set, except in a guarded run, which gets `guard(value)`."""

    def __init__(self, guard: Callable[[Any], Any]) -> None:
        self._guard = guard

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, agent: '_Protected', value: Any) -> None:
        vars(agent)[self._name] = value

    def __get__(self, agent: '_Protected | None', owner: type) -> Any:
        if agent is None:
            return self
        value = vars(agent)[self._name]
        return value if CURRENT.get() is None else self._guard(value)


class _Protected(Agent[Any]):
    """Mixed into an agent's own class, so that `clone()` and later assignments stay protected."""

    handrail_policy: ClassVar[Policy]
    handrail_roots: ClassVar[list[Agent[Any]]]
    """The agents that `protect` was given."""
    model: Any = _GuardedInRuns(guard_model)
    hooks: Any = _GuardedInRuns(guard_agent_hooks)
    output_type: Any = _GuardedInRuns(guard_output_type)
    tool_use_behavior: Any = _GuardedInRuns(guard_tool_use_behavior)

    @property
    def handoffs(self) -> list[Any]:
        """The agent's handoffs. Any that was added since `protect` is protected as it is read."""
        entries: list[Any] = vars(self)['handoffs']
        if entries:
            entries[:] = map(_Graph(self.handrail_policy, []).handoff, entries)
        return entries

    @handoffs.setter
    def handoffs(self, entries: list[Any]) -> None:
        vars(self)['handoffs'] = list(entries)

    async def get_system_prompt(self, run_context: RunContextWrapper[Any]) -> str | None:
        # Every model call starts here. `get_all_tools` cannot refuse: loading a saved state calls it too.
        scope = scope_for(self.handrail_policy, run_context)
        scope.step.instructions = await super().get_system_prompt(run_context)
        scope.step.awaits_model = scope.guards_model
        return scope.step.instructions

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        policy, tools = self.handrail_policy, await super().get_all_tools(run_context)
        check_tools(tools, policy)
        try:
            scope = scope_for(policy, run_context)
        except WiringError:
            scope = None  # A saved state is being loaded, or these tools will refuse to run.
        run = policy.start() if scope is None else scope.run
        has_renamed = bool(policy.mentioned) and run.note_renamed(former_names(tools, policy))
        if scope is not None and scope.is_resuming:
            note_what_was_shown(scope, self)
        offered = [guard_tool(tool, self, run) for tool in tools if not is_hidden(tool, policy, run)]
        if scope is None:
            return offered
        scope.has_renamed_tools |= has_renamed
        scope.step = Step(self, offered, output=scope.step.output)  # A resumed run has the output's calls to make.
        if policy.mentioned:
            with scope:
                run.offer(names_offered(self, tools), names_defined([self, *self.handrail_roots, *scope.callers]))
        if scope.is_resuming:
            scope.is_resuming = False
            await take_answers(scope, run_context)
        return offered

    def as_tool(self, *args: Any, **options: Any) -> FunctionTool:
        as_tool = super().as_tool
        options = inspect.signature(as_tool).bind(*args, **options).arguments
        return as_guarded_tool(self, as_tool, options)


def _protected_copy(agent: AgentT, cls: type[AgentT]) -> AgentT:
    copied = object.__new__(cls)  # Not rebuilt field by field, which would freeze the default settings of its model.
    vars(copied).update(vars(agent), tools=list(agent.tools))
    return copied


class _Graph:
    """Copies each agent of a handoff graph once, so that cycles close on the copies."""

    def __init__(self, policy: Policy, listed: list[Agent[Any]]) -> None:
        self._policy = policy
        self._listed = listed
        self._classes: dict[type, Any] = {}
        self._copies: dict[int, tuple[Agent[Any], Any]] = {}
        """Each original and its copy. Holding the original keeps its id from being used again."""

    def protect(self, agent: AgentT) -> AgentT:
        if policy_of(agent) is self._policy:
            return agent
        if policy_of(agent) is not None:
            raise PolicyError(
                f'Agent {agent.name!r} is already protected by another policy. '
                'Protect the original agent with one policy: Policy(*first.guardrails, *second.guardrails).'
            )
        if id(agent) not in self._copies:
            check_tools(agent.tools, self._policy)
            entries, guarded = agent.handoffs, _protected_copy(agent, self._class_for(type(agent)))
            self._copies[id(agent)] = agent, guarded
            guarded.handoffs = [self.handoff(entry) for entry in entries]
        return cast(AgentT, self._copies[id(agent)][1])

    def _class_for(self, cls: type) -> Any:
        """A subclass that holds the policy. `clone()` keeps only the class and the fields, and `cls` may be any."""
        if cls not in self._classes:
            bases = (_Protected,) if cls is Agent else (_Protected, cls)
            self._classes[cls] = type(
                cls.__name__, bases, {'handrail_policy': self._policy, 'handrail_roots': self._listed}
            )
        return self._classes[cls]

    def handoff(self, entry: Any) -> Any:
        if getattr(getattr(entry, 'on_invoke_handoff', None), 'handrail_policy', None) is self._policy:
            return entry
        names = {handoff_name(entry)} if self._policy.mentioned else set()
        refuse_unguardable(self._policy, names)
        hides = not self._policy.hidden.isdisjoint(names)
        if not isinstance(entry, Handoff):
            return self.handoff(handoff(entry)) if hides else self.protect(entry)

        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Any:
            chosen = await entry.on_invoke_handoff(context, arguments)
            # An agent that is made for this one call must not stay in the graph for ever.
            return self.protect(chosen) if id(chosen) in self._copies else protect(chosen, self._policy)

        vars(invoke)['handrail_policy'] = self._policy
        guarded = copy.copy(entry)
        guarded.on_invoke_handoff, guarded.is_enabled = invoke, not hides and entry.is_enabled
        named = (agent for agent in self._listed if agent.name == entry.agent_name)
        if target := sdk_internals.handoff_target(entry) or next(named, None):
            sdk_internals.set_handoff_target(guarded, self.protect(target))
        return guarded
