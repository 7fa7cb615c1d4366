"""Timing helpers. Contenders take turns and each keeps its best round, so a busy machine slows all of them alike."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

_ROUND_SECONDS = 0.03


@dataclass(frozen=True)
class Options:
    data: Path | None = None
    """The folder that holds the public evaluation sets, if any."""
    quick: bool = False
    """Small inputs and few rounds: shows that a benchmark runs, and gives no figure worth quoting."""
    material: Path | None = None
    """The folder that holds clones of public repositories, if any."""


@dataclass(frozen=True)
class Row:
    case: str
    ours: str
    peers: str = ''
    result: str = ''
    """The figure that the target speaks of, such as a ratio."""
    target: str = ''
    met: bool | None = None


def race(
    contenders: Mapping[str, Callable[[], object]], *, rounds: int = 7, clock: Callable[[], float] = time.perf_counter
) -> dict[str, float]:
    """Seconds per call for each contender."""

    def timer(call: Callable[[], object]) -> Callable[[int], float]:
        def timed(count: int) -> float:
            start = clock()
            for _ in range(count):
                call()
            return (clock() - start) / count

        return timed

    return _best({name: timer(call) for name, call in contenders.items()}, rounds)


def race_async(
    contenders: Mapping[str, Callable[[], Awaitable[object]]],
    *,
    rounds: int = 7,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """`race` for coroutines, all on one event loop."""

    async def timed(call: Callable[[], Awaitable[object]], count: int) -> float:
        start = clock()
        for _ in range(count):
            await call()
        return (clock() - start) / count

    with asyncio.Runner() as runner:

        def timer(call: Callable[[], Awaitable[object]]) -> Callable[[int], float]:
            return lambda count: runner.run(timed(call, count))

        return _best({name: timer(call) for name, call in contenders.items()}, rounds)


def _best(timers: Mapping[str, Callable[[int], float]], rounds: int) -> dict[str, float]:
    for timed in timers.values():
        timed(1)  # Imports and lazy compilation are measured apart.
    counts = {name: max(1, int(_ROUND_SECONDS / timed(1))) for name, timed in timers.items()}
    results = [{name: timed(counts[name]) for name, timed in timers.items()} for _ in range(rounds)]
    return {name: min(result[name] for result in results) for name in timers}


def duration(seconds: float) -> str:
    for unit, scale in (('s', 1), ('ms', 1e3)):
        if abs(seconds) * scale >= 1:
            return f'{seconds * scale:.3g} {unit}'
    return f'{seconds * 1e6:.3g} µs'


def times(ratio: float) -> str:
    return f'{ratio:,.0f}×' if ratio >= 10 else f'{ratio:.2g}×'
