"""The hosts in the arguments of a well-known network program."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from handrail_detectors.tools.urls.addresses import Address, addresses_of
from handrail_detectors.tools.urls.bare_hosts import addresses_of_destination, may_be_public_host
from handrail_detectors.tools.urls.programs import (
    GIT_NETWORK_COMMANDS,
    GIT_TRANSFERS,
    GIT_VALUE_OPTIONS,
    LONG_FLAGS,
    LONG_VALUE_OPTIONS,
    Client,
)

WITH_SCHEME = re.compile(r'[A-Za-z][A-Za-z0-9+]*+://')
_REMOTE_FILE = re.compile(r'(\[[^\]]*+\]|[^/:=]++):')
_END_OF_ROUTE = re.compile(r':((?:\[[^\[\]]*+\]|[^:/\[\]]++):[0-9]*+)$')
_HOST_SETTING = re.compile(
    r'(?i)(?<![a-z])(?:(?:pg)?host(?:name|addr)?|proxyjump|(?<!no_)(?<!use_)proxy)'
    r"""(?:\s*+=\s*+|\s++)["']?([^\s"']++)"""
)
_SOCKET_PATH = re.compile(r'/[^/]')
# In a proxy command, ssh puts its own destination in place of these.
_SAME_HOST = ('%h', '%h:%p')


class Argument(NamedTuple):
    position: int
    """The index of the word that holds the value."""
    option: str | None
    """`None` for an operand."""
    value: str
    may_be_operand: bool = False
    """True for an operand, and for the word after a long option that is not known to take a value."""


def arguments_of(client: Client, words: list[str], start: int) -> Iterator[Argument]:
    """Pair each value from `start` on with its option, whether it is in the same word or the next."""
    option = None  # The one that awaits its value.
    has_operand = False
    for position, word in enumerate(words[start:], start):
        # A long option may take no value after all, so the next word can be an option in its turn.
        if word.startswith('-') and (option is None or option.startswith('--')):
            option, value = _split_option(client, word)
            if option and value is not None:
                yield Argument(position, option, value)
                option = None
            continue
        if option is None:
            if has_operand and client.operands == 'first':
                return  # A port, or the command for the other host.
            has_operand = True
        is_unknown = option is not None and option.startswith('--') and option not in LONG_VALUE_OPTIONS
        yield Argument(position, option, word, option is None or is_unknown)
        option = None


def addresses_of_argument(client: Client, argument: Argument, *, is_run: bool) -> Iterator[Address]:
    """Where an argument leads. Unless the client surely `is_run`, a word with no dot is no host, as in "ping me"."""
    _, option, value, may_be_operand = argument
    if _is_among(option, client.host_options):
        yield from _of_hosts(value, is_run=is_run)
    elif _is_among(option, client.route_options) and (route := _END_OF_ROUTE.search(value)):
        yield from _of_hosts(route[1], is_run=is_run)
    elif _is_among(option, client.setting_options) or (client.operands == 'settings' and option is None):
        yield from addresses_in_settings(value, is_run=is_run)
    elif client.operands in ('first', 'all') and option not in client.file_options and _may_be_bare_host(value):
        is_data = value.startswith('@') or '=' in value.partition('/')[0]
        if (may_be_operand and is_run) or (not is_data and may_be_public_host(value)):
            yield from addresses_of_destination(value)


def addresses_of_remote_files(words: list[str], *, is_run: bool) -> Iterator[Address]:
    """Where the words lead that are written as `host:path`."""
    for word in words:
        if not WITH_SCHEME.match(word) and (remote := _REMOTE_FILE.match(word)) and (is_run or '.' in remote[1]):
            yield from addresses_of_destination(remote[1])


def addresses_in_settings(text: str, *, is_run: bool) -> Iterator[Address]:
    """Where the settings lead that a client is given, such as `HostName=prod` and `https_proxy=proxy`."""
    for hosts in _HOST_SETTING.findall(text):
        yield from _of_hosts(hosts, is_run=is_run)


def addresses_in_git_arguments(words: list[str], *, is_run: bool) -> Iterator[Address]:
    """Where the repositories are that are written as `host:path`."""
    operands = [
        word
        for before, word in zip(['', *words], words, strict=False)
        if not word.startswith('-') and before not in GIT_VALUE_OPTIONS
    ]
    if operands and operands[0] in GIT_NETWORK_COMMANDS:
        repositories = operands[1:2] if operands[0] in GIT_TRANSFERS else operands[1:]
        yield from addresses_of_remote_files(repositories, is_run=is_run)


def _split_option(client: Client, word: str) -> tuple[str | None, str | None]:
    """The option in a word that takes a value, if any, and that value if the word holds it too."""
    if word.startswith('--'):
        option, equals, value = word.partition('=')
        return None if word in LONG_FLAGS else option, value if equals else None
    for end, letter in enumerate(word, start=1):
        if letter in client.attached_options:
            return f'-{letter}', word[end:]
        if letter in client.value_options:
            return f'-{letter}', word[end:] or None
    return None, None


def _is_among(option: str | None, options: tuple[str, ...]) -> bool:
    """Whether an option is one of `options`, or the start of one, which most programs take for all of it."""
    return option is not None and any(known.startswith(option) for known in options)


def _of_hosts(hosts: str, *, is_run: bool) -> Iterator[Address]:
    for host in hosts.split(','):
        if is_run and WITH_SCHEME.match(host):
            yield from addresses_of(host)
        elif _may_be_bare_host(host) and not _SOCKET_PATH.match(host) and (is_run or may_be_public_host(host)):
            yield from addresses_of_destination(host)


def _may_be_bare_host(word: str) -> bool:
    return bool(word) and word not in _SAME_HOST and not WITH_SCHEME.match(word)
