"""One agent run under a policy: every question that an adapter may ask."""

import copy
import functools
import uuid
import warnings
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from handrail.adapter.answer_formats import TEXT, Answer, AnswerFormat
from handrail.adapter.arguments import Arguments, Parameters, decode
from handrail.adapter.parts import Edits, Outcome, Part, refuse_malformed, start_of_turn
from handrail.adapter.prompts import Prompts
from handrail.adapter.requests import Requests
from handrail.adapter.resent_history import ResentHistory
from handrail.adapter.resent_memory import ResentMemory
from handrail.adapter.responses import Review
from handrail.adapter.restoring import Restorer
from handrail.adapter.scrubbing import Scrubber
from handrail.adapter.signed_reasoning import drop_signed
from handrail.adapter.streams import ResponseStream
from handrail.adapter.tools import Invalid, Keep, Proceed, Refuse, Tools
from handrail.adapter.transcript import Transcript
from handrail.calls import ToolCallInfo
from handrail.chain.checker import Checker
from handrail.chain.plan import Plan
from handrail.chain.stream_gate import StreamGate, can_stream
from handrail.chain.sync_and_async import BLOCKING, ON_LOOP, Waiter
from handrail.chain.tool_rules import ToolRules
from handrail.decision import Decision
from handrail.errors import InputBlocked, OutputBlocked, PolicyError, UnknownToolWarning
from handrail.stages import Stage

T = TypeVar('T')


class Run:
    """Made by `policy.start()`.

    run_id  The SDK's own, for decisions. A run keeps its first across pauses, and shares its parent's.
    resume  What `dump` returned when the run paused, or `{}` if nothing was saved.
    parent  The run whose tool this one is. They share a conversation: what one has read, the other may act on.
    sync    Wait by blocking. No method then suspends, so `run_sync` can drive it with no event loop.

    The first error ends the run, and stays in `failure`. Methods that give an `Outcome` return it; the others raise
    it. It must reach the caller with its own type, and never go to the model as a tool's error.
    """

    def __init__(
        self,
        plan: Plan,
        *,
        deps: Any,
        conversation_id: str | None,
        run_id: str | None,
        resume: Mapping[str, Any] | None,
        parent: 'Run | None',
        sync: bool,
    ) -> None:
        if resume is not None and not isinstance(resume, Mapping):
            raise PolicyError(f'`resume` takes what `dump` returned, not {type(resume).__name__}. Parse JSON first.')
        conversation_id = (parent and parent.conversation_id) or conversation_id or (resume or {}).get('conversation')
        # Stand-ins must outlive a pause, so a run that is a conversation of its own still needs a name.
        self.conversation_id: str | None = conversation_id or (uuid.uuid4().hex if plan.masking else None)
        self._needs_id = plan.masking is not None and not conversation_id and parent is None
        self.failure: Exception | None = None
        self._plan = plan
        self._transcript: Transcript = Transcript(parent._transcript.items() if parent and plan.reads_history else ())
        waiter, outer = BLOCKING if sync else ON_LOOP, None if parent is None else parent._checker
        self._checker: Checker = self._new_checker(waiter, deps, outer)
        self._checker.run_id = run_id or self._checker.run_id
        self._directory = self._checker.tools
        self.settings = self._checker.settings
        self.settings.history_is_complete = parent is None or parent.settings.history_is_complete
        self._scrubber = Scrubber(self._checker)
        self._prompts = Prompts(self._checker, self._scrubber)
        self._tools = Tools(self._checker, self._scrubber)
        self._requests = Requests(self._checker, self._scrubber, self._prompts, self._tools, self._transcript)
        self._review: Review | None = None
        self._has_diverged = False
        self._parent = parent
        # The outermost run under a policy warns of typos: a tool that it names may be any of its agents'.
        self._warns = parent is None or parent._plan is not plan
        if resume is not None:
            self.resume(resume)

    def _new_checker(self, waiter: Waiter, deps: Any, outer: Checker | None) -> Checker:
        return Checker(self._plan, waiter, deps, self.conversation_id, self._transcript.items, outer)

    # Requests

    async def request(self, parts: Sequence[Part], *, is_stored: bool = True) -> Outcome:
        """Make a conversation fit to send: judge what is new since the model last spoke, and scrub the rest.

        The first call takes the parts for the caller's, so it judges results and feedback at their end too. Call it
        again before each later request if anything can add messages; it reads nothing twice. `is_stored=False` keeps
        what a hook or a summary added for one request out of `ctx.history`.

        After an error, call no model. Each new prompt has `BLOCKED_PROMPT` for its edit: store that in place of the
        whole message, attachments included, or store nothing.
        """
        outcome = Outcome(error=self.failure)
        prompts = self._requests.prompts_in(parts)
        if self.failure is None:
            try:
                refuse_malformed(parts)
                if self._needs_id:
                    self._refuse_earlier_stand_ins(parts)
                await self._requests.guard(parts, prompts, outcome, is_stored)
            except Exception as error:
                outcome.error = self.fail(error)
        if outcome.error is not None:
            outcome.edits |= self._requests.withdrawn(prompts)
        return outcome

    def _refuse_earlier_stand_ins(self, parts: Sequence[Part]) -> None:
        """Raise if a run with no id goes on from earlier turns, whose stand-ins it could not resolve."""
        self._needs_id, stand_ins = False, self._checker.stand_ins
        earlier = [part.value for part in parts[: start_of_turn(parts)]]
        if stand_ins is not None and any(map(stand_ins.masks.holds_stand_in, earlier)):
            raise PolicyError(
                'This history holds stand-ins, and the run has no conversation id by which to resolve them. Give '
                'every turn the same id: a thread_id in the config under LangChain, a session or '
                'RunConfig(group_id=...) under the OpenAI Agents SDK, and conversation_id= elsewhere.'
            )

    async def resent_history(self, scope: Sequence[object]) -> ResentHistory:
        """What takes the place of `request` where the caller keeps a raw history, and each request is a run.

        Runs with the same `scope`, which is JSON data, share their memory of verdicts.
        """
        memory = await ResentMemory.opened(self._checker, scope)
        return ResentHistory(self._checker, self._scrubber, self._prompts, self._tools, self._transcript, memory)

    async def scrub(self, parts: Sequence[Part]) -> Outcome:
        """Run redactors over parts, and judge nothing as new."""
        outcome = Outcome()
        try:
            refuse_malformed(parts)
            outcome.edits = await self._scrubber.scrub(parts)
            self._prompts.raise_for_history()
        except Exception as error:
            outcome.error = self.fail(error)
        return outcome

    def withdraw(self, parts: Sequence[Part]) -> Edits:
        """The edits that take the new prompts out of history, when the run ends before they have passed."""
        return self._requests.withdrawn(self._requests.prompts_in(parts))

    @property
    def refusal(self) -> InputBlocked | None:
        """The `failure`, if it is a guard's verdict on a prompt. An adapter may give its message as the answer."""
        return self._prompts.refusal if self.failure is self._prompts.refusal else None

    def was_refused(self, prompt: Part) -> bool:
        """Whether this prompt, of all that were withdrawn, is the one that a guard blocked."""
        return self._prompts.was_refused(prompt)

    @property
    def is_undecided(self) -> bool:
        """Whether parallel guards have yet to pass the prompt. Until then, store nothing and show nothing."""
        return bool(self._prompts.undecided)

    async def call_model(self, call: Callable[[], Awaitable[T]]) -> T:
        """Await `call` beside any parallel guards, and return once they have passed. A block cancels it, and raises."""
        if self.failure is not None:  # A retry policy may have taken it for a provider's error.
            raise self.failure
        try:
            return await self._prompts.beside(call)
        except Exception as error:
            if self.is_undecided:
                self.fail(error)
            raise

    async def decide(self) -> None:
        """Run any parallel guards now, with nothing to overlap."""
        await self._ending_the_run(self._prompts.decide())

    # Responses

    async def response(
        self, parts: Sequence[Part], formats: Sequence[AnswerFormat] = (TEXT,), *, can_retry: bool = True
    ) -> Outcome:
        """Judge a response before the SDK stores or traces it. `formats` are those of the run's output types."""
        return await self._conclude(self._open_review(formats), parts, can_retry, None)

    def stream(self, formats: Sequence[AnswerFormat] = (TEXT,)) -> ResponseStream:
        """Begin to judge a streamed response."""
        review = self._open_review(formats)
        return ResponseStream(self._checker, review, functools.partial(self._conclude, review))

    def record(self, parts: Sequence[Part]) -> None:
        """Note parts as history keeps them: each response once it is final, and any result that `result` never saw."""
        self._requests.record(parts)

    async def output(
        self,
        value: Any,
        parts: Sequence[Part] = (),
        formats: Sequence[AnswerFormat] = (),
        *,
        source: Answer | None = None,
        can_retry: bool = True,
    ) -> Outcome:
        """Judge an output that the SDK, a validator, a function or a tool made, unless it has passed already.

        parts    What history holds of its origin: the response, or the results that it was built from.
        formats  What a replacement must fit. Give none for the result of an output function.
        source   What the SDK parsed from the model's answer.
        """
        outputs = (self._review or self._open_review(formats)).outputs
        try:
            return outputs.passed(value) or await outputs.guard(value, parts, formats, source, can_retry)
        except Exception as error:
            return Outcome(outputs.withheld(parts), self.fail(error))

    def passed(self, value: Any) -> Outcome | None:
        """What `output` would return, if `value` has had its verdict since the latest response began."""
        return self._review and self._review.outputs.passed(value)

    def partial_output(self, value: Any, *, is_gated: bool) -> Keep | None:
        """As much of an unfinished output as may be shown, if any. `is_gated` says that it came from a `stream`."""
        if not self._plan.enforces_output or self.passed(value):
            return Keep(value)
        if not (isinstance(value, str) and can_stream(steps := self._plan.steps['output'])):
            return None
        if is_gated:
            return Keep(value)
        return Keep(gate.feed(value)) if (gate := StreamGate(steps)).is_live else None

    async def restore(self, value: Any) -> Any:
        """The answer as the caller gets it, with real values for stand-ins. History and spans never get this."""
        if self._plan.masking is None:
            return value
        real = await self._ending_the_run(self._checker.restore(value))
        if real is not value:  # Met again, it is no new output.
            (self._review or self._open_review(())).outputs.note_passed(real, value)
        return real

    def restorer(self) -> Restorer | None:
        """What restores the streamed text of one response, if the policy has stand-ins."""
        stand_ins = self._checker.stand_ins
        return None if stand_ins is None or self._plan.masking is None else Restorer(stand_ins, self.fail)

    def share_stand_ins(self, masking: 'Run') -> None:
        """Have guards judge real values, where another policy on the same agent run puts in the stand-ins."""
        if self._plan.masking is not None:
            raise PolicyError('A run takes one Pseudonymize. Merge their options, in one of its policies.')
        self._checker.stand_ins = masking._checker.stand_ins

    def _open_review(self, formats: Sequence[AnswerFormat]) -> Review:
        self._transcript.end_step()
        self._review = Review(self._checker, self._scrubber, formats)
        return self._review

    async def _conclude(
        self, review: Review, parts: Sequence[Part], can_retry: bool, known: Exception | None
    ) -> Outcome:
        """Review a finished response. `known` is an error that its stream has already met."""
        # A gate's block has no decision. The whole chain gives and reports one.
        if known is not None and not (isinstance(known, OutputBlocked) and known.decision is None):
            self.fail(known)
        outcome = Outcome(error=self.failure)
        if self.failure is None:
            try:
                refuse_malformed(parts)
                outcome = await review.guard(parts, can_retry and known is None)
            except Exception as error:
                outcome.error = self.fail(error)
        if known is not None:
            outcome = Outcome(error=self.fail(known))
        if outcome.is_refused:
            outcome.edits = review.outputs.withheld(parts)
        elif outcome.edits or self._has_diverged:
            drop_signed(parts, outcome, has_diverged=self._has_diverged)
            self._has_diverged |= bool(outcome.set_aside)
        return outcome

    # Tools

    def note_renamed(self, former_names: Mapping[str, Collection[str]]) -> bool:
        """Take each tool of a step, with the names that it had before the SDK prefixed or renamed it.

        Returns whether that changes the rules for any. If so, hand the whole conversation to the next `request`.
        """
        if has_changed := self._directory.note_renamed(former_names):
            self._scrubber.forget_results()
        return has_changed

    def offer(self, names: Iterable[str], dormant: Iterable[str] = ()) -> None:
        """Note all the tools of one step, hidden ones included, before any can run.

        Raises `PolicyError` if the policy has a name that none of them has, and one nearly has. `dormant` are the
        names of tools that exist but are not on offer now, which are therefore no mistakes.
        """
        try:
            self._directory.offer(list(names), dormant)
        except PolicyError as error:
            raise self.fail(error) from None

    def tool(self, name: str) -> ToolRules:
        """What applies to the tool that the model calls `name`."""
        return self._tools.rules(name)

    async def validate(self, call: Part, parameters: Parameters) -> dict[str, Any] | Invalid:
        """Validate a call as `call` would: for a revealed tool, a stand-in passes wherever its real value would."""
        return await self._ending_the_run(self._tools.validate(call, parameters))

    async def call(
        self,
        call: Part,
        parameters: Parameters,
        typed: dict[str, Any] | None = None,
        *,
        approved: bool = False,
        can_pause: bool = True,
        native: Any = None,
    ) -> Proceed | Refuse:
        """Judge a call: `Proceed`, its subclass `Ask`, `Refuse` or its subclass `Invalid`.

        typed      The arguments, if the SDK has validated them. Otherwise they are validated here, once.
        approved   A person has approved this call. That satisfies `approve` if they saw these arguments and reasons.
        can_pause  Whether a person can be asked. If not, `approve` blocks.
        """
        if self.is_undecided:
            await self.decide()
        verdict = await self._ending_the_run(self._judge_call(call, parameters, typed, approved, can_pause, native))
        self._requests.not_run.pop(call.call_id, None)
        if isinstance(verdict, Refuse):
            self._requests.not_run[call.call_id] = call.tool
            self._requests.note_result(Part(None, 'notice', verdict.message, call.tool, call.call_id))
            self._tools.approvals.asked.pop(call.call_id, None)
        return verdict

    def _judge_call(
        self, call: Part, parameters: Parameters, typed: Any, approved: bool, can_pause: bool, native: Any
    ) -> Awaitable[Proceed | Refuse]:
        return self._tools.call(call, parameters, typed, approved, can_pause, native)

    async def release(self, verdict: Proceed) -> Arguments:
        """The arguments for a tool that is about to run. Any real values in them are reported as revealed."""
        return await self._ending_the_run(self._tools.release(verdict))

    def show(self, call: Part, arguments: Mapping[str, Any], reason: str | None = None) -> None:
        """Note what a person is shown of a call, where the SDK asks and no `Ask` did. Their approval covers no more."""
        self._tools.approvals.show(call, arguments, [reason] if reason else [])

    async def answer(
        self, call: Part, *, approved: bool, edit: Mapping[str, Any] | None = None, is_unrecorded: bool = False
    ) -> None:
        """Take a person's answer about a call, for the audit record, before an approved one is judged again.

        edit           Their own arguments for it.
        is_unrecorded  What `dump` returned has been lost. Unless this process remembers, they saw the call as written.
        """
        approvals = self._tools.approvals
        if edit is None and is_unrecorded and call.call_id not in approvals.asked:
            edit = decode(call.value)
        if edit is not None and self.tool(call.tool).checks_calls:
            approvals.show(call, edit, None)
        if not approved:
            self._requests.not_run[call.call_id] = call.tool
        await self._ending_the_run(self._tools.records.answer(call, self.tool(call.tool), approved=approved))

    async def invalid(self, call: Part) -> None:
        """Note that a call will not run, since the SDK has found it invalid or another policy has refused it."""
        self._requests.not_run[call.call_id] = call.tool
        await self._ending_the_run(self._tools.records.report_unjudged(call))

    async def report_hidden_calls(self, parts: Sequence[Part]) -> None:
        """Record a block for each call of a hidden tool in a response, where the SDK rejects the name as unknown."""
        for part in parts if self._plan.hidden else ():
            if part.kind == 'call' and self.tool(part.tool).is_hidden:
                await self.call(part, Parameters(), {})

    def not_run(self) -> dict[str, str]:
        """By id, the tools of this step's calls that never ran, where a guard will want history to show that."""
        return {call_id: tool for call_id, tool in self._requests.not_run.items() if self.tool(tool).is_watched}

    def read_inside(self) -> list[str]:
        """The watched tools that this step's inner agents have read. Stored history has no result of theirs."""
        return sorted(name for name in self._requests.read_inside if self.tool(name).is_watched)

    async def result(
        self, call: ToolCallInfo, value: Any, *, schema: dict[str, Any] | None = None, native: Any = None
    ) -> Keep | Refuse:
        """Judge what a tool returned, or its error message for the model. A replacement must fit `schema`."""
        verdict = await self._ending_the_run(self._tools.result(call, value, schema, native))
        self._note_result(call, verdict.value if isinstance(verdict, Keep) else verdict.message)
        return verdict

    def _note_result(self, call: ToolCallInfo, kept: Any) -> None:
        self._tools.approvals.asked.pop(call.tool_call_id, None)
        self._requests.note_result(Part(None, 'result', kept, call.name, call.tool_call_id))

    async def tool_error(self, call: ToolCallInfo, error: Exception, *, native: Any = None) -> Exception:
        """The error to raise in place of a tool's: itself if clean, else an unchained one with the guarded message.

        Raise it outside the `except` block, or the raw error becomes its context.
        """
        return await self._ending_the_run(self._tools.error(call, error, native))

    # Pausing and ending

    def dump(self, saved: Sequence[Part] = ()) -> dict[str, Any]:
        """What must outlive a pause, as JSON data that holds no judged value. It is empty if nothing must.

        `saved` is the history that the SDK saves itself.
        """
        self._requests.vouch(saved)
        state: dict[str, Any] = {'retries': dict(self._checker.retries), 'asked': self._tools.approvals.dump(saved)}
        state |= self._directory.dump() | {'not_run': self.not_run()}
        if self._plan.on_decision is not None:
            state['run'] = self._checker.run_id
        if self._plan.masking is not None or self._plan.reads_history or self._plan.on_decision is not None:
            state['conversation'] = self.conversation_id
        if self._plan.reads_history:  # A history processor or a handoff filter may have taken results out.
            kept = Transcript()
            kept.add(saved)
            state['read'] = sorted(self._transcript.tools_read() - kept.tools_read())
        state = {key: value for key, value in state.items() if value}
        return state | (
            {'complete': False} if self._plan.reads_history and not self.settings.history_is_complete else {}
        )

    def resume(self, state: Mapping[str, Any]) -> None:
        """Go on from what `dump` returned. Call it before the first `request`, unless `start` was given it."""
        self._checker.retries.update(state.get('retries', {}))
        self._checker.run_id = state.get('run') or self._checker.run_id
        self._tools.approvals.asked.update(copy.deepcopy(state.get('asked', {})))
        self._directory.resume(state)
        self._requests.not_run.update(state.get('not_run', {}))
        self.settings.history_is_complete &= bool(state.get('complete', True))
        self._requests.is_resumed = True
        self._transcript.read_elsewhere = set(state.get('read', ()))
        self._requests.read_inside |= self._transcript.read_elsewhere

    def fail(self, error: Exception) -> Exception:
        """End the run with `error`, unless another came first. Returns the `failure`."""
        self.failure = self.failure or error
        return self.failure

    def finish(self, other_tools: Collection[str] = ()) -> None:
        """Call when the run has given its answer. Warns of tool names that look like typos.

        other_tools  The tools of other agents under this policy, whose names are therefore no typos.
        """
        if self._parent is not None and self._plan.reads_history:
            self._parent._note_read(
                {each for name in self._transcript.tools_read() for each in self._directory.names_of(name)}
            )
        if self._warns and (unknown := self._directory.unmatched(other_tools)):
            names = ', '.join(map(repr, sorted(unknown)))
            message = f'The policy names {names}, but this run offered no such tool. Is it a typo?'
            warnings.warn(message, UnknownToolWarning, stacklevel=2)

    def _note_read(self, tools: set[str]) -> None:
        """Count what an inner agent has read as read here, since its answer may pass that on."""
        new = {name for name in tools - self._transcript.tools_read() if self.tool(name).is_watched}
        self._transcript.read_elsewhere |= new
        self._requests.read_inside |= new

    async def check(self, stage: Stage, value: Any) -> Decision:
        """Judge one value as `policy.check` does, with this run's context."""
        return await self._checker.check(stage, value)

    async def _ending_the_run(self, work: Awaitable[T]) -> T:
        try:
            return await work
        except Exception as error:
            self.fail(error)
            raise
