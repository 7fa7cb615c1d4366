"""The base of guards that call a user's function, and so must be called as it is."""

from collections.abc import Callable
from inspect import Parameter, Signature, isawaitable
from typing import Any

from handrail.guards import takes_context


class Delegating:
    """Takes `(value)` or `(ctx, value)`, as `function` does. Classes, unlike closures, can be pickled."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        names = ('ctx', 'value') if takes_context(function) else ('value',)
        self.__signature__ = Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in names])

    def __call__(self, *arguments: Any) -> Any:
        raise NotImplementedError


class Awaiting(Delegating):
    """Mixed in first for an async function, so that the core sees an async guard."""

    async def __call__(self, *arguments: Any) -> Any:
        returned = super().__call__(*arguments)
        return await returned if isawaitable(returned) else returned
