"""The second reading of a text: escapes decoded, colours and invisible characters dropped.

`\\n`, `\\t` and `\\"` are too common to pay for a second reading, so patterns allow for them directly.
"""

import re
from bisect import bisect_right
from functools import cache, lru_cache
from itertools import accumulate, chain
from urllib.parse import unquote

from handrail_detectors.folding import INVISIBLE, PLAIN
from handrail_detectors.prefilter import Prefilter
from handrail_detectors.rules.leads import COLOUR, COLOUR_CODE, PERCENT_ESCAPE, WRITTEN_ESC
from handrail_detectors.scanning.matcher import Found

_HEX = '[0-9A-Fa-f]'

SIGNS = (rb'%[0-9A-Fa-f]{2}', rb'\\[ux][0-9A-Fa-f]{2}', rb'\\/', rb'\x1b\[', rb'\\033\[', rb'\\e\[')
"""Prefilter patterns, one of which every escape holds."""

_BYTES_FOR_EACH_ESCAPE = 1000

# Starting with a class lets `re` skip ordinary text quickly.
_ESCAPES = re.compile(
    rf'([%\\\x1b{INVISIBLE}](?:(?<=%){PERCENT_ESCAPE[1:]}|(?<=\x1b){COLOUR_CODE}'
    rf'|(?<=\\)(?:{WRITTEN_ESC}{COLOUR_CODE}|u{_HEX}{{4}}|x{_HEX}{{2}}|/)|(?<=[{INVISIBLE}])))'
)
_UNFINISHED = re.compile(
    rf'(?:(?:\x1b|\\{WRITTEN_ESC})(?:\[[0-9;]{{0,24}})?|\\(?:u{_HEX}{{0,3}}|x{_HEX}?|03?)?'
    rf'|(?:%[C-Fc-f]{_HEX}(?:%[89ABab]{_HEX}){{0,2}})?%(?:25)?{_HEX}?|%[C-Fc-f]{_HEX}(?:%[89ABab]{_HEX}){{0,2}})\Z'
)
_COLOUR = re.compile(COLOUR)
_AFTER_COLOUR = re.compile(rf'{COLOUR}\Z')
_GOES_ON = re.compile(r'[A-Za-z][0-9]|[0-9a-z][A-Z][A-Za-z]')  # More of a secret, where a word has no such mixture.


class Decoded:
    """A text's second reading, and the way back from its offsets."""

    def __init__(self, text: str) -> None:
        self._raw = _ESCAPES.split(text)
        self._parts = self._raw.copy()
        self._parts[1::2] = map(_meaning, self._raw[1::2])
        self.text = ''.join(self._parts)

    def originals(self, spans: list[Found]) -> list[Found]:
        starts = [0, *accumulate(map(len, self._parts))]
        raw_starts = [0, *accumulate(map(len, self._raw))]

        def extent(index: int) -> tuple[int, int]:
            part = bisect_right(starts, index) - 1
            if part % 2:
                return raw_starts[part], raw_starts[part + 1]
            start = raw_starts[part] + index - starts[part]
            return start, start + 1

        return [(extent(start)[0], extent(end - 1)[1], rule) for start, end, rule in spans]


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


def unless_run_on(decoded: list[Found], plain: list[Found], text: str) -> list[Found]:
    """Drop the decoded findings that are plain ones run on into the next word, where a colour was dropped."""
    starts = {start: end for start, end, _ in plain}
    ends = {end: start for start, end, _ in plain}

    def runs_on(start: int, end: int) -> bool:
        if starts.get(start, end) < end:
            return _COLOUR.match(text, starts[start]) is not None and not _GOES_ON.search(text, starts[start], end)
        return ends.get(end, start) > start and _AFTER_COLOUR.search(text, start, ends[end]) is not None

    return [found for found in decoded if not runs_on(found[0], found[1])]


def decode_so_far(text: str) -> tuple[str, str]:
    """Decode all but an escape that may still be arriving, and return that too."""
    unfinished = _UNFINISHED.search(text)
    cut = unfinished.start() if unfinished else len(text)
    return Decoded(text[:cut]).text, text[cut:]


@lru_cache(maxsize=8192)
def _meaning(escape: str) -> str:
    if len(escape) == 1 or '[' in escape:
        return ''
    if escape[0] == '%':
        meaning = unquote(unquote(escape))[:1]
    elif escape == '\\/':
        meaning = '/'
    else:
        meaning = chr(int(escape[2:], 16))
    return '' if meaning in INVISIBLE else PLAIN.get(meaning, meaning)
