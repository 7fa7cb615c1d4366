"""Tells whether a resumed call still comes out of its guards as a person saw it."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, Final, final

from handrail.adapter.parts import Part

CHANGED_SINCE_APPROVAL: Final = 'Blocked: the arguments are no longer those that were approved. Call the tool again.'


@final
class Approvals:
    """The replacements that a person was asked about. They are digests, as they are saved with a paused run.

    The chain runs again on the model's own arguments, and a guard's limit may have changed during the pause.
    """

    def __init__(self) -> None:
        self.shown: dict[str, list[str]] = {}
        """By call id, its arguments as written and as replaced."""

    def note(self, call_id: str, written: dict[str, Any], judged: dict[str, Any]) -> None:
        """Note a call that may now wait for a person, whether a guard or the SDK asks."""
        self.shown.pop(call_id, None)
        if judged is not written:
            self.shown[call_id] = [_digest(call_id, written), _digest(call_id, judged)]

    def has_changed(self, call_id: str, written: dict[str, Any], judged: dict[str, Any]) -> bool:
        """Whether guards make something else of the same arguments. Those that a person has edited are not the same."""
        if call_id not in self.shown:
            return False
        was_written, was_shown = self.shown[call_id]
        return was_written == _digest(call_id, written) and was_shown != _digest(call_id, judged)

    def pending(self, history: Sequence[Part]) -> dict[str, list[str]]:
        """`shown`, less the calls that have their result."""
        latest = {part.call_id: part.kind for part in history}
        return {call_id: pair for call_id, pair in self.shown.items() if latest.get(call_id, 'call') == 'call'}


def _digest(call_id: str, arguments: dict[str, Any]) -> str:
    return hashlib.blake2b(f'{call_id}:{_canonical(arguments)}'.encode(), digest_size=16).hexdigest()


def _canonical(value: Any) -> str:
    """The same text in any process. Lists are sorted, since one may have been a set."""
    if isinstance(value, dict):
        return '{' + ','.join(sorted(f'{key!r}:{_canonical(item)}' for key, item in value.items())) + '}'
    if isinstance(value, list):
        return '[' + ','.join(sorted(map(_canonical, value))) + ']'
    return json.dumps(value, default=lambda other: type(other).__name__)
