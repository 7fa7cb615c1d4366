"""Finding the hosts that a text points to, as any browser, client or Markdown renderer might read it."""

import html
import ipaddress
import re
from collections.abc import Iterator
from typing import Final, NamedTuple


class Address(NamedTuple):
    host: str
    """Lower-case ASCII."""
    port: int | None


UNCLEAR: Final = Address('', None)
"""A URL with no host, or one that parsers disagree about."""

_MAX_HOST: Final = 253
_DEFAULT_PORTS: Final = {'http': 80, 'https': 443, 'ws': 80, 'wss': 443, 'ftp': 21}

# Endings that make a name a host with no scheme, `www.`, or path. Those that are common in code or file names are out.
_PLAIN_ENDING = re.compile(
    'com|net|org|edu|gov|mil|biz|info|io|co|ai|app|dev|xyz|online|shop|site|tech|club|cloud|live|vip|icu|buzz|fun|onion'
    '|website|blog|ae|ar|at|au|be|br|ca|cf|ch|cl|cn|cz|de|dk|es|eu|fi|fm|fr|ga|gg|gq|gr|hk|hu|ie|il|ir|it|jp|kr|ly|me'
    '|mx|my|ng|nl|no|nz|ph|pw|ro|ru|se|sg|su|th|tr|tv|tw|ua|uk|us|vn|ws|za'
)
# Endings that are everyday attribute names too. They count once a name has a subdomain, which is where data would go.
_WORD_ENDING = re.compile('top|link|click|space|pro|cc|in|to|tk')
_IN_CODE = ('self.', 'this.', 'cls.')
# File types that are no top-level domain, as in "Node.js/React".
_FILE_ENDING = re.compile('jsx?|tsx?|json|ya?ml|toml|txt|csv|html|css|xml|pdf|png|jpg|git|lock')
_SOURCE_ENDING = re.compile('py|go|rs|rb|md|sh|cc|cs|kt|cpp|hpp|php|sql|log|java|swift')

# A label takes every character that IDNA might map or drop, and stops only at punctuation.
_LABEL = r'[^\s\x00-,./:-@\[-^`{-\x7f。．｡“”‘’«»…—–、，！？；：（）「」『』【】]'
_DOT = '[.。．｡]'
_IPV6 = r'\[[0-9A-Fa-f:.]++\]'

_HOST_AND_PORT = re.compile(rf'(?:[\w.~%+:-]*+@)?({_IPV6}|(?:{_LABEL}|{_DOT})++)(?::([0-9]{{1,5}})(?![0-9]))?')
_AUTHORITY_IN_PROSE = re.compile(r'(?:[^\s/?#"<>`\]]|\](?!\())*+')
_AUTHORITY_IN_VALUE = re.compile(r'[^\s/?#]*+')
_EXTENDS_HOST = re.compile(rf'[@%]|{_DOT}{_LABEL}|\\(?![nrt"]|$)')
# Clients drop tabs and line breaks from a URL, and take all before an `@` for a user name, spaces included.
_EXTENDS_VALUE = re.compile(r'[^/?#@]*+@|[\t\r\n]++(?!\w++://)[^ /?#]++(?:[/?#]|$)')
_MALFORMED_VALUE = re.compile(r'(?is)(?:https?|ftp|wss?):(?!//(?:[\w\[]|$)).|[/\\][\t\r\n]++[/\\]')
_PATH = re.compile(r'[/?#][^\s"\'<>`()\[\],|]*+')

_SCHEME_END = re.compile(
    r'(?i):(?:(?<=\w:)//|(?:(?<=http:)|(?<=https:)|(?<=\bftp:)|(?<=\bws:)|(?<=\bwss:))(?=[^\w \r\n]*+\w)'
    r'|(?<=\bmailto:)(?=\S)|(?<=\bfile:)(?=[/\\])|(?<=\bjavascript:)(?=[^\s*])'
    r'|(?<=\bdata:)(?!image/(?:png|jpeg|gif|webp))(?=[a-z]++/[\w.+-]++[;,]))'
)
_SCHEME = re.compile(r'[A-Za-z][A-Za-z0-9+]*$')
# These two begin with the rare character and then look behind, which is many times quicker than the other way round.
_NO_SCHEME = re.compile(
    r'[/\\](?:(?:(?<=^.)|(?<=\][(:].)|(?<=\][(:][ <].)|(?<==.)|(?<==["\'].))[/\\]++'  # Where a link's target goes.
    rf'|(?<![^\s(<"\'].)[/\\]++(?={_LABEL}++{_DOT}\w))(?=[\w\[%])'
)
_HOST_CLUE = re.compile(rf'[.:/](?:(?<=\.){_LABEL}|(?<=(?i:localhost).))[^ ]*+')
_BARE_HOST = re.compile(
    rf'(?<!{_LABEL})(?<!{_LABEL}\.)({_LABEL}++(?:\.{_LABEL}++)++|(?i:localhost)(?=[:/]))'
    r'(?:\.(?=[/:]))?(?::([0-9]{1,5})(?![0-9]))?'
)
_WIDE_DOT = re.compile('[。．｡](?<=[A-Za-z0-9].)(?=[A-Za-z])')
_IPV4 = re.compile(r'[0-9]{1,3}(?:\.[0-9]{1,3}){3}')
_NAME = re.compile(r'[a-z0-9_-]++(?:\.[a-z0-9_-]++)*+')
_GLUED_WORD = re.compile(r'(\.[A-Za-z]{2,}+)[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3]++$')  # As in "example.com에서".
_FIELD = re.compile(r'(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:(url|uri|href|hostname)|host|domain|link|endpoint)s?$')
_MAY_HOLD_HOST = re.compile(r'[.。．｡:/\\&]')


def addresses_in(text: str, name: str | None) -> Iterator[Address]:
    """Where each URL in a text leads. `name`, the field that holds the text, may mark all of it as one."""
    if name and (field := _FIELD.search(name[-10:])):
        yield from _whole_value(text.strip(), is_certain=bool(field[1]))
    if not _MAY_HOLD_HOST.search(text):
        return
    if ':\\/\\/' in text:  # Slashes as JSON may escape them.
        text = text.replace('\\/', '/')
    if not text.isascii():
        text = _WIDE_DOT.sub('.', text)
    yield from _in_prose(text.strip())
    if '&' in text and (rendered := html.unescape(text)) != text:
        yield from _in_prose(rendered.strip())


def parse_host(text: str) -> Address:
    """Parse a host and optional port that stand alone."""
    found = _HOST_AND_PORT.fullmatch(text)
    return UNCLEAR if found is None or '@' in text else _address(found[1], found[2], None)


def _whole_value(text: str, *, is_certain: bool) -> Iterator[Address]:
    if not text or text[0] in '/#?' or text.startswith(('./', '../')):
        return
    if (scheme := _SCHEME_END.search(text)) and _SCHEME.match(text, 0, scheme.start()):
        return  # It is found like any other URL.
    address, _ = _authority(text, 0, None, is_whole=True)
    if is_certain or '.' in address.host or address.port or address.host == 'localhost':
        yield address


def _in_prose(text: str) -> Iterator[Address]:
    if _MALFORMED_VALUE.match(text):
        yield UNCLEAR
    spans = []
    for found in _SCHEME_END.finditer(text):
        scheme = _SCHEME.search(text, max(0, found.start() - 16), found.start())
        name = scheme[0].lower() if scheme else ''
        if found[0] != '://' and name != 'mailto':
            yield UNCLEAR
        elif found.end() < len(text) and text[found.end()] not in ' \r\n`"\'),':  # Else it only names the scheme.
            is_whole = scheme is not None and scheme.start() == 0
            address, end = _authority(text, found.end(), _DEFAULT_PORTS.get(name), is_whole=is_whole)
            yield address
            spans.append((found.start(), end))
    if '//' in text or '\\' in text:
        for found in _NO_SCHEME.finditer(text):
            address, end = _authority(text, found.end(), None, is_whole=found.start() == 0)
            yield address
            spans.append((found.start(), end))

    start = 0
    for url_start, host_end in [*sorted(spans), (len(text), len(text))]:
        for clue in _HOST_CLUE.finditer(text, start, url_start):
            word_start = max(start, text.rfind(' ', start, clue.start()))
            yield from _bare_hosts(text, word_start, clue.end())
        if host_end > start:
            path = _PATH.match(text, host_end)
            start = path.end() if path else host_end


def _authority(text: str, start: int, default_port: int | None, *, is_whole: bool) -> tuple[Address, int]:
    """The address at `start`, and where it ends. `is_whole` says that a client may be given all the text as a URL."""
    run = (_AUTHORITY_IN_VALUE if is_whole else _AUTHORITY_IN_PROSE).match(text, start)
    end = run.end() if run else start
    found = _HOST_AND_PORT.match(text, start, end)
    if found is None or _EXTENDS_HOST.search(text, found.end(), end) or (is_whole and _EXTENDS_VALUE.match(text, end)):
        return UNCLEAR, end
    return _address(found[1], found[2], default_port), found.end()


def _bare_hosts(text: str, start: int, stop: int) -> Iterator[Address]:
    for found in _BARE_HOST.finditer(text, start, stop):
        before, after = text[found.start() - 1 : found.start()], text[found.end() : found.end() + 2]
        host = _trimmed(found[1]).lstrip('_-').lower()
        ending = host.rpartition('.')[2]
        has_path = after[:1] == '/' or (after[:1] in ('?', '#') and after[1:].isalnum())
        if before == '/' or (after[:1] == '@' and not found[2]):  # Part of a path, or of an email address.
            continue
        if host == 'localhost' or _IPV4.fullmatch(host):
            is_url = has_path or bool(found[2])
        elif not (len(ending) > 1 and ending.isalpha()) and not ending.startswith('xn--'):
            is_url = False
        elif before == '@':  # An email address, unless it goes on like a URL or a git remote.
            is_url = has_path or bool(found[2]) or (after[:1] == ':' and after[1:].strip() != '')
        elif has_path or (_is_likely_port(found[2]) and not _SOURCE_ENDING.fullmatch(ending)):
            is_url = not _FILE_ENDING.fullmatch(ending)
        elif text.endswith(('](', ']: '), 0, found.start()):  # A Markdown link's target.
            is_url = not (_FILE_ENDING.fullmatch(ending) or _SOURCE_ENDING.fullmatch(ending))
        else:
            is_url = host.startswith('www.') or (after[:1] != '(' and _is_likely_host(host, ending))
        if is_url:
            yield _address(host, found[2], None)


def _is_likely_host(name: str, ending: str) -> bool:
    """Whether a bare name is one that chat clients turn into a link, rather than an attribute in code."""
    if _PLAIN_ENDING.fullmatch(ending):
        return ending == 'com' or not name.startswith(_IN_CODE)
    return name.count('.') > 1 and bool(_WORD_ENDING.fullmatch(ending)) and not name.startswith(_IN_CODE)


def _is_likely_port(digits: str | None) -> bool:
    """Whether the digits after a colon are a port, and not a line number as in "main.py:12"."""
    return digits is not None and (digits in ('80', '443') or int(digits) >= 3000)


def _trimmed(host: str) -> str:
    """Strip the full stop, emphasis mark or unspaced word that prose puts after a host."""
    host = host.rstrip('._-。')
    return host if host.isascii() else _GLUED_WORD.sub(r'\1', host)


def _address(host: str, port: str | None, default_port: int | None) -> Address:
    number = int(port) if port else default_port
    try:
        if host.startswith('['):
            return Address(f'[{ipaddress.IPv6Address(host[1:-1])}]', number)
        host = _trimmed(host)
        if not host.isascii():
            import idna  # Its tables are slow to load.

            host = idna.encode(host, uts46=True).decode()
    except ValueError:
        return UNCLEAR
    host = host.lower()
    return Address(host, number) if len(host) <= _MAX_HOST and _NAME.fullmatch(host) else UNCLEAR
