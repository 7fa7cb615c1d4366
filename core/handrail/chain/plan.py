"""A policy's guardrails, sorted into chains."""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, final

from handrail.chain.digests import Digests
from handrail.chain.placeholders import Placeholders
from handrail.chain.stand_ins import MASK
from handrail.chain.steps import Step
from handrail.chain.tool_rules import ToolRules
from handrail.errors import PolicyError
from handrail.guardrails import Guardrail, InputGuardrail, OutputGuardrail, ToolGuardrail, guards_in
from handrail.guards import takes_context
from handrail.masking import MaskingGuardrail
from handrail.stages import VALID_ACTIONS, Stage
from handrail.tool_names import Tool, ToolNames

AnyGuardrail: TypeAlias = InputGuardrail | OutputGuardrail | ToolGuardrail | MaskingGuardrail


class NameList(NamedTuple):
    """One option that names tools."""

    option: str
    names: ToolNames
    grants: bool = False
    """True if being listed gives a tool more trust, as in `reveal_to`. False if it puts the tool under guard."""
    is_enforced: bool = True


@final
class Plan:
    """The chain of each stage and tool, and what all runs of the policy share."""

    def __init__(
        self, guardrails: Sequence[AnyGuardrail], on_decision: Callable[..., object] | None, optional: Iterable[str]
    ) -> None:
        # OpenTelemetry is slow to import, and a program that only calls detectors never needs it.
        from handrail.chain.telemetry import current_recorder

        self.current_recorder = current_recorder
        self.on_decision = on_decision
        self.on_decision_takes_context = on_decision is not None and takes_context(on_decision)
        self.seen = Digests()
        """Digests of what earlier runs found clean, so that later ones skip it."""
        self.resent = Digests(capacity=200_000)
        """What was sent in place of each part of a history that its caller keeps raw."""
        steps: dict[Stage, list[Step]] = {stage: [] for stage in VALID_ACTIONS}
        self.masking: MaskingGuardrail | None = None
        self._hiding: list[tuple[ToolNames, Step]] = []
        for position, guardrail in enumerate(guardrails):
            if isinstance(guardrail, InputGuardrail):
                steps['input'] += _steps(guardrail.guard, guardrail, position)
            elif isinstance(guardrail, OutputGuardrail):
                steps['output'] += _steps(guardrail.guard, guardrail, position)
            elif isinstance(guardrail, ToolGuardrail):
                steps['tool_call'] += _steps(guardrail.guard, guardrail, position)
                steps['tool_result'] += _steps(guardrail.result_guard, guardrail, position)
                if guardrail.hidden:
                    wording = Guardrail(name=guardrail.name, message=guardrail.message)
                    self._hiding.append((ToolNames(guardrail.hidden), Step(hidden, wording, position)))
            elif not isinstance(guardrail, MaskingGuardrail):
                raise PolicyError(
                    f'Policy takes guardrails, each as its own argument, not {type(guardrail).__name__}. '
                    'Wrap a guard in InputGuardrail, ToolGuardrail or OutputGuardrail.'
                )
            elif self.masking is not None:
                raise PolicyError(f'A policy takes one {type(guardrail).__name__}. Merge their options.')
            else:
                self.masking = guardrail

        mask = [] if self.masking is None else [MASK]
        sequential = [step for step in steps['input'] if not step.parallel]
        self.sequential = (*sequential, *mask)
        self.parallel = tuple(step for step in steps['input'] if step.parallel)
        steps['input'] = [*sequential, *self.parallel, *mask]
        steps['tool_result'] += mask
        self.steps = {stage: tuple(chain) for stage, chain in steps.items()}
        self.enforced_stages = {stage for stage, chain in steps.items() if any(not step.shadow for step in chain)}
        self.enforces_output = 'output' in self.enforced_stages
        self.text_output = tuple(step for step in steps['output'] if step.reads_text)
        self.has_typed_guards = any(not (step.shadow or step.reads_text) for step in steps['output'])
        self.checks_sentences = any(step.by_sentence for step in steps['output'])
        self.enforces_sentences = any(step.by_sentence and not step.shadow for step in steps['output'])
        self.first_async = {stage: next((s.name for s in chain if s.is_async), None) for stage, chain in steps.items()}
        every = [step for chain in steps.values() for step in chain]
        self.scrubs = any(step.on_history for step in every)
        self.memoizes = any((step.on_history or step).is_memoized for step in every)

        redactors = [step for step in steps['tool_result'] if step.is_redactor and not step.shadow]
        self._declared = [text for step in redactors for text in step.placeholders or ()]
        self.placeholders = Placeholders(self._declared) if redactors else None
        self.learns_placeholders = any(step.placeholders is None for step in redactors)
        has_context = self.on_decision_takes_context or any(s.takes_context and not s.scans for s in every)
        self.reads_history = has_context or self.placeholders is not None

        self._tool_guardrails = [guardrail for guardrail in guardrails if isinstance(guardrail, ToolGuardrail)]
        self.hidden = ToolNames(name for names, _ in self._hiding for name in names)
        self.revealed = ToolNames(self.masking.reveal_to if self.masking else ())
        self._watched = ToolNames(name for step in every for name in step.watches)
        self.name_lists = [listed for listed in self._name_lists(every) if listed.names]
        self.mentioned = ToolNames(name for listed in self.name_lists for name in listed.names)
        self.optional = frozenset(optional)
        """The entries of `mentioned` that an agent need not offer."""
        self.rules_for = functools.lru_cache(maxsize=4096)(self._rules_for)

    def for_replay(self) -> 'Plan':
        """A copy for one durable run. It knows nothing that this process has learned, and overlaps no guard."""
        plan = copy.copy(self)
        plan.seen = Digests()
        plan.placeholders = self.placeholders and Placeholders(self._declared)
        plan.sequential, plan.parallel = self.steps['input'], ()
        return plan

    def singles_out(self, tool: Tool) -> bool:
        """Whether the policy names `tool`, for guards or for real values, and does not hide it."""
        rules = self.rules_for(tool)
        named = any(step.guardrail.names_tools for chain in rules.steps.values() for step in chain)
        return (named or rules.is_revealed) and not rules.is_hidden

    def _rules_for(self, tool: Tool) -> ToolRules:
        chains: dict[Stage, tuple[Step, ...]] = {
            stage: tuple(step for step in self.steps[stage] if step.guardrail.applies_to(tool))
            for stage in ('tool_call', 'tool_result')
        }
        if hiding := next((step for names, step in self._hiding if names.restricts(tool)), None):
            chains['tool_call'] = (hiding,)
        takes_placeholders = any(guardrail.lets_placeholders_reach(tool) for guardrail in self._tool_guardrails)
        return ToolRules(
            chains,
            is_hidden=hiding is not None,
            is_revealed=self.revealed.permits(tool),
            is_watched=self._watched.restricts(tool),
            refuses_placeholders=self.placeholders is not None and not takes_placeholders and hiding is None,
        )

    def _name_lists(self, steps: Sequence[Step]) -> Iterator[NameList]:
        yield NameList('reveal_to', self.revealed, grants=True)
        yield NameList('hidden', self.hidden)
        for guardrail in self._tool_guardrails:
            only_grants = guardrail.guard is None and guardrail.result_guard is None
            if only_grants and not guardrail.allow_placeholders:
                continue  # It only hides.
            is_enforced = not guardrail.shadow
            yield NameList('tools', ToolNames(guardrail.tools or ()), grants=only_grants, is_enforced=is_enforced)
            yield NameList('except_tools', ToolNames(guardrail.except_tools), grants=True, is_enforced=is_enforced)
        for step in steps:
            yield NameList(step.name, ToolNames(step.watches), is_enforced=not step.shadow)


def hidden(call: object) -> bool:
    """The only guard of a hidden tool."""
    return False


def _steps(option: object, guardrail: Guardrail, position: int) -> Iterable[Step]:
    return (Step(guard, guardrail, position) for guard in guards_in(option))
