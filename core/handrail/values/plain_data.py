"""A value as plain data, for showing to a model."""

from itertools import count
from typing import Any

from handrail.values.kinds import NUMBER, Record, Scalar, Shaped, Wrapper, kind_of
from handrail.values.limits import MAX_ITEMS, TOO_MANY, LimitExceeded


def as_plain(value: Any) -> Any:
    """What a model would see of a value, in JSON's types. Use it on the `rebuild` of a value that `read_texts` took."""
    ancestors: set[int] = set()
    visits = count()  # Shared values are written out in full, so a small value can stand for a vast one.

    def convert(item: Any) -> Any:
        if next(visits) > MAX_ITEMS:
            raise LimitExceeded(TOO_MANY)
        if item is None or type(item) in (str, bool):
            return item
        if id(item) in ancestors:
            return '...'
        ancestors.add(id(item))
        plain = _unwrap(item)
        if type(plain) is dict:
            plain = dict(zip(map(str, map(convert, plain)), map(convert, plain.values()), strict=True))
        elif type(plain) is list:
            plain = list(map(convert, plain))
        elif plain is not item:
            plain = convert(plain)
        ancestors.remove(id(item))
        return plain

    return convert(value)


def _unwrap(value: Any) -> Any:
    """One step towards plain data."""
    if type(value) in (dict, list):
        return value
    kind = kind_of(type(value))
    if isinstance(kind, Scalar):
        return value if kind is NUMBER else kind.text_of(value)
    children = kind.open(value)
    # A `__str__` may leave out fields that JSON shows, so it counts only where there are none.
    if kind.renderers and (kind.renderers[0] is not str or not children):
        return kind.renderers[0](value)
    if isinstance(kind, Shaped):
        return [child for child in children if child is not None] if children else '[attachment]'
    if isinstance(kind, Wrapper):
        return children[0]
    if isinstance(kind, Record):
        labelled = list(zip(kind.labels, children, strict=True))
        named = {name: child for name, child in labelled if name}
        rest = next((child for name, child in labelled if not name), None)  # A model's extras, or its root.
        return {**named, **(rest or {})} if named else rest
    return list(children)
