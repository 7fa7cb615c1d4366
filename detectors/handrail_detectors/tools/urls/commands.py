"""The hosts that a shell command names.

The text may be in any shell's language, or be a line of prose, so it is split into words and not parsed.
"""

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from handrail_detectors.tools.urls.addresses import Address, addresses_of
from handrail_detectors.tools.urls.bare_hosts import (
    addresses_in_code,
    addresses_of_destination,
    addresses_of_word,
    may_be_public_host,
)


class _Client(NamedTuple):
    """A program whose operands are destinations."""

    value_options: str
    """The short options that take a value."""
    file_options: tuple[str, ...] = ()
    """The options whose value is a local file."""
    has_one_host: bool = True
    """Whether only the first operand is a destination."""


_CLIENTS: Final = {
    'curl': _Client('AbcCdDeEFHKmoPQrtTuUwxXyYz', ('-o', '--output', '-T', '--upload-file'), has_one_host=False),
    'wget': _Client('aABDeiIloOPQRtTUwX', ('-o', '-O', '--output-document'), has_one_host=False),
    'ssh': _Client('bBcDeEFiIJlLmoOpQRSwW', ('-i', '-F')),
    'sftp': _Client('bBcDFiJloPRsS', ('-i', '-b')),
    'ftp': _Client('P'),
    'telnet': _Client('belnX'),
    'nc': _Client('eiIOpqsTwxX'),
    'ncat': _Client('ceipsw'),
    'netcat': _Client('eipqsw'),
    'ping': _Client('ciIlstwW'),
    'traceroute': _Client('fimpqsw'),
    'nslookup': _Client(''),
}
# These take local files too, and a colon marks the operands that are remote.
_COPIERS: Final = frozenset({'scp', 'rsync'})
_WRAPPERS: Final = frozenset(
    {'sudo', 'env', 'time', 'timeout', 'nohup', 'exec', 'command', 'xargs', 'do', 'then', 'if'}
)
_SHELLS: Final = frozenset({'sh', 'bash', 'zsh', 'dash'})
# Long options are too many to list, so any other is thought to take a value.
_BEFORE_OPERAND: Final = frozenset(
    {'--', '--url', '--silent', '--quiet', '--verbose', '--location', '--fail', '--insecure'}
)
_OTHER_NETWORK_PROGRAMS: Final = ('dig', 'whois', 'nmap', 'socat', 'git (?:clone|push|pull|fetch|remote)')
# A command made of these alone connects to nothing, so `grep logger.info` names no host.
_LOCAL_COMMAND = re.compile(
    r'(?:cat|cd|cp|cut|diff|echo|grep|head|jq|ls|mkdir|mv|printf|rg|rm|sort|tail|touch|uniq|wc'
    r'|git (?:add|commit|diff|grep|log|show|status|config user\.\w+))(?: |$)'
)

_PROGRAMS = '|'.join([*_CLIENTS, *sorted(_COPIERS), *_OTHER_NETWORK_PROGRAMS])
_NETWORK_LINE = re.compile(rf"""[\n;&|(`"'$/][ \t]*+(?:sudo )?((?:{_PROGRAMS})[ \t][^\n]*+)""")
_TOKEN = re.compile(
    r"""(?s)(?P<end>[;&|()`\n])|(?P<redirect>[0-9]?[<>]++&?)|(?:[^\s;&|()<>`'"\\]++|\\.|'[^']*+'|"(?:[^"\\]|\\.)*+"|['"])++"""
)
_QUOTING = re.compile(r"""\$(?=['"])|['"\\]""")
_QUOTED_PART = re.compile(r"""(?s)\$?'([^']*+)'|\$?"((?:[^"\\]|\\.)*+)"|\\(.)|['"]""")
_SOCKET_FILE = re.compile(r'/dev/(?:tcp|udp)/([^/\s]++)/([0-9]*+)')
_SETTING_SEPARATOR = re.compile('[=,]')
_WITH_SCHEME = re.compile(r'[A-Za-z][A-Za-z0-9+]*+://')
_REMOTE_FILE = re.compile(r'(\[[^\]]*+\]|[^/:=]++):')


def addresses_in_command(text: str) -> Iterator[Address]:
    """Where the words of a text lead that is known to be a command."""
    for host, port in _SOCKET_FILE.findall(_QUOTING.sub('', text)):
        yield from addresses_of_destination(f'{host}:{port}' if port else host)
    commands = list(_split(text))
    if '$(' not in text and '`' not in text and all(_LOCAL_COMMAND.match(' '.join(words[:3])) for words in commands):
        return
    for words in commands:
        yield from _in_words(words, is_certain=True)
        if len(words) > 2 and words[0].rpartition('/')[2] in _SHELLS and words[1] in ('-c', '-lc'):
            yield from addresses_in_command(words[2])
        for word in words:  # Each may be a program for another interpreter.
            yield from addresses_in_network_lines(word)
            yield from addresses_in_code(word)


def addresses_in_network_lines(text: str) -> Iterator[Address]:
    """Where the commands lead, in any text, that start with a well-known network program."""
    for line in _NETWORK_LINE.findall('\n' + text.replace('\\\n', '')):
        for words in _split(line):
            yield from _in_words(words, is_certain=False)


def _split(text: str) -> Iterator[list[str]]:
    """The words of each simple command, without quotes, redirections and the names of called functions."""
    words: list[str] = []
    is_redirected = False
    text = text.replace('\\\n', '')
    for token in _TOKEN.finditer(text):
        if token['end'] and words:
            yield words
            words = []
        elif not (token.lastgroup or is_redirected) and (
            token[0].endswith('$') or not text.startswith('(', token.end())
        ):
            words.append(_QUOTED_PART.sub(r'\1\2\3', token[0]))
        is_redirected = token['redirect'] is not None and token[0] != '<<<'
    if words:
        yield words


def _in_words(words: list[str], *, is_certain: bool) -> Iterator[Address]:
    """Read one simple command. Unless it `is_certain` to be one, a word with no dot is no host, as in "ping me"."""
    for word in words:
        if not _WITH_SCHEME.match(word):
            yield from _in_word(word)
        elif is_certain:
            yield from addresses_of(word)

    for index, word in enumerate(words):
        program = word.rpartition('/')[2]
        if program in _CLIENTS or program in _COPIERS:
            # Elsewhere the name may be a mere argument, as in `apt install curl jq`.
            is_run = is_certain and (index == 0 or words[0] in _WRAPPERS or '=' in words[0])
            if program in _CLIENTS:
                yield from _in_client_arguments(_CLIENTS[program], words[index + 1 :], is_run=is_run)
            else:
                yield from _in_copier_arguments(words[index + 1 :], is_run=is_run)
            return


def _in_word(word: str) -> Iterator[Address]:
    """Read a word that may be a host, or hold some, as `--proxy=other.test` and `80:other.test:80` do."""
    first, space, _ = word.partition(' ')
    if space and '/' not in first:  # A sentence.
        return
    for setting in _SETTING_SEPARATOR.split(first):
        yield from addresses_of_word(setting.lstrip('-@'))
        if setting.count(':') > 1 and '::' not in setting:
            for part in setting.split(':')[1:]:
                yield from addresses_of_word(part)


def _in_copier_arguments(words: list[str], *, is_run: bool) -> Iterator[Address]:
    for word in words:
        if not _WITH_SCHEME.match(word) and (remote := _REMOTE_FILE.match(word)) and (is_run or '.' in remote[1]):
            yield from addresses_of_destination(remote[1])


def _in_client_arguments(client: _Client, words: list[str], *, is_run: bool) -> Iterator[Address]:
    option = None  # The one that awaits its value.
    for word in words:
        if option is None and word.startswith('-'):
            option = _option_awaiting_value(client, word)
            continue
        if word and option not in client.file_options and not _WITH_SCHEME.match(word):
            is_data = word.startswith('@') or '=' in word.partition('/')[0]
            if (option is None and is_run) or (not is_data and may_be_public_host(word)):
                yield from addresses_of_destination(word)
        if option is None and client.has_one_host:
            return
        # A long option may have taken no value after all, so the next word can be an option in its turn.
        option = _option_awaiting_value(client, word) if option and option[1] == '-' and word[:1] == '-' else None


def _option_awaiting_value(client: _Client, word: str) -> str | None:
    if word.startswith('--'):
        return None if word in _BEFORE_OPERAND or '=' in word else word
    for position, letter in enumerate(word, start=1):
        if letter in client.value_options:  # The rest of the word, if any, is its value.
            return f'-{letter}' if position == len(word) else None
    return None
