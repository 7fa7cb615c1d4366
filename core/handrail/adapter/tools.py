"""Judges tool calls, and what tools return or raise."""

import dataclasses
import json
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Final, final

from handrail.adapter import tool_errors
from handrail.adapter.approval_records import ApprovalRecords
from handrail.adapter.approvals import Approvals
from handrail.adapter.arguments import Arguments, Parameters, decode
from handrail.adapter.json_patching import as_json_value
from handrail.adapter.json_schema import Schema
from handrail.adapter.parts import Part
from handrail.adapter.scrubbing import Scrubber
from handrail.adapter.snapshots import is_same
from handrail.calls import ToolCallInfo, ToolResultInfo
from handrail.chain import placeholders
from handrail.chain.checker import Checker
from handrail.chain.stand_ins import STAND_IN_LABEL, refusal_for
from handrail.chain.tool_rules import ToolRules
from handrail.chain.validation import Validator, misfit_message
from handrail.decision import Approval, Decision
from handrail.errors import GuardrailError, ToolBlocked
from handrail.masking import Restored
from handrail.verdicts import EMPTIED

_INVALID: Final = "The arguments must be a JSON object with the types in the tool's schema. Call the tool again."
_CHANGED: Final = 'Blocked: the call is no longer the one that was approved. Call the tool again.'


@dataclass(frozen=True, slots=True)
class Proceed:
    """The tool may run."""

    call: ToolCallInfo
    """The call as guards left it, with any stand-ins. Hooks and `run.result` get this."""
    raw: dict[str, Any] = field(repr=False)
    """Its arguments as JSON data, to show to a person."""
    real: Arguments
    """The arguments with real values for stand-ins. Only the tool gets these, through `run.release`."""
    is_changed: bool = False
    """Whether `call` differs from the model's own."""
    is_redacted: bool = False
    """Whether a redactor made a change, so that the arguments as they were written should not be stored."""
    revealed: tuple[str, ...] = ()
    """The kinds of value that `real` has in place of stand-ins."""


@final
@dataclass(frozen=True, slots=True)
class Ask(Proceed):
    """The tool may run only once a person has approved `raw`."""

    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Refuse:
    """The model gets `message` in place of the tool's result."""

    message: str
    is_retry: bool = False
    """Whether the model is told what to do next, so that the message must not end the run as its answer."""


@final
@dataclass(frozen=True, slots=True)
class Invalid(Refuse):
    """The model's arguments do not validate. No guard has seen them, so an enforced tool must not run."""

    error: Exception | None = field(default=None, repr=False)
    """What the validator raised, for the SDK to word. `None` if the arguments are no JSON object."""


@final
@dataclass(frozen=True, slots=True)
class Keep:
    """The model gets `value` as the tool's result."""

    value: Any = field(repr=False)
    is_changed: bool = False


@final
class Tools:
    """The two tool stages of one run."""

    def __init__(self, checker: Checker, scrubber: Scrubber) -> None:
        self._checker = checker
        self._scrubber = scrubber
        self.approvals = Approvals(checker.plan.seen, checker.conversation_id)
        self.records = ApprovalRecords(checker, self.approvals)
        self._released: dict[str, dict[str, Any]] = {}
        """By call id, the real arguments that a running tool was given."""

    def rules(self, name: str) -> ToolRules:
        """See `Run.tool`."""
        rules = self._checker.tools.rules(name)
        return dataclasses.replace(rules, is_awaited=True) if self.approvals.awaits(name) else rules

    async def validate(self, call: Part, parameters: Parameters) -> dict[str, Any] | Invalid:
        """The model's arguments as guards get them. For a revealed tool, a stand-in passes where its value would."""
        if (raw := decode(call.value)) is None:
            return Invalid(_INVALID, is_retry=True)
        try:
            if (stand_ins := self._checker.stand_ins) is not None and stand_ins.reveals(call.tool):
                return await stand_ins.validate(raw, parameters.read)  # type: ignore[no-any-return]
            return await parameters.read(raw)
        except GuardrailError:  # The store of stand-ins failed.
            raise
        except Exception as error:
            return Invalid(_INVALID, is_retry=True, error=error)

    async def call(
        self,
        part: Part,
        parameters: Parameters,
        typed: dict[str, Any] | None,
        approved: bool,
        can_pause: bool,
        native: Any,
    ) -> Proceed | Refuse:
        """See `Run.call`."""
        if isinstance(found := await self.validate(part, parameters) if typed is None else typed, Invalid):
            await self.records.report_unjudged(part)
            return found
        shown = Arguments(decode(part.value) or {}, found)
        call = ToolCallInfo(part.tool, found, part.call_id)
        try:
            restored, written = await self._reveal(call.name, parameters, shown)
        except (LookupError, ValueError) as error:  # Before any guard is asked, or any person.
            return await self._refuse_reveal(call, error, self.records.take(part))
        arguments = written
        if self.rules(call.name).enforces('tool_call') and (fault := parameters.fault_in(arguments)):
            await self.records.report_unjudged(part)
            return Refuse(fault, is_retry=True)

        async def fit(replacement: dict[str, Any]) -> dict[str, Any]:
            nonlocal arguments
            arguments = await parameters.changed(written, replacement)
            return arguments.typed

        decision = await self._checker.judge_call(call, shown.raw, restored, native, self.records.take(part))
        await self._checker.validate_replacement(decision, fit)
        is_instruction = decision.decider is placeholders.LABEL
        if decision.replaced and not decision.refused and (fault := parameters.fault_in(arguments)):
            decision.overrule(fault)
            is_instruction = True
        if arguments is not written:
            shown = arguments if restored is None else await self._masked_again(restored, shown, written, arguments)
        decision.value = shown.typed
        if not approved:
            self.approvals.asked.pop(part.call_id, None)  # Some models number the calls of each response from zero.
        elif decision.refused or self.approvals.covers(part.call_id, shown.raw, decision.reasons):
            decision.grant()
        else:
            decision.action = 'approve'
        if decision.action == 'approve' and not can_pause:
            needs = f'Blocked: this call needs approval, which it cannot get. {decision.message or ""}'.strip()
            decision.overrule(_CHANGED if approved else needs)
            is_instruction = True
        if refusal := await self._settle(decision, call, is_instruction):
            return refusal

        call = ToolCallInfo(call.name, shown.typed, call.tool_call_id)
        is_redacted = any(label.is_redactor and outcome == 'replace' for label, outcome, *_ in decision.marks)
        fields = call, shown.raw, arguments, decision.replaced, is_redacted, restored.kinds if restored else ()
        if decision.action != 'approve':
            return Proceed(*fields)
        self.approvals.ask(part, shown.raw, decision)
        return Ask(*fields, reason=decision.message)

    async def release(self, verdict: Proceed) -> Arguments:
        """See `Run.release`."""
        if verdict.revealed:
            self._released[verdict.call.tool_call_id] = verdict.real.typed
            await self._checker.report_reveal(self._checker.new_decision('tool_call', verdict.call), verdict.revealed)
        return verdict.real

    async def reveal(self, call: ToolCallInfo, parameters: Parameters) -> Arguments | Refuse:
        """Validate and release the JSON arguments of a call that was judged in another process."""
        part = Part(None, 'call', call.args, call.name, call.tool_call_id)
        if isinstance(typed := await self.validate(part, parameters), Invalid):
            return typed
        try:
            restored, real = await self._reveal(call.name, parameters, Arguments(call.args, typed))
        except (LookupError, ValueError) as error:
            return await self._refuse_reveal(call, error, None)
        return await self.release(Proceed(call, call.args, real, revealed=restored.kinds if restored else ()))

    async def reveals_as_judged(self, verdict: Proceed) -> bool:
        """Whether `reveal` would give the tool the very queries and commands that guards have passed."""
        rules, stand_ins = self.rules(verdict.call.name), self._checker.stand_ins
        if stand_ins is None or not (verdict.revealed and verdict.is_changed):
            return True
        try:
            again = await stand_ins.restore_strictly(verdict.raw, rules.code_in(verdict.raw))
        except LookupError:
            return False
        return rules.code_in(again.value).keys() == rules.code_in(verdict.real.raw).keys()

    async def _reveal(self, tool: str, parameters: Parameters, shown: Arguments) -> tuple[Restored | None, Arguments]:
        """The arguments that the tool would get. Raises `LookupError` for an unknown stand-in, or `ValueError`."""
        if (stand_ins := self._checker.stand_ins) is None or not stand_ins.reveals(tool):
            return None, shown
        rules = self.rules(tool)  # Guards name an argument as it is once validated, which may not be its JSON key.
        restored = await stand_ins.restore_strictly(shown.raw, rules.code_in(shown.raw) | rules.code_in(shown.typed))
        real = shown
        if restored.kinds:
            raw = await stand_ins.with_dates(shown.raw, restored.value, parameters.refused_as_dates)
            real = await parameters.revealed(shown, raw)
        restored.value = real.typed
        return restored, real

    async def _refuse_reveal(
        self, call: ToolCallInfo, error: LookupError | ValueError, approval: Approval | None
    ) -> Refuse:
        message = refusal_for(error) if isinstance(error, LookupError) else misfit_message(error, 'tool_call')
        decision = self._checker.new_decision('tool_call', call)
        decision.approval = approval
        decision.settle(STAND_IN_LABEL, 'block', message)
        await self._checker.report(decision)
        return Refuse(message, is_retry=True)

    async def _masked_again(
        self, restored: Restored, shown: Arguments, before: Arguments, after: Arguments
    ) -> Arguments:
        """The arguments `after` a guard's change, with stand-ins. `shown` is that form of those `before` it."""
        stand_ins = self._checker.stand_ins
        assert stand_ins is not None
        same = {
            name for name, value in before.typed.items() if name in after.typed and is_same(value, after.typed[name])
        }
        changed = {name: value for name, value in after.typed.items() if name not in same}
        await stand_ins.mask_new_arguments(restored, [after.raw, changed])
        if not restored.kinds:
            return after
        raw, changed = restored.original
        return Arguments(raw, {name: shown.typed[name] if name in same else changed[name] for name in after.typed})

    async def result(self, call: ToolCallInfo, value: Any, schema: dict[str, Any] | None, native: Any) -> Keep | Refuse:
        """See `Run.result`."""
        return await self.judge_result(call, value, None if schema is None else partial(_within, schema), native)

    async def judge_result(self, call: ToolCallInfo, value: Any, fit: Validator | None, native: Any) -> Keep | Refuse:
        """Judge a result. A replacement must pass `fit`."""
        steps = self.rules(call.name).steps['tool_result']
        result = ToolResultInfo(call.name, call.args, call.tool_call_id, result=value)
        real = self._released.pop(call.tool_call_id, None)
        subject = result if real is None else dataclasses.replace(result, args=real)
        decision = await self._checker.judge('tool_result', steps, subject, native)
        if fit is not None:
            await self._checker.validate_replacement(decision, fit)
        self._scrubber.note_clean(decision, steps, result)
        self._scrubber.note_placeholders(decision, result)
        is_emptied = decision.action == 'replace' and isinstance(decision.value, str) and not decision.value.strip()
        return await self._settle(decision, call) or Keep(EMPTIED if is_emptied else decision.value, decision.replaced)

    async def error(self, call: ToolCallInfo, error: Exception, native: Any) -> Exception:
        """See `Run.tool_error`."""
        verdict = await self.result(call, str(error), None, native)
        if isinstance(verdict, Refuse):
            return tool_errors.rebuilt(error, verdict.message)
        if verdict.is_changed:
            return tool_errors.rebuilt(error, str(verdict.value))
        if behind := tool_errors.text_behind(error):
            steps = [step for step in self.rules(call.name).steps['tool_result'] if not step.shadow]
            result = ToolResultInfo(call.name, call.args, call.tool_call_id, result=behind)
            decision = await self._checker.judge('tool_result', steps, result, native)
            if decision.action != 'allow':
                await self._checker.report(decision, with_value=False)
                return tool_errors.rebuilt(error, str(error))
        return error

    async def _settle(self, decision: Decision, call: ToolCallInfo, is_instruction: bool = False) -> Refuse | None:
        """Report a decision, and return its refusal if it has one. Raises `ToolBlocked` when retries run out."""
        is_exhausted = decision.action == 'retry' and not self._checker.spend_retry(decision)
        await self._checker.report(decision)
        if is_exhausted:
            reason = await self._checker.for_caller(decision.message)
            raise ToolBlocked(call.name, reason, decision=decision.without_value())
        if not decision.refused:
            return None
        message = await self._scrubber.message('notice', decision.message or '', call)
        return Refuse(message, is_instruction or decision.action == 'retry')


def _within(schema: dict[str, Any], value: Any) -> Any:
    Schema(schema).check(json.loads(value) if isinstance(value, str) else as_json_value(value))
    return value
