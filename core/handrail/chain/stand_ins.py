"""Puts stand-ins in as a step of the chain, and takes them out for the caller and for revealed tools."""

import functools
from collections.abc import Callable
from typing import Any, final

from handrail.calls import payload_of
from handrail.chain.steps import Step
from handrail.chain.validation import Validator, misfit_message, validated
from handrail.chain.waiting import Waiter
from handrail.decision import Decision, Label
from handrail.guardrails import Guardrail
from handrail.protocols import MaskingGuardrail, Masks, TextStream
from handrail.values import LimitExceeded
from handrail.verdicts import ALLOW, GuardrailResult, stock_block

_NAME = 'pseudonymize'
LABEL = Label(_NAME)
_OPTIONS = Guardrail()
_UNKNOWN = 'Blocked: an argument holds a stand-in that is unknown in this conversation. Ask the user for the value.'


@final
class _Mask:
    """Masking as a guard, so that it shows in trails and spans."""

    __name__ = _NAME
    is_redactor = scans = True
    placeholders = ()  # For a secret inside personal data it writes the built-in kind.

    def __call__(self, ctx: Any, subject: Any) -> GuardrailResult:
        value, kinds = payload_of(subject), set[str]()
        try:
            masked = ctx.state[_Mask].mask(value, kinds)
        except LimitExceeded as limit:
            return stock_block(str(limit))
        return ALLOW if masked is value else GuardrailResult('replace', None, masked, found=tuple(sorted(kinds)))


def mask_step(guardrail: MaskingGuardrail) -> Step:
    return Step(_Mask(), _OPTIONS, position=-1, does_io=guardrail.does_io)


@final
class Unmasker:
    """Gives real values to those entitled to them."""

    def __init__(self, guardrail: MaskingGuardrail, masks: Masks, state: dict[Any, Any], waiter: Waiter) -> None:
        self._guardrail = guardrail
        self._masks = state[_Mask] = masks
        self._waiter = waiter

    async def _apply(self, method: Callable[..., Any], *value: Any) -> Any:
        if self._guardrail.does_io or self._waiter.is_worth_a_thread(value):
            return await self._waiter.in_thread(functools.partial(method, *value), _NAME)
        return method(*value)

    async def restore(self, decision: Decision) -> None:
        """Put the real values into the answer that `decision` holds."""
        kinds: set[str] = set()
        if (real := await self._apply(self._masks.restore, decision.value, kinds)) is not decision.value:
            _note_revealed(decision, real, kinds)

    async def restorer(self) -> Callable[[], TextStream]:
        maker: Callable[[], TextStream] = await self._apply(self._masks.restorer)
        return maker

    async def reveal(self, decision: Decision, validate: Validator | None) -> None:
        """Put the real values into the arguments that `decision` holds, or make it a block."""
        kinds: set[str] = set()
        try:
            if (real := await self._apply(self._masks.reveal, decision.value, kinds)) is not decision.value:
                _note_revealed(decision, real if validate is None else await validated(validate, real), kinds)
        except (LookupError, ValueError) as error:
            message = misfit_message(error, 'tool_call') if isinstance(error, ValueError) else _UNKNOWN
            decision.settle(LABEL, 'block', message)

    async def validate(self, args: dict[str, Any], validate: Validator) -> Any:
        """Validate a revealed tool's arguments, though a typed parameter may accept only the real value."""
        try:
            return await validated(validate, args)
        except ValueError as error:
            first_error = error
        try:
            real = await self._apply(self._masks.reveal, args)
            checked = None if real is args else await validated(validate, real)
        except (LookupError, ValueError):
            checked = None
        if checked is None:
            raise first_error  # It quotes stand-ins. The second would quote real values.
        shown = {key: args[key] if real.get(key) != args.get(key) else value for key, value in checked.items()}
        return await self._apply(self._masks.mask, shown)  # An aliased field is not under its own name in `args`.


def _note_revealed(decision: Decision, real: Any, kinds: set[str]) -> None:
    decision.settle(LABEL, 'replace')
    decision.value, decision.replaced, decision.revealed = real, True, tuple(sorted(kinds))
