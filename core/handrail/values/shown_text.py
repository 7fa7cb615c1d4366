"""Compares the text that renderings of an object show, however each one quotes, escapes or pads it."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, Final

from handrail.values.reader import Reader

_ESCAPE: Final = re.compile(r'\\++(?:[nrt]|x([0-9a-f]{2})|u([0-9a-f]{4})|U(000[0-9a-f]{5}))')
_WORD_OR_SIGN: Final = re.compile(r"""\w+|[^\w\s'"\\]""")


def named_texts(value: Any) -> set[tuple[str | None, str]]:
    """Each string in a value, with the name that holds it."""
    reader = Reader(value)
    return set(zip(reader.names, reader.strings, strict=True))


def words_in(texts: Iterable[str]) -> Counter[str]:
    """Count the words and signs of some texts, leaving out case, spaces, quotes and the escapes of `repr`."""
    return Counter(_WORD_OR_SIGN.findall(_ESCAPE.sub(_unescaped, ' '.join(texts)).casefold()))


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[escape.lastindex], 16)) if escape.lastindex else ' '
