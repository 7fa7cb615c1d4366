"""Closes iterators of any kind, and turns a blocking one into an async one and back."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import suppress
from typing import TypeVar

from handrail.chain.sync_and_async import finish

T = TypeVar('T')


async def close_iterator(items: object) -> None:
    """Close an async iterator if it can be closed. Only generators are sure to have `aclose`."""
    if (close := getattr(items, 'aclose', None)) is not None:
        await close()


async def as_async(items: Iterator[T]) -> AsyncGenerator[T, None]:
    """A blocking iterator as an async one that never suspends. Closing the new one closes the old."""
    try:
        for item in items:
            yield item
    finally:
        if (close := getattr(items, 'close', None)) is not None:
            close()


def as_blocking(items: AsyncIterator[T]) -> Iterator[T]:
    """Iterate, with no event loop, over an async iterator that never suspends. Closing the new one closes the old."""

    async def next_item() -> T:
        return await anext(items)

    try:
        with suppress(StopAsyncIteration):
            while True:
                yield finish(next_item())
    finally:
        finish(close_iterator(items))
