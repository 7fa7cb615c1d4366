"""`classifier`: a guard that runs a text classifier on this machine."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Final, TypeAlias

from handrail.errors import PolicyError
from handrail.guards import is_async
from handrail_detectors.content.actions import CheckAction, verdict_for
from handrail_detectors.content.scored_guard import ScoredGuard, Scorer
from handrail_detectors.content.windows import check_window, windows
from handrail_detectors.options import check_threshold, needs_extra, strings_in

Classify: TypeAlias = Callable[[list[str]], Iterable[Mapping[str, float]]]

_CHARACTERS_IN_WINDOW: Final = 1000
_TEXTS_IN_BATCH: Final = 32


def classifier(
    model: str | Path | Classify,
    *,
    labels: Sequence[str],
    threshold: float = 0.5,
    action: CheckAction = 'block',
    message: str | None = None,
    window: int | None = None,
    revision: str | None = None,
    file: str | None = None,
) -> ScoredGuard:
    """Take `action` on a value in which any window of text scores `threshold` or more for `labels`.

    `model` is a name on the Hugging Face hub, a folder with an ONNX classifier, or a function from a list of texts to
    a mapping of label to score for each. `window` counts tokens, or characters for a function. Without it, an ONNX
    model reads both short windows and its longest.
    """
    wanted = strings_in(labels, 'classifier', 'labels')
    check_threshold(threshold, 'classifier')
    check_window(window, 'classifier')
    reason = f'A check flagged this as: {" or ".join(wanted)}.'
    verdict = verdict_for(action, message, owner='classifier', reason=reason)
    scorer: Scorer
    if callable(model):
        if is_async(model):
            raise PolicyError('classifier: a function given as `model` must be sync. It runs in a worker thread.')
        if revision is not None or file is not None:
            raise PolicyError('classifier: a function has no `revision` or `file`. Leave them out.')
        scorer = _FunctionScorer(model, wanted, window or _CHARACTERS_IN_WINDOW)
    else:
        with needs_extra('models', 'classifier'):
            from handrail_detectors.content.models.files import find_model
            from handrail_detectors.content.models.labels import LabelScorer
        scorer = LabelScorer(find_model(model, revision, file, 'classifier'), wanted, window)
    return ScoredGuard('classifier', scorer, threshold, verdict)


class _FunctionScorer:
    def __init__(self, classify: Classify, labels: tuple[str, ...], window: int) -> None:
        self._classify = classify
        self._labels = labels
        self._window = window

    def load(self) -> None:
        """Do nothing: a function loads its own model."""

    def scores(self, texts: Iterable[str]) -> Iterator[tuple[float, str]]:
        pieces = (''.join(window) for text in dict.fromkeys(texts) for window in windows(text, self._window))
        while batch := list(islice(pieces, _TEXTS_IN_BATCH)):
            answers = list(self._classify(batch.copy()))
            if len(answers) != len(batch) or not all(isinstance(answer, Mapping) for answer in answers):
                raise PolicyError('classifier: `model` must return a mapping of label to score for each of its texts.')
            for answer in answers:
                for label in self._labels:
                    if label not in answer:
                        raise PolicyError(f'classifier: `model` gave no score for {label!r}. Give one for every text.')
                    yield float(answer[label]), label
