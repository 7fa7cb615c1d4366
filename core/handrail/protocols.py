"""What a guard can declare about itself. Each trait is an optional attribute, read once when the policy is built.

`is_redactor`  See `Redactor`.
`placeholders` The texts that a redactor puts in place of values, which no tool may then be given.
`stream`       See `IncrementalGuard`.
`reads_text`   It can judge a plain string even where the answer is a typed object. Implied by the other traits.
`scans`        It takes any value, judges each string in it alone, reads no history and is thread-safe. The core
               hands it a whole history as one list, and runs it in a worker thread when a value is large.
`parses`       Its verdict rests on an argument's syntax, and it has no effects. It is asked again about the real values
               that a revealed tool will get.
`stages`       The stages at which it makes sense. Any other is refused at construction.
`watches`      The names of tools that it looks for in history. They are checked as those in `tools=` are.
`__name__`     Its name in decisions, spans and errors.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any, Protocol, TypeVar, overload, runtime_checkable

GuardT = TypeVar('GuardT', bound=Callable[..., Any])


class TextStream(Protocol):
    """One pass of a guard over text that arrives in chunks.

    However the text is cut, all that `feed` and `finish` return adds up to the guard's result for the whole text.
    A guard that would block raises `OutputBlocked` before it releases the offending text.
    """

    def feed(self, chunk: str, /) -> str:
        """Return the text that nothing still to come can change."""

    def finish(self) -> str:
        """Return the rest."""


@runtime_checkable
class IncrementalGuard(Protocol):
    """A guard that can also work on a stream."""

    def __call__(self, value: Any, /) -> Any: ...

    def stream(self) -> TextStream:
        """Start a pass over a new text."""


@runtime_checkable
class Redactor(Protocol):
    """A guard that only allows or replaces, and changes nothing a second time. Only these run on earlier history."""

    @property
    def is_redactor(self) -> bool: ...

    def __call__(self, value: Any, /) -> Any: ...


@overload
def redactor(guard: GuardT, *, placeholders: Collection[str] | None = None) -> GuardT: ...
@overload
def redactor(*, placeholders: Collection[str]) -> Callable[[GuardT], GuardT]: ...
def redactor(guard: Any = None, *, placeholders: Collection[str] | None = None) -> Any:
    """Declare that a function is a `Redactor`, and perhaps the texts that it puts in place of values."""
    if guard is None:
        return functools.partial(redactor, placeholders=placeholders)
    guard.is_redactor = True
    if placeholders is not None:
        guard.placeholders = (placeholders,) if isinstance(placeholders, str) else tuple(placeholders)
    return guard


class Masks(Protocol):
    """One run's view of a conversation's stand-ins.

    A method returns its very argument when nothing changes, and adds the kinds of value that it swaps to `kinds`.
    """

    def mask(self, value: Any, kinds: set[str] | None = None, /) -> Any:
        """Swap real values for stand-ins."""

    def reveal(self, value: Any, kinds: set[str] | None = None, /) -> Any:
        """Swap stand-ins for real values, or raise `LookupError` if one is not this conversation's."""

    def restore(self, value: Any, kinds: set[str] | None = None, /) -> Any:
        """Swap this conversation's stand-ins for real values, and leave others as they are."""

    def restorer(self) -> Callable[[], TextStream]:
        """Load the conversation, and return a maker of streams that `restore` with no further I/O."""


class MaskingGuardrail(ABC):
    """A guardrail that masks before every guard, and unmasks after them for the caller and the tools in `reveal_to`."""

    reveal_to: frozenset[str]
    does_io: bool
    """Whether `Masks` methods may wait on a network, in which case they run in a worker thread."""

    @abstractmethod
    def open(self, conversation_id: str | None) -> Masks:
        """Start one run's view. With no id, the run is a conversation of its own."""
