"""Writes real values where their stand-ins are, in whole or streamed text, and puts the stand-ins back."""

import copy
import json
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, final
from urllib.parse import quote

from handrail.masking import Quoter
from handrail.values import Texts, read_texts
from handrail.values.field_names import FieldNames
from handrail_detectors.stand_ins import syntax
from handrail_detectors.stand_ins.csv_cells import CsvCells, needs_quotes
from handrail_detectors.stand_ins.syntax import Spelling
from handrail_detectors.text.literals import Literals

_STARTS_JSON: Final = re.compile(r'(?:\s*[\[{])+\s*"')
_PAST_HOST: Final = re.compile(r'://[\w.:@-]*+[/?#][^\s"\'<>()\\]*+')
_QUERY: Final = re.compile(r'[?&][\w.\[\]%-]{1,64}=\Z')
_EVERY_NAME: Final = FieldNames(lambda name: True)
_LONGEST_URL: Final = 2000
_HEAD: Final = 64
_SHORT: Final = 6
"""A value with fewer characters may be part of another word by chance."""


@final
class Swaps:
    """The values that were written into some texts, each with the stand-in that it replaced."""

    def __init__(self, *, hides_unknown: bool = True) -> None:
        self._hides_unknown = hides_unknown
        self.kinds: set[str] = set()
        self._stand_ins: dict[str, str] = {}
        self._compiled: list[Literals] = []
        self._uncompiled: list[str] = []

    def restore(
        self,
        text: str,
        spellings: Sequence[Spelling],
        values: Mapping[str, str],
        before: str = '',
        table: CsvCells | None = None,
    ) -> str:
        """The text with real values. `before` leads up to it, and `table` has read all that does."""
        whole, cells = before + text, (table or CsvCells()).read(text, spellings)
        written: dict[Spelling, str | None] = dict.fromkeys(spellings)
        for each in spellings:
            if each.name is not None and each.name in values:
                value = _written(values[each.name], text[each.start : each.end], whole, len(before) + each.start)
                written[each] = value.replace('"', '""') if each in cells else value
        to_quote = {each for each, cell in cells.items() if cell == 'bare' and needs_quotes(written[each] or '')}
        return self._swap(text, written, to_quote)

    def restore_code(self, text: str, spellings: Sequence[Spelling], values: Mapping[str, str], quoter: Quoter) -> str:
        """A query or a command with real values, which must all be known. Raises `Unquotable`."""
        places = [
            (start, end, _for_url(values[name or ''], text[start:end], text, start))
            for start, end, _, name, _ in spellings
        ]
        return self._swap(text, dict(zip(spellings, quoter(text, places), strict=True))) if places else text

    def _swap(self, text: str, values: Mapping[Spelling, str | None], to_quote: Collection[Spelling] = ()) -> str:
        """Write each value, ready spelled, where its stand-in is. `None` is for a stand-in that is unknown.

        The quotes that `to_quote` get are no part of the value, or `put_back` would take those of prose too.
        """
        parts: list[str] = []
        done = 0
        for each, written in values.items():
            start, end, kind, _, is_wordy = each
            spelled = text[start:end]
            if written is None:
                written = f'[redacted:{kind}]' if self._hides_unknown and not is_wordy else spelled
            else:
                self.kinds.add(kind)
                if written and written not in self._stand_ins:
                    self._stand_ins[written] = spelled
                    self._uncompiled.append(written)
            parts += text[done:start], f'"{written}"' if each in to_quote else written
            done = end
        return ''.join([*parts, text[done:]])

    def find(self, text: str) -> list[tuple[int, int]]:
        """Where the values are in a text, outside any stand-in. Of two that overlap, the earlier or longer counts."""
        if not self._stand_ins:
            return []
        text = syntax.blanked(text)
        spans = [span for literals in self._compile() for span in literals.spans_in(text)]
        kept: list[tuple[int, int]] = []
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if not kept or start >= kept[-1][1]:
                kept.append((start, end))
        return kept

    def _compile(self) -> list[Literals]:
        """All the values, in sets of falling size. A stream adds them one by one, and each is compiled log n times."""
        if values := self._uncompiled:
            compiled = list(self._compiled)
            while compiled and len(compiled[-1].strings) <= len(values):
                values = [*compiled.pop().strings, *values]
            self._compiled, self._uncompiled = [*compiled, Literals(values)], []
        return self._compiled

    def put_back(self, text: str, spans: Iterable[tuple[int, int]]) -> str:
        parts: list[str] = []
        done = 0
        for start, end in spans:
            parts += text[done:start], self._stand_ins.get(text[start:end], text[start:end])
            done = end
        return ''.join([*parts, text[done:]]) if parts else text

    def copy(self) -> 'Swaps':
        other = copy.copy(self)
        other._stand_ins, other._uncompiled = dict(self._stand_ins), list(self._uncompiled)
        return other

    def unfinished(self, text: str) -> int:
        """The first place from which the text ends in the beginning of a value, or else its length."""
        starts = [len(text)]
        for value in self._stand_ins:
            at = max(0, len(text) - len(value) + 1)
            while (at := text.find(value[0], at)) >= 0 and not value.startswith(text[at:]):
                at += 1
            starts += [at] if at >= 0 else []
        return min(starts)


@final
@dataclass(slots=True, repr=False)
class RestoredValue:
    """See `handrail.masking.Restored`."""

    original: Any
    value: Any
    kinds: tuple[str, ...] = ()
    swaps: Swaps | None = None

    def put_back(self, value: Any, /) -> Any:
        if self.swaps is None:
            return value
        texts, changes = read_with_numbers(value), {}
        for index, text in enumerate(texts.strings):
            if spans := [span for span in self.swaps.find(text) if _stands_alone(text, *span)]:
                changes[index] = self.swaps.put_back(text, spans)
        return texts.rebuild(changes)

    def ends_inside(self, text: str, /) -> bool:
        return self.swaps is not None and self.swaps.unfinished(text) < len(text)


@final
class RestoringStream:
    """See `handrail.masking.RestoringStream`. `look_up` gives the values of those stand-ins that are known."""

    def __init__(self, look_up: Callable[[list[Spelling]], Awaitable[Mapping[str, str]]]) -> None:
        self._look_up = look_up
        self._swaps = Swaps()
        self._before: list[str] = []
        self._table = CsvCells()
        self._held = self._held_back = ''

    async def feed(self, chunk: str, /, *, is_last: bool = False) -> str:
        text = self._held + chunk
        cut = len(text) if is_last else syntax.settled(text)
        line = text.rfind('\n', 0, cut) + 1
        real = await self._restore(text[:line]) if line else ''
        if self._table.may_be_in_row and not is_last:  # Only the rest of its row tells whether a stand-in is a cell.
            cut = next((line + each.start for each in syntax.spellings_in(text[line:cut])), cut)
        self._held = text[cut:]
        return real + await self._restore(text[line:cut])

    async def _restore(self, text: str) -> str:
        real = text
        if spellings := list(syntax.spellings_in(text)):
            before = ''.join(self._before)
            if len(before) > _HEAD + _LONGEST_URL:  # Only these tell how a value must be written.
                before = before[:_HEAD] + before[-_LONGEST_URL:]
            self._before = [before]
            real = self._swaps.restore(text, spellings, await self._look_up(spellings), before, self._table)
        else:
            self._table.read(text)
        self._before.append(text)
        return real

    def so_far(self) -> RestoredValue:
        return RestoredValue('', '', swaps=self._swaps.copy())  # A copy, as a guard may read it in a thread.

    async def expect(self, text: str, /) -> None:
        if spellings := list(syntax.spellings_in(text)):
            self._swaps.restore(text, spellings, await self._look_up(spellings))

    def put_back(self, chunk: str, /, *, is_last: bool = False) -> str:
        text = self._held_back + chunk
        spans = self._swaps.find(text)
        cut = len(text) if is_last else self._swaps.unfinished(text)
        cut = next((start for start, end in spans if start < cut < end), cut)
        self._held_back = text[cut:]
        return self._swaps.put_back(text[:cut], [span for span in spans if span[1] <= cut])


def read_with_numbers(value: Any) -> Texts:
    """Read a value's text, and its numbers however short."""
    return read_texts(value, fields=_EVERY_NAME)


def _written(value: str, spelled: str, text: str, start: int) -> str:
    """A value as it must be written at `start`, to stay one piece of data in a URL or in JSON."""
    value = _for_url(value, spelled, text, start)
    return json.dumps(value, ensure_ascii=False)[1:-1] if _STARTS_JSON.match(text, 0, min(start, _HEAD)) else value


def _for_url(value: str, spelled: str, text: str, start: int) -> str:
    """A value with percent escapes if `start` is in a URL, or else as it is."""
    if '%' in spelled:
        return quote(value, safe='', errors='replace')
    return quote(value, safe='@%', errors='replace') if _is_in_url(text, start) else value


def _is_in_url(text: str, start: int) -> bool:
    if text.endswith('=', 0, start) and _QUERY.search(text, max(0, start - 66), start):
        return True
    scheme = text.rfind('://', max(0, start - _LONGEST_URL), start)
    return scheme >= 0 and _PAST_HOST.fullmatch(text, scheme, start) is not None


def _stands_alone(text: str, start: int, end: int) -> bool:
    neighbours = text[start - 1 : start] + text[end : end + 1]
    return end - start >= _SHORT or not any(each.isascii() and each.isalnum() for each in neighbours)
