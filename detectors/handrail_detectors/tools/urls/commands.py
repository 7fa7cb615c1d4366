"""The hosts that a shell command names.

The text may be in any shell's language, or be a line of prose, so it is split into words and not parsed.
"""

import itertools
import re
from collections.abc import Iterator
from typing import Final

from handrail_detectors.tools.urls.addresses import UNCLEAR, Address, addresses_of
from handrail_detectors.tools.urls.bare_hosts import (
    SIGN_OF_HOST,
    addresses_in_code,
    addresses_of_destination,
    addresses_of_word,
)
from handrail_detectors.tools.urls.clients import (
    WITH_SCHEME,
    addresses_in_git_arguments,
    addresses_in_settings,
    addresses_of_argument,
    addresses_of_remote_files,
    arguments_of,
)
from handrail_detectors.tools.urls.programs import (
    CLIENTS,
    GIT_NETWORK_COMMANDS,
    LOCAL_COMMAND,
    NAMING_COMMAND,
    OTHER_NETWORK_PROGRAMS,
    PRINTERS,
    RUNNERS,
    SEARCHERS,
    SELECTOR_OPTIONS,
    SHELLS,
    WRAPPERS,
    Client,
)

# Each reads the rest of its command, so a limit keeps the time linear.
_MAX_PROGRAMS: Final = 16
_NETWORK_PROGRAMS: Final = frozenset({*CLIENTS, 'git'})

# A database's name starts many a sentence, so its client counts only before an option.
_LINE_STARTS = '|'.join(
    [
        *(rf'{name}(?=[ \t]++-)' if CLIENTS[name].operands in ('settings', 'none') else name for name in CLIENTS),
        *OTHER_NETWORK_PROGRAMS,
        *(f'git {command}' for command in sorted(GIT_NETWORK_COMMANDS)),
    ]
)
_NETWORK_LINE = re.compile(rf"""[\n;&|(`"'$/][ \t]*+(?:sudo )?((?:{_LINE_STARTS})[ \t][^\n]*+)""")
_TOKEN = re.compile(
    r"""(?s)(?P<end>[;&|()`\n])|(?P<redirect>[0-9]?[<>]++&?)|(?:[^\s;&|()<>`'"\\]++|\\.|'[^']*+'|"(?:[^"\\]|\\.)*+"|['"])++"""
)
_QUOTING = re.compile(r"""\$(?=['"])|['"\\]""")
_QUOTED_PART = re.compile(r"""(?s)\$?'([^']*+)'|\$?"((?:[^"\\]|\\.)*+)"|\\(.)|['"]""")
_SOCKET_FILE = re.compile(r'/dev/(?:tcp|udp)/([^/\s]++)/([0-9]*+)')
_SETTING_SEPARATOR = re.compile('[=,]')
_SETTING_NAME = re.compile(r'(?:^|(?<=,))[A-Za-z][\w.-]*+=')
_SHORT_OPTIONS = re.compile(r'-[A-Za-z0-9]*[A-Za-z]')
_MAY_BE_CODE = re.compile(r"""[\s"'=@(]""")
_ASSIGNMENT = re.compile(r'\w++=')
_OPERATOR = re.compile(r'[-+*/:!=]?=')
_SHELL_COMMAND_OPTION = re.compile(r'-[a-z]*c')
_COMMAND_SETTING = re.compile(r'(?i)[\w-]*(?:command[= ]|rsh=)')


def addresses_in_command(text: str) -> Iterator[Address]:
    """Where the words of a text lead that is known to be a command."""
    for host, port in _SOCKET_FILE.findall(_QUOTING.sub('', text)):
        yield from addresses_of_destination(f'{host}:{port}' if port else host)
    commands = list(_split(text))
    if '$(' not in text and '`' not in text:
        if all(LOCAL_COMMAND.match(' '.join(words[:4])) for words in commands):
            return
        if '<<' not in text and '<(' not in text:
            commands = [words for words in commands if words[0] not in SEARCHERS]
    if any(_program(word) in SHELLS for words in commands for word in words[:2]):  # As in `echo ssh prod | sh`.
        for words in commands:
            yield from addresses_in_script(' '.join(words[1:])) if words[0] in PRINTERS else ()
    for words in commands:
        yield from _in_words(words, is_certain=True)
        yield from _in_quoted_commands(words)
        for word in words:  # Each may be a program for another interpreter, as after `python -c`.
            yield from addresses_in_possible_code(word)


def addresses_in_script(text: str) -> Iterator[Address]:
    """Where a script leads that may be in any language. Only a line that runs a network program is a command."""
    for line in text.replace('\\\n', '').splitlines():
        for words in _split(line):
            programs = [_program(word) for word in words]
            is_assignment = len(words) > 1 and _OPERATOR.fullmatch(words[1])  # As in `ssh = SSHClient()`.
            may_run = programs[0] in _NETWORK_PROGRAMS or programs[0] in WRAPPERS or _ASSIGNMENT.match(words[0])
            if may_run and not is_assignment:
                if not _NETWORK_PROGRAMS.isdisjoint(programs):
                    yield from _in_words(words, is_certain=True)
                yield from _in_quoted_commands(words)


def addresses_in_possible_code(text: str) -> Iterator[Address]:
    """Where any text would lead as code: the hosts that it spells out, and its lines that start a network program."""
    if not _MAY_BE_CODE.search(text):
        return
    for line in _NETWORK_LINE.findall('\n' + text.replace('\\\n', '')):
        for words in _split(line):
            yield from _in_words(words, is_certain=False)
    yield from addresses_in_code(text)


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
            words.append(_QUOTED_PART.sub(_unquoted, token[0]))
        is_redirected = token['redirect'] is not None and token[0] != '<<<'
    if words:
        yield words


def _unquoted(part: re.Match[str]) -> str:
    return part[part.lastindex] if part.lastindex else ''


def _program(word: str) -> str:
    return word.rpartition('/')[2]


def _in_quoted_commands(words: list[str]) -> Iterator[Address]:
    """Read the words that are commands in their turn, as in `sh -c "…"`, `watch "…"` and `ProxyCommand="…"`."""
    is_after_shell = is_after_runner = False
    for before, word in zip(['', *words], words, strict=False):
        is_after_shell = is_after_shell or _program(before) in SHELLS
        is_after_runner = is_after_runner or _program(before) in RUNNERS
        if is_after_shell and _SHELL_COMMAND_OPTION.fullmatch(before):
            yield from addresses_in_command(word)
        elif ' ' in word and (setting := _COMMAND_SETTING.match(word)):
            yield from addresses_in_script(word[setting.end() :])
        elif is_after_runner and ' ' in word:
            yield from addresses_in_script(word)


def _in_words(words: list[str], *, is_certain: bool) -> Iterator[Address]:
    """Read one simple command. Unless it `is_certain` to be one, a word with no dot is no host, as in "ping me"."""
    starts = [
        index + 1
        for index, word in enumerate(words)
        if _program(word) in _NETWORK_PROGRAMS and not WITH_SCHEME.match(word)
    ]
    may_run = bool(starts) and is_certain and not NAMING_COMMAND.match(' '.join(words[:5]))
    if may_run:
        if len(starts) > _MAX_PROGRAMS:
            yield UNCLEAR
        for assignment in filter(_ASSIGNMENT.match, words[: starts[0] - 1]):
            yield from addresses_in_settings(assignment, is_run=True)
    for start in starts[:_MAX_PROGRAMS]:
        is_run = may_run and not _is_other_path(words, start - 1)
        if client := CLIENTS.get(_program(words[start - 1])):
            yield from _in_client_arguments(client, words, start, is_run=is_run)
        else:
            yield from addresses_in_git_arguments(words[start:], is_run=is_run)

    for word in filter(SIGN_OF_HOST.search, _values(words, starts)):
        if not WITH_SCHEME.match(word):
            yield from _in_word(word)
        elif is_certain:
            yield from addresses_of(word)


def _is_other_path(words: list[str], index: int) -> bool:
    """Whether a word only ends like a program's name, as in `tar cf a.tar /etc/ssh /srv`."""
    folder = words[index].rpartition('/')[0]
    is_in_place_of_program = index == 0 or words[0] in WRAPPERS or '=' in words[0]
    return bool(folder) and not folder.endswith('bin') and not is_in_place_of_program


def _in_client_arguments(client: Client, words: list[str], start: int, *, is_run: bool) -> Iterator[Address]:
    for argument in arguments_of(client, words, start):
        yield from addresses_of_argument(client, argument, is_run=is_run)
    if client.operands == 'remote_files':
        yield from addresses_of_remote_files(words[start:], is_run=is_run)


def _values(words: list[str], starts: list[int]) -> list[str]:
    """The words, less what is known to be no part of a host: the `-h` of `psql -hdb`, and a label selector."""
    values = list(words)
    for start in starts[:_MAX_PROGRAMS]:
        if client := CLIENTS.get(_program(words[start - 1])):
            for position, option, value, _ in arguments_of(client, words, start):
                if option in client.host_options:
                    values[position] = value
    if selectors := SELECTOR_OPTIONS.get(_program(words[0])):
        for position, (before, word) in enumerate(itertools.pairwise(words), start=1):
            if before == '--':  # Another program's arguments follow.
                break
            if (before in selectors and not word.startswith('-')) or word.partition('=')[0] in selectors:
                values[position] = ''
    return values


def _in_word(word: str) -> Iterator[Address]:
    """Read a word that may be a host, or hold some, as `--proxy=other.test` and `80:other.test:80` do."""
    first, space, _ = word.partition(' ')
    if space and '/' not in first:  # A sentence.
        return
    settings = _SETTING_SEPARATOR.split(_SETTING_NAME.sub('', first))
    if options := _SHORT_OPTIONS.match(first):  # An address may follow with no space, as in `-h192.0.2.1`.
        settings.append(first[options.end() :])
    for setting in settings:
        yield from addresses_of_word(setting.lstrip('-@'))
        if setting.count(':') > 1 and '::' not in setting:
            for part in setting.split(':')[1:]:
                yield from addresses_of_word(part)
