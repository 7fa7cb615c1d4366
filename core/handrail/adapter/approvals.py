"""Tells whether a resumed call still comes out of its guards as a person saw it."""

import hashlib
import json
from typing import Any, Final, final

from handrail.adapter.parts import Part

CHANGED_SINCE_APPROVAL: Final = 'Blocked: the arguments are no longer those that were approved. Call the tool again.'


@final
class Approvals:
    """The replacements that a person was asked about. They are digests, as they are saved with a paused run.

    The chain runs again on the model's own arguments, and a guard's limit may have changed during the pause.
    """

    def __init__(self) -> None:
        self.shown: dict[str, str] = {}
        """By the call as it was written, which a person's edit changes."""

    def note_asked(self, call: Part, written: dict[str, Any], shown: dict[str, Any]) -> None:
        key = _digest(call, written)
        self.shown.pop(key, None)
        if shown is not written:
            self.shown[key] = _digest(call, shown)

    def has_changed(self, call: Part, written: dict[str, Any], judged: dict[str, Any]) -> bool:
        return self.shown.get(_digest(call, written)) not in (None, _digest(call, judged))


def _digest(call: Part, arguments: dict[str, Any]) -> str:
    return hashlib.blake2b(f'{call.call_id}:{_canonical(arguments)}'.encode(), digest_size=16).hexdigest()


def _canonical(value: Any) -> str:
    """The same text in any process. Lists are sorted, since one may have been a set."""
    if isinstance(value, dict):
        return '{' + ','.join(sorted(f'{key!r}:{_canonical(item)}' for key, item in value.items())) + '}'
    if isinstance(value, list):
        return '[' + ','.join(sorted(map(_canonical, value))) + ']'
    return json.dumps(value, default=lambda other: type(other).__name__)
