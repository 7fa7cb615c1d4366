"""Multimodal content, in which adjacent text parts count as one text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from handrail.values.alignment import move_cuts


@dataclass(frozen=True, slots=True)
class PartFormat:
    """How one SDK writes the parts of a message."""

    text_of: Callable[[Any], str | None]
    """A part's text, or `None` if it is not a text part."""
    with_text: Callable[[Any, str], Any]
    """A copy of a text part with other text."""
    is_marker: Callable[[Any], bool] = lambda part: False
    """Whether a part, such as a cache marker, leaves the text on its two sides adjacent."""
    is_file: Callable[[Any], bool] = lambda part: False
    """Whether a text part is a file, whose text is never joined to that of its neighbours."""


class TextRuns:
    """The texts of a list of parts. An attachment ends a text; a marker does not."""

    __slots__ = ('_runs', 'format', 'parts', 'texts')

    def __init__(self, parts: Sequence[Any], format: PartFormat) -> None:
        self.parts = parts
        self.format = format
        self._runs: list[dict[int, str]] = []  # Each run's pieces, by their position among the parts.
        adjacent = False
        for position, part in enumerate(parts):
            text = format.text_of(part)
            if text is None:
                adjacent = adjacent and format.is_marker(part)
            elif adjacent and not format.is_file(part):
                self._runs[-1][position] = text
            else:
                self._runs.append({position: text})
                adjacent = not format.is_file(part)
        self.texts = [''.join(run.values()) for run in self._runs]

    def rebuild(self, new_texts: Sequence[str]) -> list[Any]:
        """The parts with one new text for each of `texts`.

        Parts that a change crosses merge into the first of them, and markers between them move before it.
        """
        rebuilt: list[Any] = []
        done = 0
        for run, old, new in zip(self._runs, self.texts, new_texts, strict=True):
            if new != old:
                rebuilt += self.parts[done : min(run)]
                rebuilt += self._rebuild_run(run, old, new)
                done = max(run) + 1
        rebuilt += self.parts[done:]
        return rebuilt

    def _rebuild_run(self, run: dict[int, str], old: str, new: str) -> Iterator[Any]:
        positions = list(run)
        cuts = list(accumulate(map(len, run.values())))[:-1]
        ends = dict(zip(positions, [*move_cuts(old, new, cuts), len(new)], strict=True))
        start = 0
        first = None  # Of the parts that are merging.
        for position in range(positions[0], positions[-1] + 1):
            if position not in run:
                yield self.parts[position]
                continue
            first = position if first is None else first
            if (end := ends[position]) is None:
                continue
            text = new[start:end]
            if text == run[first]:
                yield self.parts[first]
            elif text or (not new and first == positions[0]):  # Providers refuse empty parts, so keep at most one.
                yield self.format.with_text(self.parts[first], text)
            start, first = end, None
