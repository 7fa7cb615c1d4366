"""The run as one activity or step holds it."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Final, final

from handrail.adapter.answer_corrections import Correction
from handrail.adapter.answer_formats import AnswerFormat
from handrail.adapter.arguments import Arguments, Parameters
from handrail.adapter.durable import records
from handrail.adapter.durable.records import Receipt, Ticket
from handrail.adapter.parts import Outcome, Part
from handrail.adapter.responses import Review
from handrail.adapter.run import Run
from handrail.adapter.tools import Ask, Refuse
from handrail.calls import ToolCallInfo
from handrail.chain.guard_calls import log_crash
from handrail.chain.plan import Plan
from handrail.errors import GuardrailError, PolicyError
from handrail.values import as_plain

_NOT_AS_JUDGED: Final = 'Blocked: a guardrail changed this call, and its stand-ins can no longer be restored exactly.'


@final
class WorkerRun(Run):
    """A `Run` that goes on from a workflow's ticket, judges one thing, and gives a receipt."""

    def __init__(self, plan: Plan, ticket: Ticket, *, deps: Any) -> None:
        plan, ticket = plan.for_replay(), {'run': {}, 'placeholders': []} | ticket
        self._ticket = ticket
        names = {'conversation_id': ticket['conversation'], 'run_id': ticket['id']}
        super().__init__(plan, deps=deps, resume=ticket['run'], parent=None, sync=False, **names)
        self._transcript.start_from(list(map(records.read_item, ticket.get('history', ()))))
        self._checker.state.update(records.write_state(ticket.get('state', {})))
        self._checker.note_question(ticket.get('question', ''))
        if plan.placeholders is not None:
            plan.placeholders.add(ticket['placeholders'])
        self._retry: str | None = None
        self._corrections: dict[str, list[Correction]] = {}

    async def perform(self, value: Any, parameters: Parameters) -> Receipt:
        """Do the job that the ticket names. `parameters` are those of the tool, if the job is to judge a call."""
        try:
            return await self._perform(value, parameters) | await self.receipt()
        except Exception as error:
            self.fail(error)
        return await self.receipt()

    def take_history(self, parts: Sequence[Part]) -> None:
        """Take `ctx.history` from the messages of a model request, which have been guarded."""
        self._transcript.add(parts)

    async def reveal(self, call: ToolCallInfo, parameters: Parameters) -> Arguments | Refuse:
        """What a tool in `reveal_to` gets for the JSON arguments that the workflow has had judged."""
        return await self._ending_the_run(self._tools.reveal(call, parameters))

    async def mask(self, value: Any) -> Any:
        """A value that is no result, and that the engine will record, with stand-ins for any personal data."""
        stand_ins = self._checker.stand_ins
        return value if stand_ins is None else (await stand_ins.masks.mask(value, stand_ins.waiter)).value

    async def receipt(self) -> Receipt:
        """What the workflow must learn of this run's part."""
        before, known, retried = self._ticket.get('state', {}), self._plan.placeholders, self._checker.last_retry
        try:
            state = records.write_state(self._checker.state)
        except PolicyError as error:
            self.fail(error)
            state = before
        return {
            # Less its instruction, which no redactor has read.
            'retried': retried and records.write_decision(retried) | {'message': None},
            'state': {key: value for key, value in state.items() if key not in before or before[key] != value},
            'deleted': sorted(before.keys() - state.keys()),
            'placeholders': sorted(known.texts.difference(self._ticket['placeholders'])) if known else [],
            'retry': self._retry,
            'corrections': self._corrections,
            'error': self.failure and await self._written(self.failure),
        }

    async def _written(self, error: Exception) -> dict[str, Any]:
        """The error's record. What it tells the caller has real values, which get their stand-ins back."""
        if not isinstance(error, GuardrailError | PolicyError):
            log_crash('A guard or on_decision', error)
        record = records.write_error(error)
        texts = {key: record[key] for key in ('message', 'reason') if record.get(key)}
        try:
            return record | dict(zip(texts, await self._checker.mask_known(list(texts.values())), strict=True))
        except Exception as outage:
            return records.write_error(outage)

    async def _perform(self, value: Any, parameters: Parameters) -> Receipt:
        ticket, checker = self._ticket, self._checker
        match ticket['job']:
            case 'audit':
                await checker.audit(records.read_decision(ticket['decision']))
                return {}
            case 'mask_known':
                return {'value': await checker.mask_known(value)}
            case 'call':
                return await self._judge_sent_call(value, parameters)
        steps = records.read_steps(self._plan, ticket['steps'])
        if 'result of' in ticket:
            item: Any = records.read_item(ticket['result of'])
            value = dataclasses.replace(item, tool_call_id=ticket['call id'], result=value)
        if ticket['job'] == 'judge prompt':
            decision = await checker.judge_prompt(steps, value)
        else:
            judge = checker.judge if ticket['job'] == 'judge' else checker.judge_as_is
            decision = await judge(ticket['stage'], steps, value)
        replacement = {'value': decision.value} if decision.replaced and not decision.refused else {}
        return {'decision': records.write_decision(decision), **replacement}

    async def _judge_sent_call(self, arguments: Any, parameters: Parameters) -> Receipt:
        ticket = self._ticket
        call = Part(None, 'call', arguments, ticket['tool'], ticket['call id'])
        if ticket['is newly approved']:
            await self.answer(call, approved=True)
        verdict = await self.call(call, parameters, approved=ticket['approved'], can_pause=ticket['can pause'])
        asked = self._tools.approvals.asked
        receipt: Receipt = {'asked': {call.call_id: asked[call.call_id]} if call.call_id in asked else {}}
        if isinstance(verdict, Refuse):
            return receipt | {'refusal': verdict.message, 'is retry': verdict.is_retry}
        if not await self._tools.reveals_as_judged(verdict):
            return receipt | {'refusal': _NOT_AS_JUDGED, 'is retry': True}
        receipt |= {'arguments': as_plain(verdict.raw), 'is changed': verdict.is_changed}
        receipt['is redacted'] = verdict.is_redacted
        return receipt | {'reason': verdict.reason} if isinstance(verdict, Ask) else receipt

    def _open_review(self, formats: Sequence[AnswerFormat]) -> Review:
        self._review = Review(self._checker, self._scrubber, formats, is_recorded=True)
        return self._review

    async def _conclude(
        self, review: Review, parts: Sequence[Part], can_retry: bool, known: Exception | None
    ) -> Outcome:
        """The workflow gets the edited response and no more: no other text to parse, no signed part to send back."""
        outcome = await super()._conclude(review, parts, can_retry, known)
        self._retry = outcome.retry
        if not outcome.is_refused:
            self._corrections = {
                key: [each | {'value': await self.mask(each['value'])} for each in some]
                for key, some in review.corrections.items()
            }
        return dataclasses.replace(outcome, sources={}, set_aside=[])
