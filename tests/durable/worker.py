"""A worker process that a test can kill: `python -m tests.durable.worker ENGINE`. It logs what it does to files."""

import asyncio
import json
import os
import sys
from datetime import timedelta
from pathlib import Path

from pydantic_ai import Agent, DeferredToolRequests

from handrail import InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import JudgeAnswer, Pseudonymize, RedisStore, judge, require_approval
from handrail_pydantic_ai import Guardrails
from tests.conformance.support import LOOKUP, STAND_IN, TAINTED
from tests.durable.engines import model_on
from tests.provider import Call, Provider

CHAT = 'chat-1'


def log(name, entry):
    with Path(f'{name}.log').open('a') as file:
        print(json.dumps(entry), file=file)


def store():
    return RedisStore(os.environ['REDIS_URL'], key=os.environ['STORE_KEY'], timeout=30)


def script(request):
    log('model', len(request.tool_results))
    if not request.tool_results:
        return LOOKUP
    address = STAND_IN.search(request.tool_results[0])[0]
    return Call('send', {'to': address}) if len(request.tool_results) == 1 else f'Sent to {address}.'


async def ask(prompt):
    log('judge', 'asked')
    return JudgeAnswer(reasoning='', answer=False)


async def lookup(order: int) -> str:
    log('tools', ['lookup', order])
    if os.environ.get('HANG'):
        await asyncio.Event().wait()
    return TAINTED


async def send(to: str) -> str:
    log('tools', ['send', to])
    return 'Sent.'


def build_agent(durability):
    policy = Policy(
        Pseudonymize(reveal_to=['send'], store=store()),
        InputGuardrail(judge('Is it abusive?', ask=ask)),
        ToolGuardrail(require_approval(), tools=['send']),
        OutputGuardrail(judge('Is it rude?', ask=ask)),
        on_decision=lambda decision: log('audit', decision.to_dict()),
    )
    options = {'tools': [lookup, send], 'output_type': [str, DeferredToolRequests]}
    return Agent(model_on(Provider(script)), name='support', capabilities=[Guardrails(policy), durability], **options)


async def converse(agent, prompt, approval):
    paused = await agent.run(prompt, conversation_id=CHAT)
    results = paused.output.build_results(approve_all=await approval())
    return (await agent.run(message_history=paused.all_messages(), deferred_tool_results=results)).output


async def serve_temporal():
    from pydantic_ai.durable_exec.temporal import AgentPlugin, TemporalDurability
    from temporalio import workflow
    from temporalio.worker import Worker

    from tests.durable.engines import WORK
    from tests.durable.temporal_engine import connect
    from tests.durable.temporal_workflow import AnyWork

    config = {'start_to_close_timeout': timedelta(seconds=60), 'heartbeat_timeout': timedelta(seconds=8)}
    agent = build_agent(TemporalDurability(activity_config=config))

    async def approval():
        answers = asyncio.Queue()
        workflow.set_signal_handler('approval', answers.put_nowait)
        return await answers.get()

    WORK['support'] = lambda: converse(agent, 'Send the receipt.', approval)
    options = {'sticky_queue_schedule_to_start_timeout': timedelta(seconds=1), 'debug_mode': True}
    client, queue = await connect(os.environ['TEMPORAL_ADDRESS']), os.environ['WORKFLOW_ID']
    await Worker(client, task_queue=queue, workflows=[AnyWork], plugins=[AgentPlugin(agent)], **options).run()


async def serve_dbos():
    from dbos import DBOS, SetWorkflowID
    from pydantic_ai.durable_exec.dbos import DBOSDurability

    from tests.durable.dbos_engine import config_for

    agent = build_agent(DBOSDurability())

    @DBOS.workflow()
    async def support(prompt):
        return await converse(agent, prompt, lambda: DBOS.recv_async('approval', timeout_seconds=600))

    is_first = not Path('dbos.sqlite').exists()
    DBOS(config=config_for('dbos.sqlite'))
    DBOS.launch()  # It recovers the workflows of a worker that died.
    if is_first:
        with SetWorkflowID(os.environ['WORKFLOW_ID']):
            await DBOS.start_workflow_async(support, 'Send the receipt.')
    await asyncio.Event().wait()


if __name__ == '__main__':
    asyncio.run({'temporal': serve_temporal, 'dbos': serve_dbos}[sys.argv[1]]())
