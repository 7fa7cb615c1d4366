"""Private keys and signed tokens."""

import re
from collections.abc import Iterable

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.encoded_values import decoded, encoded_starts
from handrail_detectors.text.rules.randomness import is_random
from handrail_detectors.text.rules.rule import Rule, Span
from handrail_detectors.text.rules.surroundings import LINE_BREAK, STARTS

_DASHES = '[-—]{2,5} ?'  # Editors turn pairs of hyphens into long dashes.
_KIND = r'[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?[-—]{2,5}'
_BASE64 = '[A-Za-z0-9+/=]'
# Whatever may stand between two lines of a key: headers, quotes, indents, a log's prefix.
_BETWEEN = r'(?:[^-—\x00]|-[^-—\x00]){0,160}'
_BLOCK = (
    rf'{_DASHES}BEGIN {_KIND}(?P<body>(?:{_BETWEEN}?{_BASE64}{{32,}}+)*+{_BETWEEN})(?P<end>{_DASHES}END {_KIND})?'
    rf'|PuTTY-User-Key-File-\d: (?P<putty>(?:{_BETWEEN}?{_BASE64}{{32,}}+)++)'
)

_RUN = lazy_pattern(rf'\\[nrt]|({_BASE64}+)')
_PADDING = lazy_pattern(r"""(?:[\s"'`+,>#*]|\\+[nrt"]?)*+""")
_HEADERS = lazy_pattern(rf'(?:{_PADDING.pattern}(?:Proc-Type|DEK-Info|Version|Comment|Charset): [^\n\\]*)*')
_WORD = lazy_pattern(r'[A-Z]?[a-z]{1,15}|(?!MI)[A-Z]{1,7}')
_LONG_RUN = lazy_pattern(f'{_BASE64}{{32}}')
_SHORT_BODY = lazy_pattern(rf' *{LINE_BREAK}(?=.*\w)(?:[\w\s+/=]|\\[nr])*', re.DOTALL)
_FULL_LINE = 60
_SHORTEST_PIECE = 16

_DIGIT = '[A-Za-z0-9+/]'
_PAD = r"""(?:\n *\d{1,6}[\t:→|]|[\s"'`,>#*]|\\{1,2}[nrt"])"""  # With the numbers that viewers put before lines.
_GAP = rf"""{_PAD}(?:{_PAD}|\+(?=[\s"']))*+"""
# The first digits are written out, since streams read a count as a loop and would then hold each word for the next.
_LINES = rf'(?<!\\){_DIGIT * _SHORTEST_PIECE}{_DIGIT}*+(?:{_GAP}{_DIGIT}{{40,}}+)*+'
_ENDING = rf'(?:{_GAP}{_DIGIT}++)?={{0,2}}(?:{_GAP}={_DIGIT}{{4}})?(?:{_GAP})?{_DASHES}END {_KIND}'  # PGP adds a sum.
_RUN_OF_LINES = lazy_pattern(f'{STARTS}{_LINES}(?P<ending>{_ENDING})?', re.ASCII)
_DIGITS = lazy_pattern(f'{_DIGIT}+')


def _private_key(match: re.Match[str]) -> Iterable[Span]:
    if match['putty']:
        return (match.span('shape'),)
    body = match['body']
    if match['end']:  # Code and prose name both marker lines too, with no key between them.
        is_key = _LONG_RUN.search(body) or _SHORT_BODY.fullmatch(body) or _end_of_lines(body)
        return (match.span('shape'),) if is_key else ()
    end = _end_of_lines(body)
    return ((match.start('shape'), match.start('body') + end),) if end else ()


def _end_of_lines(body: str) -> int:
    """Where a key with no END line stops, or 0 if there is no key."""
    headers = _HEADERS.match(body)
    start = end = headers.end() if headers else 0
    for run in _RUN.finditer(body, start):
        line = run[1] or ''
        is_next = _PADDING.fullmatch(body, end, run.start()) and len(line) >= (4 if end == start else 2)
        if _is_key_line(line) or (is_next and not _WORD.fullmatch(line)):
            end = run.end()
    return end if end > start else 0


def _is_key_line(run: str) -> bool:
    """Whether a run of base64 is a line of a key, or what a cut has left of one."""
    return len(run) >= _FULL_LINE or (run != run.lower() and is_random(run, shortest=_SHORTEST_PIECE))


def _start_of_tail(text: str, end: int) -> int:
    """Where the lines start that lead up to the END line whose words stop at `end`."""
    after_last_marker = text.rfind('PRIVATE KEY', 0, end - 1) + 1
    runs = _RUN_OF_LINES.finditer(text, after_last_marker, end + len(' BLOCK -----'))
    return next((run.start() for run in runs if run['ending']), end)


def _is_tail(value: str) -> bool:
    """Code has long names before an END line too."""
    return any(map(_is_key_line, _DIGITS.findall(value)))


def _encodes_private_key(value: str) -> bool:
    return b'PRIVATE KEY' in decoded(value)


_ENCODED_FILES = encoded_starts(b'-----BEGI', b'{\n  "type": ', b'{"type":"ser')
_PART = r'[\w-]'

RULES = (
    Rule(
        'jwt',
        'secret',
        rf'eyJ(?:(?![-_]eyJ){_PART}){{7,}}+\.(?:{_PART}*+\.{_PART}++(?:\.{_PART}{{8,}}+\.{_PART}{{16,}}+|\.{_PART}{{16,}}+)?'
        rf'|eyJ{_PART}{{4,}}+(?:\.(?![ \w]))?)',  # Unsigned, or cut short.
    ),
    Rule(
        'private_key',
        'secret',
        _BLOCK,
        trigger=f'{_DASHES}BEGIN [A-Z0-9 ]{{0,24}}PRIVATE KEY|PuTTY-User-Key',
        locate=_private_key,
        is_multiline=True,
    ),
    Rule(
        'private_key',  # One that has lost its beginning.
        'secret',
        _LINES + _ENDING,
        trigger='[-—]{2} ?END [A-Z0-9 ]{0,24}PRIVATE KEY',
        rewind=_start_of_tail,
        check=_is_tail,
    ),
    Rule('private_key', 'secret', rf'(?:{_ENCODED_FILES})[A-Za-z0-9+/]{{64,}}={{0,2}}', check=_encodes_private_key),
)
