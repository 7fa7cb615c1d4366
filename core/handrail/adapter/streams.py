"""Decides when each piece of a streamed response may be shown."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, final

from handrail.adapter.answer_formats import TEXT
from handrail.adapter.non_answer_text import common_start
from handrail.adapter.parts import DROP, Edits, Kind, Moved, Outcome, Part
from handrail.adapter.responses import Review
from handrail.chain.checker import Checker
from handrail.chain.stream_gate import StreamGate, can_stream
from handrail.chain.verdicts_in_streams import with_verdicts
from handrail.masking import RestoringStream


class Delta(NamedTuple):
    """Text that may be shown now."""

    ref: Hashable
    text: str
    event: Any
    """An event that was fed under `ref`, to model the new one on."""
    is_original: bool = False
    """Whether `event` holds just this text and may be shown as it is, logprobs included."""


@dataclass(slots=True, eq=False)
class _Text:
    """One text on its way to the reader."""

    ref: Hashable
    kind: Kind
    event: Any
    gate: StreamGate
    is_gated: bool
    restoring: RestoringStream | None
    """Set if the gate needs real values for stand-ins. `ready` and `shown` then hold those too."""
    chunks: list[str] = field(default_factory=list)
    ready: str = ''
    """Cleared by the gate or the verdict, and not yet shown."""
    shown: list[str] = field(default_factory=list)
    is_judged: bool = False

    def as_part(self, text: str | None = None) -> Part:
        return Part(self.ref, self.kind, ''.join(self.chunks) if text is None else text)

    def delta(self, cleared: str, *, is_last: bool) -> list[Delta]:
        """Pass on the start of what is ready, with its stand-ins back in."""
        self.ready = self.ready[len(cleared) :]
        self.shown.append(cleared)
        text = cleared if self.restoring is None else self.restoring.put_back(cleared, is_last=is_last)
        return [Delta(self.ref, text, self.event)] if text else []


@final
class ResponseStream:
    """A queue between a model's stream and its reader. Each method returns what may be shown now, in order.

    Under incremental guards, text passes through a gate as it arrives. Otherwise all waits for `finish`. Either way
    the finished response gets the same review as one that was not streamed. If the stream breaks off, drop this
    object: what it holds is never shown. No method raises: an error ends the showing, and `finish` returns it.
    """

    def __init__(
        self,
        checker: Checker,
        review: Review,
        conclude: Callable[[Sequence[Part], bool, Exception | None], Awaitable[Outcome]],
    ) -> None:
        plan = checker.plan
        self._steps = plan.steps['output']
        self._waiter = checker.waiter
        self._sentence_judge = checker.sentence_judge() if TEXT in review.formats else None
        self._enforces_output = plan.enforces_output
        self._enforces_sentences = plan.enforces_sentences
        self._review = review
        self._stand_ins = review.stand_ins if plan.enforces_output or self._sentence_judge is not None else None
        self._conclude = conclude
        is_typed = plan.enforces_output and TEXT not in review.formats
        self.is_live = not is_typed and can_stream(self._steps)
        """False when everything further waits for `finish`."""
        self._texts: dict[Hashable, _Text] = {}
        self._queue: deque[tuple[_Text | None, str, Any]] = deque()
        """Events, each held delta, and each gated text in the place where its remainder belongs."""
        self._passage: list[_Text] = []
        """The messages that the reader sees in a row. The gate of the first reads them all, as one text."""
        self._agreed = ''
        """What that gate has cleared, and is not yet shown. From the second message on, it limits what is."""
        self._verdicts: dict[str, Any] = {}
        """What is left of each judged text, for events that repeat it."""
        self._error: Exception | None = None

    @property
    def is_holding(self) -> bool:
        """Whether anything waits, so that an event shown now would overtake it."""
        return bool(self._queue)

    @property
    def is_blocked(self) -> bool:
        """Whether the response is sure to be refused, so that the rest need not be read."""
        return self._error is not None

    def hold(self) -> None:
        """Keep everything further for `finish`."""
        self.is_live = False

    def watching(self, source: AsyncIterator[Any], is_last: Callable[[Any], bool] | None = None) -> AsyncIterator[Any]:
        """A model's events, with `VERDICT_IN` between them whenever `poll` may have more to show. Close it after use.

        `is_last` tells an event on which `finish` is called. Without this method, a sentence that has passed is shown
        with the next piece of its text.
        """
        if self._sentence_judge is None or self._waiter.blocks:
            return source
        return with_verdicts(source, self._sentence_judge, self._expect_end, is_last)

    async def poll(self) -> list[Any]:
        """Take the verdicts on sentences that have come in."""
        for text in self._texts.values():
            if self.is_live and text.is_gated and not text.is_judged:
                await self._pass(text, '')
        return self._release()

    async def feed(self, ref: Hashable, kind: Kind, delta: str, event: Any = None) -> list[Any]:
        """Take a piece of the `text`, `reasoning` or `refusal` at `ref`. The answer is fed as `text`."""
        if (text := self._texts.get(ref)) is None:
            text = await self._open(ref, kind, event)
        elif text.is_judged:
            self.hold()
        text.chunks.append(delta)
        if not text.is_gated:
            self._queue.append((text, delta, event))
        elif self.is_live:
            text.event = event
            await self._pass(text, delta)
        return self._release()

    async def add(self, event: Any, *, is_call: bool = False) -> list[Any]:
        """Take any other event. It comes out once the texts before it have been judged and shown.

        `is_call` marks the start of a tool call, which ends those texts.
        """
        if is_call:
            await self._end(*self._texts.values())
        self._queue.append((None, '', event))
        return self._release()

    async def end(self, ref: Hashable) -> list[Any]:
        """Note that a piece of reasoning or a refusal is complete. Any other text may yet be the answer."""
        if (text := self._texts.get(ref)) is not None and text.kind != 'text':
            await self._end(text)
        return self._release()

    async def edits(self, parts: Sequence[Part]) -> Edits:
        """The edits for an event that has come out of the queue and repeats these parts."""
        edits: Edits = {}
        for part in parts:
            try:
                if (value := await self._verdict(part)) != part.value:
                    edits[part.ref] = value
            except Exception as error:
                self._fail(error)
                edits[part.ref] = DROP
        return edits

    async def finish(self, parts: Sequence[Part], *, can_retry: bool = True) -> tuple[list[Any], Outcome]:
        """Judge the finished response as `Run.response` does. Nothing is left to show if it is refused."""
        if self._enforces_sentences and any(any(text.shown) for text in self._passage):
            can_retry = False  # The reader has had the start of this answer.
        outcome = await self._conclude(parts, can_retry, self._error)
        if outcome.is_refused:
            if self._sentence_judge is not None:
                self._sentence_judge.cancel()
                self.hold()  # Or a later `poll` would show its sentences.
            return [], outcome
        verdicts = {part.ref: self._review.shown.get(part.ref, part.value) for part in parts}
        said = {part.ref: part.value for part in parts if isinstance(part.value, str) and part.kind != 'call'}
        self._verdicts |= {text: verdicts[ref] for ref, text in said.items()}
        try:
            for text in self._texts.values():
                part = text.as_part()
                verdict = verdicts[text.ref] if said.get(text.ref) == part.value else await self._verdict(part)
                if text.is_gated and not self._enforces_output:
                    verdict = part.value  # The reader has had it as written. Only history gets a respelled date.
                await self._settle(text, verdict.text if isinstance(verdict, Moved) and not verdict.tool else verdict)
        except Exception as error:
            return [], await self._conclude(parts, can_retry, error)
        return self._remainder(), outcome

    def _expect_end(self) -> None:
        for text in self._passage[-1:] if self.is_live else ():
            text.gate.expect_end()

    async def _pass(self, text: _Text, delta: str, *, is_last: bool = False) -> None:
        """Put a piece of text through its gate."""
        if text.restoring is not None:
            try:
                delta = await text.restoring.feed(delta, is_last=is_last)
            except Exception as error:
                return self._fail(error)
        text.ready += text.gate.feed(delta)
        if len(self._passage) > 1 and text.kind == 'text':
            self._agreed += self._passage[0].gate.feed(delta)
        if self._sentence_judge is not None and not text.ready:
            text.ready = await text.gate.catch_up()
        if text.gate.blocked:
            if text.kind != 'text':  # The finished response may lack it, and could then give no decision.
                await self._judge([text], [text.as_part().value])
            self._fail(text.gate.blocked)

    async def _verdict(self, part: Part) -> Any:
        if part.value in self._verdicts:
            return self._verdicts[part.value]
        return await self._review.other_text.guard(part._replace(kind='text') if part.kind == 'answer' else part)

    async def _open(self, ref: Hashable, kind: Kind, event: Any) -> _Text:
        await self._end(*(text for text in self._texts.values() if text.kind != 'text'))
        if kind == 'text' and self._passage and self.is_live:
            await self._pass(self._passage[-1], '', is_last=True)
            if len(self._passage) == 1:
                self._agreed = self._passage[0].ready
            await self._judge(self._passage[-1:], [self._passage[-1].as_part().value])
        restoring = self._stand_ins.stream() if self._stand_ins is not None and self.is_live else None
        gate = await StreamGate.opened(self._steps, self._waiter, self._sentence_judge, restoring)
        text = self._texts[ref] = _Text(ref, kind, event, gate, self.is_live, restoring)
        if text.is_gated:
            self._queue.append((text, '', event))
            self._passage += [text] if kind == 'text' else []
        return text

    async def _end(self, *texts: _Text) -> None:
        """Judge texts that are complete and are not the answer."""
        others = [text for text in texts if not text.is_judged and text not in self._passage]
        await self._judge(others, [text.as_part().value for text in others])
        if self._passage and self._passage[-1] in texts and self.is_live:
            passage, self._passage = self._passage, []
            await self._judge(passage, [text.as_part().value for text in passage], are_adjacent=True)

    async def _judge(self, texts: Sequence[_Text], said: Sequence[str], *, are_adjacent: bool = False) -> None:
        if not self.is_live:
            return
        try:
            pieces = await self._review.other_text.across(said) if are_adjacent else said
            for text, whole, piece in zip(texts, said, pieces, strict=True):
                self._verdicts[whole] = verdict = await self._review.other_text.guard(text.as_part(piece))
                await self._settle(text, verdict)
        except Exception as error:
            self._fail(error)

    async def _settle(self, text: _Text, guarded: Any) -> None:
        """Make ready what the verdict on the whole text leaves to show."""
        if isinstance(guarded, str) and text.restoring is not None and self._stand_ins is not None:
            await text.restoring.expect(guarded)
            guarded = (await self._stand_ins.restore(guarded)).value
        text.ready = text.gate.rest(guarded, ''.join(text.shown)) if isinstance(guarded, str) else ''
        text.is_judged = True

    def _fail(self, error: Exception) -> None:
        self._error = self._error or error
        self.hold()

    def _release(self) -> list[Any]:
        released = []
        while self._queue and self.is_live:
            text, _, event = self._queue[0]
            if text is None:
                released.append(event)
            else:
                cleared = self._agree(text) if len(self._passage) > 1 and text in self._passage else text.ready
                if cleared or text.is_judged:
                    released += text.delta(cleared, is_last=text.is_judged and cleared == text.ready)
                if text.ready or not text.is_judged:
                    break
            self._queue.popleft()
        return released

    def _agree(self, text: _Text) -> str:
        """As much of what is ready as the gate for the whole passage has cleared too."""
        cleared = common_start(text.ready, self._agreed)
        self._agreed = self._agreed[len(cleared) :]
        if self._agreed and cleared != text.ready:  # A finding reaches across messages.
            self.hold()
        return cleared

    def _remainder(self) -> list[Any]:
        queued = {text for text, _, _ in self._queue}
        # These went on after their end.
        late = [(text, '', text.event) for text in self._texts.values() if text not in queued]
        unchanged = {text for text in queued if text and not text.is_gated and text.ready == text.as_part().value}
        released = []
        for text, delta, event in [*late, *self._queue]:
            if text is None:
                released.append(event)
            elif text in unchanged:
                released.append(Delta(text.ref, delta, event, is_original=True))
            else:
                released += text.delta(text.ready, is_last=True)
        self._queue.clear()
        return released
