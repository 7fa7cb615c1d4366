"""What stands for the text of an attached file whose bytes do not decode, and finding that in a value."""

from collections import deque
from typing import Any, Final

from handrail.values.kinds import File, Parts, Record, kind_of
from handrail.values.texts import read_texts

UNDECODED: Final = '[A text file that does not decode.]'
"""A plain string, so that it survives the way to a durable worker. Unless it is changed, the file stays as it is."""
CANNOT_DECODE: Final = (
    'An attached text file is not in UTF-8, and declares no encoding that it is in. '
    'Save it as UTF-8, or give its encoding in its media type, as in "text/csv; charset=cp949".'
)
_LEFT_OUT: Final = f'[Left out by a guardrail. {CANNOT_DECODE}]'
_PLAIN: Final = frozenset([int, float, bool, type(None)])


def holds_undecoded(value: Any) -> bool:
    """Whether a value is or holds such a file. Unlike `read_texts`, this prints no object and uses up no iterator."""
    pending, seen = [(value,)], {}
    while pending:
        for item in pending.pop():
            if (cls := type(item)) is str:
                if item == UNDECODED:
                    return True
            elif cls not in _PLAIN and id(item) not in seen:
                seen[id(item)] = item  # Holding it keeps its `id` from being used again.
                pending.append(_children(item))
    return False


def without_undecoded(value: Any) -> Any:
    """The value with a note that names the cause in place of each such file's content."""
    if not holds_undecoded(value):
        return value
    texts = read_texts(value)
    return texts.rebuild({at: _LEFT_OUT for at, text in enumerate(texts.strings) if text == UNDECODED})


def _children(value: Any) -> Any:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list | tuple | set | frozenset | deque):
        return value
    return kind.open(value) if isinstance(kind := kind_of(type(value)), Record | Parts | File) else ()
