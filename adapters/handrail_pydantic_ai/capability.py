"""The entry in an agent's capability list."""

import copy
from dataclasses import dataclass
from typing import Any, get_args

from pydantic_ai import RunContext
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CombinedCapability
from pydantic_ai.durable_exec import BaseDurabilityCapability, DurabilityEngineSpec

from handrail import Policy, PolicyError
from handrail.adapter import Run, WorkflowRun
from handrail_pydantic_ai.durable import DurableEngine, bind_to_engine, errors, is_supported, with_workflow_hooks
from handrail_pydantic_ai.hooks import GuardedRun
from handrail_pydantic_ai.other_capabilities import contains, leaves, may_change_answers
from handrail_pydantic_ai.outer_hooks import OuterAndInner, OuterHooks
from handrail_pydantic_ai.prompts import OnInputBlock, has_open_questions
from handrail_pydantic_ai.state import RunState
from handrail_pydantic_ai.tool_hooks import GuardedToolRun, NamedToolRun

_NOT_LISTED = (
    "For a durable run, list Guardrails and the engine's capability directly in the agent's own capabilities, where "
    'its workers find them.'
)


@dataclass(init=False)
class Guardrails(AbstractCapability[Any]):
    """Enforces `policy` on every run of an agent. Its place in the capability list does not matter.

    A blocked prompt's message is the answer of a plain-text run. A run with any other output type raises
    `InputBlocked`, as all do with `on_input_block='raise'`.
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
        self.engine: DurableEngine | None = None
        self._hooks_type = _fewest_hooks_for(policy)

    @classmethod
    def from_spec(cls, policy: str | dict[str, Any], on_input_block: OnInputBlock = 'answer') -> 'Guardrails':
        """In an agent spec, `policy` is the path of a policy file, or its content."""
        from handrail.files import load_policy, policy_from_data  # Brings in the YAML reader.

        loaded = load_policy(policy) if isinstance(policy, str) else policy_from_data(policy)
        return cls(loaded, on_input_block=on_input_block)

    def durable_unsupported_reason(self, spec: DurabilityEngineSpec) -> str | None:
        return None if is_supported(spec) else 'Handrail runs under Temporal and DBOS only'

    def for_agent(self, agent: AbstractAgent[Any, Any]) -> AbstractCapability[Any]:
        if not self.policy.guardrails:
            return CombinedCapability([])  # The SDK calls every hook of every capability, even one that does nothing.
        for group in leaves(agent.root_capability):
            if group.defer_loading and contains(group, self):
                raise PolicyError(
                    'Guardrails is inside a capability with defer_loading=True, so it would guard nothing until the '
                    "model chose to load it. List it directly in the agent's capabilities."
                )
        durability = BaseDurabilityCapability.from_agent(agent)
        return self if durability is None else self._for_durable_agent(agent, durability.engine_spec)

    def _for_durable_agent(self, agent: AbstractAgent[Any, Any], spec: DurabilityEngineSpec) -> AbstractCapability[Any]:
        listed = [each for each in leaves(agent.root_capability) if isinstance(each, Guardrails)]
        if self.engine is not None or not contains(agent.root_capability, self):
            return self  # It is bound already, or given to one run, which `for_run` refuses inside a workflow.
        if not any(each is self for each in listed):
            raise PolicyError(_NOT_LISTED)
        if len(listed) > 1:
            raise PolicyError(
                'A durable agent takes one Guardrails. Join the policies: Policy(*one.guardrails, *other.guardrails).'
            )
        bound = copy.copy(self)
        bound.engine = bind_to_engine(self.policy, agent, spec)
        return CombinedCapability([bound, bound.engine])

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        if ctx.realtime:
            raise PolicyError('A realtime session skips the hooks that Guardrails needs. Call policy.check() yourself.')
        options: dict[str, Any] = {'deps': ctx.deps, 'conversation_id': ctx.conversation_id, 'run_id': ctx.run_id}
        if ctx.durability.active:
            return self._for_workflow(ctx, options)
        guarded = self._hooks_for(ctx, self.policy.start(**options))
        if self.policy.masks or self._guards_others(ctx):
            return OuterAndInner([OuterHooks(guarded), guarded])
        return guarded

    def _for_workflow(self, ctx: RunContext[Any], options: dict[str, Any]) -> AbstractCapability[Any]:
        if self.engine is None:
            raise errors.PolicyError(_NOT_LISTED)
        run = WorkflowRun(self.policy.plan, self.engine, **options)
        guarded = self._hooks_for(ctx, run)
        own = [OuterHooks(guarded), guarded] if self._guards_others(ctx) else [guarded]
        return CombinedCapability(with_workflow_hooks(own, guarded, run, self.engine))

    def _hooks_for(self, ctx: RunContext[Any], run: Run) -> GuardedRun:
        # A pending approval is held to what the person saw, even if the policy has since lost its tool guards.
        is_asked = self._hooks_type is GuardedRun and has_open_questions(ctx.messages)
        return (GuardedToolRun if is_asked else self._hooks_type)(RunState(self.policy, ctx, run), self.on_input_block)

    def _guards_others(self, ctx: RunContext[Any]) -> bool:
        """Whether output guards must also see what other capabilities make of an answer."""
        return self.policy.enforces('output') and may_change_answers(ctx.agent)


def _fewest_hooks_for(policy: Policy) -> type[GuardedRun]:
    """Each hook that a capability defines slows the run, so a policy gets only those that it needs."""
    if policy.mentioned:
        return NamedToolRun
    if policy.covers('tool_call') or policy.covers('tool_result') or policy.on_decision is not None:
        return GuardedToolRun
    return GuardedRun
