"""What Handrail raises and warns about."""

from typing import Any

from handrail.decision import Decision


class PolicyError(Exception):
    """A policy is misused. The message names the guard or option, and the fix."""


class GuardrailError(Exception):
    """A guardrail ended the run. `decision`, when set, holds no value."""

    default_message = 'A guardrail ended the run.'

    def __init__(self, message: str | None = None, *, decision: Decision | None = None) -> None:
        self.message = message or self.default_message
        self.decision = decision
        # Not `super()`: adapters mix these errors with SDK exceptions that take other arguments.
        Exception.__init__(self, self.message)


class InputBlocked(GuardrailError):
    """The prompt was refused."""

    default_message = 'The prompt was blocked by a guardrail.'


class OutputBlocked(GuardrailError):
    """The answer was refused, or its retries ran out."""

    default_message = 'The answer was blocked by a guardrail.'


class ToolBlocked(GuardrailError):
    """A tool call ended the run: its retries ran out, or a guard raised this."""

    def __init__(self, tool_name: str, reason: str | None = None, *, decision: Decision | None = None) -> None:
        self.tool_name = tool_name
        self.reason = reason
        message = f'Tool {tool_name!r} was blocked' + (f': {reason}' if reason else '.')
        super().__init__((decision and decision.decider and decision.decider.message) or message, decision=decision)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tool_name, self.reason), self.__dict__


class UnknownToolWarning(UserWarning):
    """The policy names a tool that no step of a finished run offered."""
