"""Judges the outputs that are made of one response, each once, and keeps history in step with them."""

import functools
from collections.abc import Sequence
from typing import Any, final

from handrail.adapter.answer_formats import Answer, AnswerFormat, as_history, has_unread_text
from handrail.adapter.non_answer_text import NonAnswerText
from handrail.adapter.parts import DROP, NON_ANSWER, Edits, Moved, Outcome, Part
from handrail.adapter.scrubbing import Scrubber
from handrail.adapter.signed_reasoning import signed_after_an_edit
from handrail.adapter.snapshots import Snapshot
from handrail.chain.checker import Checker
from handrail.chain.validation import Validator
from handrail.decision import Decision
from handrail.verdicts import BLOCKED_ANSWER


@final
class Outputs:
    """The model's answer, and what the SDK, a validator, a function or a tool then makes of it."""

    def __init__(self, checker: Checker, scrubber: Scrubber, other_text: NonAnswerText) -> None:
        self._checker = checker
        self._scrubber = scrubber
        self._other_text = other_text
        self._passed: list[tuple[Snapshot, Any]] = []
        self.held: dict[str, str] = {}
        """By call id, answers that could not be parsed. History has a placeholder until their output has passed."""

    def note_passed(self, form: Any, guarded: Any) -> None:
        """Note that an output equal to `form` stands for `guarded`, and needs no verdict of its own."""
        self._passed.append((Snapshot(form), guarded))

    def passed(self, value: Any) -> Outcome | None:
        for snapshot, guarded in self._passed:
            if snapshot.matches(value):
                return Outcome(value=value if guarded is snapshot.value else guarded, has_answer=True)
        return None

    async def judge(self, value: Any, fit: Validator | None, outcome: Outcome, can_retry: bool) -> Decision:
        """Run the output chain, and put its result into `outcome`. Raises `OutputBlocked`."""
        decision = await self._checker.judge_answer(value, fit, can_retry)
        if decision.action == 'retry':
            outcome.retry = await self._scrubber.message('feedback', decision.message or '')
            return decision
        outcome.value, outcome.has_answer = decision.value, True
        self._scrubber.note_clean(decision, self._checker.plan.steps['output'], value)
        if decision.replaced:
            self._other_text.note_answer(decision)
        return decision

    async def guard(
        self, value: Any, parts: Sequence[Part], formats: Sequence[AnswerFormat], source: Answer | None, can_retry: bool
    ) -> Outcome:
        """See `Run.output`. Raises `OutputBlocked`."""
        outcome = Outcome()
        fit = functools.partial(_fitted, formats, source) if formats else None
        decision = await self.judge(value, fit, outcome, can_retry)
        if decision.refused:
            outcome.edits = self.withheld(parts, outcome.retry)
            return outcome
        self.note_passed(decision.value, decision.value)

        # What a function was given has been through the redactors, so their change to its result is no reason to edit.
        is_rewritten = decision.action == 'replace' and (bool(formats) or self._other_text.is_spoiled)
        if answer := [part for part in parts if part.kind == 'answer']:
            held = self.held.pop(answer[0].call_id, None)
            if is_rewritten:
                outcome.edits = rewritten(answer, as_history(decision.value, answer[0].tool))
            elif held is not None and source is not None and has_unread_text(held, source.value):
                outcome.edits = rewritten(answer, as_history(source.value, answer[0].tool))
            elif held is not None:
                outcome.edits = rewritten(answer, held)
        if decision.action == 'replace':
            outcome.edits |= await self._cleaned(parts)
        outcome.edits |= {part.ref: DROP for part in signed_after_an_edit(parts, outcome.edits)}
        return outcome

    def withheld(self, parts: Sequence[Part], instruction: str | None = None) -> Edits:
        """The edits that leave history nothing of what a refused output was made from."""
        if not self._checker.plan.enforces_output:
            return {}
        edits: Edits = {}
        for part in parts:
            if part.kind == 'result':
                edits[part.ref] = instruction or BLOCKED_ANSWER
            elif part.kind not in ('call', 'hosted_result'):
                edits[part.ref] = DROP
        if first := next((part for part in parts if part.kind == 'answer'), None):
            edits[first.ref] = placeholder_for(first)
        return edits

    async def _cleaned(self, parts: Sequence[Part]) -> Edits:
        """The edits for what stood beside a changed output, or went into it, and may hold what was taken out."""
        others = [part for part in parts if part.kind in NON_ANSWER or part.kind == 'result']
        if self._other_text.is_spoiled:
            return self.withheld(others)
        edits: Edits = {}
        for part in others:
            is_text_result = part.kind == 'result' and isinstance(part.value, str)
            if is_text_result and (text := await self._other_text.clean(part.value)) != part.value:
                edits[part.ref] = text or BLOCKED_ANSWER
        return edits


def rewritten(answer: Sequence[Part], text: str | Moved) -> Edits:
    """The edits that put `text` into the first part of an answer, unless the parts say just that."""
    if text == ''.join([str(part.value) for part in answer]):
        return {}
    return {part.ref: DROP for part in answer[1:]} | {answer[0].ref: text}


def placeholder_for(answer: Part) -> str:
    return '{}' if answer.tool else BLOCKED_ANSWER


def _fitted(formats: Sequence[AnswerFormat], source: Answer | None, value: Any) -> Any:
    return Answer.of(value, formats, source).value
