"""`on_topic`: a guard that learns a topic from examples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

from handrail.errors import PolicyError
from handrail_detectors.content.actions import CheckAction, verdict_for
from handrail_detectors.content.scored_guard import ScoredGuard
from handrail_detectors.options import check_threshold, needs_extra, strings_in

DEFAULT_MODEL: Final = 'sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2'


def on_topic(
    examples: Sequence[str],
    counter_examples: Sequence[str],
    *,
    model: str | Path = DEFAULT_MODEL,
    threshold: float = 0.5,
    action: CheckAction = 'block',
    message: str | None = None,
    allow_small_talk: bool = True,
    revision: str | None = None,
    file: str | None = None,
) -> ScoredGuard:
    """Take `action` on a value in which any passage is more like `counter_examples` than `examples`.

    The score runs from 0, on topic, to 1. `model` is an ONNX embedding model: a name on the Hugging Face hub, or a
    folder. With `allow_small_talk`, greetings, thanks and short follow-ups count as on topic.
    """
    wanted, unwanted = _texts_in(examples, 'examples'), _texts_in(counter_examples, 'counter_examples')
    if both := set(wanted) & set(unwanted):
        raise PolicyError(f'on_topic: {min(both)!r} is in both `examples` and `counter_examples`. Remove one.')
    check_threshold(threshold, 'on_topic')
    verdict = verdict_for(action, message, owner='on_topic', reason='A check flagged this as off topic.')
    with needs_extra('models', 'on_topic'):
        from handrail_detectors.content.models.files import find_model
        from handrail_detectors.content.models.topics import TopicScorer
    files = find_model(model, revision, file, 'on_topic')
    scorer = TopicScorer(files, wanted, unwanted, allow_small_talk)
    return ScoredGuard('on_topic', scorer, threshold, verdict)


def _texts_in(given: Sequence[str], option: str) -> tuple[str, ...]:
    return strings_in([text.strip() for text in strings_in(given, 'on_topic', option)], 'on_topic', option)
