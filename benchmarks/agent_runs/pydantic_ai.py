"""A scenario under Pydantic AI, on a model that is a function."""

import json
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from pydantic_ai import (
    Agent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, FunctionModel

from benchmarks.agent_runs.scenarios import ARGUMENTS, TOOL, Run, Scenario
from handrail import Policy
from handrail_pydantic_ai import Guardrails


def runner(scenario: Scenario, policy: Policy | None, capabilities: Sequence[Any] = ()) -> Run:
    def is_first(messages: list[ModelMessage]) -> bool:
        return isinstance(messages[-1].parts[-1], UserPromptPart)

    async def reply(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        return ModelResponse([ToolCallPart(TOOL, arguments) if is_first(messages) else TextPart(scenario.answer)])

    async def stream(messages: list[ModelMessage], info: AgentInfo) -> AsyncIterator[Any]:
        for chunk in [{0: DeltaToolCall(TOOL, arguments)}] if is_first(messages) else chunks:
            yield chunk

    async def lookup(order: int) -> Any:
        return scenario.result()

    async def read(ctx: object, events: Any) -> None:
        async for _ in events:
            pass

    arguments, chunks, history = json.dumps(ARGUMENTS), scenario.chunks(), list(_history(scenario))
    capabilities = capabilities if policy is None else [Guardrails(policy)]
    agent = Agent(FunctionModel(reply, stream_function=stream), name='shop', tools=[lookup], capabilities=capabilities)
    options = {'message_history': history, 'event_stream_handler': read if scenario.is_streamed else None}
    return lambda: agent.run(scenario.prompt(), conversation_id=scenario.conversation(), **options)


def _history(scenario: Scenario) -> Iterator[ModelMessage]:
    for turn in scenario.history:
        yield ModelRequest([UserPromptPart(turn.prompt)])
        if turn.call_id:
            yield ModelResponse([ToolCallPart(TOOL, ARGUMENTS, turn.call_id)])
            yield ModelRequest([ToolReturnPart(TOOL, turn.result, turn.call_id)])
        yield ModelResponse([TextPart(turn.answer)])
