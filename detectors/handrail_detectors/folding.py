"""The forms that text takes when it is pasted from a document or typed with an East Asian keyboard."""

import re
from functools import cache

from handrail_detectors.prefilter import Prefilter

INVISIBLE = (
    '\u00ad\u034f\u061c\u180e\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e'
    '\u2060\u2061\u2062\u2063\u2064\u2066\u2067\u2068\u2069\ufeff'
)

# These are punctuation, which ends a value, unless they stand between digits.
LONG_DASHES = '\u2014\u2015\u30fc\uff70'

_SPACES = '\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000'
_DASHES = '\u2010\u2011\u2012\u2013\u2043\u2212\ufe58\ufe63'
# Full-width commas, semicolons and the like are left out: they end a clause with no space after it.
_FULL_WIDTH = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F) if chr(code) not in ',;!?'}

PLAIN = {**dict.fromkeys(_SPACES, ' '), **dict.fromkeys(_DASHES, '-'), **_FULL_WIDTH}

_ODD = [*PLAIN, *INVISIBLE]
_PLAIN_TABLE = str.maketrans(PLAIN)
_WITHOUT_INVISIBLE = str.maketrans('', '', INVISIBLE)
_MOST_REPLACEMENTS = 32


def fold(text: str) -> str:
    """Turn Unicode spaces, dashes and full-width forms into ASCII, and drop invisible characters."""
    if text.isascii():
        return text
    text, _, has_invisible = fold_in_place(text)
    return text.translate(_WITHOUT_INVISIBLE) if has_invisible else text


def fold_in_place(text: str) -> tuple[str, bytes, bool]:
    """Fold with every character kept at its index. Also return the UTF-8, and whether any character is invisible."""
    data = text.encode('utf-8', 'replace')
    present = _odd_characters().matching(data)
    if not present:
        return text, data, False
    odd = [_ODD[index] for index in present if index < len(PLAIN)]
    folded = text
    if len(odd) > _MOST_REPLACEMENTS:
        folded = folded.translate(_PLAIN_TABLE)
    else:
        for character in odd:
            folded = folded.replace(character, PLAIN[character])
    if len(_ODD) in present:
        folded = re.sub(f'[{LONG_DASHES}](?<=[0-9].)(?=[0-9])', '-', folded)
    has_invisible = any(len(PLAIN) <= index < len(_ODD) for index in present)
    return folded, data if folded is text else folded.encode('utf-8', 'replace'), has_invisible


def any_of(characters: str) -> bytes:
    """A prefilter pattern for any of the characters."""
    return b'(?:%s)' % b'|'.join(b''.join(rb'\x%02x' % byte for byte in each.encode()) for each in characters)


@cache
def _odd_characters() -> Prefilter:
    digit = rb'(?:[0-9]|\xef\xbc[\x90-\x99])'
    return Prefilter(once=[*map(any_of, _ODD), digit + any_of(LONG_DASHES) + digit])
