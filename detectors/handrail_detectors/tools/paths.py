"""Keeping a tool's paths inside one folder."""

import os
from collections.abc import Callable, Sequence
from typing import Final

from handrail.calls import ToolCallInfo
from handrail.errors import PolicyError
from handrail.verdicts import ALLOW, GuardrailResult, stock_block
from handrail_detectors.options import strings_in

_MAX_LENGTH: Final = 4096  # Linux opens no longer path.


def paths_within(
    root: str | os.PathLike[str], *, args: Sequence[str] = ('path',), deny: Sequence[str] = ()
) -> Callable[[ToolCallInfo], GuardrailResult]:
    """Block a tool call unless each named argument is a path, or a list of paths, inside `root`.

    `..`, `~` and symbolic links are resolved, and a relative path starts from `root`. `deny` takes gitignore
    patterns for paths inside it that are blocked too.
    """
    if not isinstance(root, str | os.PathLike) or not os.fspath(root) or '\0' in os.fspath(root):
        raise PolicyError('paths_within: `root` must be the path of a folder.')
    return _PathsWithin(
        os.path.join(os.getcwd(), os.path.expanduser(root)),
        strings_in(args, 'paths_within', 'args'),
        strings_in(deny, 'paths_within', 'deny', may_be_empty=True),
    )


class _PathsWithin:
    __name__ = 'paths_within'
    does_io = True
    stages = ('tool_call',)

    def __init__(self, root: str, args: tuple[str, ...], deny: tuple[str, ...]) -> None:
        self._root = root
        self._prefix = _as_prefix(os.path.realpath(root))
        self._args = args
        self._denied = None
        if deny:
            from handrail_detectors.tools.denied_paths import DeniedPaths  # pathspec is slow to import.

            self._denied = DeniedPaths(deny, root)

    def __call__(self, call: ToolCallInfo) -> GuardrailResult:
        for name in self._args:
            given = call.args.get(name)
            if given is None:
                return stock_block(f'Blocked: the call must give a path in {name!r}.')
            for path in given if isinstance(given, list | tuple | set | frozenset) else [given]:
                if (readings := self._readings_inside(path)) is None:
                    return stock_block(f'Blocked: {name!r} must be a path inside the permitted folder.')
                if self._is_denied(readings):
                    return stock_block(f'Blocked: the path in {name!r} is one that this tool may not use.')
        return ALLOW

    def _readings_inside(self, given: object) -> dict[str, str] | None:
        """Each path that a tool might open, with where it leads. `None` unless all lead inside the root."""
        if not isinstance(given, str | bytes | os.PathLike):
            return None
        path = os.fsdecode(given)
        # Many libraries open a URL wherever they take a path.
        if len(path) > _MAX_LENGTH or '\0' in path or '://' in path or path.lstrip()[:6].lower() == 'file:/':
            return None
        try:
            readings = {reading: _resolve(reading) for reading in self._readings(path)}
        except (OSError, ValueError):  # A loop of links, a folder closed to us, or a name that cannot exist.
            return None
        return readings if all(_as_prefix(real).startswith(self._prefix) for real in readings.values()) else None

    def _is_denied(self, readings: dict[str, str]) -> bool:
        """Whether a pattern matches where a path leads, or its own name: `.env` may be a link to any other."""
        if self._denied is None:
            return False
        for reading, real in readings.items():
            for path in {_as_prefix(real), _as_prefix(os.path.normpath(reading))}:
                for root in {self._prefix, _as_prefix(os.path.normpath(self._root))}:
                    if path.startswith(root) and self._denied.includes(path[len(root) :], is_file=os.path.isfile(real)):
                        return True
        return False

    def _readings(self, path: str) -> set[str]:
        """List the paths that a tool might open: it may trim spaces, expand `~`, or cancel `..` before links."""
        spellings = {path, path.strip()}
        if '~' in path:
            spellings |= set(map(os.path.expanduser, spellings))
        readings = {os.path.join(self._root, spelling) for spelling in spellings}
        return readings | set(map(os.path.normpath, readings)) if '..' in path else readings


def _resolve(path: str) -> str:
    try:
        return os.path.realpath(path, strict=True)  # The lenient form stops following links after any error.
    except (FileNotFoundError, NotADirectoryError):
        return os.path.realpath(path)


def _as_prefix(path: str) -> str:
    """End a path with a separator, so that /srv/data-old is not inside /srv/data."""
    return os.path.normcase(path).rstrip(os.sep) + os.sep
