"""The conversation so far, in terms that no SDK owns."""

from dataclasses import dataclass, field
from typing import TypeAlias

from handrail.calls import ToolCallInfo, ToolResultInfo


@dataclass(frozen=True, slots=True)
class UserText:
    """What the user wrote. Retry instructions and content that a tool attached are not user text."""

    text: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class ModelText:
    """What the model wrote."""

    text: str = field(repr=False)


HistoryItem: TypeAlias = UserText | ModelText | ToolCallInfo | ToolResultInfo
