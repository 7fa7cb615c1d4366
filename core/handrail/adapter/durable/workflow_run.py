"""The run as a workflow holds it."""

from collections.abc import Sequence
from typing import Any, final

from handrail.adapter.answer_formats import AnswerFormat
from handrail.adapter.arguments import Arguments, Parameters, decode
from handrail.adapter.durable import records
from handrail.adapter.durable.records import Receipt, Ticket
from handrail.adapter.durable.workflow_checker import Engine, WorkflowChecker
from handrail.adapter.parts import Outcome, Part
from handrail.adapter.run import Run
from handrail.adapter.tools import Ask, Invalid, Proceed, Refuse
from handrail.calls import ToolCallInfo
from handrail.chain.checker import Checker
from handrail.chain.plan import Plan
from handrail.chain.sync_and_async import Waiter
from handrail.errors import GuardrailError, PolicyError
from handrail.values import as_plain


def prepare_for_workflows(plan: Plan) -> None:
    """Raise if workers cannot share a policy's stand-ins. Warm up its guards, which would stall a workflow."""
    if plan.masking is not None and not plan.masking.is_shared:
        raise PolicyError(
            "A durable run outlives this process's memory, and with it the values behind its stand-ins. "
            'Give Pseudonymize a shared store: store=RedisStore(url, key=...).'
        )
    for chain in plan.steps.values():
        for step in chain:
            if not step.does_io:
                step.warm_up_now()


@final
class WorkflowRun(Run):
    """A `Run` for workflow code. Responses and results are judged where they arise, by a ticket and a receipt."""

    _checker: WorkflowChecker

    def __init__(self, plan: Plan, engine: Engine, *, deps: Any, conversation_id: str | None, run_id: str | None):
        self._engine = engine
        names = {'conversation_id': conversation_id, 'run_id': run_id}
        super().__init__(plan.for_replay(), deps=deps, resume=None, parent=None, sync=False, **names)

    def _new_checker(self, waiter: Waiter, deps: Any, outer: Checker | None) -> Checker:
        return WorkflowChecker(self._plan, self._engine, deps, self.conversation_id, self._transcript.items, self.dump)

    def has_caused(self, error: Exception) -> bool:
        """Whether an error is the policy's, and not one of the engine's that a check passed on, such as a timeout."""
        if isinstance(error, GuardrailError | PolicyError):
            return True
        return error is self.failure and error is not self._checker.engine_error

    def recordable(self, error: Exception) -> GuardrailError | PolicyError:
        """The run's `failure` in a form that the engine may store: a guard's crash is reduced to its type."""
        return records.read_error(records.write_error(error))

    # Responses

    def response_ticket(self) -> Ticket:
        """For the worker that asks the model. It has no history: the worker takes that from the request's messages."""
        self._transcript.end_step()
        ticket = self._checker.ticket(self._plan.steps['output'], room=0)
        ticket['run']['complete'] = self.settings.history_is_complete
        return ticket

    def take_response(self, receipt: Receipt, parts: Sequence[Part], formats: Sequence[AnswerFormat]) -> Outcome:
        """What to do with a response that a worker has judged and edited."""
        review = self._open_review(formats)
        try:
            self._checker.take(receipt)
        except (GuardrailError, PolicyError) as error:
            return Outcome(error=self.fail(error))
        if receipt['retry'] is not None:
            return Outcome(retry=receipt['retry'])
        return review.accept(parts, receipt['corrections'])

    # Tools

    def is_judged_in_worker(self, tool: str) -> bool:
        """Whether a tool must run with a ticket: for real values, or so that its raw result is never recorded."""
        rules = self.tool(tool)
        steps, is_audited = rules.steps['tool_result'], self._plan.on_decision is not None
        does_io = self._checker.needs_worker(steps) or (is_audited and bool(steps))
        return rules.is_revealed or rules.enforces('tool_result') or does_io

    def result_ticket(self, tool: str) -> Ticket:
        """For the worker that runs a tool. Parallel calls each carry one, so its history is bounded."""
        return self._checker.ticket(self.tool(tool).steps['tool_result'], room=self._engine.room_for_history)

    def take_result(self, receipt: Receipt, call: ToolCallInfo, kept: Any) -> None:
        """Note what the model gets of a result that a worker has judged. Raises the error that ended the run there."""
        try:
            self._checker.take(receipt)
        except (GuardrailError, PolicyError) as error:
            raise self.fail(error) from None
        self._note_result(call, kept)

    async def validate(self, call: Part, parameters: Parameters) -> dict[str, Any] | Invalid:
        """Arguments that may be valid only with real values stay JSON data. The worker that judges them validates."""
        typed, masks = await super().validate(call, parameters), self._checker.masks
        if isinstance(typed, Invalid) and masks is not None and self.tool(call.tool).is_revealed:
            raw = decode(call.value)
            return raw if raw is not None and masks.holds_stand_in(raw) else typed
        return typed

    async def _judge_call(
        self, call: Part, parameters: Parameters, typed: Any, approved: bool, can_pause: bool, native: Any
    ) -> Proceed | Refuse:
        rules, checker = self.tool(call.tool), self._checker
        steps = rules.steps['tool_call']
        is_audited = self._plan.on_decision is not None and bool(steps)
        if not (rules.is_revealed or checker.needs_worker(steps) or is_audited):
            return await super()._judge_call(call, parameters, typed, approved, can_pause, native)

        ticket = checker.ticket(steps, with_history=rules.refuses_placeholders)
        ticket |= {'job': 'call', 'tool': call.tool, 'call id': call.call_id, 'can pause': can_pause}
        ticket |= {'approved': approved, 'is newly approved': self._tools.records.take(call) is not None}
        receipt = await checker.send(ticket, as_plain(call.value), native)
        self._tools.approvals.asked.pop(call.call_id, None)
        self._tools.approvals.asked.update(receipt['asked'])
        if 'refusal' in receipt:
            return Refuse(receipt['refusal'], receipt['is retry'])

        raw = receipt['arguments']
        if typed is None or receipt['is changed']:
            typed = await self.validate(call._replace(value=raw), parameters)
        if isinstance(typed, Invalid):
            return typed
        judged = ToolCallInfo(call.tool, typed, call.call_id)
        fields = judged, raw, Arguments(raw, typed), receipt['is changed'], receipt['is redacted'], ()
        return Ask(*fields, reason=receipt['reason']) if 'reason' in receipt else Proceed(*fields)
