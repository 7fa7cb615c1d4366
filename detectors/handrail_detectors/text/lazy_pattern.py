"""Regular expressions that are compiled on first use. Most are never needed, and would only slow the import."""

import re
from typing import Any, AnyStr, cast


def lazy_pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Stand in for `re.compile`. Call the result's methods, as the functions of `re` do not take it."""
    return cast('re.Pattern[AnyStr]', _LazyPattern(source, flags))


class _LazyPattern:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        if name.startswith('_'):  # As `copy` and `pickle` ask of an object that is not yet filled in.
            raise AttributeError(name)
        member = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, member)  # Later uses find it without coming here.
        return member
