"""The secrets that sign or authenticate an HTTP request."""

import re
from binascii import a2b_base64
from collections.abc import Iterable

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.randomness import is_chosen_password, is_placeholder, is_random
from handrail_detectors.text.rules.rule import Rule, Span

_LONG_RUN = lazy_pattern('[a-z]{20,}|[A-Z]{20,}')


def _bearer_token(match: re.Match[str]) -> Iterable[Span]:
    start, value = match.start('value'), match['value'].rstrip('.:')
    in_header = 'authorization' in match.string[max(0, match.start('whole') - 24) : start].lower()
    is_secret = is_random(value, shortest=12) or (in_header and _may_be_issued(value))
    return ((start, start + len(value)),) if is_secret else ()


def _may_be_issued(value: str) -> bool:
    """Whether a header's value may be a credential. It need not look random: a run too long for a word will do."""
    return is_chosen_password(value) or (_LONG_RUN.fullmatch(value) is not None and not is_placeholder(value))


def _is_basic_credential(value: str) -> bool:
    digits = value.rstrip('=')
    if len(digits) % 4 == 1:
        return False
    decoded = a2b_base64(digits + '==').decode(errors='replace')
    return ':' in decoded and decoded.isprintable() and decoded.count('\ufffd') <= len(decoded) // 16


RULES = (
    Rule(
        'aws_secret_access_key',
        'secret',
        r'[A-Za-z0-9/+]{40,}={0,2}',
        setting=r'secret[_ .-]?access[_ .-]?key|aws[_ .-]?secret(?: key)?',
        check=lambda value: not is_placeholder(value),
    ),
    Rule(  # As in the file that the console hands out.
        'aws_secret_access_key', 'secret', r'A[KS]IA[A-Z0-9]{16}[,:\t ]{1,3}(?P<value>[A-Za-z0-9/+]{40})(?![/+])'
    ),
    Rule(
        'session_cookie',
        'secret',
        r'(?:(?:sessionid|JSESSIONID|PHPSESSID|connect\.sid|_session)(?:=\x02?|["\']: ?["\']|: )'
        r'|(?:(?<=ookie: )|(?<=; )|(?<=ookie=\x02)|(?<=ookie": "))(?:session|SESSION|sid|SID)=)'
        r'(?P<value>[\w%.:+/=-]{16,})(?<!\.)',
        check=lambda value: is_random(value, shortest=16),
        generic=True,
    ),
    Rule(
        'bearer_token',
        'secret',
        r'(?i:bearer|authorization: ?(?:token|bot|api-?key|key|ssws))[ \t]{1,8}(?P<value>[\w.~+/=|:-]{6,})',
        locate=_bearer_token,
        generic=True,
    ),
    Rule(
        'basic_auth',
        'secret',
        r'(?i:basic)[ \t]{1,8}(?P<value>[A-Za-z0-9+/]{4,}={0,2})',
        check=_is_basic_credential,
        generic=True,
    ),
)
