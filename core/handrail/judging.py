"""What every check of one run shares: its context, its way of waiting and where its decisions are reported."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from inspect import isawaitable
from typing import TYPE_CHECKING, Any

from handrail.calls import payload_of
from handrail.chain.evaluation import run_chain
from handrail.chain.stand_ins import Unmasker
from handrail.chain.steps import Step
from handrail.chain.waiting import ON_LOOP, Waiter
from handrail.context import GuardContext
from handrail.decision import Decision
from handrail.history import HistoryItem
from handrail.verdicts import Stage

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

    from handrail.policy import Policy


class Judging:
    """An adapter may assign the public attributes at any time, except `conversation_id`."""

    history_is_complete = True
    """Set it to False when the provider holds earlier turns."""
    trace_content = False
    """The SDK's own content-tracing switch."""
    tracer: Tracer | None = None
    """The SDK's tracer, where it has one that is not the global one."""
    _unmasker: Unmasker | None = None

    def __init__(
        self,
        policy: Policy,
        deps: Any = None,
        conversation_id: str | None = None,
        history: Sequence[HistoryItem] | Callable[[], Sequence[HistoryItem]] = (),
        waiter: Waiter = ON_LOOP,
    ) -> None:
        self.policy = policy
        self.deps = deps
        self.conversation_id = conversation_id
        self.history = history
        """The conversation, or a function that gives it as it stands. It is called only if a guard asks."""
        self.state: dict[Any, Any] = {}
        self._plan = plan = policy.plan
        self._waiter = waiter
        from handrail.chain.telemetry import current_recorder

        self._recorder = current_recorder()
        if plan.masking is not None:
            self._unmasker = Unmasker(plan.masking, plan.masking.open(conversation_id), self.state, waiter)

    def _open(self, stage: Stage, subject: Any) -> Decision:
        if stage in ('tool_call', 'tool_result'):
            return Decision(stage, payload_of(subject), self.conversation_id, subject.name, subject.tool_call_id)
        return Decision(stage, subject, self.conversation_id)

    async def _judge(
        self, stage: Stage, steps: Sequence[Step], subject: Any, native: Any = None, approved: bool = False
    ) -> Decision:
        """Run a chain. The caller settles the decision, then reports it."""
        decision = self._open(stage, subject)
        ctx = GuardContext(
            self.deps, stage, self.state, self.history, self.conversation_id, native, self.history_is_complete
        )
        try:
            await run_chain(steps, subject, decision, ctx, self._waiter, approved)
        except Exception:
            decision.action, decision.message = 'block', None
            decision.guard = decision.marks[-1][0].name
            await self._report(decision)
            raise
        return decision

    async def _report(self, decision: Decision, *, with_value: bool = True) -> Decision:
        """Send a settled decision to telemetry and `on_decision`. Omit the value if a later guard may refuse it."""
        policy = self.policy
        self._recorder.record(decision, self.tracer, self.trace_content, self.trace_content and with_value)
        if policy.on_decision is not None and (decision.marks or decision.refused):
            returned = policy.on_decision(decision.without_value())
            if isawaitable(returned):
                await self._waiter.wait(returned, 'on_decision')
        return decision
