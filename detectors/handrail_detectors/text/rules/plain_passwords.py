"""Passwords that look like something else: a few capitalised words beside a login, and a PIN."""

import re
from collections.abc import Iterable

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.door_codes import is_door_code
from handrail_detectors.text.rules.fields import WHOLE_KEY
from handrail_detectors.text.rules.labels import AMOUNT
from handrail_detectors.text.rules.rule import Field, Rule, Span
from handrail_detectors.text.rules.secret_names import Holds, held_by, held_by_key, name_at, word_start
from handrail_detectors.text.rules.secret_values import PHRASE, is_common_word, is_phrase
from handrail_detectors.text.rules.surroundings import QUOTE

_NAMES = 'password|passwd|passphrase|pwd|비밀번호'
_ASSIGNS = r"""\\?["']? ?[:=] ?\\?["'\x02]?"""
_REACH = 96
# A translation has a caption under such a key too, but that starts with a capital or has spaces.
_LOGIN = lazy_pattern(
    rf'(?:(?i:user(?:[ _]?(?:name|id))?|login|e-?mail|account|ssid)|아이디){_ASSIGNS}'
    r"""(?P<login>(?:[a-z\d]|[A-Z][A-Za-z.]*+[\d@_]|\[redacted:)[\w.@+\]-]*+)(?=["'\\,\r\n\x00]|\Z)""",
    re.ASCII,
)

PHRASE_IN_COLUMN = Field(_NAMES, is_phrase, before='', unless=lambda key: held_by_key(key) is not Holds.PASSWORD)
"""Under a heading, a phrase needs no login beside it."""


def _beside_a_login(match: re.Match[str]) -> Iterable[Span]:
    text, start = match.string, match.start('whole')
    before, name = text[max(0, start - _REACH) : start], name_at(text, start)
    if not name or held_by(before, name) is not Holds.PASSWORD or not is_phrase(match['shape']):
        return ()
    logins = (found['login'] for side in (before, match['after']) for found in _LOGIN.finditer(side))
    return () if all(login == 'user' or is_common_word(login) for login in logins) else (match.span('shape'),)


def _unless_of_a_door(match: re.Match[str]) -> Iterable[Span]:
    span = match.span('shape')
    return () if is_door_code(match.string, match.start('whole'), span) else (span,)


RULES = (
    Rule(
        'assigned_secret',
        'secret',
        rf'{PHRASE}(?=(?:{QUOTE}|[\r\n\x00]|\Z)(?P<after>[\s\S]{{0,{_REACH}}}))',
        setting=_NAMES,
        joint=_ASSIGNS,
        trigger=rf'(?i:{_NAMES}){_ASSIGNS}[A-Z]',
        rewind=lambda text, trigger_end: word_start(text, trigger_end - 2),
        locate=_beside_a_login,
        generic=True,
        is_multiline=True,
    ),
    Rule(  # A chip's pins have fewer digits, and India's "PIN code" is a postal code.
        'assigned_secret',
        'secret',
        rf'\d{{4,8}}(?![/-]\d){AMOUNT}',
        label='pin(?: number)?|핀 ?번호',
        joint=f'(?: (?:is|was):? |[은는] |{_ASSIGNS})',
        trigger=r"""(?i:pin(?: is| was| number|\\?["']? ?[:=])|핀 ?번호)""",
        locate=_unless_of_a_door,
        generic=True,
        fields=(Field('(?:(?:card|user|account|login)_?)?pin', re.compile(r'\d{4,8}').fullmatch, before=WHOLE_KEY),),
    ),
)
