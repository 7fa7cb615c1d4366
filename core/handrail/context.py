"""What a two-argument guard gets first."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar, final

from handrail.history import HistoryItem
from handrail.stages import Stage

Deps_co = TypeVar('Deps_co', covariant=True)


@final
class GuardContext(Generic[Deps_co]):
    """The run around a value."""

    __slots__ = ('_history', 'conversation_id', 'deps', 'history_is_complete', 'native', 'stage', 'state')

    def __init__(
        self,
        deps: Deps_co,
        stage: Stage,
        state: dict[Any, Any],
        history: Sequence[HistoryItem] | Callable[[], Sequence[HistoryItem]] = (),
        conversation_id: str | None = None,
        native: Any = None,
        history_is_complete: bool = True,
    ) -> None:
        self.deps = deps
        """The SDK's deps or context object."""
        self.stage = stage
        self.state = state
        """Scratch space that lasts for one run."""
        self.conversation_id = conversation_id
        self.native = native
        """The SDK's own context, or `None`."""
        self.history_is_complete = history_is_complete
        """False when the provider holds earlier turns, which `history` then lacks."""
        self._history = history

    @property
    def history(self) -> Sequence[HistoryItem]:
        """The conversation so far, oldest first. Built on first use."""
        if callable(self._history):
            self._history = self._history()
        return self._history

    def __repr__(self) -> str:
        return f'GuardContext(stage={self.stage!r})'
