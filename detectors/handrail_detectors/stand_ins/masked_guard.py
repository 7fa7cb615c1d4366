"""`masked`: a guard that sends its value elsewhere gets stand-ins, as the model does."""

import dataclasses
from collections.abc import Callable
from inspect import isawaitable
from typing import Any

from handrail.calls import ToolResultInfo, payload_of, with_payload
from handrail.chain.stand_ins import CURRENT_CHECK, CurrentCheck
from handrail.chain.sync_and_async import BLOCKING, ON_LOOP, finish
from handrail.errors import GuardrailError, PolicyError
from handrail.guards import is_async, name_of
from handrail.masking import Waits
from handrail.values import LimitExceeded
from handrail.verdicts import GuardrailResult, stock_block
from handrail_detectors.wrapper_guard import Delegating

# What the wrapper takes over from its guard. Not `stream`, which would be fed real values.
_TRAITS = ('is_redactor', 'placeholders', 'warm_up', 'reads_text', 'scans', 'stages', 'watches')


def masked(guard: Callable[..., Any]) -> Callable[..., Any]:
    """Give a guard stand-ins in place of personal data, in its value and in `ctx.history`.

    It is for a guard that sends its value to a service. In a policy with no `Pseudonymize` it changes nothing.
    """
    if not callable(guard):
        raise PolicyError(f'masked: `guard` must be a guard, not {type(guard).__name__}.')
    return _AsyncMasked(guard) if is_async(guard) else _Masked(guard)


class _Masked(Delegating):
    reads_history_values = False

    def __init__(self, guard: Callable[..., Any]) -> None:
        super().__init__(guard)
        self.__name__ = name_of(guard)
        vars(self).update({trait: getattr(guard, trait) for trait in _TRAITS if hasattr(guard, trait)})
        if hasattr(guard, 'stream'):
            self.reads_text = True

    def is_slow(self, value: Any) -> bool:
        """Ask for a worker thread, since masking may wait for the store."""
        return True

    def __call__(self, *arguments: Any) -> Any:
        if (check := CURRENT_CHECK.get()) is None:
            return self._function(*arguments)
        try:
            shown = finish(self._with_stand_ins(check, arguments, BLOCKING))
        except LimitExceeded as limit:
            return stock_block(str(limit))
        try:
            verdict = self._function(*shown)
        except GuardrailError as error:
            raise finish(_for_caller(check, error, BLOCKING)) from None
        if isawaitable(verdict):
            return _awaited(check, verdict)
        return finish(_with_real_values(check, verdict, BLOCKING))

    async def _with_stand_ins(self, check: CurrentCheck, arguments: tuple[Any, ...], waiter: Waits) -> tuple[Any, ...]:
        *takes_context, subject = arguments
        if isinstance(subject, ToolResultInfo):
            subject = dataclasses.replace(subject, args=(await check.mask(subject.args, waiter)).value)
        subject = with_payload(subject, (await check.mask(payload_of(subject), waiter)).value)
        if not takes_context:
            return (subject,)
        context = check.context
        if not getattr(self._function, 'masks_history', False):
            context = context.with_history(await check.stand_ins.masked_history(context.history, waiter))
        return context, subject


class _AsyncMasked(_Masked):
    async def __call__(self, *arguments: Any) -> Any:
        if (check := CURRENT_CHECK.get()) is None:
            return await self._function(*arguments)
        try:
            shown = await self._with_stand_ins(check, arguments, ON_LOOP)
        except LimitExceeded as limit:
            return stock_block(str(limit))
        return await _awaited(check, self._function(*shown))


async def _awaited(check: CurrentCheck, verdict: Any) -> Any:
    try:
        verdict = await verdict
    except GuardrailError as error:
        raise await _for_caller(check, error, ON_LOOP) from None
    return await _with_real_values(check, verdict, ON_LOOP)


async def _for_caller(check: CurrentCheck, error: GuardrailError, waiter: Waits) -> GuardrailError:
    """A guard's own error, with real values in its message."""
    error.message = (await check.stand_ins.masks.restore(error.message, waiter)).value
    error.args = (error.message,)
    return error


async def _with_real_values(check: CurrentCheck, verdict: Any, waiter: Waits) -> Any:
    """The verdict with its replacement restored, for the guards that follow."""
    if isinstance(verdict, GuardrailResult) and verdict.action == 'replace':
        restored = await check.stand_ins.masks.restore(verdict.replacement, waiter, if_unknown='keep')
        return dataclasses.replace(verdict, replacement=restored.value)
    return verdict
