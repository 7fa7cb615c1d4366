"""The text of a value, read in one pass so that it can be judged in one batch."""

from collections.abc import Mapping
from typing import Any, final

from handrail.values.field_names import FieldNames
from handrail.values.limits import MAX_TEXT, TOO_DEEP, TOO_LONG, LimitExceeded
from handrail.values.reader import Reader
from handrail.values.rebuilder import Rebuilder, Replacements
from handrail.verdicts import ALLOW, GuardrailResult


@final
class Texts:
    """Every string that a model would get from a value. A dict key, or a shared container, is listed once."""

    __slots__ = ('_reader', '_value', 'names', 'strings')

    def __init__(self, value: Any, reader: Reader | None) -> None:
        self._value = value
        self._reader = reader
        self.strings: list[str] = reader.strings if reader else [value]
        self.names: list[str | None] = reader.names if reader else [None]
        """The dict key or field name that holds each string, through any lists. `None` for keys themselves."""

    def rebuild(self, changes: Mapping[int, str], *, may_show_old_text: bool = False) -> Any:
        """The value with new strings, by index. Equal strings under the same name change together.

        What holds a change is copied, and keeps its type if that type can hold the new text. With no change this is
        the value itself, unless reading used up an iterator in it: a list then takes the iterator's place.

        An object that would still print the old text becomes its changed print, unless `may_show_old_text`.
        """
        if self._reader is None:
            return changes.get(0, self._value)
        replacements: Replacements = {}
        for index, new in changes.items():
            if new != (old := self.strings[index]):
                replacements.setdefault(old, {})[self.names[index]] = new
        if not replacements and not self._reader.drained:
            return self._value
        try:
            rebuilder = Rebuilder(self._reader.opened, replacements, self._reader.fields, may_show_old_text)
            return rebuilder.rebuild(self._value, None)
        except RecursionError:
            raise LimitExceeded(TOO_DEEP) from None

    def verdict(self, changes: Mapping[int, str], *, info: Any = None) -> GuardrailResult:
        """Make the verdict that passes the value on, changed or not. A bare `allow` would lose a used-up iterator."""
        rebuilt = self.rebuild(changes)
        if rebuilt is self._value:
            return ALLOW if info is None else GuardrailResult.allow(info=info)
        return GuardrailResult.replace(rebuilt, info=info)


def read_texts(value: Any, *, numbers: bool = True, fields: FieldNames | None = None) -> Texts:
    """Read a value's text, with the digits of long numbers unless `numbers` is false. Raises `LimitExceeded`.

    Under the names in `fields`, short numbers are read too, and nested keys are named as `field.key`. With any
    `fields`, a value is named after the other half of its pair or its column's heading, where it has one.
    """
    if type(value) is not str:
        return Texts(value, Reader(value, numbers=numbers, fields=fields))
    if len(value) > MAX_TEXT:
        raise LimitExceeded(TOO_LONG)
    return Texts(value, None)
