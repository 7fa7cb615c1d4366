"""What the hooks of one run share."""

from collections.abc import Sequence
from typing import Any

from opentelemetry.trace import NoOpTracer
from pydantic_ai import RunContext
from pydantic_ai.models import ModelRequestParameters

from handrail import InputBlocked, Policy
from handrail.adapter import Run
from handrail_pydantic_ai.step_calls import StepCalls


class RunState:
    """The core's `Run`, and where the agent's run now stands."""

    parameters: ModelRequestParameters | None = None
    """The latest request's tools and output mode."""
    refusal: InputBlocked | None = None
    """Set once this policy, or another on the same run, has blocked the prompt."""
    has_refused = False
    """Whether the refusal has been given as the model's response."""
    is_handling_response = False
    """Whether the graph is processing a finished response, as opposed to a caller who reads its stream."""
    unguardable_tools: Sequence[str] = ()
    """The native and output tools that the policy names. Only a request shows them, so a pause saves them."""
    is_unrecorded = False
    """True on resume if a client, such as AG-UI, has dropped our note of what a person was shown."""

    def __init__(self, policy: Policy, ctx: RunContext[Any], run: Run) -> None:
        self.policy = policy
        self.run = run
        self.calls = StepCalls()
        self.siblings: Sequence[RunState] = ()
        """The states of any other `Guardrails` on this run."""
        self.position = 0
        """Its place among them."""
        self.enter(ctx)

    def join(self, states: Sequence['RunState']) -> None:
        """Take its place among the states of all the `Guardrails` on this run."""
        self.siblings = [state for state in states if state is not self]
        self.position, self.calls = states.index(self), states[0].calls
        for masking in (state for state in self.siblings if state.policy.masks):
            self.run.share_stand_ins(masking.run)

    def enter(self, ctx: RunContext[Any]) -> None:
        """Note the latest context, which guards get as `ctx.native`."""
        self.ctx = self.run.settings.native = ctx

    def trace_like(self, ctx: RunContext[Any]) -> None:
        """Give the spans of guards the SDK's tracer and its content switch."""
        self.run.settings.trace_content = ctx.trace_include_content
        self.run.settings.tracer = None if type(ctx.tracer) is NoOpTracer else ctx.tracer

    @property
    def refusal_text(self) -> str:
        """The refusal's message as history and spans get it, with any stand-ins."""
        assert self.refusal is not None
        return (self.refusal.decision and self.refusal.decision.message) or self.refusal.message

    def raise_failure(self) -> None:
        """End the run if the core has failed it. Raised inside a model call or a tool, it might be recovered from."""
        if self.run.failure is not None and self.run.refusal is None:
            raise self.run.failure
