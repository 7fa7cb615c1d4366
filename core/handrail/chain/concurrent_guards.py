"""Asks the guards of a concurrent guardrail all at once, for the answers that asking in order would give."""

import functools
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, TypeAlias

from handrail.chain.background import Background
from handrail.chain.guard_calls import GuardReply
from handrail.chain.steps import Step
from handrail.chain.sync_and_async import Waiter

Question: TypeAlias = Callable[[], Coroutine[Any, Any, GuardReply]]


async def side_by_side(questions: Mapping[Step, Question], waiter: Waiter) -> dict[Step, GuardReply]:
    """The answers up to the first that ends the chain. Any answer that does so cancels the guards after it at once."""
    checks: list[Background[GuardReply]] = []

    async def ask(position: int, question: Question) -> GuardReply:
        if (answer := await question()).ends_chain:
            for later in checks[position + 1 :]:
                later.cancel()
        return answer

    answers = {}
    try:
        for position, question in enumerate(questions.values()):
            checks.append(Background(functools.partial(ask, position, question), waiter))
        for step, check in zip(questions, checks, strict=True):
            await check.wait()
            answers[step] = check.result()
            if answers[step].ends_chain:
                break
    finally:
        for check in checks:
            check.cancel()
    for check in checks:
        await check.wait()  # Their clean-up.
    return answers
