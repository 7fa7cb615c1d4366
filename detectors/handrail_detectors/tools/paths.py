"""Keeping a tool's paths inside one folder."""

import os
from collections.abc import Callable, Sequence
from typing import Final

from handrail.calls import ToolCallInfo
from handrail.errors import PolicyError
from handrail.verdicts import ALLOW, GuardrailResult
from handrail_detectors.options import strings_in

_MAX_LENGTH: Final = 4096  # Linux opens no longer path.


def paths_within(
    root: str | os.PathLike[str], *, args: Sequence[str] = ('path',)
) -> Callable[[ToolCallInfo], GuardrailResult]:
    """Block a tool call unless each named argument is a path, or a list of paths, inside `root`.

    `..`, `~` and symbolic links are resolved, and a relative path starts from `root`.
    """
    if not isinstance(root, str | os.PathLike) or not os.fspath(root) or '\0' in os.fspath(root):
        raise PolicyError('paths_within: `root` must be the path of a folder.')
    return _PathsWithin(os.path.join(os.getcwd(), os.path.expanduser(root)), strings_in(args, 'paths_within', 'args'))


class _PathsWithin:
    __name__ = 'paths_within'
    stages = ('tool_call',)

    def __init__(self, root: str, args: tuple[str, ...]) -> None:
        self._root = root
        self._prefix = _as_prefix(os.path.realpath(root))
        self._args = args

    def __call__(self, call: ToolCallInfo) -> GuardrailResult:
        for name in self._args:
            given = call.args.get(name)
            if given is None:
                return GuardrailResult.block(f'Blocked: the call must give a path in {name!r}.')
            if not all(map(self._is_inside, given if isinstance(given, list | tuple | set | frozenset) else [given])):
                return GuardrailResult.block(f'Blocked: {name!r} must be a path inside the permitted folder.')
        return ALLOW

    def _is_inside(self, given: object) -> bool:
        if not isinstance(given, str | bytes | os.PathLike):
            return False
        path = os.fsdecode(given)
        # Many libraries open a URL wherever they take a path.
        if len(path) > _MAX_LENGTH or '\0' in path or '://' in path or path.lstrip()[:6].lower() == 'file:/':
            return False
        try:
            return all(_as_prefix(_resolve(reading)).startswith(self._prefix) for reading in self._readings(path))
        except (OSError, ValueError):  # A loop of links, a folder closed to us, or a name that cannot exist.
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
