"""Takes a replaced answer to a process that has only its text.

Parsing that text runs the type's validators on the guard's values, and one that converts a value would convert it
twice. A correction is JSON data that puts the guard's value back, without running them.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from numbers import Number
from typing import Any, TypeAlias

from pydantic import BaseModel, TypeAdapter

from handrail.adapter.answer_formats import Answer
from handrail.adapter.json_patching import as_json_value, fields_of
from handrail.adapter.snapshots import is_same
from handrail.chain.copying import is_record
from handrail.chain.validation import ChangedByValidation

Correction: TypeAlias = dict[str, Any]
"""The `path` to a value, as positions among its holders' children, and the `value` that belongs there."""

_JSON_TYPES = (str, int, float, bool, list, dict, type(None))


def corrections_for(answer: Answer) -> list[Correction]:
    """What turns the parsed text of an answer into its value. Raises `ValueError` if JSON data cannot."""
    parsed = answer.format.read(answer.text)
    with suppress(ValueError, TypeError):
        differences = _differences(parsed, answer.value, [])
        corrections = [{'path': path, 'value': as_json_value(value)} for path, value in differences]
        if not any(_differences(corrected(parsed, corrections), answer.value, [])):
            return corrections
    raise ChangedByValidation


def refuse_if_converted_again(answer: Answer) -> None:
    """Raise `ValueError` if parsing would convert a replacement. It may tidy text, as by sorting, which settles."""
    once = answer.format.read(answer.text)
    twice = answer.format.read(Answer.of(once, [answer.format], answer).text)
    changes_a_number = any(isinstance(value, Number) for _, value in _differences(once, answer.value, []))
    if changes_a_number or any(_differences(once, twice, [])):
        raise ChangedByValidation


def corrected(value: Any, corrections: Sequence[Correction]) -> Any:
    """A copy of `value` with the corrections. Raises `ValueError` if it has no place for one."""
    below: dict[int, list[Correction]] = {}
    for each in corrections:
        if not each['path']:
            is_json = each['value'] is None or type(value) in _JSON_TYPES
            return each['value'] if is_json else TypeAdapter(type(value)).validate_python(each['value'])
        below.setdefault(each['path'][0], []).append(each | {'path': each['path'][1:]})
    children = list(_children(value).items())
    if below and max(below) >= len(children):
        raise ChangedByValidation
    changes = {children[at][0]: corrected(children[at][1], some) for at, some in below.items()}
    return _with_children(value, changes) if changes else value


def _differences(parsed: Any, wanted: Any, path: list[int]) -> Iterator[tuple[list[int], Any]]:
    """Yield the path of each value that differs, with the one that is wanted there."""
    if is_same(parsed, wanted):
        return
    before, after = _children(parsed), _children(wanted)
    if type(parsed) is type(wanted) and before and before.keys() == after.keys():
        for at, key in enumerate(before):
            yield from _differences(before[key], after[key], [*path, at])
    else:
        yield path, wanted


def _children(value: Any) -> dict[Any, Any]:
    if type(value) in (list, tuple):
        return dict(enumerate(value))
    return fields_of(value) if isinstance(value, dict) or is_record(value) else {}


def _with_children(value: Any, changes: dict[Any, Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(changes.get(at, child) for at, child in enumerate(value))
    if isinstance(value, dict):
        return value | changes
    if isinstance(value, BaseModel):
        return value.model_copy(update=changes)
    record = copy.copy(value)
    for name, child in changes.items():
        object.__setattr__(record, name, child)
    return record
