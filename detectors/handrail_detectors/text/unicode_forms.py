"""Turns into ASCII the Unicode forms that come from pasting, or from an East Asian keyboard."""

import re
from bisect import bisect_right
from codecs import utf_8_decode
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate, groupby

from handrail_detectors.text.prefilter import Prefilter

INVISIBLE = (
    '\u00ad\u034f\u061c\u180e\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e'
    '\u2060\u2061\u2062\u2063\u2064\u2066\u2067\u2068\u2069\ufeff'
)

# These are punctuation, which ends a value, unless they stand between digits.
LONG_DASHES = '\u2014\u2015\u30fc\u3161\uff70'

_SPACES = '\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000'
_EN_DASH = '\u2013'
_DASHES = '\u2010\u2011\u2012\u2013\u2043\u2212\ufe58\ufe63'
# Full-width commas, semicolons and the like are left out: they end a clause with no space after it.
_FULL_WIDTH = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F) if chr(code) not in ',;!?'}

PLAIN = {**dict.fromkeys(_SPACES, ' '), **dict.fromkeys(_DASHES, '-'), **_FULL_WIDTH}

_ODD = [*PLAIN, *INVISIBLE]
_PLAIN_TABLE = str.maketrans(PLAIN)
_WITHOUT_INVISIBLE = str.maketrans('', '', INVISIBLE)
_MOST_REPLACEMENTS = 32
_PIECE = 4096  # Characters that are encoded at a time. To map an offset, at most so many are decoded again.


class Encoded:
    """A text with its UTF-8."""

    __slots__ = ('_starts', 'data', 'folded', 'has_invisible', 'text')

    def __init__(self, text: str) -> None:
        self.text = text
        self._starts: Sequence[int] = (0,)  # Of each piece in `data`.
        if len(text) <= _PIECE or text.isascii():
            self.data = text.encode('utf-8', 'replace')
        else:
            pieces = [text[at : at + _PIECE].encode('utf-8', 'replace') for at in range(0, len(text), _PIECE)]
            self.data, self._starts = b''.join(pieces), [0, *accumulate(map(len, pieces[:-1]))]
        self.folded: Encoded | None = None
        """The result of `fold`, once it has been asked for."""
        self.has_invisible = False
        """Known only of a folded text."""

    def indices(self, offsets: Iterable[int]) -> dict[int, int]:
        """Map offsets in `data` to indices in the text. One inside a character maps to that character's end."""
        indices = {}
        done = count = 0
        for offset in sorted(offsets):
            if self._starts[piece := bisect_right(self._starts, offset) - 1] > done:
                done, count = self._starts[piece], piece * _PIECE
            characters, size = utf_8_decode(self.data[done:offset], 'strict', False)
            done, count = done + size, count + len(characters)
            indices[offset] = count + (done < offset)
        return indices

    def fold(self) -> 'Encoded':
        """The folded text, with every character kept at its index. Invisible characters stay."""
        if self.folded is not None:
            return self.folded
        text, present = self.text, _odd_characters().matching(self.data)
        odd = [_ODD[index] for index in present if index < len(PLAIN)]
        if len(odd) > _MOST_REPLACEMENTS:
            text = text.translate(_PLAIN_TABLE)
        else:
            for character in odd:
                text = text.replace(character, PLAIN[character])
        if len(_ODD) in present:
            text = re.sub(f'[{LONG_DASHES}](?<=[0-9].)(?=[0-9])', '-', text)
        folded = Encoded(text)
        folded.has_invisible = any(len(PLAIN) <= index < len(_ODD) for index in present)
        self.folded = folded
        return folded


def fold(text: str) -> str:
    """Turn Unicode spaces, dashes and full-width forms into ASCII, and drop invisible characters."""
    if text.isascii():
        return text
    folded = Encoded(text).fold()
    return folded.text.translate(_WITHOUT_INVISIBLE) if folded.has_invisible else folded.text


def signs() -> list[bytes]:
    """Prefilter patterns, one of which a text holds if folding could change a finding. A dash between words cannot."""
    en_dash = _escaped(_EN_DASH.encode())
    return [
        _any_of(set(_ODD) - {_EN_DASH}),
        b'[^ ]' + en_dash,
        en_dash + b' ?[^ A-Za-z]',
        en_dash + b'[A-Za-z]',
        _dash_between_digits(),
    ]


def _any_of(characters: Iterable[str]) -> bytes:
    groups = groupby(sorted(each.encode() for each in characters), key=lambda data: data[:-1])
    return b'(?:%s)' % b'|'.join(
        b'%s[%s]' % (_escaped(start), _escaped(data[-1] for data in group)) for start, group in groups
    )


def _escaped(data: Iterable[int]) -> bytes:
    return b''.join(rb'\x%02x' % byte for byte in data)


def _dash_between_digits() -> bytes:
    digit = rb'(?:[0-9]|\xef\xbc[\x90-\x99])'
    return digit + _any_of(LONG_DASHES) + digit


@cache
def _odd_characters() -> Prefilter:
    return Prefilter(once=[*(_escaped(each.encode()) for each in _ODD), _dash_between_digits()])
