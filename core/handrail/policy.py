"""The policy: what a developer writes, tests and hands to an adapter."""

import functools
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, final

from handrail.calls import ToolCallInfo, ToolResultInfo
from handrail.chain.checker import Checker
from handrail.chain.plan import AnyGuardrail, Plan
from handrail.chain.stream_gate import StreamGate
from handrail.chain.validation import as_text
from handrail.chain.waiting import BLOCKING, ON_LOOP, finish, refuse_inside_loop
from handrail.decision import Decision
from handrail.errors import PolicyError
from handrail.history import HistoryItem
from handrail.stages import VALID_ACTIONS, Stage

if TYPE_CHECKING:
    from handrail.adapter.run import Run

_SUBJECT_TYPES: dict[str, type] = {
    'input': str,
    'tool_call': ToolCallInfo,
    'tool_result': ToolResultInfo,
    'output': object,
}


@final
class Policy:
    """Guardrails, in order. Immutable, so tasks and threads can share one.

    `on_decision`, sync or async, gets each decision without its value, for audit logs. If it raises, so does the check.
    """

    __slots__ = ('__weakref__', 'guardrails', 'on_decision', 'plan')

    guardrails: tuple[AnyGuardrail, ...]
    on_decision: Callable[[Decision], object] | None
    plan: Plan

    def __init__(self, *guardrails: AnyGuardrail, on_decision: Callable[[Decision], object] | None = None) -> None:
        if on_decision is not None and not callable(on_decision):
            raise PolicyError('Policy: `on_decision` must be a callable that takes a Decision.')
        fields = {'guardrails': guardrails, 'on_decision': on_decision, 'plan': Plan(guardrails, on_decision)}
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError('A Policy is immutable. Build another: Policy(*policy.guardrails, ...).')

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Policy, on_decision=self.on_decision), self.guardrails

    def __repr__(self) -> str:
        chains = (f'{stage}={[step.name for step in steps]}' for stage, steps in self.plan.steps.items() if steps)
        return f'Policy({", ".join(chains)})'

    async def check(
        self,
        stage: Stage,
        value: Any,
        *,
        deps: Any = None,
        history: Sequence[HistoryItem] = (),
        conversation_id: str | None = None,
    ) -> Decision:
        """Judge one value, as a run of its own. The tool stages take a `ToolCallInfo` or a `ToolResultInfo`."""
        _check_subject(stage, value)
        return await Checker(self.plan, ON_LOOP, deps, conversation_id, history).check(stage, value)

    def check_sync(
        self,
        stage: Stage,
        value: Any,
        *,
        deps: Any = None,
        history: Sequence[HistoryItem] = (),
        conversation_id: str | None = None,
    ) -> Decision:
        """`check` for sync code. It starts an event loop only for an async guard."""
        _check_subject(stage, value)
        if (name := self.plan.first_async[stage]) is not None:
            refuse_inside_loop(name)
        return finish(Checker(self.plan, BLOCKING, deps, conversation_id, history).check(stage, value))

    async def stream(
        self, chunks: AsyncIterable[str], *, deps: Any = None, conversation_id: str | None = None
    ) -> AsyncIterator[str]:
        """Guard an answer as it arrives. Raises `OutputBlocked`, for a `retry` too: there is no model to ask again."""
        checker = Checker(self.plan, ON_LOOP, deps, conversation_id)
        gate, received = StreamGate(self.plan.steps['output']), []
        restoring = (await checker.unmasker.restorer())() if checker.unmasker else None
        source = aiter(chunks)
        try:
            async for chunk in source:
                if not isinstance(chunk, str):
                    raise PolicyError(f'policy.stream takes chunks of text, not {type(chunk).__name__}. Decode them.')
                received.append(chunk)
                if text := gate.feed(chunk):
                    if restoring is None or (text := restoring.feed(text)):
                        yield text
                elif gate.blocked:
                    break
        finally:
            if hasattr(source, 'aclose'):
                await source.aclose()
        decision = await checker.judge_answer(''.join(received), as_text, can_retry=False)
        text = gate.rest(decision.value)
        if text := restoring.feed(text) + restoring.finish() if restoring else text:
            yield text

    # For adapters

    def start(
        self,
        *,
        deps: Any = None,
        conversation_id: str | None = None,
        resume: Mapping[str, Any] | None = None,
        parent: 'Run | None' = None,
        sync: bool = False,
    ) -> 'Run':
        """Begin one agent run. See `handrail.adapter.Run` for the options."""
        from handrail.adapter.run import Run  # It brings in pydantic, which `check` does without.

        return Run(self.plan, deps=deps, conversation_id=conversation_id, resume=resume, parent=parent, sync=sync)

    def covers(self, stage: Stage, tool: str | None = None) -> bool:
        """Whether a check at `stage` has any guard to run, for `tool` if one is named."""
        return bool(self.plan.steps[stage] if tool is None else self.plan.for_tool(stage, tool))

    def enforces(self, stage: Stage, tool: str | None = None) -> bool:
        """`covers`, leaving shadow guardrails out."""
        return self.plan.enforces(stage, tool)

    @property
    def reads_history(self) -> bool:
        """Whether any guard takes a context, and so may ask for `ctx.history`."""
        return self.plan.reads_history

    @property
    def overlaps(self) -> bool:
        """Whether any input guard is parallel."""
        return bool(self.plan.parallel)

    @property
    def scrubs(self) -> bool:
        """Whether any guard runs on earlier history."""
        return self.plan.scrubs

    @property
    def follows_conversation(self) -> bool:
        """Whether any guard has a use for messages other than the one that it judges."""
        return self.plan.scrubs or self.plan.reads_history

    @property
    def reviews_output(self) -> bool:
        """Whether a guard or a stand-in has anything to do with what the model writes."""
        return self.covers('output') or self.masks

    @property
    def masks(self) -> bool:
        """Whether the model sees stand-ins."""
        return self.plan.masking is not None

    @property
    def hidden(self) -> frozenset[str]:
        """The tools that never reach the model."""
        return self.plan.hidden

    @property
    def revealed(self) -> frozenset[str]:
        """The tools that get real values for stand-ins."""
        return self.plan.revealed

    @property
    def named(self) -> frozenset[str]:
        """The tools named in `tools=` or `reveal_to`."""
        return self.plan.named

    @property
    def mentioned(self) -> frozenset[str]:
        """Every tool name in the policy: `named`, `hidden` and those that guards watch for."""
        return self.plan.mentioned

    def refuse_unguardable(self, names: Iterable[str]) -> None:
        """Raise if the policy names one of these tools, for which the SDK has no hook."""
        for name in names:
            if name in self.plan.named and name not in self.plan.hidden:
                raise PolicyError(
                    f'The policy guards tool {name!r}, but the SDK has no hook for tools of its kind. '
                    'Put it in `hidden`, or offer it as a function tool.'
                )


def _check_subject(stage: Stage, value: object) -> None:
    expected = _SUBJECT_TYPES.get(stage)
    if expected is None:
        raise PolicyError(f'Unknown stage {stage!r}. Use one of: {", ".join(VALID_ACTIONS)}.')
    if not isinstance(value, expected):
        raise PolicyError(f'The {stage} stage takes a {expected.__name__}, not {type(value).__name__}.')
