"""A policy's guardrails, sorted into chains."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, final

from handrail.chain.digests import Digests
from handrail.chain.stand_ins import mask_step
from handrail.chain.steps import Step
from handrail.decision import Decision
from handrail.errors import PolicyError
from handrail.guardrails import Guardrail, InputGuardrail, OutputGuardrail, ToolGuardrail, guards_in
from handrail.protocols import MaskingGuardrail
from handrail.stages import VALID_ACTIONS, Stage

AnyGuardrail: TypeAlias = InputGuardrail | OutputGuardrail | ToolGuardrail | MaskingGuardrail


@final
class Plan:
    """The chain of each stage and tool, and what all runs of the policy share."""

    def __init__(self, guardrails: Sequence[AnyGuardrail], on_decision: Callable[[Decision], object] | None) -> None:
        # OpenTelemetry is slow to import, and a program that only calls detectors never needs it.
        from handrail.chain.telemetry import current_recorder

        self.current_recorder = current_recorder
        self.on_decision = on_decision
        self.seen = Digests()
        """What later runs need not judge again."""
        steps: dict[Stage, list[Step]] = {stage: [] for stage in VALID_ACTIONS}
        self.masking: MaskingGuardrail | None = None
        self.mask: Step | None = None
        self.hidden: frozenset[str] = frozenset()
        for position, guardrail in enumerate(guardrails):
            if isinstance(guardrail, InputGuardrail):
                steps['input'] += _steps(guardrail.guard, guardrail, position)
            elif isinstance(guardrail, OutputGuardrail):
                steps['output'] += _steps(guardrail.guard, guardrail, position)
            elif isinstance(guardrail, ToolGuardrail):
                steps['tool_call'] += _steps(guardrail.guard, guardrail, position)
                steps['tool_result'] += _steps(guardrail.result_guard, guardrail, position)
                self.hidden |= set(guardrail.hidden)
            elif not isinstance(guardrail, MaskingGuardrail):
                raise PolicyError(
                    f'Policy takes guardrails, each as its own argument, not {type(guardrail).__name__}. '
                    'Wrap a guard in InputGuardrail, ToolGuardrail or OutputGuardrail.'
                )
            elif self.masking is not None:
                raise PolicyError(f'A policy takes one {type(guardrail).__name__}. Merge their options.')
            else:
                self.masking, self.mask = guardrail, mask_step(guardrail)
                steps['input'].insert(0, self.mask)
                steps['tool_result'].insert(0, self.mask)

        self.sequential = tuple(step for step in steps['input'] if not step.parallel)
        self.parallel = tuple(step for step in steps['input'] if step.parallel)
        self.steps = {stage: tuple(chain) for stage, chain in steps.items()}
        self.steps['input'] = self.sequential + self.parallel
        self.text_output = tuple(step for step in steps['output'] if step.reads_text)
        self.has_typed_guards = any(not (step.shadow or step.reads_text) for step in steps['output'])
        every = [step for chain in steps.values() for step in chain]
        self.scrubs = any(step.runs_on_history for step in every)
        self.memoizes = any(step.is_memoized for step in every)
        self.reads_history = any(step.takes_context for step in every if step is not self.mask)

        self.revealed = self.masking.reveal_to if self.masking else frozenset()
        self.named = self.revealed.union(*(step.tools or () for step in every))
        self.mentioned = self.named.union(self.hidden, *(getattr(step.guard, 'watches', ()) for step in every))
        self._by_tool = {
            (stage, tool): tuple(step for step in chain if step.applies_to(tool))
            for stage, chain in self.steps.items()
            for tool in (None, *self.named)
        }
        self._enforced = {key for key, chain in self._by_tool.items() if any(not step.shadow for step in chain)}
        self._enforced_stages = {stage for stage, _ in self._enforced}
        self.enforces_output = 'output' in self._enforced_stages
        self.first_async = {stage: next((s.name for s in chain if s.is_async), None) for stage, chain in steps.items()}

    def for_tool(self, stage: Stage, tool: str) -> tuple[Step, ...]:
        return self._by_tool[stage, tool if tool in self.named else None]

    def enforces(self, stage: Stage, tool: str | None = None) -> bool:
        """Whether a stage has a guard that is no shadow, for `tool` if one is named."""
        if tool is None:
            return stage in self._enforced_stages
        return (stage, tool if tool in self.named else None) in self._enforced


def _steps(option: object, guardrail: Guardrail, position: int) -> Iterable[Step]:
    return (Step(guard, guardrail, position) for guard in guards_in(option))
