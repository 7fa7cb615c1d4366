"""Handrail for the OpenAI Agents SDK."""

try:
    from agents import Runner as _Runner  # noqa: F401
except ImportError as error:
    if error.name != 'agents':
        raise
    raise ImportError(
        "handrail_openai_agents needs the extra handrail[openai-agents]. In a clone: pip install '.[openai-agents]'"
    ) from error

from handrail_openai_agents.agent import protect
from handrail_openai_agents.approvals import ApprovalRequest, approval_request
from handrail_openai_agents.judge import ask_with
from handrail_openai_agents.runner import GuardedRunner
from handrail_openai_agents.tripwires import as_input_guardrail, as_output_guardrail

__all__ = [
    'ApprovalRequest',
    'GuardedRunner',
    'approval_request',
    'as_input_guardrail',
    'as_output_guardrail',
    'ask_with',
    'protect',
]
