"""Judges one model response: its answer, its other text, and what history may keep of both."""

import functools
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, final

from handrail.adapter.answer_formats import TEXT, Answer, AnswerFormat, as_history, has_unread_text
from handrail.adapter.arguments import decode
from handrail.adapter.non_answer_text import NonAnswerText
from handrail.adapter.parts import DROP, NON_ANSWER, Edits, Moved, Outcome, Part
from handrail.adapter.scrubbing import Scrubber
from handrail.adapter.signatures import signed_after_an_edit
from handrail.adapter.snapshots import Snapshot, is_same
from handrail.chain.checker import Checker
from handrail.chain.copying import copy_of_data
from handrail.chain.validation import Validator
from handrail.decision import Decision
from handrail.verdicts import BLOCKED_ANSWER, EMPTIED


@final
class Review:
    """The verdicts on one response, and on the outputs that the SDK then makes of it."""

    def __init__(self, checker: Checker, scrubber: Scrubber, formats: Sequence[AnswerFormat]) -> None:
        self._checker = checker
        self._plan = checker.plan
        self._scrubber = scrubber
        self.formats = formats
        self.other_text = NonAnswerText(checker, scrubber, formats)
        self.shown: Edits = {}
        """The edits for the reader of a stream, who gets guarded text where history drops a signed part."""
        self._passed: list[tuple[Snapshot, Any]] = []
        """Each output as the SDK will read it, and as guards left it."""
        self._held: dict[str, str] = {}
        """By call id, answers that could not be parsed. History has a placeholder until their output has passed."""

    # The response

    async def guard(self, parts: Sequence[Part], can_retry: bool) -> Outcome:
        """Judge a whole response. Raises `OutputBlocked`."""
        outcome = Outcome()
        if self._plan.steps['output']:
            guarded = await self._without_split_findings(parts)
            for answer in _answers_in(guarded):
                await self._guard_answer(answer, outcome, can_retry)
                if outcome.retry is not None:
                    return Outcome(retry=outcome.retry)
            for part in guarded:
                if part.kind in NON_ANSWER:
                    outcome.edits[part.ref] = await self.other_text.guard(part)
            values = ((old, outcome.edits.get(new.ref, new.value)) for old, new in zip(parts, guarded, strict=True))
            outcome.edits = {part.ref: value for part, value in values if not is_same(value, part.value)}
        self.shown = dict(outcome.edits)
        for part in parts:  # Providers refuse a message with no text, and an SDK takes it for no answer.
            if part.kind == 'answer' and isinstance(left := outcome.edits.get(part.ref), str) and not left.strip():
                outcome.edits[part.ref], outcome.sources[part.ref] = EMPTIED, left
                self._passed += [(Snapshot(text), outcome.value) for text in (left, EMPTIED)]
        if self._plan.mask is not None:
            await self._mask(parts, outcome.edits)
        return outcome

    async def _without_split_findings(self, parts: Sequence[Part]) -> Sequence[Part]:
        changed: Edits = {}
        for passage in _passages_in(parts):
            if any(part.kind == 'text' for part in passage):  # The parts of one answer are judged as one anyway.
                texts = await self.other_text.across([part.value for part in passage])
                changed |= {part.ref: text for part, text in zip(passage, texts, strict=True) if text != part.value}
        return [part._replace(value=changed[part.ref]) if part.ref in changed else part for part in parts]

    async def _guard_answer(self, parts: Sequence[Part], outcome: Outcome, can_retry: bool) -> None:
        first = parts[0]
        if not isinstance(first.value, str):
            await self._guard_attachment(first, outcome, can_retry)
            return
        text = ''.join(part.value for part in parts)
        if (said := Answer.read(text, first.tool, self.formats)) is None:
            _write(parts, text, await self._hold(first, text, outcome), outcome.edits)
            return

        answer = said

        def fit(replacement: Any) -> Any:
            nonlocal answer
            answer = Answer.of(replacement, self.formats, said)
            return answer.value

        decision = await self._judge(copy_of_data(said.value), fit, outcome, can_retry)
        if decision.refused:
            return
        outcome.value, kept = answer.value, answer.text
        if answer.format is not TEXT and kept and self._plan.enforces_output:
            kept = answer.without_extras() if answer is said else kept
            if has_unread_text(kept, answer.value):
                kept = (None if self.other_text.is_spoiled else await self.other_text.clean(kept)) or '{}'
            if kept != answer.text:
                outcome.sources[first.ref] = answer.text
        parsed = answer.value if answer is said else answer.format.read(answer.text)
        self._passed += [(Snapshot(parsed), answer.value), (Snapshot(answer.value), answer.value)]
        _write(
            parts, text, kept if answer.format.tool == first.tool else Moved(answer.format.tool, kept), outcome.edits
        )

    async def _guard_attachment(self, part: Part, outcome: Outcome, can_retry: bool) -> None:
        def fit(replacement: Any) -> Any:
            is_alike = isinstance(replacement, type(part.value))
            return replacement if is_alike else Answer.of(replacement, [TEXT] if TEXT in self.formats else []).value

        decision = await self._judge(part.value, fit, outcome, can_retry)
        if not decision.refused:
            self._passed.append((Snapshot(decision.value), decision.value))
            outcome.edits[part.ref] = Moved('', decision.value) if isinstance(decision.value, str) else decision.value

    async def _hold(self, part: Part, text: str, outcome: Outcome) -> str:
        """What history keeps of an answer that cannot be parsed here. Only guards that read any text can judge it."""
        cleaned = await self.other_text.clean(text)
        if cleaned is not None and not self._plan.has_typed_guards:
            return cleaned
        # If one of those refuses it, the whole chain gives the verdict on what the SDK parses.
        outcome.sources[part.ref] = self._held[part.call_id] = text if cleaned is None else cleaned
        # An SDK reports arguments that are cut off in another way than those that are merely invalid.
        return '{' if part.tool and decode(text) is None else _placeholder(part)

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
            self._passed.append((Snapshot(whole), whole))

    # The output

    def has_passed(self, value: Any) -> bool:
        return any(snapshot.matches(value) for snapshot, _ in self._passed)

    async def guard_output(
        self, value: Any, parts: Sequence[Part], formats: Sequence[AnswerFormat], source: Answer | None, can_retry: bool
    ) -> Outcome:
        """Judge an output, unless it has passed already. See `Run.output`. Raises `OutputBlocked`."""
        for snapshot, guarded in self._passed:
            if snapshot.matches(value):
                return Outcome(value=value if guarded is snapshot.value else guarded, has_answer=True)
        outcome = Outcome()
        fit = functools.partial(_fitted, formats, source) if formats else None
        decision = await self._judge(value, fit, outcome, can_retry)
        if decision.refused:
            outcome.edits = self.withheld(parts, outcome.retry)
            return outcome
        self._passed.append((Snapshot(decision.value), decision.value))

        # What a function was given has been through the redactors, so their change to its result is no reason to edit.
        is_rewritten = decision.action == 'replace' and (bool(formats) or self.other_text.is_spoiled)
        if answer := [part for part in parts if part.kind == 'answer']:
            text, held = ''.join(str(part.value) for part in answer), self._held.pop(answer[0].call_id, None)
            if is_rewritten:
                _write(answer, text, as_history(decision.value, answer[0].tool), outcome.edits)
            elif held is not None:
                if source is not None and has_unread_text(held, source.value):
                    held = as_history(source.value, answer[0].tool)
                _write(answer, text, held, outcome.edits)
        if decision.action == 'replace':
            outcome.edits |= await self._cleaned(parts)
        outcome.edits |= {part.ref: DROP for part in signed_after_an_edit(parts, outcome.edits)}
        return outcome

    def withheld(self, parts: Sequence[Part], instruction: str | None = None) -> Edits:
        """The edits that leave history nothing of what a refused output was made from."""
        if not self._plan.enforces_output:
            return {}
        edits: Edits = {}
        for part in parts:
            if part.kind == 'result':
                edits[part.ref] = instruction or BLOCKED_ANSWER
            elif part.kind not in ('call', 'hosted_result'):
                edits[part.ref] = DROP
        if first := next((part for part in parts if part.kind == 'answer'), None):
            edits[first.ref] = _placeholder(first)
        return edits

    async def _cleaned(self, parts: Sequence[Part]) -> Edits:
        """The edits for what stood beside a changed output, or went into it, and may hold what was taken out."""
        others = [part for part in parts if part.kind in NON_ANSWER or part.kind == 'result']
        if self.other_text.is_spoiled:
            return self.withheld(others)
        results = [part for part in others if part.kind == 'result' and isinstance(part.value, str)]
        texts = [await self.other_text.clean(part.value) for part in results]
        return {
            part.ref: text or BLOCKED_ANSWER for part, text in zip(results, texts, strict=True) if text != part.value
        }

    async def _judge(self, value: Any, fit: Validator | None, outcome: Outcome, can_retry: bool) -> Decision:
        decision = await self._checker.judge_answer(value, fit, can_retry)
        if decision.action == 'retry':
            outcome.retry = await self._scrubber.message('feedback', decision.message or '')
        else:
            outcome.value, outcome.has_answer = decision.value, True
            self.other_text.note_answer(decision)
            self._scrubber.note_clean(decision, self._plan.steps['output'], value)
        return decision


def _passages_in(parts: Sequence[Part]) -> Iterator[list[Part]]:
    """The runs of text that a reader sees with no call between."""
    for is_call, run in groupby(parts, key=lambda part: bool(part.tool)):
        if not is_call:
            yield [
                part for part in run if part.kind in ('text', 'answer') and isinstance(part.value, str) and part.value
            ]


def _answers_in(parts: Sequence[Part]) -> list[list[Part]]:
    """The parts of each answer: one for each call of an output tool, and one for the text."""
    answers = [part for part in parts if part.kind == 'answer']
    text = [part for part in answers if not part.tool]
    return [[part] for part in answers if part.tool] + ([text] if text else [])


def _write(parts: Sequence[Part], old: str, new: str | Moved, edits: Edits) -> None:
    """Put a changed answer into the first of its parts."""
    if new != old:
        edits.update({part.ref: DROP for part in parts[1:]} | {parts[0].ref: new})


def _placeholder(answer: Part) -> str:
    return '{}' if answer.tool else BLOCKED_ANSWER


def _fitted(formats: Sequence[AnswerFormat], source: Answer | None, value: Any) -> Any:
    return Answer.of(value, formats, source).value
