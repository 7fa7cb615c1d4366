"""A protected agent as a tool. The SDK runs it with the stock `Runner`, so the tool itself opens the guarded run."""

import inspect
import json
from collections.abc import Callable
from typing import Any, Final

from agents import Agent, FunctionTool, RunConfig, ToolOriginType
from agents.agent_tool_input import default_tool_input_builder
from agents.tool_context import ToolContext

from handrail import InputBlocked, OutputBlocked, Policy
from handrail_openai_agents import intake, pauses
from handrail_openai_agents.hooks import GuardHooks
from handrail_openai_agents.model import guard_config
from handrail_openai_agents.results import origin_of
from handrail_openai_agents.scope import CURRENT, Scope
from handrail_openai_agents.sessions import guard_session

_PROTECTED: Final = '_handrail_protected'


def as_guarded_tool(
    agent: Agent[Any], policy: Policy, as_tool: Callable[..., FunctionTool], options: dict[str, Any]
) -> FunctionTool:
    """`options` are the arguments of the SDK's `as_tool`."""
    config, session = options.get('run_config'), options.get('session')
    config = RunConfig(**config) if isinstance(config, dict) else config
    build_input = options.get('input_builder') or _default_input
    server_held = bool(options.get('previous_response_id') or options.get('conversation_id'))

    async def admit(parameters: Any) -> Any:
        scope = CURRENT.get()
        assert scope is not None and scope.context is not None
        given = build_input(parameters)
        given = await given if inspect.isawaitable(given) else given
        deps, conversation_id = scope.context.context, options.get('conversation_id')
        with scope:
            if scope.saved is not None:  # The SDK resumes the state, and has no use for the input.
                intake.resume(scope, scope.saved, deps, conversation_id)
            else:
                given = await intake.admit(scope, given, deps, conversation_id, server_held)
        scope.context = None
        return given

    seams = {
        'input_builder': admit,
        'hooks': GuardHooks(options.get('hooks')),
        'run_config': config and guard_config(config),
        'session': None if session is None else guard_session(session),
    }
    tool = as_tool(**{**options, **seams})
    run_agent = tool.on_invoke_tool

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        parent = CURRENT.get()
        context.run_config = guard_config(context.run_config or RunConfig())
        scope = Scope(agent, policy, config or context.run_config, parent)
        scope.context, scope.session = context, session
        if parent is None:
            scope.notes = None
        else:
            scope.saved = pauses.nested_state_in(parent.saved, context.tool_call_id)
        if config is not None:
            intake.refuse_live_input(scope)
        token = CURRENT.set(scope)
        try:
            result = await run_agent(context, arguments)
        except Exception:
            if scope.failure is None:
                raise
            result = scope.stop()
        finally:
            CURRENT.reset(token)
        if scope.has_answered and scope.owner is scope:
            scope.run.finish()
        # A block is the agent's answer, and its tool reports it as any failure. Nothing else may be swallowed so.
        is_block = isinstance(scope.failure, InputBlocked | OutputBlocked)
        if scope.failure is not None and (result is scope.stop() or not is_block):
            raise scope.failure if parent is None else parent.fail(scope.failure)
        return result

    tool.on_invoke_tool = invoke
    setattr(tool, _PROTECTED, True)
    return tool


def _default_input(options: Any) -> Any:
    """What the SDK does with no `input_builder`, but for the schema summary of a lone `input`."""
    parameters = options['params']
    if isinstance(parameters, dict) and parameters.keys() == {'input'} and not options.get('json_schema'):
        return parameters['input']
    if options.get('summary') or options.get('json_schema'):
        return default_tool_input_builder(options)
    return json.dumps(parameters, ensure_ascii=False)


def unprotected_agent_in(tool: FunctionTool) -> Any:
    """The agent behind a tool that was made from an unprotected one: `None` if there is none, `True` if unknown."""
    if origin_of(tool) is not ToolOriginType.AGENT_AS_TOOL or hasattr(tool, _PROTECTED):
        return None
    return next((value for value in vars(tool).values() if isinstance(value, Agent)), True)
