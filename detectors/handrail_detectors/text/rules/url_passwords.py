"""The password in a connection URL.

People paste generated passwords into URLs with no escaping, so any sign may be part of one, `@` and `/` included. The
rule therefore reads on to the next white space, and then works out which `@`, if any, comes before the host.
"""

import re
from collections.abc import Iterable

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.encoded_values import decoded, encoded_starts
from handrail_detectors.text.rules.randomness import has_both_cases, is_chosen_password, is_placeholder, is_random
from handrail_detectors.text.rules.rule import Rule, Span
from handrail_detectors.text.rules.surroundings import GRAPHIC, STRAY_BACKSLASH

_USER = rf'[{GRAPHIC}&;,@]{{0,256}}'
_LETTERS = r'À-ɏ\u0370-\u1dff\u3041-\u30fa\u4e00-\u9fff\uac00-\ud7a3'
_UNQUOTED = rf'(?:[!#-9;-~{_LETTERS}]|:(?!//))*+'
# A few quotes may be a password's. More are those of JSON with no spaces, which a stream must not hold to its end.
_REST = rf'{_UNQUOTED}(?:"{_UNQUOTED}){{0,4}}+'

_VARIABLE = r'(?:[$#]?\{{1,2}[\w.:-]{2,64}\}{1,2}|\$[A-Z_]{4,64}|\$\([A-Z_]{4,64}\)|<[a-z_-]{4,32}>)'
_PORT = rf'(?:\d{{3,5}}|80|2[125]|{_VARIABLE}|%[ds]|\$?(?i:port))'
_DELIMITER = r"""(?:[/?,;&|"'`<>)\]}\\]|[^ -~])"""
_DOMAIN = r'(?:[\w-]{2,63}\.){1,8}[a-z]{2,24}'
_STARTS_WITH_PORT = lazy_pattern(_PORT + _DELIMITER)
_STARTS_WITH_SERVER = lazy_pattern(rf'(?:[\w.-]+|\[[\da-f:]+\]|{_VARIABLE})(?::{_PORT}|/)')
_STARTS_WITH_MAIL_DOMAIN = lazy_pattern(rf'(?>{_DOMAIN})(?![:/])')
_FIELD_BREAK = r"""["'][}\]]{0,4}[,:][{\[]{0,4}\\*["']"""
# What follows a password's `@`, up to a later one. The less the host looks like one, the more must follow it.
_PAST_THE_HOST = lazy_pattern(
    rf'(?:(?=[\w.-]{{8}}){_DOMAIN}|localhost|\d+(?:\.\d+){{3}}|\[[\da-f:]{{3,}}\]|{_VARIABLE})(?::{_PORT})?{_DELIMITER}'
    rf'|[a-z][a-z\d_.-]*:\d{{3,5}}{_DELIMITER}'
    r'|(?:[a-z][a-z\d_.-]+(?:/[\w./-]*)?|[a-z]?/[a-z\d_./-]{3,})'
    rf"""(?:[?;&]\w{{2,}}=|\\*["'][,}}\]>]|\\[nr]|</|[^ -~]|(?:[,;|][a-z][a-z\d._+-]{{2,}}|[a-z]{{3}}/)\Z)"""
    rf'|.*?{_FIELD_BREAK}\w',
    re.ASCII,
)
_LEAVES_THE_URL = lazy_pattern(rf"""^["'`]|^//|\\[nrt]|</|{_FIELD_BREAK}""")
_ENDS_IN_MAILBOX = lazy_pattern(r"""(?:[,;|=:/<>("']|\\[nrt])[a-z][a-z\d._+-]*\Z""")
_CODE = r"""[\w.:|$'"()\[\]{}\\-]+"""
_TEMPLATE = lazy_pattern(rf"""[$#]?\{{{_CODE}\}}|\$\({_CODE}\)|\\?["'`](?:[+.]{_CODE}[+.]|\${_CODE})\\?["'`]""")
_WORD_FOR_PASSWORD = lazy_pattern(
    r'(?i:[\[:]?(?:my|db|user|the|auth|access)?[_-]?(?:pass(?:word|wd)?|pwd?|token|api[_-]?key)\]?)|[A-Z]+_[A-Z_]+'
    r'|(?:[a-z]+_)+(?:secret|key|password|token)'
)
_RUN_OF_ONE_KIND = lazy_pattern(r'[A-Z]?[a-z]+|[A-Z]+|\d+|[^A-Za-z\d/_.-]')
_LONGEST_AVERAGE_RUN = 3
_SHORTEST_GENERATED = 10


def _password(match: re.Match[str]) -> Iterable[Span]:
    pieces = match['rest'].split('@')
    if len(pieces) == 1:
        return ()
    host = next((at for at in range(1, len(pieces) - 1) if _PAST_THE_HOST.match(pieces[at])), len(pieces) - 1)
    value, start = '@'.join(pieces[:host]), match.start('rest')
    is_login = value and _is_login(match['user'], value, pieces[host])
    return ((start, start + len(value)),) if is_login and _is_password(value) else ()


def _is_login(user: str, value: str, host: str) -> bool:
    """Whether `user:value@host` is what it seems, and not a host and a port or path with an `@` somewhere after."""
    if host.startswith('sha256:') or (user.startswith('git@') and '/' in value):
        return False
    if _STARTS_WITH_PORT.match(value):
        return _is_generated(value) and _STARTS_WITH_SERVER.match(host) is not None
    if _LEAVES_THE_URL.search(value):
        is_email = _ENDS_IN_MAILBOX.search(value) and _STARTS_WITH_MAIL_DOMAIN.match(host)
        return _is_generated(value) and not is_email
    return '/' not in value or _is_generated(value) or _is_not_a_path(value)


def _is_not_a_path(value: str) -> bool:
    return '+' in value or '=' in value or is_random(value, shortest=8) or is_chosen_password(value)


def _is_password(value: str) -> bool:
    if value.startswith('[redacted') or _TEMPLATE.fullmatch(value) or _WORD_FOR_PASSWORD.fullmatch(value):
        return False
    return not is_placeholder(value) or _is_generated(value)  # Chance can put `{{` or `***` in a password.


def _is_generated(value: str) -> bool:
    """Whether cases, digits and signs take turns too often for words."""
    if len(value) < _SHORTEST_GENERATED or not has_both_cases(value):
        return False
    return len(_RUN_OF_ONE_KIND.findall(value)) * _LONGEST_AVERAGE_RUN >= len(value)


def _encodes_a_login(value: str) -> bool:
    return re.search(rb'://[^/@]*:[^@]+@|"(?:auth|password)": ?"', decoded(value)) is not None


# A connection URL or a registry's login.
_ENCODED_STARTS = encoded_starts(
    b'postgr', b'mysql:', b'mongod', b'redis:', b'rediss', b'amqp:/', b'amqps:', b'jdbc:p', b'{"auth'
)

RULES = (
    Rule(
        'url_password',
        'secret',
        rf'(?:{_ENCODED_STARTS})[A-Za-z0-9+/]{{16,}}={{0,2}}',
        check=_encodes_a_login,
        generic=True,
    ),
    Rule(  # A token in place of the user's name, as git hosts take one.
        'url_password',
        'secret',
        r'https://(?P<value>[\w-]{32,128})@(?![\w.-]*sentry)\w*+',
        trigger=r'https://[\w-]{32}',
        check=lambda value: is_random(value, shortest=32),
        generic=True,
    ),
    Rule(
        'url_password',
        'secret',
        rf'(?<!file)://(?P<user>{_USER}):(?!(?:\d{{3,5}}|80)/|\d{{4,5}}")(?P<rest>{_REST})',
        trigger=rf'://{_USER}:(?:\d{{0,2}}[^\d ]|\d{{3}}[^\d /]|\d{{4,5}}[^\d /"]|\d{{6}})',
        locate=_password,
        generic=True,
    ),
    Rule(
        'url_password',  # Go's MySQL driver, which has no scheme.
        'secret',
        rf'(?<!\[redacted)(?<=[\w}}]):(?!//)(?P<value>(?:[!#-\[\]-~]|{STRAY_BACKSLASH}){{1,128}})@(?:tcp|unix)\(\w*+',
        check=_is_password,
        generic=True,
    ),
    Rule(
        'url_password',
        'secret',
        r'(?:oracle:thin:|sqlplus (?:-\w )?)\w{1,32}/(?P<value>[!#-?A-~]{1,128})@\w*+',
        check=_is_password,
        generic=True,
    ),
)
