"""Prints text that users wrote, so that it cannot move the cursor, forge a line or reorder one."""

import re
import sys
import unicodedata
from collections.abc import Sequence
from typing import Final

import click

# Controls but for tab and newline, line separators, direction overrides and bytes that were not UTF-8.
_ACTIVE: Final = re.compile('[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]')


def inert(text: str) -> str:
    """`text` with its lines and tabs, and an escape for each character that a terminal would act on."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


def printable(text: str) -> str:
    """Escape `text` as `inert` does, and keep it on one line."""
    return inert(text).replace('\n', '\\n').replace('\t', '\\t')


def say(line: str = '') -> None:
    encoding = sys.stdout.encoding or 'utf-8'
    click.echo(printable(line).encode(encoding, 'backslashreplace').decode(encoding))


def table(rows: Sequence[Sequence[object]], *, text_columns: int = 1) -> None:
    """Print aligned rows. The columns after `text_columns` hold numbers, and so align right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = []
        for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = ' ' * (width - _width(cell))
            padded.append(cell + padding if index < text_columns else padding + cell)
        say('  '.join(padded).rstrip())


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f'{seconds:.2f} s'
    return f'{seconds * 1e3:.1f} ms' if seconds >= 1e-3 else f'{seconds * 1e6:.0f} us'


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in 'WF' else 1 for character in text)
