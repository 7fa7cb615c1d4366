"""The same agent under each SDK. Only the lines marked `Handrail` differ from an unguarded one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import agents
import pydantic_ai
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from handrail import Policy
from handrail_openai_agents import GuardedRunner, protect
from handrail_pydantic_ai import Guardrails


@dataclass(frozen=True)
class Setup:
    client: AsyncOpenAI
    model: str
    policy: Policy
    instructions: str
    deps: Any
    tools: list[Callable[..., Any]]
    approves: Callable[[str], bool]
    """Asks a person about a call of the named tool."""


async def under_pydantic_ai(setup: Setup, prompt: str) -> str:
    agent = pydantic_ai.Agent(
        OpenAIChatModel(setup.model, provider=OpenAIProvider(openai_client=setup.client)),
        instructions=setup.instructions,
        deps_type=type(setup.deps),
        tools=setup.tools,
        output_type=[str, pydantic_ai.DeferredToolRequests],
        capabilities=[Guardrails(setup.policy)],  # Handrail
    )
    result = await agent.run(prompt, deps=setup.deps)
    while isinstance(result.output, pydantic_ai.DeferredToolRequests):
        approvals = {call.tool_call_id: setup.approves(call.tool_name) for call in result.output.approvals}
        answers = pydantic_ai.DeferredToolResults(approvals=approvals)
        result = await agent.run(message_history=result.all_messages(), deferred_tool_results=answers, deps=setup.deps)
    return result.output


async def under_openai_agents(setup: Setup, prompt: str) -> str:
    agents.set_trace_processors([])  # The SDK would otherwise send traces to OpenAI.
    agent = agents.Agent(
        name='assistant',
        model=agents.OpenAIChatCompletionsModel(setup.model, setup.client),
        instructions=setup.instructions,
        tools=[agents.function_tool(tool) for tool in setup.tools],
    )
    agent = protect(agent, setup.policy)  # Handrail
    result = await GuardedRunner.run(agent, prompt, context=setup.deps)  # Handrail
    while result.interruptions:
        state = result.to_state()
        for call in result.interruptions:
            (state.approve if setup.approves(call.name) else state.reject)(call)
        result = await GuardedRunner.run(agent, state)  # Handrail
    return result.final_output


SDKS = {'Pydantic AI': under_pydantic_ai, 'OpenAI Agents SDK': under_openai_agents}
