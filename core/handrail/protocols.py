"""What a guard can declare about itself. Each trait is an optional attribute, read once when the policy is built.

`is_redactor`  See `Redactor`.
`placeholders` The texts that a redactor puts in place of values, which no tool may then be given.
`history_redactor`  A redactor that stands for it on earlier history, where a block would end the conversation.
`stream`       See `IncrementalGuard`.
`reads_text`   It can judge a plain string even where the answer is a typed object. Implied by the other traits.
`scans`        It works like the pattern detectors: on any value, a string at a time, with no history, from any
               thread. So the core gives it a whole history in one list, and a thread when a value is large.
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
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, final, overload, runtime_checkable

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
