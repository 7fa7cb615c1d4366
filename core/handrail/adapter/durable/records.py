"""Writes what a workflow and its workers exchange as JSON data, and reads it back. The engine stores all of it."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any, Final, TypeAlias

from pydantic_core import to_json

from handrail.calls import ToolCallInfo, ToolResultInfo
from handrail.chain.plan import Plan
from handrail.chain.steps import Step
from handrail.decision import Decision, Label
from handrail.errors import GuardrailError, InputBlocked, OutputBlocked, PolicyError, ToolBlocked
from handrail.history import HistoryItem, ModelText, UserText
from handrail.values import as_plain

Ticket: TypeAlias = dict[str, Any]
"""What a worker must know of the run, and what it is asked to do."""
Receipt: TypeAlias = dict[str, Any]
"""What a worker decided, and what that changes in the run."""

_ITEMS: Final = {kind.__name__: kind for kind in (UserText, ModelText, ToolCallInfo, ToolResultInfo)}
_ERRORS: Final = {kind.__name__: kind for kind in (InputBlocked, OutputBlocked, ToolBlocked, GuardrailError)}
_DECISION_FIELDS: Final = (
    *('stage', 'conversation_id', 'tool', 'tool_call_id', 'action', 'message', 'guard', 'replaced', 'run_id', 'time'),
    *('approval', 'reasons', 'found', 'revealed'),
)


def write_item(item: HistoryItem) -> dict[str, Any]:
    fields = {field.name: as_plain(getattr(item, field.name)) for field in dataclasses.fields(item)}
    return {'type': type(item).__name__, 'fields': fields}


def write_history(items: Sequence[HistoryItem], room: int | None) -> list[dict[str, Any]]:
    """The newest items that fit in `room` bytes."""
    written = []
    for record in map(write_item, reversed(items)):
        if room is not None and (room := room - len(to_json(record))) < 0:
            break
        written.append(record)
    return written[::-1]


def read_item(record: Mapping[str, Any]) -> HistoryItem:
    item: HistoryItem = _ITEMS[record['type']](**record['fields'])
    return item


def write_state(state: Mapping[Any, Any]) -> dict[str, Any]:
    """The entries of `ctx.state` that have a string for a key. Under any other key, a guard keeps only a cache."""
    written = {}
    for key, value in state.items():
        if isinstance(key, str):
            try:
                written[key] = json.loads(json.dumps(value))
            except (TypeError, ValueError):
                raise PolicyError(
                    f'ctx.state[{key!r}] must reach other workers in a durable run. Keep JSON data there.'
                ) from None
    return written


def write_decision(decision: Decision) -> dict[str, Any]:
    """A decision less its value, and less each `info`, which may quote the value."""
    labels = list(dict.fromkeys([*(mark[0] for mark in decision.marks), *filter(None, [decision.decider])]))
    return {name: getattr(decision, name) for name in _DECISION_FIELDS} | {
        'labels': list(map(dataclasses.asdict, labels)),
        'marks': [[labels.index(label), *outcome] for label, *outcome, _ in decision.marks],
        'decider': None if decision.decider is None else labels.index(decision.decider),
    }


def read_decision(record: Mapping[str, Any], value: Any = None) -> Decision:
    fields = {name: tuple(data) if isinstance(data := record[name], list) else data for name in _DECISION_FIELDS}
    labels = [Label(**label) for label in record['labels']]
    marks = [(labels[at], outcome, seconds, error, None) for at, outcome, seconds, error in record['marks']]
    decider = None if record['decider'] is None else labels[record['decider']]
    return Decision(value=value, marks=marks, decider=decider, **fields)  # type: ignore[arg-type]


def write_error(error: Exception) -> dict[str, Any]:
    """What ended a run. Of a guard's crash only the type is kept, as its message may quote the value."""
    if isinstance(error, PolicyError):
        return {'type': 'PolicyError', 'message': str(error)}
    if not isinstance(error, GuardrailError):
        return {'type': 'GuardrailError', 'message': f'A guard or on_decision failed with {type(error).__name__}.'}
    record: dict[str, Any] = {'type': next(name for name, kind in _ERRORS.items() if isinstance(error, kind))}
    record |= {'message': error.message, 'decision': error.decision and write_decision(error.decision)}
    return record | ({'tool': error.tool_name, 'reason': error.reason} if isinstance(error, ToolBlocked) else {})


def read_error(record: Mapping[str, Any]) -> GuardrailError | PolicyError:
    if record['type'] == 'PolicyError':
        return PolicyError(record['message'])
    decision = read_decision(record['decision']) if record.get('decision') else None
    if record['type'] == 'ToolBlocked':
        return ToolBlocked(record['tool'], record['reason'], decision=decision)
    return _ERRORS[record['type']](record['message'], decision=decision)


def write_steps(plan: Plan, steps: Sequence[Step]) -> list[str]:
    addresses = {step: address for address, step in _by_address(plan).items()}
    return [addresses[step] for step in steps]


def read_steps(plan: Plan, addresses: Sequence[str]) -> list[Step]:
    known = _by_address(plan)
    if missing := [address for address in addresses if address not in known]:
        raise PolicyError(f"This worker's policy lacks {missing[0]!r}. Give all workers of a workflow the same policy.")
    return [known[address] for address in addresses]


def _by_address(plan: Plan) -> dict[str, Step]:
    """Each guard of a plan, under a name that is the same in every process."""
    steps = {}
    for stage, chain in plan.steps.items():
        for number, step in enumerate(chain):
            steps[f'{stage} {number} {step.name}'] = step
            if step.on_history not in (None, step):
                steps[f'{stage} {number} {step.name} on history'] = step.on_history
    return steps
