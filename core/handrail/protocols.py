"""What a guard can declare about itself. Each trait is an optional attribute, read once when the policy is built.

`is_redactor`  See `Redactor`.
`placeholders` The texts that a redactor puts in place of values, which no tool may then be given.
`history_redactor`  A redactor that stands for it on earlier history, where a block would end the conversation.
`stream`       See `IncrementalGuard`.
`reads_text`   It can judge a plain string even where the answer is a typed object. Implied by the other traits.
`scans`        It takes any value, judges each string in it alone, reads no history and is thread-safe. The core
               hands it a whole history as one list, and runs it in a worker thread when a value is large.
`is_slow`      A function of a value: whether judging it could stall an event loop. If so, it runs in a worker thread.
`does_io`      True if it is sync and yet calls a service, reads a file or runs a model. A durable workflow then has it
               run in an activity or step, as it does any async guard.
`warm_up`      A function that does slow one-off work, such as compiling. On an event loop, the core runs it in a worker
               thread before the guard's first call, and with `streams=True` before its first stream. It may run twice.
`with_notes`   A function of a value and a dict, which the core calls in place of a sync guard that takes no context.
               Such guards that follow one another in a check get the same dict, in which to share work. They must not
               change a value in place, and a verdict must not depend on the notes.
`reads_history_values`  False if it has no use for the personal data in `ctx.history`, which is then not restored.
`code_in`      A function of a call's arguments: each text in them that is a query or a command, with its `Quoter`. Real
               values are written into those texts with the quotes and escapes that keep them data.
`stages`       The stages at which it makes sense. Any other is refused at construction.
`watches`      The names of tools that it looks for in history. They are checked as those in `tools=` are.
`__name__`     Its name in decisions, spans and errors.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar, final, overload, runtime_checkable

T = TypeVar('T')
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


@final
@dataclass(frozen=True, repr=False)
class BySentence:
    """A guard that the core asks about each sentence of an answer. Called directly, it judges the value whole."""

    guard: Callable[..., Any]
    overlap: int
    in_flight: int
    stages = ('output',)

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return self.guard

    def __call__(self, *arguments: Any) -> Any:
        return self.guard(*arguments)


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


class Waits(Protocol):
    """How a check waits: on an event loop, or by blocking its caller."""

    blocks: bool

    async def in_thread(self, call: Callable[[], T], name: str) -> T:
        """Run `call` where it stalls no event loop."""

    async def wait(self, pending: Awaitable[T], name: str) -> T:
        """Await what needs an event loop."""


class Masked(NamedTuple):
    """A value with stand-ins. `value` is the very one given, if nothing changed."""

    value: Any
    kinds: tuple[str, ...]
    """Of the values that were swapped."""


class Restored(Protocol):
    """A value whose stand-ins have been swapped for real values, and the way back."""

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
    """Restores a text that arrives in chunks, and takes what guards release of it back across."""

    async def feed(self, chunk: str, /, *, is_last: bool = False) -> str:
        """Return the real form of all but a stand-in that may still be arriving."""

    def so_far(self) -> Restored:
        """The way back for the values that `feed` has returned until now."""

    async def expect(self, text: str, /) -> None:
        """Note the stand-ins of a text that was not fed, whose real form will come to `put_back`."""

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
        """Where an unfinished stand-in may begin at the end of `text`, or else its length."""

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
