"""The host and port that one URL leads to, by the WHATWG parser that browsers follow."""

import re
from collections.abc import Iterator
from typing import Final, NamedTuple
from urllib.parse import unquote

from ada_url import URL


class Address(NamedTuple):
    host: str
    """As the parser writes it: lower-case ASCII. It has no closing dot."""
    port: int | None
    is_clear: bool = True
    """False if other clients may read another host than a browser does."""


UNCLEAR: Final = Address('', None, is_clear=False)
"""A URL in which a browser finds no host."""

WEB_PORTS: Final = {'http': 80, 'https': 443, 'ws': 80, 'wss': 443, 'ftp': 21}
HOSTLESS_SCHEMES: Final = frozenset({'file', 'javascript', 'vbscript', 'data'})
MAIL_SCHEMES: Final = frozenset({'mailto', 'xmpp'})
RASTER_IMAGE: Final = re.compile(r'(?i)image/(?:png|jpeg|gif|webp)[;,]')
MAX_AUTHORITY: Final = 2000

_KNOWN_SCHEMES: Final = frozenset({*WEB_PORTS, *HOSTLESS_SCHEMES, *MAIL_SCHEMES})
_CONTROLS_AND_SPACE: Final = ''.join(map(chr, range(0x21)))
TAB_OR_NEWLINE = re.compile('[\t\r\n]')
_START = re.compile(r'([A-Za-z][A-Za-z0-9+.\t\r\n-]*+):|[/\\][\t\r\n]*+[/\\]')
_AUTHORITY = re.compile('[^/?#]*+')
# The shape on which browsers, urllib, httpx and curl agree. What the host is, only the parser says.
_PLAIN_AUTHORITY = re.compile(
    r"(?:[\w.~%+:!$&'()*,;=-]*+@)?"
    r'(?P<host>\[[0-9A-Fa-f:.]++\]|(?:[A-Za-z0-9._-]|[^\x00-\x7f])++)'
    r'(?::(?P<port>[0-9]{0,5}))?'
)
# The parser leaves such a name as it is: it is no IP address, and has no Punycode to check.
_PLAIN_NAME = re.compile(r'(?:(?!xn--)[a-z0-9-]++\.)*+(?!xn--)[a-z][a-z0-9-]*+')
_DNS_NAME_OR_IPV6 = re.compile(r'[a-z0-9_-]++(?:\.[a-z0-9_-]++)*+|\[.+')
# A telephone number, a line of a file as in "main.py:12", an empty page, and words that follow a colon.
_NO_DESTINATION = re.compile(r'(?i)tel:[0-9+(). -]++$|[^:.]++\.[^:]++:[0-9:-]++$|about:blank$|[^:]++:(?:[\s:]|$)')
_RECIPIENT_DOMAIN = re.compile(r'@([^@,;?&/]*+)')


def parse_authority(authority: str, scheme: str = '') -> Address:
    """Parse `host`, `host:port` or `user@host:port`. The scheme gives the default port."""
    if len(authority) > MAX_AUTHORITY:
        return UNCLEAR
    if _PLAIN_NAME.fullmatch(authority):
        return Address(authority, WEB_PORTS.get(scheme))
    try:
        # Always as a web URL: under other schemes the parser leaves case, Unicode and IP forms as they are written.
        host = URL(f'http://{authority}/').hostname.removesuffix('.')
    except ValueError:
        return UNCLEAR
    plain = _PLAIN_AUTHORITY.fullmatch(authority)
    if plain is None or not _DNS_NAME_OR_IPV6.fullmatch(host):
        return Address(host, None, is_clear=False)
    # Resolvers disagree about IPv4 addresses in octal, in hexadecimal or with parts left out.
    is_odd_ipv4 = host.rpartition('.')[2].isdigit() and host != plain['host'].removesuffix('.')
    return Address(host, int(plain['port']) if plain['port'] else WEB_PORTS.get(scheme), not is_odd_ipv4)


def trimmed(url: str) -> str:
    """Strip what a browser ignores around a URL."""
    return url.strip(_CONTROLS_AND_SPACE)


def is_absolute(url: str) -> bool:
    """Whether a URL starts with a scheme or two slashes. Any other stays on the host of its page."""
    return _START.match(trimmed(url)) is not None


def authority_at(text: str, start: int = 0) -> str:
    """The text from `start` up to a path, a query or a fragment."""
    found = _AUTHORITY.match(text, start)
    return found[0] if found else ''


def addresses_of(url: str, *, any_scheme: bool = True) -> Iterator[Address]:
    """Where a URL leads, given exactly its text. A relative URL gives nothing.

    Without `any_scheme`, an unknown scheme with no slashes is taken for other text, such as `key:value`.
    """
    url = trimmed(url)
    start = _START.match(url)
    if start is None:
        return
    scheme = TAB_OR_NEWLINE.sub('', start[1] or '').lower()
    rest = url[start.end() :] if scheme else url
    if scheme in HOSTLESS_SCHEMES:
        if not (scheme == 'data' and RASTER_IMAGE.match(rest)):
            yield UNCLEAR
    elif scheme in MAIL_SCHEMES:
        domains = _RECIPIENT_DOMAIN.findall(unquote(rest))
        yield from map(parse_authority, domains) if domains else [UNCLEAR]
    elif rest.startswith('//'):
        yield parse_authority(authority_at(rest, 2), scheme)
    elif not scheme or scheme in _KNOWN_SCHEMES or is_absolute(rest) or (any_scheme and not _NO_DESTINATION.match(url)):
        yield UNCLEAR
