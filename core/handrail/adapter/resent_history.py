"""Guards a history that its caller keeps raw, and sends again with each request."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Final, TypeAlias, TypeVar, final

from pydantic_core import to_json

from handrail.adapter.arguments import decode
from handrail.adapter.parts import DROP, FROM_MODEL, Outcome, Part, refuse_malformed, start_of_turn
from handrail.adapter.prompts import Prompts
from handrail.adapter.resent_memory import ResentMemory
from handrail.adapter.scrubbing import Scrubber
from handrail.adapter.tools import Keep, Tools
from handrail.adapter.transcript import Transcript, call_of
from handrail.calls import ToolCallInfo
from handrail.chain.checker import Checker
from handrail.errors import InputBlocked, PolicyError, ToolBlocked
from handrail.verdicts import BLOCKED_MESSAGE, BLOCKED_PROMPT, EMPTIED

T = TypeVar('T')

Verdict: TypeAlias = dict[str, Any]
"""What became of a part. It is empty if the part passed as it is.

edit, refused, dropped  As in an `Outcome`.
kind                    What a guard's own message really is, though it looks like a prompt or a result.
foreign                 On a signed part: nothing says what history it was signed after.
arguments               Those that a guard put into a call.
retries, run            On a call: what its run had spent, and its id.
"""

_PROMPTS: Final = ('user', 'feedback')
_RESULTS: Final = ('result', 'notice')
_BLOCKED: Final[Verdict] = {'edit': BLOCKED_PROMPT, 'refused': True}
_DROPPED: Final[Verdict] = {'dropped': True}
_UNJUDGED: Final[Verdict] = {'edit': BLOCKED_MESSAGE, 'refused': True, 'unjudged': True}
"""Of a result on which a guard ended the request. It is judged again if that very request is."""


@final
class ResentHistory:
    """Made by `run.resent_history()`, for a run that is one request.

    Nothing in such a history is known to have been guarded. So each prompt and result gets its whole chain, and the
    verdict is remembered. One that is not remembered, as in another process, is judged again.
    """

    def __init__(
        self,
        checker: Checker,
        scrubber: Scrubber,
        prompts: Prompts,
        tools: Tools,
        transcript: Transcript,
        memory: ResentMemory,
    ) -> None:
        self._checker = checker
        self._plan = checker.plan
        self._scrubber = scrubber
        self._prompts = prompts
        self._tools = tools
        self._transcript = transcript
        self.memory = memory
        """For the adapter's own notes too, under keys of its own."""
        self._calls: dict[str, dict[str, Part]] = {}
        """By id and tool, the latest calls as their tools got them. Some servers give a reply's calls one id."""
        self._unanswered: set[str] = set()
        self._new: list[tuple[Part, object, Verdict]] = []
        """The new prompts, with their keys and verdicts, which hold only once any parallel guards have passed them."""
        self._turn: object = None
        """The key of all prompts since the model last spoke."""
        self._latest: Any = None
        """The value of the last part."""

    async def guard(self, parts: Sequence[Part]) -> Outcome:
        """The edits that make a request fit to send. Raises `InputBlocked` for a new prompt.

        Set `is_new` on the parts of the last message. Any other prompt that was blocked once has a placeholder for its
        edit, and is among the outcome's `refused`: replace its whole message.
        """
        refuse_malformed(parts)
        turn, outcome = start_of_turn(parts), Outcome()
        keys = self._keys(parts)
        verdicts = {part.ref: self.memory.get(keys[part.ref]) for part in parts if self._is_read(part)}
        new = [part for part in parts[turn:] if part.kind in _PROMPTS]
        self._turn = ['refused turn', [part.value for part in new]]
        if len(new) > 1 and self.memory.get(self._turn) is None:  # Sent again as it was, a turn is refused again.
            kept = [part for part in new if not part.is_new and self.memory.get(['refused', part.value]) is not None]
            verdicts |= {part.ref: _BLOCKED for part in kept}
            new = [part for part in new if part not in kept]
        new_refs = {part.ref for part in new}
        await self._scrub_replies(parts, keys, verdicts)

        results: list[Part] = []  # Those of one step join the history together: no call of it has seen another's.
        for position, part in enumerate(parts):
            if results and part.kind not in _RESULTS:
                self._transcript.add(results)
                results = []
            if part.ref in new_refs:
                continue
            verdict, is_new = verdicts.get(part.ref, {}), position >= turn
            if verdict is None or (verdict == _UNJUDGED and is_new and not new):
                verdict = await self._judge(part, keys[part.ref], is_new=is_new)
            elif 'foreign' in verdict and outcome.edits:
                self.memory.put(keys[part.ref], verdict := _DROPPED)  # It may have been signed before the edits.
            if position == turn - 1 and not new:
                self._resume(verdict)
            self._follow(part, verdict, outcome, results)
        self._transcript.add(results)
        await self._judge_new(new, keys, outcome)
        return outcome

    async def call_model(self, call: Callable[[], Awaitable[T]]) -> T:
        """`run.call_model`, for the first request."""
        try:
            return await self._prompts.beside(call)
        except Exception:
            if self._prompts.undecided:
                self._withdraw_new()
            raise
        finally:
            for _, key, verdict in () if self._prompts.undecided else self._new:
                self._remember(key, verdict)

    def note_sent(self, parts: Sequence[Part], replaced: Mapping[str, Any]) -> None:
        """Remember a guarded reply, and any `notice` and `feedback` after it, as later requests will list them.

        `replaced` has, by call id, the `raw` arguments of each call that a guard changed.
        """
        spent = {'retries': dict(self._checker.retries), 'run': self._checker.run_id}
        keys = self._keys(parts)
        for part in parts:
            if part.kind == 'call':
                changed = {'arguments': replaced[part.call_id]} if part.call_id in replaced else {}
                self.memory.put(keys[part.ref], spent | changed)
                self.memory.put(['call of', part.call_id], [part.tool, replaced.get(part.call_id, part.value)])
            elif part.kind in ('notice', 'feedback'):
                self.memory.put(keys[part.ref], {'kind': part.kind})
            elif self._is_read(part):
                self.memory.put(keys[part.ref], {})

    def _keys(self, parts: Sequence[Part]) -> dict[Any, object]:
        """By `ref`, all that tells a part from others. The same words may get another verdict after another reply."""
        keys: dict[Any, object] = {}
        calls: dict[str, object] = {}
        for part in parts:
            if part.kind in _PROMPTS:
                keys[part.ref] = ['prompt', self._latest, part.value]
            elif part.kind in _RESULTS:
                keys[part.ref] = ['result', part.call_id, calls.get(part.call_id), part.value]
            else:
                keys[part.ref] = [part.kind == 'call' and (part.tool, part.call_id), part.signature, part.value]
            if part.kind == 'call':
                calls[part.call_id] = keys[part.ref]
            self._latest = part.value
        return keys

    def _is_read(self, part: Part) -> bool:
        if part.kind in _PROMPTS:
            return bool(self._plan.steps['input']) or self._plan.reads_history
        if part.kind in _RESULTS:
            return bool(self._plan.steps['tool_result']) or self._plan.reads_history
        return part.kind == 'call' or bool(part.signature) or (self._plan.scrubs and part.kind != 'hosted_result')

    async def _scrub_replies(self, parts: Sequence[Part], keys: dict[Any, object], verdicts: dict[Any, Any]) -> None:
        """Run the redactors, all at once, over the model's parts that are not remembered."""
        unread = [part for part in parts if part.kind in FROM_MODEL and verdicts.get(part.ref, {}) is None]
        if not unread:
            return
        unread_refs = {part.ref for part in unread}
        others = [part for part in parts if part.ref not in unread_refs]
        for part in others:
            if part.kind in FROM_MODEL:
                self._scrubber.settle(part, part.value)
        if (stand_ins := self._checker.stand_ins) is not None:
            # The caller got real values in these. The store may have lost them, and the scrubber seeks no new ones.
            revealed = [decode(part.value) for part in unread if part.kind == 'call' and stand_ins.reveals(part.tool)]
            if revealed:
                await stand_ins.masks.mask(revealed, stand_ins.waiter)
        edits = await self._scrubber.scrub(parts, skip=others)
        self._prompts.raise_for_history()
        for part in unread:
            value = edits.get(part.ref, part.value)
            origin = {} if part.signature is None else {'foreign': True}
            verdicts[part.ref] = _DROPPED if value is DROP else _verdict(part, value) | origin
            self.memory.put(keys[part.ref], verdicts[part.ref])

    async def _judge(self, part: Part, key: object, *, is_new: bool) -> Verdict:
        """Judge a result, or a prompt that the model has answered, and remember the verdict."""
        if part.kind in _PROMPTS:
            return await self._judge_prompt(part, key)
        try:
            verdict = await self._judge_result(part, is_new)
        except Exception as error:
            is_verdict = isinstance(error, ToolBlocked)
            if is_new or is_verdict:
                self.memory.put(key, verdict := _UNJUDGED)
            if is_new or not is_verdict:
                raise
        self._remember(key, verdict)
        return verdict

    async def _judge_prompt(self, part: Part, key: object) -> Verdict:
        steps = [step for step in self._plan.steps['input'] if not step.shadow]
        if not steps or part.value in (BLOCKED_PROMPT, EMPTIED):
            return {}
        decision = await self._checker.report(await self._checker.judge('input', steps, part.value))
        is_outage = decision.refused and any(entry.error for entry in decision.trail[-1:])
        verdict = _BLOCKED if decision.refused else _verdict(part, decision.value)
        if not is_outage:  # That says nothing of the prompt.
            self._remember(key, verdict)
        judges = [step.label for step in steps if getattr(step.guardrail, 'judge_history', False)]
        if decision.refused and (is_outage or decision.decider in judges):
            raise InputBlocked(await self._checker.for_caller(decision.message), decision=decision.without_value())
        return verdict

    async def _judge_result(self, part: Part, is_new: bool) -> Verdict:
        if not self._plan.steps['tool_result']:
            return {}
        spent, value = dict(self._checker.retries), part.value
        try:
            for call in self._calls_for(part):
                if not isinstance(verdict := await self._tools.result(call, value, None, None), Keep):
                    return {'edit': verdict.message, 'refused': True}
                value = verdict.value if isinstance(verdict.value, str) else to_json(verdict.value).decode()
        finally:
            if not is_new:  # Its turn is over, and must not use up this one's retries.
                self._checker.retries = spent
        return _verdict(part, value)

    def _calls_for(self, result: Part) -> list[ToolCallInfo]:
        """The calls that a result may belong to. It gets the guards of each."""
        if calls := self._calls.get(result.call_id):
            return list(map(call_of, calls.values()))
        if (held := self._held_call(result)) is not None:
            return [call_of(held)]
        steps = self._plan.steps['tool_result']
        if not result.tool and any(step.guardrail.names_tools and not step.shadow for step in steps):
            raise PolicyError(
                'The request has a tool result without its call, so there is no telling which guards apply to it. '
                'Send the whole history, or keep a tool loop in one process and one conversation.'
            )
        return [ToolCallInfo(result.tool, {}, result.call_id)]

    def _held_call(self, result: Part) -> Part | None:
        """The call of a result, as it is remembered, where the provider holds it and the request lacks it."""
        if self._checker.settings.history_is_complete or result.call_id in self._calls:
            return None
        known = self.memory.get(['call of', result.call_id])
        return Part(None, 'call', known[1], known[0], result.call_id) if known else None

    async def _judge_new(self, prompts: Sequence[Part], keys: dict[Any, object], outcome: Outcome) -> None:
        self._new = [(part, keys[part.ref], {}) for part in prompts]
        try:
            edits = await self._prompts.guard(prompts)
        except Exception:
            self._withdraw_new()
            raise
        for part, _, verdict in self._new:
            verdict |= _verdict(part, edits.get(part.ref, part.value))
            self._follow(part, verdict, outcome, [])

    def _withdraw_new(self) -> None:
        """Remember as blocked the prompt that was refused or, if a guard crashed, those of the last message."""
        for part, key, _ in self._new:
            if self._prompts.was_refused(part) if self._prompts.refusal else part.is_new:
                self.memory.put(key, _BLOCKED)
                self.memory.put(['refused', part.value], None)
        self.memory.put(self._turn, None)

    def _remember(self, key: object, verdict: Verdict) -> None:
        self.memory.put(key, verdict)
        if 'edit' in verdict:
            self.memory.note_masked(verdict['edit'])

    def _resume(self, last_call: Verdict) -> None:
        """Go on with the retries and the id of the run whose calls this request answers."""
        self._checker.retries = dict(last_call.get('retries', {}))
        self._checker.run_id = last_call.get('run', self._checker.run_id)

    def _follow(self, part: Part, verdict: Verdict, outcome: Outcome, results: list[Part]) -> None:
        """Put a part's verdict into the outcome, and what is left of the part into `ctx.history`."""
        if 'dropped' in verdict:
            outcome.edits[part.ref] = DROP
            return
        if 'edit' in verdict:
            outcome.edits[part.ref] = verdict['edit']
            part = part._replace(value=verdict['edit'])
        if 'refused' in verdict:
            outcome.refused.append(part.ref)
        if part.kind == 'call':
            beside = self._calls[part.call_id] if part.call_id in self._unanswered else {}
            self._calls[part.call_id] = beside | {part.tool: part._replace(value=verdict.get('arguments', part.value))}
            self._unanswered.add(part.call_id)
        elif part.kind in _RESULTS:
            self._unanswered.discard(part.call_id)
        if 'kind' in verdict:
            part = part._replace(kind=verdict['kind'], has_run=False)
        if part.kind == 'text' and self._checker.stand_ins is not None:
            self._checker.stand_ins.question = part.value
        if not self._plan.reads_history:
            return
        if part.kind in _RESULTS:
            if (call := self._held_call(part)) is not None:
                self._transcript.note_call(call)
            results.append(part)
        else:
            self._transcript.add([part])


def _verdict(part: Part, value: Any) -> Verdict:
    if value == part.value:
        return {}
    return {'edit': EMPTIED if isinstance(value, str) and not value.strip() else value}
