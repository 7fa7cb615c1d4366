"""The figures of an evaluation. It keeps no case's value but for a short excerpt of one that wrongly got through."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from operator import itemgetter
from typing import Any, Final

from handrail import Action, Decision
from handrail_cli.cases import ACTIONS, UNSET, Case
from handrail_cli.display import as_data, as_text, scrubbed
from handrail_cli.input_files import parse_json

_EXCERPT: Final = 60


class Scores:
    def __init__(self) -> None:
        self._confusion: Counter[tuple[Action, Action]] = Counter()
        self._failures: list[dict[str, Any]] = []
        self._flips: list[dict[str, Any]] = []
        self._seconds: defaultdict[tuple[str, str, bool], list[float]] = defaultdict(list)
        self._fired: Counter[tuple[str, str, bool]] = Counter()
        self._errors: Counter[tuple[str, str, bool]] = Counter()

    def add(self, case: Case, decision: Decision, before: Decision | None) -> None:
        self._confusion[case.expect, decision.action] += 1
        for entry in decision.trail:
            key = case.stage, entry.guard, entry.shadow
            self._seconds[key].append(entry.seconds)
            if entry.error:
                self._errors[key] += 1
            elif entry.action != 'allow':
                self._fired[key] += 1
        if decision.action != case.expect or not _has_value(decision, case.expect_value):
            untouched = decision.action == 'allow' and (before is None or before.action == 'allow')
            text = scrubbed(as_text(decision.value))[:_EXCERPT] if untouched else None
            outcome = {'expect': case.expect, 'got': decision.action, 'guard': decision.guard, 'excerpt': text}
            self._failures.append(_place(case) | outcome)
        if before is not None and _differs(before, decision):
            old = {'old': before.action, 'old_guard': before.guard}
            self._flips.append(_place(case) | old | {'new': decision.action, 'new_guard': decision.guard})

    def summary(self, *, compared: bool) -> dict[str, Any]:
        seen = [action for action in ACTIONS if any(action in pair for pair in self._confusion)]
        summary = {
            'cases': self._confusion.total(),
            'confusion': {expect: {got: self._confusion[expect, got] for got in seen} for expect in seen},
            'scores': {action: self._score({action}) for action in seen} | {'not allow': self._score(ACTIONS[1:])},
            'failures': sorted(self._failures, key=itemgetter('line')),
            'guards': [self._guard(key) for key in self._seconds],
        }
        return summary | {'flips': sorted(self._flips, key=itemgetter('line'))} if compared else summary

    def _score(self, actions: Collection[Action]) -> dict[str, Any]:
        counts = self._confusion.items()
        expected = sum(count for (expect, _), count in counts if expect in actions)
        given = sum(count for (_, got), count in counts if got in actions)
        hits = sum(count for (expect, got), count in counts if expect in actions and got in actions)
        return {
            'precision': hits / given if given else None,
            'recall': hits / expected if expected else None,
            'cases': expected,
        }

    def _guard(self, key: tuple[str, str, bool]) -> dict[str, Any]:
        seconds = sorted(self._seconds[key])
        return dict(zip(('stage', 'guard', 'shadow'), key, strict=True)) | {
            'runs': len(seconds),
            'fired': self._fired[key],
            'errors': self._errors[key],
            'median_seconds': seconds[math.ceil(len(seconds) * 0.5) - 1],
            'p95_seconds': seconds[math.ceil(len(seconds) * 0.95) - 1],
            'max_seconds': seconds[-1],
        }


def _place(case: Case) -> dict[str, Any]:
    return {'line': case.line, 'stage': case.stage, 'tool': case.tool}


def _has_value(decision: Decision, expected: Any) -> bool:
    if expected is UNSET or decision.value == expected:
        return True
    if isinstance(expected, str) and not isinstance(decision.value, str):  # A CSV cell holds structure as JSON text.
        try:
            expected = parse_json(expected, 'expect_value')
        except ValueError:
            return False
    return bool(as_data(decision.value) == expected)


def _differs(old: Decision, new: Decision) -> bool:
    if old.action != new.action:
        return True
    return not new.refused and (old.replaced or new.replaced) and as_text(old.value) != as_text(new.value)
