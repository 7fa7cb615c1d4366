"""Times runs by the CPU that they take. The differences are small, so contenders alternate at every run."""

import asyncio
import random
import statistics
import time
from collections.abc import Mapping

from benchmarks.agent_runs.scenarios import Run


def take_turns(contenders: Mapping[str, Run], seconds: float) -> dict[str, float]:
    """The median CPU seconds of each contender's run, over about `seconds` and at least three runs."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    order = random.Random(0)

    async def sample() -> None:
        for run in contenders.values():
            await run()  # Imports and lazy compilation are measured apart.
        end = time.process_time() + seconds
        while time.process_time() < end or min(map(len, samples.values())) < 3:
            # In a fixed order, garbage collection would keep falling on the same contender.
            for name in order.sample(list(contenders), len(contenders)):
                start = time.process_time()
                await contenders[name]()
                samples[name].append(time.process_time() - start)

    asyncio.run(sample())
    return {name: statistics.median(taken) for name, taken in samples.items()}
