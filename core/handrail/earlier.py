"""Which guards run on history that the caller hands in, and in which batches."""

from collections.abc import Iterator, Sequence
from typing import Any

from handrail.calls import ToolResultInfo
from handrail.chain.plan import Plan
from handrail.chain.steps import Step
from handrail.history import HistoryItem, ModelText, UserText
from handrail.verdicts import BLOCKED_ANSWER, BLOCKED_MESSAGE, BLOCKED_PROMPT, Stage

_STAGES: dict[type, Stage] = {UserText: 'input', ToolResultInfo: 'tool_result', ModelText: 'output'}


def value_of(item: HistoryItem) -> Any:
    if isinstance(item, UserText | ModelText):
        return item.text
    return item.result if isinstance(item, ToolResultInfo) else item.args


def placeholder_for(item: HistoryItem) -> str:
    return {UserText: BLOCKED_PROMPT, ModelText: BLOCKED_ANSWER}.get(type(item), BLOCKED_MESSAGE)


def passes(plan: Plan, items: Sequence[HistoryItem]) -> Iterator[tuple[Stage, Step, list[int]]]:
    """Each step to run, in order, with the positions of the items that it reads."""
    positions: dict[Stage, list[int]] = {'input': [], 'tool_result': [], 'output': []}
    for position, item in enumerate(items):
        stage = _STAGES.get(type(item))
        if stage is not None and not _is_placeholder(item):
            positions[stage].append(position)

    # One pass for all stages, as it may cost a round trip. Answers too: a caller may hand back a restored one.
    if plan.mask is not None and (everything := sorted(p for some in positions.values() for p in some)):
        yield 'input', plan.mask, everything
    for stage, candidates in positions.items():
        for step in plan.steps[stage]:
            if step.runs_on_history and step is not plan.mask:
                chosen = [p for p in candidates if step.applies_to(getattr(items[p], 'name', None))]
                if chosen:
                    yield stage, step, chosen


def _is_placeholder(item: HistoryItem) -> bool:
    return isinstance(item, UserText | ModelText) and item.text in (BLOCKED_PROMPT, BLOCKED_ANSWER)
