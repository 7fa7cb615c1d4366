"""The conversation so far, in terms that no SDK owns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

from handrail.calls import ToolCallInfo, ToolResultInfo

Message = TypeVar('Message')


@dataclass(frozen=True, slots=True)
class UserText:
    """What the user wrote. Retry instructions and content that a tool attached are not user text."""

    text: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class ModelText:
    """What the model wrote."""

    text: str = field(repr=False)


HistoryItem: TypeAlias = UserText | ModelText | ToolCallInfo | ToolResultInfo


class HistoryCache(Generic[Message]):
    """Translates an SDK's growing message list, each message once. The newest may still change, so it is never kept."""

    def __init__(self, translate: Callable[[Message], Iterable[HistoryItem]]) -> None:
        self._translate = translate
        self._settled: tuple[HistoryItem, ...] = ()
        self._count = 0
        self._last: Any = None

    def items(self, messages: Sequence[Message]) -> tuple[HistoryItem, ...]:
        if self._count and (len(messages) <= self._count or messages[self._count - 1] is not self._last):
            self._settled, self._count = (), 0  # The list was rewritten, not extended.
        if fresh := messages[self._count : -1]:
            self._settled += tuple(item for message in fresh for item in self._translate(message))
            self._count, self._last = len(messages) - 1, fresh[-1]
        return self._settled + tuple(self._translate(messages[-1])) if messages else ()
