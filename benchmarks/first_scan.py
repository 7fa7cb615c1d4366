"""Prints the longest wait of a ticking task during a process's first scan, and how long that scan takes.

Run as `python -m benchmarks.first_scan ROUTE`. Each SDK has one unguarded run first, which pays for its own start-up.
"""

import asyncio
import gc
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeAlias

from handrail import InputGuardrail, OutputGuardrail, Policy
from handrail_detectors import Pseudonymize, redact_personal_data, redact_secrets

Work: TypeAlias = Callable[[], Awaitable[object]]

_TICK = 0.001
_TEXT = (
    'Write to kim%40example.com or call\u00a0010-1234-5678 about card 4111 1111 1111 1111.\n'
    '{"password": "hunter42x", "phone": 4155550132, "dob": "1990-03-15"}\n\nid,phone\n1,4155550132\n'
)
_DETECTORS = [redact_secrets, redact_personal_data]
_POLICY = Policy(InputGuardrail(_DETECTORS), OutputGuardrail(_DETECTORS))


async def _chunks(*_: object) -> AsyncIterator[str]:
    for start in range(0, len(_TEXT), 4):
        await asyncio.sleep(0)
        yield _TEXT[start : start + 4]


async def _drain(source: AsyncIterator[Any]) -> None:
    async for _ in source:
        pass


async def _check() -> Work:
    return lambda: _POLICY.check('input', _TEXT)


async def _stream() -> Work:
    return lambda: _drain(_POLICY.stream(_chunks()))


async def _stand_ins() -> Work:
    policy = Policy(Pseudonymize(without=['person_name', 'street_address']))
    return lambda: policy.check('input', _TEXT)


async def _pydantic_ai() -> Work:
    from pydantic_ai import Agent
    from pydantic_ai.models.function import FunctionModel

    from handrail_pydantic_ai import Guardrails

    async def run(agent: Agent[None, str]) -> None:
        async with agent.run_stream(_TEXT) as result:
            await _drain(result.stream_text(delta=True, debounce_by=None))

    model = FunctionModel(stream_function=_chunks)
    await run(Agent(model))
    guarded = Agent(model, capabilities=[Guardrails(_POLICY)])
    return lambda: run(guarded)


async def _openai_agents() -> Work:
    from benchmarks.agent_runs.openai_agents import runner
    from benchmarks.agent_runs.scenarios import Scenario

    scenario = Scenario('streamed', _TEXT, is_streamed=True)
    await runner(scenario, None)()
    return runner(scenario, _POLICY)


ROUTES = {
    'policy.check': _check,
    'policy.stream': _stream,
    'Pseudonymize': _stand_ins,
    'Pydantic AI, streamed': _pydantic_ai,
    'OpenAI Agents SDK, streamed': _openai_agents,
}


async def _measure(route: str) -> None:
    work = await ROUTES[route]()
    gc.collect()
    gc.freeze()  # A full collection over an SDK's modules stops every thread, whoever sets it off.
    task = asyncio.ensure_future(work())
    longest, start = 0.0, (last := time.perf_counter())
    while not task.done():
        await asyncio.sleep(_TICK)
        longest, last = max(longest, (now := time.perf_counter()) - last - _TICK), now
    task.result()
    print(longest, last - start)


if __name__ == '__main__':
    asyncio.run(_measure(sys.argv[1]))
