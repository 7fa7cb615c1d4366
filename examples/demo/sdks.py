"""The same agent under each SDK. Only the lines marked `Handrail` differ from an unguarded one.

Each function builds the agent, runs one prompt, answers any requests for approval, and returns the answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import agents
import pydantic_ai
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from langsmith import tracing_context
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from handrail import Policy
from handrail_langchain import create_agent
from handrail_openai_agents import GuardedRunner, protect
from handrail_pydantic_ai import Guardrails


@dataclass(frozen=True)
class Setup:
    """What an agent is made of, under any SDK."""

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


async def under_langchain(setup: Setup, prompt: str) -> str:
    client = setup.client
    agent = create_agent(  # Handrail's, in place of LangChain's
        ChatOpenAI(
            model=setup.model,
            api_key=client.api_key,
            root_async_client=client,
            async_client=client.chat.completions,
            use_responses_api=False,
        ),
        setup.tools,
        system_prompt=setup.instructions,
        checkpointer=InMemorySaver(),
        policy=setup.policy,  # Handrail
    )
    thread = {'configurable': {'thread_id': 'customer'}}
    with tracing_context(enabled=False):  # The environment could otherwise send traces to LangSmith.
        state = await agent.ainvoke({'messages': [('user', prompt)]}, thread, context=setup.deps)
        while pauses := state.get('__interrupt__'):
            answers = {}
            for pause in pauses:
                approvals = [setup.approves(call['name']) for call in pause.value['action_requests']]
                answers[pause.id] = {'decisions': [{'type': 'approve' if yes else 'reject'} for yes in approvals]}
            state = await agent.ainvoke(Command(resume=answers), thread, context=setup.deps)
    return state['messages'][-1].text


SDKS = {'Pydantic AI': under_pydantic_ai, 'OpenAI Agents SDK': under_openai_agents, 'LangChain': under_langchain}
