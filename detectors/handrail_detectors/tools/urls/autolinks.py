"""The URLs in running text, where nothing marks their end and each renderer picks its own."""

import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import unquote

from handrail_detectors.tools.urls.addresses import (
    HOSTLESS_SCHEMES,
    MAIL_SCHEMES,
    MAX_AUTHORITY,
    RASTER_IMAGE,
    UNCLEAR,
    WEB_PORTS,
    Address,
    parse_authority,
)
from handrail_detectors.tools.urls.top_level_domains import is_top_level_domain

# Each start begins with its rare character and then looks behind, which is many times quicker than the other way.
_START = re.compile(
    r'[:./\\](?:'
    r'(?<=[A-Za-z0-9+]:)(?P<slashes>//|\\/\\/)'  # JSON may escape them.
    r'|(?P<colon>(?<=[A-Za-z]:))(?=[^ \r\n])'
    r'|(?P<www>(?<=[Ww]{3}\.))(?=[^ \t\r\n])'
    r'|(?P<relative>(?<=/)(?<![^\W_]/)(?<!//)/++|(?<=\\)(?<![^\s(<"\']\\)\\)'
    r'(?=[^ \t\r\n/\\?#]{1,255}?[.。．｡][^\s!-/:-@\[-`{-~]|localhost)'
    r')'
)
_SCHEME = re.compile(r'[A-Za-z][A-Za-z0-9+]*+$')
_LONGEST_SCHEME = 16
# What shows, after a scheme and its colon, that this is a URL and not a word such as "data:".
_WEB_REST = re.compile(r'[^\w \r\n]*+\w')
_HOSTLESS_REST = {
    'file': re.compile(r'[/\\]'),
    'javascript': re.compile(r'[^\s*]'),
    'vbscript': re.compile(r'[^\s*]'),
    'data': re.compile(r'(?i)[a-z]++/[\w.+-]++[;,]'),
}
_RECIPIENTS = re.compile(rf'[^ \t\r\n<>"\')\]]{{0,{MAX_AUTHORITY + 1}}}+')

_LONGEST_AUTHORITY = re.compile(rf'[^ \t\r\n/?#]{{0,{MAX_AUTHORITY + 1}}}+')
# An underscore that no letter follows may close emphasis.
_SHORTEST_AUTHORITY = re.compile(
    r'(?P<user>(?:[A-Za-z0-9%+:.-]|_++(?=[A-Za-z0-9]))*+@)?'
    r'(?P<host>\[[0-9A-Fa-f:.]++\]|(?:[A-Za-z0-9-]++|[^\x00-\x7f]|(?:\.[_-]*+|_++)(?=[^\x00-/:-@\[-`{-\x7f]))*+)'
    r'(?P<port>\.?:[0-9]++)?'
)
_USER_LIKE_HOST = re.compile(r'[^:@.]*+\.[^:@]++|(?:[0-9]++|0[Xx][0-9A-Fa-f]++)(?=[:@])')
# What may follow a scheme that is only named: a closing mark, the end of a sentence or a Korean particle.
_AFTER_NAMED_SCHEME = re.compile(
    r"""[`"'),]|(?:으?로|[을를은는이가와과만도의에]|이?나|부터|처럼|입니다)?[.!?:;*]{0,3}(?:[ \r\n]|\Z)"""
)
_LONGEST_AFTER_NAMED_SCHEME = 16
# A whole name, with no path, port, user or further label after it.
_LONE_NAME = re.compile(r"""[A-Za-z0-9_-]++((?:\.[A-Za-z]++)++)(?=[.,:;!)`"'*]{0,3}(?:[ \r\n]|\Z)|\()""")
# No host holds one of these, so a link that runs past it leads nowhere.
_PAST_ANY_HOST = re.compile(r'[\[\]<>|^]|(?<=.):')
# No top-level domain starts with punctuation or holds a bracket, as in `get("https://example.com").json()`.
_FURTHER_LABEL = re.compile(
    r'%|[.。．｡](?![A-Za-z_]++\()[^\x00-/:-@\[-`{-\x7f\s“”‘’«»…—、，。！？）」』】]|^:[A-Za-z0-9]'
)
# Korean, Japanese and Chinese put no space after a URL. No top-level domain mixes their letters with ASCII.
_GLUED_WORDS = re.compile(r'(?<=[A-Za-z0-9])[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3][^.]*+((?:\.[가-힣]++)*+)$')
_PLAIN_PATH = re.compile(r'(?:[/?#][A-Za-z0-9/.%?=&#-]*+)?')


def addresses_in_running_text(text: str) -> Iterator[Address]:
    """Where the URLs lead that start with a scheme, two slashes or `www.`."""
    linked_until = 0
    for start in _START.finditer(text):
        if start.lastgroup in ('www', 'relative'):
            position = start.start() - len('www') if start.lastgroup == 'www' else start.end()
            if start.start() >= linked_until and not _has_no_real_ending(text, position):
                yield from addresses_at(text, position)
                linked_until = _end_of(_SHORTEST_AUTHORITY, text, position)
            continue
        written = _SCHEME.search(text, max(0, start.start() - _LONGEST_SCHEME), start.start())
        scheme = written[0].lower() if written else ''
        if start.lastgroup == 'colon':
            if not (scheme in HOSTLESS_SCHEMES and _is_quoted(text, start.start() - len(scheme), start.end())):
                yield from _without_slashes(scheme, text, start.end())
        elif scheme in HOSTLESS_SCHEMES:
            if not _only_names_scheme(text, start.end()):
                yield UNCLEAR
        else:
            yield from addresses_at(text, start.end(), scheme)
            linked_until = _end_of(_SHORTEST_AUTHORITY, text, start.end())
            if written and written[0] in ('http', 'https'):  # Under other schemes, `www.` in a path may be linked.
                linked_until = _end_of(_PLAIN_PATH, text, linked_until)


def addresses_at(text: str, start: int, scheme: str = '') -> Iterator[Address]:
    """Where a link may lead whose authority begins at `start`.

    One renderer ends it at the first punctuation mark and another at the next space. So the shortest reading is parsed,
    and what follows it must be unable to make another host.
    """
    longest = text[start : _end_of(_LONGEST_AUTHORITY, text, start)]
    shortest = _SHORTEST_AUTHORITY.match(longest)
    assert shortest is not None  # Each part may be empty.
    user, host, port = shortest['user'] or '', shortest['host'], shortest['port'] or ''
    rest = longest[shortest.end() :]
    if not host.isascii():
        name = _up_to_punctuation(host)
        if name != host:
            port, rest = '', longest[len(user) + len(name) :]
        host = _without_glued_words(unicodedata.normalize('NFC', name[:MAX_AUTHORITY]))

    # As in "the `https://` prefix" and "the `www.` prefix".
    if not (_only_names_scheme(text, start) or (not scheme and host.lower() == 'www')):
        yield parse_authority(user + host + port, scheme) if host else UNCLEAR
    if len(longest) > MAX_AUTHORITY or (rest and _may_change_host(rest)):
        yield UNCLEAR
    # Some renderers end the link at the `@`.
    if (scheme in WEB_PORTS or not scheme) and (lookalike := _USER_LIKE_HOST.match(user)):
        yield parse_authority(lookalike[0], scheme)


def _without_slashes(scheme: str, text: str, start: int) -> Iterator[Address]:
    if scheme in MAIL_SCHEMES:
        recipients = text[start : _end_of(_RECIPIENTS, text, start)]
        if len(recipients) > MAX_AUTHORITY:
            yield UNCLEAR
        for domain in unquote(recipients).split('@')[1:]:
            yield from addresses_at(domain, 0)
    elif scheme in HOSTLESS_SCHEMES:
        if _HOSTLESS_REST[scheme].match(text, start) and not (scheme == 'data' and RASTER_IMAGE.match(text, start)):
            yield UNCLEAR
    elif scheme in WEB_PORTS and _WEB_REST.match(text, start):
        yield UNCLEAR


def _only_names_scheme(text: str, start: int) -> bool:
    """Whether no host follows the slashes, as in "URLs start with `https://`"."""
    following = unicodedata.normalize('NFC', text[start : start + _LONGEST_AFTER_NAMED_SCHEME])
    return _AFTER_NAMED_SCHEME.match(following) is not None


def _is_quoted(text: str, start: int, end: int) -> bool:
    """Whether a span stands alone between quotes or backticks, as the scheme does in "avoid `javascript:` links"."""
    return text[start - 1 : start] + text[end : end + 1] in ('``', '""', "''")


def _has_no_real_ending(text: str, start: int) -> bool:
    """Whether a name could be no host if it were linked, as in `//console.log(x)` and `pool.d/www.conf`."""
    name = _LONE_NAME.match(text, start, start + MAX_AUTHORITY)
    if name is None or any(map(is_top_level_domain, name[1].split('.'))):
        return False
    end = _end_of(_LONGEST_AUTHORITY, text, start)
    return end - start < MAX_AUTHORITY and not _may_change_host(text[name.end() : end])


def _without_glued_words(host: str) -> str:
    """Cut off the words that follow a host with no space, unless a link could end in a real domain among them."""
    words = _GLUED_WORDS.search(host)
    if words is None or any(map(is_top_level_domain, words[1].split('.'))):
        return host
    return host[: words.start()]


def _up_to_punctuation(host: str) -> str:
    for index, character in enumerate(host):
        if not character.isascii() and unicodedata.category(character)[0] not in 'LMN':
            return host[:index].rstrip('._')
    return host


def _may_change_host(rest: str) -> bool:
    """Whether a link that takes in some of `rest` could lead to another host that exists."""
    if '@' in rest or '\0' in rest or _FURTHER_LABEL.search(_PAST_ANY_HOST.split(rest, maxsplit=1)[0]):
        return True
    first = rest.lstrip('._')[:1]
    if first.isascii() or first in '。．｡':
        return False
    # The parser drops some symbols, such as a soft hyphen, and turns others into letters.
    joined = parse_authority(f'a{first}a')
    return joined.is_clear and not joined.host.startswith('xn--')


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start
