"""Judges what the user has written since the model last spoke."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar, final

from handrail.adapter.parts import Edits, Part
from handrail.adapter.scrubbing import Scrubber
from handrail.chain.checker import Checker
from handrail.chain.parallel_guards import overlap
from handrail.chain.steps import Step
from handrail.chain.sync_and_async import BLOCKING
from handrail.decision import Decision
from handrail.errors import InputBlocked
from handrail.verdicts import BLOCKED_PROMPT, EMPTIED

T = TypeVar('T')


@final
class Prompts:
    """The input stage of one run."""

    def __init__(self, checker: Checker, scrubber: Scrubber) -> None:
        self._checker = checker
        self._plan = checker.plan
        self._scrubber = scrubber
        self._of_this_turn: dict[str, str] = {}
        """Each text judged since the model last spoke, and what it became. Met again, it is a copy."""
        self.undecided: list[str] = []
        """Texts that the parallel guards have yet to pass."""
        self._refused_text: str | None = None
        self.refusal: InputBlocked | None = None
        """Set once a verdict has blocked a prompt. An `InputBlocked` that a guard raises is no verdict."""

    def end_turn(self) -> None:
        """The model has spoken, so a text that comes again is a new message."""
        self._of_this_turn.clear()

    def is_copy(self, part: Part) -> bool:
        return part.value in self._of_this_turn

    def was_refused(self, part: Part) -> bool:
        return self._refused_text is not None and self._refused_text in (part.value, self._of_this_turn.get(part.value))

    def raise_for_history(self) -> None:
        """Raise `InputBlocked` if a guard has refused an earlier message, or could not judge one."""
        if (refused := self._scrubber.refusal) is not None:
            raise self._refuse(refused, None)

    async def guard(self, prompts: Sequence[Part]) -> Edits:
        """Run the sequential guards, and leave the texts for the parallel ones. Raises `InputBlocked`."""
        self.raise_for_history()
        edits: Edits = {}
        for part in prompts:
            # A stored placeholder must not block again. One that the user typed last is a prompt like any other.
            if part.value == BLOCKED_PROMPT and part is not prompts[-1]:
                continue
            if not self.is_copy(part):
                text = await self._judge(self._plan.sequential, part.value)
                if text != part.value and not text.strip():
                    text = EMPTIED
                self._of_this_turn[part.value] = text
                self._of_this_turn.setdefault(text, text)
                self._scrubber.settle(part, text)
                if self._plan.parallel:
                    self.undecided.append(text)
            if (text := self._of_this_turn[part.value]) != part.value:
                edits[part.ref] = text
        return edits

    async def decide(self) -> None:
        """Run the parallel guards. Raises `InputBlocked`."""
        while self.undecided:
            await self._judge(self._plan.parallel, passed := self.undecided[0])
            self.undecided = [text for text in self.undecided if text != passed]

    async def beside(self, call: Callable[[], Awaitable[T]]) -> T:
        """Run the parallel guards beside `call`, which a block cancels. With no event loop, they run first."""
        if self.undecided and self._checker.waiter is not BLOCKING:
            return await overlap(self.decide, call)
        await self.decide()
        return await call()

    async def _judge(self, steps: Sequence[Step], text: str) -> str:
        if not steps:
            return text
        decision = await self._checker.judge_prompt(steps, text)
        if decision.action == 'block':
            self._refused_text = text
            raise self._refuse(decision, await self._checker.for_caller(decision.message))
        self._scrubber.note_clean(decision, steps, text)
        guarded: str = decision.value
        return guarded

    def _refuse(self, decision: Decision, message: str | None) -> InputBlocked:
        if decision.stage != 'input':  # An earlier result or answer was refused, in words for the model.
            decision.overrule(InputBlocked.default_message)
        self.refusal = InputBlocked(message or decision.message, decision=decision.without_value())
        return self.refusal
