"""Decides whether a value is a secret, by how it looks, what its name holds and the place in which it stands."""

import re

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.randomness import (
    is_caption,
    is_chosen_password,
    is_jumble,
    is_passphrase,
    is_placeholder,
    is_random,
    stands_for_another,
)
from handrail_detectors.text.rules.secret_names import Holds
from handrail_detectors.text.rules.secret_places import Place

_TYPES = (
    'str|string|text|bytes|bytearray|int|integer|number|float|bool|boolean|object|array|list|dict|any|unknown|never|void'
    r'|(?:n?var)?char(?:\(\d+\))?|securestring|secretstr|secretbytes|anystr|[a-z]+(?:string|field|input|schema|type)'
)
_NO_VALUES = 'true|false|yes|off|none|null|nil|nan|undefined|n/a|empty|blank|unset|default|auto|random|todo|tbd'
_STATES = (
    'required|optional|missing|invalid|valid|incorrect|correct|wrong|expired|changed|unchanged|updated|reset|set|saved'
    '|enabled|disabled|hidden|masked|filtered|protected|removed|omitted|scrubbed|encrypted|hashed|sensitive|provided'
    '|accepted|rejected|denied|failed|fail|passed|error|success|skipped|weak|medium|strong|present|absent|see|same'
    '|secure|safe|long|short|easy|simple|hard|fine|okay|good|bad|right|old|new|lost|gone|here|there|below|above|not|this'
    '|different|private|mandatory|unique|stolen|forgotten|known|given|sent|shown|ready|active|important|policy|manager'
)
# In a list of fields or of ways to log in, these come next to "password".
_NEIGHBOURS = (
    'e-?mail|user_?name|name|login|token|key|host|hostname|port|database|url|salt|hash|confirm|value|data|args'
    '|basic|bearer|digest|oauth2?|oidc|saml|jwt|ldap|otp|totp|mfa|sso|publickey|md5|plain|env|file|stdin|prompt'
    '|dob|birth_?date|date_of_birth|phone(?:_?number)?|ssn'
    '|role|status|[a-z]+_(?:at|id)|lock|(?:mdi|fa|bi|icon)-[a-z-]+'
)
_ITS_OWN_NAME = (
    r'(?i:(?:(?:db|user|the|new|old)?(?:pass(?:word|wd|phrase|code)?|pwd?)s?\d?'
    r'|(?:[a-z\d]+[_.-])+(?:pass(?:word|wd|phrase)?|pwd?)(?:[_.-][a-z]+)*\d?|(?:pass(?:word|wd)?|pwd?)(?:[_.-][a-z]+)+))'
    r'|[a-z]+(?:[A-Z][a-z]+)*(?:Password|Passwd|Pwd)|password(?:[A-Z][a-z]+)+'
    r'|[A-Z][A-Z\d]*(?:_[A-Z\d]+)+|(?:[a-z]+_)+(?:secret|key|token)|(?:client|api|app)Secret'
)
_NO_PASSWORD = lazy_pattern(
    rf'(?i:[\[(<*]{{0,3}}(?:{_TYPES}|{_NO_VALUES}|{_STATES}|{_NEIGHBOURS})[\])>?!*]{{0,3}})|{_ITS_OWN_NAME}'
)
# A YAML alias or tag, a query's parameter, an option, a selector, and what follows a string's closing quote.
_SYNTAX = lazy_pattern(r'[*&!:#.@][a-z_][A-Za-z_.-]*\Z|--?[A-Za-z]|(?!\{\w+;)[^\w!@#$%^&*~]|\$\d\Z|\$[({]')
_NO_SETTING = lazy_pattern(
    rf'(?i:{_NO_VALUES}|{_STATES}|{_TYPES}|pass|password)|\$[({{\w].*|`.*|[~.]{{0,2}}/[\w.-]+/.*|\w+://.*|\W+'
)
# How a secret is kept, and where.
_ABOUT_SECRETS = lazy_pattern(
    r'(?i:base(?:32|64)|sha-?\d{1,3}|aes(?:-?\d{3})?|md5|'
    r'[bs]crypt|argon2(?:i?d?)|pbkdf2|utf-?8|1password|keychain|b(?:32|64)(?:en|de)c|sha\d+sum)'
    r'(?:-[A-Za-z]+)?|(?:vault|op|ref\+\w+|secretsmanager|ssm):/*\w+/.*'
)
_NAME_OR_SETTING = lazy_pattern(r'[a-z]{2,16}(?:-[a-z]{2,16})+-v?\d{1,4}|[a-z_]{2,32}=[\w-]+')
_GENERATED_KEY = lazy_pattern(r'(?=.*[a-z])(?=.*[A-Z])[\w+=-]{20,}')
_OPENS_WITH_A_SIGN = lazy_pattern(r'[(\[=?](?=.*[A-Za-z])(?=.*\d)[!-~]+(?<![)\]])')
PHRASE = r'[A-Z][\w!@#$%&*?-]*+(?: [\w!@#$%&*?-]++){1,7}+'
_PHRASE = lazy_pattern(PHRASE, re.ASCII)
_SHORTEST = 3
_MOST_WORDS = 3


def is_secret(value: str, holds: Holds, place: Place = Place.DATA) -> bool:
    """Whether a value is a secret. The less surely its name and place announce one, the more it must look like one."""
    if not _looks_the_part(value, holds, place) or _ABOUT_SECRETS.fullmatch(value):
        return False
    return not (holds is Holds.CHOSEN_SECRET and _NAME_OR_SETTING.fullmatch(value))


def is_phrase(value: str) -> bool:
    """Whether a value is a few words that could be a password, and do not read as a caption or a state."""
    if not _PHRASE.fullmatch(value) or is_caption(value) or stands_for_another(value):
        return False
    return not all(map(is_common_word, value.split()))


def is_common_word(value: str) -> bool:
    """Whether a value is a type, a state or a field's name, and so nobody's password or login."""
    return _NO_PASSWORD.fullmatch(value) is not None


def _looks_the_part(value: str, holds: Holds, place: Place) -> bool:
    if holds is Holds.PASSWORD and place >= Place.DATA and _is_plain_password(value, place):
        return True
    if holds is Holds.NOTHING or place is Place.CODE or len(value) < 6:
        return False
    if holds is Holds.ANY_KEY:
        return _GENERATED_KEY.fullmatch(value) is not None and is_random(value, shortest=20)
    if place is Place.BESIDE:  # The next word of a sentence may be in any language.
        return not re.fullmatch('[a-z]{1,19}', value) and is_random(value, shortest=16 if holds is Holds.SECRET else 10)
    if value.isascii() and not value.isalpha() and is_jumble(value) and not stands_for_another(value):
        return True
    if holds is Holds.SECRET:
        return is_random(value, shortest=10)
    is_words = place >= Place.DATA and holds is Holds.PASSWORD and is_passphrase(value)
    return is_words or is_random(value, shortest=8) or is_chosen_password(value)


def _is_plain_password(value: str, place: Place) -> bool:
    """Whether a value in a password's place is one, though it looks like none."""
    if place is Place.ENVIRONMENT and len(value) >= _SHORTEST:
        return not (_NO_SETTING.fullmatch(value) or is_placeholder(value))
    if len(value) < _SHORTEST or _NO_PASSWORD.fullmatch(value) or _is_syntax(value):
        return False
    if ' ' in value and not re.fullmatch(rf'[a-z\d]+(?: [a-z\d]+){{1,{_MOST_WORDS - 1}}}', value):
        return False
    return not (is_caption(value) or stands_for_another(value))


def _is_syntax(value: str) -> bool:
    return _SYNTAX.match(value) is not None and not _OPENS_WITH_A_SIGN.fullmatch(value)
