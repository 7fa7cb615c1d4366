"""One agent run under a policy: every question that an adapter may ask.

`native` is always the SDK's own context, passed through to guards. A guard's crash, a `PolicyError` and any
`GuardrailError` propagate from every method, and must end the run: never hand one to the model as a tool error.
"""

import dataclasses
import functools
import warnings
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, final

from handrail import earlier
from handrail.adapter import tool_errors
from handrail.asides import Asides
from handrail.calls import ToolCallInfo, ToolResultInfo
from handrail.chain.steps import Step
from handrail.chain.stream_gate import StreamGate
from handrail.chain.validation import Validator, misfit_message, validated
from handrail.decision import Decision
from handrail.errors import InputBlocked, OutputBlocked, ToolBlocked, UnknownToolWarning
from handrail.history import HistoryItem
from handrail.judging import Judging
from handrail.old_parallel import overlap
from handrail.protocols import TextStream
from handrail.verdicts import BLOCKED_MESSAGE, BLOCKED_PROMPT, Stage


@final
class Run(Judging):
    """Made by `policy.start()`."""

    _undecided: tuple[str, ...] = ()
    _refusal: Decision | None = None
    _offered: frozenset[str] | None = None

    # Input

    async def scrub(self, items: Sequence[HistoryItem], *, native: Any = None) -> dict[int, Any]:
        """Clean earlier history, once per run and before `input`. Returns the new text or result by position.

        A `ModelText` may hold the arguments of an output tool in place of text. A refused item becomes a placeholder,
        so that the history is fit for another turn, and `input` then raises.
        """
        changed: dict[int, Any] = {}
        for stage, step, positions in earlier.passes(self._plan, items):
            batches = [positions] if step.scans else [[position] for position in positions]
            for batch in batches:
                values = [changed[p] if p in changed else earlier.value_of(items[p]) for p in batch]
                subject = values if step.scans else values[0]
                if stage == 'tool_result' and isinstance(first := items[batch[0]], ToolResultInfo):
                    subject = dataclasses.replace(first, result=subject)
                decision = await self._judge(stage, (step,), subject, native)
                if decision.refused and decision.trail[-1].error:
                    # An outage says nothing of the items, so they are kept for a later run. This one sends none.
                    self._refusal = self._refusal or (await self._report(decision)).without_value()
                    break
                if decision.refused and len(batch) > 1:
                    batches += ([position] for position in batch)  # To find out which.
                    continue
                if any(outcome != 'allow' or error for _, outcome, _, error, _ in decision.marks):
                    await self._report(decision, with_value=False)
                if decision.refused:
                    changed[batch[0]] = earlier.placeholder_for(items[batch[0]])
                    self._refusal = self._refusal or decision.without_value()
                elif decision.replaced:
                    pairs = zip(batch, values, decision.value if step.scans else [decision.value], strict=True)
                    changed.update((position, new) for position, old, new in pairs if new is not old)
        return changed

    async def input(self, texts: Sequence[str], *, native: Any = None) -> list[str]:
        """Judge the user's new texts, and return them as the model and history get them. Raises `InputBlocked`.

        Pass `''` for a message with attachments only. After a block, store `BLOCKED_PROMPT` or nothing, and do not call
        the model. Parallel guards have not run yet: see `overlap`.
        """
        if self._refusal is not None:
            raise InputBlocked(self._refusal.message, decision=self._refusal)
        plan = self._plan
        guarded = []
        for position, text in enumerate(texts, 1):
            if text != BLOCKED_PROMPT or position == len(texts):
                if plan.sequential:
                    text = await self._judge_input(plan.sequential, text, native)
                if plan.parallel:
                    self._undecided += (text,)
            guarded.append(text)
        return guarded

    @property
    def is_undecided(self) -> bool:
        """Whether parallel guards have still to pass the prompt, so that the next model call belongs in `overlap`."""
        return bool(self._undecided)

    def overlap(self, *, native: Any = None) -> AbstractAsyncContextManager[Callable[[], Awaitable[object]]]:
        """Run the parallel guards beside the body, which they cancel by raising `InputBlocked`.

        Leaving the block waits for the verdict. To show or run anything inside it, first await what it yields:
        `async with run.overlap() as passed: ...; await passed()`.
        """
        return overlap(functools.partial(self.decide, native=native))

    async def decide(self, *, native: Any = None) -> None:
        """Run the parallel guards now, with nothing to overlap."""
        while self._undecided:
            await self._judge_input(self._plan.parallel, self._undecided[0], native)
            self._undecided = self._undecided[1:]

    async def _judge_input(self, steps: Sequence[Step], text: str, native: Any) -> str:
        decision = await self._judge('input', steps, text, native)
        await self._report(decision, with_value=not self._plan.parallel)
        if decision.action == 'block':
            raise InputBlocked(decision.message, decision=decision.without_value())
        guarded: str = decision.value
        return guarded

    # Tools

    def offer(self, names: Iterable[str]) -> None:
        """Note the tools of one step, hidden ones included."""
        self._offered = frozenset(names).union(self._offered or ())

    def finish(self) -> None:
        """Call when the run has given its answer. Warns of names that look like typos."""
        if self._offered is not None and (unknown := self._plan.mentioned - self._offered):
            names = ', '.join(map(repr, sorted(unknown)))
            message = f'The policy names {names}, but this run offered no such tool. Is it a typo?'
            warnings.warn(message, UnknownToolWarning, stacklevel=2)

    async def validate_args(self, tool: str, args: dict[str, Any], validate: Validator) -> Any:
        """`validate(args)`, except that a stand-in passes wherever the real value would, if `tool` is revealed."""
        if self._unmasker is not None and tool in self._plan.revealed:
            return await self._unmasker.validate(args, validate)
        return await validated(validate, args)

    async def tool_call(
        self,
        call: ToolCallInfo,
        *,
        validate: Validator | None = None,
        approved: bool = False,
        can_pause: bool = True,
        native: Any = None,
    ) -> Decision:
        """Judge a call. `validate` checks a replacement; `approved` says that a person has approved this call.

        On `block` and `retry`, the tool does not run and `message` is its result. Raises `ToolBlocked`.
        """
        decision = await self._judge_call(call, native, approved)
        if decision.replaced and validate is not None:
            await self._fit(decision, functools.partial(self.validate_args, call.name, validate=validate))
        if decision.action == 'approve' and not can_pause:
            decision.overrule(
                f'Blocked: this call needs approval, which it cannot get. {decision.message or ""}'.strip()
            )
        return await self._settle_tool(decision, call.name)

    async def reveal(self, call: ToolCallInfo, *, validate: Validator | None = None) -> Decision:
        """The arguments to run a tool with, after the chain and any approval. Give `value` to the tool alone."""
        decision = self._open('tool_call', call)
        if self._unmasker is not None and call.name in self._plan.revealed:
            await self._unmasker.reveal(call, decision, validate)
            if decision.refused:
                await self._report(decision)
        return decision

    async def tool_result(
        self, result: ToolResultInfo, *, validate: Validator | None = None, native: Any = None
    ) -> Decision:
        """Judge a result, or a tool's error message. On `block` and `retry`, `message` replaces it."""
        decision = await self._judge('tool_result', self._plan.for_tool('tool_result', result.name), result, native)
        if decision.replaced and validate is not None:
            await self._fit(decision, validate)
        return await self._settle_tool(decision, result.name)

    async def tool_error(self, call: ToolCallInfo, error: Exception, *, native: Any = None) -> Exception:
        """The error to raise in place of a tool's: itself if clean, else an unchained one with the guarded message.

        Raise it outside the `except` block, or the raw error becomes its context.
        """
        failure = ToolResultInfo(call.name, call.args, call.tool_call_id, result=str(error))
        decision = await self.tool_result(failure, native=native)
        if decision.action != 'allow':
            return tool_errors.rebuilt(error, str(decision.message if decision.refused else decision.value))
        if behind := tool_errors.text_behind(error):
            steps = [step for step in self._plan.for_tool('tool_result', call.name) if not step.shadow]
            decision = await self._judge('tool_result', steps, dataclasses.replace(failure, result=behind), native)
            if decision.action != 'allow':
                await self._report(decision, with_value=False)
                return tool_errors.rebuilt(error, failure.result)
        return error

    async def _judge_call(self, call: ToolCallInfo, native: Any, approved: bool) -> Decision:
        if call.name not in self._plan.hidden:
            return await self._judge('tool_call', self._plan.for_tool('tool_call', call.name), call, native, approved)
        return dataclasses.replace(
            self._open('tool_call', call), action='block', message=BLOCKED_MESSAGE, guard='hidden'
        )

    async def _settle_tool(self, decision: Decision, tool: str) -> Decision:
        exhausted = decision.action == 'retry' and not self._spend_retry(decision)
        await self._report(decision)
        if exhausted:
            raise ToolBlocked(tool, decision.message, decision=decision.without_value())
        return decision

    # Output

    async def output(
        self, value: Any, *, validate: Validator | None = None, can_retry: bool = True, native: Any = None
    ) -> Decision:
        """Judge the answer. The action is `allow`, `replace` or `retry`: a block raises `OutputBlocked`.

        Keep neither a blocked or retried answer nor the rest of its response; history gets `BLOCKED_ANSWER` or nothing.
        """
        decision = await self._judge('output', self._plan.steps['output'], value, native)
        if decision.action != 'allow':
            if decision.action == 'replace' and validate is not None:
                await self._fit(decision, validate)
            elif decision.action == 'retry' and not can_retry:
                decision.overrule(f'The answer was rejected, and this run cannot ask again: {decision.message}')
            elif decision.action == 'retry':
                self._spend_retry(decision)
        await self._report(decision)
        if decision.action == 'block':
            raise OutputBlocked(decision.message, decision=decision.without_value())
        return decision

    def asides(self, *, typed: bool = False, native: Any = None) -> Asides:
        """The judge of one response's text that is not its answer.

        Such text need not pass for an answer, so a refusal drops it and the run goes on. Only an incremental guard,
        whose verdict holds for any text, raises `OutputBlocked`. `typed` says that the answer is never a string: guards
        written for its type are then left out.
        """
        return Asides(functools.partial(self._judge_aside, native=native), typed)

    async def _judge_aside(self, text: str, typed: bool, native: Any) -> str | None:
        steps = self._plan.text_output if typed else self._plan.steps['output']
        if not steps:
            return text
        decision = await self._report(await self._judge('output', steps, text, native))
        if decision.action == 'block' and decision.decider is not None and decision.decider.is_incremental:
            raise OutputBlocked(decision.message, decision=decision.without_value())
        return decision.value if not decision.refused and isinstance(decision.value, str) else None

    def gate(self, *, hold: bool = False) -> StreamGate:
        """A gate for one streamed text, answer or aside. Use `hold` for text that is parsed before it is judged."""
        return StreamGate(self._plan.steps['output'], hold=hold)

    async def restore(self, value: Any) -> Any:
        """The answer as the caller gets it, with real values for stand-ins. History and spans never get this."""
        return value if self._unmasker is None else await self._unmasker.restore(value)

    async def restorer(self) -> Callable[[], TextStream] | None:
        """A maker of streams that `restore` what a gate releases. Ask once per model response."""
        return None if self._unmasker is None else await self._unmasker.restorer()

    # Any stage

    async def check(self, stage: Stage, value: Any, *, native: Any = None) -> Decision:
        """Judge one value at any stage and return the decision as it is: no budget is spent and no block raises."""
        plan = self._plan
        if stage == 'tool_call':
            decision = await self._judge_call(value, native, False)
        else:
            steps = plan.for_tool(stage, value.name) if stage == 'tool_result' else plan.steps[stage]
            decision = await self._judge(stage, steps, value, native)
        await self._report(decision)
        if self._unmasker is not None and decision.action in ('allow', 'replace'):
            if stage == 'tool_call' and value.name in plan.revealed:
                await self._unmasker.reveal(dataclasses.replace(value, args=decision.value), decision, None)
            elif stage == 'output' and (restored := await self.restore(decision.value)) is not decision.value:
                decision.action, decision.value, decision.replaced = 'replace', restored, True
                decision.guard = decision.guard or (plan.mask and plan.mask.name)
        return decision

    async def _fit(self, decision: Decision, validate: Validator) -> None:
        if not decision.refused:
            try:
                decision.value = await validated(validate, decision.value)
            except ValueError as error:
                decision.overrule(misfit_message(error, decision.stage))

    def _spend_retry(self, decision: Decision) -> bool:
        """Count a retry against its guardrail's budget. Past the budget, the decision becomes a block."""
        label = decision.decider
        assert label is not None
        key = (Run, label.budget, decision.tool)
        self.state[key] = spent = self.state.get(key, 0) + 1
        if spent <= label.max_retries:
            return True
        decision.overrule(f'Still rejected with no retries left (max_retries={label.max_retries}): {decision.message}')
        return False
