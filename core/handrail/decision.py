"""The outcome of a chain."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias, final

from handrail.stages import Action, Stage

Outcome: TypeAlias = Action | Literal['error']


@final
@dataclass(frozen=True, slots=True, eq=False)
class Label:
    """What a decision keeps of a guard. Not the guard itself, which may hold credentials and may not pickle."""

    name: str
    shadow: bool
    is_redactor: bool
    is_incremental: bool
    budget: int
    """The place in the policy of its guardrail, whose guards share their retries."""
    max_retries: int


# A bare tuple on the hot path: label, outcome, seconds, error type and info. `Decision.trail` names its fields.
Mark: TypeAlias = tuple[Label, Outcome, float, str | None, Any]


@final
@dataclass(frozen=True, slots=True)
class TrailEntry:
    """One guard's part in a decision."""

    guard: str
    action: Outcome
    """The verdict, or `'error'` for a crash that `on_error` did not turn into one."""
    seconds: float
    shadow: bool = False
    error: str | None = None
    """The exception's type, if the guard crashed or timed out."""
    info: Any = field(default=None, repr=False)


@final
@dataclass(slots=True, repr=False, eq=False)
class Decision:
    """What a policy decided about one value."""

    stage: Stage
    value: Any
    """The value after all replacements. At the tool stages, the bare arguments or result."""
    conversation_id: str | None = None
    tool: str | None = None
    tool_call_id: str | None = None
    action: Action = 'allow'
    message: str | None = None
    info: Any = None
    guard: str | None = None
    """Who decided. `None` when every guard allowed."""
    replaced: bool = False
    """Whether `value` is another object than the one checked, whatever the action."""
    marks: list[Mark] = field(default_factory=list)
    decider: Label | None = None

    @property
    def trail(self) -> tuple[TrailEntry, ...]:
        """Every guard that ran, in order."""
        return tuple(
            TrailEntry(label.name, outcome, seconds, label.shadow, error, info)
            for label, outcome, seconds, error, info in self.marks
        )

    @property
    def refused(self) -> bool:
        """Whether the value may not go on: `block` or `retry`."""
        return self.action in ('block', 'retry')

    def without_value(self) -> 'Decision':
        """A copy that is safe to attach to an exception or a log."""
        return replace(self, value=None)

    def overrule(self, message: str) -> None:
        """Turn a verdict that cannot be carried out into a block."""
        self.marks = [(m[0], 'block', m[2], m[3], m[4]) if m[0] is self.decider else m for m in self.marks]
        self.action, self.message = 'block', message

    def __repr__(self) -> str:
        return f'Decision(stage={self.stage!r}, action={self.action!r}, guard={self.guard!r})'
