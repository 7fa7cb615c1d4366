"""A guard bound to its options, with its traits read once."""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any, final

from handrail.chain.guard_threads import GuardThreads
from handrail.decision import Label
from handrail.guardrails import Guardrail, InputGuardrail
from handrail.guards import is_async, name_of, takes_context
from handrail.masking import Quoter, Waits
from handrail.protocols import BySentence, TextStream


@final
class Step:
    """One guard of one guardrail. `position` is the guardrail's place in the policy."""

    def __init__(
        self, guard: Callable[..., Any], guardrail: Guardrail, position: int, *, uses_waiter: bool = False
    ) -> None:
        self.by_sentence: tuple[int, int] | None = None
        """The overlap and the checks in flight, if the guard is asked about each sentence."""
        if isinstance(guard, BySentence):
            self.by_sentence = guard.overlap, guard.in_flight
            guard = guard.guard
        self.guard = guard
        self.position = position
        self.guardrail = guardrail
        self.name = name_of(guard)
        self.takes_context = takes_context(guard)
        self.uses_waiter = uses_waiter
        """True for the core's masking step: it is async, and yet runs with no event loop under a sync caller."""
        self.is_async = is_async(guard) and not uses_waiter

        self.is_redactor = getattr(guard, 'is_redactor', False) is True
        self.scans = getattr(guard, 'scans', False) is True
        stream = getattr(guard, 'stream', None)
        self.open_stream: Callable[[], TextStream] | None = stream if callable(stream) else None
        self.is_incremental = self.open_stream is not None or self.by_sentence is not None
        declares_text = getattr(guard, 'reads_text', False) is True
        self.reads_text = declares_text or self.is_redactor or self.scans or self.is_incremental
        self.reads_history_values = self.takes_context and getattr(guard, 'reads_history_values', True) is True
        self.is_slow: Callable[[Any], bool] | None = getattr(guard, 'is_slow', None)
        self.with_notes: Callable[[Any, dict[Any, Any]], Any] | None = getattr(guard, 'with_notes', None)
        self._warm_up: Callable[..., object] | None = getattr(guard, 'warm_up', None)
        self.is_warm = self._is_warm_for_streams = self._warm_up is None
        self.watches: Collection[str] = getattr(guard, 'watches', ())
        self.code_in: Callable[[Mapping[str, Any]], Mapping[str, Quoter]] | None = getattr(guard, 'code_in', None)
        self.placeholders: Collection[str] | None = getattr(guard, 'placeholders', None)

        self.shadow = guardrail.shadow
        self.parallel = isinstance(guardrail, InputGuardrail) and guardrail.parallel
        self.on_history = self._step_for_history()
        """What reads earlier history for this guard, if anything does."""
        # Only a costly redactor's verdicts are remembered: not a pattern detector's, nor one that a context can change.
        self.is_memoized = self.is_redactor and not (self.shadow or self.scans or self.takes_context)
        overlaps = self.parallel or ((guardrail.concurrent or self.by_sentence is not None) and not self.scans)
        self.threads = GuardThreads() if overlaps or guardrail.timeout is not None else None
        self.in_thread = not self.is_async and self.threads is not None
        may_need_thread = self.in_thread or self.scans or self.is_slow or self._warm_up
        self.is_plain = not (may_need_thread or self.with_notes or guardrail.timeout is not None)
        """Whether it can simply be called, with no thread, warm-up or timeout."""
        is_known_slow = self.threads is not None or self.by_sentence is not None
        self.does_io = is_async(guard) or is_known_slow or getattr(guard, 'does_io', False) is True
        """Whether it may wait, or answer differently a second time, so that a replayed workflow must not ask again."""
        self.label = Label(
            self.name,
            self.shadow,
            self.is_redactor,
            is_incremental=self.is_incremental,
            budget=position,
            max_retries=getattr(guardrail, 'max_retries', 0),
            guardrail=guardrail.name,
            message=guardrail.message,
        )

    def _step_for_history(self) -> 'Step | None':
        """Redactors read earlier history, and input guards under `judge_history`. Another guard may name a redactor."""
        judges_history = isinstance(self.guardrail, InputGuardrail) and self.guardrail.judge_history
        if judges_history or (self.is_redactor and not self.shadow):
            # An earlier message is read whole, and not by sentence.
            return self if self.by_sentence is None else Step(self.guard, self.guardrail, self.position)
        redactor = None if self.shadow else getattr(self.guard, 'history_redactor', None)
        return Step(redactor, self.guardrail, self.position) if redactor else None

    def warm_up_now(self) -> None:
        """Have the guard do its one-off work in this thread."""
        if self._warm_up is not None:
            self._warm_up(streams=False)

    async def warm_up(self, waiter: Waits, *, streams: bool = False) -> None:
        """Have the guard do its one-off work off the event loop, and outside its timeout.

        A sync caller with no timeout skips this, and the guard prepares only what its value needs.
        """
        is_warm = self._is_warm_for_streams if streams else self.is_warm
        if self._warm_up is None or is_warm or (waiter.blocks and self.guardrail.timeout is None):
            return
        await waiter.in_thread(functools.partial(self._warm_up, streams=streams), self.name)
        self.is_warm = True
        self._is_warm_for_streams |= streams
