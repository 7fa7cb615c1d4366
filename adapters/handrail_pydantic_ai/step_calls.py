"""What is known of the current step's tool calls. A run's policies share it, so that each judges a call once."""

from dataclasses import dataclass, field
from typing import Any

from pydantic_ai.capabilities import RawToolArgs

from handrail.adapter import Proceed, Run, Snapshot


@dataclass
class StepCalls:
    """Each field is by call id."""

    names: dict[str, str] = field(default_factory=dict)
    """What the model called the tool."""
    written: dict[str, RawToolArgs] = field(default_factory=dict)
    """What the arguments were validated from."""
    valid: dict[str, Snapshot] = field(default_factory=dict)
    """What they were validated as. Other capabilities may change them afterwards."""
    verdicts: dict[str, Proceed] = field(default_factory=dict)
    """What all the policies together make of the call."""
    own_verdicts: dict[str, dict[Run, Proceed]] = field(default_factory=dict)
    """What each made of it, in the order in which they judged."""
    released: set[str] = field(default_factory=set)
    """The calls whose real values have been reported as revealed."""
    new_edits: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The arguments that a person has just written for a call."""
    kept_edits: dict[str, dict[str, Any]] = field(default_factory=dict)
    """A person's arguments for a call that has paused again. The SDK forgets them."""

    def forget(self) -> None:
        """Begin a step. Some models number the calls of each response from zero."""
        for known in vars(self).values():
            known.clear()
