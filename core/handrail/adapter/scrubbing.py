"""Runs redactors over parts that are not new, reading each as seldom as is safe."""

import dataclasses
import json
import uuid
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Final, TypeAlias, final

from handrail.adapter.arguments import decode
from handrail.adapter.parts import DROP, Edits, Kind, Part
from handrail.adapter.signed_reasoning import signed_after_an_edit
from handrail.adapter.transcript import call_of, result_of
from handrail.calls import ToolCallInfo, ToolResultInfo, payload_of
from handrail.chain.checker import Checker
from handrail.chain.stand_ins import MASK
from handrail.chain.steps import Step
from handrail.decision import Decision
from handrail.stages import Stage
from handrail.values.undecoded import without_undecoded
from handrail.verdicts import BLOCKED_ANSWER, BLOCKED_MESSAGE, BLOCKED_PROMPT, EMPTIED

_Key: TypeAlias = tuple[Stage | None, str, str | None, Hashable]

_STAGES: Final[dict[Kind, Stage]] = {
    'user': 'input',
    'feedback': 'input',
    'result': 'tool_result',
    'notice': 'tool_result',
    'summary': 'output',
    'answer': 'output',
    'text': 'output',
    'reasoning': 'output',
    'refusal': 'output',
    'citation': 'output',
}
_PLACEHOLDERS: Final[dict[Stage, str]] = {
    'input': BLOCKED_PROMPT,
    'tool_result': BLOCKED_MESSAGE,
    'output': BLOCKED_ANSWER,
}


@dataclasses.dataclass(slots=True)
class _Entry:
    """A part on its way through the redactors."""

    part: Part
    stage: Stage
    subject: Any
    """What a guard gets: the text, or a `ToolResultInfo`."""

    def change(self, value: Any) -> None:
        is_result = isinstance(self.subject, ToolResultInfo)
        self.subject = dataclasses.replace(self.subject, result=value) if is_result else value


@final
class Scrubber:
    """Remembers what each part has become in this run, so that it is read once and always sent the same."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._plan = checker.plan
        self._kept: dict[_Key, Any] = {}
        """Values that may be sent as they are. Holding each keeps its `id` from being used again."""
        self._changed: dict[_Key, tuple[Any, Any]] = {}
        """Values that may not, each with its edit."""
        self.conversation = checker.conversation_id or (uuid.uuid4().hex if checker.plan.memoizes else '')
        """Which conversation a text was found clean in. A redactor is asked again in any other."""
        self.refusal: Decision | None = None
        """Set once a guard has refused an earlier message, or could not judge one."""

    def knows(self, part: Part) -> bool:
        return (key := _key(part)) in self._kept or key in self._changed

    def settle(self, part: Part, value: Any) -> None:
        """Note that `part` is sent as `value`, or is dropped, for the rest of the run."""
        if value is not part.value:
            self._changed[_key(part)] = part.value, value
        if value is not DROP:
            self._kept[_key(part if value is part.value else part._replace(value=value))] = value

    def note_sent(self, part: Part) -> None:
        """Note that the model gets a judged part as it is: for the rest of the run, and on later turns too."""
        self.settle(part, part.value)
        if self._plan.masking is not None:
            self._note_masked(decode(part.value) if part.kind == 'call' else part.value)

    def forget_results(self) -> None:
        """Read every result again when it is next met, since more redactors may now apply to its tool."""
        self._kept = {key: value for key, value in self._kept.items() if key[0] != 'tool_result'}
        self._changed = {key: pair for key, pair in self._changed.items() if key[0] != 'tool_result'}

    def note_clean(self, decision: Decision, steps: Sequence[Step], subject: Any) -> None:
        """Remember which of a chain's redactors have passed its final value, so that later turns skip them."""
        if decision.refused:
            return
        if MASK in steps:
            self._note_masked(decision.value)
        if not self._plan.memoizes:
            return
        by_label = {step.label: step for step in steps if step.is_memoized}
        if isinstance(subject, ToolResultInfo):
            subject = dataclasses.replace(subject, result=decision.value)
        else:
            subject = decision.value
        for label, outcome, _, error, _ in reversed(decision.marks):
            if label in by_label and error is None:
                self._plan.seen.add(self._memo(by_label[label], subject))
            if outcome == 'replace' and not label.shadow:
                break  # The guards before it saw another value.

    def note_placeholders(self, decision: Decision, result: ToolResultInfo) -> None:
        """Learn what a redactor of the user's own puts in place of values."""
        if (known := self._plan.placeholders) is not None and self._plan.learns_placeholders:
            changed_by = (label for label, outcome, *_ in decision.marks if outcome == 'replace')
            if any(label.is_redactor and not label.shadow for label in changed_by) and not decision.refused:
                known.learn(result.result, decision.value)

    async def scrub(self, parts: Sequence[Part], *, redactors_only: bool = False, skip: Sequence[Part] = ()) -> Edits:
        """The edits that make `parts`, other than `skip`, fit to send. A refused one becomes a placeholder."""
        edits: Edits = {}
        if not (self._plan.scrubs or self._changed):
            return edits
        skipped = {part.ref for part in skip}
        unread: list[Part] = []
        for part in parts:
            if part.kind in _STAGES and part.ref not in skipped and (key := _key(part)) not in self._kept:
                if key in self._changed:
                    edits[part.ref] = self._changed[key][1]
                elif _is_readable(part):
                    unread.append(part)
        calls = self._unread_calls(parts, edits) if self._plan.masking is not None else []
        if not (unread or calls):
            return edits

        entries = _entries(unread, parts)
        passes = list(self._passes(entries, redactors_only))
        self._leave_out_undecoded(entries, passes)
        for stage, step, chosen in passes:
            await self._run(stage, step, chosen)
        # Answers too: a caller may hand back a restored one. Signed thinking goes only to the provider that wrote it.
        await self._mask('input', [e for e in entries if e.part.signature is None or e.part.kind == 'summary'])
        edits |= await self._mask_calls(calls)
        for entry in entries:
            if (value := payload_of(entry.subject)) is not entry.part.value and not _is_same_text(value, entry.part):
                edits[entry.part.ref] = _as_edit(entry.part, value)
        # A signed part that this run knows was made after the edits, or has already been dropped.
        edits |= {part.ref: DROP for part in signed_after_an_edit(parts, edits) if not self.knows(part)}
        for part in (*unread, *calls):
            self.settle(part, edits.get(part.ref, part.value))
        return edits

    async def message(self, kind: Kind, text: str, call: ToolCallInfo | None = None) -> str:
        """A guard's message to the model, as later turns will send it: they cannot tell it from other history."""
        parts = [Part(0, kind, text)] if call is None else [Part(0, kind, text, call.name, call.tool_call_id)]
        return str((await self.scrub(parts, redactors_only=True)).get(0, text))

    async def mask(self, texts: list[str]) -> list[str]:
        """The model's own texts with stand-ins, as later turns will send them."""
        entries = [_Entry(Part(0, 'text', text), 'output', text) for text in texts]
        await self._mask('output', entries)
        return [entry.subject for entry in entries]

    async def _mask(self, stage: Stage, entries: list[_Entry]) -> None:
        """Put in stand-ins, with one pass for all. What this conversation has had masked before is sent the same."""
        if self._plan.masking is not None:
            unread = [entry for entry in entries if not self._was_masked(payload_of(entry.subject))]
            await self._run(stage, MASK, unread)
            for entry in unread if self.refusal is None else ():
                self._note_masked(payload_of(entry.subject))

    def _note_masked(self, value: Any) -> None:
        self._plan.seen.add(['masked', self.conversation, value])

    def _was_masked(self, value: Any) -> bool:
        return self._plan.seen.get(['masked', self.conversation, value]) is not None

    def _unread_calls(self, parts: Sequence[Part], edits: Edits) -> list[Part]:
        """The finished calls that this run has not met. A client may send one back with the real values that it got."""
        answered = {part.call_id for part in parts if part.kind in ('result', 'notice')}
        calls = [part for part in parts if part.kind == 'call' and part.call_id in answered]
        edits |= {part.ref: self._changed[key][1] for part in calls if (key := _key(part)) in self._changed}
        return [part for part in calls if not self.knows(part)]

    async def _mask_calls(self, calls: Sequence[Part]) -> Edits:
        written = [None if self._was_masked(args := decode(part.value)) else args for part in calls]
        masked = await self._checker.mask_known(written) if any(written) else written
        return {
            part.ref: json.dumps(new, ensure_ascii=False) if isinstance(part.value, str) else new
            for part, old, new in zip(calls, written, masked, strict=True)
            if new is not old and new != old
        }

    def _passes(self, entries: list[_Entry], redactors_only: bool) -> Iterator[tuple[Stage, Step, list[_Entry]]]:
        """Each guard to run, in order, with the entries that it reads."""
        for stage in _PLACEHOLDERS:
            for step in self._plan.steps[stage]:
                if (reader := step.on_history) and step is not MASK and (reader.is_redactor or not redactors_only):
                    yield stage, reader, [e for e in entries if e.stage == stage and self._reads(step, e)]

    def _leave_out_undecoded(self, entries: list[_Entry], passes: list[tuple[Stage, Step, list[_Entry]]]) -> None:
        """Put a note in place of each file that would be read and cannot be. A block would end every later turn."""
        read = {id(entry) for _, step, chosen in passes if not step.shadow for entry in chosen}
        for entry in entries:
            if self._plan.masking is not None or id(entry) in read:
                entry.change(without_undecoded(payload_of(entry.subject)))

    def _reads(self, step: Step, entry: _Entry) -> bool:
        return (
            entry.stage != 'tool_result' or step in self._checker.tools.rules(entry.subject.name).steps['tool_result']
        )

    async def _run(self, stage: Stage, step: Step, entries: list[_Entry]) -> None:
        if step.is_memoized:
            entries = [entry for entry in entries if self._plan.seen.get(self._memo(step, entry.subject)) is None]
        batches = [entries] if step.scans and entries else [[entry] for entry in entries]
        for batch in batches:
            subject = _as_one(batch, stage) if step.scans else batch[0].subject
            judge = self._checker.judge_as_is if step.is_redactor else self._checker.judge
            decision = await judge(stage, (step,), subject)
            if decision.refused and decision.trail[-1].error:
                # An outage says nothing of the parts, so they are kept for a later run. This one sends none.
                self.refusal = self.refusal or (await self._checker.report(decision)).without_value()
                return
            if decision.refused and len(batch) > 1:
                batches += ([entry] for entry in batch)  # To find out which.
                continue
            if stage == 'tool_result':
                self.note_placeholders(decision, subject)
            if any(outcome != 'allow' or error for _, outcome, _, error, _ in decision.marks):
                await self._checker.report(decision, with_value=False)
            if step.is_memoized:
                self.note_clean(decision, (step,), subject)
            if decision.refused:
                batch[0].change(_PLACEHOLDERS[batch[0].stage])
                self.refusal = self.refusal or decision.without_value()
            elif decision.replaced:
                for entry, value in zip(batch, decision.value if step.scans else [decision.value], strict=True):
                    entry.change(value)

    def _memo(self, step: Step, subject: Any) -> list[Any]:
        """All that a redactor's verdict on `subject` may depend on."""
        seen = [subject.name, subject.args, subject.result] if isinstance(subject, ToolResultInfo) else subject
        return [self.conversation, id(step), seen]


def _key(part: Part) -> _Key:
    value = part.value if type(part.value) is str else id(part.value)
    return _STAGES.get(part.kind), part.call_id, part.signature, value


def _is_readable(part: Part) -> bool:
    if part.kind in ('result', 'notice'):
        return True
    return isinstance(part.value, str) and part.value not in (BLOCKED_PROMPT, BLOCKED_ANSWER, EMPTIED)


def _is_same_text(value: object, part: Part) -> bool:
    return isinstance(value, str) and isinstance(part.value, str) and value == part.value


def _entries(unread: Sequence[Part], conversation: Sequence[Part]) -> list[_Entry]:
    calls = {part.call_id: part for part in conversation if part.kind == 'call'}
    entries = []
    for part in unread:
        stage, subject = _STAGES[part.kind], part.value
        if stage == 'tool_result':
            subject = result_of(part, call_of(calls[part.call_id]) if part.call_id in calls else None)
        entries.append(_Entry(part, stage, subject))
    return entries


def _as_one(batch: list[_Entry], stage: Stage) -> Any:
    values = [payload_of(entry.subject) for entry in batch]
    return dataclasses.replace(batch[0].subject, result=values) if stage == 'tool_result' else values


def _as_edit(part: Part, value: Any) -> Any:
    """The edit for a part whose value a redactor changed, such that a provider still takes it."""
    if part.signature is not None or part.kind == 'citation':
        return DROP
    if isinstance(value, str) and not value.strip():
        return DROP if part.kind == 'reasoning' else EMPTIED
    if part.kind == 'answer' and part.tool:
        try:
            json.loads(value)
        except ValueError:  # A number has been redacted.
            return json.dumps({'response': value}, ensure_ascii=False)
    return value
