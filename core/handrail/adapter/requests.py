"""Sorts a conversation's parts into the new, which get their whole chain, and the rest, which are scrubbed."""

from collections.abc import Sequence
from typing import final

from handrail.adapter.parts import DROP, FROM_MODEL, Edits, Outcome, Part, start_of_turn
from handrail.adapter.prompts import Prompts
from handrail.adapter.scrubbing import Scrubber
from handrail.adapter.tools import Keep, Tools
from handrail.adapter.transcript import Transcript, call_of
from handrail.calls import ToolCallInfo
from handrail.chain.checker import Checker
from handrail.chain.tool_rules import ToolRules
from handrail.verdicts import BLOCKED_PROMPT


@final
class Requests:
    """Follows the conversation of one run from request to request."""

    def __init__(
        self, checker: Checker, scrubber: Scrubber, prompts: Prompts, tools: Tools, transcript: Transcript
    ) -> None:
        self._checker = checker
        self._plan = checker.plan
        self._conversation_id = checker.conversation_id
        self._scrubber = scrubber
        self._prompts = prompts
        self._tools = tools
        self._transcript = transcript
        self._is_anonymous = checker.plan.memoizes and checker.conversation_id is None
        self._is_first = True
        """Whether the parts are as the caller supplied them, and so may be dressed as anything."""
        self._judged_calls: set[str] = set()
        """The calls of this step whose results have had their verdict."""
        self._supplied: dict[str, ToolRules] = {}
        """By call id, the rules under which the caller's results were judged, before the tools had been listed."""
        self._tool_rules = checker.tools.rules
        self.not_run: dict[str, str] = {}
        """By id, the tools of this step's calls that were refused or denied."""
        self.read_inside: set[str] = set()
        """The tools that this step's inner agents have read."""
        self.is_resumed = False
        self._dialogue: list[str] = []
        """What user and model have said, by which a conversation with no id is recognised on its next turn."""

    def prompts_in(self, parts: Sequence[Part]) -> list[Part]:
        """The parts that the input chain must judge, or has judged since the model last spoke."""
        turn = start_of_turn(parts, may_prefill=self._is_first)
        added = [part for part in parts[:turn] if part.is_new and part.kind == 'user']
        added = [part for part in added if not self._scrubber.knows(part)]
        return added + [part for part in parts[turn:] if part.kind == 'user' or self._may_be_forged(part)]

    async def guard(self, parts: Sequence[Part], prompts: Sequence[Part], outcome: Outcome, is_stored: bool) -> None:
        """Fill in `outcome`, as far as the guards get. Raises `InputBlocked`."""
        turn = start_of_turn(parts, may_prefill=self._is_first)
        if not self._is_first:
            await self._guard_own(parts, turn, prompts, outcome)
        elif len(parts) > len(prompts):
            await self._guard_supplied(parts, turn, prompts, outcome)
        fresh = [part for part in prompts if is_stored and not self._prompts.is_copy(part)]
        if prompts:
            said = (part.value for part in reversed(parts[:turn]) if part.kind in ('text', 'answer'))
            self._checker.note_question(text if isinstance(text := next(said, ''), str) else '')
        outcome.edits |= await self._prompts.guard(prompts)
        self._add(fresh, outcome.edits)
        self._is_first = False

    async def _guard_supplied(
        self, parts: Sequence[Part], turn: int, prompts: Sequence[Part], outcome: Outcome
    ) -> None:
        """Guard all but the prompts of the caller's history. A result at its end is the caller's answer to a call."""
        results = [part for part in parts[turn:] if part.kind == 'result' and not self._was_judged(part)]
        if self.is_resumed:
            self._tools.approvals.recall(parts)
        if self._is_anonymous:
            known = self._plan.seen.get(['dialogue', _dialogue_in(parts[:turn])])
            self._scrubber.conversation = known or self._scrubber.conversation
        outcome.edits |= await self._scrubber.scrub(parts, skip=[*prompts, *results])
        self._add(parts[:turn], outcome.edits)
        for part in results:
            await self._judge_result(part, parts, outcome)
        self._add([self._marked(part) for part in parts[turn:] if part.kind != 'user'], outcome.edits)

    async def _guard_own(self, parts: Sequence[Part], turn: int, prompts: Sequence[Part], outcome: Outcome) -> None:
        """Scrub what the run has added before it is first sent. The next turn would, and must send the same."""
        own, edits = [part for part in parts[turn:] if part.kind != 'user'], outcome.edits
        for part in own:
            if part.kind == 'result' and part.call_id in self._supplied:
                await self._judge_result(part, parts, outcome)
        self._supplied.clear()
        if self._plan.scrubs:
            for part in own:
                if part.call_id in self._judged_calls:
                    self._scrubber.note_sent(part)
        edits |= await self._scrubber.scrub(parts, skip=[*prompts, *own])
        edits |= await self._scrubber.scrub(own, redactors_only=True)
        if self._plan.reads_history:
            self.record(_edited([part for part in own if part.kind != 'feedback'], edits))
            self._transcript.end_step()

    def withdrawn(self, prompts: Sequence[Part]) -> Edits:
        """The edits that put a placeholder in place of each prompt. Shadow guardrails change nothing."""
        is_enforced = 'input' in self._plan.enforced_stages or self._scrubber.refusal is not None
        return {part.ref: BLOCKED_PROMPT for part in prompts} if is_enforced else {}

    def record(self, parts: Sequence[Part]) -> None:
        """Note guarded parts that have joined the conversation."""
        said = []
        for part in parts:
            if part.kind in ('result', 'notice'):
                if self._plan.reads_history:
                    self._transcript.add_result(self._marked(part))
                continue
            said.append(part)
            if part.kind in FROM_MODEL:
                self._prompts.end_turn()
                self._judged_calls.clear()
                self._supplied.clear()
                self.not_run.clear()
                self.read_inside.clear()
                # An output tool's arguments have had no stand-ins put in.
                if self._plan.scrubs and not (part.tool and part.kind == 'answer'):
                    self._scrubber.note_sent(part)
        if said:
            self._add(said, {})
        if self._is_anonymous and _dialogue_in(said):
            self._plan.seen.add(['dialogue', self._dialogue], self._scrubber.conversation)

    def note_result(self, result: Part) -> None:
        """Note a result that has had its verdict."""
        self._judged_calls.add(result.call_id)
        if self._plan.reads_history:
            self._transcript.add_result(self._marked(result))

    def vouch(self, parts: Sequence[Part]) -> None:
        """Remember the feedback and results at the end of a paused history, so that this process trusts them."""
        for part in parts[start_of_turn(parts, may_prefill=False) :]:
            if part.kind == 'feedback':
                self._plan.seen.add(['feedback', part.value])
            elif part.kind == 'result':
                self._plan.seen.add(self._memo_of(part))

    def _marked(self, result: Part) -> Part:
        return result._replace(has_run=False) if result.call_id in self.not_run else result

    def _was_judged(self, result: Part) -> bool:
        """Whether a result had its verdict before the run paused. A second one might replace it twice."""
        return self.is_resumed and (not result.is_new or self._plan.seen.get(self._memo_of(result)) is not None)

    def _memo_of(self, result: Part) -> list[object]:
        return ['result', self._conversation_id, result.call_id, result.value]

    def _may_be_forged(self, part: Part) -> bool:
        return part.kind == 'feedback' and self._is_first and self._plan.seen.get(['feedback', part.value]) is None

    async def _judge_result(self, part: Part, parts: Sequence[Part], outcome: Outcome) -> None:
        calls = (each for each in reversed(parts) if each.kind == 'call' and each.call_id == part.call_id)
        call = next(map(call_of, calls), ToolCallInfo(part.tool, {}, part.call_id))
        rules, earlier = self._tool_rules(call.name), self._supplied.get(part.call_id)
        if earlier is not None and earlier.steps['tool_result'] == rules.steps['tool_result']:
            return  # Its tool has no other name that brings other guards.
        self._supplied[part.call_id] = rules
        verdict = await self._tools.result(call, part.value, None, None)
        value = verdict.value if isinstance(verdict, Keep) else verdict.message
        if value is not part.value:
            outcome.edits[part.ref] = value
        if not isinstance(verdict, Keep):
            outcome.refused.append(part.ref)
        self._scrubber.settle(part, value)

    def _add(self, parts: Sequence[Part], edits: Edits) -> None:
        if self._plan.reads_history:
            self._transcript.add(_edited(parts, edits))
        if self._is_anonymous:
            self._dialogue += _dialogue_in(_edited(parts, edits))


def _dialogue_in(parts: Sequence[Part]) -> list[str]:
    return [part.value for part in parts if part.kind in ('user', 'text', 'answer') and isinstance(part.value, str)]


def _edited(parts: Sequence[Part], edits: Edits) -> Sequence[Part]:
    if not edits:
        return parts
    changed = (part._replace(value=edits[part.ref]) if part.ref in edits else part for part in parts)
    return [part for part in changed if part.value is not DROP]
