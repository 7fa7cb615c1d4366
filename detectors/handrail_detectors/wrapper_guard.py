"""The base of guards that wrap a user's function, and take the same arguments as it does."""

from collections.abc import Callable
from inspect import Parameter, Signature, isawaitable
from typing import Any

from handrail.errors import PolicyError
from handrail.guards import takes_context
from handrail.protocols import BySentence


class Delegating:
    """A guard that takes `(value)` or `(ctx, value)`, as `function` does. It is a class so that it pickles."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if isinstance(function, BySentence):
            raise PolicyError('Inside another wrapper, by_sentence cannot stream. Put it outermost.')
        self._function = function
        self.does_io = getattr(function, 'does_io', False)
        names = ('ctx', 'value') if takes_context(function) else ('value',)
        self.__signature__ = Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in names])

    def __call__(self, *arguments: Any) -> Any:
        raise NotImplementedError


class Awaiting(Delegating):
    """Makes a wrapper async, so that the core sees an async guard. List it first among the bases."""

    async def __call__(self, *arguments: Any) -> Any:
        returned = super().__call__(*arguments)
        return await returned if isawaitable(returned) else returned
