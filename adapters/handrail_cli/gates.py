"""The least precision and recall with which an evaluation passes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from handrail_cli.cases import Case
from handrail_cli.exits import Misuse


@dataclass(frozen=True, slots=True)
class Gates:
    """The two minimums. An intervention is right only if its case passed, so a redaction is no block."""

    precision: float | None
    recall: float | None

    def require_interventions(self, cases: Iterable[Case], label: str) -> None:
        if (self.precision, self.recall) != (None, None) and all(case.expect == 'allow' for case in cases):
            raise Misuse(
                f'{label}: every case expects allow, so there is no precision or recall. '
                'Add cases that a guard should stop, or drop the --min options.'
            )

    def results(self, summary: dict[str, Any]) -> list[dict[str, Any]]:
        counts, results = summary['interventions'], []
        for name, minimum, total in ('precision', self.precision, 'given'), ('recall', self.recall, 'expected'):
            if minimum is not None:
                value = counts['right'] / counts[total] if counts[total] else None
                # With `on_error: block`, a service that is down would otherwise have perfect recall.
                passed = value is not None and value >= minimum and not summary['cases_with_errors']
                figures = {'value': value, 'right': counts['right'], 'of': counts[total]}
                results.append({'name': name, 'minimum': minimum, **figures, 'passed': passed})
        return results
