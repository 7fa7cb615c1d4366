"""The second pass over a value: copying whatever holds changed text."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import repeat
from operator import is_
from typing import Any, Final, TypeAlias

from handrail.values.distant_names import names_in_list, names_in_record
from handrail.values.field_names import FieldNames
from handrail.values.kinds import SMALL_NUMBER, Children, Kind, OneShot, Scalar, kind_of
from handrail.values.reader import Opened, Reader, name_of, names_of_children, scalar_text
from handrail.values.shown_text import named_texts, words_in

Replacements: TypeAlias = dict[str, dict[str | None, str]]
"""New texts, by old text and then by the name that holds it."""

_IN_PROGRESS: Final = object()
_CYCLE: Final = '...'  # As `repr` shows one. Used only for containers that cannot exist before their items.


class Rebuilder:
    """Copies a value with new strings, in the reader's order. One with no change inside is returned itself.

    An object may show text through its own serialiser or `repr`: its renderings. If new fields would leave old text
    in those, the changed rendering takes the object's place, unless `may_show_old_text`.
    """

    __slots__ = ('_added_words', '_done', '_early_copies', '_fields', '_may_show_old_text', '_opened', '_replacements')

    def __init__(
        self,
        opened: dict[tuple[int, str | None], Opened],
        replacements: Replacements,
        fields: FieldNames | None,
        may_show_old_text: bool,
    ) -> None:
        self._fields = fields
        self._opened = opened
        self._replacements = replacements
        self._may_show_old_text = may_show_old_text
        self._done: dict[object, Any] = {}
        self._early_copies: dict[object, Any] = {}
        """For each container that holds itself, the copy that its items point to. It is filled once they are done."""
        self._added_words: set[str] | None = None

    def rebuild(self, value: Any, name: str | None) -> Any:
        cls = type(value)
        if cls is str:
            return self._replacements[value].get(name, value) if value in self._replacements else value
        if cls is dict:
            prefix = self._prefix_for(name)
            identity: object = (id(value), prefix) if prefix else id(value)
        elif cls is not list and cls is not tuple and isinstance(kind := kind_of(cls), Scalar):
            return self._scalar(value, kind, name)
        else:
            identity = id(value), name

        if identity in self._done:
            rebuilt = self._done[identity]
            return self._early_copy(value, identity) if rebuilt is _IN_PROGRESS else rebuilt
        self._done[identity] = _IN_PROGRESS
        if cls is dict:
            rebuilt = self._dict(value, prefix, identity)
        elif cls is list or cls is tuple:
            rebuilt = self._sequence(value, name, identity)
        elif opened := self._opened.get((id(value), name)):
            rebuilt = self._object(opened, name, identity)
        elif value is None or cls is bool:
            rebuilt = value
        else:
            raise RuntimeError('A value changed while it was being checked.')
        self._done[identity] = rebuilt
        return rebuilt

    def _prefix_for(self, name: str | None) -> str:
        return '' if self._fields is None else self._fields.prefix_for(name)

    def _scalar(self, value: Any, kind: Scalar, name: str | None) -> Any:
        old = scalar_text(value, kind, name, self._fields)
        new = self.rebuild(old, name)
        if not old or new is old:
            return value
        return kind.from_text(value, new) if kind.from_text else new

    def _dict(self, value: dict[Any, Any], prefix: str, identity: object) -> dict[Any, Any]:
        replacements, fields = self._replacements, self._fields
        rebuilt = value
        renamed = {}
        # In {'name': 'password', 'value': ...}, one entry gives another its name.
        given_names = fields is not None and names_in_record(value, prefix, fields)
        for key, item in value.items():
            name = key
            if type(key) is not str or key in replacements:
                name = name_of(key)
                if (new_key := self.rebuild(key, None)) is not key:
                    renamed[key] = new_key
            if given_names and name in given_names:
                name = given_names[name]
            elif prefix:
                name = prefix + (name or '')
            cls = type(item)
            if cls is str:
                if item not in replacements:
                    continue
            elif (cls is int or cls is float) and abs(item) < SMALL_NUMBER:
                if fields is None or not fields[name]:
                    continue
            elif item is None or cls is bool:
                continue
            if (new_item := self.rebuild(item, name)) is not item:
                if rebuilt is value:
                    rebuilt = value.copy()
                rebuilt[key] = new_item
        if renamed:
            rebuilt = _rename(rebuilt, renamed)
        if (early_copy := self._early_copies.get(identity)) is not None:
            early_copy.update(rebuilt)
            rebuilt = early_copy
        return rebuilt

    def _sequence(self, value: Any, name: str | None, identity: object) -> Any:
        items = []
        labels = self._fields is not None and names_in_list(value, name, self._fields)
        # Not a comprehension, which would spend a third stack frame on each level.
        for label, item in zip(labels or repeat(name), value, strict=False):
            items.append(self.rebuild(item, label))
        if type(value) is list and (early_copy := self._early_copies.get(identity)) is not None:
            early_copy += items
            return early_copy
        return value if all(map(is_, items, value)) else type(value)(items)

    def _object(self, opened: Opened, name: str | None, identity: object) -> Any:
        value, kind, children, renderings = opened
        changed = isinstance(kind, OneShot)
        new = list(children)
        fields = self._fields
        labels = names_of_children(kind, children, name, fields)
        for index, (label, child) in enumerate(zip(labels, children, strict=False)):
            cls = type(child)
            if cls is str:
                if child not in self._replacements:
                    continue
            elif (cls is int or cls is float) and abs(child) < SMALL_NUMBER:
                if fields is None or not fields[label]:
                    continue
            elif child is None or cls is bool:
                continue
            new[index] = self.rebuild(child, label)
            changed = changed or new[index] is not child
        early_copy = self._early_copies.get(identity)
        rebuilt = kind.build(value, children, new, early_copy) if changed or early_copy is not None else value
        if not renderings:
            return rebuilt

        new_renderings = [self.rebuild(rendering, name) for rendering in renderings]
        if rebuilt is value:
            shows_old_text = not all(map(is_, new_renderings, renderings))
        elif self._may_show_old_text or type(rebuilt) is not type(value):
            shows_old_text = False
        else:
            shows_old_text = self._shows_old_text(rebuilt, kind, renderings, new_renderings)
        if not shows_old_text:
            return rebuilt
        return kind.from_rendering(value, self._with_changes_of(children, new_renderings[0]))

    def _shows_old_text(
        self, rebuilt: Any, kind: Kind, old_renderings: Sequence[Any], new_renderings: list[Any]
    ) -> bool:
        """Whether an object with new fields may still show something that was taken out of its renderings."""
        try:
            rendered = [render(rebuilt) for render in kind.renderers]
            actual = named_texts(rendered)
        except Exception:  # Its code cannot cope with a placeholder, and would fail in the SDK too.
            return True
        old, new = named_texts(old_renderings), named_texts(new_renderings)
        added, removed = new - old, old - new
        if added <= actual and removed.isdisjoint(actual):
            return False
        # `repr` picks quotes and escapes to suit the text, and a field's name may have led to a further change.
        unexpected = words_in(Reader(rendered).strings) - words_in(Reader(new_renderings).strings)
        return not unexpected.keys() <= self._words_of_placeholders()

    def _words_of_placeholders(self) -> set[str]:
        """The words that any replacement brings in."""
        if self._added_words is None:
            changes = [(old, new) for old, by_name in self._replacements.items() for new in by_name.values()]
            self._added_words = {word for old, new in changes for word in words_in([new]) - words_in([old])}
        return self._added_words

    def _with_changes_of(self, children: Children, rendering: Any) -> Any:
        """A printed object with its fields' changes too. In print, a value may lack the name that it was found by."""
        if not isinstance(rendering, str):
            return rendering
        changes: dict[str, str] = {}
        for old in self._replacements.keys() & Reader(list(children)).strings:
            new = next(iter(self._replacements[old].values()))
            changes |= {new: new, old: new, repr(old)[1:-1]: new}  # What is new already stays whole.
        pattern = '|'.join(map(re.escape, sorted(filter(None, changes), key=len, reverse=True)))
        return re.sub(pattern, lambda found: changes[found[0]], rendering) if changes else rendering

    def _early_copy(self, value: Any, identity: object) -> Any:
        if identity not in self._early_copies:
            cls = type(value)
            self._early_copies[identity] = cls() if cls is dict or cls is list else kind_of(cls).blank(value)
        early_copy = self._early_copies[identity]
        return _CYCLE if early_copy is None else early_copy


def _rename(items: dict[Any, Any], renamed: dict[Any, Any]) -> dict[Any, Any]:
    """Change keys in place and in order. Those that would collide are numbered, so that no entry is lost."""
    taken = items.keys() - renamed.keys()
    uses: Counter[Any] = Counter()
    result = {}
    for key, item in items.items():
        if key in renamed:
            key = new_key = renamed[key] if isinstance(renamed[key], Hashable) else str(renamed[key])
            while key in taken:
                uses[new_key] += 1
                key = f'{new_key} ({uses[new_key] + 1})'
            taken.add(key)
        result[key] = item
    return result
