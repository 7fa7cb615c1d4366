"""The figures of an evaluation. It keeps no case's value but for a short excerpt of one that wrongly got through."""

from collections import Counter
from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import Any, Final

from handrail import Action, Decision, Policy
from handrail.decision import Outcome
from handrail_cli.cases import ACTIONS, UNSET, Case
from handrail_cli.display import as_data, as_text, quotable, with_kinds_for_stand_ins
from handrail_cli.guard_figures import GuardFigures, is_void
from handrail_cli.input_files import parse_json

_EXCERPT: Final = 60
_INTERVENTIONS: Final = ACTIONS[1:]


class Scores:
    def __init__(self, policies: Sequence[Policy]) -> None:
        self._policies = policies
        self._has_stand_ins = any(policy.masks for policy in policies)
        self._confusion: Counter[tuple[Action, Outcome]] = Counter()
        self._failures: list[dict[str, Any]] = []
        self._flips: list[dict[str, Any]] = []
        self._guards = GuardFigures()
        self._right_interventions = 0
        self._cases_with_errors = 0

    async def add(self, case: Case, decision: Decision, before: Decision | None) -> None:
        got, guard = _outcome(decision)
        self._confusion[case.expect, got] += 1
        self._guards.add(case, decision)
        self._cases_with_errors += bool(_errors(decision))
        if got != case.expect or not self._has_value(decision, case.expect_value):
            untouched = got == 'allow' and (before is None or _outcome(before)[0] == 'allow')
            text = (await quotable(decision.value, self._policies))[:_EXCERPT] if untouched else None
            self._failures.append(_place(case) | {'expect': case.expect, 'got': got, 'guard': guard, 'excerpt': text})
        elif got != 'allow':
            self._right_interventions += 1
        if before is not None:
            old, old_guard = _outcome(before)
            if old != got or self._values_differ(before, decision):
                self._flips.append(_place(case) | {'old': old, 'old_guard': old_guard, 'new': got, 'new_guard': guard})

    def summary(self, *, compared: bool) -> dict[str, Any]:
        seen = [action for action in ACTIONS if any(action in pair for pair in self._confusion)]
        columns: list[Outcome] = [*seen, *{got for _, got in self._confusion if got == 'error'}]
        expected, given, _ = self._counts(_INTERVENTIONS)
        summary = {
            'cases': self._confusion.total(),
            'cases_with_errors': self._cases_with_errors,
            'confusion': {expect: {got: self._confusion[expect, got] for got in columns} for expect in seen},
            'scores': {action: self._score({action}) for action in seen} | {'not allow': self._score(_INTERVENTIONS)},
            'interventions': {'expected': expected, 'given': given, 'right': self._right_interventions},
            'failures': sorted(self._failures, key=itemgetter('line')),
            'guards': self._guards.summary(),
        }
        return summary | {'flips': sorted(self._flips, key=itemgetter('line'))} if compared else summary

    def _has_value(self, decision: Decision, expected: Any) -> bool:
        if expected is UNSET or decision.value == expected:
            return True
        if isinstance(expected, str) and not isinstance(decision.value, str):  # A CSV cell holds structure as JSON.
            try:
                expected = parse_json(expected, 'expect_value')
            except ValueError:
                return False
        return bool(self._comparable(decision.value) == expected)

    def _values_differ(self, old: Decision, new: Decision) -> bool:
        if new.refused or not (old.replaced or new.replaced):
            return False
        return as_text(self._comparable(old.value)) != as_text(self._comparable(new.value))

    def _comparable(self, value: Any) -> Any:
        return with_kinds_for_stand_ins(value) if self._has_stand_ins else as_data(value)

    def _counts(self, actions: Collection[Action]) -> tuple[int, int, int]:
        """How many cases expected one of `actions`, how many got one, and how many did both."""
        counts = self._confusion.items()
        return (
            sum(count for (expect, _), count in counts if expect in actions),
            sum(count for (_, got), count in counts if got in actions),
            sum(count for (expect, got), count in counts if expect in actions and got in actions),
        )

    def _score(self, actions: Collection[Action]) -> dict[str, Any]:
        expected, given, hits = self._counts(actions)
        return {
            'precision': hits / given if given else None,
            'recall': hits / expected if expected else None,
            'cases': expected,
        }


def _errors(decision: Decision) -> list[tuple[str, Outcome]]:
    """Each enforced guard that reached no verdict, and what the policy counted that as."""
    return [
        (label.name, outcome)
        for label, outcome, _, error, info in decision.marks
        if (error or (info is not None and is_void(info))) and not label.shadow
    ]


def _outcome(decision: Decision) -> tuple[Outcome, str | None]:
    """The action and who gave it, or `error` and the guard whose failure the policy let pass."""
    for guard, counted_as in _errors(decision):
        if counted_as == 'allow':
            return 'error', guard
    return decision.action, decision.guard


def _place(case: Case) -> dict[str, Any]:
    return {'line': case.line, 'stage': case.stage, 'tool': case.tool}
