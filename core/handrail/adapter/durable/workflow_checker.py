"""Checks values in workflow code: on the spot if no guard does I/O, and otherwise in a worker."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar, final

from handrail.adapter.durable import records
from handrail.adapter.durable.records import Receipt, Ticket
from handrail.calls import ToolResultInfo, payload_of
from handrail.chain.checker import Checker
from handrail.chain.plan import Plan
from handrail.chain.stand_ins import MASK
from handrail.chain.steps import Step
from handrail.chain.sync_and_async import Blocking
from handrail.decision import Decision
from handrail.errors import PolicyError, ToolBlocked
from handrail.history import HistoryItem
from handrail.stages import Stage

T = TypeVar('T')


class Engine(Protocol):
    """What the core needs of a durable engine."""

    room_for_history: int | None
    """The most bytes of `ctx.history` to send with each tool call, if the engine limits its payloads."""

    @property
    def is_replaying(self) -> bool:
        """Whether the workflow is going over steps that it has taken before."""

    def running_guards(self) -> AbstractContextManager[object]:
        """Wraps guards that run in workflow code. Nothing inside it suspends."""

    async def send(self, ticket: Ticket, value: Any, native: Any) -> Receipt:
        """Return `WorkerRun(policy, ticket).perform(value)` from an activity or step that the engine records."""


@final
class _NoWaiting(Blocking):
    async def wait(self, pending: Awaitable[T], name: str, timeout: float | None = None) -> T:
        getattr(pending, 'close', int)()  # A coroutine warns if it is never awaited.
        raise PolicyError(f'Guard {name!r} returned an awaitable in workflow code. Define it with `async def`.')


@final
class WorkflowChecker(Checker):
    """It never restores a stand-in, since the engine records what a workflow gets and gives. Workers do."""

    def __init__(
        self,
        plan: Plan,
        engine: Engine,
        deps: Any,
        conversation_id: str | None,
        history: Callable[[], Sequence[HistoryItem]],
        dump: Callable[[], dict[str, Any]],
    ) -> None:
        super().__init__(plan, _NoWaiting(), deps, conversation_id, history)
        self.masks = self.stand_ins and self.stand_ins.masks
        self.stand_ins = None
        self._engine = engine
        self._items = history
        self._dump = dump
        self._question = ''
        self.engine_error: Exception | None = None

    def needs_worker(self, steps: Sequence[Step]) -> bool:
        """Whether judging by `steps` does I/O. With stand-ins it always does, as guards get values from the store."""
        return any(step.does_io or self.masks is not None for step in steps)

    # Tickets and receipts

    def ticket(self, steps: Sequence[Step], *, with_history: bool = False, room: int | None = None) -> Ticket:
        """What a worker must know of the run, to judge by `steps`. `room` is the most bytes of history to send."""
        ticket: Ticket = {'run': self._dump(), 'conversation': self.conversation_id, 'id': self.run_id}
        ticket['run']['offered'] = self.tools.offered
        ticket['placeholders'] = sorted(self.plan.placeholders.texts) if self.plan.placeholders else []
        takes_context = self.plan.on_decision_takes_context or any(s.takes_context and not s.scans for s in steps)
        if takes_context:
            ticket['state'] = records.write_state(self.state)
        if takes_context or with_history:
            ticket['history'] = records.write_history(items := self._items(), room)
            if len(ticket['history']) < len(items):
                ticket['run']['complete'] = False
        return ticket

    def take(self, receipt: Receipt) -> None:
        """Add to this run what a worker has spent and learned. Raises the error that ended the run there."""
        self.state.update(receipt['state'])
        for key in receipt['deleted']:
            self.state.pop(key, None)
        if self.plan.placeholders is not None:
            self.plan.placeholders.add(receipt['placeholders'])
        if receipt['error'] is not None:
            raise records.read_error(receipt['error'])
        # The workers of parallel calls each had the whole budget.
        if receipt['retried'] and not self.spend_retry(decision := records.read_decision(receipt['retried'])):
            raise ToolBlocked(decision.tool or '', decision.message or '', decision=decision)

    async def send(self, ticket: Ticket, value: Any = None, native: Any = None) -> Receipt:
        """Have a worker do a job, in an activity or step of its own."""
        try:
            receipt = await self._engine.send(ticket, value, native or self.settings.native)
        except Exception as error:
            self.engine_error = error
            raise
        self.take(receipt)
        return receipt

    # Checks

    async def judge(self, stage: Stage, steps: Sequence[Step], subject: Any, native: Any = None) -> Decision:
        if self.needs_worker(steps):
            return await self._judge_in_worker('judge', stage, steps, subject, native)
        return await super().judge(stage, steps, subject, native)

    async def judge_as_is(self, stage: Stage, steps: Sequence[Step], subject: Any) -> Decision:
        if any(step.does_io or step is MASK for step in steps):
            return await self._judge_in_worker('judge as is', stage, steps, subject)
        return await super().judge_as_is(stage, steps, subject)

    async def judge_prompt(self, steps: Sequence[Step], text: str) -> Decision:
        if self.needs_worker(steps) or self.plan.on_decision is not None:
            return await self._judge_in_worker('judge prompt', 'input', steps, text)
        return await super().judge_prompt(steps, text)

    def note_question(self, text: str) -> None:
        self._question = text

    async def mask_known(self, value: Any) -> Any:
        if self.masks is None:
            return value
        return (await self.send(self.ticket(()) | {'job': 'mask_known'}, value))['value']

    async def audit(self, decision: Decision) -> None:
        await self.send(self.ticket(()) | {'job': 'audit', 'decision': records.write_decision(decision)})

    async def _judge_in_worker(
        self, job: str, stage: Stage, steps: Sequence[Step], subject: Any, native: Any = None
    ) -> Decision:
        ticket = self.ticket(steps) | {'job': job, 'stage': stage, 'steps': records.write_steps(self.plan, steps)}
        if job == 'judge prompt' and self.masks is not None:
            ticket['question'] = self._question
        if isinstance(subject, ToolResultInfo):
            ticket['result of'] = records.write_item(ToolResultInfo(subject.name, subject.args, result=None))
            ticket['call id'] = subject.tool_call_id
        receipt = await self.send(ticket, value := payload_of(subject), native)
        return records.read_decision(receipt['decision'], receipt.get('value', value))

    def _run(self, decision: Decision, chain: Awaitable[None]) -> Any:
        return super()._run(decision, self._in_workflow(chain))

    async def _in_workflow(self, chain: Awaitable[None]) -> None:
        with self._engine.running_guards():
            await chain

    def _trace(self, decision: Decision, with_value: bool) -> None:
        if not self._engine.is_replaying:
            super()._trace(decision, with_value)
