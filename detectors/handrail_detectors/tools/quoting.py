"""What the SQL and shell guards share to write a user's value into code as data. See `handrail.protocols.Quoter`."""

from collections.abc import Sequence
from typing import TypeAlias

Places: TypeAlias = Sequence[tuple[int, int, str]]
"""The start and end of each stand-in in a text, in order, and the value that goes there."""


def filled(text: str, places: Places) -> str:
    """The text with each value in its place."""
    parts: list[str] = []
    done = 0
    for start, end, value in places:
        parts += text[done:start], value
        done = end
    return ''.join([*parts, text[done:]])


def with_plain_words(text: str, places: Places) -> str:
    """The text with a word of the same length for each stand-in, so that it reads as its author meant it."""
    return filled(text, [(start, end, 'z' * (end - start)) for start, end, _ in places])
