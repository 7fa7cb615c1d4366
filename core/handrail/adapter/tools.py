"""Judges tool calls, and what tools return or raise."""

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any, Final, final

from handrail.adapter import tool_errors
from handrail.adapter.approval_records import ApprovalRecords
from handrail.adapter.approvals import Approvals
from handrail.adapter.arguments import Arguments, Parameters, decode
from handrail.adapter.json_patching import as_json_value
from handrail.adapter.json_schema import Schema
from handrail.adapter.parts import Part
from handrail.adapter.scrubbing import Scrubber
from handrail.calls import ToolCallInfo, ToolResultInfo
from handrail.chain import placeholders, stand_ins
from handrail.chain.checker import Checker
from handrail.chain.tool_rules import ToolRules
from handrail.decision import Decision
from handrail.errors import GuardrailError, ToolBlocked
from handrail.verdicts import EMPTIED

_INVALID: Final = "The arguments must be a JSON object with the types in the tool's schema. Call the tool again."
_CHANGED: Final = 'Blocked: the call is no longer the one that was approved. Call the tool again.'


@dataclass(frozen=True, slots=True)
class Proceed:
    """The tool may run."""

    call: ToolCallInfo
    """The call as guards left it, with any stand-ins. Result guards and hooks get this."""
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

    def rules(self, name: str) -> ToolRules:
        """See `Run.tool`."""
        rules = self._checker.tools.rules(name)
        return dataclasses.replace(rules, is_awaited=True) if self.approvals.awaits(name) else rules

    async def validate(self, call: Part, parameters: Parameters) -> dict[str, Any] | Invalid:
        """The model's arguments as guards get them. For a revealed tool, a stand-in passes where its value would."""
        if (raw := decode(call.value)) is None:
            return Invalid(_INVALID, is_retry=True)
        try:
            if self._checker.unmasker is not None and self.rules(call.tool).is_revealed:
                return await self._checker.unmasker.validate(raw, parameters.read)  # type: ignore[no-any-return]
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
        arguments = written = Arguments(decode(part.value) or {}, found)
        call = ToolCallInfo(part.tool, found, part.call_id)
        if self.rules(call.name).enforces('tool_call') and (fault := parameters.fault_in(arguments)):
            await self.records.report_unjudged(part)
            return Refuse(fault, is_retry=True)

        async def fit(replacement: dict[str, Any]) -> dict[str, Any]:
            nonlocal arguments
            arguments = await self._changed(call.name, parameters, written, replacement)
            return arguments.typed

        decision = await self._checker.judge_call(call, written.raw, native, self.records.take(part))
        await self._checker.fit(decision, fit)
        is_instruction = decision.decider is placeholders.LABEL
        if decision.replaced and not decision.refused and (fault := parameters.fault_in(arguments)):
            decision.overrule(fault)
            is_instruction = True
        if not approved:
            self.approvals.asked.pop(part.call_id, None)  # Some models number the calls of each response from zero.
        elif decision.refused or self.approvals.covers(part.call_id, arguments.raw, decision.reasons):
            decision.grant()
        else:
            decision.action = 'approve'
        if decision.action == 'approve' and not can_pause:
            needs = f'Blocked: this call needs approval, which it cannot get. {decision.message or ""}'.strip()
            decision.overrule(_CHANGED if approved else needs)
            is_instruction = True
        if refusal := await self._settle(decision, call, is_instruction):
            return refusal

        call = ToolCallInfo(call.name, arguments.typed, call.tool_call_id)
        is_redacted = any(label.is_redactor and outcome == 'replace' for label, outcome, *_ in decision.marks)
        verdict = Proceed(call, arguments.raw, arguments, decision.replaced, is_redacted)
        if decision.action == 'approve':
            self.approvals.ask(part, arguments.raw, decision)
            verdict = Ask(call, arguments.raw, arguments, decision.replaced, is_redacted, reason=decision.message)
        return await self._reveal(verdict, parameters)  # An unknown stand-in fails before a person is asked.

    async def release(self, verdict: Proceed) -> Arguments:
        """See `Run.release`."""
        if verdict.revealed:
            decision = self._checker.allowed('tool_call', verdict.call)
            decision.settle(stand_ins.LABEL, 'replace')
            decision.revealed = verdict.revealed
            await self._checker.report(decision)
        return verdict.real

    async def _reveal(self, verdict: Proceed, parameters: Parameters) -> Proceed | Refuse:
        """The verdict with real values in its `real`, if its tool is revealed."""
        if self._checker.unmasker is None or not self.rules(verdict.call.name).is_revealed:
            return verdict
        real = verdict.real

        async def fit(raw: dict[str, Any]) -> dict[str, Any]:
            nonlocal real
            real = await parameters.revealed(verdict.real, raw)
            return real.typed

        decision = self._checker.allowed('tool_call', dataclasses.replace(verdict.call, args=real.raw))
        await self._checker.reveal(verdict.call, decision, fit)
        if decision.refused and (refusal := await self._settle(decision, verdict.call, is_instruction=True)):
            return refusal
        return dataclasses.replace(verdict, real=real, revealed=decision.revealed)

    async def result(self, call: ToolCallInfo, value: Any, schema: dict[str, Any] | None, native: Any) -> Keep | Refuse:
        """See `Run.result`."""
        steps = self.rules(call.name).steps['tool_result']
        result = ToolResultInfo(call.name, call.args, call.tool_call_id, result=value)
        decision = await self._checker.judge('tool_result', steps, result, native)
        if schema is not None:
            await self._checker.fit(decision, lambda replacement: _within(schema, replacement))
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

    async def _changed(self, tool: str, parameters: Parameters, before: Arguments, after: dict[str, Any]) -> Arguments:
        if (unmasker := self._checker.unmasker) is not None and self.rules(tool).is_revealed and parameters.validate:
            read = parameters.read
            parameters = dataclasses.replace(parameters, validate=lambda raw: unmasker.validate(raw, read))
        return await parameters.changed(before, after)

    async def _settle(self, decision: Decision, call: ToolCallInfo, is_instruction: bool = False) -> Refuse | None:
        """Report a decision, and return its refusal if it has one. Raises `ToolBlocked` when retries run out."""
        is_exhausted = decision.action == 'retry' and not self._checker.spend_retry(decision)
        await self._checker.report(decision)
        if is_exhausted:
            raise ToolBlocked(call.name, decision.message, decision=decision.without_value())
        if not decision.refused:
            return None
        message = await self._scrubber.message('notice', decision.message or '', call)
        return Refuse(message, is_instruction or decision.action == 'retry')


def _within(schema: dict[str, Any], value: Any) -> Any:
    Schema(schema).check(json.loads(value) if isinstance(value, str) else as_json_value(value))
    return value
