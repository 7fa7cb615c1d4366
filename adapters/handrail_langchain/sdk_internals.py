"""Every use of LangChain's and LangGraph's private parts. Each raises if they change."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from langgraph._internal._config import ensure_config
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_READ,
    CONFIG_KEY_TASK_ID,
    INTERRUPT,
    NS_SEP,
    RESUME,
)
from langgraph._internal._runnable import RunnableCallable
from langgraph.channels.binop import _get_overwrite
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel._read import PregelNode
from langgraph.pregel.main import _coerce_context
from langgraph.runtime import get_runtime

from handrail.adapter import run_sync
from handrail_langchain.sync_calls import awaitable

T = TypeVar('T')

__all__ = ['INTERRUPT', 'RESUME']

config_of_run = ensure_config
"""A graph's config merged with the caller's and with that of any run around it."""
context_of_run = _coerce_context
"""The `context` argument as nodes get it."""
unwrap_overwrite = _get_overwrite
"""Whether a write is an `Overwrite` in any of its spellings, and its value if so."""


def leave_the_run() -> None:
    """Keep what this task calls out of the callbacks and streams of the run around it."""
    var_child_runnable_config.set(None)


def is_nested(config: RunnableConfig) -> bool:
    return CONFIG_KEY_TASK_ID in config['configurable']


def messages_of_parent(config: RunnableConfig) -> Any:
    """What the graph around a nested one has under `messages`."""
    read = config['configurable'][CONFIG_KEY_READ]
    try:
        return read('messages') or []
    except KeyError:  # It has no such channel.
        return []


def checkpointer_in(config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    saver = config['configurable'].get(CONFIG_KEY_CHECKPOINTER)
    return saver if isinstance(saver, BaseCheckpointSaver) else None


def namespace_of_graph(namespace_of_task: str) -> str:
    return namespace_of_task.rpartition(NS_SEP)[0]


def with_methods(original: T, **methods: Callable[..., Any]) -> T:
    """A copy of a model, a tool or a middleware with other methods. It keeps its class, which LangChain tests for."""
    if missing := [name for name in methods if not hasattr(type(original), name)]:
        raise RuntimeError(f'{type(original).__name__} has no {missing[0]}. Handrail does not fit this LangChain.')
    copy: T = original.__copy__() if hasattr(original, '__copy__') else _plain_copy(original)
    vars(copy).update(methods)
    return copy


def _plain_copy(original: T) -> T:
    copy = object.__new__(type(original))
    vars(copy).update(vars(original))
    return copy


def with_provider_calls(
    model: BaseChatModel, at_end: Callable[[ChatResult], ChatResult], **calls: Callable[..., Any]
) -> BaseChatModel:
    """A copy of a model that reaches its provider only through `calls`, which run before any callback sees a reply.

    `at_end` gets the whole result, streamed or not, just before `on_llm_end` does.
    """

    def generate(*arguments: Any, **options: Any) -> ChatResult:
        return at_end(type(model)._generate_with_cache(copy, *arguments, **options))

    async def agenerate(*arguments: Any, **options: Any) -> ChatResult:
        return at_end(await type(model)._agenerate_with_cache(copy, *arguments, **options))

    copy = with_methods(model, _generate_with_cache=generate, _agenerate_with_cache=agenerate, **calls)
    # A cached reply would pass no guard, and neither would a stream of protocol events.
    vars(copy).update(cache=False, _stream_chat_model_events=None, _astream_chat_model_events=None)
    vars(copy)['_serialized'] = model._serialized  # Slow to compute, so each copy takes the original's.
    return copy


def follow_hook(node: PregelNode, then: Callable[[Any, Any, Any], Coroutine[Any, Any, Any]]) -> None:
    """Have a hook's node return `then(update, state, runtime)`, so that nothing stores or traces the hook's update."""
    bound = node.bound
    if not isinstance(bound, RunnableCallable):
        raise RuntimeError(f'A hook runs in a {type(bound).__name__}. Handrail does not fit this LangChain.')
    hook: Any = bound.func
    async_hook = bound.afunc or awaitable(hook)

    async def call(function: Any, state: Any, **injected: Any) -> Any:
        return await then(await function(state, **injected), state, get_runtime())

    bound.afunc = functools.partial(call, async_hook)
    if hook is not None:
        bound.func = lambda state, **injected: run_sync(call(awaitable(hook), state, **injected))


def with_edit_hooks(
    reviewer: T, real: Callable[[Any], Any], note: Callable[[ToolCallRequest, Any], None], marks: dict[str, Any]
) -> T:
    """A copy of a `HumanInTheLoopMiddleware` that runs `real(edit)`, and tells `note` of it in place of the model.

    `marks` are added to its questions in per-call mode.
    """
    own: Any = reviewer

    def annotate(result: Any, request: ToolCallRequest, edit: Any) -> Any:
        if edit is not None:
            note(request, real(edit))
        return result

    return with_methods(
        reviewer,
        _annotate_edited_result=annotate,
        _apply_edit=lambda request, edit: own._apply_edit(request, real(edit)),
        _tool_approval_request=lambda *arguments: own._tool_approval_request(*arguments) | marks,
    )


with_edit_notice: Callable[..., Any] = HumanInTheLoopMiddleware[Any, Any, Any]._annotate_edited_result
"""Takes a reviewer, a result, its request and an edit. Returns the result with the notice of what ran."""


def parse_arguments(tool: BaseTool, arguments: dict[str, Any], call_id: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Validate arguments as the tool would. Returns those that the model gives, and those that are injected."""
    parsed = tool._parse_input(dict(arguments), call_id)
    assert isinstance(parsed, dict)
    visible = tool._filter_injected_args(parsed)
    return visible, {name: value for name, value in parsed.items() if name not in visible}
