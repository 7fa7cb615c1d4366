"""Asks one guard about one value, under its guardrail's `timeout` and `on_error`."""

import functools
import logging
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import isawaitable
from time import perf_counter
from typing import Any

from handrail.calls import ToolResultInfo, payload_of
from handrail.chain.steps import Step
from handrail.chain.sync_and_async import Waiter, is_stray_cancellation
from handrail.context import GuardContext
from handrail.errors import GuardrailError, PolicyError
from handrail.guards import as_verdict
from handrail.stages import VALID_ACTIONS, Stage
from handrail.verdicts import ALLOW, GuardrailResult, stock_block

_log = logging.getLogger('handrail')

_ON_ERROR = {'allow': ALLOW, 'block': stock_block('Blocked: a guardrail could not reach a verdict.')}


@dataclass(slots=True)
class GuardReply:
    verdict: GuardrailResult | None
    """`None` if the guard crashed, and `on_error` gives no verdict for that."""
    seconds: float
    crash: BaseException | None = None

    @property
    def ends_chain(self) -> bool:
        return self.verdict is None or self.verdict.action in ('block', 'retry')


async def ask_guard(
    step: Step, subject: Any, ctx: GuardContext[Any], waiter: Waiter, notes: dict[Any, Any] | None = None
) -> GuardReply:
    start = perf_counter()
    try:
        if step.is_plain:
            verdict = step.guard(ctx, subject) if step.takes_context else step.guard(subject)
        else:
            verdict = await _call(step, ctx, subject, waiter, notes)
        if verdict is True or verdict is ALLOW:
            return GuardReply(ALLOW, perf_counter() - start)
        if isawaitable(verdict):
            verdict = await waiter.wait(verdict, step.name, step.guardrail.timeout)
        return GuardReply(_checked(as_verdict(verdict, step.name), step, ctx.stage, subject), perf_counter() - start)
    except BaseException as crash:
        if not isinstance(crash, Exception) and not is_stray_cancellation(crash):
            raise
        verdict = None if isinstance(crash, GuardrailError | PolicyError) else _ON_ERROR.get(step.guardrail.on_error)
        if verdict is not None or step.shadow:
            log_crash(f'Guard {step.name!r}', crash)
        return GuardReply(verdict, perf_counter() - start, crash)


async def _call(step: Step, ctx: GuardContext[Any], subject: Any, waiter: Waiter, notes: dict[Any, Any] | None) -> Any:
    guard, arguments = step.guard, (ctx, subject) if step.takes_context else (subject,)
    if step.uses_waiter:
        return await guard(*arguments)
    if not step.is_warm:
        await step.warm_up(waiter)
    if notes is not None and step.with_notes is not None:
        guard, arguments = step.with_notes, (subject, notes)
    if step.in_thread or _would_stall(step, payload_of(subject), waiter):
        call = functools.partial(guard, *arguments)
        return await waiter.in_thread(call, step.name, step.guardrail.timeout, step.threads)
    return guard(*arguments)


def _would_stall(step: Step, value: Any, waiter: Waiter) -> bool:
    if step.is_slow is not None:
        return not step.is_async and step.is_slow(value)
    return step.scans and waiter.is_worth_a_thread(value)


def _checked(verdict: GuardrailResult, step: Step, stage: Stage, subject: Any) -> GuardrailResult:
    if verdict.action not in VALID_ACTIONS[stage]:
        problem = f'answered {verdict.action!r} at the {stage} stage. Answer one of: {", ".join(VALID_ACTIONS[stage])}'
    elif verdict.action != 'replace':
        return verdict
    elif step.guardrail.concurrent:
        problem = 'replaced a value that other guards judge at the same time. Use a guardrail with concurrent=False'
    elif step.parallel and not step.shadow:
        problem = 'replaced a prompt that is already on its way to the model. Use parallel=False'
    elif stage == 'input' and isinstance(subject, str) and not isinstance(verdict.replacement, str):
        problem = f'replaced a prompt with {type(verdict.replacement).__name__}. Replace it with a string'
    elif stage == 'tool_call' and not isinstance(verdict.replacement, Mapping):
        problem = f'replaced a call with {type(verdict.replacement).__name__}. Replace it with a dict of arguments'
    elif isinstance(verdict.replacement, ToolResultInfo):
        problem = 'replaced a result with a ToolResultInfo. Replace it with the bare result'
    else:
        return verdict
    raise PolicyError(f'Guard {step.name!r} {problem}.')


def log_crash(culprit: str, crash: BaseException) -> None:
    """Log the type and the place only: an exception's message may quote the value."""
    *_, (frame, line) = traceback.walk_tb(crash.__traceback__)
    _log.warning('%s failed with %s at %s:%d', culprit, type(crash).__name__, frame.f_code.co_filename, line)
