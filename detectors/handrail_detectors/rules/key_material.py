"""Private keys and signed tokens."""

import re
from collections.abc import Iterator

from handrail_detectors.rules.leads import LINE_BREAK
from handrail_detectors.rules.record import Rule, Span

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
_NOT_A_WORD = re.compile(r'.[A-Z0-9+/=]')
_FULL_LINE = 60


def _private_key(match: re.Match[str]) -> Iterator[Span]:
    if match['putty']:
        yield match.span('shape')
        return
    body = match['body']
    if match['end']:
        # Code and prose name both marker lines too, with no key between them.
        if (
            re.search(f'{_BASE64}{{32}}', body)
            or _end_of_lines(body)
            or re.fullmatch(rf'\s*{LINE_BREAK}(?:[\w\s+/=]|\\[nr])*\w(?:[\s=]|\\[nr])*', body)
        ):
            yield match.span('shape')
    elif end := _end_of_lines(body):
        yield match.start('shape'), match.start('body') + end


def _end_of_lines(body: str) -> int:
    """Where a key that may have been cut short ends, or 0 if there is none."""
    headers = _HEADERS.match(body)
    end = headers.end() if headers else 0
    found = False
    for run in _RUN.finditer(body, end):
        line = run[1]
        if not line or line == '+':
            continue
        follows = _PADDING.fullmatch(body, end, run.start()) and (len(line) >= 16 or _NOT_A_WORD.search(line))
        if len(line) >= _FULL_LINE or (
            follows
            and (found or len(line) >= 4)
            and not (line.isalpha() and line.isupper() and len(line) < 8 and not line.startswith('MI'))
        ):
            end, found = run.end(), True
    return end * found


RULES = (
    Rule(
        'jwt',
        'secret',
        r'eyJ(?:(?!-eyJ|_eyJ)[\w-]){7,}+\.(?:[\w-]{2,}+\.[\w-]*+|\.[\w-]++)(?:\.[\w-]{8,}+\.[\w-]{16,}+|\.[\w-]{16,}+)?',
    ),
    Rule('private_key', 'secret', _BLOCK, locate=_private_key, is_block=True),
)
