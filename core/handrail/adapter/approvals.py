"""Holds an approval to the arguments and reasons that the person saw."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, final

from handrail.adapter.parts import Part
from handrail.chain.digests import Digests
from handrail.decision import Decision, Label


class Question(TypedDict):
    """What a person was asked about one call. It is saved with a paused run, so it holds digests and no value."""

    tool: str
    arguments: str
    reasons: list[str] | None
    """`None` if it is not known what reasons were given."""
    guard: str | None
    guardrail: str | None


@final
class Approvals:
    """The questions that are out. The chain runs again on resume, and its answer may have changed during the pause."""

    def __init__(self, seen: Digests, conversation_id: str | None) -> None:
        self._seen = seen
        self._conversation_id = conversation_id
        self.asked: dict[str, Question] = {}
        """By call id."""

    def ask(self, call: Part, arguments: Mapping[str, Any], decision: Decision) -> None:
        """Note that a guard has asked about a call."""
        self.asked[call.call_id] = Question(
            tool=call.tool,
            arguments=_digest(call.call_id, arguments),
            reasons=[_digest(call.call_id, reason) for reason in decision.reasons],
            guard=decision.guard,
            guardrail=decision.guardrail,
        )

    def show(self, call: Part, arguments: Mapping[str, Any], reasons: Sequence[str] | None) -> None:
        """Note the arguments that a person has before them, and the reasons beside them unless those are on record."""
        blank = Question(tool=call.tool, arguments='', reasons=None, guard=None, guardrail=None)
        question = self.asked.setdefault(call.call_id, blank)
        question['arguments'] = _digest(call.call_id, arguments)
        if reasons is not None and not question['reasons']:
            question['reasons'] = [_digest(call.call_id, reason) for reason in reasons]

    def awaits(self, tool: str) -> bool:
        return any(question['tool'] == tool for question in self.asked.values())

    def recall(self, history: Sequence[Part]) -> None:
        """Find the questions in this process's memory, if a paused history has come back from a client without them."""
        for call_id in _unanswered(history) - self.asked.keys():
            if remembered := self._seen.get(['asked', self._conversation_id, call_id]):
                self.asked[call_id] = json.loads(remembered)

    def covers(self, call_id: str, arguments: Mapping[str, Any], reasons: Sequence[str]) -> bool:
        """Whether an approval of this call extends to these arguments and reasons.

        With no question on record it does: it is for all calls of the tool, or was asked for by version 0.1.
        """
        if (question := self.asked.get(call_id)) is None:
            return True
        if question['arguments'] != _digest(call_id, arguments):
            return False
        if (seen := question['reasons']) is None or _digest(call_id, ' '.join(reasons)) in seen:
            return True
        return all(_digest(call_id, reason) in seen for reason in reasons)

    def asker(self, call_id: str) -> Label | None:
        """The guard that asked about a call, if it was one."""
        question = self.asked.get(call_id)
        if question is None or question['guard'] is None:
            return None
        return Label(question['guard'], guardrail=question['guardrail'])

    def dump(self, history: Sequence[Part]) -> dict[str, Question]:
        """`asked`, less the calls that have their result."""
        answered = {part.call_id for part in history} - _unanswered(history)
        pending = {call_id: each.copy() for call_id, each in self.asked.items() if call_id not in answered}
        for call_id, question in pending.items() if self._conversation_id else ():
            self._seen.add(['asked', self._conversation_id, call_id], json.dumps(question))
        return pending


def _unanswered(history: Sequence[Part]) -> set[str]:
    return {call_id for call_id, kind in {part.call_id: part.kind for part in history}.items() if kind == 'call'}


def _digest(call_id: str, value: Any) -> str:
    written = json.dumps([call_id, _in_order(value)], default=lambda other: type(other).__name__)
    return hashlib.blake2b(written.encode(), digest_size=16).hexdigest()


def _in_order(value: Any) -> Any:
    """The value with its keys sorted as text. A guard's replacement may have keys of any type."""
    if isinstance(value, Mapping):
        return {str(key): _in_order(value[key]) for key in sorted(value, key=str)}
    return list(map(_in_order, value)) if isinstance(value, list | tuple) else value
