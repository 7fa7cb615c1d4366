"""Puts each answer that a person gives about a call into the audit record, once."""

from typing import final

from handrail.adapter.approvals import Approvals
from handrail.adapter.parts import Part
from handrail.adapter.transcript import call_of
from handrail.chain.checker import Checker
from handrail.chain.tool_rules import ToolRules
from handrail.decision import Approval
from handrail.stages import Action


@final
class ApprovalRecords:
    """An approval goes into the decision on its call, where one follows. Any other answer gets its own."""

    def __init__(self, checker: Checker, approvals: Approvals) -> None:
        self._checker = checker
        self._approvals = approvals
        self._unreported: set[str] = set()

    async def answer(self, call: Part, rules: ToolRules, *, approved: bool) -> None:
        if not approved:
            await self._report(call, 'denied', 'block')
        elif rules.is_hidden or not rules.checks_calls:
            await self._report(call, 'approved', 'block' if rules.is_hidden else 'allow')
        else:
            self._unreported.add(call.call_id)

    def take(self, call: Part) -> Approval | None:
        """The approval to put into the decision on this call, if it has yet to be reported."""
        is_unreported = call.call_id in self._unreported
        self._unreported.discard(call.call_id)
        return 'approved' if is_unreported else None

    async def report_unjudged(self, call: Part) -> None:
        """Report the approval of a call that will reach no guard, and so will not run."""
        if self.take(call):
            await self._report(call, 'approved', 'block')

    async def _report(self, call: Part, approval: Approval, action: Action) -> None:
        decision = self._checker.new_decision('tool_call', call_of(call))
        decision.settle(self._approvals.asker(call.call_id), action)
        decision.approval = approval
        self._approvals.asked.pop(call.call_id, None)
        await self._checker.report(decision)
