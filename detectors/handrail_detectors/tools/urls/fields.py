"""Chooses how to read each string of a value, by the name of its field and by whether it is a tool's argument."""

import functools
import itertools
import re
import shlex
from collections.abc import Iterator
from operator import itemgetter

from handrail.values import Texts
from handrail_detectors.tools.urls.addresses import (
    TAB_OR_NEWLINE,
    Address,
    addresses_of,
    authority_at,
    parse_authority,
    trimmed,
)
from handrail_detectors.tools.urls.autolinks import addresses_in_running_text
from handrail_detectors.tools.urls.bare_hosts import (
    SIGN_OF_HOST,
    addresses_of_bare_domains,
    addresses_of_destination,
    addresses_of_word,
)
from handrail_detectors.tools.urls.clients import addresses_in_settings
from handrail_detectors.tools.urls.commands import addresses_in_command, addresses_in_possible_code, addresses_in_script
from handrail_detectors.tools.urls.escapes import decode_html, decode_markdown
from handrail_detectors.tools.urls.markup import addresses_in_markup

# The kinds of field, each with the last words of its names.
_FIELD_ENDINGS = {
    'url': 'url|uri|href|hostname',
    'host': 'host',
    'place': 'domain|link|endpoint',
    'server': 'server|proxy',
    'settings': 'dsn|conninfo|connection_?string',
    'command': 'command|cmd|command_?line|cmdline|argv|args|shell|bash',
    'script': 'script',
    'file': 'path|file|file_?name|file_?path|folder|dir|directory',
    'label': '(?:table|column|key|metric|version|field|attribute|property|setting|event|topic|function|method|branch)'
    '(?:_?name)?|tag|pattern|regex|sort|(?:sort|order|group)_?by|event_?type|symbol|ticker|user_?name|scope|permission',
}
_FIELD = re.compile(
    r'(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:{})s?$'.format(
        '|'.join(f'(?P<{kind}>{endings})' for kind, endings in _FIELD_ENDINGS.items())
    )
)
_LONGEST_FIELD_ENDING = 20
_FILE_NAME = re.compile(r'[\w.-]++')
_MAY_HOLD_URL = re.compile(r'[.。．｡:/\\&]')
_MAY_BE_HOST = re.compile(r'(?i)(?>[^\s/]*?(?:[.。．｡][^ ]|%2e|:[0-9:]))|localhost(?:/|$)')
_URL_START = re.compile(
    r'(?i)(?:https?|ftp|wss?):.|[a-z][a-z0-9+.-]*+://.|[/\\]{2}[^\s/\\*!=-]|[/\\]{3,}+[\w@.]', re.DOTALL
)
_SCHEME = re.compile('[A-Za-z][A-Za-z0-9+.-]*+:')
_SPLIT_SLASHES = re.compile(r'[/\\][\t\r\n]++[/\\]')
_ENDS_IN_RUNNING_TEXT = re.compile('[ \t\r\n<]')
_LAX_HOST = re.compile(r'@|^[^ \t\r\n<]*+$|^[^ \t\r\n<]*+[^ .]++\.[^ ]++$')
_NEXT_URL = re.compile(r'(?<!\s)\s++https?:$')


def addresses_in_prose(texts: Texts) -> Iterator[Address]:
    """Where a renderer would link or load from, and where the fields lead that are named as URLs or hosts."""
    for text, name in zip(texts.strings, texts.names, strict=True):
        yield from _in_string(text, name and _kind_of_field(name[-_LONGEST_FIELD_ENDING:]))


def addresses_in_arguments(texts: Texts) -> Iterator[Address]:
    """All that counts in prose, and each value, string literal or command's word that is a host."""
    for name, group in itertools.groupby(zip(texts.strings, texts.names, strict=True), key=itemgetter(1)):
        kind = name and _kind_of_field(name[-_LONGEST_FIELD_ENDING:])
        strings = [text for text, _ in group]
        for text in strings:
            if not (kind or _MAY_HOLD_URL.search(text) or SIGN_OF_HOST.search(text)):
                continue
            yield from _in_string(text, kind)
            if kind == 'command':
                yield from addresses_in_command(text)
            else:
                yield from _in_argument(text.strip(), kind)
        if kind == 'command' and len(strings) > 1:  # The words of one command, perhaps.
            yield from addresses_in_command(shlex.join(strings))


def addresses_of_bare_names(texts: Texts) -> Iterator[Address]:
    """Where the names lead that only some chat apps link, such as `other.com`."""
    for text in texts.strings:
        for shown in _as_shown(text):
            yield from addresses_of_bare_domains(shown)


@functools.lru_cache(maxsize=1024)
def _kind_of_field(name: str) -> str | None:
    field = _FIELD.search(name)
    return field.lastgroup if field else None


def _in_string(text: str, kind: str | None) -> Iterator[Address]:
    if kind in ('url', 'host', 'place'):
        yield from _in_field(trimmed(text), is_certain=kind == 'url')
    if _MAY_HOLD_URL.search(text):
        yield from addresses_in_markup(text)
        for shown in _as_shown(text):
            yield from addresses_in_running_text(shown)
        yield from _as_whole_url(trimmed(text))


def _as_shown(text: str) -> list[str]:
    """The text as it is written, and as HTML and Markdown would show it."""
    if '&' not in text and '\\' not in text:
        return [text]
    return list(dict.fromkeys([text, decode_html(text), decode_markdown(text)]))


def _in_field(value: str, *, is_certain: bool) -> Iterator[Address]:
    """Read a field whose name says that it holds a URL or, less certainly, a host."""
    found = list(addresses_of(value, any_scheme=False))
    if found or value.startswith('data:'):
        yield from found
    elif value and not value.startswith(('/', '#', '?', './', '../')) and (is_certain or _MAY_BE_HOST.match(value)):
        yield from addresses_of_destination(value)


def _in_argument(text: str, kind: str | None) -> Iterator[Address]:
    """Read what a tool, and no renderer, could take for a destination."""
    if kind in ('host', 'server') and len(text.split()) == 1:  # Of several words, it is a person's name.
        yield from _in_field(text, is_certain=kind == 'host')
    elif kind == 'settings':
        yield from addresses_in_settings(text, is_run=True)
    elif kind == 'script':
        yield from addresses_in_script(text)
    # The name of a table, a key, a file or the like is no destination, though it may have the shape of one.
    if not (kind == 'label' or (kind == 'file' and _FILE_NAME.fullmatch(text))):
        yield from addresses_of_word(text)
    if _MAY_HOLD_URL.search(text):
        yield from addresses_in_possible_code(text)


def _as_whole_url(text: str) -> Iterator[Address]:
    """Read a text that starts like a URL as a client would if given all of it.

    A client drops tabs and line breaks, and takes all before an `@` for a user name, spaces included.
    """
    joined = TAB_OR_NEWLINE.sub('', text)
    if not (_URL_START.match(joined) or _SPLIT_SLASHES.match(text)):
        return
    scheme, slashes, rest = text.partition('//')
    if not slashes or not joined.startswith(f'{scheme}//') or (scheme and not _SCHEME.fullmatch(scheme)):
        yield from addresses_of(text)
        return
    authority = _NEXT_URL.sub('', authority_at(rest))
    if scheme and authority and not _ENDS_IN_RUNNING_TEXT.search(authority):
        return  # It was read as running text, where a full stop or a particle may follow the host.
    address = parse_authority(authority, scheme[:-1].lower())
    # Where a browser finds no host, a laxer client may. Failing that, this is a sentence or a comment.
    if address.host or not trimmed(authority) or _LAX_HOST.search(authority):
        yield address
