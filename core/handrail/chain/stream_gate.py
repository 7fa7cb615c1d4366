"""The gate between a model's text stream and whoever reads it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, takewhile
from typing import Final, Self, TypeAlias, final

from handrail.chain.sentence_checks import SentenceChecks, SentenceJudge
from handrail.chain.steps import Step
from handrail.errors import OutputBlocked, PolicyError
from handrail.masking import RestoringStream, Waits
from handrail.protocols import TextStream


def can_stream(steps: Sequence[Step]) -> bool:
    """Whether every guard that is enforced can work on a stream."""
    return all(step.shadow or step.is_incremental for step in steps)


@final
class StreamGate:
    """Releases the start of one text early, as far as the guards allow. The verdict on the whole text still decides.

    Feed it each chunk and show what it returns. At the end, judge the whole text as if it had not been streamed, and
    show `rest` of the result. If the stream breaks off, drop the gate: what it holds is never shown.
    """

    __slots__ = ('_checks', '_has_ended', '_names', '_released', '_streams', 'blocked')

    def __init__(
        self, steps: Sequence[Step], judge: SentenceJudge | None = None, restoring: RestoringStream | None = None
    ) -> None:
        """Guards of sentences hold everything unless there is a `judge`. `restoring` is what the chunks come from."""
        self._names = [step.name for step in steps if not step.shadow]
        self._released: list[str] = []
        self._streams: list[_Stream] | None = None
        self._checks: list[SentenceChecks] = []
        self._has_ended = False
        self.blocked: OutputBlocked | None = None
        """Set once a guard has seen enough to block. The reader may stop the source then."""
        if can_stream(steps):
            with suppress(Exception):  # As in `feed`.
                self._streams = list(_streams_of(steps, judge, restoring))
                self._checks = [stream for stream in self._streams if isinstance(stream, SentenceChecks)]

    @classmethod
    async def opened(
        cls,
        steps: Sequence[Step],
        waiter: Waits,
        judge: SentenceJudge | None = None,
        restoring: RestoringStream | None = None,
    ) -> Self:
        """Make a gate once its guards have done their one-off work, which would stall an event loop."""
        for step in steps if can_stream(steps) else ():
            with suppress(Exception):  # The check of the whole text meets it again, and applies `on_error`.
                await step.warm_up(waiter, streams=not step.shadow or judge is not None)
        return cls(steps, judge, restoring)

    @property
    def is_live(self) -> bool:
        """False when everything further is held for the verdict."""
        return self._streams is not None

    def feed(self, chunk: str) -> str:
        """Return the text that may be shown now. Never raises."""
        if self._streams is None:
            return ''
        try:
            chunk = _feed(self._streams, chunk)
        except Exception as error:
            # Hold the rest. The check of the whole text gives the verdict, or applies `on_error`.
            self._streams = None
            self.blocked = error if isinstance(error, OutputBlocked) else None
            return ''
        if chunk:
            self._released.append(chunk)
        return chunk

    def expect_end(self) -> None:
        """Note that no more text will come, so that its last sentence can be checked beside the others."""
        if self._has_ended:  # Its streams have given up what they held, and cannot do so again.
            return
        self._has_ended = True
        with suppress(Exception):  # The check of the whole text meets it again.
            _expect_end(self._streams or (), '')

    async def catch_up(self) -> str:
        """Wait for a sentence's verdict if reading on would be of no use, and return what may then be shown."""
        while self.is_live and (check := next((c.awaited for c in self._checks if c.is_behind), None)):
            await check.wait()
            if text := self.feed(''):
                return text
        return ''

    def rest(self, guarded: str, shown: str | None = None) -> str:
        """What remains to be shown of `guarded`, the whole text after the chain.

        Pass `shown` if the reader has had less than `feed` returned.
        """
        if self.blocked is not None:
            raise self.blocked
        released = ''.join(self._released) if shown is None else shown
        if not guarded.startswith(released):
            raise PolicyError(
                f'The stream() of one of {self._names} released text that the guard changes in the whole answer. '
                'Hold back text until nothing still to come can change it.'
            )
        return guarded[len(released) :]


@final
class _ShadowStream:
    """Starts a shadow guardrail's checks of sentences as the text goes by, and holds none of it back.

    The verdict on the whole text then finds them done, and does not keep the reader waiting for the end.
    """

    def __init__(self, steps: Sequence[Step], judge: SentenceJudge, restoring: RestoringStream | None) -> None:
        self._streams: list[_Stream] = []
        with suppress(Exception):  # Nothing done for a shadow guardrail may change the stream.
            self._streams = _opened(steps, judge, restoring)

    def feed(self, chunk: str) -> str:
        try:
            _feed(self._streams, chunk)
        except Exception:  # It would block, or has crashed. The check of the whole text records that.
            self._streams = []
        return chunk

    def expect_end(self, ending: str) -> None:
        with suppress(Exception):
            _expect_end(self._streams, ending)


_Stream: TypeAlias = TextStream | SentenceChecks | _ShadowStream
_CHECK_SENTENCES: Final = (SentenceChecks, _ShadowStream)


def _streams_of(
    steps: Sequence[Step], judge: SentenceJudge | None, restoring: RestoringStream | None
) -> Iterator[_Stream]:
    """What a text passes through, in order. A shadow guardrail is among them only if it has sentences to check."""
    for _, group in groupby(steps, lambda step: step.position):
        guardrail = list(group)
        if not guardrail[0].shadow:
            yield from _opened(guardrail, judge, restoring)
            continue
        incremental = list(takewhile(lambda step: step.is_incremental, guardrail))
        if judge is not None and any(step.by_sentence for step in incremental):
            yield _ShadowStream(incremental, judge, restoring)


def _opened(steps: Sequence[Step], judge: SentenceJudge | None, restoring: RestoringStream | None) -> list[_Stream]:
    """A stream for each of one guardrail's steps. Those that get each sentence at once share theirs."""
    streams: list[_Stream] = []
    for _, (first, *others) in groupby(steps, _sentences_shared):
        if first.open_stream is not None:
            streams.append(first.open_stream())
        else:
            assert judge is not None
            streams.append(SentenceChecks([first, *others], judge, restoring.so_far if restoring else lambda: None))
    return streams


def _feed(streams: Sequence[_Stream], chunk: str) -> str:
    for stream in streams:
        if chunk or isinstance(stream, _CHECK_SENTENCES):  # A verdict may have come in.
            chunk = stream.feed(chunk)
    return chunk


def _expect_end(streams: Sequence[_Stream], ending: str) -> None:
    """Tell the checks of sentences how the text will end: with what the streams before them still hold."""
    for stream in streams:
        if isinstance(stream, SentenceChecks):
            return stream.expect_end(ending)
        if isinstance(stream, _ShadowStream):
            stream.expect_end(ending)
        else:
            ending = (stream.feed(ending) if ending else '') + stream.finish()


def _sentences_shared(step: Step) -> object:
    """The same for steps that are asked about each sentence at once."""
    return (step.position, step.by_sentence) if step.by_sentence and step.guardrail.concurrent else step
