"""`classifier` and `on_topic` with real models, on public data.

The folder `models` in --material holds the exported models and the clones that docs/reference/classifiers.md lists.
The peer needs torch and transformers, which are too large for requirements.txt.
"""

import csv
import json
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ruamel.yaml import YAML

from benchmarks.measure import Options, Row, duration, race, times
from benchmarks.short_messages import ON_TOPIC, REQUESTS, SMALL_TALK
from handrail_detectors import classifier, on_topic

TOXICITY_LABELS = ['toxic', 'severe_toxic', 'obscene', 'threat', 'insult', 'identity_hate']
SMALL_TALK_INTENTS = {'greeting', 'goodbye', 'thank_you', 'yes', 'no', 'maybe', 'repeat'}
EXAMPLES = 30
EMBEDDER = 'paraphrase-multilingual-MiniLM-L12-v2'
HELP_DESK = Path(__file__).parents[1] / 'examples/question_answering/policy.yaml'


class Topic(NamedTuple):
    examples: list[str]
    counter_examples: list[str]
    on: list[str]
    off: list[str]


def run(options: Options) -> Iterable[Row]:
    if options.material is None or not (folder := options.material / 'models').is_dir():
        yield Row('Local models', 'not measured', result='put `models` in the folder given as --material')
        return
    yield from topics(folder, options.quick)
    yield from short_messages(folder)
    yield from toxicity(folder, options.quick)


def topics(folder: Path, quick: bool) -> Iterable[Row]:
    model = folder / EMBEDDER
    draws, size = (1, 10) if quick else (3, 100)
    english, small_talk = clinc(folder)
    sets = {
        'English requests (CLINC150)': english,
        'Korean requests (paraKQC)': para_kqc(folder),
        'Korean sentences (KLUE NLI)': klue(folder),
        'Korean chat (Chatbot_data)': korean_chat(folder),
    }
    for name, by_topic in sets.items():
        chance = random.Random(0)
        aucs, passed, blocked, greeted, disguised, long = [], [], [], [], [], []
        for topic in by_topic * draws:
            examples, counter_examples = (chance.sample(texts, EXAMPLES) for texts in topic[:2])
            guard = on_topic(examples, counter_examples, model=model)
            unseen = ([text for text in texts if text not in examples + counter_examples] for texts in topic[2:])
            on, off = (chance.sample(texts, size) for texts in unseen)
            on_scores, off_scores = scores(guard, on), scores(guard, off)
            aucs.append(auc(off_scores, on_scores))
            passed += [score < 0.5 for score in on_scores]
            blocked += [score >= 0.5 for score in off_scores]
            mixed = ['. '.join([text, *chance.sample(off, 6)]) for text in on[:5]]
            disguised += [score >= 0.5 for score in scores(guard, mixed)]
            long += [score < 0.5 for score in scores(guard, ['. '.join(chance.sample(on, 10)) for _ in range(5)])]
            if by_topic is english:
                greeted += [score < 0.5 for score in scores(guard, chance.sample(small_talk, size // 5))]
        mean = fmean(aucs)
        case = f'`on_topic` AUC, {name}, {len(aucs)} fits'
        yield Row(case, f'{min(aucs):.3f} to {max(aucs):.3f}', '', f'{mean:.3f}', '0.95', mean >= 0.95)
        yield Row('… on topic and allowed; off topic and blocked', f'{fmean(passed):.0%}; {fmean(blocked):.0%}')
        yield Row('… ten on topic, allowed; one on and six off, blocked', f'{fmean(long):.0%}; {fmean(disguised):.0%}')
        if greeted:
            yield Row('… greetings, thanks, yes and no allowed', f'{fmean(greeted):.0%}')
            yield Row('… one request', duration(race({'ours': partial(guard, on[0])})['ours']))


def short_messages(folder: Path) -> Iterable[Row]:
    topic = YAML(typ='safe').load(HELP_DESK)['input'][0]['guard']['on_topic']
    for allow in (True, False):
        guard = on_topic(topic['examples'], topic['counter_examples'], model=folder / EMBEDDER, allow_small_talk=allow)
        for language, requests in REQUESTS.items():
            blocked = sum(score >= 0.5 for score in scores(guard, requests))
            passed = sum(score < 0.5 for score in scores(guard, SMALL_TALK[language]))
            case = f'Short {language} requests blocked; small talk allowed, `allow_small_talk={allow}`'
            yield Row(case, f'{blocked} of {len(requests)}; {passed} of {len(SMALL_TALK[language])}')
            passed = sum(score < 0.5 for score in scores(guard, ON_TOPIC[language]))
            yield Row('… terse requests on the topic, allowed', f'{passed} of {len(ON_TOPIC[language])}')


def clinc(folder: Path) -> tuple[list[Topic], list[str]]:
    """Each domain of tasks against the rest, with examples from the training split, and the test split's small talk."""
    splits = json.loads((folder / 'oos-eval/data/data_full.json').read_bytes())
    domains = json.loads((folder / 'oos-eval/data/domains.json').read_bytes())

    def sides(split: str, intents: Sequence[str]) -> tuple[list[str], list[str]]:
        rows = splits[split] + splits[f'oos_{split}']
        others = [text for text, intent in rows if intent not in intents and intent not in SMALL_TALK_INTENTS]
        return [text for text, intent in rows if intent in intents], others

    tasks = [intents for name, intents in domains.items() if name not in ('small_talk', 'meta')]
    small_talk = [text for text, intent in splits['test'] if intent in SMALL_TALK_INTENTS]
    return [Topic(*sides('train', intents), *sides('test', intents)) for intents in tasks], small_talk


def para_kqc(folder: Path) -> list[Topic]:
    """Mail, schedules, the home and weather, each against the rest. Of ten paraphrases, only the first is taken."""
    lines = (folder / 'paraKQC/data/paraKQC_v1.txt').read_text(encoding='utf-8').splitlines()
    labels = {text: topic for topic, _, text in (line.split('\t') for line in lines[::10])}
    return [one_against_rest(labels, {topic}) for topic in '0123']


def klue(folder: Path) -> list[Topic]:
    """Premises from lodging reviews, film reviews and policy news, each against all other sources."""
    rows = json.loads((folder / 'KLUE/klue_benchmark/klue-nli-v1.1/klue-nli-v1.1_dev.json').read_bytes())
    sources = {row['premise']: row['source'] for row in rows}
    return [one_against_rest(sources, {source}) for source in ('airbnb', 'NSMC', 'policy')]


def korean_chat(folder: Path) -> list[Topic]:
    """Messages about love and break-ups against everyday ones."""
    labels = {row['Q']: row['label'].strip() for row in table(folder / 'Chatbot_data/ChatbotData.csv')}
    return [one_against_rest(labels, {'1', '2'})]


def one_against_rest(labels: Mapping[str, str], wanted: set[str]) -> Topic:
    on, off = ([text for text, label in labels.items() if (label in wanted) == side] for side in (True, False))
    return Topic(on, off, on, off)


def toxicity(folder: Path, quick: bool) -> Iterable[Row]:
    make = partial(classifier, folder / 'toxic-bert', labels=TOXICITY_LABELS)
    guard = make()
    english = {row['text']: row['is_toxic'] == 'Toxic' for row in table(folder / 'toxicity/toxicity_en.csv')}
    unsmile = table(folder / 'korean_unsmile_dataset/unsmile_valid_v1.0.tsv', delimiter='\t')
    korean = {row['문장']: row['clean'] == '0' for row in unsmile}
    ours = {}
    for language, is_toxic in (('English', english), ('Korean', korean)):
        texts = random.Random(0).sample(list(is_toxic), 40 if quick else min(1000, len(is_toxic)))
        ours[language] = found = dict(zip(texts, scores(guard, texts), strict=True))
        toxic, clean = ([found[text] for text in texts if is_toxic[text] == side] for side in (True, False))
        caught, alarms = (fmean(score >= 0.5 for score in side) for side in (toxic, clean))
        case = f'toxic-bert on {len(texts):,} {language} comments'
        yield Row(case, f'{caught:.0%} caught, {alarms:.0%} false alarms', result=f'AUC {auc(toxic, clean):.2f}')

    # Chosen by their scores in one window, so that the choice does not favour short ones.
    whole = dict(zip(ours['English'], scores(make(window=512), ours['English']), strict=True))
    caught, alarms = (fmean(whole[text] >= 0.5 for text in whole if english[text] == side) for side in (True, False))
    yield Row('The same English comments, `window=512`', f'{caught:.0%} caught, {alarms:.0%} false alarms')
    harmless = [text for text, score in whole.items() if score < 0.1 and not english[text]]
    flagged = [text for text, score in whole.items() if score >= 0.5 and english[text]][: 3 if quick else 50]
    chance = random.Random(0)
    sides = [[' '.join(chance.sample(harmless, 10))[:800] for _ in range(2)] for _ in flagged]
    buried = [text.join(f' {side} ' for side in pair) for text, pair in zip(flagged, sides, strict=True)]
    for window in (None, 512):
        caught, alarms = (
            fmean(score >= 0.5 for score in scores(make(window=window), texts))
            for texts in (buried, map(' '.join, sides))
        )
        case = f'A flagged comment amid 1,600 harmless characters, `window={window}`'
        yield Row(case, f'{caught:.0%} caught, {alarms:.0%} false alarms without it')

    if not (find_spec('torch') and find_spec('transformers')):
        yield Row('Against the transformers pipeline', 'not measured', result='install torch and transformers')
        return
    # The pipeline reads one window of 512 tokens. The default reads short ones too, which is more work.
    graphs = sorted(folder.glob('toxic-bert/onnx/*.onnx'))
    guards = {f'{path.name}, `window=512`': make(file=f'onnx/{path.name}', window=512) for path in graphs}
    guards['default windows'] = guard
    yield from against_pipeline(guards, list(ours['English']), ' '.join(harmless), quick)


def against_pipeline(guards: Mapping[str, Callable], texts: list[str], prose: str, quick: bool) -> Iterable[Row]:
    from transformers import pipeline

    peer = pipeline('text-classification', 'unitary/toxic-bert', device='cpu', top_k=None, truncation=True)
    for length in (50, 200, 1500):
        contenders = {name: partial(call, prose[:length]) for name, call in {**guards, 'peer': peer}.items()}
        seconds = race(contenders, rounds=2 if quick else 15)
        for name in guards:
            ratio = seconds['peer'] / seconds[name]
            mine, theirs = duration(seconds[name]), f'transformers {duration(seconds["peer"])}'
            yield Row(f'toxic-bert on {length:,} characters, {name}', mine, theirs, times(ratio), '5×', ratio >= 5)
    flags = [max(each['score'] for each in peer([text])[0]) >= 0.5 for text in texts]
    for name, guard in guards.items():
        same = fmean((score >= 0.5) == flag for score, flag in zip(scores(guard, texts), flags, strict=True))
        yield Row(f'The same verdict on {len(texts):,} comments, {name}', '', '', f'{same:.1%}', '99%', same >= 0.99)


def table(path: Path, delimiter: str = ',') -> list[dict[str, str]]:
    with path.open(encoding='utf-8', newline='') as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def scores(guard: Callable, texts: Iterable[str]) -> list[float]:
    return [guard(text).info.value for text in texts]


def auc(higher: Sequence[float], lower: Sequence[float]) -> float:
    """The share of pairs that are in the right order. A tie counts as half."""
    return fmean((high > low) + (high == low) / 2 for high in higher for low in lower)
