"""Reads a model's stream so that a verdict on a sentence need not wait for the next chunk."""

import enum
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from typing import Final, Literal, TypeAlias, TypeVar

from handrail.chain.background import Background
from handrail.chain.iterators import close_iterator
from handrail.chain.sentence_checks import SentenceJudge
from handrail.chain.sync_and_async import ON_LOOP

T = TypeVar('T')


class _Signal(enum.Enum):
    VERDICT_IN = enum.auto()
    SOURCE_ENDED = enum.auto()


VERDICT_IN: Final = _Signal.VERDICT_IN
VerdictIn: TypeAlias = Literal[_Signal.VERDICT_IN]


async def with_verdicts(
    source: AsyncIterable[T],
    judge: SentenceJudge,
    at_end: Callable[[], None],
    is_last: Callable[[T], bool] | None = None,
) -> AsyncGenerator[T | VerdictIn, None]:
    """The items of `source`, and `VERDICT_IN` whenever a check has ended. Closing this closes the source.

    At the source's end, or before an item that `is_last`, it calls `at_end` and waits for the checks that are left.
    One task reads the source from start to end, since its generators may hold context variables.
    """
    import anyio

    send, receive = anyio.create_memory_object_stream[tuple[T, anyio.Event] | _Signal](float('inf'))

    async def read() -> None:
        items = aiter(source)
        try:
            async for item in items:
                send.send_nowait((item, taken := anyio.Event()))
                await taken.wait()
        finally:
            with anyio.CancelScope(shield=True):
                await close_iterator(items)

    judge.on_verdict = lambda: send.send_nowait(VERDICT_IN)
    reader = Background(read, ON_LOOP, then=lambda: send.send_nowait(_Signal.SOURCE_ENDED))
    last: tuple[T, anyio.Event] | _Signal | None = None
    try:
        async for entry in receive:
            if entry is VERDICT_IN:
                yield entry
            elif isinstance(entry, _Signal) or (is_last is not None and is_last(entry[0])):
                last = entry
                if isinstance(entry, _Signal):
                    reader.result()
                at_end()
            else:
                yield entry[0]
                entry[1].set()
            if last is not None and not (judge.is_busy or receive.statistics().current_buffer_used):
                if isinstance(last, _Signal):
                    break
                yield last[0]
                last[1].set()
                last = None
    except BaseException:
        judge.cancel()  # The stream broke off, or its reader left.
        raise
    finally:
        judge.on_verdict = None
        reader.cancel()
        with send, receive, anyio.CancelScope(shield=True):
            await reader.wait()
