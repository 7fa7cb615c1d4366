"""The detectors that run finders as well as rules. A program that has no finder never imports them."""

from collections.abc import Callable, Sequence
from typing import Any

from handrail.calls import payload_of
from handrail.protocols import TextStream
from handrail.values import LimitExceeded, Texts, is_large
from handrail.verdicts import GuardrailResult, stock_block
from handrail_detectors.text.detector import Action, Detector, OnFinding
from handrail_detectors.text.findings import Finding
from handrail_detectors.text.locator import Given, Locator
from handrail_detectors.text.mentions import LaterMentions, with_every_mention
from handrail_detectors.text.passage_stream import PassageStream
from handrail_detectors.text.scanning.reading import Reading
from handrail_detectors.text.scanning.search import DEFAULT_PLACEHOLDER
from handrail_detectors.text.scanning.writing import edits_for, written


def finder_detector(locator: Locator, action: Action) -> Detector:
    """Make the guard whose traits fit the locator's finders."""
    if locator.is_async:
        return AsyncDetector(locator, action)
    return (WholeTextDetector if locator.has_user_finders else FinderDetector)(locator, action)


class FinderDetector(Detector):
    """A detector that also reads free text, and follows each name to its other mentions."""

    reads_text = True

    def __init__(self, locator: Locator, action: Action) -> None:
        super().__init__(locator, action)
        # Mentions reach across strings, and finders are too slow to be handed a whole history at each turn.
        self.scans = not (self.is_redactor or locator.has_user_finders)
        self.does_io = locator.has_user_finders

    def __call__(self, value: Any, /) -> GuardrailResult:
        try:
            return self._judge(value, self.locator.read(payload_of(value)))
        except LimitExceeded as error:
            return stock_block(str(error))

    def is_slow(self, value: Any) -> bool:
        return self.locator.is_slow(value)

    def _judge(self, value: Any, texts: Texts) -> GuardrailResult:
        findings = (
            [self._find(texts.strings[0])] if isinstance(value, str) else self._find_all(texts.strings, texts.names)
        )
        return self._decide(value, texts, findings)

    def _decide(self, value: Any, texts: Texts, findings: list[list[Finding]]) -> GuardrailResult:
        kinds = {finding.name for found in findings for finding in found}
        if kinds and not self.is_redactor:
            return self._refusal(kinds)
        placeholder = self.locator.placeholder
        changes = {
            at: written(texts.strings[at], edits_for(found, placeholder)) for at, found in enumerate(findings) if found
        }
        return self._changed(value, texts, changes, kinds)

    def _find(self, text: str) -> list[Finding]:
        [findings] = self.locator.find_all([text], [None])
        if not findings or not self.locator.follows_names:
            return findings
        return LaterMentions(self.locator).add_to(findings, text, Reading(text))

    def _find_all(
        self, strings: Sequence[str], names: Sequence[str | None], given: Given | None = None
    ) -> list[list[Finding]]:
        findings = self.locator.find_all(strings, names, given)
        return with_every_mention(self.locator, strings, names, findings) if self.locator.follows_names else findings

    def _stream(self, on_finding: OnFinding) -> TextStream:
        return PassageStream(self.locator, on_finding)


class WholeTextDetector(FinderDetector):
    """A detector with a user's finders, whose findings may depend on any part of a text. So it cannot stream."""

    stream = None  # type: ignore[assignment]

    def __init__(self, locator: Locator, action: Action) -> None:
        super().__init__(locator, action)
        if locator.placeholder != DEFAULT_PLACEHOLDER and '{name}' in locator.placeholder:
            self.placeholders = None  # The finders' kinds are not known yet, so the core learns them from results.

    def _find(self, text: str) -> list[Finding]:
        return self._find_all([text], [None])[0]


class AsyncDetector(WholeTextDetector):
    """A detector with an async finder. It does the rest of its work in a worker thread."""

    with_notes = None  # type: ignore[assignment]

    async def __call__(self, value: Any, /) -> GuardrailResult:  # type: ignore[override]
        from anyio.to_thread import run_sync

        async def walk(step: Callable[..., Any], *arguments: Any) -> Any:
            # A small value may be tied to its thread, as a cursor is.
            return await run_sync(step, *arguments, abandon_on_cancel=True) if is_big else step(*arguments)

        is_big = is_large(payload := payload_of(value))
        try:
            texts: Texts = await walk(self.locator.read, payload)
            given = await self.locator.find_async(texts.strings, texts.names)
            findings = await run_sync(self._find_all, texts.strings, texts.names, given, abandon_on_cancel=True)
            verdict: GuardrailResult = await walk(self._decide, value, texts, findings)
        except LimitExceeded as error:
            return stock_block(str(error))
        return verdict
