"""Checks single values for one run: runs a chain, counts retries and reports each decision."""

import dataclasses
import os
from collections.abc import Awaitable, Callable, Sequence
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, Final

from handrail.calls import ToolCallInfo, payload_of
from handrail.chain import placeholders, stand_ins
from handrail.chain.answers import GuardAnswer, answer_of
from handrail.chain.evaluation import run_chain
from handrail.chain.plan import Plan
from handrail.chain.sentence_checks import SentenceJudge
from handrail.chain.stand_ins import Border
from handrail.chain.steps import Step
from handrail.chain.tool_directory import ToolDirectory
from handrail.chain.validation import Validator, misfit_message, validated
from handrail.chain.waiting import Waiter
from handrail.context import GuardContext
from handrail.decision import Approval, Decision
from handrail.errors import OutputBlocked
from handrail.history import HistoryItem, ModelText
from handrail.protocols import Restored
from handrail.stages import Stage

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer


# These reach the end user, so they repeat nothing of the instruction that was meant for the model.
CANNOT_RETRY: Final = 'The answer was rejected, and this run cannot ask again.'
_NO_RETRIES_LEFT: Final = 'The {} was rejected, with no retries left.'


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


class Checker:
    """Gives the guards of one run their context, and settles their verdicts."""

    def __init__(
        self,
        plan: Plan,
        waiter: Waiter,
        deps: Any = None,
        conversation_id: str | None = None,
        history: Sequence[HistoryItem] | Callable[[], Sequence[HistoryItem]] = (),
        parent: 'Checker | None' = None,
    ) -> None:
        self.plan = plan
        self.waiter = waiter
        self.settings = RunSettings(deps)
        self.conversation_id = conversation_id
        self.run_id: str = os.urandom(16).hex() if parent is None else parent.run_id
        self.tools: ToolDirectory = ToolDirectory(plan, None if parent is None else parent.tools)
        self.retries: dict[str, int] = {}
        """How many were spent, by guardrail and tool."""
        self.state: dict[Any, Any] = {}
        """What guards get as `ctx.state`."""
        self._history = history
        self._revealed_to_caller: set[str] = set()
        self._recorder = plan.current_recorder()
        self.border: Border | None = None
        outer, tools = None if parent is None else parent.border, self.tools
        masks = outer and outer.masks  # An inner run's guards judge real values, whoever puts in the stand-ins.
        if plan.masking is not None:
            masks = plan.masking.open(conversation_id, masks)
        if masks is not None:
            self.border = Border(masks, waiter, lambda name: tools.rules(name).is_revealed)

    def allowed(self, stage: Stage, subject: Any) -> Decision:
        """A decision on `subject` in which no guard has had a say yet."""
        decision = Decision(stage, subject, self.conversation_id, run_id=self.run_id)
        if stage in ('tool_call', 'tool_result'):
            decision.value, decision.tool, decision.tool_call_id = (
                payload_of(subject),
                subject.name,
                subject.tool_call_id,
            )
        return decision

    async def judge(self, stage: Stage, steps: Sequence[Step], subject: Any, native: Any = None) -> Decision:
        """Run a chain. A crash is reported and raised; any other decision is the caller's to settle and report.

        Guards get the real values of any stand-ins, and the decision has stand-ins again.
        """
        decision, context = self.allowed(stage, subject), self._context(stage, native)
        if self.border is None:
            return await self._run(decision, run_chain(steps, subject, decision, context, self.waiter))
        return await self._run(decision, self.border.judge(steps, subject, decision, context))

    async def judge_as_is(self, stage: Stage, steps: Sequence[Step], subject: Any) -> Decision:
        """`judge`, with any stand-ins left in. What they stand for was judged when it crossed the border."""
        return await self._run_as(self.allowed(stage, subject), steps, subject, None, None)

    async def judge_prompt(self, steps: Sequence[Step], text: str) -> Decision:
        """Judge and report a prompt. While parallel guards have yet to pass it, no span gets its text."""
        return await self.report(await self.judge('input', steps, text), with_value=not self.plan.parallel)

    def note_question(self, text: str) -> None:
        """Take what the model said last. It may hold the label of a value in the prompt that replies to it."""
        if self.border is not None:
            self.border.question = text

    async def conceal(self, value: Any) -> Any:
        """Mask the values that have stand-ins already."""
        return value if self.border is None else await self.border.conceal(value)

    async def judge_call(
        self,
        call: ToolCallInfo,
        raw: Any,
        real: Restored | None,
        native: Any = None,
        approval: Approval | None = None,
    ) -> Decision:
        """`judge` for a call whose arguments were written as `raw`. One that carries a placeholder gets no further.

        Guards get the arguments of `real`, if the tool is revealed. The caller must then conceal the decision's value.
        """
        decision, rules = self.allowed('tool_call', call), self.tools.rules(call.name)
        decision.approval = approval
        known = self.plan.placeholders if rules.refuses_placeholders else None
        if known is None or (refusal := known.refusal(self._context('tool_call', native), raw)) is None:
            return await self._run_as(decision, rules.steps['tool_call'], call, native, real)
        decision.marks.append((placeholders.LABEL, 'block', 0.0, None, None))
        decision.settle(placeholders.LABEL, 'block', refusal.message)
        return decision

    def _run_as(
        self, decision: Decision, steps: Sequence[Step], subject: Any, native: Any, real: Restored | None
    ) -> Awaitable[Decision]:
        context = self._context(decision.stage, native)
        if self.border is None:
            return self._run(decision, run_chain(steps, subject, decision, context, self.waiter))
        return self._run(decision, self.border.run_chain(steps, subject, decision, context, real))

    async def _run(self, decision: Decision, chain: Awaitable[None]) -> Decision:
        try:
            await chain
        except Exception:
            crashed = (label for label, outcome, *_ in decision.marks if outcome == 'error' and not label.shadow)
            decision.settle(next(crashed, None), 'block')
            await self.report(decision)
            raise
        return decision

    def _context(self, stage: Stage, native: Any = None) -> GuardContext[Any]:
        settings = self.settings
        return GuardContext(
            settings.deps,
            stage,
            self.state,
            self._history,
            self.conversation_id,
            settings.native if native is None else native,
            settings.history_is_complete,
            self.tools,
        )

    def sentence_judge(self) -> SentenceJudge | None:
        """What asks about the sentences of the next stream, if any guard is for those."""
        if not self.plan.checks_sentences:
            return None
        judge = SentenceJudge(self._answer_on_sentence, self.waiter)
        judge.share_through(self.state)
        return judge

    async def _answer_on_sentence(self, step: Step, text: str, restored: Restored | None) -> GuardAnswer:
        if self.border is None:
            return await answer_of(step, text, self._context('output'), self.waiter)
        return await self.border.answer_of(step, text, self._context('output'), restored)

    async def judge_answer(self, value: Any, validate: Validator | None, can_retry: bool) -> Decision:
        """Run, settle and report the output chain. The action is `allow`, `replace` or `retry`: a block raises."""
        decision = await self.judge('output', self.plan.steps['output'], value)
        if decision.action == 'replace' and validate is not None:
            await self.fit(decision, validate)
        elif decision.action == 'retry' and not can_retry:
            decision.overrule(CANNOT_RETRY)
        elif decision.action == 'retry':
            self.spend_retry(decision)
        await self.report(decision)
        if decision.action == 'block':
            raise OutputBlocked(await self.for_caller(decision.message), decision=decision.without_value())
        return decision

    async def check(self, stage: Stage, value: Any) -> Decision:
        """Judge one value at any stage and return the decision as it is: no retry is spent and no block raises."""
        if stage == 'tool_call':
            if self.border is not None and self.border.reveals(value.name):
                return await self._check_revealed(value, self.border)
            return await self.report(await self.judge_call(value, value.args, None))
        if stage == 'input' and self.border is not None and (history := self._context(stage).history):
            self.note_question(history[-1].text if isinstance(history[-1], ModelText) else '')
        steps = self.tools.rules(value.name).steps[stage] if stage == 'tool_result' else self.plan.steps[stage]
        decision = await self.report(await self.judge(stage, steps, value))
        if self.border is None or stage == 'tool_result':
            return decision
        if decision.action == 'block':
            decision.message = await self.for_caller(decision.message)
        elif stage == 'output' and not decision.refused:
            await self._hand_over(decision, await self.border.restore(decision.value))
        return decision

    async def _check_revealed(self, call: ToolCallInfo, border: Border) -> Decision:
        try:
            real = await border.reveal(call.args, self.tools.rules(call.name).code_in(call.args))
        except LookupError as error:
            decision = self.allowed('tool_call', call)
            decision.settle(stand_ins.LABEL, 'block', stand_ins.refusal_for(error))
            return await self.report(decision)
        decision = await self.judge_call(call, call.args, real)
        if decision.replaced:
            await border.conceal_arguments(real, decision.value)
        decision.value = real.original
        await self.report(decision)
        if decision.action in ('allow', 'replace'):
            await self._hand_over(decision, real)
        return decision

    async def _hand_over(self, decision: Decision, real: Restored) -> None:
        """Put real values into a decision that has been reported, and report that too."""
        if real.value is not decision.value:
            await self.report_reveal(decision, real.kinds)
            decision.settle(decision.decider or stand_ins.LABEL, 'replace')
            decision.value, decision.replaced, decision.revealed = real.value, True, real.kinds

    async def report_reveal(self, about: Decision, kinds: tuple[str, ...]) -> None:
        """Record that the caller, or the tool that `about` concerns, gets real values of these kinds."""
        if kinds:
            record = Decision(about.stage, None, self.conversation_id, about.tool, about.tool_call_id)
            record.run_id, record.revealed = self.run_id, kinds
            record.settle(stand_ins.LABEL, 'replace')
            await self.report(record)

    async def restore(self, answer: Any) -> Any:
        """An answer with real values for its stand-ins. Each kind that the caller gets is reported once in a run."""
        if self.border is None:
            return answer
        real = await self.border.restore(answer)
        if not self._revealed_to_caller.issuperset(real.kinds):
            self._revealed_to_caller.update(real.kinds)
            await self.report_reveal(self.allowed('output', None), real.kinds)
        return real.value

    async def for_caller(self, message: str | None) -> str | None:
        """A decision's message as the caller gets it, with real values."""
        return message if self.border is None or not message else str((await self.border.restore(message)).value)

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
        decision.overrule(_NO_RETRIES_LEFT.format('answer' if decision.stage == 'output' else 'call'))
        return False

    async def report(self, decision: Decision, *, with_value: bool = True) -> Decision:
        """Send a settled decision to telemetry and `on_decision`. Omit the value if a later guard may refuse it."""
        self._trace(decision, with_value)
        if self.plan.on_decision is not None and (decision.marks or decision.action != 'allow' or decision.approval):
            await self.audit(decision)
        return decision

    def _trace(self, decision: Decision, with_value: bool) -> None:
        settings = self.settings
        self._recorder.record(decision, settings.tracer, settings.trace_content, settings.trace_content and with_value)

    async def audit(self, decision: Decision) -> None:
        """Call `on_decision`."""
        assert self.plan.on_decision is not None
        context = (self._context(decision.stage),) if self.plan.on_decision_takes_context else ()
        if isawaitable(returned := self.plan.on_decision(*context, decision.without_value())):
            await self.waiter.wait(returned, 'on_decision')
