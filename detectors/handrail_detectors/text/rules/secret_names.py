"""The names that secrets go by, and how surely each name announces one."""

import re
from enum import IntEnum

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules import vendors


class Holds(IntEnum):
    """What a value must look like to count under a name. The higher, the less is asked of it."""

    NOTHING = 0
    ANY_KEY = 1
    """Most such keys are ids, so only a long mix of both cases counts."""
    SECRET = 2
    """A value that looks generated."""
    CHOSEN_SECRET = 3
    """Also one that mixes letters with digits or signs, as people are told to."""
    PASSWORD = 4
    """Anything, where the syntax shows that it is data."""


def _in_any_case(words: str) -> str:
    """List words in lower, title and upper case, since patterns ignore case only in ASCII."""
    return '|'.join(dict.fromkeys(form for word in words.split('|') for form in (word, word.title(), word.upper())))


_MISREAD_KOREAN = '비밀번호'.encode('cp949').decode(errors='replace')  # As a tool that expects UTF-8 passes it on.
_FOREIGN_WORDS = (
    'passwort|kennwort|wachtwoord|mot de passe|mot_de_passe|motdepasse|contrasena|senha|parola|haslo|sifre|salasana'
    '|kata sandi|비밀번호|비밀 번호|비번|암호|패스워드|密码|密碼|口令|パスワード|'
    + _in_any_case('contraseña|пароль|hasło|şifre|lösenord|mật khẩu')
    + f'|{_MISREAD_KOREAN}'
)
_SHORT_WORDS = 'pswd|psw|pword|p/w|pw|psk|mdp'
_PASSWORD_WORDS = f'{_FOREIGN_WORDS}|passw|passphrase|passcode|pass|pwd|{_SHORT_WORDS}'
_OTHER_WORDS = 'secret|erlang_cookie|credential|authorization|토큰|시크릿|密钥|トークン'
_WORDS = f'{_PASSWORD_WORDS}|{_OTHER_WORDS}|token|auth|key|_pat|키|キー'
_WORD_REVERSED = lazy_pattern('|'.join(word[::-1].lower() for word in _WORDS.split('|')))
_LONGEST_WORD = 16

USER_LABEL = r'(?<![A-Za-z])(?i:id|user(?:name)?|login|아이디|계정)'
WORD = f'(?:{_WORDS})(?!i[sz]|or[^di])'
"""The word in a secret's name that says what it is."""

# A key, a pass or an auth is a secret only after the right word.
_KINDS_OF_KEY = (
    'api|access|secret|private|auth|signing|encryption|master|license|client|app|account|service|session|admin'
    '|subscription|shared|hmac|jwt|consumer|deploy|write|server|role|aes|functions'
)
TRIGGER = '|'.join(
    (
        f'{_FOREIGN_WORDS}|passw|passphrase|passcode|pwd|_pw|rootpw|bindpw|{_OTHER_WORDS}',
        rf'(?:{_SHORT_WORDS})(?:["\']? ?[=:(는은]| is )',
        rf'(?:{_KINDS_OF_KEY})[_ .-]?key|[?&]key|(?-i:_KEY|_PAT[^A-Z])|(?:[_.-]key|(?-i:[a-z]Key))["\' ]?[=:]',
        'token[^si]|tokens=|(?:[_.-]|store|key)pass|pass["\']? ?[=:]|[_"\']auth|auth: ',
        '(?:api|인증|비밀|액세스|시크릿) ?키|apiキー',
    )
)

# What may follow the word in a secret's name. Anything else names something about it: token_url, password_hint.
_WHICH_ONE = (
    'value|val|default|raw|plain|confirmation|confirm|new|old|production|prod|live|test|dev|staging|local|primary'
    r'|secondary|v?\d+'
)
_FORMS = 'key|secret|token|str|string|text|data|base64|base|b64|hex|hash|salt'
_ABOUT = (
    'ID|NAME|ARN|UR[LI]|PATH|FILE|TYPE|VERSION|PREFIX|HEADER|ALGORITHM|FINGERPRINT|CHARS|PATTERN|REGEX|POLICY|SHA\\d*'
)
_NAME = lazy_pattern(
    rf'(?i:(?P<word>passw(?:or)?d|{_WORDS})(?P<plural>s)?(?:[_.-]?(?:(?P<form>{_FORMS})|{_WHICH_ONE}))*)(?![\w-]|\.\w)'
    rf'|(?P<capitals>[A-Z]+)_(?!(?:[A-Z]+_)?(?:{_ABOUT})S?\b)[A-Z\d_]+',
    re.ASCII,
)


def _words(words: str) -> tuple[str, ...]:
    return tuple(words.split('|'))


# These lists are of the word just before a name's `WORD`. First, keys and tokens that an agent may have to hand back.
_NOT_SECRET = _words(
    'page|next|continuation|pagination|cursor|sync|resume|idempotency|public|publickey|publishable|cache|partition'
    '|primary|foreign|sort|object|routing|gpg|site|forward|backward|sequence|request|max'
)
# Switches, actions and messages that are about a password.
_ABOUT_A_PASSWORD = _words(
    'show|hide|use|has|is|no|without|and|or|enable|disable|allow|require|requires|ask|prompt|check|save|remember|forgot'
    '|forgotten|lost|reset|change|update|edit|enter|generate|create|set|manage|invalid|incorrect|wrong|bad|weak|strong'
    '|missing|empty|failed|your|error|err|label|lbl|msg|btn|icon|type'
)
_ABOUT_SECRETS = lazy_pattern(
    rf'(?i)(?:\b|_|(?-i:(?=[A-Z])))(?:{_ABOUT}|{"|".join(_ABOUT_A_PASSWORD)}|min|max|length|title|text|message|hint|help'
    r'|description|submit|button|heading|header|provider|driver|backend|store|table|mode|method|scheme|strength|ref'
    r'|expires?|throttle|count|class|namespace|source|format)s?(?-i:(?![a-z]))'
)
_OWNERS = _words(
    'db|database|sql|pg|postgres|redis|mongo|smtp|mail|imap|ftp|ssh|ldap|bind|vpn|wifi|user|admin|root|auth|login|key'
    '|store|become'
)
# People choose these secrets themselves. A bare "secret" is as often the name of a Kubernetes object.
_CHOSEN_SECRETS = _words('jwt|session|cookie|app|client|shared|signing|webhook|hmac|api')
_CHOSEN_KEYS = _words('api|secret|signing|encryption|master|jwt')
_SECRET_KEYS = _words(_KINDS_OF_KEY)
_OTHER_VENDORS = _words(
    'algolia|amplitude|assemblyai|bing|bugsnag|cloudinary|cohere|deepgram|deepl|deepseek|gemini|geocode|geocoding|giphy'
    '|maps|mailjet|mandrill|mistral|mixpanel|nasa|newrelic|newsapi|opsgenie|pagerduty|postmark|pusher|recaptcha|rollbar'
    '|serpapi|serper|shodan|tmdb|unsplash|virustotal|vonage|weather|openweather|openweathermap|yelp'
)
_EVERYDAY_WORDS = _words('age|together|trigger|new|matrix|linear|render|segment|polar|url|dependency')
_VENDORS = {*_OTHER_VENDORS, *(rule.name.partition('_')[0] for rule in vendors.RULES)} - {*_EVERYDAY_WORDS}

_LAST_WORD_REVERSED = lazy_pattern('(?P<gap>[_. -]?)(?P<word>[a-z]+[A-Z]?|[A-Z]*)')
_SURE_SECRETS = _words('SECRET_KEY|secret_key|SECRET_KEY_BASE|secret_key_base|SecretString|secret-string|secret_string')
_PASSWORDS = frozenset((*_words(_PASSWORD_WORDS.lower()), 'password', 'passwd'))
_ALSO_INSIDE_WORDS = frozenset(filter(str.isascii, _words(f'{_SHORT_WORDS}|{_FOREIGN_WORDS}')))


def word_start(text: str, trigger_end: int) -> int:
    """For `Rule.rewind`: where the `WORD` starts that a trigger ends in or just after."""
    word = _WORD_REVERSED.search(text[max(0, trigger_end - _LONGEST_WORD) : trigger_end][::-1].lower())
    return trigger_end - word.end() if word else trigger_end


def name_at(text: str, start: int) -> re.Match[str] | None:
    """Match the rest of a secret's name, from the start of its `WORD`."""
    return _NAME.match(text, start)


def is_about_secrets(key: str) -> bool:
    """Whether a key inside a record of secrets names a setting or a caption, and not whose secret it holds."""
    return _ABOUT_SECRETS.search(key.rpartition('.')[2]) is not None


def held_by_key(key: str) -> Holds:
    """What a key holds that is known whole, such as a column's heading."""
    names = filter(None, (name_at(key, word.start()) for word in re.finditer(WORD, key, re.ASCII | re.IGNORECASE)))
    return max((held_by(key[: name.start()], name) for name in names if name.end() == len(key)), default=Holds.NOTHING)


def held_by(before: str, name: re.Match[str]) -> Holds:
    """What a name holds. `before` is the text that leads up to its `WORD`."""
    word = name['word'] or name['capitals']
    kind = word.lower()
    gap, last = _LAST_WORD_REVERSED.match(before[::-1]).groups()  # type: ignore[union-attr]
    previous = last[::-1].lower()
    is_itself = bool(name['word']) and not (name['form'] or name['plural'])
    if kind in ('key', 'token'):
        is_idempotent = last[::-1] == 'Client' or before.endswith('--client-')  # As AWS spells it.
        if previous.endswith(_NOT_SECRET) or previous in ('lock', 'change') or is_idempotent:
            return Holds.NOTHING
        is_known = previous.endswith(_SECRET_KEYS) or previous in _VENDORS or before.endswith(('?', '&'))
        if word == 'KEY' and is_itself and previous.endswith(_CHOSEN_KEYS):
            return Holds.CHOSEN_SECRET
        return Holds.SECRET if kind == 'token' or word.isupper() or is_known else Holds.ANY_KEY
    if kind == 'secret':
        if previous in ('tls', 'pull'):  # Kubernetes keeps these in objects, which the value names.
            return Holds.SECRET
        if name[0] in _SURE_SECRETS or (is_itself and (word.isupper() or previous.endswith(_CHOSEN_SECRETS))):
            return Holds.PASSWORD
        return Holds.CHOSEN_SECRET if is_itself and (gap or not previous) else Holds.SECRET
    if kind not in _PASSWORDS:
        return Holds.SECRET
    holds = Holds.PASSWORD if previous.endswith(_OWNERS) else _held_by_any_password(before, word)
    # With a space, these words say so only in a key. "Invalid password: " in a log may well be followed by one.
    is_about = previous in _ABOUT_A_PASSWORD and (gap != ' ' or re.search(r'["\'][\w ]*\Z', before))
    return holds if is_itself and not is_about else min(holds, Holds.CHOSEN_SECRET)


def _held_by_any_password(before: str, word: str) -> Holds:
    """Tell a password's word from the same letters in another: a compass, a test's result, a first pass."""
    is_inside_word = before[-1:].isalnum() and before[-1].isascii() and not (before[-1].islower() and word[0].isupper())
    is_random = len(word) < 5 and word.isascii() and not (word.islower() or word.isupper() or word.istitle())
    if is_random or (is_inside_word and word.lower() in _ALSO_INSIDE_WORDS):
        return Holds.NOTHING
    if word.lower() != 'pass':
        return Holds.PASSWORD
    if is_inside_word or before.endswith('--- '):
        return Holds.SECRET
    return Holds.CHOSEN_SECRET if not word.isupper() and re.search(r'\w[_.-]\Z', before) else Holds.PASSWORD
