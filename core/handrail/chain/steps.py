"""A guard bound to its options, with its traits read once."""

from collections.abc import Callable, Collection
from typing import Any, final

from handrail.chain.guard_threads import GuardThreads
from handrail.decision import Label
from handrail.guardrails import Guardrail, InputGuardrail
from handrail.guards import is_async, name_of, takes_context
from handrail.protocols import TextStream


@final
class Step:
    """One guard of one guardrail. `position` is the guardrail's place in the policy."""

    def __init__(
        self, guard: Callable[..., Any], guardrail: Guardrail, position: int, *, does_io: bool = False
    ) -> None:
        self.guard = guard
        self.guardrail = guardrail
        self.name = name_of(guard)
        self.takes_context = takes_context(guard)
        self.is_async = is_async(guard)

        self.is_redactor = getattr(guard, 'is_redactor', False) is True
        self.scans = getattr(guard, 'scans', False) is True
        stream = getattr(guard, 'stream', None)
        self.open_stream: Callable[[], TextStream] | None = stream if callable(stream) else None
        declares_text = getattr(guard, 'reads_text', False) is True
        self.reads_text = declares_text or self.is_redactor or self.scans or self.open_stream is not None
        self.parses = getattr(guard, 'parses', False) is True
        self.watches: Collection[str] = getattr(guard, 'watches', ())
        self.placeholders: Collection[str] | None = getattr(guard, 'placeholders', None)

        self.shadow = guardrail.shadow
        self.parallel = isinstance(guardrail, InputGuardrail) and guardrail.parallel
        judges_history = isinstance(guardrail, InputGuardrail) and guardrail.judge_history
        self.runs_on_history = judges_history or (self.is_redactor and not self.shadow)
        # The pattern detectors read a text as fast as it could be looked up, and a context may change a verdict.
        self.is_memoized = self.is_redactor and not (self.shadow or self.scans or self.takes_context)
        self.in_thread = not self.is_async and (does_io or self.parallel or guardrail.timeout is not None)
        self.threads = GuardThreads() if self.parallel or guardrail.timeout is not None else None
        self.is_plain = not (self.in_thread or self.scans or guardrail.timeout is not None)
        self.label = Label(
            self.name,
            self.shadow,
            self.is_redactor,
            is_incremental=callable(stream),
            budget=position,
            max_retries=getattr(guardrail, 'max_retries', 0),
            guardrail=guardrail.name,
            message=guardrail.message,
        )
