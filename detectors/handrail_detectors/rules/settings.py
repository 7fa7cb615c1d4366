"""Secrets with no format of their own, known by where they stand."""

import base64
import re
from collections.abc import Iterator

from handrail_detectors.rules import leads
from handrail_detectors.rules.randomness import is_chosen_password, is_placeholder, is_random
from handrail_detectors.rules.record import Rule, Span

_PASSWORD = r'pass(?:w(?:or)?d|phrase|code)|[_.-]pass|pwd|_pw|비밀번호|비번|암호|패스워드|密码|密碼|パスワード'
_TOKEN = r'secret|token|credential|authorization|[_.-]auth|key|토큰|시크릿|(?:api|인증|비밀|액세스) ?키|密钥|トークン|apiキー'

_UNQUOTED = r"""(?:[!#-%(-+\--:<-\[\]-_a-~À-ɏ]++|[&;,](?![\w.-]{1,32}=))"""
_VALUE = '|'.join(
    (
        r'\x02(?P<field>[^\x00\n]{6,}+)',
        r'"(?P<double>(?:[^"\\\n\x00]|\\[^nrt\n\x00]){6,}+)',
        r"'(?P<single>[^'\n\x00]{6,}+)",
        r'\\{1,3}"(?P<escaped>[^"\\\n\x00]{6,}+)',
        rf'(?P<bare>(?=[!-~À-ɏ]{{6}}){_UNQUOTED}++)',
    )
)
_ASSIGNED = f'(?i:{_PASSWORD}|{_TOKEN})'

# What may follow the telling word in a secret's name. Anything else names something about it: token_url, password_hint.
_NAME = re.compile(
    rf'(?:(?P<password>{_PASSWORD})|{_TOKEN})s?(?:[_.-]?(?:key|secret|token|value|val|str|string|text|data|base|base64|b64|hex'
    r'|raw|plain|hash|salt|confirm|confirmation|new|old|prod|production|live|test|dev|staging|local|primary|secondary|v?\d+))*'
    r'(?![a-z0-9_-])|(?P<variable>(?-i:(?:(?P<upper>PASSWORD)|SECRET|TOKEN|KEY)_(?!(?:[A-Z]+_)?(?:ID|NAME|ARN|UR[LI]|PATH|FILE|TYPE'
    r'|VERSION|PREFIX|HEADER|ALGORITHM|FINGERPRINT|CHARS|PATTERN|REGEX|POLICY|ENCODING)\b)[A-Z\d_]+))',
    re.ASCII | re.IGNORECASE,
)
_SECRET_KEY = re.compile(
    r'(?:(?:api|access|secret|private|auth|signing|encryption|master|license|client|app|application|account|service|session'
    r'|admin|subscription|shared|hmac|jwt|consumer|deploy|write|server|role|aes|functions|integration)[_. -]?|[?&]|(?-i:[A-Z]_))\Z',
    re.IGNORECASE,
)
_NOT_SECRET = re.compile(
    r'(?:page|next|continuation|pagination|cursor|sync|resume|idempotency|public|publishable|cache|partition|primary|foreign'
    r'|sort|object|routing|gpg|site)[_. -]?\Z',
    re.IGNORECASE,
)
_PLAIN_ASSIGNMENT = re.compile(r'[=:>은는は是为為]|value|\b(?:is|was)\b')
_SCHEME = re.compile(r'(?i:token|apikey|api-key|key|bot|ssws) +')
_CLOSERS = {')': '(', ']': '[', '}': '{'}


def _assigned_value(match: re.Match[str]) -> Iterator[Span]:
    text, name_start = match.string, match.start('whole')
    name = _NAME.match(text, name_start)
    before = text[max(0, name_start - 16) : name_start]
    if name is None or _NOT_SECRET.search(before):
        return
    if name[0][:3].lower() == 'key' and not _SECRET_KEY.search(before):
        return
    form = next(form for form in ('bare', 'double', 'field', 'single', 'escaped') if match.start(form) >= 0)
    start, value = match.start(form), _without_punctuation(match[form]) if form == 'bare' else match[form].rstrip()
    if scheme := _SCHEME.match(value):
        start, value = start + scheme.end(), value[scheme.end() :]
    joint = text[name.end() : match.start('shape')]
    if not _PLAIN_ASSIGNMENT.search(joint) or (form == 'bare' and joint.rstrip(' \t').endswith(('\n', r'\n'))):
        is_flag = bool(name['password']) and (before.endswith('--') or before[-1:].isupper())
        is_secret = is_random(value, shortest=16) or (is_flag and is_chosen_password(value))
    elif name['password'] or name['upper']:
        is_code = form == 'bare' and joint.endswith(' = ') and re.fullmatch(r'[a-z_]+(?:[\d.][a-z_]*)+', value)
        is_secret = is_random(value, shortest=8) or (not is_code and is_chosen_password(value))
    else:
        is_secret = is_random(value, shortest=10)
    if is_secret:
        yield start, start + len(value)
    elif form != 'bare' and ' ' in value and is_random(first := value.partition(' ')[0], shortest=16):
        yield start, start + len(first)


def _without_punctuation(value: str) -> str:
    """Drop what belongs to the sentence or the code around a bare value."""
    value = value.partition('</')[0].rstrip('.,;:')
    for _ in range(8):
        if not value or value[-1] not in _CLOSERS or value.count(value[-1]) <= value.count(_CLOSERS[value[-1]]):
            break
        value = value[:-1].rstrip('.,;:')
    return value


def _is_url_password(value: str) -> bool:
    return not is_placeholder(value) and not _WORD_FOR_PASSWORD.fullmatch(value)


_WORD_FOR_PASSWORD = re.compile(
    r'(?i)[\[:]?(?:my|db|user|the)?[_-]?(?:pass(?:word|wd)?|pwd?|token|api[_-]?key)\]?|[A-Z]+_[A-Z_]+(?-i:(?<=[A-Z]))'
)


def _is_basic_credential(value: str) -> bool:
    digits = value.rstrip('=')
    if len(digits) % 4 == 1:
        return False
    decoded = base64.b64decode(digits + '==').decode(errors='replace')
    return ':' in decoded and decoded.isprintable() and decoded.count('\ufffd') <= len(decoded) // 16


def _url_start(text: str, end: int) -> int:
    return text.rfind('://', 0, end)


def _bearer_token(match: re.Match[str]) -> Iterator[Span]:
    start, value = match.start('value'), match['value'].rstrip('.:')
    in_header = 'authorization' in match.string[max(0, match.start('whole') - 24) : start].lower()
    if is_random(value, shortest=12) or (in_header and is_chosen_password(value)):
        yield start, start + len(value)


_USER = r"""[^\s\x00:/?#"'<>\[\\]"""
_IN_PASSWORD = r"""[^\s\x00/"`\\]"""
_HOST = r'@[\w\[$%{/<]'
_URL = rf'://{_USER}*:(?P<value>{_IN_PASSWORD}+){_HOST}'

RULES = (
    Rule(
        'aws_secret_access_key',
        'secret',
        r'[A-Za-z0-9/+]{40,}={0,2}',
        setting=r'secret[_ .-]?access[_ .-]?key|aws[_ .-]?secret(?: key)?',
        check=lambda value: not is_placeholder(value),
    ),
    Rule(
        'url_password', 'secret', rf'{_URL}\w*+', trigger=_URL, rewind=_url_start, check=_is_url_password, generic=True
    ),
    Rule(
        'url_password',  # One with a slash, which is told from a path by there being no port before it.
        'secret',
        rf'://{_USER}{{0,128}}:(?!\d{{1,5}}[/?#,;)\]]|/|\w+://)(?P<value>[\w+=!$*.~-]{{1,128}}/[\w+/=!$*.~-]{{0,128}})@[\w\[]\w*+',
        trigger=rf'://{_USER}{{0,128}}:[\w+=!$*.~-]{{1,128}}/[\w+/=!$*.~-]{{0,128}}@',
        check=lambda value: is_random(value, shortest=8),
        generic=True,
    ),
    Rule(
        'url_password',
        'secret',
        r""":(?P<value>[^\s\x00:"'`\\]{1,128})@(?:tcp|unix)\(""",
        trigger=r""":[^\s\x00:"'`\\]{1,128}@(?:tcp|unix)\(""",
        check=_is_url_password,
        generic=True,
    ),
    Rule(
        'bearer_token',
        'secret',
        r'(?i:bearer)[ \t]{1,8}(?P<value>[\w.~+/=|:-]{6,})',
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
    Rule(
        'basic_auth',
        'secret',
        rf"""(?<![\w-])(?:-u|--user)[ =]{leads.QUOTE}?[\w.@+-]{{1,64}}:(?P<value>[^\s\x00"'`\\]{{6,}})""",
        check=lambda value: is_random(value, shortest=8) or (is_chosen_password(value) and not value.isdigit()),
        generic=True,
    ),
    Rule(
        'assigned_secret',
        'secret',
        _VALUE,
        setting=f'{_PASSWORD}|{_TOKEN}',
        trigger=rf'{_ASSIGNED}{leads.ASSIGNMENT}(?:(?:[bru]?{leads.QUOTE}|\x02)[^\n\x00]{{6}}|[“‘]?[!-~À-ɏ]{{6}})',
        locate=_assigned_value,
        generic=True,
    ),
)
