"""Keeps values that no guard has passed out of the SDK's spans and logs."""

import logging

from agents import FunctionSpanData, SpanError, get_current_span

from handrail import Policy
from handrail.adapter import ToolRules
from handrail_openai_agents import sdk_internals
from handrail_openai_agents.scope import CURRENT


def clear_tool_span(policy: Policy, tool: ToolRules) -> SpanError | None:
    """Take out of the tool's span what the SDK wrote before any verdict, and return its error if that was changed."""
    span = get_current_span()
    if span is None or not isinstance(span.span_data, FunctionSpanData):
        return None
    if tool.enforces('tool_result') or policy.enforces('output'):
        span.span_data.output = None  # An MCP tool's. The SDK adds the final result later.
    if (error := span.error) is None or not tool.enforces('tool_result'):
        return None
    span.set_error(SpanError(message=error['message'], data={'tool_name': span.span_data.name}))
    return error


def restore_tool_error(error: SpanError, result: object) -> None:
    """Put an error back if guards have passed its detail, as part of the message that the error's handler gave."""
    detail = str((error['data'] or {}).get('error', ''))
    if (span := get_current_span()) and (detail in str(result) or detail == sdk_internals.REDACTED_TOOL_ERROR_MESSAGE):
        span.set_error(error)


def mute_tool_span() -> None:
    span = get_current_span()
    if span is not None and type(span.span_data) is FunctionSpanData:
        sdk_internals.refuse_output(span.span_data)


def _withhold_values(record: logging.LogRecord) -> bool:
    """With its data logging on, the SDK logs responses, results, errors and revealed arguments before any verdict."""
    scope = CURRENT.get()
    if scope is None or not (record.args or record.exc_info) or not sdk_internals.logs_data():
        return True
    if scope.policy.overlaps or scope.policy.enforces('output') or scope.policy.enforces('tool_result'):
        record.msg, record.args, record.exc_info = f'{record.msg} [values withheld by Handrail]', (), None
    return True


logging.getLogger('openai.agents').addFilter(_withhold_values)
