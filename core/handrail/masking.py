"""What the core needs of a guardrail that gives the model stand-ins. `Pseudonymize` is the one that does."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

T = TypeVar('T')


class Waits(Protocol):
    """The part of a `Waiter` that masking uses. A check waits on an event loop, or blocks its caller."""

    blocks: bool

    async def in_thread(self, call: Callable[[], T], name: str) -> T:
        """Run `call` where it stalls no event loop."""

    async def wait(self, pending: Awaitable[T], name: str) -> T:
        """Await what needs an event loop."""


class Masked(NamedTuple):
    """A value with stand-ins. `value` is the very one given, if nothing changed."""

    value: Any
    kinds: tuple[str, ...]
    """The kinds of value that were masked, such as `'email'`."""


class Restored(Protocol):
    """A value with real values in place of its stand-ins. It remembers which stood where."""

    original: Any
    """The value given, or a copy if reading it used up an iterator."""
    value: Any
    """`original` itself, if it held no stand-in."""
    kinds: tuple[str, ...]

    def put_back(self, value: Any, /) -> Any:
        """Put the same stand-ins in again, in what a guard has made of the value."""

    def ends_inside(self, text: str, /) -> bool:
        """Whether `text` ends with the beginning of one of the real values."""


class RestoringStream(Protocol):
    """Restores a streamed text for guards, and masks again what they let through."""

    async def feed(self, chunk: str, /, *, is_last: bool = False) -> str:
        """Return the real form of all but a stand-in that may still be arriving."""

    def so_far(self) -> Restored:
        """What can mask again the text that `feed` has returned until now."""

    async def expect(self, text: str, /) -> None:
        """Learn the stand-ins in a text without streaming it, so that `put_back` can mask their values."""

    def put_back(self, chunk: str, /, *, is_last: bool = False) -> str:
        """Return text with the stand-ins that `feed` took out, less a value that may still be arriving."""


IfUnknown: TypeAlias = Literal['hide', 'keep', 'refuse']
"""What becomes of a stand-in that is mangled or unknown: a placeholder and a log entry, nothing, or a `LookupError`."""


Quoter: TypeAlias = Callable[[str, Sequence[tuple[int, int, str]]], list[str]]
"""Given code, and the start, end and value of each stand-in in it, spells each value for its place."""


class Unquotable(LookupError):
    """A `Quoter` has no spelling that keeps a value data. The message is for the model, and quotes nothing."""


class Masks(Protocol):
    """One run's view of a conversation's stand-ins. Methods wait for their store and their threads by `waiter`."""

    async def mask(self, value: Any, waiter: Waits, /, *, known_only: bool = False, question: str = '') -> Masked:
        """Swap real values for stand-ins. With `known_only`, just those that the conversation has met before.

        `question` is what the model said just before a prompt. It may hold the label of a value in that prompt.
        """

    async def restore(
        self, value: Any, waiter: Waits, /, *, if_unknown: IfUnknown = 'hide', code: Mapping[str, Quoter] | None = None
    ) -> Restored:
        """Swap stand-ins for real values. In a text that is in `code`, they are spelled by its quoter."""

    def stream(self, waiter: Waits, /) -> RestoringStream:
        """Start to `restore` a text that arrives in chunks."""

    def settled(self, text: str, /) -> int:
        """The length of `text`, less an unfinished stand-in at its end."""

    def holds_stand_in(self, value: Any, /) -> bool:
        """Whether there is a stand-in, of any conversation, in `value`."""


class MaskingGuardrail(ABC):
    """A guardrail that shows the model stand-ins. Guards, the caller and the tools in `reveal_to` get real values."""

    reveal_to: frozenset[str]
    is_shared: bool = False
    """Whether other processes can resolve its stand-ins."""

    @abstractmethod
    def open(self, conversation_id: str | None, outer: Masks | None = None) -> Masks:
        """Start one run's view. With no id, it is a conversation of its own. An inner run goes on from `outer`."""
