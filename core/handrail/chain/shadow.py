"""Keeps a shadow guardrail from changing the value that it watches."""

import copy
import functools
from collections.abc import Callable
from typing import Any, final

from handrail.calls import payload_of
from handrail.chain.steps import Step
from handrail.chain.sync_and_async import Waiter
from handrail.values import read_texts


@final
class ShadowChain:
    """A shadow guardrail's own chain: its guards see each other's replacements, and nobody else does."""

    def __init__(self, subject: Any) -> None:
        self.subject = subject
        self.ended = False

    async def subject_for(self, step: Step, waiter: Waiter) -> Any:
        """A copy of the subject, in case the guard edits its argument in place."""
        return self.subject if step.scans else await _or_unchanged(copy.deepcopy, self.subject, waiter)


async def without_iterators(value: Any, waiter: Waiter) -> Any:
    """The value with lists for its one-shot iterators, which the first guard to read them would use up."""
    return await _or_unchanged(lambda value: read_texts(value).rebuild({}), value, waiter)


async def _or_unchanged(change: Callable[[Any], Any], value: Any, waiter: Waiter) -> Any:
    try:
        if waiter.is_worth_a_thread(payload_of(value)):
            return await waiter.in_thread(functools.partial(change, value), 'shadow')
        return change(value)
    except Exception:  # It is past a limit, or holds a lock. Nothing done for a shadow guardrail may fail the run.
        return value
