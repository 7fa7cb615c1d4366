"""Checks single values for one run: runs a chain, counts retries and reports each decision."""

import dataclasses
import os
from collections.abc import Awaitable, Callable, Sequence
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, Final

from handrail.calls import ToolCallInfo, payload_of
from handrail.chain import placeholders
from handrail.chain.evaluation import run_chain
from handrail.chain.guard_calls import GuardReply, ask_guard
from handrail.chain.plan import Plan
from handrail.chain.sentence_checks import SentenceJudge
from handrail.chain.stand_ins import STAND_IN_LABEL, StandIns, refusal_for
from handrail.chain.steps import Step
from handrail.chain.sync_and_async import Waiter
from handrail.chain.tool_directory import ToolDirectory
from handrail.chain.validation import Validator, misfit_message, validated
from handrail.context import GuardContext
from handrail.decision import Approval, Decision, Label
from handrail.errors import OutputBlocked
from handrail.history import HistoryItem, ModelText
from handrail.masking import Restored
from handrail.stages import Stage
from handrail.values.undecoded import CANNOT_DECODE, holds_undecoded

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer


# These reach the end user, so they repeat nothing of the instruction that was meant for the model.
CANNOT_RETRY: Final = 'The answer was rejected, and this run cannot ask again.'
_NO_RETRIES_LEFT: Final = 'The {} was rejected, with no retries left.'
_FILE_LABEL: Final = Label('text_file')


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
    """Runs the chains of one run: gives guards their context, turns verdicts into decisions, and reports those."""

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
        self.last_retry: Decision | None = None
        """How many were spent, by guardrail and tool."""
        self.state: dict[Any, Any] = {}
        """What guards get as `ctx.state`."""
        self._history = history
        self._revealed_to_caller: set[str] = set()
        self._recorder = plan.current_recorder()
        self.stand_ins: StandIns | None = None
        """`None` unless the model gets stand-ins."""
        outer, tools = None if parent is None else parent.stand_ins, self.tools
        masks = outer and outer.masks  # An inner run's guards judge real values, whoever puts in the stand-ins.
        if plan.masking is not None:
            masks = plan.masking.open(conversation_id, masks)
        if masks is not None:
            self.stand_ins = StandIns(masks, waiter, tools.rules)

    def new_decision(self, stage: Stage, subject: Any) -> Decision:
        """A decision on `subject` that allows it, for guards to change."""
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
        decision, context = self.new_decision(stage, subject), self._context(stage, native)
        if not all(step.shadow for step in steps) and holds_undecoded(decision.value):
            decision.marks.append((_FILE_LABEL, 'block', 0.0, None, None))
            decision.settle(_FILE_LABEL, 'block', CANNOT_DECODE)
            return decision
        if self.stand_ins is None:
            return await self._run(decision, run_chain(steps, subject, decision, context, self.waiter))
        return await self._run(decision, self.stand_ins.judge(steps, subject, decision, context))

    async def judge_as_is(self, stage: Stage, steps: Sequence[Step], subject: Any) -> Decision:
        """`judge`, with any stand-ins left in. Their real values were judged when they were masked."""
        return await self._run_as(self.new_decision(stage, subject), steps, subject, None, None)

    async def judge_prompt(self, steps: Sequence[Step], text: str) -> Decision:
        """Judge and report a prompt. While parallel guards have yet to pass it, no span gets its text."""
        return await self.report(await self.judge('input', steps, text), with_value=not self.plan.parallel)

    def note_question(self, text: str) -> None:
        """Take what the model said last. It may hold the label of a value in the prompt that replies to it."""
        if self.stand_ins is not None:
            self.stand_ins.question = text

    async def mask_known(self, value: Any) -> Any:
        """Mask the values that have stand-ins already."""
        return value if self.stand_ins is None else await self.stand_ins.mask_known(value)

    async def judge_call(
        self,
        call: ToolCallInfo,
        raw: Any,
        real: Restored | None,
        native: Any = None,
        approval: Approval | None = None,
    ) -> Decision:
        """`judge` for a call. One that carries a redactor's placeholder is blocked before any guard is asked.

        raw   The arguments as JSON data, as the model wrote them.
        real  The arguments with real values, if the tool is in `reveal_to`. Guards then get those, and the caller
              must mask the decision's value again.
        """
        decision, rules = self.new_decision('tool_call', call), self.tools.rules(call.name)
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
        if self.stand_ins is None:
            return self._run(decision, run_chain(steps, subject, decision, context, self.waiter))
        return self._run(decision, self.stand_ins.run_chain(steps, subject, decision, context, real))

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
        judge = SentenceJudge(self._ask_about_sentence, self.waiter)
        judge.share_through(self.state)
        return judge

    async def _ask_about_sentence(self, step: Step, text: str, restored: Restored | None) -> GuardReply:
        if self.stand_ins is None:
            return await ask_guard(step, text, self._context('output'), self.waiter)
        return await self.stand_ins.ask_guard(step, text, self._context('output'), restored)

    async def judge_answer(self, value: Any, validate: Validator | None, can_retry: bool) -> Decision:
        """Run, settle and report the output chain. The action is `allow`, `replace` or `retry`: a block raises."""
        decision = await self.judge('output', self.plan.steps['output'], value)
        if decision.action == 'replace' and validate is not None:
            await self.validate_replacement(decision, validate)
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
            if self.stand_ins is not None and self.stand_ins.reveals(value.name):
                return await self._check_revealed(value, self.stand_ins)
            return await self.report(await self.judge_call(value, value.args, None))
        if stage == 'input' and self.stand_ins is not None and (history := self._context(stage).history):
            self.note_question(history[-1].text if isinstance(history[-1], ModelText) else '')
        steps = self.tools.rules(value.name).steps[stage] if stage == 'tool_result' else self.plan.steps[stage]
        decision = await self.report(await self.judge(stage, steps, value))
        if self.stand_ins is None or stage == 'tool_result':
            return decision
        if decision.action == 'block':
            decision.message = await self.for_caller(decision.message)
        elif stage == 'output' and not decision.refused:
            await self._give_real_values(decision, await self.stand_ins.restore(decision.value))
        return decision

    async def _check_revealed(self, call: ToolCallInfo, stand_ins: StandIns) -> Decision:
        try:
            real = await stand_ins.restore_strictly(call.args, self.tools.rules(call.name).code_in(call.args))
        except LookupError as error:
            decision = self.new_decision('tool_call', call)
            decision.settle(STAND_IN_LABEL, 'block', refusal_for(error))
            return await self.report(decision)
        decision = await self.judge_call(call, call.args, real)
        if decision.replaced:
            await stand_ins.mask_new_arguments(real, decision.value)
        decision.value = real.original
        await self.report(decision)
        if decision.action in ('allow', 'replace'):
            await self._give_real_values(decision, real)
        return decision

    async def _give_real_values(self, decision: Decision, real: Restored) -> None:
        """Put real values into a decision that has been reported, and report that too."""
        if real.value is not decision.value:
            await self.report_reveal(decision, real.kinds)
            decision.settle(decision.decider or STAND_IN_LABEL, 'replace')
            decision.value, decision.replaced, decision.revealed = real.value, True, real.kinds

    async def report_reveal(self, about: Decision, kinds: tuple[str, ...]) -> None:
        """Record that the caller, or the tool that `about` concerns, gets real values of these kinds."""
        if kinds:
            record = Decision(about.stage, None, self.conversation_id, about.tool, about.tool_call_id)
            record.run_id, record.revealed = self.run_id, kinds
            record.settle(STAND_IN_LABEL, 'replace')
            await self.report(record)

    async def restore(self, answer: Any) -> Any:
        """An answer with real values for its stand-ins. Each kind that the caller gets is reported once in a run."""
        if self.stand_ins is None:
            return answer
        real = await self.stand_ins.restore(answer)
        if not self._revealed_to_caller.issuperset(real.kinds):
            self._revealed_to_caller.update(real.kinds)
            await self.report_reveal(self.new_decision('output', None), real.kinds)
        return real.value

    async def for_caller(self, message: str | None) -> str | None:
        """A decision's message as the caller gets it, with real values."""
        return message if self.stand_ins is None or not message else str((await self.stand_ins.restore(message)).value)

    async def validate_replacement(self, decision: Decision, validate: Validator) -> None:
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
            self.last_retry = decision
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
