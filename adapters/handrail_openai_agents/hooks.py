"""Run hooks: they keep the transcript, raise a block once its usage is counted, and stop what is not protected."""

from typing import Any

from agents import Agent, AgentHookContext, ModelResponse, RunContextWrapper, RunHooks, Tool
from agents.lifecycle import RunHooksBase

from handrail_openai_agents.endings import ToolEnding
from handrail_openai_agents.recording import mute_tool_span
from handrail_openai_agents.scope import CURRENT, Scope
from handrail_openai_agents.tools import settle_unreadable

_NO_HOOKS = RunHooks[Any]()


def _scope() -> Scope:
    scope = CURRENT.get()
    assert scope is not None, 'These hooks are given only to a guarded run.'
    return scope


class GuardHooks(RunHooksBase[Any, Agent[Any]]):
    """Calls the application's hooks too."""

    def __init__(self, theirs: RunHooks[Any] | None) -> None:
        if theirs is not None and not isinstance(theirs, RunHooksBase):
            raise TypeError(f'Run hooks must be instances of RunHooks. Received {type(theirs).__name__}.')
        self._theirs = _NO_HOOKS if theirs is None else theirs

    async def on_agent_start(self, context: AgentHookContext[Any], agent: Agent[Any]) -> None:
        _scope().refuse_unprotected(agent)
        await self._theirs.on_agent_start(context, agent)

    async def on_llm_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        scope = _scope()
        scope.instructions, scope.answer_is_judged = system_prompt, False  # An input filter may have changed them.
        if scope.pending:
            scope.transcript.add(scope.pending)
            scope.pending = []
        await self._theirs.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        scope = _scope()
        scope.awaits_model, scope.response = False, response.output
        scope.calls.clear()
        scope.transcript.add(response.output)
        await self._theirs.on_llm_end(context, agent, response)
        if scope.failure is not None:
            raise scope.stop()
        if scope.tools:
            await settle_unreadable(scope, context)

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool) -> None:
        scope = _scope()
        scope.refuse_unprotected(agent)
        if isinstance(ending := agent.tool_use_behavior, ToolEnding) and ending.chooses_late:
            mute_tool_span()
        await self._theirs.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object) -> None:
        _scope().transcript.add_result(getattr(context, 'tool_call_id', ''), result, tool.name)
        await self._theirs.on_tool_end(context, agent, tool, result)

    async def on_handoff(self, context: RunContextWrapper[Any], from_agent: Agent[Any], to_agent: Agent[Any]) -> None:
        _scope().feedback.clear()
        await self._theirs.on_handoff(context, from_agent, to_agent)

    async def on_agent_end(self, context: AgentHookContext[Any], agent: Agent[Any], output: Any) -> None:
        scope = _scope()
        if not scope.answer_is_judged and scope.policy.covers('output'):
            # The SDK took for the answer what looked like a step on the way. It is too late to change it.
            with scope:
                await scope.run.output(output, validate=_refuse, can_retry=False, native=scope.context)
        scope.has_answered = True
        scope.feedback.clear()
        await self._theirs.on_agent_end(context, agent, output)


def _refuse(value: object) -> None:
    raise ValueError
