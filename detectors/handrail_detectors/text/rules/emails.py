"""Email addresses."""

import re

from handrail_detectors.text.rules.rule import Rule
from handrail_detectors.text.rules.surroundings import COLOUR, PERCENT_ESCAPE

# Only Latin letters and marks: scripts written without spaces run straight into an address.
_LETTERS = r'A-Za-zÀ-ÖØ-öø-ɏ\u0300-\u036f\u1e00-\u1eff'
_LOCAL = rf"[{_LETTERS}0-9._+'%-]"
_LABEL = rf'[{_LETTERS}0-9-]'

_PLAIN_LOCAL_REVERSED = re.compile(rf"(?:[{_LETTERS}0-9_+-]++|\.(?!\.))++(?<![._+-])(?![.\\'%;\[:/]|\Z)")
_LOCAL_REVERSED = re.compile(f'{_LOCAL}*+')
_ESCAPE = re.compile(
    rf'{COLOUR}|{PERCENT_ESCAPE}|\\(?:u[0-9A-Fa-f]{{4}}|x[0-9A-Fa-f]{{2}}|[bfnrtv])'
    r"|\b(?i:[bfru]{1,2}|[ne])'|\.\."  # A string literal's prefix, and an ellipsis.
)

_AUTHORITY = re.compile(r'://(?:[^\s/@:]*:[^\s/@]*)?\Z')
_LOGIN = r'(?::[!-.0-?A-~]{1,64})?@'  # After an address that is a URL's user name.
_THEN_LOGIN = re.compile(rf'@[\w.-]{{1,128}}{_LOGIN}')

_FILE_ENDINGS = (
    'js|ts',
    'bmp|css|gif|ico|jpg|mjs|pdf|png|svg|tgz|tif|txt',
    'avif|html|jpeg|json|scss|tiff|webp',
    'service',
)
_NOT_A_FILE = ''.join(rf'(?<!\.(?i:{endings}))' for endings in _FILE_ENDINGS)
_DOMAIN = rf'(?:{_LABEL}{{1,63}}+\.){{1,12}}(?:xn--[a-z0-9-]{{2,59}}|[A-Za-z]{{2,24}})(?![A-Za-z0-9])'
_GIT_REMOTE = r'(?:git|hg)@(?:[\w.-]{1,64}[:/]|(?:github|gitlab)\.com|bitbucket\.org)'
_VERSION_OR_CODE = r'v?\d{1,4}\.\d{1,4}[.-]|self\.'
_REMOTE_PATH = r':[/~]|:[\w.-]{1,64}/[\w.-]{1,64}\.git'


def _local_start(text: str, trigger_end: int) -> int:
    at = trigger_end - 1
    plain = _PLAIN_LOCAL_REVERSED.match(text[at - 1 : at - 40 : -1] if at >= 40 else text[:at][::-1] + ' ')
    return at - plain.end() if plain else _unusual_start(text, at)


def _unusual_start(text: str, at: int) -> int:
    """Where a local part starts that is long, or follows an escape or punctuation. `at` itself if there is none."""
    if text[at - 1 : at] in ' \n@':  # A decorator or a mention.
        return at
    reach = 128
    while (run := _LOCAL_REVERSED.match(text[max(0, at - reach) : at][::-1])) and run.end() == reach:
        reach *= 4
    start = at - (run.end() if run else 0)
    if _AUTHORITY.search(text, max(0, start - 32), start) and not _THEN_LOGIN.match(text, at):
        return at
    start = max([start, *(escape.end() for escape in _ESCAPE.finditer(text, max(0, start - 32), at))])
    return at - len(text[start:at].lstrip("._+'%-"))


RULES = (
    Rule(
        'email',
        'personal',
        rf'(?!{_GIT_REMOTE}){_LOCAL}++@(?!{_VERSION_OR_CODE})(?>{_DOMAIN})(?!{_REMOTE_PATH}){_NOT_A_FILE}'
        rf'(?={_LOGIN}|)',
        trigger='@',  # With more, Hyperscan stops skipping over plain words and runs at a third of the speed.
        rewind=_local_start,
    ),
)
