"""The border with the model: stand-ins on its side, real values on the side of guards, revealed tools and the caller.

A decision that leaves the border holds stand-ins, as history, spans and the audit record get it.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, Final, NamedTuple, final

from handrail.calls import ToolCallInfo, ToolResultInfo, payload_of, with_payload
from handrail.chain.answers import GuardAnswer, answer_of
from handrail.chain.evaluation import run_chain
from handrail.chain.steps import Step
from handrail.chain.validation import Validator, validated
from handrail.chain.waiting import Waiter
from handrail.context import GuardContext
from handrail.decision import Decision, Label
from handrail.guardrails import Guardrail
from handrail.history import HistoryItem
from handrail.protocols import IfUnknown, Masked, Masks, Quoter, Restored, RestoringStream, Unquotable, Waits
from handrail.values import LimitExceeded
from handrail.verdicts import ALLOW, GuardrailResult, stock_block

LABEL: Final = Label('pseudonymize')
UNKNOWN: Final = (
    'Blocked: an argument holds a stand-in that is unknown in this conversation. Ask the user for the value.'
)


def refusal_for(error: LookupError) -> str:
    """What the model is told when a call cannot be given its real values."""
    return f'Blocked: {error}.' if isinstance(error, Unquotable) else UNKNOWN


class Crossing(NamedTuple):
    """A value's way through a chain, for the guards in it that need stand-ins."""

    border: 'Border'
    restored: Restored | None
    """The stand-ins that the value held, and what guards got in their place."""
    context: GuardContext[Any]
    """The guards' context, with stand-ins in its history."""

    async def mask(self, value: Any, waiter: Waits) -> Masked:
        question = self.border.question if self.context.stage == 'input' else ''
        value = self.restored.put_back(value) if self.restored else value
        return await self.border.masks.mask(value, waiter, question=question)


CROSSING: Final[ContextVar[Crossing | None]] = ContextVar('handrail.crossing', default=None)
"""Not an argument, so that a guard finds it inside any wrapper or function of the user's."""


@final
class _Mask:
    __name__ = LABEL.name
    is_redactor = scans = True
    placeholders = ()  # For a secret inside personal data it writes the built-in kind.

    async def __call__(self, subject: Any) -> GuardrailResult:
        crossing, value = CROSSING.get(), payload_of(subject)
        assert crossing is not None
        try:
            masked = await crossing.mask(value, crossing.border.waiter)
        except LimitExceeded as limit:
            return stock_block(str(limit))
        return ALLOW if masked.value is value else GuardrailResult('replace', None, masked.value, found=masked.kinds)


MASK: Final = Step(_Mask(), Guardrail(), position=-1, uses_waiter=True)
"""Masking as the last step of a chain on the way in, so that it shows in trails and spans."""


@final
class Border:
    """Takes one run's values across, in either direction. `reveals` tells the tools that get real values."""

    def __init__(self, masks: Masks, waiter: Waiter, reveals: Callable[[str], bool]) -> None:
        self.masks = masks
        self.waiter = waiter
        self.reveals = reveals
        self.question = ''
        """What the model said last, to which a prompt replies."""
        self._judged: dict[str, str] = {}
        """The very text that guards left, by its form with stand-ins. Restoring might spell a value another way."""
        self._disguised: dict[int, tuple[Any, Any]] = {}
        """By `id`, each object that `disguise` made, and its real form."""
        self._history: dict[int, tuple[HistoryItem, HistoryItem]] = {}
        """By `id`, each item and its real form."""
        self._masked_history: dict[int, tuple[HistoryItem, HistoryItem]] = {}

    async def run_chain(
        self,
        steps: Sequence[Step],
        subject: Any,
        decision: Decision,
        context: GuardContext[Any],
        restored: Restored | None,
    ) -> None:
        """Fill in `decision`, on a value with stand-ins. Guards get what `restored` has, if anything, in its place."""
        real_context = await self._real_context(steps, context)
        if restored is not None:
            subject = with_payload(subject, restored.value)
            decision.value = payload_of(subject)
        token = CROSSING.set(Crossing(self, restored, context))
        try:
            await run_chain(steps, subject, decision, real_context, self.waiter, restored)
        finally:
            CROSSING.reset(token)
        await self._conceal_messages(decision, restored)

    async def answer_of(
        self, step: Step, text: str, context: GuardContext[Any], restored: Restored | None
    ) -> GuardAnswer:
        """Ask one guard about text that has its real values already. Call it in a task or thread of its own."""
        CROSSING.set(Crossing(self, restored, context))
        return await answer_of(step, text, await self._real_context([step], context), self.waiter)

    async def judge(self, steps: Sequence[Step], subject: Any, decision: Decision, context: GuardContext[Any]) -> None:
        """Have a chain judge the real form of a prompt, a result or an answer."""
        if all(step is MASK for step in steps):
            return await self.run_chain(steps, subject, decision, context, None)
        try:
            restored = await self.restore(decision.value, 'hide' if decision.stage == 'output' else 'keep')
            if isinstance(subject, ToolResultInfo):
                subject = dataclasses.replace(subject, args=(await self.restore(subject.args, 'keep')).value)
        except LimitExceeded as limit:
            return decision.settle(LABEL, 'block', str(limit))
        decision.replaced = restored.original is not decision.value
        await self.run_chain(steps, subject, decision, context, restored)
        if MASK in steps and not decision.refused:
            if isinstance(decision.value, str) and decision.value == restored.original:  # There and back again.
                decision.value, decision.replaced = restored.original, False
                decision.settle(None, 'allow')
        elif decision.value is restored.value:
            decision.value = restored.original
        elif decision.refused:
            decision.value = restored.put_back(decision.value)
        else:
            decision.value = await self.conceal(decision.value, restored)

    async def conceal(self, value: Any, restored: Restored | None = None) -> Any:
        """Mask the values that have stand-ins already, and look for no others."""
        back = value if restored is None else restored.put_back(value)
        concealed = (await self.masks.mask(back, self.waiter, known_only=True)).value
        if isinstance(value, str) and concealed != value:
            self._judged[concealed] = value
        return concealed

    async def disguise(self, value: Any, restored: Restored) -> Any:
        """`conceal` an object whose types stand-ins cannot keep. `restore` gives the very object back."""
        shown = await self.conceal(value, restored)
        self._disguised[id(shown)] = shown, value
        return shown

    async def restore(self, value: Any, if_unknown: IfUnknown = 'hide') -> Restored:
        """Swap stand-ins for real values."""
        restored = await self.masks.restore(value, self.waiter, if_unknown=if_unknown)
        if type(value) is str and value in self._judged:
            restored.value = self._judged[value]
        elif id(value) in self._disguised:
            restored.value = self._disguised[id(value)][1]
        return restored

    async def conceal_arguments(self, real: Restored, replacement: Any) -> None:
        """Make `real` that of a guard's replacement. It may be saved with a pause, so all personal data is masked."""
        real.value = shown = replacement
        if real.kinds:
            shown = (await self.masks.mask(real.put_back(replacement), self.waiter)).value
        real.original, real.kinds = shown, (await self.restore(shown, 'keep')).kinds

    async def reveal(self, arguments: Any, code: Mapping[str, Quoter] | None = None) -> Restored:
        """Swap stand-ins for real values. Raises `LookupError` if one is unknown, or cannot be quoted in `code`."""
        return await self.masks.restore(arguments, self.waiter, if_unknown='refuse', code=code)

    def stream(self) -> RestoringStream:
        return self.masks.stream(self.waiter)

    async def validate(self, args: dict[str, Any], validate: Validator) -> Any:
        """Validate a revealed tool's arguments, though a typed parameter may accept only the real value."""
        try:
            return await validated(validate, args)
        except ValueError as error:
            first_error = error
        try:
            real = await self.reveal(args)
            checked = await validated(validate, real.value) if real.kinds else None
        except (LookupError, ValueError):
            checked = None
        if checked is None:
            raise first_error  # It quotes stand-ins. The second would quote real values.
        shown = {key: args[key] if real.value.get(key) != args.get(key) else value for key, value in checked.items()}
        return await self.conceal(shown, real)  # An aliased field is not under its own name in `args`.

    async def _conceal_messages(self, decision: Decision, restored: Restored | None) -> None:
        """Mask what guards have quoted. On the way in, a refused value has no stand-in yet."""
        if decision.reasons:
            decision.reasons = tuple([await self.conceal(reason, restored) for reason in decision.reasons])
        if decision.action == 'approve' and decision.reasons:
            decision.message = ' '.join(decision.reasons)
        elif decision.message:
            decision.message = await self.conceal(decision.message, restored)
            if decision.stage in ('input', 'tool_result'):
                decision.message = (await self.masks.mask(decision.message, self.waiter)).value

    async def masked_history(self, history: Sequence[HistoryItem], waiter: Waits) -> tuple[HistoryItem, ...]:
        """History with no real values. The provider's own tools bring some in, and `policy.check` takes any."""
        if unread := [item for item in history if id(item) not in self._masked_history]:
            masked = (await self.masks.mask(unread, waiter)).value
            self._masked_history.update(zip(map(id, unread), zip(unread, masked, strict=True), strict=True))
        return tuple(self._masked_history[id(item)][1] for item in history)

    async def _real_context(self, steps: Sequence[Step], context: GuardContext[Any]) -> GuardContext[Any]:
        if any(step.reads_history_values for step in steps):
            return context.with_history(await self._real_history(context.history))
        return context

    async def _real_history(self, history: Sequence[HistoryItem]) -> tuple[HistoryItem, ...]:
        """History with real values. A call keeps its stand-ins if its tool got those."""
        for item in history:
            if isinstance(item, ToolCallInfo) and not self.reveals(item.name):
                self._history[id(item)] = item, item
        if unread := [item for item in history if id(item) not in self._history]:
            real = (await self.restore(unread, 'keep')).value
            self._history.update(zip(map(id, unread), zip(unread, real, strict=True), strict=True))
        return tuple(self._history[id(item)][1] for item in history)
