"""The entry in an agent's capability list."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CombinedCapability, Instrumentation

from handrail import Policy, PolicyError
from handrail_pydantic_ai.hooks import GuardedRun
from handrail_pydantic_ai.neighbours import ENCLOSING_HOOKS, OwnCapability, agents_own, contains, hooks_of, leaves
from handrail_pydantic_ai.outermost import BothEnds, Outermost
from handrail_pydantic_ai.switchboard import Switchboard, switchboard_type
from handrail_pydantic_ai.tool_hooks import GuardedToolRun, NamedToolRun


@dataclass(init=False)
class Guardrails(AbstractCapability[Any]):
    """Enforces `policy` on every run of an agent. Its place in the capability list does not matter."""

    policy: Policy

    def __init__(self, policy: Policy) -> None:
        if not isinstance(policy, Policy):
            raise PolicyError(
                f'Guardrails takes a Policy, not {type(policy).__name__}. '
                'Write Guardrails(Policy(...)), or Guardrails(load_policy(path)).'
            )
        self.policy = policy
        guards_tools = policy.covers('tool_call') or policy.covers('tool_result')
        self.run_type = NamedToolRun if policy.mentioned else GuardedToolRun if guards_tools else GuardedRun

    @classmethod
    def from_spec(cls, policy: str | dict[str, Any]) -> 'Guardrails':
        """In an agent spec, `policy` is the path of a policy file, or its content."""
        from handrail.files import load_policy, policy_from_data  # Brings in the YAML reader.

        return cls(load_policy(policy) if isinstance(policy, str) else policy_from_data(policy))

    def durable_unsupported_reason(self, spec: object) -> str:
        return "Handrail keeps a run's verdicts in one process, where a durable engine's workers cannot see them"

    def for_agent(self, agent: AbstractAgent[Any, Any]) -> AbstractCapability[Any]:
        if not self.policy.guardrails:
            return CombinedCapability([])  # The SDK calls every hook of every capability, even one that does nothing.
        for group in leaves(agent.root_capability):
            if group.defer_loading and contains(group, self):
                raise PolicyError(
                    'Guardrails is inside a capability with defer_loading=True, so it would guard nothing until the '
                    "model chose to load it. List it directly in the agent's capabilities."
                )
        # A new one each time, so that an entry listed twice keeps two sets of runs.
        kind = type(self) if isinstance(self, Switchboard) else switchboard_type(type(self), self.run_type)
        bound: AbstractCapability[Any] = object.__new__(kind)
        vars(bound).update(vars(self), runs={})
        return bound

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        if ctx.realtime:
            raise PolicyError('A realtime session skips the hooks that Guardrails needs. Call policy.check() yourself.')
        others = [other for other in agents_own(ctx.agent) if not isinstance(other, OwnCapability)]
        if self.policy.masks or any(map(self._is_enclosed_by, others)):
            return BothEnds([Outermost(guarded := self.run_type(self.policy, ctx)), guarded])
        return self if isinstance(self, Switchboard) else self.run_type(self.policy, ctx)

    def _is_enclosed_by(self, other: AbstractCapability[Any]) -> bool:
        if not (hooks := hooks_of(other)) or isinstance(other, Instrumentation):
            return False
        if 'wrap_model_request' in hooks and self.policy.enforces('input'):
            return True
        return not hooks.isdisjoint(ENCLOSING_HOOKS) and self.policy.enforces('output')
