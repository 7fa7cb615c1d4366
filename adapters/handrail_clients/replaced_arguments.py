"""Keeps the arguments that a guard put into a call from the model, even where the model's own are not remembered.

The caller stores such a call as it was given, and sends it back. A guard may have added a credential, so the call's id
says which arguments were the guard's: it ends in `_hrx` and a bit for each, in the order of their names. The provider
never gets that ending.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, Final

from handrail.adapter import decode
from handrail_clients.apis.base import Json

WITHHELD: Final = '[set by a guardrail]'

_MARKED_ID: Final = re.compile(r'(.*)_hrx([0-9a-f]+)')
_ID_FIELDS: Final = ('id', 'call_id', 'tool_call_id', 'tool_use_id')
_LIST_FIELDS: Final = ('content', 'tool_calls')


def changed_bits(written: Any, replacement: Mapping[str, Any]) -> int:
    """A bit for each argument of `replacement`, set if the model did not write it so."""
    own = decode(written) or {}
    names = enumerate(sorted(replacement))
    return sum(1 << place for place, name in names if name not in own or own[name] != replacement[name])


def marked(items: list[Json], bits: Mapping[str, int]) -> list[Json]:
    """A reply for the caller, with the ending on the id of each call that has bits."""
    return [_with_ids(item, lambda id: f'{id}_hrx{bits[id]:x}' if bits.get(id) else id) for item in items]


def is_marked(call_id: str) -> bool:
    return _MARKED_ID.fullmatch(call_id) is not None


def unmarked(items: list[Json]) -> tuple[list[Json], dict[str, int]]:
    """The caller's history with the provider's own ids, and the bits that each of those had."""
    bits: dict[str, int] = {}

    def strip(id: str) -> str:
        if (match := _MARKED_ID.fullmatch(id)) is None:
            return id
        bits[match[1]] = int(match[2], 16)
        return match[1]

    return [_with_ids(item, strip) for item in items], bits


def withheld(arguments: Any, bits: int) -> Any:
    """A call's arguments, in the form given, with a placeholder for each that a guard set."""
    given = decode(arguments) or {}
    hidden = {name: WITHHELD for place, name in enumerate(sorted(given)) if bits >> place & 1}
    return json.dumps(given | hidden, ensure_ascii=False) if isinstance(arguments, str) else given | hidden


def _with_ids(item: Any, change: Callable[[str], str]) -> Any:
    """An item of any of the three formats with `change` made to its ids, or the item itself if that changes none."""
    if not isinstance(item, dict):
        return item
    changes: Json = {}
    for field, value in item.items():
        if field in _ID_FIELDS and isinstance(value, str):
            changes[field] = change(value)
        elif field in _LIST_FIELDS and isinstance(value, list):
            changes[field] = [_with_ids(entry, change) for entry in value]
    return item if all(item[field] == value for field, value in changes.items()) else item | changes
