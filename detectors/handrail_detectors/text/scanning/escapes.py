"""The second reading of a text: escapes decoded, and colours, invisible characters and the NULs of UTF-16 dropped.

`\\n`, `\\t` and `\\"` are too common to pay for a second reading, so patterns allow for them directly.
"""

import html
import re
from bisect import bisect_left, bisect_right
from functools import cache, cached_property
from itertools import accumulate, chain
from urllib.parse import unquote

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.prefilter import Prefilter
from handrail_detectors.text.rules.surroundings import COLOUR, COLOUR_CODE, PERCENT_ESCAPE, WRITTEN_ESC
from handrail_detectors.text.scanning.rule_matcher import Found
from handrail_detectors.text.unicode_forms import INVISIBLE, PLAIN

_HEX = '[0-9A-Fa-f]'

_PERCENT_SIGN = rb'%(?:0[09AaDd]|[2-7C-Fc-f][0-9A-Fa-f])'  # Not the `%02d` or `%10s` of a format.
_WIDE_SIGN = rb'\x00[!-~]\x00'
_ENTITY_NAMES = ('amp', 'lt', 'gt', 'quot', 'apos', 'nbsp', 'commat', 'period')
_ENTITY = rf'(?:#[0-9]{{1,7}}|#[xX]{_HEX}{{1,6}}|{"|".join(_ENTITY_NAMES)});'  # After its `&`.
_ENTITY_SO_FAR = '|'.join(name[:end] for name in _ENTITY_NAMES for end in range(1, len(name) + 1))
SIGNS = (
    _PERCENT_SIGN,
    f'&{_ENTITY}'.encode(),
    _WIDE_SIGN,
    rb'\\[ux][0-9A-Fa-f]{2}',
    rb'\\[/_-]',
    rb'\x1b\[',
    rb'\\033\[',
    rb'\\e\[',
)
"""Prefilter patterns, one of which every escape holds."""

_BYTES_FOR_EACH_ESCAPE = 1000
_MOST_REMEMBERED = 8192
_LONGEST_ESCAPE = 32

# JSON writes Korean, Chinese, Cyrillic and the like as one escape after another. A run of them is decoded in one go.
# No code here is folded or invisible.
_LETTER = rf'u(?:[4-9A-Da-d]{_HEX}{{3}}|(?:30[1-9A-Fa-f]|06[2-9A-Fa-f]|0[459Ee]{_HEX}){_HEX})'
_RUN = rf'{_LETTER}(?:[ -$\'-\[\]-~\n]{{0,256}}+\\{_LETTER}){{1,256}}+'
_RUN_CODEC = 'raw_unicode_escape'

# UTF-16 or UTF-32 that was read as UTF-8 has NULs around each character. Any other NUL separates two values.
_WIDE_NULS = r'\x00{0,2}(?=[^\x00](?:\x00|\Z))'
# In JSON or a repr. The character is a part of the escape, which could not otherwise be told from a separator.
_NUL = '(?:u0000|x00)'
_WIDE_WRITTEN = rf'{_NUL}(?:[^\\]|\\[nrt"\'\\/])(?=\\{_NUL}|["\']|\Z)'
_WRITTEN_NUL = lazy_pattern(rf'\\{_NUL}(?=.)', re.DOTALL)
BARRIER = '\0' * 4
"""Joins texts so that they stay apart in the second reading, however short they are."""

_CONTROLS = {'n': '\n', 'r': '\r', 't': '\t'}


def _escapes(short: str) -> re.Pattern[str]:
    """Compile the pattern for one escape. `short` lists what may follow a backslash on its own."""
    # JSON inside a JSON string has more backslashes before its u.
    # Starting with a class lets `re` skip ordinary text quickly.
    return lazy_pattern(
        rf'([%&\\\x1b\x00{INVISIBLE}](?:(?<=%){PERCENT_ESCAPE[1:]}|(?<=&){_ENTITY}'
        rf'|(?<=\x1b){COLOUR_CODE}|(?<=\x00){_WIDE_NULS}'
        rf'|(?<=\\)(?:{_RUN}|{_WIDE_WRITTEN}|{WRITTEN_ESC}{COLOUR_CODE}|\\{{0,3}}u{_HEX}{{4}}|x{_HEX}{{2}}|[{short}])'
        rf'|(?<=[{INVISIBLE}])))'
    )


_ESCAPES = _escapes('/_-')
EVERY_ESCAPE = _escapes('nrt"\'/_-')
"""Also takes in the escapes that the rules' patterns allow for, and a finder does not."""
_UNFINISHED = lazy_pattern(
    rf'(?:(?:\x1b|\\{WRITTEN_ESC})(?:\[[0-9;]{{0,24}})?|\\{{1,4}}(?:u{_HEX}{{0,3}})?|\\(?:x{_HEX}?|03?)'
    rf'|\x00{{1,3}}[^\x00]?|\\{_NUL}(?:(?:[^\\]|\\[nrt"\'\\/])(?:\\(?:u0{{0,3}}|x0?)?)?|\\)?'
    rf'|&(?:#[xX]?{_HEX}{{0,7}}|{_ENTITY_SO_FAR})?'
    rf'|(?:%[C-Fc-f]{_HEX}(?:%[89ABab]{_HEX}){{0,2}})?%(?:25)?{_HEX}?|%[C-Fc-f]{_HEX}(?:%[89ABab]{_HEX}){{0,2}})\Z'
)
_WORD = '(?:[A-Za-z][a-z]*|[A-Z]+)'
_WORD_THEN_COLOUR = lazy_pattern(f'(?:{_WORD}(?:{COLOUR})+)?')
_COLOUR_THEN_WORD = lazy_pattern(f'(?:(?:{COLOUR})+{_WORD})?')


class Decoded:
    """A text's second reading, and the way back from its offsets."""

    def __init__(self, text: str, escapes: re.Pattern[str] = _ESCAPES) -> None:
        self._raw = escapes.split(text)
        self._parts = self._raw.copy()
        self._parts[1::2] = map(_MEANINGS.__getitem__, self._raw[1::2])
        self.text = ''.join(self._parts)

    def originals(self, spans: list[Found]) -> list[Found]:
        return [(self.extent(start)[0], self.extent(end - 1)[1], rule) for start, end, rule in spans]

    def stretch(self, places: tuple[int, int]) -> tuple[int, int]:
        """Where a first and a last place are in the text as it was written. They may lie outside the text."""
        first, last = (min(max(place, 0), len(self.text) - 1) for place in places)
        return self.extent(first)[0], self.extent(last)[1]

    def extent(self, index: int) -> tuple[int, int]:
        """Where the character at `index` starts and ends in the text as it was written."""
        starts, raw_starts = self._starts
        part = bisect_right(starts, index) - 1
        start, meaning, at = raw_starts[part], self._parts[part], index - starts[part]
        if part % 2 == 0:
            return start + at, start + at + 1
        if len(meaning) == 1:
            return start, raw_starts[part + 1]
        start += len(meaning[:at].encode(_RUN_CODEC))
        return start, start + len(meaning[at].encode(_RUN_CODEC))

    @cached_property
    def _starts(self) -> tuple[list[int], list[int]]:
        return [0, *accumulate(map(len, self._parts))], [0, *accumulate(map(len, self._raw))]


def unescape(value: str) -> str:
    """Decode the text of a finding: `kim%40example.com` is kim@example.com. One with no escapes stays as it is."""
    if not EVERY_ESCAPE.search(value):
        return value
    # JSON writes a character past U+FFFF as two escapes.
    return Decoded(value, EVERY_ESCAPE).text.encode('utf-16', 'surrogatepass').decode('utf-16', 'surrogatepass')


def lines_with_escapes(data: bytes) -> str | None:
    """The lines that may hold an escape, with their neighbours, or `None` if that is much of the text."""
    most = len(data) // _BYTES_FOR_EACH_ESCAPE
    hits = _signs().scan(data, most) if most else None
    if hits is None:
        return None
    parts, done, line_end = [], 0, 0
    for end in sorted(chain.from_iterable(hits.values())):
        if end <= line_end:
            continue
        start = data.rfind(b'\n', done, max(done, data.rfind(b'\n', done, end))) + 1
        line_end = data.find(b'\n', end) + 1 or len(data)
        end = data.find(b'\n', line_end) + 1 or len(data)
        parts.append(data[max(start, done) : end])
        done = end
    return b''.join(parts).decode() if sum(map(len, parts)) < len(data) // 2 else None


@cache
def _signs() -> Prefilter:
    return Prefilter(SIGNS)


def reconcile(text: str, plain: list[Found], decoded: list[Found]) -> list[Found]:
    """Join the findings of both readings. Drop those that only add part of an escape or a neighbouring word."""
    decoded_starts = {end: start for start, end, _ in decoded}
    plain = sorted(
        each for each in plain if not (decoded_starts.get(each[1]) == each[0] + 2 and text[each[0] - 1] == '%')
    )

    def runs_on(start: int, end: int) -> bool:
        at = bisect_left(plain, (start,))
        return (
            at < len(plain)
            and plain[at][1] <= end
            and _WORD_THEN_COLOUR.fullmatch(text, start, plain[at][0]) is not None
            and _COLOUR_THEN_WORD.fullmatch(text, plain[at][1], end) is not None
        )

    return plain + [each for each in decoded if not runs_on(each[0], each[1])]


def decode_so_far(text: str) -> tuple[str, str]:
    """Decode all but an escape that may still be arriving, and return that too."""
    cut = finished_length(text)
    return Decoded(text[:cut]).text, text[cut:]


def finished_length(text: str) -> int:
    """Measure a text without the escape that may still be arriving at its end."""
    unfinished = _UNFINISHED.search(text, max(0, len(text) - _LONGEST_ESCAPE))
    return unfinished.start() if unfinished else len(text)


class _Meanings(dict[str, str]):
    """Maps an escape to what it means. It caches single escapes but no run, which would be someone's text."""

    def __missing__(self, escape: str) -> str:
        if escape.count(r'\u') > 1:
            return escape.encode().decode(_RUN_CODEC)
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        self[escape] = meaning = _meaning(escape)
        return meaning


_MEANINGS = _Meanings()


def _meaning(escape: str) -> str:
    if nul := _WRITTEN_NUL.match(escape):
        character = escape[nul.end() :]
        return character if len(character) == 1 else _meaning(character)
    if len(escape) == 1 or escape[0] == '\0' or '[' in escape:
        return ''
    if escape[0] == '%':
        meaning = unquote(unquote(escape))[:1]
    elif escape[0] == '&':
        meaning = html.unescape(escape)
    elif len(escape) == 2:
        meaning = _CONTROLS.get(escape[1], escape[1])
    else:
        meaning = chr(int(escape.lstrip('\\')[1:], 16))
    return '' if meaning in INVISIBLE else PLAIN.get(meaning, meaning)
