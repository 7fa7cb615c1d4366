"""Lets LangChain's sync methods share the async code. Under `sync=True`, that never suspends."""

from collections.abc import Awaitable, Callable
from typing import Any


def awaitable(function: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    async def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    return call
