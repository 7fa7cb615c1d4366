"""What an adapter hands to the core, and what it gets back: parts in, edits out."""

import enum
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, Literal, NamedTuple, TypeAlias, get_args

from handrail.errors import PolicyError

Kind: TypeAlias = Literal[
    'user',
    'feedback',
    'result',
    'notice',
    'call',
    'hosted_result',
    'answer',
    'text',
    'reasoning',
    'summary',
    'refusal',
    'citation',
]
"""
user           What the user wrote.
feedback       What the model reads as the user's, and is not: a retry instruction, or content that a tool attached.
result         What a tool returned.
notice         What stands for a result and is only scrubbed, such as a guard's message or a person's denial.
call           A tool call. Its value is the arguments, as JSON text or a dict.
hosted_result  What a tool that runs at the provider returned. Guards see it only in `ctx.history`.
answer         What the SDK takes for the run's output: text, JSON, an image or the arguments of an output tool.
text           Any other text that the model wrote for the user.
reasoning      The model's thinking.
summary        What a model wrote in place of earlier turns.
refusal        The model's reason for giving no answer.
citation       What a reader is shown of a source.
"""

_KINDS: Final = frozenset(get_args(Kind))
NON_ANSWER: Final = frozenset(['text', 'reasoning', 'summary', 'refusal', 'citation'])
FROM_MODEL: Final = NON_ANSWER | {'call', 'hosted_result', 'answer'}


class Part(NamedTuple):
    """One readable piece of an SDK's messages."""

    ref: Hashable
    """The adapter's own address for it. Edits come back under it."""
    kind: Kind
    value: Any
    tool: str = ''
    call_id: str = ''
    signature: str | None = None
    """Set if the provider signed this very text, which then cannot be edited."""
    is_new: bool = False
    """Set on user text that this run added, wherever it stands, and on a result that was added during a pause."""
    has_run: bool = True
    """Cleared on a result or a notice whose call is known never to have run."""

    def __repr__(self) -> str:
        return f'Part({self.ref!r}, {self.kind!r})'


class _Drop(enum.Enum):
    DROP = enum.auto()


DROP: Final = _Drop.DROP
"""The edit that takes a part out."""


@dataclass(frozen=True, slots=True)
class Moved:
    """The edit for an answer whose replacement is of another output type, and so belongs in another part."""

    tool: str
    """The output tool to call, or `''` for the response's text."""
    text: str = field(repr=False)


Edits: TypeAlias = dict[Any, Any]
"""By `ref`: the part's new value, `DROP` or `Moved`. A part that is not listed stays as it is."""


@dataclass(slots=True, repr=False)
class Outcome:
    """What to do with some parts. Apply `edits` even if there is an `error`."""

    edits: Edits = field(default_factory=dict)
    error: Exception | None = None
    """What ends the run. Raise it where the SDK allows."""
    retry: str | None = None
    """Set when the answer is sent back: ask the model again with this instruction."""
    value: Any = None
    """The answer as guards left it, still with any stand-ins."""
    has_answer: bool = False
    """Whether an answer has passed, so that `value` is set."""
    refused: list[Any] = field(default_factory=list)
    """The supplied results whose edit is a guard's message, which replaces the whole result."""
    sources: Edits = field(default_factory=dict)
    """By `ref`, the text to parse an answer from, where history keeps something else."""
    for_caller: Edits = field(default_factory=dict)
    """By `ref`, the text for a caller who gets only the text, where history keeps a placeholder."""
    set_aside: list[Any] = field(default_factory=list)
    """Signed parts that history drops, but that must go back to the provider unchanged for the rest of this run."""

    @property
    def is_refused(self) -> bool:
        """Whether the run ends or the model is asked again. Keep nothing of a refused response but a placeholder."""
        return self.error is not None or self.retry is not None


def refuse_malformed(parts: Sequence[Part]) -> None:
    """Raise for a part that no guard would get, or could read."""
    for part in parts:
        if part.kind not in _KINDS:
            raise PolicyError(f'{part!r} is of no known kind. Use one of: {", ".join(get_args(Kind))}.')
        if part.kind == 'user' and not isinstance(part.value, str):
            raise PolicyError(f'{part!r} holds {type(part.value).__name__}, not text. `TextRuns` joins text parts.')


def start_of_turn(parts: Sequence[Part], *, may_prefill: bool = True) -> int:
    """The position of the first part since the model last spoke.

    With `may_prefill`, model text at the very end is the caller's start of the answer, and no reply.
    """
    position = len(parts)
    while may_prefill and position and _is_prose(parts[position - 1]):
        position -= 1
    while position and parts[position - 1].kind not in FROM_MODEL:
        position -= 1
    return position


def _is_prose(part: Part) -> bool:
    return part.kind in ('text', 'citation', 'answer') and not part.tool
