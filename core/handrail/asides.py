"""Model text that is not the answer: beside a tool call, reasoning, a refusal or a citation."""

from collections.abc import Awaitable, Callable
from typing import final

from handrail.decision import Decision


@final
class Asides:
    """The asides of one response, each judged once however often a stream repeats it. Made by `Run.asides`."""

    def __init__(self, judge: Callable[[str, bool], Awaitable[str | None]], typed: bool) -> None:
        self._judge = judge
        self._typed = typed
        self._verdicts: dict[tuple[str, bool], str | None] = {}
        self.are_spoiled = False
        """Whether a guard that is no redactor changed the answer. The asides may repeat what it took out."""

    def note_answer(self, answer: Decision) -> None:
        """Call with the verdict on the response's answer, before judging the asides that are left."""
        changed_by = (label for label, outcome, *_ in answer.marks if outcome == 'replace')
        self.are_spoiled |= any(not (label.shadow or label.is_redactor) for label in changed_by)

    async def judge(self, text: str, *, is_prose: bool = True) -> str | None:
        """The text to keep, or `None` to drop it. Only guards that read any text get what is not prose."""
        if not text:
            return text
        if self.are_spoiled:
            return None
        key = text, self._typed or not is_prose
        if key not in self._verdicts:
            self._verdicts[key] = await self._judge(*key)
        return self._verdicts[key]
