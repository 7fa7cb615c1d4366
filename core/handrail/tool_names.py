"""How a policy's names and patterns pick out tools."""

import fnmatch
import functools
import re
from collections.abc import Iterable, Iterator, Set
from typing import Final, NamedTuple, final

_WILDCARD: Final = re.compile(r'[*?\[]')
_WORD_BREAK: Final = re.compile(r'[^\w*?]+|_+|(?<=[a-z0-9])(?=[A-Z])')


class Tool(NamedTuple):
    """A tool, by all its names."""

    name: str
    """What the model calls it."""
    former: frozenset[str] = frozenset()
    """What it was called before the SDK prefixed or renamed it."""
    unshared: frozenset[str] = frozenset()
    """The former names by which no other tool goes."""


@final
class ToolNames(Set[str]):
    """Tool names and shell-style patterns. `in` matches the patterns too."""

    __slots__ = ('_entries', '_patterns')

    def __init__(self, entries: Iterable[str] = ()) -> None:
        self._entries = frozenset(entries)
        patterns = [fnmatch.translate(entry) for entry in sorted(self._entries) if is_pattern(entry)]
        self._patterns = re.compile('|'.join(patterns)) if patterns else None

    def __contains__(self, name: object) -> bool:
        if name in self._entries:
            return True
        return self._patterns is not None and isinstance(name, str) and self._patterns.match(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __hash__(self) -> int:
        return hash(self._entries)

    def __repr__(self) -> str:
        return f'ToolNames({sorted(self._entries)})'

    def restricts(self, tool: Tool) -> bool:
        """Whether a list of tools to guard, hide or watch includes `tool`. Any of its names will do."""
        return tool.name in self or any(name in self for name in tool.former)

    def permits(self, tool: Tool) -> bool:
        """Whether a list of tools to trust includes `tool`.

        A server chooses its tools' former names, so it must not gain by imitating another's, or by fitting a pattern.
        """
        return tool.name in self or not self._entries.isdisjoint(tool.unshared)


def is_pattern(entry: str) -> bool:
    return _WILDCARD.search(entry) is not None


def is_near_miss(entry: str, name: str) -> bool:
    """Whether a policy's `entry` would match the tool `name` but for a prefix, its case or its separators."""
    if is_pattern(entry):
        return '[' not in entry and any(fnmatch.fnmatchcase(each, _endings(entry)[0]) for each in _endings(name))
    ours, theirs = _endings(entry, ''), _endings(name, '')
    return ours[0] in theirs or theirs[0] in ours


@functools.lru_cache(maxsize=4096)
def _endings(name: str, separator: str = '_') -> tuple[str, ...]:
    """The name's words in lower case: all of them, all but the first, and so on."""
    words = [word.lower() for word in _WORD_BREAK.split(name) if word] or [name]
    return tuple(separator.join(words[start:]) for start in range(len(words)))
