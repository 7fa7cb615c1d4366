"""Finds where some strings mention values that their conversation has met before."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate
from typing import final

from handrail_detectors.stand_ins.known_values import KnownValues
from handrail_detectors.text.findings import Finding
from handrail_detectors.text.scanning.escapes import BARRIER


@final
class MentionSearch:
    """A search in rounds, so that its work can run in a thread while the store is awaited between them."""

    def __init__(self, index: KnownValues, strings: Iterable[str], value_classes: Collection[str]) -> None:
        self._strings = list(dict.fromkeys(strings))
        self._rounds = index.search(BARRIER.join(self._strings), value_classes)
        self.mentions: dict[str, list[Finding]] = {}
        """By string, once the last round is over."""
        self.needs: set[str] | None = next(self._rounds)
        """The names of the index entries that the next round needs, or `None` if there is no next round."""

    def go_on(self, entries: Mapping[str, str]) -> None:
        """Do the next round, given those of the needed entries that exist."""
        try:
            self.needs = self._rounds.send(entries)
        except StopIteration as finished:
            self.needs = None
            self._share_out(finished.value)

    def _share_out(self, findings: list[Finding]) -> None:
        """Give each finding in the joined text to its own string."""
        starts = [0, *accumulate(len(text) + len(BARRIER) for text in self._strings)]
        for each in findings:
            number = bisect_right(starts, each.start) - 1
            moved = Finding(each.name, each.start - starts[number], each.end - starts[number])
            self.mentions.setdefault(self._strings[number], []).append(moved)
