"""Compares Korean texts by the stems of their words.

The embedding of a Korean message of two or three words often misses its subject. A stem that it shares with an example
tells it: "정기권 환불" and "이용권을 환불받고 싶어요" both have 환불, "refund".
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Final

import numpy as np

from handrail_detectors.content.models.runtime import Floats

_STEM: Final = re.compile('(?<![가-힣])[가-힣]{1,2}')  # Most nouns have two syllables, and endings follow them.


def stems_of(text: str) -> set[str]:
    return set(_STEM.findall(unicodedata.normalize('NFC', text)))


def terse_forms(examples: Sequence[str]) -> list[str]:
    """The first two words of each longer Korean example, which are much like a terse message on its subject."""
    return [' '.join(words[:2]) for text in examples if len(words := text.split()) > 2 and stems_of(text)]


class SharedStems:
    """Tells how much of its stems a text shares with each example: the cosine, with rare stems weighing most."""

    def __init__(self, examples: Sequence[str]) -> None:
        counts = Counter(stem for text in examples for stem in stems_of(text))
        self._weights = {stem: math.log((len(examples) + 1) / (count + 0.5)) for stem, count in counts.items()}
        self._unknown_weight = math.log((len(examples) + 1) / 0.5)
        self._count = len(examples)
        self._uses: dict[str, list[tuple[int, float]]] = {}
        for index, text in enumerate(examples):
            for stem, weight in self._vector(text).items():
                self._uses.setdefault(stem, []).append((index, weight))

    def __call__(self, text: str) -> Floats:
        shares = np.zeros(self._count)
        for stem, weight in self._vector(text).items():
            for index, other in self._uses.get(stem, ()):
                shares[index] += weight * other
        return shares

    def _vector(self, text: str) -> dict[str, float]:
        weights = {stem: self._weights.get(stem, self._unknown_weight) for stem in sorted(stems_of(text))}
        length = math.hypot(*weights.values())
        return {stem: weight / length for stem, weight in weights.items()}
