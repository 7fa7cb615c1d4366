"""A protected agent as a tool. The SDK runs it with the stock `Runner`, so the tool itself opens the guarded run."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from agents import FunctionTool, RunConfig, RunResult, RunResultStreaming
from agents.tool_context import ToolContext

from handrail import InputBlocked, OutputBlocked
from handrail_openai_agents import approvals, run_input, sdk_internals
from handrail_openai_agents.hooks import guard_run_hooks
from handrail_openai_agents.model import guard_config
from handrail_openai_agents.scope import CURRENT
from handrail_openai_agents.sessions import guard_session
from handrail_openai_agents.unguardable import check_config

_CALL: ContextVar[ToolContext[Any]] = ContextVar('handrail_openai_agents.agent_tools')


def as_guarded_tool(agent: Any, as_tool: Callable[..., FunctionTool], options: dict[str, Any]) -> FunctionTool:
    """`options` are the arguments of the SDK's `as_tool`."""
    config = None if options.get('run_config') is None else guard_config(options['run_config'])

    async def open_run(parameters: Any) -> Any:
        """The SDK's input builder, and the first place to see the inner run's input."""
        context, parent = _CALL.get(), CURRENT.get()
        given = await sdk_internals.agent_tool_input(parameters, options.get('input_builder'))
        if not isinstance(given, str | list):
            return given  # The SDK reports it.
        paused = sdk_internals.paused_agent_tool(context)
        inherited = {'context': context, 'run_config': config or context.run_config}
        scope, guarded = await run_input.start(
            agent, sdk_internals.state_to_resume(paused) if paused else given, options | inherited, parent
        )
        scope.context = None
        scope.run.settings.history_is_complete &= parent is not None  # The caller's conversation is out of sight.
        CURRENT.set(scope)
        scope.raise_failure()
        return [] if paused else guarded  # To resume, the SDK has no use for the input.

    seams = {'hooks': guard_run_hooks(options.get('hooks')), 'run_config': config}
    tool = as_tool(**options | seams | {'session': guard_session(options.get('session'))})
    sdk_internals.set_input_builder(tool, open_run)
    run_agent = tool.on_invoke_tool

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        parent = CURRENT.get()
        if config is not None:  # A queue that is inherited, the SDK takes away.
            check_config(config, agent.handrail_policy)
        context.run_config = guard_config(context.run_config or RunConfig())
        _CALL.set(context)
        try:
            result = await run_agent(context, arguments)
        except Exception:
            if (scope := CURRENT.get()) is None or scope is parent or scope.failure is None:
                raise
            is_reported = False
        else:
            scope, is_reported = CURRENT.get(), True
        finally:
            CURRENT.set(parent)
        if scope is None or scope is parent:
            return result
        # A block is the agent's answer, and its tool reports it as any failure. Nothing else may be swallowed so.
        if scope.failure is not None and not (is_reported and isinstance(scope.failure, InputBlocked | OutputBlocked)):
            if parent is None:
                raise scope.failure
            with parent:
                parent.run.fail(scope.failure)
        if isinstance(paused := sdk_internals.paused_agent_tool(context), RunResult | RunResultStreaming):
            approvals.annotate(scope, paused)
        return result

    tool.on_invoke_tool = invoke
    return tool
