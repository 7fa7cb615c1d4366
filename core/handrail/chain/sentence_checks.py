"""Judges a text a sentence at a time, several at once, whether it is whole or still arriving."""

import dataclasses
import functools
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from time import perf_counter
from typing import Any, Final, TypeAlias, final

from handrail.chain.background import Background
from handrail.chain.guard_calls import GuardReply, ask_guard
from handrail.chain.sentence_ends import SentenceCutter
from handrail.chain.steps import Step
from handrail.chain.sync_and_async import Waiter
from handrail.context import GuardContext
from handrail.errors import OutputBlocked
from handrail.masking import Restored
from handrail.verdicts import ALLOW, GuardrailResult, Score, stock_block

Ask: TypeAlias = Callable[[Step, str, Restored | None], Coroutine[Any, Any, GuardReply]]
Started: TypeAlias = dict[tuple[Step, str], Background[GuardReply]]

_STARTED: Final = object()
"""In `ctx.state`, those of the latest stream. The verdict on its whole text is made of them, so none is asked twice."""
_REACHES_BACK: Final = stock_block('Blocked: a guardrail changed a sentence that had already passed.')


@final
class SentenceJudge:
    """Starts the checks of one response, each once."""

    def __init__(self, ask: Ask, waiter: Waiter, earlier: Started | None = None) -> None:
        self._ask = ask
        self._waiter = waiter
        self._earlier = earlier or {}
        self._started: Started = {}
        self.on_verdict: Callable[[], None] | None = None
        """Set while a reader can be woken by the end of a check."""

    @property
    def is_busy(self) -> bool:
        return any(not check.is_done for check in self._started.values())

    def share_through(self, state: dict[Any, Any]) -> None:
        state[_STARTED] = self._started

    def check(self, step: Step, text: str, restored: Callable[[], Restored | None]) -> Background[GuardReply]:
        check = self._started.get((step, text)) or self._earlier.get((step, text))
        if check is None or check.is_cancelled:
            ask = functools.partial(self._ask, step, text, restored())
            check = self._started[step, text] = Background(ask, self._waiter, self._wake)
        return check

    def cancel(self) -> None:
        for check in self._started.values():
            check.cancel()

    def _wake(self) -> None:
        if self.on_verdict is not None:
            self.on_verdict()


@dataclasses.dataclass(slots=True)
class _Sentence:
    text: str
    earlier: str
    """What its guards read before it."""
    checks: list[Background[GuardReply]] = dataclasses.field(default_factory=list)


@final
class SentenceChecks:
    """A queue of one text's sentences, which leave it in order as they pass every one of `steps`.

    `restored` gives the real values that the text holds so far. No cut divides one, or its half could not be masked.
    """

    def __init__(self, steps: Sequence[Step], judge: SentenceJudge, restored: Callable[[], Restored | None]) -> None:
        assert steps[0].by_sentence is not None
        self._steps = steps
        self._overlap, self._in_flight = steps[0].by_sentence
        self._judge = judge
        self._restored = restored
        self._cutter = SentenceCutter(self._may_cut_after)
        self._written: list[str] = []
        self._passed: list[str] = []
        self._waiting: deque[_Sentence] = deque()
        self._running: deque[_Sentence] = deque()
        self._has_guessed = False
        self._ending: str | None = None
        """What is expected to end the text, until there is room to check its last sentence."""
        self.answers: list[GuardReply] = []
        self.is_refused = False
        """Whether the last of `answers` ends the text."""

    @property
    def awaited(self) -> Background[GuardReply] | None:
        """The check that holds up the next sentence."""
        checks = self._running[0].checks if self._running and not self.is_refused else ()
        return next((check for check in checks if not check.is_done), checks[0] if checks else None)

    @property
    def is_behind(self) -> bool:
        """Whether to wait for `awaited` before reading on: the queue is full, or the first sentence would be late."""
        is_first_due = not self._passed and self._judge.on_verdict is None
        return self.awaited is not None and (bool(self._waiting) or is_first_due)

    def feed(self, chunk: str) -> str:
        """Return the sentences that have passed by now. Raises `OutputBlocked` once the rest is of no use."""
        passed = self.take(chunk)
        if self.is_refused and not passed:
            verdict = self.answers[-1].verdict
            if verdict is None or verdict.action == 'block':
                raise OutputBlocked()
        elif not (self._written or self._has_guessed) and self._cutter.seems_ended():
            self._has_guessed = True  # The first check need not wait for the chunk that confirms the end.
            self._start(_Sentence(self._cutter.rest, ''))
        self._guess_last()
        return passed

    def expect_end(self, ending: str) -> None:
        """Check the last sentence ahead of the verdict on the whole text, which alone can release it."""
        self._ending = ending
        self._guess_last()

    def _guess_last(self) -> None:
        """Start the checks of the expected ending, which may be more than one sentence."""
        room = 0 if self._waiting or self.is_refused else self._in_flight - len(self._running)
        if self._ending is not None and room > 0:
            last = SentenceCutter(self._may_cut_after).feed(self._cutter.rest + self._ending, is_last=True)
            for index, text in enumerate(last[:room]):
                self._start(_Sentence(text, self._tail(self._written + last[:index])))
            self._ending = None

    def _may_cut_after(self, text: str) -> bool:
        return (real := self._restored()) is None or not real.ends_inside(text)

    def take(self, chunk: str = '', *, is_last: bool = False) -> str:
        """Take more text, start the checks that there is room for, and return what has passed."""
        for text in self._cutter.feed(chunk, is_last=is_last) if chunk and not self.is_refused else ():
            self._waiting.append(_Sentence(text, self._tail(self._written)))
            self._written.append(text)
        before = len(self._passed)
        while not self.is_refused:
            if self._running and self._is_settled(self._running[0]):
                self._running.popleft()
            elif self._waiting and len(self._running) < self._in_flight and not self.is_refused:
                self._running.append(self._start(self._waiting.popleft()))
            else:
                break
        if self.is_refused and self._steps[0].shadow:  # The answer goes on, and so do other guards' checks.
            for check in (check for sentence in self._running for check in sentence.checks):
                check.cancel()
        elif self.is_refused:
            self._judge.cancel()
        return ''.join(self._passed[before:])

    def _start(self, sentence: _Sentence) -> _Sentence:
        text = (sentence.earlier + sentence.text).rstrip()
        steps = self._steps if sentence.text.strip() else ()
        sentence.checks = [self._judge.check(step, text, self._restored) for step in steps]
        return sentence

    def _is_settled(self, sentence: _Sentence) -> bool:
        """Whether the first sentence has passed, by the answers that are in."""
        if any(check.is_cancelled for check in sentence.checks):
            self._start(sentence)
        answers = []
        for check in sentence.checks:
            if not check.is_done:
                return False
            answers.append(answer := check.result())
            if answer.ends_chain:
                return self._refuse(answer)
        text, verdict = sentence.text, answers[0].verdict if answers else None
        if verdict is not None and verdict.action == 'replace':  # Concurrent guards cannot, so this one is alone.
            if sentence.earlier != (passed := self._tail(self._passed)):
                sentence.earlier = passed  # It may have objected only to what it has replaced already.
                return self._is_settled(self._start(sentence))
            if not (isinstance(verdict.replacement, str) and verdict.replacement.startswith(passed)):
                return self._refuse(GuardReply(_REACHES_BACK, answers[0].seconds))
            text = verdict.replacement[len(passed) :] + text[len(text.rstrip()) :]
        self.answers += answers
        self._passed.append(text)
        return True

    def _refuse(self, answer: GuardReply) -> bool:
        self.answers.append(answer)
        self.is_refused = True
        return False

    def _tail(self, sentences: list[str]) -> str:
        """As few of the last sentences as make up the overlap."""
        tail, start = '', len(sentences)
        while start and len(tail) < self._overlap:
            start -= 1
            tail = sentences[start] + tail
        return tail


async def ask_by_sentence(
    step: Step, value: Any, ctx: GuardContext[Any], waiter: Waiter, restored: Restored | None
) -> GuardReply:
    """The answers on a whole text's sentences, as one. Any other value is judged whole."""
    if not (isinstance(value, str) and value.strip()):
        return await ask_guard(step, value, ctx, waiter)
    start = perf_counter()
    judge = SentenceJudge(lambda step, text, _: ask_guard(step, text, ctx, waiter), waiter, ctx.state.get(_STARTED))
    checks = SentenceChecks([step], judge, lambda: restored)
    try:
        passed = [checks.take(value, is_last=True)]
        while check := checks.awaited:
            await check.wait()
            passed.append(checks.take())
    finally:
        judge.cancel()
    if checks.is_refused:
        return dataclasses.replace(checks.answers[-1], seconds=perf_counter() - start)
    crash = next((answer.crash for answer in checks.answers if answer.crash is not None), None)
    verdicts = [answer.verdict for answer in checks.answers if answer.verdict is not None]
    return GuardReply(_joined(verdicts, value, ''.join(passed)), perf_counter() - start, crash)


def _joined(verdicts: Sequence[GuardrailResult], written: str, passed: str) -> GuardrailResult:
    """One verdict for sentences that all passed. Its `info` is the highest score, or else the last."""
    infos = [verdict.info for verdict in verdicts if verdict.info is not None]
    scores = [info for info in infos if isinstance(info, Score)]
    info = max(scores, key=lambda score: score.value) if scores else infos[-1] if infos else None
    if passed == written:
        return ALLOW if info is None else GuardrailResult.allow(info=info)
    found = sorted({kind for verdict in verdicts for kind in verdict.found})
    return GuardrailResult('replace', None, passed, info, tuple(found))
