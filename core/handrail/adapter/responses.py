"""Judges one model response: its answer, its other text, and what history may keep of both."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, final

from handrail.adapter.answer_corrections import Correction, corrected, corrections_for, refuse_if_converted_again
from handrail.adapter.answer_formats import TEXT, Answer, AnswerFormat, has_unread_text
from handrail.adapter.arguments import decode
from handrail.adapter.dated_answers import with_dates
from handrail.adapter.non_answer_text import NonAnswerText
from handrail.adapter.outputs import Outputs, placeholder_for, rewritten
from handrail.adapter.parts import NON_ANSWER, Edits, Moved, Outcome, Part
from handrail.adapter.scrubbing import Scrubber
from handrail.chain.checker import Checker
from handrail.chain.copying import copy_of_data
from handrail.verdicts import BLOCKED_ANSWER, EMPTIED


@final
class Review:
    """The verdicts on one response."""

    def __init__(
        self, checker: Checker, scrubber: Scrubber, formats: Sequence[AnswerFormat], *, is_recorded: bool = False
    ) -> None:
        self._checker = checker
        self._plan = checker.plan
        self._is_recorded = is_recorded
        """Whether a durable engine records the edited response, and nothing else of it reaches the SDK."""
        self.stand_ins = checker.stand_ins
        self._scrubber = scrubber
        self.formats = formats
        self.other_text = NonAnswerText(checker, scrubber, formats)
        self.outputs = Outputs(checker, scrubber, self.other_text)
        self.shown: Edits = {}
        """The edits for the reader of a stream, who gets guarded text where history drops a signed part."""
        self.corrections: dict[str, list[Correction]] = {}
        """For each recorded answer that a guard replaced: by its call id, or else by its output tool or `''`."""

    async def guard(self, parts: Sequence[Part], can_retry: bool) -> Outcome:
        """Judge a whole response. Raises `OutputBlocked`."""
        outcome = Outcome()
        if self._plan.steps['output']:
            if len(parts) > 1 and (split := await self._split_findings(parts)):
                outcome.edits = split
                parts = [part._replace(value=split[part.ref]) if part.ref in split else part for part in parts]
            for answer in _answers_in(parts):
                await self._guard_answer(answer, outcome, can_retry)
                if outcome.retry is not None:
                    return Outcome(retry=outcome.retry)
            for part in parts:
                if part.kind in NON_ANSWER and (kept := await self.other_text.guard(part)) != part.value:
                    outcome.edits[part.ref] = kept
        elif self._plan.masking is not None:
            for answer in _answers_in(parts):
                await self._guard_as_real(answer, outcome, can_retry)
                if outcome.retry is not None:
                    return Outcome(retry=outcome.retry)
        if outcome.edits:
            self.shown = outcome.edits | outcome.for_caller
            self._fill_emptied(parts, outcome)
            outcome.for_caller |= {ref: text for ref, text in outcome.sources.items() if not text.strip()}
        if self._plan.masking is not None:
            await self._mask(parts, outcome.edits)
            if self._is_recorded:
                await self._mask_typed_answers(parts, outcome.edits)
        return outcome

    def accept(self, parts: Sequence[Part], corrections: Mapping[str, Sequence[Correction]]) -> Outcome:
        """Take a response that has passed elsewhere, so that its answer needs no second verdict."""
        outcome = Outcome()
        for pieces in _answers_in(parts):
            first = pieces[0]
            if not isinstance(first.value, str):
                self.outputs.note_passed(first.value, first.value)
            elif first.value == EMPTIED:
                outcome.sources[first.ref] = ''
                for form in ('', EMPTIED):
                    self.outputs.note_passed(form, '')
            elif answer := Answer.read(''.join([part.value for part in pieces]), first.tool, self.formats):
                own = corrections.get(first.call_id) or corrections.get(first.tool, ())
                with suppress(ValueError):  # The answer is then judged again, as the workflow has it.
                    guarded = corrected(answer.value, own)
                    for form in (answer.value, guarded):
                        self.outputs.note_passed(form, guarded)
        return outcome

    async def _split_findings(self, parts: Sequence[Part]) -> Edits:
        """The edits for findings that reach from one message into the next, with no call between."""
        edits: Edits = {}
        for is_call, run in groupby(parts, key=lambda part: bool(part.tool)):
            passage = [p for p in run if p.kind in ('text', 'answer') and isinstance(p.value, str) and p.value]
            # The parts of one answer are judged as one anyway.
            if not is_call and any(part.kind == 'text' for part in passage):
                texts = await self.other_text.across([part.value for part in passage])
                edits |= {part.ref: text for part, text in zip(passage, texts, strict=True) if text != part.value}
        return edits

    async def _guard_answer(self, parts: Sequence[Part], outcome: Outcome, can_retry: bool) -> None:
        first = parts[0]
        if not isinstance(first.value, str):
            await self._guard_attachment(first, outcome, can_retry)
            return
        text = ''.join([part.value for part in parts])
        if (said := Answer.read(text, first.tool, self.formats)) is None:
            if not await self._guard_as_real(parts, outcome, can_retry):
                outcome.edits |= rewritten(parts, await self._hold(first, text, outcome, can_retry))
            return

        answer = said

        def fit(replacement: Any) -> Any:
            nonlocal answer
            answer = Answer.of(replacement, self.formats, said)
            if self._is_recorded:
                key = first.call_id if first.tool and answer.format.tool else answer.format.tool
                self.corrections[key] = corrections_for(answer)
            elif answer.format.is_parsed_by_caller:
                refuse_if_converted_again(answer)
            return answer.value

        if (await self.outputs.judge(copy_of_data(said.value), fit, outcome, can_retry)).refused:
            return
        outcome.value, kept = answer.value, answer.text
        self.outputs.note_passed(answer.value, answer.value)
        if answer is not said:
            self.outputs.note_passed(answer.format.read(answer.text), answer.value)
        if answer.format is not TEXT and kept and self._plan.enforces_output:
            kept = await self._as_read(answer, answer.without_extras() if answer is said else kept)
            if kept != answer.text:
                outcome.sources[first.ref] = answer.text
            self._note_for_caller(first, answer, kept, outcome)
        if answer.format.tool != first.tool:
            outcome.edits |= rewritten(parts, Moved(answer.format.tool, kept))
        elif kept != text:
            outcome.edits |= rewritten(parts, kept)

    async def _guard_as_real(self, parts: Sequence[Part], outcome: Outcome, can_retry: bool) -> bool:
        """Judge an answer that fits its type only with real values, as a stand-in for a date does not.

        Returns whether it is one. The SDK then parses the real text, and history keeps the stand-ins.
        """
        first, stand_ins = parts[0], self.stand_ins
        if stand_ins is None or not isinstance(first.value, str) or (TEXT in self.formats and not first.tool):
            return False
        restored = await stand_ins.restore(text := ''.join([part.value for part in parts]), 'keep')
        if not restored.kinds or Answer.read(text, first.tool, self.formats) is not None:
            return False
        dated = await with_dates(self._checker, restored, first.tool, self.formats, outcome, can_retry)
        if outcome.retry is not None:
            return True
        if (answer := Answer.read(dated, first.tool, self.formats)) is None:
            return False

        async def fit(replacement: Any) -> Any:
            nonlocal answer
            assert answer is not None
            real = Answer.of((await stand_ins.restore(replacement)).value, [answer.format], answer)
            answer = Answer(real.format, real.text, real.format.read(real.text))
            return await stand_ins.mask_object(answer.value, restored)

        decision = await self.outputs.judge(
            await stand_ins.mask_object(answer.value, restored), fit, outcome, can_retry
        )
        if not decision.refused:
            for form in (answer.value, decision.value):
                self.outputs.note_passed(form, decision.value)
            kept = await self._as_read(answer, answer.without_extras()) if self._plan.enforces_output else answer.text
            outcome.sources[first.ref] = answer.text
            self._note_for_caller(first, answer, kept, outcome)
            outcome.edits |= rewritten(parts, await stand_ins.mask_known(kept, restored))
        return True

    def _note_for_caller(self, said: Part, answer: Answer, kept: str, outcome: Outcome) -> None:
        """A caller who parses the answer has no use for the placeholder that history has `kept`."""
        if kept == '{}' and answer.format.is_parsed_by_caller:
            outcome.for_caller[said.ref] = answer.without_extras()

    async def _as_read(self, answer: Answer, text: str) -> str:
        """A typed answer's text for history. What no guard has read in the value goes past those that read text."""
        if not has_unread_text(text, answer.value):
            return text
        may_be_kept = self._is_recorded or not self.other_text.is_spoiled  # A workflow has no other text to parse.
        return (await self.other_text.clean(text) if may_be_kept else None) or '{}'

    async def _guard_attachment(self, part: Part, outcome: Outcome, can_retry: bool) -> None:
        def fit(replacement: Any) -> Any:
            is_alike = isinstance(replacement, type(part.value))
            return replacement if is_alike else Answer.of(replacement, [TEXT] if TEXT in self.formats else []).value

        decision = await self.outputs.judge(part.value, fit, outcome, can_retry)
        if not decision.refused:
            self.outputs.note_passed(decision.value, decision.value)
        if decision.action == 'replace':
            outcome.edits[part.ref] = Moved('', decision.value) if isinstance(decision.value, str) else decision.value

    async def _hold(self, part: Part, text: str, outcome: Outcome, can_retry: bool) -> str:
        """What history keeps of an answer that cannot be parsed here. Only guards that read any text can judge it."""
        cleaned = await self.other_text.clean(text)
        if cleaned is not None and not self._plan.has_typed_guards:
            return cleaned
        if self._is_recorded:
            if not self._plan.has_typed_guards:
                await self.outputs.judge(text, None, outcome, can_retry)
            return '{' if part.tool else BLOCKED_ANSWER  # No type reads these, so the SDK asks again.
        # If one of those refuses it, the whole chain gives the verdict on what the SDK parses.
        outcome.sources[part.ref] = self.outputs.held[part.call_id] = text if cleaned is None else cleaned
        return _failing_alike(part, text)

    def _fill_emptied(self, parts: Sequence[Part], outcome: Outcome) -> None:
        """Give history a placeholder for an answer with no text left, which a provider would refuse."""
        for part in parts:
            if part.kind == 'answer' and isinstance(left := outcome.edits.get(part.ref), str) and not left.strip():
                outcome.edits[part.ref], outcome.sources[part.ref] = EMPTIED, left
                for form in (left, EMPTIED):
                    self.outputs.note_passed(form, outcome.value)

    async def _mask(self, parts: Sequence[Part], edits: Edits) -> None:
        """Put stand-ins into the model's own prose. A typed answer might no longer validate with them."""
        kinds = ('text', 'reasoning', 'summary', 'refusal', *(['answer'] if TEXT in self.formats else []))
        prose = {
            part.ref: text
            for part in parts
            if part.kind in kinds and not part.tool and part.signature is None
            if isinstance(text := edits.get(part.ref, part.value), str) and text
        }
        masked = await self._scrubber.mask(list(prose.values()))
        changes = {ref: new for (ref, old), new in zip(prose.items(), masked, strict=True) if new != old}
        edits |= changes
        if answer := [part for part in parts if part.kind == 'answer' and part.ref in prose and changes]:
            whole = ''.join(changes.get(part.ref, prose[part.ref]) for part in answer)
            self.outputs.note_passed(whole, whole)

    async def _mask_typed_answers(self, parts: Sequence[Part], edits: Edits) -> None:
        """Put stand-ins into each typed answer that is still valid with them."""
        assert self.stand_ins is not None
        for pieces in _answers_in(parts):
            first, texts = pieces[0], [edits.get(part.ref, part.value) for part in pieces]
            data = decode(''.join(text for text in texts if isinstance(text, str)))
            if data and (first.tool or TEXT not in self.formats):
                masked = (await self.stand_ins.masks.mask(data, self.stand_ins.waiter)).value
                text = json.dumps(masked, ensure_ascii=False)
                if masked is not data and Answer.read(text, first.tool, self.formats) is not None:
                    edits |= rewritten(pieces, text)


def _failing_alike(answer: Part, text: str) -> str:
    """A placeholder that is JSON only if `text` is, since SDKs report broken JSON and a wrong shape differently."""
    is_json = decode(text) is not None
    if answer.tool:
        return placeholder_for(answer) if is_json else '{'
    if is_json and text.strip():
        return json.dumps(BLOCKED_ANSWER)
    # A client that parses a stream as it comes takes an object that is cut off, and refuses prose.
    return f'{{"{BLOCKED_ANSWER}' if text.lstrip().startswith('{') else BLOCKED_ANSWER


def _answers_in(parts: Sequence[Part]) -> list[list[Part]]:
    """The parts of each answer: one for each call of an output tool, and one for the text."""
    answers: dict[Any, list[Part]] = {}
    for part in parts:
        if part.kind == 'answer':
            answers.setdefault((part.ref,) if part.tool else None, []).append(part)
    return list(answers.values())
