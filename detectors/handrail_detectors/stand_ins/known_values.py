"""Finds a conversation's values where no rule would, such as a phone number that comes back without its label.

The store holds an index of them under keyed digests. A search looks up pieces of the text, and never lists the values,
so its cost depends on the text alone. Values are compared by their letters and digits, in any case.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Generator, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from hashlib import blake2s
from itertools import accumulate, compress, count
from typing import Final, TypeAlias, final

from handrail_detectors.stand_ins import syntax
from handrail_detectors.text.findings import Finding
from handrail_detectors.text.scanning.escapes import EVERY_ESCAPE, Decoded

_SYLLABLE: Final = r'[가-힣\u3040-\u30ff\u4e00-\u9fff]|[\u1100-\u1159][\u1160-\u11a7][\u11a8-\u11ff]?'
_UNITS: Final = re.compile(
    rf'([a-zA-Z]++(?![\u00c0-\u036f])|\d+|{_SYLLABLE}|(?:(?!{_SYLLABLE})[^\W\d_]|[\u0300-\u036f])+)'
)
"""What a value starts and ends with: a word, a number, or a syllable of a script that joins its words."""
_ASCII_UNITS: Final = re.compile('([a-zA-Z]+|[0-9]+)')  # The same for ASCII text, and quicker.
_WIDE_GAP: Final = re.compile(r'\0|(?:\S\s*){4}')
_CELL_BEFORE_NUMBER: Final = re.compile(r"""(?:1|82)(?:\W*[,;:|"'\t\r\n]|  )""")
"""What looks like a country code, but is an id or an index in the cell before a phone number."""
_PART_OF_NUMBER: Final = re.compile(
    r'(?<=[$€£₩])\d+|\d+ ?(?:원|won\b|%)'  # An amount.
    r'|(?<=\d[.:/])\d+|(?<=[A-Za-z\d]-)\d+|\d+[.:/-]\d'  # A decimal, a time, a date or a code.
    r'|(?<=\d,)\d{3}\b|\d{1,3},\d{3}\b'  # Thousands.
)

_OPENINGS: Final = (6, 16)
"""The index also has the first so many bytes of each value. Only where a text has them are longer pieces tried."""
_LONGEST: Final = 400
_SHORTEST: Final = 3
_SHORT: Final = 7
"""A value with fewer bytes turns up by chance, so it counts only as a whole word, with no sign inside."""
_SHORTEST_OF_KIND: Final = {'person_name': 2, 'street_address': _SHORT}
"""A postcode or a unit alone tells little of anyone, and is more often a price or a word where it comes back."""

SHORT_NUMBERS: Final = 'index-short-numbers'
"""The class that a structured value may hold as a number too small for detectors to read."""
_SHORT_NUMBER_LENGTHS: Final = (5, 6)
_QUANTITY: Final = re.compile('(?i)price|amount|total|cost|fee|balance|quantity|(?<!ac)count$|금액|가격|수량')
_DIGITS: Final = re.compile(r'\d(?:[^\w\0]{0,3}\d){2,}')
CLASSES: Final = {
    'index-text': None,
    'index-emails': re.compile(r'(?<![^\s\0])[^\s\0@]*+@[^\s\0]++'),
    'index-numbers': _DIGITS,
    SHORT_NUMBERS: _DIGITS,
}
"""The entry that marks each class of value as present in a conversation, and the parts of a text that can hold one."""

Entries: TypeAlias = Mapping[str, str]


@final
class KnownValues:
    """The index of one conversation."""

    def __init__(self, secret: bytes) -> None:
        self._hash = blake2s(key=secret, digest_size=12, person=b'index')

    def entries_for(self, kind: str, value: str) -> dict[str, str]:
        """What to store, so that `search` finds a value and its other forms."""
        entries: dict[str, str] = {}
        for form in (*_other_forms(kind, value), value):
            units = list(map(_folded, _UNITS.findall(form)))
            key = b''.join(units)
            if _SHORTEST_OF_KIND.get(kind, _SHORTEST) <= len(key) <= _LONGEST:
                openings = [key[:size] for size in _OPENINGS if size <= len(key)] or units[:1]
                entries |= dict.fromkeys(self._names(b'<', openings), '')
                entries |= dict.fromkeys(self._names(b'=', [key]), f'{kind}\0{form}')
                entries[_class_of(form, key)] = ''
        return entries

    def search(self, text: str, classes: Collection[str]) -> Generator[set[str], Entries, list[Finding]]:
        """Find the known values, in order. It yields the entries that it needs, and is sent those that exist."""
        decoded = Decoded(syntax.blanked(text), EVERY_ESCAPE)
        pieces = _Pieces(decoded.text, {CLASSES[name] for name in classes})
        key, offsets, size = pieces.key, pieces.offsets, _OPENINGS[0]

        opening_at = [key[at : at + size] for at in offsets[:-1]]
        wanted = {*opening_at, *(unit for unit in set(pieces.units) if len(unit) < size)}
        names = self._names(b'<', wanted)
        present = yield set(names)
        if not present:
            return []
        openings = {names[name] for name in present}
        starts = [n for n, unit in enumerate(pieces.units) if unit in openings or opening_at[n] in openings]

        found: list[tuple[int, int, str]] = []
        shortest = 0
        for size in (*_OPENINGS[1:], _LONGEST + 1):
            candidates = [(first, last) for first in starts for last in pieces.ends(first, shortest, size)]
            keys = [key[offsets[first] : offsets[last]] for first, last in candidates]
            values = self._names(b'=', set(keys))
            names = self._names(b'<', {pieces.opening(n, size) for n in starts} if size <= _LONGEST else ())
            present = yield {*values, *names}
            entries = {values[name]: entry for name, entry in present.items() if name in values}
            found += [(*each, entries[one]) for each, one in zip(candidates, keys, strict=True) if one in entries]
            openings = {names[name] for name in present if name in names}
            starts, shortest = [n for n in starts if pieces.opening(n, size) in openings], size
            if not starts:
                break

        mentions = merged(filter(None, (pieces.mention(*each) for each in found)))
        spans = decoded.originals([(each.start, each.end, 0) for each in mentions])
        return [Finding(each.name, start, end) for (start, end, _), each in zip(spans, mentions, strict=True)]

    def _names(self, prefix: bytes, keys: Iterable[bytes]) -> dict[str, bytes]:
        """Each key, by the name of its entry."""
        names, copy = {}, self._hash.copy
        for key in keys:
            (digest := copy()).update(prefix + key)
            names['index-' + digest.hexdigest()] = key
        return names


class _Pieces:
    """A text as a row of units. `key[offsets[a] : offsets[b]]` is how the index spells those from `a` up to `b`."""

    def __init__(self, text: str, regions: set[re.Pattern[str] | None]) -> None:
        self._text = text
        self._regions = [(0, len(text))]
        if None not in regions:
            self._regions = [found.span() for region in regions if region for found in region.finditer(text)]
            text = '\0'.join([text[start:end] for start, end in self._regions])
        self._parts = (_ASCII_UNITS if text.isascii() else _UNITS).split(text)
        written = self._parts[1::2]
        folded = {unit: _folded(unit) for unit in set(written)}
        self.units = list(map(folded.__getitem__, written))
        self.key = b''.join(self.units)
        self.offsets = [0, *accumulate(map(len, self.units))]

    def opening(self, first: int, size: int) -> bytes:
        return self.key[self.offsets[first] : self.offsets[first] + size]

    def ends(self, first: int, shortest: int, limit: int) -> range:
        """The units before which a piece that starts with `first` has from `shortest` up to `limit` bytes."""
        at = self.offsets[first] - 1
        furthest = self._breaks[bisect_left(self._breaks, first + 1)]
        stop = min(bisect_right(self.offsets, at + limit), furthest + 1)
        return range(bisect_right(self.offsets, at + max(1, shortest)), stop)

    def mention(self, first: int, last: int, entry: str) -> Finding | None:
        """The mention that these units make of the value in `entry`, unless they only have its letters by chance."""
        kind, value = entry.split('\0', 1)
        text, gaps = self._text, self._parts[2 * first + 2 : 2 * last : 2]
        start, end = self._place(2 * first + 1), self._place(2 * last)
        before, *inside, after = _UNITS.split(value)[::2]
        if self.offsets[last] - self.offsets[first] < _SHORT and not _is_whole(text, start, end, gaps, inside):
            return None
        if kind == 'phone' and _CELL_BEFORE_NUMBER.match(text, start, end):
            return None
        if kind == 'person_name':
            from handrail_detectors.text import names

            if not names.is_mention(text, start, end):
                return None
        # With its plus sign or its brackets, the same spelling gets the same stand-in.
        start -= len(before) if text.endswith(before, 0, start) else 0
        return Finding(kind, start, end + len(after) if text.startswith(after, end) else end)

    def _place(self, part: int) -> int:
        """Where one of the parts starts in the text."""
        at = self._part_starts[part]
        region = bisect_right(self._region_starts, at) - 1
        return self._regions[region][0] + at - self._region_starts[region]

    @cached_property
    def _breaks(self) -> list[int]:
        """The units that follow a gap too wide to be inside a value, and then the end."""
        gaps = self._parts[::2]
        wide = set(filter(_WIDE_GAP.search, set(gaps)))
        return [*compress(count(), map(wide.__contains__, gaps)), len(self.units)]

    @cached_property
    def _part_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self._parts))]

    @cached_property
    def _region_starts(self) -> list[int]:
        return [0, *accumulate(end - start + 1 for start, end in self._regions)]


def may_be_short_value(text: str, name: str | None) -> bool:
    """Whether a number in a structured value may be one of `SHORT_NUMBERS`, and is no quantity."""
    return text.isdigit() and len(text) in _SHORT_NUMBER_LENGTHS and not _QUANTITY.search(name or '')


def _class_of(value: str, key: bytes) -> str:
    if key.isdigit():
        return SHORT_NUMBERS if len(value) == len(key) in _SHORT_NUMBER_LENGTHS else 'index-numbers'
    return 'index-emails' if '@' in value else 'index-text'


def _is_whole(text: str, start: int, end: int, gaps: list[str], own_gaps: list[str]) -> bool:
    neighbours = text[start - 1 : start] + text[end : end + 1]
    if any(each.isascii() and each.isalnum() for each in neighbours):
        return False
    is_spelled_alike = ''.join(gaps).strip() == ''.join(own_gaps).strip() and any(gaps) == any(own_gaps)
    return is_spelled_alike and (any(gaps) or _PART_OF_NUMBER.match(text, start) is None)


def _folded(unit: str) -> bytes:
    return (unit if unit.isascii() else unicodedata.normalize('NFKC', unit)).lower().encode()


def _other_forms(kind: str, value: str) -> list[str]:
    if kind == 'person_name':
        from handrail_detectors.text import names

        return names.mentions_of(value)
    if kind == 'phone' and not value.startswith('+'):  # With Korea's or North America's country code.
        return [f'82 {value[1:]}' if value.startswith('0') else f'1 {value}']
    if kind == 'phone':
        import phonenumbers

        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(value)
            return [
                str(number.national_number),
                phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL),
            ]
    return []


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """The findings in order. Of two that overlap, the earlier, or else the longer, takes in the other."""
    kept: list[Finding] = []
    for each in sorted(findings, key=lambda each: (each.start, -each.end)):
        if not kept or each.start >= kept[-1].end:
            kept.append(each)
        elif each.end > kept[-1].end:
            kept[-1] = Finding(kept[-1].name, kept[-1].start, each.end)
    return kept
