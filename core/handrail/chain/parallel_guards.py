"""Overlaps a verdict with other work, and cancels the work on a block."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

T = TypeVar('T')


async def overlap(judge: Callable[[], Awaitable[None]], work: Callable[[], Awaitable[T]]) -> T:
    """Run both, and wait for both. Errors come out as they are, never in a group, and the judge's comes first."""
    has_passed = False
    refusal: Exception | None = None
    failure: Exception | None = None

    async def watch() -> None:
        nonlocal has_passed, refusal
        try:
            await judge()
            has_passed = True
        except Exception as error:
            refusal = error
            group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(watch)
        try:
            result = await work()
        except Exception as error:
            failure = error  # Still wait for the verdict: a blocked prompt must not stay in history.
    if problem := refusal or failure:
        raise problem
    if not has_passed:
        raise RuntimeError('The parallel input guards were cancelled before they reached a verdict.')
    return result
