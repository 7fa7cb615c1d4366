import ast
import json
import random

import pytest

from handrail import Policy
from handrail_detectors import Pseudonymize, personal_data, secret_data
from handrail_detectors.text.scanning import writing
from tests.detectors.text.samples import DEFAULTS, KEY, cut, redact, streamed
from tests.detectors.text.scanning.test_streams import cut_at_random, jumble

CARD = 4111111111111111
GONE = '[redacted:credit_card]'
ANY_CARD = personal_data(only=[], extra={'credit_card': str(CARD)})
KEYS = ['card', 'phone', 'password', 'token', 'email', 'note', 'items']
NUMBERS = [CARD, -CARD, float(CARD), 4155550132, 12345678, 7, 0.25, -1e-30, True, None]
STRINGS = [f'paid with {CARD}', f'a, {CARD}, b', f'[{CARD}]', f'": {CARD},', 'é\nkim@example.com\\', f'"{KEY}"', '']
LAYOUTS = [{}, {'indent': 2}, {'separators': (',', ':')}, {'ensure_ascii': False}, {'indent': '\t'}]


def document(chance, depth=0):
    """JSON text. The key `json` holds more of it."""

    def value(depth):
        choice = chance.randrange(7 if depth < 3 else 4)
        if choice < 4:
            return jumble(chance, 1) if choice == 0 else chance.choice(STRINGS if choice == 1 else NUMBERS)
        return {'json': document(chance, depth + 1)} if choice == 4 else container(depth + 1)

    def container(depth):
        items = [value(depth) for _ in range(chance.randint(0, 4))]
        return items if chance.random() < 0.5 else dict(zip(chance.sample(KEYS, 4), items, strict=False))

    return json.dumps(container(depth), **chance.choice(LAYOUTS))


def parsed(text):
    return json.loads(text, object_hook=lambda record: parsed(record['json']) if 'json' in record else record)


@pytest.mark.parametrize(
    ('text', 'expected'),
    [
        ('{"card": N}', '{"card": "R"}'),
        ('{"card":-N,"again":N.0}', '{"card":"-R","again":"R.0"}'),
        ('[N, N]', '["R", "R"]'),
        (f'[{"1, " * 500}N]', f'[{"1, " * 500}"R"]'),
        ('{\n  "cards": [\n    N\n  ]\n}', '{\n  "cards": [\n    "R"\n  ]\n}'),
        ('{"card": N}\n[N]\r\n', '{"card": "R"}\n["R"]\r\n'),
        (r'{"body": "{\"card\": N}"}', r'{"body": "{\"card\": \"R\"}"}'),
        (r'"{\"card\": N}"', r'"{\"card\": \"R\"}"'),
        ('info got {"card": N} from N', 'info got {"card": "R"} from R'),
    ],
)
def test_a_bare_number_in_json_gets_quotes(text, expected):
    text = text.replace('N', str(CARD))
    assert redact(text, ANY_CARD) == streamed(text, ANY_CARD) == expected.replace('R', GONE)


@pytest.mark.parametrize(
    'text',
    [
        'N',
        'kim,N,2\n"lee",N\n"[N]",1',
        'card: N\ncards: [N, N]\n"card": N\nlist:\n  - N\nflow: {card: N}',
        'She typed "N", then [N], then: N.',
        '[N] paid\n[info] card: N, ok\n[2025-03-14 10:00:00] N, ok',
        '{"note": "cards: N, N]"}',
        '{"done": true}\ncard: N,',
    ],
)
def test_other_text_gets_no_quotes(text):
    written = text.replace('N', str(CARD))
    assert redact(written, ANY_CARD) == streamed(written, ANY_CARD) == text.replace('N', GONE)


@pytest.mark.parametrize(
    ('pattern', 'text', 'expected'),
    [
        (r'\w+-7', r'{"a": "x\nid-7"}', r'{"a": "x\nX"}'),
        (r'\w+-7', r'{"a": "\u00e9id-7"}', r'{"a": "\u00e9X"}'),
        (r'\w+-7', r'{"a": "C:\id-7"}', r'{"a": "C:\X"}'),
        (r'\w+-7', r'CORP\nid-7', r'CORP\X'),
        (r'id-[^"]+', r'{"a": "say \"id-7\""}', r'{"a": "say \"X\""}'),
        (r'id-\S+', '{"a":"id-7","b":[25,"c"]}', '{"a":"X","":[1,""]}'),
        (r'\[[\d,]+', '{"a":[25,36]}', '{"a":["X",1]}'),
        (r'"id-7"', '{"a":"id-7"}', '{"a":"X"}'),
        (r'id-.*end', '["id-7", "more", "end"]', '["X"]'),
    ],
)
def test_a_finding_takes_no_half_of_an_escape_and_no_closing_quote(pattern, text, expected):
    detector = secret_data(only=[], extra={'id': pattern}, placeholder='X')
    assert redact(text, detector) == streamed(text, detector) == expected


@pytest.mark.heavy
@pytest.mark.parametrize(
    ('detectors', 'count'), [(DEFAULTS, 400), ((personal_data(also=['street_address']),), 60)], ids=['rules', 'finders']
)
def test_json_stays_valid_whole_and_streamed(detectors, count):
    chance = random.Random(0)
    for _ in range(count):
        documents = [document(chance) for _ in range(chance.randint(1, 2))]
        for each in documents:
            parsed(redact(each, *detectors))
        text = '\n'.join(documents)
        result = redact(text, *detectors)
        assert streamed(cut_at_random(chance, text, chance.choice((1, 7, 900))), *detectors) == result


def test_json_stays_valid_with_stand_ins():
    chance, policy = random.Random(1), Policy(Pseudonymize(without=['person_name', 'street_address']))
    for number in range(150):
        parsed(policy.mask_sync(document(chance), conversation_id=str(number)))
    masked = policy.mask_sync(f'{{"card": {CARD}}}', conversation_id='a')
    assert policy.restore_sync(masked, conversation_id='a') == f'{{"card": "{CARD}"}}'


def test_quotes_do_not_depend_on_how_broken_json_is_cut():
    chance = random.Random(2)
    detector = secret_data(only=[], extra={'id': r'77|n7"?|7,'}, placeholder='X')
    scraps = ['{"a":', '[', ']', '{', '}', '"', '\\', '\\"', ',', ' ', '\n', '77', '77', '-', '.0', 'n', 'u00', 'true']
    for _ in range(2000):
        text = ''.join(chance.choices(scraps, k=12))
        assert streamed(cut(text, chance.randint(1, 4)), detector) == redact(text, detector)


def test_a_huge_text_is_written_in_steps(monkeypatch):
    text = json.dumps([{'card': CARD}] * 50)
    monkeypatch.setattr(writing, '_HUGE_TEXT', 10)
    assert json.loads(redact(text)) == [{'card': GONE}] * 50


@pytest.mark.parametrize(
    'shape', [lambda card: {'a': None, 'card': card, 'note': "it's"}, lambda card: [(1, 'bob', card), (2, 'amy', card)]]
)
def test_a_repr_stays_a_literal(shape):
    text = repr(shape(4111111111111111))
    assert ast.literal_eval(redact(text)) == shape('[redacted:credit_card]')
    assert streamed(text) == redact(text)
