"""Private keys and signed tokens."""

import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable

from handrail_detectors.text.rules.rule import Rule, Span
from handrail_detectors.text.rules.surroundings import LINE_BREAK

_DASHES = '[-—]{2,5} ?'  # Editors turn pairs of hyphens into long dashes.
_KIND = r'[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?[-—]{2,5}'
_BASE64 = '[A-Za-z0-9+/=]'
# Whatever may stand between two lines of a key: headers, quotes, indents, a log's prefix.
_BETWEEN = r'(?:[^-—\x00]|-[^-—\x00]){0,160}'
_BLOCK = (
    rf'{_DASHES}BEGIN {_KIND}(?P<body>(?:{_BETWEEN}?{_BASE64}{{32,}}+)*+{_BETWEEN})(?P<end>{_DASHES}END {_KIND})?'
    rf'|PuTTY-User-Key-File-\d: (?P<putty>(?:{_BETWEEN}?{_BASE64}{{32,}}+)++)'
)

_RUN = re.compile(rf'\\[nrt]|({_BASE64}+)')
_PADDING = re.compile(r"""(?:[\s"'`+,>#*]|\\+[nrt"]?)*+""")
_HEADERS = re.compile(rf'(?:{_PADDING.pattern}(?:Proc-Type|DEK-Info|Version|Comment|Charset): [^\n\\]*)*')
_WORD = re.compile(r'[A-Z]?[a-z]{1,15}|(?!MI)[A-Z]{1,7}')
_LONG_RUN = re.compile(f'{_BASE64}{{32}}')
_SHORT_BODY = re.compile(rf' *{LINE_BREAK}(?=.*\w)(?:[\w\s+/=]|\\[nr])*', re.DOTALL)
_FULL_LINE = 60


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
        if len(line) >= _FULL_LINE or (is_next and not _WORD.fullmatch(line)):
            end = run.end()
    return end if end > start else 0


def _encodes_private_key(value: str) -> bool:
    return b'PRIVATE KEY' in a2b_base64(value[: len(value.rstrip('=')) // 4 * 4])


# A whole file in base64, as Kubernetes and CI settings hold one.
_ENCODED_FILES = '|'.join(
    b2a_base64(start, newline=False).decode() for start in (b'-----BEGI', b'{\n  "type": ', b'{"type":"ser')
)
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
    Rule('private_key', 'secret', rf'(?:{_ENCODED_FILES})[A-Za-z0-9+/]{{64,}}={{0,2}}', check=_encodes_private_key),
)
