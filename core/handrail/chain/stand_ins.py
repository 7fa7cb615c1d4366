"""Swaps personal data for stand-ins and back, around each chain of guards.

To mask is to put stand-ins in, and to restore is to put real values in. The model gets stand-ins. Guards, the caller
and the tools in `reveal_to` get real values. A finished decision holds stand-ins, since history, spans and the audit
log get it.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Final, NamedTuple, final

from handrail.calls import ToolCallInfo, ToolResultInfo, payload_of, with_payload
from handrail.chain.evaluation import run_chain
from handrail.chain.guard_calls import GuardReply, ask_guard
from handrail.chain.steps import Step
from handrail.chain.sync_and_async import Waiter
from handrail.chain.tool_rules import ToolRules
from handrail.chain.typed_dates import BIRTH_DATE, DateProbe, UnclearDate, refused_as_dates, with_iso_dates
from handrail.chain.validation import Validator, validated
from handrail.context import GuardContext
from handrail.decision import Decision, Label
from handrail.guardrails import Guardrail
from handrail.history import HistoryItem
from handrail.masking import IfUnknown, Masked, Masks, Quoter, Restored, RestoringStream, Unquotable, Waits
from handrail.values import LimitExceeded
from handrail.verdicts import ALLOW, GuardrailResult, stock_block

STAND_IN_LABEL: Final = Label('pseudonymize')
UNKNOWN_STAND_IN: Final = (
    'Blocked: an argument holds a stand-in that is unknown in this conversation. Ask the user for the value.'
)


def refusal_for(error: LookupError) -> str:
    """What the model is told when a call cannot be given its real values."""
    return f'Blocked: {error}.' if isinstance(error, Unquotable | UnclearDate) else UNKNOWN_STAND_IN


class CurrentCheck(NamedTuple):
    """The check that is running, for a guard that must mask its value before it sends it to a service."""

    stand_ins: 'StandIns'
    restored: Restored | None
    """The stand-ins that the value held, and what guards got in their place."""
    context: GuardContext[Any]
    """The guards' context, with stand-ins in its history."""

    async def mask(self, value: Any, waiter: Waits) -> Masked:
        question = self.stand_ins.question if self.context.stage == 'input' else ''
        value = self.restored.put_back(value) if self.restored else value
        return await self.stand_ins.masks.mask(value, waiter, question=question)


CURRENT_CHECK: Final[ContextVar[CurrentCheck | None]] = ContextVar('handrail.check', default=None)
"""Not an argument, so that a guard finds it inside any wrapper or function of the user's."""


@final
class _Mask:
    __name__ = STAND_IN_LABEL.name
    is_redactor = scans = True
    placeholders = ()  # For a secret inside personal data it writes the built-in kind.

    async def __call__(self, subject: Any) -> GuardrailResult:
        check, value = CURRENT_CHECK.get(), payload_of(subject)
        assert check is not None
        try:
            masked = await check.mask(value, check.stand_ins.waiter)
        except LimitExceeded as limit:
            return stock_block(str(limit))
        return ALLOW if masked.value is value else GuardrailResult('replace', None, masked.value, found=masked.kinds)


MASK: Final = Step(_Mask(), Guardrail(), position=-1, uses_waiter=True)
"""Masking as the last step of a chain on the way in, so that it shows in trails and spans."""


@final
class StandIns:
    """Masks and restores the values of one run. `rules` gives those of a tool, by its name."""

    def __init__(self, masks: Masks, waiter: Waiter, rules: Callable[[str], ToolRules]) -> None:
        self.masks = masks
        self.waiter = waiter
        self._rules = rules
        self.question = ''
        """What the model said last, to which a prompt replies."""
        self._judged: dict[str, str] = {}
        """The very text that guards left, by its form with stand-ins. Restoring might spell a value another way."""
        self._masked_objects: dict[int, tuple[Any, Any]] = {}
        """By `id`, each object that `mask_object` made, and its real form."""
        self._history: dict[int, tuple[HistoryItem, HistoryItem]] = {}
        """By `id`, each item and its real form."""
        self._masked_history: dict[int, tuple[HistoryItem, HistoryItem]] = {}

    def reveals(self, tool: str) -> bool:
        """Whether a tool gets real values."""
        return self._rules(tool).is_revealed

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
        token = CURRENT_CHECK.set(CurrentCheck(self, restored, context))
        try:
            await run_chain(steps, subject, decision, real_context, self.waiter, restored)
        finally:
            CURRENT_CHECK.reset(token)
        await self._mask_messages(decision, restored)

    async def ask_guard(
        self, step: Step, text: str, context: GuardContext[Any], restored: Restored | None
    ) -> GuardReply:
        """Ask one guard about text that has its real values already. Call it in a task or thread of its own."""
        CURRENT_CHECK.set(CurrentCheck(self, restored, context))
        return await ask_guard(step, text, await self._real_context([step], context), self.waiter)

    async def judge(self, steps: Sequence[Step], subject: Any, decision: Decision, context: GuardContext[Any]) -> None:
        """Have a chain judge the real form of a prompt, a result or an answer."""
        if all(step is MASK for step in steps):
            return await self.run_chain(steps, subject, decision, context, None)
        try:
            restored = await self.restore(decision.value, 'hide' if decision.stage == 'output' else 'keep')
            if isinstance(subject, ToolResultInfo):
                subject = await self._with_code_quoted(subject)
                subject = dataclasses.replace(subject, args=(await self.restore(subject.args, 'keep')).value)
        except LimitExceeded as limit:
            return decision.settle(STAND_IN_LABEL, 'block', str(limit))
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
            decision.value = await self.mask_known(decision.value, restored)

    async def mask_known(self, value: Any, restored: Restored | None = None) -> Any:
        """Mask the values that have stand-ins already, and look for no others."""
        back = value if restored is None else restored.put_back(value)
        masked = (await self.masks.mask(back, self.waiter, known_only=True)).value
        if isinstance(value, str) and masked != value:
            self._judged[masked] = value
        return masked

    async def mask_object(self, value: Any, restored: Restored) -> Any:
        """Mask an object with fields, such as dates, that cannot hold a stand-in. `restore` gives the object back."""
        shown = await self.mask_known(value, restored)
        self._masked_objects[id(shown)] = shown, value
        return shown

    async def restore(self, value: Any, if_unknown: IfUnknown = 'hide') -> Restored:
        """Swap stand-ins for real values."""
        restored = await self.masks.restore(value, self.waiter, if_unknown=if_unknown)
        if type(value) is str and value in self._judged:
            restored.value = self._judged[value]
        elif id(value) in self._masked_objects:
            restored.value = self._masked_objects[id(value)][1]
        return restored

    async def mask_new_arguments(self, real: Restored, replacement: Any) -> None:
        """Update `real` for a guard's new arguments. They may be saved with a pause, so all personal data is masked."""
        real.value = shown = replacement
        if real.kinds:
            shown = (await self.masks.mask(real.put_back(replacement), self.waiter)).value
        real.original, real.kinds = shown, (await self.restore(shown, 'keep')).kinds

    async def restore_strictly(self, arguments: Any, code: Mapping[str, Quoter] | None = None) -> Restored:
        """Swap stand-ins for real values. Raises `LookupError` if one is unknown, or cannot be quoted in `code`."""
        return await self.masks.restore(arguments, self.waiter, if_unknown='refuse', code=code)

    async def with_dates(self, shown: Any, real: Any, probe: DateProbe) -> Any:
        """`real`, the restored form of JSON data, with ISO dates where `probe` wants dates. Raises `UnclearDate`."""
        dated, dates = await with_iso_dates(shown, real, probe)
        if dates:  # The new spellings become known values, or one that comes back would reach the model.
            days = [each[: len('YYYY-MM-DD')] for each in dates]
            await self.masks.mask({BIRTH_DATE: [*days, *dates]}, self.waiter)
        return dated

    def stream(self) -> RestoringStream:
        return self.masks.stream(self.waiter)

    async def validate(self, args: dict[str, Any], validate: Validator) -> Any:
        """Validate a revealed tool's arguments, though a typed parameter may accept only the real value."""
        try:
            return await validated(validate, args)
        except ValueError as error:
            first_error = error
        try:
            real = await self.restore_strictly(args)
            real.value = await self.with_dates(args, real.value, functools.partial(refused_as_dates, validate))
            checked = await validated(validate, real.value) if real.kinds else None
        except UnclearDate:
            return args  # The call is refused when it is revealed, in words that the model can act on.
        except (LookupError, ValueError):
            checked = None
        if checked is None:
            raise first_error  # It quotes stand-ins. The second would quote real values.
        shown = {key: args[key] if real.value.get(key) != args.get(key) else value for key, value in checked.items()}
        return await self.mask_known(shown, real)  # An aliased field is not under its own name in `args`.

    async def _mask_messages(self, decision: Decision, restored: Restored | None) -> None:
        """Mask what guards have quoted. On the way in, a refused value has no stand-in yet."""
        if decision.reasons:
            decision.reasons = tuple([await self.mask_known(reason, restored) for reason in decision.reasons])
        if decision.action == 'approve' and decision.reasons:
            decision.message = ' '.join(decision.reasons)
        elif decision.message:
            decision.message = await self.mask_known(decision.message, restored)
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

    async def _with_code_quoted(self, item: Any) -> Any:
        """A call or result whose arguments hold a query or a command, with those as its tool got them."""
        is_revealed = isinstance(item, ToolCallInfo | ToolResultInfo) and self.reveals(item.name)
        if is_revealed and (code := self._rules(item.name).code_in(item.args)):
            with suppress(LookupError):  # The call was refused.
                return dataclasses.replace(item, args=(await self.restore_strictly(item.args, code)).value)
        return item

    async def _real_history(self, history: Sequence[HistoryItem]) -> tuple[HistoryItem, ...]:
        """History with real values. A call keeps its stand-ins if its tool got those."""
        for item in history:
            if isinstance(item, ToolCallInfo) and not self.reveals(item.name):
                self._history[id(item)] = item, item
        if unread := [item for item in history if id(item) not in self._history]:
            real = (await self.restore([await self._with_code_quoted(item) for item in unread], 'keep')).value
            self._history.update(zip(map(id, unread), zip(unread, real, strict=True), strict=True))
        return tuple(self._history[id(item)][1] for item in history)
