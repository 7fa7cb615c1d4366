"""Scores how far a text is from a topic, with a head fitted to the embeddings of examples."""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any, Final, NamedTuple

import numpy as np

from handrail_detectors.content.models.embeddings import Embedder
from handrail_detectors.content.models.files import ModelFiles
from handrail_detectors.content.models.korean_stems import SharedStems, terse_forms
from handrail_detectors.content.models.runtime import Floats
from handrail_detectors.content.small_talk import is_small_talk
from handrail_detectors.content.windows import windows

# Long text is embedded about a sentence at a time, and the scores of a passage are averaged. In one embedding of a
# whole passage, a single sentence on the topic would outweigh several that are not.
_TOKENS_IN_WINDOW: Final = 32
_WINDOWS_IN_PASSAGE: Final = 6

_SHARPNESS: Final = 1.5
"""How fast likeness falls with distance, in units of the mean distance between examples."""
_STEM_WEIGHT: Final = 0.6
"""What shared Korean stems add to likeness, where equal embeddings give 1."""
_RIDGE: Final = 0.1
_ELSEWHERE: Final = 0.25
"""Counter-examples cannot cover every other subject, so a text that is like no example leans to off topic."""
_STEEPNESS: Final = 6
"""Of the curve that spreads a head's output between 0 and 1."""


class Window(NamedTuple):
    """The embedding of part of a text, and that whole text."""

    vector: Floats
    text: str


class Head:
    """A linear function of a window's likeness to each example (kernel ridge regression).

    It is about 1 among `members`, 0 among `others`, and `_ELSEWHERE` far from both.
    """

    def __init__(self, members: Sequence[Window], others: Sequence[Window]) -> None:
        examples = [*members, *others]
        self._vectors = np.stack([each.vector for each in examples])
        self._shared_stems = SharedStems([each.text for each in examples])
        self._rate = _SHARPNESS / (1 - self._vectors @ self._vectors.T).mean()
        likeness = np.stack([self._likeness(vector, self._shared_stems(text)) for vector, text in examples])
        sizes = np.array([len(members), len(others)])
        # The larger side is fitted more loosely, so that it does not win by numbers.
        ridge = np.diag(np.repeat(_RIDGE * sizes / sizes.mean(), sizes))
        self._weights = np.linalg.solve(likeness + ridge, np.repeat([1.0, 0.0], sizes) - _ELSEWHERE)

    def __call__(self, text: str, vectors: Iterable[Floats]) -> Iterator[float]:
        """The output for each window of a text."""
        shared_stems = self._shared_stems(text)
        return (float(_ELSEWHERE + self._likeness(vector, shared_stems) @ self._weights) for vector in vectors)

    def _likeness(self, vector: Floats, shared_stems: Floats) -> Floats:
        closeness: Floats = np.exp(-self._rate * (1 - self._vectors @ vector))
        return closeness + _STEM_WEIGHT * shared_stems


class TopicScorer:
    """Gives each passage a score between 0, for the topic, and 1. Small talk that is allowed gets none."""

    def __init__(
        self, files: ModelFiles, examples: Sequence[str], counter_examples: Sequence[str], allow_small_talk: bool
    ) -> None:
        self._files = files
        self._embedder = Embedder(files, _TOKENS_IN_WINDOW)
        self._examples = examples
        self._counter_examples = counter_examples
        self._allow_small_talk = allow_small_talk
        self._lock = threading.Lock()
        self._head: Head | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return TopicScorer, (self._files, self._examples, self._counter_examples, self._allow_small_talk)

    def load(self) -> Head:
        with self._lock:
            if self._head is None:
                self._head = Head(self._embed_all(self._examples), self._embed_all(self._counter_examples))
            return self._head

    def scores(self, texts: Iterable[str]) -> Iterator[tuple[float, str]]:
        # The strings of one value share a topic, which a field's name or an id does not have alone.
        text = '\n'.join(texts)
        if self._allow_small_talk and is_small_talk(text):
            return
        outputs = self.load()(text, self._embedder.embed(text))
        scores = (1 / (1 + math.exp(_STEEPNESS * (output - 0.5))) for output in outputs)
        for passage in windows(scores, _WINDOWS_IN_PASSAGE):
            yield fmean(passage), 'off_topic'

    def _embed_all(self, examples: Sequence[str]) -> list[Window]:
        texts = [*examples, *terse_forms(examples)]
        return [Window(vector, text) for text in texts for vector in self._embedder.embed(text)]
