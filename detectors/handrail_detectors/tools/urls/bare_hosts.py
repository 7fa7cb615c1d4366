"""Telling a host that has no scheme from a file name or an attribute in code."""

import re
from collections.abc import Iterator
from typing import Final

from handrail_detectors.tools.urls.addresses import Address, authority_at, parse_authority
from handrail_detectors.tools.urls.autolinks import addresses_at
from handrail_detectors.tools.urls.top_level_domains import PRIVATE_ENDINGS, is_top_level_domain

# Top-level domains that far more often end the name of a file.
_FILE_ENDINGS: Final = frozenset(
    {'py', 'md', 'sh', 'rs', 'pl', 'pm', 'cc', 'mm', 'ml', 'mk', 'tf', 'so', 'ps', 'in', 'am', 'ac', 'mo'}
    | {'java', 'zip', 'mov', 'map', 'pub', 'cab', 'pid', 'target'}
)
# Most longer top-level domains are words, which end an event's or a module's name as often as a host's.
_USUAL_LONG_ENDINGS: Final = frozenset(
    {'info', 'online', 'site', 'website', 'shop', 'tech', 'cloud', 'club', 'live', 'blog', 'buzz', 'click', 'space'}
    | {'onion'}
)
_LOW_PORTS: Final = frozenset({21, 22, 23, 25, 53, 80, 389, 443, 445, 465, 587, 636, 993})

SIGN_OF_HOST: Final = re.compile(r'[.。．｡:%]|(?i:localhost)')
"""A word with none of these is a host only where its place says so."""

_WORD = re.compile(
    r'(?P<user>[^\s/@]*+@)?'
    r'(?P<host>\[[0-9A-Fa-f:.]++\]|(?:[A-Za-z0-9%]|[^\x00-\x7f\s])(?:[A-Za-z0-9._%-]|[^\x00-\x7f\s])*+)'
    r'(?::(?P<port>[0-9]{1,5})(?![^/?#]))?(?P<rest>[:/?#\\]\S*+)?'
)
_DOT = re.compile('[.。．｡]|%2[Ee]')
_IPV4 = re.compile(r'(?:(?:[0-9]++|0[Xx][0-9A-Fa-f]++)\.){3}(?:[0-9]++|0[Xx][0-9A-Fa-f]++)\.?')
_IPV6 = re.compile(r'(?=[A-Fa-f:]*+[0-9])[0-9A-Fa-f]*+:[0-9A-Fa-f]*+:[0-9A-Fa-f:.]++')
_NAME_IN_TEXT = re.compile(
    r'(?<![\w/-])(?<![\w-]\.)(?P<name>[\w-]++(?:[.。．｡][\w-]++)++|localhost)(?P<after>\.?(?:[(@/]|:\S))?',
    re.IGNORECASE,
)
_STRING_LITERAL = re.compile(r"""["']([^\s"'\\.:]*+[.:][^\s"'\\]*+)(?=\\?["'])""")
_HOST_SETTING = re.compile(r'(?i)=(?:(?<=host=)|(?<=hostname=)|(?<=server=)|(?<=proxy=))([\w.:-]++)')
_REMOTE = re.compile(r'@(?<=\w@)([\w-]++(?:\.[\w-]++)++:)(?=[\w/~])')
# As the Go driver for MySQL writes it: `user:password@tcp(host:3306)/database`.
_DIALLED = re.compile(r'tcp[46]?\(([^()\s]++)\)/')
_ASCII_START = re.compile('[A-Za-z0-9-]*+')


def addresses_of_destination(word: str) -> Iterator[Address]:
    """Where a word leads that is known to be a destination: `host`, `host:port/path` or `user@host:path`."""
    authority = authority_at(word)
    if _IPV6.fullmatch(authority):
        authority = f'[{authority}]'
    elif (found := _WORD.fullmatch(word)) and (found['rest'] or '').startswith(':'):
        authority = word[: found.end('host')]
        if '@' in authority_at(found['rest']):  # What scp takes for a path, curl takes for a password and a host.
            yield parse_authority(authority_at(word))
    yield parse_authority(authority)


def addresses_of_word(word: str) -> Iterator[Address]:
    """Where a word leads, if it has the shape of a host."""
    if _IPV6.fullmatch(word):
        address = parse_authority(f'[{word}]')
        yield from [address] if address.host else []
    elif (found := _WORD.fullmatch(word)) and _is_host(found):
        yield from addresses_of_destination(word)


def addresses_in_code(text: str) -> Iterator[Address]:
    """Where the hosts lead that code spells out: a whole string literal, a `host=` setting, a git remote or a DSN."""
    for destination in _DIALLED.findall(text):
        yield from addresses_of_destination(destination)
    for pattern in (_STRING_LITERAL, _HOST_SETTING, _REMOTE):
        for word in pattern.findall(text):
            found = _WORD.fullmatch(word)
            if found is None or found['port'] or found['rest'] or _is_usual_ending(_ending(found['host'])):
                yield from addresses_of_word(word)


def addresses_of_bare_domains(text: str) -> Iterator[Address]:
    """Where the names in running text lead that a chat app may turn into links."""
    for found in _NAME_IN_TEXT.finditer(text):
        name, after = found['name'].strip('_-'), (found['after'] or '').lstrip('.')
        if after in ('(', '@') or (text.endswith('@', 0, found.start()) and not after):  # A call, or an email address.
            continue
        ending = _DOT.split(name)[-1]
        ending = _ASCII_START.findall(ending)[0] or ending
        if name.lower() == 'localhost' or _IPV4.fullmatch(name):
            is_link = bool(after)
        else:
            is_link = is_top_level_domain(ending) and (after == '/' or ending.lower() not in _FILE_ENDINGS)
        if is_link:
            yield from addresses_at(text, text.index(name, found.start()))


def may_be_public_host(word: str) -> bool:
    """Whether a word starts with a name under a top-level domain, be it a file type too, or with any form of IPv4."""
    found = _WORD.fullmatch(word.partition(' ')[0])
    if found is None:
        return False
    host = parse_authority(found['host']).host
    return is_top_level_domain(_ending(host)) or (_IPV4.fullmatch(host) is not None and not host.startswith('0.'))


def _is_usual_ending(ending: str) -> bool:
    return len(ending) <= 3 or ending in _USUAL_LONG_ENDINGS or ending in PRIVATE_ENDINGS or ending.startswith('xn--')


def _is_host(word: re.Match[str]) -> bool:
    host, port, rest = word['host'], word['port'], word['rest'] or ''
    if rest.startswith('://') or (word['user'] and not (port or rest)):  # A scheme, or an email address.
        return False
    if host.startswith('['):
        return ':' in host and bool(parse_authority(host).host)
    if _IPV4.fullmatch(host) or host.lower() == 'localhost':
        return bool(parse_authority(host).host)
    ending = _ending(host)
    if word['user'] and rest.startswith(':') and not host.startswith('sha256'):  # Else an image and its digest.
        return True
    if ending in _FILE_ENDINGS:
        return rest.startswith(('/', ':/', ':~')) or port in ('80', '443')
    if ending:
        return is_top_level_domain(ending)
    return port is not None and host[0].isalpha() and (int(port) in _LOW_PORTS or 1024 <= int(port) <= 65535)


def _ending(host: str) -> str:
    """The last label of a dotted name, as the parser reads it."""
    if not host.isascii() or '%' in host:
        host = parse_authority(host).host
    name, _, ending = host.removesuffix('.').rpartition('.')
    return ending.lower() if name else ''
