"""What a policy says about one tool."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, final

from handrail.chain.steps import Step
from handrail.masking import Quoter
from handrail.stages import Stage


@final
@dataclass(frozen=True, slots=True)
class ToolRules:
    """What applies to one tool."""

    steps: Mapping[Stage, tuple[Step, ...]]
    is_hidden: bool
    """Whether to keep it out of requests. A call that the model makes anyway is blocked."""
    is_revealed: bool
    """Whether it gets real values for stand-ins."""
    is_watched: bool
    """Whether a guard looks for its results in history, which must therefore show which calls never ran."""
    refuses_placeholders: bool
    is_awaited: bool = False
    """Whether a person has been asked about a call of it, which must then stay as it was shown."""

    def covers(self, stage: Stage) -> bool:
        """Whether `stage`, one of the two for tools, has any guard for it."""
        return bool(self.steps[stage])

    def enforces(self, stage: Stage) -> bool:
        """`covers`, leaving shadow guardrails out."""
        return any(not step.shadow for step in self.steps[stage])

    def code_in(self, arguments: Mapping[str, Any]) -> dict[str, Quoter]:
        """The queries and commands in a call's arguments, as its enforced guards know them."""
        readers = [step.code_in for step in self.steps['tool_call'] if step.code_in and not step.shadow]
        return {text: quoter for read in readers for text, quoter in read(arguments).items()}

    @property
    def checks_calls(self) -> bool:
        """Whether its calls must go through `run.call`."""
        has_other_work = self.is_revealed or self.is_watched or self.refuses_placeholders or self.is_awaited
        return has_other_work or self.covers('tool_call')
