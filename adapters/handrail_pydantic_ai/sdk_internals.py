"""Every use of something that Pydantic AI does not document. Each raises if the SDK has changed it."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Final

from pydantic_ai import (
    AbstractToolset,
    ModelRequestNode,
    RunContext,
    Tool,
    ToolsetTool,
    UserPromptNode,
    _tool_status,
    capture_run_messages,
)
from pydantic_ai._run_context import get_current_run_context
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage
from pydantic_ai.output import DEFAULT_OUTPUT_TOOL_NAME
from pydantic_ai.toolsets._dynamic import DynamicToolset
from pydantic_ai.toolsets.combined import _CombinedToolsetTool
from pydantic_ai.toolsets.function import FunctionToolsetTool
from pydantic_core import SchemaValidator, core_schema

from handrail import PolicyError

_OUTPUT_STATUSES: Final = frozenset(
    [
        _tool_status.FINAL_RESULT_PROCESSED,
        _tool_status.RETRY_WINS,
        _tool_status.OUTPUT_SKIPPED_FINAL_ALREADY_PROCESSED,
        _tool_status.OUTPUT_NOT_FINAL_RESULT,
        _tool_status.OUTPUT_EXECUTION_FAILED,
        _tool_status.OUTPUT_VALIDATION_FAILED,
    ]
)

PROVIDER_STATE: Final = frozenset(['input_transformations'])
"""The lists in `provider_details` that the next request needs, and that spell none of the text."""


def changed(what: str) -> PolicyError:
    return PolicyError(
        f'This version of Pydantic AI has changed {what}, so Handrail cannot guard it. Upgrade Handrail.'
    )


def is_output_status(content: object) -> bool:
    """Whether a tool's result is the SDK's reply to an output tool. History has no other record of a tool's kind."""
    return isinstance(content, str) and content in _OUTPUT_STATUSES


def has_output_tool_name(name: str) -> bool:
    """Whether the SDK would give an output tool this name."""
    return name == DEFAULT_OUTPUT_TOOL_NAME or name.startswith(f'{DEFAULT_OUTPUT_TOOL_NAME}_')


class GuardedStart:
    """Stands in for `UserPromptNode.run`, the only place where `ctx.prompt` can be changed."""

    def __init__(self, node: UserPromptNode[Any, Any]) -> None:
        self._node, self._run = node, node.run
        self.checks: list[Callable[[], Awaitable[None]]] = []
        """One for each policy, in order. Each may change the node's `user_prompt`."""

    @classmethod
    def of(cls, node: UserPromptNode[Any, Any]) -> 'GuardedStart':
        start: GuardedStart = vars(node).setdefault('run', cls(node))
        return start

    async def __call__(self, ctx: Any) -> Any:
        del vars(self._node)['run']
        try:
            with (
                capture_run_messages()
            ):  # The caller's capture goes to the first agent to start, and a guard may run one.
                for check in self.checks:
                    await check()
        except BaseException:
            # The node hands the history to `capture_run_messages`, whose caller would otherwise lose it all.
            if isinstance(following := await self._start(ctx), ModelRequestNode):
                ctx.state.message_history.append(following.request)
            raise
        return await self._start(ctx)

    async def _start(self, ctx: Any) -> Any:
        if not hasattr(ctx.deps, 'prompt'):
            raise changed('where a run keeps its prompt')
        ctx.deps.prompt = self._node.user_prompt
        return await self._run(ctx)


def require_guarded_start(has_run: bool) -> None:
    """Raise unless the SDK went through `GuardedStart`."""
    if not has_run:
        raise changed('how a run starts')


def edit_queue(ctx: RunContext[Any], edit: Callable[[ModelMessage], ModelMessage]) -> None:
    """Change the messages that `ctx.enqueue` has queued."""
    for pending in ctx.pending_messages or ():
        set_field(pending, 'messages', list(map(edit, pending.messages)))


def set_field(owner: object, name: str, value: object) -> None:
    """Assign to a field that the SDK reads afterwards, such as one in an event's payload."""
    if not hasattr(owner, name):
        raise changed(f'{type(owner).__name__}.{name}')
    setattr(owner, name, value)


def layers_of(tool: ToolsetTool[Any]) -> Iterator[ToolsetTool[Any]]:
    """A tool, and then the same tool as each combined toolset inside got it."""
    yield tool
    if isinstance(tool, _CombinedToolsetTool):
        yield from layers_of(tool.source_tool)


def defined_name(tool: ToolsetTool[Any]) -> str:
    """The name that a function tool had before its `prepare` function ran. For any other tool, its name."""
    return (isinstance(tool, FunctionToolsetTool) and tool.original_name) or tool.tool_def.name


def validates_nothing(tool: ToolsetTool[Any]) -> bool:
    """Whether the SDK passes a tool's arguments on unchecked, as for MCP, external and `Tool.from_schema` tools."""
    return getattr(tool.args_validator, 'title', None) in _titles_of_idle_validators()


@functools.cache
def _titles_of_idle_validators() -> tuple[str, ...]:
    titles = ('any', 'dict[str,any]')
    probe: Tool[Any] = Tool.from_schema(print, 'probe', '', {'type': 'object'})
    if getattr(probe.function_schema.validator, 'title', None) not in titles:
        raise changed('how it marks a tool with no signature')
    return titles


def uses_any(capability: AbstractCapability[Any], hooks: tuple[str, ...]) -> bool:
    """Whether a capability uses one of `hooks`."""
    # `Hooks` and wrappers override every hook, and say only privately which are in use. If that goes, all count.
    overridden = _overridden(type(capability), hooks)
    return bool(overridden) and any(getattr(capability, f'_has_{hook}', True) for hook in overridden)


@functools.lru_cache(maxsize=256)
def _overridden(capability: type, hooks: tuple[str, ...]) -> list[str]:
    return [hook for hook in hooks if getattr(capability, hook) is not getattr(AbstractCapability, hook)]


def root_capability_of(agent: AbstractAgent[Any, Any]) -> AbstractCapability[Any]:
    """An agent's capabilities, as `agent.override` leaves them. Version 2.81 has no such view."""
    return getattr(agent, 'effective_root_capability', None) or agent.root_capability


# Durable execution


def current_run_context() -> RunContext[Any]:
    """The context of the activity or step that sends a model request."""
    if (ctx := get_current_run_context()) is None:
        raise changed('where a worker keeps its context')
    return ctx


def output_validators_of(agent: AbstractAgent[Any, Any]) -> dict[str, tuple[dict[str, Any], Any]]:
    """By name, the schema and the validator of each of the agent's own output tools."""
    if not hasattr(agent, '_output_toolset'):
        raise changed('where an agent keeps its output tools')
    if (toolset := agent._output_toolset) is None:
        return {}
    return {
        tool.name: (tool.parameters_json_schema, toolset.processors[tool.name].validator) for tool in toolset.tool_defs
    }


def has_recorded_calls(toolset: AbstractToolset[Any]) -> bool:
    """Whether it is a dynamic or an MCP toolset, whose calls every engine runs in an activity or step."""
    mcp = sys.modules.get('pydantic_ai.mcp')
    return isinstance(toolset, DynamicToolset) or (mcp is not None and isinstance(toolset, mcp.MCPToolset))


def function_of(tool: ToolsetTool[Any]) -> Callable[..., Any] | None:
    """The function behind a function tool."""
    schema = getattr(getattr(tool, 'call_func', None), '__self__', None)
    return getattr(schema, 'function', None)


def enqueue_in_call_order(ctx: RunContext[Any], enqueued: list[Any]) -> None:
    """Queue what a tool enqueued in its step. Parallel calls end in an order that a replay does not repeat."""
    for pending in enqueued:
        ctx._queue_pending(pending, call_order=ctx._tool_call_order())


def dbos_step_options(function: Callable[..., Any] | None) -> dict[str, Any]:
    """What `@DBOS.step(...)` was given, if it decorates `function`. DBOS keeps that only in its wrapper's closure."""
    wrapper = _wrapper_from('decorate_step', function)
    return dict(inspect.getclosurevars(wrapper).nonlocals) if wrapper else {}


def is_dbos_workflow(function: Callable[..., Any] | None) -> bool:
    return _wrapper_from('workflow_wrapper', function) is not None


def _wrapper_from(maker: str, function: Any) -> Any:
    while function is not None:
        if inspect.isfunction(function) and function.__code__.co_qualname.startswith(f'{maker}.<locals>'):
            return function
        function = getattr(function, '__wrapped__', None)
    return None


def without_validation(tool: ToolsetTool[Any]) -> ToolsetTool[Any]:
    return dataclasses.replace(tool, args_validator=SchemaValidator(core_schema.any_schema()))


def override_in_place(toolset: AbstractToolset[Any], **methods: Callable[..., Any]) -> None:
    """Replace methods of one toolset. An activity or step calls the toolset itself, with no hook or wrapper between."""
    for name, method in methods.items():
        if hasattr(type(toolset), name):
            vars(toolset)[name] = functools.partial(method, toolset)
