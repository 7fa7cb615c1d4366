"""What guards add to a run in a DBOS or Temporal workflow, beside the harness. It needs `temporal` on PATH."""

import asyncio
import os
import random
import re
import shutil
import statistics
import tempfile
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

from dbos import DBOS, SetWorkflowID
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.durable_exec.dbos import DBOSDurability
from pydantic_ai.durable_exec.temporal import AgentPlugin, PydanticAIPlugin, TemporalDurability
from pydantic_ai.models.function import FunctionModel
from pydantic_ai_harness import guardrails as harness
from temporalio import workflow
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import Worker

from benchmarks.measure import Options, Row, duration, times
from handrail import GuardrailResult, InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail_pydantic_ai import Guardrails

TEXT = 'Write to ada@example.com about the order.'
EMAIL = re.compile(r'\S+@\S+')
AGENTS: dict[str, Agent[None, str]] = {}


def run(options: Options) -> Iterator[Row]:
    rounds = 2 if options.quick else 60
    for engine, measure in (('DBOS on SQLite', _on_dbos), ('Temporal', _on_temporal)):
        seconds, units = asyncio.run(measure(rounds))
        added = {name: taken - seconds['bare'] for name, taken in seconds.items()}
        peers = f'harness {duration(added["harness"])}, {units["harness"]} units'
        peers += f'; unguarded run {duration(seconds["bare"])}, {units["bare"]} units'
        for name, case in (('pure', 'guards with no I/O'), ('async', 'async guards')):
            ratio, ours = added[name] / added['harness'], f'{duration(added[name])}, {units[name]} units'
            target = ('at most 0.1×', ratio <= 0.1) if name == 'pure' else ('', None)
            yield Row(f'{engine}, {case}', ours, peers, times(ratio), *target)


def _contenders() -> dict[str, list[Any]]:
    """The same redaction of the prompt, the result and the answer. Under Temporal, the harness hangs on `allow`."""

    def redactor(replace: Callable[[str], Any]) -> Callable[[Any], Any]:
        return lambda value: replace(EMAIL.sub('[email]', getattr(value, 'result', value)))

    async def with_io(value: Any) -> Any:
        return ours(value)

    def policy(guard: Callable[[Any], Any]) -> Policy:
        return Policy(InputGuardrail(guard), ToolGuardrail(result_guard=guard), OutputGuardrail(guard))

    ours, theirs = redactor(GuardrailResult.replace), redactor(harness.GuardrailResult.replace)
    return {
        'bare': [],
        'pure': [Guardrails(policy(ours))],
        'async': [Guardrails(policy(with_io))],
        'harness': [
            harness.InputGuardrail(guard=theirs, id='input'),
            harness.ToolGuardrail(result_guard=theirs, id='tools'),
            harness.OutputGuardrail(guard=theirs, id='output'),
        ],
    }


def _build_agents(durability: Callable[[], Any]) -> None:
    async def reply(messages: list[Any], info: Any) -> ModelResponse:
        return ModelResponse([ToolCallPart('lookup', {'order': 7}) if len(messages) == 1 else TextPart(TEXT)])

    @DBOS.step()
    async def lookup(order: int) -> str:
        return TEXT

    for name, guards in _contenders().items():
        AGENTS[name] = Agent(FunctionModel(reply), name=name, tools=[lookup], capabilities=[*guards, durability()])


async def _answer(name: str) -> str:
    return (await AGENTS[name].run(TEXT)).output


async def _take_turns(
    execute: Callable[[str, str], Awaitable[object]], count: Callable[[str], Awaitable[int]], rounds: int
) -> tuple[Mapping[str, float], Mapping[str, int]]:
    """Each agent's median seconds for a workflow, and how many activities or steps that has."""
    samples: dict[str, list[float]] = {name: [] for name in AGENTS}
    units, order = {}, random.Random(0)
    for name in AGENTS:
        await execute(name, first := uuid.uuid4().hex)
        units[name] = await count(first)
    for _ in range(rounds):
        for name in order.sample(list(AGENTS), len(AGENTS)):
            start = time.perf_counter()
            await execute(name, uuid.uuid4().hex)
            samples[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken) for name, taken in samples.items()}, units


async def _on_dbos(rounds: int) -> tuple[Mapping[str, float], Mapping[str, int]]:
    async def execute(name: str, workflow_id: str) -> object:
        with SetWorkflowID(workflow_id):
            return await answer(name)

    async def count(workflow_id: str) -> int:
        return len(await DBOS.list_workflow_steps_async(workflow_id))

    _build_agents(DBOSDurability)
    answer = DBOS.workflow()(_answer)
    with tempfile.TemporaryDirectory() as folder:
        DBOS(config={'name': 'bench', 'system_database_url': f'sqlite:///{folder}/bench.sqlite', 'log_level': 'ERROR'})
        DBOS.launch()
        try:
            return await _take_turns(execute, count, rounds)
        finally:
            DBOS.destroy(destroy_registry=True)


@workflow.defn(sandboxed=False)
class Answer:
    @workflow.run
    async def run(self, name: str) -> str:
        return await _answer(name)


async def _on_temporal(rounds: int) -> tuple[Mapping[str, float], Mapping[str, int]]:
    def execute(name: str, workflow_id: str) -> Awaitable[object]:
        return server.client.execute_workflow(Answer.run, name, id=workflow_id, task_queue='bench')

    async def count(workflow_id: str) -> int:
        history = await server.client.get_workflow_handle(workflow_id).fetch_history()
        return sum(event.HasField('activity_task_scheduled_event_attributes') for event in history.events)

    _build_agents(TemporalDurability)
    if (program := shutil.which('temporal')) is None:
        raise SystemExit('The durable benchmark needs the Temporal CLI on PATH.')
    os.environ['TEMPORAL_VERSION_CHECK_DISABLED'] = 'true'
    server = await WorkflowEnvironment.start_local(dev_server_existing_path=program, plugins=[PydanticAIPlugin()])
    plugins = [AgentPlugin(agent) for agent in AGENTS.values()]
    async with server, Worker(server.client, task_queue='bench', workflows=[Answer], plugins=plugins):
        return await _take_turns(execute, count, rounds)
