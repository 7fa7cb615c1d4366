"""The outcome of a chain."""

import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias, final

from handrail.stages import Action, Stage

Outcome: TypeAlias = Action | Literal['error']
Approval: TypeAlias = Literal['approved', 'denied']


@final
@dataclass(frozen=True, slots=True, eq=False)
class Label:
    """What a decision keeps of a guard. Not the guard itself, which may hold credentials and may not pickle."""

    name: str
    shadow: bool = False
    is_redactor: bool = False
    is_incremental: bool = False
    budget: int = -1
    """The place in the policy of its guardrail, whose guards share their retries."""
    max_retries: int = 0
    guardrail: str | None = None
    """Its guardrail's `name`."""
    message: str | None = None
    """Its guardrail's `message`."""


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
    guardrail: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The entry as JSON data, less its `info`, which may quote the value."""
        record = {key: getattr(self, key) for key in ('guardrail', 'guard', 'action', 'seconds', 'shadow', 'error')}
        return record | {'seconds': round(self.seconds, 6)}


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
    run_id: str | None = None
    time: float = field(default_factory=time.time)
    """When the check began, in seconds since 1970."""
    approval: Approval | None = None
    """What a person answered about this call."""
    reasons: tuple[str, ...] = ()
    """Those of the guards that asked for approval, which `message` joins."""
    found: tuple[str, ...] = ()
    """The kinds of value that detectors found, such as `'email'`."""
    revealed: tuple[str, ...] = ()
    """The kinds of value that a tool or the caller got for their stand-ins."""

    @property
    def guardrail(self) -> str | None:
        """The `name` of the guardrail whose guard decided, if it has one."""
        return None if self.decider is None else self.decider.guardrail

    @property
    def trail(self) -> tuple[TrailEntry, ...]:
        """Every guard that ran, in order."""
        return tuple(
            TrailEntry(label.name, outcome, seconds, label.shadow, error, info, label.guardrail)
            for label, outcome, seconds, error, info in self.marks
        )

    @property
    def refused(self) -> bool:
        """Whether the value may not go on: `block` or `retry`."""
        return self.action in ('block', 'retry')

    def to_dict(self) -> dict[str, Any]:
        """A record for an audit log, as JSON data. It holds no value, and no message or `info`, which may quote one."""
        return {
            'time': datetime.fromtimestamp(self.time, UTC).isoformat(timespec='microseconds'),
            'run_id': self.run_id,
            'conversation_id': self.conversation_id,
            'stage': self.stage,
            'tool': self.tool,
            'tool_call_id': self.tool_call_id,
            'action': self.action,
            'guardrail': self.guardrail,
            'guard': self.guard,
            'trail': [entry.to_dict() for entry in self.trail],
            'approval': self.approval,
            'found': sorted(set(self.found)),
            'revealed': sorted(set(self.revealed)),
        }

    def without_value(self) -> 'Decision':
        """A copy that is safe to attach to an exception or a log."""
        return replace(self, value=None)

    def settle(self, label: Label | None, action: Action, message: str | None = None) -> None:
        """Make this the verdict of the guard with `label`."""
        self.action, self.message = action, message
        self.guard, self.decider = None if label is None else label.name, label

    def overrule(self, message: str) -> None:
        """Turn a verdict that cannot be carried out into a block, with its guardrail's message or else `message`."""
        self.marks = [(m[0], 'block', m[2], m[3], m[4]) if m[0] is self.decider else m for m in self.marks]
        self.action, self.message = 'block', (self.decider and self.decider.message) or message

    def grant(self) -> None:
        """Count each `approve` as an `allow`, now that a person has approved. The guard that asked stays named."""
        self.marks = [(m[0], 'allow', m[2], m[3], m[4]) if m[1] == 'approve' else m for m in self.marks]
        if self.action == 'approve':
            is_replaced = any(outcome == 'replace' and not label.shadow for label, outcome, *_ in self.marks)
            self.settle(self.decider, 'replace' if is_replaced else 'allow')

    def __repr__(self) -> str:
        return f'Decision(stage={self.stage!r}, action={self.action!r}, guard={self.guard!r})'
