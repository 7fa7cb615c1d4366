"""What is wrong in a policy's data, and where."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypeAlias

Place: TypeAlias = tuple[str | int, ...]
"""The keys and indices that lead from the top of the data to one value."""


class Fault(Exception):
    """A mistake in the data. The loader adds the file and the line, and raises it as a `PolicyError`."""

    def __init__(self, place: Place, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.place = place
        self.problem = problem
        self.line = line

    def __str__(self) -> str:
        steps = (f'[{step}]' if isinstance(step, int) else f'.{step}' for step in self.place)
        return f'{"".join(steps).removeprefix(".")}: {self.problem}' if self.place else self.problem


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is no `kind`, and offer the nearest valid name or else all of them."""
    names = sorted(valid)
    if nearest := get_close_matches(str(name)[:100].lower(), names, n=1):
        return f'unknown {kind} {name!r}. Did you mean {nearest[0]!r}?'
    return f'unknown {kind} {name!r}. ' + (f'Choose from: {", ".join(names)}.' if names else 'There are none.')
