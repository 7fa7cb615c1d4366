"""Keeping values that no guard has passed out of the SDK's spans and logs."""

import logging
from typing import Any

import agents
from agents import FunctionSpanData, SpanError, get_current_span

from handrail_openai_agents.scope import CURRENT


def clear_tool_span(*, hide_error: bool) -> None:
    """Take out of the tool's span what the SDK wrote before any verdict. It adds the final result later."""
    span = get_current_span()
    if span is None or not isinstance(span.span_data, FunctionSpanData):
        return
    span.span_data.output = None  # An MCP tool's.
    if hide_error and span.error is not None:  # Guards see only the message that the error's handler gave.
        span.set_error(SpanError(message=span.error['message'], data={'tool_name': span.span_data.name}))


def mute_tool_span() -> None:
    """For a result that output guards may want only after its span has closed."""
    span = get_current_span()
    if span is not None and type(span.span_data) is FunctionSpanData:
        span.span_data.__class__ = _WithoutOutput


class _WithoutOutput(FunctionSpanData):
    __slots__ = ()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, None if name == 'output' else value)


def _withhold_values(record: logging.LogRecord) -> bool:
    """With its data logging on, the SDK logs responses, results, errors and revealed arguments before any verdict."""
    scope = CURRENT.get()
    if scope is None or not (record.args or record.exc_info) or not _logs_data():
        return True
    policy = scope.policy
    if policy.overlaps or policy.enforces('output') or policy.enforces('tool_result'):
        record.msg, record.args, record.exc_info = f'{record.msg} [values withheld by Handrail]', (), None
    return True


def _logs_data() -> bool:
    """The switches have no public name. If they move, they count as on."""
    switches = getattr(agents, '_debug', None)
    return not (getattr(switches, 'DONT_LOG_MODEL_DATA', False) and getattr(switches, 'DONT_LOG_TOOL_DATA', False))


logging.getLogger('openai.agents').addFilter(_withhold_values)
