from handrail.calls import ToolCallInfo, ToolResultInfo
from handrail.context import GuardContext
from handrail.errors import GuardrailError, InputBlocked, OutputBlocked, PolicyError, ToolBlocked
from handrail.verdicts import GuardrailResult

__all__ = [
    'GuardContext',
    'GuardrailError',
    'GuardrailResult',
    'InputBlocked',
    'OutputBlocked',
    'PolicyError',
    'ToolBlocked',
    'ToolCallInfo',
    'ToolResultInfo',
]
