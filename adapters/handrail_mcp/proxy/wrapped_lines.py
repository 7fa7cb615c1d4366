"""Undoes the wrapping of a logger such as Rich's, which would cut a value in two or part it from its label."""

import os
import re
import unicodedata
from typing import Final

_SEAM: Final = '\u200b'
"""Stands where a word may have been cut. Detectors read a text both with and without such a character."""

_SOURCE: Final = re.compile(r'(?<= )[\w.-]{1,80}\.py:\d+ *$')  # A column of its own, on a record's first line.
_BORDER: Final = re.compile('[\u2500-\u257f]')
_NARROWEST: Final = 40


def unwrapped(log: str) -> str:
    """The log with each wrapped line joined to the one before it."""
    columns = os.environ.get('COLUMNS', '')
    console = int(columns) if columns.isdecimal() else 80  # What a logger assumes of a pipe.
    lines = re.split('\r?\n', log)
    parts, edge, is_joined = [], 0, False
    for line, following in zip(lines, [*lines[1:], ''], strict=True):
        width, word = _width(line), next(iter(following.split(maxsplit=1)), '')
        is_indented = following.startswith(' ')
        is_laid_out = width == console or (is_indented and _NARROWEST <= width == _width(following))
        text, joint = line.rstrip(' '), '\n'
        if is_laid_out and (source := _SOURCE.search(line)):
            text, edge = line[: source.start()].rstrip(' '), _width(line[: source.start() - 1])
        elif not line.startswith(' ') or not _width(text) <= edge <= width:
            edge = width
        if (
            is_laid_out
            and word
            and not _SOURCE.search(following)
            and not _BORDER.match(word)
            and not _BORDER.match(text[-1:])
        ):
            indent = len(following) - len(following.lstrip(' '))
            if (
                _width(text) == edge and _width(text.rpartition(' ')[0].rstrip()) <= indent
            ):  # One word fills the column.
                joint = _SEAM
            elif is_indented and _width(text) + 1 + _width(word) > edge:
                joint = ' '
        kept = line if joint == '\n' else text
        parts += [kept.strip(' ') if is_joined else kept, joint]
        is_joined = joint != '\n'
    return ''.join(parts[:-1])


def without_seams(guarded: str, original: str) -> str:
    """Join the pieces of each cut word. If guards changed it, withhold those that they left, as parts of a value."""

    def mended(word: str) -> str:
        if _SEAM not in word or word in words:
            return word.replace(_SEAM, '')
        return ''.join('…' if piece in pieces else piece for piece in word.split(_SEAM))

    words = set(original.split())
    pieces = {piece for word in words for piece in word.split(_SEAM)}
    return re.sub(r'\S+', lambda word: mended(word[0]), guarded)


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(each) in 'WF') for each in text)
