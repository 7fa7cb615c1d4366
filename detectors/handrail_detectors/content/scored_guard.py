"""A guard that objects when a local model's highest score for a value reaches a threshold."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Protocol

from handrail.calls import payload_of
from handrail.stages import stages_allowing
from handrail.values import LimitExceeded, read_texts
from handrail.verdicts import GuardrailResult, Score, stock_block


class Scorer(Protocol):
    def load(self) -> object:
        """Do the slow work that comes before a first score, unless it is done."""

    def scores(self, texts: Iterable[str]) -> Iterator[tuple[float, str]]:
        """A score and its label for each window of the strings of one value."""


class ScoredGuard:
    reads_text = True

    def __init__(self, name: str, scorer: Scorer, threshold: float, objection: GuardrailResult) -> None:
        self.__name__ = name
        self.does_io = True
        self._scorer = scorer
        self._threshold = threshold
        self._objection = objection
        self.stages = stages_allowing(objection.action)

    def is_slow(self, value: Any) -> bool:
        return True

    def warm_up(self, *, streams: bool = False) -> None:
        self._scorer.load()

    def __call__(self, subject: Any) -> GuardrailResult:
        try:
            texts = read_texts(payload_of(subject), numbers=False)
            highest: Score | None = None
            for value, label in self._scorer.scores(text for text in texts.strings if text and not text.isspace()):
                if not math.isfinite(value):  # NaN would pass any threshold.
                    raise ValueError(f'The model of {self.__name__} gave a score of {value}.')
                if highest is None or value > highest.value:
                    highest = Score(value, self._threshold, label)
            score = highest or Score(0.0, self._threshold)
            if score.value >= self._threshold:
                return replace(self._objection, info=score)
            return texts.verdict({}, info=score)
        except LimitExceeded as limit:
            return stock_block(str(limit), info=Score(1.0, self._threshold))
