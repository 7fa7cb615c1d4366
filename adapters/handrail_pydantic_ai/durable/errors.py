"""Handrail's errors as kinds of `AgentRunError`, which Pydantic AI's plugin has fail a Temporal workflow."""

from pydantic_ai import AgentRunError

import handrail


class GuardrailError(handrail.GuardrailError, AgentRunError):
    pass


class InputBlocked(handrail.InputBlocked, AgentRunError):
    pass


class OutputBlocked(handrail.OutputBlocked, AgentRunError):
    pass


class ToolBlocked(handrail.ToolBlocked, AgentRunError):
    pass


class PolicyError(handrail.PolicyError, AgentRunError):
    pass


def is_ready(error: Exception) -> bool:
    """Whether it is one of these classes already."""
    return type(error).__module__ == __name__


def failing_the_workflow(error: handrail.GuardrailError | handrail.PolicyError) -> Exception:
    """The same error, of the class here that has its name."""
    if isinstance(error, handrail.PolicyError):
        return PolicyError(str(error))
    if isinstance(error, handrail.ToolBlocked):
        return ToolBlocked(error.tool_name, error.reason, decision=error.decision)
    kinds = {handrail.InputBlocked: InputBlocked, handrail.OutputBlocked: OutputBlocked}
    return kinds.get(type(error), GuardrailError)(error.message, decision=error.decision)
