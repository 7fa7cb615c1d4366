"""Wraps the application's run and agent hooks. Run hooks also tell the adapter how far a run has got."""

from collections.abc import Awaitable
from typing import Any, Final, NoReturn

from agents import Agent, ModelResponse, RunHooks, Tool

from handrail.adapter import AnswerFormat, Part
from handrail_openai_agents import tools
from handrail_openai_agents.approval_answers import take_standing_answers
from handrail_openai_agents.overlay import Overlay, original
from handrail_openai_agents.scope import current_scope, policy_of
from handrail_responses.items import as_items, parts_of

_NO_HOOKS: Final = RunHooks[Any]()


def guard_run_hooks(hooks: RunHooks[Any] | None) -> Any:
    return _RunHooks(_NO_HOOKS if hooks is None else hooks)


def guard_agent_hooks(hooks: Any) -> Any:
    return None if hooks is None else _Hooks(hooks)


class _Hooks(Overlay):
    """Shows hooks the application's own tool, and only the calls that guards let through."""

    async def on_tool_start(self, context: Any, agent: Agent[Any], tool: Tool) -> None:
        _refuse_unprotected(agent)
        if await tools.will_run(tool, context):
            await self._wrapped.on_tool_start(context, agent, original(tool))

    async def on_tool_end(self, context: Any, agent: Agent[Any], tool: Tool, result: object) -> None:
        if await tools.will_run(tool, context):
            await self._wrapped.on_tool_end(context, agent, original(tool), result)

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: ModelResponse) -> None:
        await self._wrapped.on_llm_end(context, agent, response)
        await tools.refuse_disabled(current_scope().step.tools, response.output, context, agent)


class _RunHooks(_Hooks):
    """Keeps `ctx.history`, raises a block once its usage is counted, and stops what no guard has seen."""

    def on_agent_start(self, context: Any, agent: Agent[Any]) -> Awaitable[None]:
        _refuse_unprotected(agent)
        return self._wrapped.on_agent_start(context, agent)  # type: ignore[no-any-return]

    async def on_llm_start(self, context: Any, agent: Agent[Any], system_prompt: str | None, items: list[Any]) -> None:
        scope = current_scope()
        scope.step.instructions = system_prompt  # An input filter may have changed them.
        scope.run.record(scope.added_prompts)
        scope.added_prompts = []
        await self._wrapped.on_llm_start(context, agent, system_prompt, items)

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: ModelResponse) -> None:
        scope, step = current_scope(), current_scope().step
        if step.awaits_model and not step.is_judged:
            scope.refuse('The model was changed as it was being called, so no guard saw its response.')
        step.awaits_model, step.output = False, response.output
        if scope.policy.follows_conversation or scope.policy.hidden:
            scope.run.record(parts := parts_of(as_items(response.output), scope.policy.mentioned))
            await scope.run.report_hidden_calls(parts)
        await super().on_llm_end(context, agent, response)
        scope.raise_failure()
        await take_standing_answers(scope, context)
        await tools.settle_unreadable(step.tools, response.output, context)

    async def on_tool_end(self, context: Any, agent: Agent[Any], tool: Tool, result: object) -> None:
        if (scope := current_scope()).policy.follows_conversation and original(tool) is tool:
            scope.run.record([Part(None, 'result', result, '', getattr(context, 'tool_call_id', ''))])
        await super().on_tool_end(context, agent, tool, result)

    async def on_handoff(self, **details: Any) -> None:
        current_scope().set_aside.clear()
        await self._wrapped.on_handoff(**details)

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        with (scope := current_scope()):
            # It has passed, unless the SDK took for the answer what looked like a step on the way.
            if scope.policy.reviews_output:
                await scope.run.output(output, formats=[_TOO_LATE_TO_CHANGE], can_retry=False)
        scope.run.finish()
        await self._wrapped.on_agent_end(context, agent, output)


def _refuse_unprotected(agent: Agent[Any]) -> None:
    if policy_of(agent) is not (scope := current_scope()).policy:
        fix = 'Pass the agent that protect() returned to RunState.from_json().'
        scope.refuse(f"Agent {agent.name!r} is not protected by this run's policy. {fix}")


def _fits_nothing(text: str) -> NoReturn:
    raise ValueError


_TOO_LATE_TO_CHANGE: Final = AnswerFormat(_fits_nothing)
