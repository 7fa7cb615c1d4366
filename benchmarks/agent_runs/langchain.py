"""A scenario under LangChain, on a chat model that is a stub. There is no checkpointer, and tracing is off."""

import os
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

import langchain.agents
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from benchmarks.agent_runs.scenarios import ARGUMENTS, TOOL, Run, Scenario
from handrail import Policy
from handrail_langchain import create_agent

_CALL = {'name': TOOL, 'args': ARGUMENTS, 'id': 'call'}


def runner(scenario: Scenario, policy: Policy | None, middleware: Sequence[Any] = ()) -> Run:
    async def lookup(order: int) -> Any:
        """Look up an order."""
        return scenario.result()

    os.environ['LANGSMITH_TRACING'] = os.environ['LANGSMITH_TRACING_V2'] = 'false'
    model, history = _InstantModel(scenario=scenario), list(_history(scenario))
    if policy is None:
        agent = langchain.agents.create_agent(model, [lookup], middleware=middleware)
    else:
        agent = create_agent(model, [lookup], policy=policy)

    async def run() -> object:
        given = {'messages': [*history, ('user', scenario.prompt())]}
        config = {'configurable': {'thread_id': scenario.conversation()}}
        if not scenario.is_streamed:
            return await agent.ainvoke(given, config)
        return [item async for item in agent.astream(given, config, stream_mode='messages')]

    return run


def _history(scenario: Scenario) -> Iterator[BaseMessage]:
    for turn in scenario.history:
        yield HumanMessage(turn.prompt)
        if turn.call_id:
            yield AIMessage('', tool_calls=[{**_CALL, 'id': turn.call_id}])
            yield ToolMessage(turn.result, tool_call_id=turn.call_id, name=TOOL)
        yield AIMessage(turn.answer)


class _InstantModel(BaseChatModel):
    """Calls the tool, and then answers."""

    scenario: Any

    def __repr__(self) -> str:
        return 'stub'  # LangChain writes it for each call, and the scenario may be large.

    @property
    def _llm_type(self) -> str:
        return 'stub'

    def bind_tools(self, tools: Sequence[Any], **settings: Any) -> Any:
        return self.bind(tools=[tool.name for tool in tools])

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        reply = AIMessage('', tool_calls=[_CALL]) if messages[-1].type == 'human' else AIMessage(self.scenario.answer)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return self._generate(messages)

    async def _astream(self, messages: list[BaseMessage], *_: Any, **__: Any) -> AsyncIterator[ChatGenerationChunk]:
        if messages[-1].type == 'human':
            yield ChatGenerationChunk(message=AIMessageChunk('', tool_calls=[_CALL]))
        else:
            for text in self.scenario.chunks():
                yield ChatGenerationChunk(message=AIMessageChunk(text))
