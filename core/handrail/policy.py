"""The policy: what a developer writes, tests and hands to an adapter."""

import functools
from collections.abc import AsyncIterable, AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, final

from handrail.calls import ToolCallInfo, ToolResultInfo
from handrail.chain.checker import Checker
from handrail.chain.iterators import close_iterator
from handrail.chain.plan import AnyGuardrail, Plan
from handrail.chain.stream_gate import StreamGate
from handrail.chain.sync_and_async import BLOCKING, ON_LOOP, finish, is_loop_running
from handrail.chain.validation import as_text
from handrail.chain.verdicts_in_streams import VERDICT_IN, with_verdicts
from handrail.context import GuardContext
from handrail.decision import Decision
from handrail.errors import PolicyError
from handrail.guardrails import is_list_of_names
from handrail.guards import takes_context
from handrail.history import HistoryItem
from handrail.masking import Masks
from handrail.stages import VALID_ACTIONS, Stage
from handrail.tool_names import Tool, ToolNames
from handrail.values.undecoded import CANNOT_DECODE, holds_undecoded

if TYPE_CHECKING:
    from handrail.adapter.run import Run

OnDecision: TypeAlias = Callable[[Decision], object] | Callable[[GuardContext[Any], Decision], object]

_SUBJECT_TYPES: dict[str, type] = {
    'input': str,
    'tool_call': ToolCallInfo,
    'tool_result': ToolResultInfo,
    'output': object,
}


@final
class Policy:
    """Guardrails, in order. Immutable, so tasks and threads can share one.

    on_decision     Sync or async, it gets each decision without its value, for audit logs. It takes `(decision)` or
                    `(ctx, decision)`. If it raises, so does the check.
    optional_tools  The tool names in the policy that an agent may lack, with no warning or refusal.
    """

    __slots__ = ('__weakref__', 'guardrails', 'on_decision', 'optional_tools', 'plan')

    guardrails: tuple[AnyGuardrail, ...]
    on_decision: OnDecision | None
    optional_tools: tuple[str, ...]
    plan: Plan

    def __init__(
        self, *guardrails: AnyGuardrail, on_decision: OnDecision | None = None, optional_tools: Collection[str] = ()
    ) -> None:
        if on_decision is not None and not _takes_a_decision(on_decision):
            raise PolicyError('Policy: `on_decision` must be a callable that takes (decision) or (ctx, decision).')
        if not is_list_of_names(optional_tools):
            raise PolicyError("Policy: `optional_tools` must be a list of tool names, such as ['deploy'].")
        fields = {
            'guardrails': guardrails,
            'on_decision': on_decision,
            'optional_tools': tuple(optional_tools),
            'plan': Plan(guardrails, on_decision, optional_tools),
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError('A Policy is immutable. Build another: Policy(*policy.guardrails, ...).')

    def __reduce__(self) -> tuple[Any, ...]:
        build = functools.partial(Policy, on_decision=self.on_decision, optional_tools=self.optional_tools)
        return build, self.guardrails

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
        return await Checker(self.plan, ON_LOOP, deps, conversation_id, _checked(history)).check(stage, value)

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
        if (name := self.plan.first_async[stage]) is not None and is_loop_running():
            raise PolicyError(f'{name!r} is async and an event loop is running. Use `await policy.check(...)`.')
        return finish(Checker(self.plan, BLOCKING, deps, conversation_id, _checked(history)).check(stage, value))

    async def stream(
        self, chunks: AsyncIterable[str], *, deps: Any = None, conversation_id: str | None = None
    ) -> AsyncIterator[str]:
        """Guard an answer as it arrives. Raises `OutputBlocked`, for a `retry` too: there is no model to ask again."""
        checker = Checker(self.plan, ON_LOOP, deps, conversation_id)
        restoring = None if checker.stand_ins is None else checker.stand_ins.stream()
        judge = checker.sentence_judge()
        gate = await StreamGate.opened(self.plan.steps['output'], ON_LOOP, judge, restoring)
        # Between chunks, `VERDICT_IN` says that a sentence's check has ended, so that more may be shown.
        source = aiter(chunks) if judge is None else with_verdicts(chunks, judge, gate.expect_end)
        received = []
        try:
            async for chunk in source:
                if chunk is VERDICT_IN:
                    chunk = ''
                elif not isinstance(chunk, str):
                    raise PolicyError(f'policy.stream takes chunks of text, not {type(chunk).__name__}. Decode them.')
                received.append(chunk)
                text = gate.feed(await restoring.feed(chunk) if restoring else chunk)
                if judge is not None and not text:
                    text = await gate.catch_up()
                if text:
                    yield text
                elif gate.blocked:
                    break
        finally:
            await close_iterator(source)
        decision = await checker.judge_answer(''.join(received), as_text, can_retry=False)
        if text := gate.rest(await checker.restore(decision.value)):
            yield text

    async def mask(self, value: Any, *, conversation_id: str) -> Any:
        """Put stand-ins into a value that the application gives the model itself, as in instructions. No guard runs."""
        return (await self._masks('mask', conversation_id).mask(_decodable(value), ON_LOOP)).value

    def mask_sync(self, value: Any, *, conversation_id: str) -> Any:
        """`mask` for sync code."""
        return finish(self._masks('mask', conversation_id).mask(_decodable(value), BLOCKING)).value

    async def restore(self, value: Any, *, conversation_id: str) -> Any:
        """Put real values into a transcript or a paused call, for a person who may see them. No guard runs."""
        return (await self._masks('restore', conversation_id).restore(value, ON_LOOP)).value

    def restore_sync(self, value: Any, *, conversation_id: str) -> Any:
        """`restore` for sync code."""
        return finish(self._masks('restore', conversation_id).restore(value, BLOCKING)).value

    def _masks(self, method: str, conversation_id: str) -> Masks:
        if self.plan.masking is None:
            raise PolicyError(f'policy.{method} needs stand-ins. Add Pseudonymize() to the policy.')
        if not isinstance(conversation_id, str) or not conversation_id:
            raise PolicyError(f'policy.{method}: `conversation_id` must be the id that the runs have, as a string.')
        return self.plan.masking.open(conversation_id)

    # For adapters

    def start(
        self,
        *,
        deps: Any = None,
        conversation_id: str | None = None,
        run_id: str | None = None,
        resume: Mapping[str, Any] | None = None,
        parent: 'Run | None' = None,
        sync: bool = False,
    ) -> 'Run':
        """Begin one agent run. See `handrail.adapter.Run` for the options."""
        from handrail.adapter.run import Run  # It brings in pydantic, which `check` does without.

        return Run(
            self.plan,
            deps=deps,
            conversation_id=conversation_id,
            run_id=run_id,
            resume=resume,
            parent=parent,
            sync=sync,
        )

    def covers(self, stage: Stage, tool: str | None = None) -> bool:
        """Whether a check at `stage` has any guard to run, for `tool` if one is named. See also `run.tool`."""
        return bool(self.plan.steps[stage]) if tool is None else self.plan.rules_for(Tool(tool)).covers(stage)

    def enforces(self, stage: Stage, tool: str | None = None) -> bool:
        """`covers`, leaving shadow guardrails out."""
        return stage in self.plan.enforced_stages if tool is None else self.plan.rules_for(Tool(tool)).enforces(stage)

    @property
    def reads_history(self) -> bool:
        """Whether anything may ask for `ctx.history`: a guard, `on_decision` or the check for placeholders."""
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
    def checks_sentences(self) -> bool:
        """Whether any guard, in shadow or not, judges an answer's sentences as they stream."""
        return self.plan.checks_sentences

    @property
    def has_typed_guards(self) -> bool:
        """Whether an output guard needs the parsed answer, as opposed to any text."""
        return self.plan.has_typed_guards

    @property
    def masks(self) -> bool:
        """Whether the model sees stand-ins."""
        return self.plan.masking is not None

    @property
    def hidden(self) -> ToolNames:
        """The tools that never reach the model."""
        return self.plan.hidden

    @property
    def revealed(self) -> ToolNames:
        """The tools that get real values for stand-ins."""
        return self.plan.revealed

    @property
    def mentioned(self) -> ToolNames:
        """Every tool name and pattern in the policy."""
        return self.plan.mentioned

    def reveals(self, tool: str) -> bool:
        """Whether this tool gets real values for stand-ins."""
        return self.plan.rules_for(Tool(tool)).is_revealed

    def singles_out(self, tool: str) -> bool:
        """Whether the policy names this tool for guards or for real values, and does not hide it."""
        return self.plan.singles_out(Tool(tool))

    def refuse_unguardable(self, names: Iterable[str]) -> None:
        """Raise if the policy names one of these tools, for which the SDK has no hook."""
        for name in names:
            if self.singles_out(name):
                raise PolicyError(
                    f'The policy guards tool {name!r}, but the SDK has no hook for tools of its kind. '
                    'Put it in `hidden` or `except_tools`, or offer it as a function tool.'
                )


def _takes_a_decision(on_decision: Any) -> bool:
    try:
        takes_context(on_decision)
    except (PolicyError, TypeError):
        return False
    return True


def _checked(history: object) -> tuple[HistoryItem, ...]:
    """The items of `history`. A guard would pass over one of a foreign type, and so allow what it should not."""
    if history == ():
        return ()
    items = tuple(history) if isinstance(history, Iterable) else (history,)
    for item in items:
        if not isinstance(item, HistoryItem):
            raise PolicyError(
                '`history` takes a list of UserText, ModelText, ToolCallInfo and ToolResultInfo, '
                f"not {type(item).__name__}. Convert an SDK's messages first."
            )
    return items


def _check_subject(stage: Stage, value: object) -> None:
    expected = _SUBJECT_TYPES.get(stage)
    if expected is None:
        raise PolicyError(f'Unknown stage {stage!r}. Use one of: {", ".join(VALID_ACTIONS)}.')
    if not isinstance(value, expected):
        raise PolicyError(f'The {stage} stage takes a {expected.__name__}, not {type(value).__name__}.')


def _decodable(value: Any) -> Any:
    if holds_undecoded(value):
        raise PolicyError(f'policy.mask: {CANNOT_DECODE}')
    return value
