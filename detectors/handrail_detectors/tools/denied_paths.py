"""Matches paths against gitignore patterns, for the `deny` option of `paths_within`."""

import os
import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate
from typing import Final

from pathspec import GitIgnoreSpec

from handrail.errors import PolicyError

# Gitignore takes each of these for part of a name. A backslash before the sign says that it is.
_SLIPS: Final = {
    r'(?<!\\)[,{]': 'holds a comma or a brace. Give each pattern an item of its own',
    r'(?<!\\)#': 'holds a comment. In YAML, put a space before the #',
    r'\\\w|//': 'must separate folders with one /',
    r'^ ': 'starts with a space',
}


class DeniedPaths:
    """Gitignore patterns for the paths below `root`."""

    def __init__(self, patterns: Sequence[str], root: str) -> None:
        for pattern in patterns:
            if problem := _problem_with(pattern, root):
                raise PolicyError(f'paths_within: the `deny` pattern {pattern!r} {problem}.')
        self._as_written = _spec_of(patterns)
        # The file system may take `.ENV` for `.env`, and a Korean name in either of its Unicode forms.
        self._folded = _spec_of([_folded(pattern) for pattern in patterns])

    def includes(self, relative: str, *, is_file: bool) -> bool:
        """Whether a path, or a folder above it, is denied. As in git, `!` lifts nothing inside such a folder."""
        paths = list(accumulate(f'{part}/' for part in relative.split(os.sep) if part))
        if paths:  # What does not exist yet may become a file or a folder.
            paths[-1:] = [paths[-1][:-1]] if is_file else [paths[-1][:-1], paths[-1]]
        return any(self._as_written.match_file(path) or self._folded.match_file(_folded(path)) for path in paths)


def _spec_of(patterns: Sequence[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns, backend='simple')  # The others cannot be pickled or shared by threads.


def _folded(text: str) -> str:
    return unicodedata.normalize('NFC', text).casefold()


def _problem_with(pattern: str, root: str) -> str | None:
    """Why a pattern would not deny what its writer meant, if it would not."""
    path = pattern.removeprefix('!')
    if _starts_above(path, root) or {'.', '..'} & set(path.split('/')):
        return "must be relative to `root`, as in '.env' or '/config/*.key'"
    if slip := next((problem for sign, problem in _SLIPS.items() if re.search(sign, path)), None):
        return slip
    try:
        matches_nothing = not path.isprintable() or all(each.include is None for each in _spec_of([pattern]).patterns)
    except ValueError:
        matches_nothing = True
    return 'matches nothing in gitignore syntax, or holds an invisible character' if matches_nothing else None


def _starts_above(path: str, root: str) -> bool:
    """Whether a path starts from the home folder, or repeats the root's path or its name."""
    name = os.path.basename(os.path.normpath(root))
    repeats_name = path.lstrip('/').startswith(f'{name}/') and not os.path.isdir(os.path.join(root, name))
    return repeats_name or path.startswith('~/') or (bool(name) and path.startswith(os.path.join(root, '')))
