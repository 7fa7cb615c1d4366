"""Overlap a verdict with other work, and cancel the work on a block."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager


@asynccontextmanager
async def overlap(judge: Callable[[], Awaitable[None]]) -> AsyncIterator[Callable[[], Awaitable[object]]]:
    """Run `judge` beside the body. Errors come out as they are, never in a group, and the judge's comes first."""
    import anyio

    passed = anyio.Event()
    refusal: Exception | None = None
    failure: BaseException | None = None

    async def watch() -> None:
        nonlocal refusal
        try:
            await judge()
        except Exception as error:
            refusal = error
            group.cancel_scope.cancel()
        else:
            passed.set()

    async with anyio.create_task_group() as group:
        group.start_soon(watch)
        try:
            yield passed.wait
        except Exception as error:
            failure = error  # Still wait for the verdict: a blocked prompt must not stay in history.
        except GeneratorExit as error:
            failure = error
            group.cancel_scope.cancel()
    if problem := refusal or failure:
        raise problem
    if not passed.is_set():
        raise RuntimeError('The parallel input guards were cancelled before they reached a verdict.')
