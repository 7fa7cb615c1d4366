"""Checks single values for one run: runs a chain, counts retries and reports each decision."""

import dataclasses
from collections.abc import Callable, Sequence
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, final

from handrail.calls import payload_of
from handrail.chain.evaluation import run_chain
from handrail.chain.plan import Plan
from handrail.chain.stand_ins import Unmasker
from handrail.chain.steps import Step
from handrail.chain.validation import Validator, misfit_message, validated
from handrail.chain.waiting import Waiter
from handrail.context import GuardContext
from handrail.decision import Decision
from handrail.errors import OutputBlocked
from handrail.history import HistoryItem
from handrail.stages import Stage
from handrail.verdicts import BLOCKED_MESSAGE

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer


@dataclasses.dataclass(slots=True)
class RunSettings:
    """What guards and spans are told about a run. An adapter updates it as its SDK reveals more."""

    deps: Any = None
    native: Any = None
    """The SDK's own context."""
    history_is_complete: bool = True
    """False when the provider holds earlier turns."""
    trace_content: bool = False
    """The SDK's content-tracing switch."""
    tracer: 'Tracer | None' = None
    """The SDK's tracer, where it has one that is not the global one."""


@final
class Checker:
    """Gives the guards of one run their context, and settles their verdicts."""

    def __init__(
        self,
        plan: Plan,
        waiter: Waiter,
        deps: Any = None,
        conversation_id: str | None = None,
        history: Sequence[HistoryItem] | Callable[[], Sequence[HistoryItem]] = (),
    ) -> None:
        self.plan = plan
        self.waiter = waiter
        self.settings = RunSettings(deps)
        self.conversation_id = conversation_id
        self.retries: dict[str, int] = {}
        """How many were spent, by guardrail and tool."""
        self._history = history
        self._state: dict[Any, Any] = {}
        self._recorder = plan.current_recorder()
        self.unmasker: Unmasker | None = None
        if plan.masking is not None:
            self.unmasker = Unmasker(plan.masking, plan.masking.open(conversation_id), self._state, waiter)

    def allowed(self, stage: Stage, subject: Any) -> Decision:
        """A decision on `subject` in which no guard has had a say yet."""
        if stage in ('tool_call', 'tool_result'):
            return Decision(stage, payload_of(subject), self.conversation_id, subject.name, subject.tool_call_id)
        return Decision(stage, subject, self.conversation_id)

    async def judge(
        self, stage: Stage, steps: Sequence[Step], subject: Any, native: Any = None, approved: bool = False
    ) -> Decision:
        """Run a chain. A crash is reported and raised; any other decision is the caller's to settle and report."""
        decision, settings = self.allowed(stage, subject), self.settings
        native = settings.native if native is None else native
        ctx = GuardContext(
            settings.deps, stage, self._state, self._history, self.conversation_id, native, settings.history_is_complete
        )
        try:
            await run_chain(steps, subject, decision, ctx, self.waiter, approved)
        except Exception:
            crashed = (entry.guard for entry in decision.trail if entry.action == 'error' and not entry.shadow)
            decision.action, decision.message, decision.guard = 'block', None, next(crashed, None)
            await self.report(decision)
            raise
        return decision

    async def judge_call(self, call: Any, native: Any = None, approved: bool = False) -> Decision:
        """Run a call's chain. A call of a hidden tool is blocked."""
        if call.name not in self.plan.hidden:
            return await self.judge('tool_call', self.plan.for_tool('tool_call', call.name), call, native, approved)
        blocked = self.allowed('tool_call', call)
        blocked.action, blocked.message, blocked.guard = 'block', BLOCKED_MESSAGE, 'hidden'
        return blocked

    async def judge_answer(self, value: Any, validate: Validator | None, can_retry: bool) -> Decision:
        """Run, settle and report the output chain. The action is `allow`, `replace` or `retry`: a block raises."""
        decision = await self.judge('output', self.plan.steps['output'], value)
        if decision.action == 'replace' and validate is not None:
            await self.fit(decision, validate)
        elif decision.action == 'retry' and not can_retry:
            decision.overrule(f'The answer was rejected, and this run cannot ask again: {decision.message}')
        elif decision.action == 'retry':
            self.spend_retry(decision)
        await self.report(decision)
        if decision.action == 'block':
            raise OutputBlocked(decision.message, decision=decision.without_value())
        return decision

    async def check(self, stage: Stage, value: Any) -> Decision:
        """Judge one value at any stage and return the decision as it is: no retry is spent and no block raises."""
        plan = self.plan
        if stage == 'tool_call':
            decision = await self.judge_call(value)
        else:
            steps = plan.for_tool(stage, value.name) if stage == 'tool_result' else plan.steps[stage]
            decision = await self.judge(stage, steps, value)
        await self.report(decision)
        if self.unmasker is not None and decision.action in ('allow', 'replace'):
            if stage == 'tool_call' and value.name in plan.revealed:
                await self.unmasker.reveal(dataclasses.replace(value, args=decision.value), decision, None)
            elif stage == 'output' and (restored := await self.unmasker.restore(decision.value)) is not decision.value:
                decision.action, decision.value, decision.replaced = 'replace', restored, True
                decision.guard = decision.guard or (plan.mask and plan.mask.name)
        return decision

    async def fit(self, decision: Decision, validate: Validator) -> None:
        """Validate a replacement. One that does not fit turns the decision into a block."""
        if decision.replaced and not decision.refused:
            try:
                decision.value = await validated(validate, decision.value)
            except ValueError as error:
                decision.overrule(misfit_message(error, decision.stage))

    def spend_retry(self, decision: Decision) -> bool:
        """Count a retry against its guardrail's budget. Past the budget, the decision becomes a block."""
        label = decision.decider
        assert label is not None
        key = f'{label.budget}:{decision.tool or ""}'
        self.retries[key] = spent = self.retries.get(key, 0) + 1
        if spent <= label.max_retries:
            return True
        decision.overrule(f'Still rejected with no retries left (max_retries={label.max_retries}): {decision.message}')
        return False

    async def report(self, decision: Decision, *, with_value: bool = True) -> Decision:
        """Send a settled decision to telemetry and `on_decision`. Omit the value if a later guard may refuse it."""
        settings, on_decision = self.settings, self.plan.on_decision
        self._recorder.record(decision, settings.tracer, settings.trace_content, settings.trace_content and with_value)
        if on_decision is not None and (decision.marks or decision.refused):
            returned = on_decision(decision.without_value())
            if isawaitable(returned):
                await self.waiter.wait(returned, 'on_decision')
        return decision
