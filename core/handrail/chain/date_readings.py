"""Lists the dates that a birth date, as someone typed it, could mean."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import Final

_MONTHS: Final = 'january february march april may june july august september october november december'
_FILLER: Final = re.compile(r"(?<=\d)(?:st|nd|rd|th)|\bof\b|년도?|[월일\s,./'’-]")
_PIECE: Final = re.compile(r'[0-9]+|[^\s0-9]+')
_ORDERS: Final = ('ymd', 'mdy', 'dmy')
_YEARS: Final = range(1900, 2100)


def readings_of(text: str) -> set[date]:
    """Each date that `text` is in some order of its parts. A year of two digits is any since 1900 that has come."""
    pieces = _PIECE.findall(_FILLER.sub(' ', text.lower()))
    readings: set[date] = set()
    for order in ['ymd'] if '년' in text else _ORDERS:
        parts = _cut(pieces[0], order) if len(pieces) == 1 else pieces
        if len(parts) == len(order):
            by_letter = dict(zip(order, parts, strict=True))
            readings.update(_dates(by_letter['y'], by_letter['m'], by_letter['d']))
    return readings


def _cut(digits: str, order: str) -> Sequence[str]:
    """The three parts of a date that has no separators."""
    if len(digits) not in (6, 8):
        return ()
    if order[0] == 'y':
        return digits[:-4], digits[-4:-2], digits[-2:]
    return digits[:2], digits[2:4], digits[4:]


def _dates(year: str, month: str, day: str) -> Iterator[date]:
    if len(year) not in (2, 4) or len(day) > 2:
        return
    for century in ('19', '20') if len(year) == 2 else ('',):
        with suppress(ValueError):
            found = date(int(century + year), _month_number(month), int(day))
            if found.year in _YEARS and (not century or found <= date.today()):
                yield found


def _month_number(month: str) -> int:
    """Raises `ValueError` for what is no month."""
    if len(month) <= 2:
        return int(month)
    return [name.startswith(month) for name in _MONTHS.split()].index(True) + 1
