"""Email addresses."""

import re
from collections.abc import Iterable

from handrail_detectors.rules.leads import COLOUR, PERCENT_ESCAPE
from handrail_detectors.rules.record import Rule, Span

# Only Latin letters and marks: scripts written without spaces run straight into an address.
_LETTERS = r'A-Za-zÀ-ÖØ-öø-ɏ\u0300-\u036f\u1e00-\u1eff'
_LOCAL = rf"[{_LETTERS}0-9._+'%-]"
_LABEL = rf'[{_LETTERS}0-9-]'

_PLAIN_LOCAL_REVERSED = re.compile(rf"[{_LETTERS}0-9._+-]*+(?![\\'%;\[]|\Z)")
_LOCAL_REVERSED = re.compile(f'{_LOCAL}*+')
_ESCAPE = re.compile(
    rf'{COLOUR}|{PERCENT_ESCAPE}|\\(?:u[0-9A-Fa-f]{{4}}|x[0-9A-Fa-f]{{2}}|[bfnrtv])'
    r"|\b(?i:[bfru]{1,2}|[ne])'|\.\."  # A string literal's prefix, and an ellipsis.
)

_FILE_ENDINGS = frozenset(
    [
        'avif',
        'bmp',
        'css',
        'gif',
        'html',
        'ico',
        'jpeg',
        'jpg',
        'js',
        'json',
        'mjs',
        'pdf',
        'png',
        'scss',
        'service',
        'socket',
        'svg',
        'tgz',
        'tif',
        'tiff',
        'timer',
        'ts',
        'txt',
        'webp',
    ]
)
_AUTHORITY = re.compile(r'://(?:[^\s/@:]*:[^\s/@]*)?\Z')
_FORGES = frozenset(('github.com', 'gitlab.com', 'bitbucket.org', 'codeberg.org', 'ssh.dev.azure.com'))


def _local_start(text: str, trigger_end: int) -> int:
    at = trigger_end - 1
    plain = _PLAIN_LOCAL_REVERSED.match(text[at - 1 : at - 40 : -1] if at >= 40 else text[:at][::-1] + ' ')
    start = at - plain.end() if plain else _unusual_start(text, at)
    while text[start] in "._+'%-":
        start += 1
    return start


def _unusual_start(text: str, at: int) -> int:
    reach = 128
    while (length := len(_LOCAL_REVERSED.findall(text[max(0, at - reach) : at][::-1])[0])) == reach:
        reach *= 4
    start = at - length
    return max([start, *(escape.end() for escape in _ESCAPE.finditer(text, max(0, start - 32), at))])


def _address(match: re.Match[str]) -> Iterable[Span]:
    span = match.span('shape')
    text, start = match.string, span[0]
    if match['top'].lower() in _FILE_ENDINGS or match['path']:
        return ()
    if text[start - 1 : start] in '/:' and _AUTHORITY.search(text, max(0, start - 32), start):
        return (span,) if match['login'] else ()
    if match['local'] in ('git', 'hg') and (match['after'] or match['domain'] in _FORGES):
        return ()
    return (span,)


RULES = (
    Rule(
        'email',
        'personal',
        rf'(?P<local>{_LOCAL}++)@(?!v?\d{{1,4}}\.\d{{1,4}}[.-]|self\.)'
        rf'(?P<domain>(?:{_LABEL}{{1,63}}+\.){{1,12}}(?P<top>xn--[a-z0-9-]{{2,59}}|[A-Za-z]{{2,24}}))'
        r'(?=(?P<path>:[/~]|:[\w.-]{1,64}/[\w.-]{1,64}\.git)|(?P<login>:[^\s\x00/@]{1,64}@)|(?P<after>[:/])|)',
        trigger='@',
        rewind=_local_start,
        locate=_address,
    ),
)
