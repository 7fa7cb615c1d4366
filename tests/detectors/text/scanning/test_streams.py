import random
import re
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import corpora
from handrail import OutputBlocked
from handrail_detectors import personal_data, redact_personal_data, redact_secrets, secret_data
from handrail_detectors.text.rules import CATALOGUE
from handrail_detectors.text.scanning import automaton, long_text, stream
from tests.detectors.text.rules import test_personal, test_secrets
from tests.detectors.text.samples import DEFAULTS, KEY, RANDOM, cut, redact, streamed, values
from tests.detectors.text.scanning.test_forms import FORMS, SURROUNDINGS

EVERYTHING_PERSONAL = personal_data(only=[rule.name for rule in CATALOGUE if rule.kind == 'personal'], regions=['GB'])
GLUE = [*' \n\n  ,.:=-/@"\'\\%(1a가—\u200b', '', '', ' and ', '\x1b[', '0m', '12 ', 'token ', 'tel ', 'Bearer ']


def jumble(chance, count):
    """Values, near misses and scraps of both, pressed together."""
    marked = [
        each
        for module in (test_personal, test_secrets)
        for name, cases in vars(module).items()
        if name.isupper() and isinstance(cases, list)
        for each in cases
    ]
    parts = []
    for _ in range(count):
        if chance.random() < 0.5:
            part = (
                re.sub(r'«\w+\||»', '', chance.choice(marked))
                .replace('<KEY>', KEY)
                .replace('<R>', RANDOM)
                .replace('<>', RANDOM)
            )
        else:
            part = chance.choice(values()[: chance.choice((11, None))])[1]
        if chance.random() < 0.2:
            part = chance.choice(list(FORMS.values()))(part)
        if chance.random() < 0.2:
            part = part.join(chance.choice(SURROUNDINGS))
        if chance.random() < 0.3:
            part = part[chance.randrange(len(part)) :][: chance.randint(1, 40)]
        parts += part, chance.choice(GLUE)
    return ''.join(parts)


def cut_at_random(chance, text, longest):
    chunks = []
    while text:
        size = chance.randint(0, longest)
        chunks.append(text[:size])
        text = text[size:]
    return chunks


def test_every_rule_streams():
    for name, value in values():
        assert streamed(f'It is {value}, I think') == f'It is [redacted:{name}], I think'
        assert streamed(cut(value, 7)) == f'[redacted:{name}]'


@pytest.mark.heavy
@pytest.mark.parametrize('detectors', [DEFAULTS, (EVERYTHING_PERSONAL, redact_secrets)], ids=['defaults', 'all'])
def test_any_cutting_gives_the_whole_text_result(detectors):
    chance = random.Random(0)
    for _ in range(300):
        text = jumble(chance, 4)
        assert streamed(cut_at_random(chance, text, chance.choice((1, 5, 40))), *detectors) == redact(text, *detectors)


@pytest.mark.parametrize('detector', DEFAULTS)
def test_redacting_twice_changes_nothing(detector):
    chance = random.Random(1)
    for _ in range(500):
        once = redact(jumble(chance, 4), detector)
        assert redact(once, detector) == once


@pytest.mark.parametrize('detector', DEFAULTS)
def test_large_chunks_and_blocks_give_the_same_findings(detector, monkeypatch):
    chance = random.Random(2)
    key = '\n'.join([test_secrets.BEGIN, *test_secrets.LINES[:2] * 40, test_secrets.END])
    text = ''.join(jumble(chance, 40) + key for _ in range(8))
    expected = detector.find(text)
    monkeypatch.setattr(long_text, 'LONG_TEXT', 1000)
    monkeypatch.setattr(long_text, '_BLOCK', 1500)
    monkeypatch.setattr(long_text, '_HUGE_TEXT', 1000)
    assert detector.find(text) == expected
    assert redact([text], detector) == [redact(text, detector)]
    reported = []
    scanning = detector.stream(on_finding=reported.append)
    released = [*map(scanning.feed, cut_at_random(chance, text, 4000)), scanning.finish()]
    assert reported == expected
    assert ''.join(released) == redact(text, detector)


PATTERNS = [
    r'ab+c',
    r'a|ab c',
    r'\bab\b',
    r'\Bb',
    r'^a',
    r'(?m)^a.*c$',
    r'c$',
    r'b\Z',
    r'(?<=a )b+',
    r'(?<!b\n)c',
    r'a(?= b c)',
    r'a(?!\s*c)',
    r'(?<=a(?=b c))b',
    r'(?s)a.*?c',
    r'(?i)A B',
    r'([ab]) \1',
    r'(a)?(?(1)b| c)',
    r'(?:a ?){2,3}',
    r'(?:ab?)+ c',
    r'(?:a*)*b',
    r'\w{3}',
    r'[^a\n]{2,300}c',
    r'(?x) a \s b  # words',
    r'b*',
    r'> c',
    r'\S+ c',
    r'\bc',
    r'a\b',
]


@settings(max_examples=600)
@given(
    st.dictionaries(st.sampled_from('XY'), st.sampled_from(PATTERNS), min_size=1),
    st.sampled_from(['<{name}>', '{name}', '']),
    st.lists(st.text('aabbc  \né', max_size=4), max_size=10),
)
def test_extra_patterns_stream(patterns, placeholder, chunks):
    detector = secret_data(only=[], extra=patterns, placeholder=placeholder)
    assert streamed(chunks, detector) == redact(''.join(chunks), detector)


@pytest.mark.parametrize(
    ('detector', 'text', 'expected'),
    [
        (secret_data(placeholder=''), 'password=hunter42 r7257b', 'password= r7257b'),
        (personal_data(placeholder='{name}'), '078-05-1123,078051123 ', 'us_ssn,078051123 '),
        (secret_data(extra={'X': 'b', 'Y': r'(?<!b\n)c'}, placeholder='<{name}>'), 'b\nc', '<X>\nc'),
        (secret_data(extra={'X': 'b', 'Y': '> c'}, placeholder='<{name}>'), 'b c', '<X> c'),
        (secret_data(extra={'X': 'b', 'Y': r'a\b'}, placeholder='<{name}>'), 'ab c', '<Y><X> c'),
        (secret_data(extra={'X': r'^\w'}, placeholder=''), 'abc', 'bc'),
    ],
)
def test_a_placeholder_does_not_make_findings_that_a_stream_would_miss(detector, text, expected):
    assert streamed(text, detector) == redact(text, detector) == expected


@pytest.mark.parametrize('corpus', [corpora.prose, corpora.korean])
def test_prose_is_held_back_by_about_a_word(corpus):
    text = corpus(20_000)
    first, second = redact_secrets.stream(), redact_personal_data.stream()
    held, released = [0], ''
    for chunk in cut(text, 4):
        released += (more := second.feed(first.feed(chunk)))
        held.append(held[-1] + len(chunk) - len(more))
    assert text.startswith(released)
    assert statistics.median(held) <= 5
    assert statistics.quantiles(held, n=100)[-1] <= 48


def test_a_mention_of_a_key_block_does_not_hold_the_rest():
    text = f'It starts with {test_secrets.BEGIN} and then {"goes on and on " * 30}'
    assert ''.join(map(redact_secrets.stream().feed, cut(text, 4))) == text


def test_a_stream_outlives_the_states_that_it_was_using(monkeypatch):
    monkeypatch.setattr(automaton, '_MOST_STATES', 5)
    text = jumble(random.Random(4), 20)
    assert streamed(cut(text, 4)) == redact(text)


@pytest.mark.heavy
def test_a_long_token_streams_in_chunks_of_any_size():
    chance = random.Random(5)
    text = f'one {KEY}{RANDOM * 2000} two {RANDOM * 1000} three kim@example.com ' * 3
    for longest in (600, 3000, 30_000):
        assert streamed(cut_at_random(chance, text, longest)) == redact(text)


@pytest.mark.parametrize('size', [100, 1000])
def test_an_endless_token_is_blocked_at_the_limit(monkeypatch, size):
    monkeypatch.setattr(stream, 'MAX_TEXT', 5000)
    with pytest.raises(OutputBlocked, match='64 MiB'):
        streamed([KEY, *cut('a' * 6000, size)])
