import asyncio
import os
import uuid

from pydantic_ai import Agent, ModelResponse, TextPart
from pydantic_ai.durable_exec.temporal import AgentPlugin, PydanticAIPlugin, TemporalDurability
from pydantic_ai.models.function import FunctionModel
from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import Worker

from handrail_pydantic_ai import Guardrails
from tests.installation.jobs import POLICY, PROMPT, REDACTED

echo = FunctionModel(lambda messages, info: ModelResponse([TextPart(messages[0].parts[0].content)]))
agent = Agent(echo, name='echo', capabilities=[Guardrails(POLICY), TemporalDurability()])


@workflow.defn(sandboxed=False)
class Answer:
    @workflow.run
    async def run(self, prompt: str) -> str:
        return (await agent.run(prompt)).output


async def main():
    client, name = await Client.connect(os.environ['TEMPORAL_ADDRESS'], plugins=[PydanticAIPlugin()]), uuid.uuid4().hex
    async with Worker(client, task_queue=name, workflows=[Answer], plugins=[AgentPlugin(agent)], debug_mode=True):
        assert await client.execute_workflow(Answer.run, PROMPT, id=name, task_queue=name) == REDACTED


asyncio.run(main())
