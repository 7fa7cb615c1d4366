"""Judges what a function tool returns or raises, before its span and hooks get it."""

import re
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, Final

from agents import FunctionTool, ToolOriginType, ToolOutputFileContent, ToolOutputImage, ToolOutputText
from agents.tool_context import ToolContext
from pydantic import BaseModel, ValidationError

from handrail import ToolCallInfo
from handrail.adapter import Refuse
from handrail_openai_agents import sdk_internals, tracing
from handrail_openai_agents.final_output import ToolEnding, judge_output
from handrail_openai_agents.scope import Scope

_CONTENT: Final[dict[str, type[BaseModel]]] = {
    'text': ToolOutputText,
    'image': ToolOutputImage,
    'file': ToolOutputFileContent,
}
_ATTACHMENT: Final = re.compile(r'ToolOutput(?:Image|FileContent)\(')
"""How one is written inside the text of another value."""


async def guard_result(
    scope: Scope, tool: FunctionTool, call: ToolCallInfo, context: ToolContext[Any], running: Awaitable[Any]
) -> tuple[Any, bool]:
    """Run the tool. Returns what the model gets, and whether that is a guard's message."""
    rules, failure = scope.run.tool(call.name), None
    try:
        result = await running
    except Exception as error:
        if not rules.covers('tool_result') or scope.failure is not None:
            raise
        failure = error
    finally:
        span_error = tracing.clear_tool_span(scope.policy, rules)
    if failure is not None:
        with scope:  # Out here, so that the raw error is chained to nothing that follows.
            failure = await scope.run.tool_error(call, failure, native=context)
        raise failure
    if _is_still_to_come(result, context):
        return None, False
    with scope:
        verdict = await scope.run.result(
            call, _for_guards(result, tool), schema=tool.output_json_schema, native=context
        )
    if isinstance(verdict, Refuse):
        scope.step.has_retry |= verdict.is_retry
        return verdict.message, True
    if span_error is not None:
        tracing.restore_tool_error(span_error, verdict.value)
    return _like(result, verdict.value) if verdict.is_changed else result, False


async def guard_answer(scope: Scope, context: ToolContext[Any], result: Any) -> tuple[Any, bool]:
    """Judge a result that is to be the run's answer. Returns what history gets, and whether it was refused."""
    if not isinstance(ending := scope.step.agent.tool_use_behavior, ToolEnding):
        return result, False
    if callable(ending.behavior) and scope.policy.enforces('output'):
        tracing.mute_tool_span()  # Output guards learn only after it has closed whether they want this result.
    if (
        scope.step.has_retry
        or not ending.will_answer(scope.step, context.tool_call_id)
        or _is_still_to_come(result, context)
    ):
        return result, False
    outcome = await judge_output(scope, result, [])
    if not outcome.is_refused:
        return outcome.value, False
    scope.step.has_retry |= outcome.retry is not None
    return outcome.retry or scope.placeholder(), True


def _is_still_to_come(result: Any, context: ToolContext[Any]) -> bool:
    """Whether the tool is an agent that has paused for approval."""
    return result is None and sdk_internals.paused_agent_tool(context) is not None


def _for_guards(result: Any, tool: FunctionTool) -> Any:
    """Content dicts become the SDK's content types, so that text is read as text and an image is left alone.

    An attachment inside any other value is sent as text with the rest of it, so there it becomes plain data.
    """
    if not (isinstance(result, str) or sdk_internals.is_sent_as_content(result)) and _ATTACHMENT.search(str(result)):
        plain = _without_attachments(result)
        return str(result) if _ATTACHMENT.search(str(plain)) else plain
    if isinstance(result, list):
        return [_as_content(part) for part in result] if result and _as_content(result[0]) is not result[0] else result
    if not isinstance(content := _as_content(result), ToolOutputText):
        return content
    origin = sdk_internals.get_function_tool_origin(tool)
    return content.text if origin is not None and origin.type is ToolOriginType.MCP else content


def _without_attachments(value: Any) -> Any:
    if isinstance(value, ToolOutputImage | ToolOutputFileContent):
        return value.model_dump(exclude_none=True)
    if type(value) is dict:
        return {key: _without_attachments(item) for key, item in value.items()}
    return type(value)(map(_without_attachments, value)) if type(value) in (list, tuple) else value


def _like(original: Any, replacement: Any) -> Any:
    """Undo `_for_guards` on a replacement."""
    if isinstance(original, list) and isinstance(replacement, list):
        is_converted = original and _as_content(original[0]) is not original[0]
        return [_like(original[0], part) for part in replacement] if is_converted else replacement
    is_content = isinstance(original, dict) and isinstance(replacement, tuple(_CONTENT.values()))
    return replacement.model_dump(exclude_none=True) if is_content else replacement


def _as_content(part: Any) -> Any:
    model = _CONTENT.get(str(part.get('type'))) if type(part) is dict else None
    if model is not None and part.keys() <= model.model_fields.keys():
        with suppress(ValidationError):
            return model.model_validate(part)
    return part
