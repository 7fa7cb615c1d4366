"""The entry in an agent's capability list."""

from dataclasses import dataclass
from typing import Any, get_args

from pydantic_ai import RunContext
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CombinedCapability

from handrail import Policy, PolicyError
from handrail_pydantic_ai.hooks import GuardedRun
from handrail_pydantic_ai.other_capabilities import contains, leaves, may_change_answers
from handrail_pydantic_ai.outer_hooks import BothEnds, OuterHooks
from handrail_pydantic_ai.prompts import OnInputBlock, has_open_questions
from handrail_pydantic_ai.tool_hooks import GuardedToolRun, NamedToolRun


@dataclass(init=False)
class Guardrails(AbstractCapability[Any]):
    """Enforces `policy` on every run of an agent. Its place in the capability list does not matter.

    A blocked prompt's message is the answer of a plain-text run. With `on_input_block='raise'`, it raises
    `InputBlocked`, as every other run does.
    """

    policy: Policy
    on_input_block: OnInputBlock

    def __init__(self, policy: Policy, *, on_input_block: OnInputBlock = 'answer') -> None:
        if not isinstance(policy, Policy):
            raise PolicyError(
                f'Guardrails takes a Policy, not {type(policy).__name__}. '
                'Write Guardrails(Policy(...)), or Guardrails(load_policy(path)).'
            )
        if on_input_block not in get_args(OnInputBlock):
            raise PolicyError("Guardrails: `on_input_block` must be 'answer' or 'raise'.")
        self.policy, self.on_input_block = policy, on_input_block
        guards_tools = policy.covers('tool_call') or policy.covers('tool_result') or policy.on_decision is not None
        self._run_type = NamedToolRun if policy.mentioned else GuardedToolRun if guards_tools else GuardedRun

    @classmethod
    def from_spec(cls, policy: str | dict[str, Any], on_input_block: OnInputBlock = 'answer') -> 'Guardrails':
        """In an agent spec, `policy` is the path of a policy file, or its content."""
        from handrail.files import load_policy, policy_from_data  # Brings in the YAML reader.

        loaded = load_policy(policy) if isinstance(policy, str) else policy_from_data(policy)
        return cls(loaded, on_input_block=on_input_block)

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
        return self

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        if ctx.realtime:
            raise PolicyError('A realtime session skips the hooks that Guardrails needs. Call policy.check() yourself.')
        # The guard that asked may have left the policy during the pause, and the approval still covers only so much.
        is_asked = self._run_type is GuardedRun and has_open_questions(ctx.messages)
        guarded = (GuardedToolRun if is_asked else self._run_type)(self.policy, self.on_input_block, ctx)
        if self.policy.masks or (self.policy.enforces('output') and may_change_answers(ctx.agent)):
            return BothEnds([OuterHooks(guarded), guarded])
        return guarded
