"""A value that has a stand-in is masked wherever it comes back."""

import json
import unicodedata
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import Policy
from handrail_detectors import Pseudonymize
from handrail_detectors.stand_ins import syntax
from tests.detectors.stand_ins.support import ANY, CountingStore, mask, restore


def knowing(*values, **options):
    """A policy whose conversation has met these values, which no rule finds again."""
    policy = Policy(Pseudonymize(only=['us_ssn'], fields={'known': ['held']}, **options))
    mask(policy, [{'held': value} for value in values])
    return policy


@pytest.mark.parametrize(
    ('value', 'text', 'expected'),
    [
        ('4155550132', 'yes, 4155550132 is right', 'yes, * is right'),
        ('4155550132', 'on 415-555-0132, or 415 555 0132.', 'on *, or *.'),
        ('4155550132', '번호4155550132로요', '번호*로요'),
        ('4155550132', 'a\\n4155550132\ud800', 'a\\n*\ud800'),
        ('4155550132', '41555501321 94155550132 415 ---- 5550132', None),
        ('(020) 7946-0958', 'Call (020) 7946-0958!', 'Call *!'),
        ('M12345678', 'm12345678 or M 1234 5678', '* or *'),
        ('Flat 2, Rose Court, Leeds', 'to flat 2 rose court\nleeds please', 'to * please'),
        ('Flat 2, Rose Court, Leeds', 'Flat 2, Rose Garden', None),
        ('래미안 101동 1203호', '주소는래미안101동 1203호입니다', '주소는*입니다'),
        ('Müller-Lüdenscheidt', 'MÜLLER LÜDENSCHEIDT', '*'),
        ('4821', 'It is 4821. Try 4821#', 'It is *. Try *#'),
        ('4821', '4821-01-05, AB-4821, 4821 won, $4821, 4821.50, 10:4821, 4821원, 48-21, x4821, 48210', None),
        ('482', '1,482 or 482,000, but 7,482913 and a,482,b', '1,482 or 482,000, but 7,482913 and a,*,b'),
        ('482139', '7,482139,120', '7,*,120'),
        ('B-12', 'b-12, B12, B 12', '*, B12, B 12'),
        ('CA', 'ca CA', None),
    ],
)
def test_where_a_value_comes_back(value, text, expected):
    policy = knowing(value)
    shown = mask(policy, text)
    assert ANY.sub('*', shown) == (expected or text)
    assert restore(policy, shown) == text


@pytest.mark.parametrize('spell', [json.dumps, quote, lambda text: unicodedata.normalize('NFD', text)])
def test_a_value_is_known_however_the_text_is_encoded(spell):
    assert ANY.sub('*', mask(knowing('은하수 빌라'), spell('그 은하수 빌라'))) == spell('그 *').replace('%2A', '*')


def test_the_same_spelling_gets_the_same_stand_in():
    policy = knowing('+44 (0) 7946 0958')
    assert mask(policy, 'Ring +44 (0) 7946 0958.') == f'Ring {mask(policy, {"held": "+44 (0) 7946 0958"})["held"]}.'


def test_a_phone_number_is_known_without_its_country_code():
    policy = Policy(Pseudonymize(only=['phone']))
    mask(policy, '+44 20 7946 0958')
    assert ANY.sub('*', mask(policy, 'so 02079460958 then')) == 'so * then'


def test_a_phone_number_is_known_with_its_country_code():
    policy = Policy(Pseudonymize(only=['phone']))
    mask(policy, '010-2345-6789, cell 4155550132')
    assert ANY.sub('*', mask(policy, 'ids 821023456789 and 14155550132')) == 'ids * and *'


@pytest.mark.parametrize('row', ['{"1":"%s"}', '1,%s', '1  %s', '| 1 | %s |', '1\t%s'])
def test_the_cell_before_a_phone_number_is_no_country_code(row):
    policy = Policy(Pseudonymize(only=['phone']))
    mask(policy, 'cell 4155550132')
    assert ANY.sub('*', mask(policy, row % '4155550132')) == row % '*'


def test_a_short_number_is_known_in_any_field():
    policy = knowing(482139, 4821)
    shown = mask(policy, {'id': 482139, 'ids': [482139, 482130], 'size': 4821, 'price': 482139})
    assert ANY.sub('*', json.dumps(shown)) == '{"id": "*", "ids": ["*", 482130], "size": 4821, "price": 482139}'


def test_a_part_of_an_address_or_a_name_takes_no_price_or_product_with_it():
    policy = Policy(Pseudonymize(allow=['Chelsea Boots']))
    customer = {'first_name': 'Chelsea', 'address': {'line1': '12 Elm Street', 'line2': 'Office', 'zip': '19900'}}
    assert 'Chelsea' not in str(mask(policy, customer))
    order = {'id': 19900, 'item': 'Chelsea Boots', 'sku': 'CHELSEA-42', 'url': '/p/chelsea-shoes', 'shelf': 'Office'}
    assert mask(policy, order) == order
    assert ANY.sub('*', mask(policy, 'Chelsea called from 12 elm street')) == '* called from *'


@pytest.mark.parametrize('is_known', [False, True])
def test_json_inside_a_json_string_stays_json(is_known):
    policy, record = Policy(Pseudonymize()), {'customer_name': '김민수', 'note': 'From José Álvarez'}
    if is_known:
        mask(policy, record)
    shown = mask(policy, json.dumps({'body': json.dumps(record)}))
    assert json.loads(json.loads(ANY.sub('*', shown))['body']) == {'customer_name': '*', 'note': 'From *'}
    assert json.loads(json.loads(restore(policy, shown))['body']) == record


def test_a_value_is_known_at_once_in_the_text_that_labels_it():
    policy = Policy(Pseudonymize(only=['phone']))
    assert ANY.sub('*', mask(policy, '4155550132, yes. My cell is 4155550132')) == '*, yes. My cell is *'


def test_a_finding_inside_a_known_value_leaves_none_of_it():
    policy = Policy(Pseudonymize(only=[], fields={'home': ['home']}, extra={'number': r'\d{3}'}))
    mask(policy, {'home': '221 Rose Court'})
    assert ANY.sub(r'<\1>', mask(policy, 'at 221 Rose Court')) == 'at <home>'


def test_field_names_other_conversations_and_allowed_values_are_left():
    policy = knowing('reading', allow=['Reading Station'])
    value = {'reading': 'At Reading Station'}
    assert mask(policy, value) is value
    assert mask(policy, 'reading', 'c2') == 'reading'


@given(st.text('ab1 -가나\n', min_size=3, max_size=40), st.sampled_from(['', 'x ', '(', '\n']))
def test_any_value_comes_back_masked(value, before):
    value = f'abc123{value}'.strip()
    assert 'abc123' not in mask(knowing(value), f'{before}{value} end')


def test_the_cost_does_not_grow_with_the_number_stored():
    costs = []
    for count in (10, 3000):
        policy = knowing(*(f'010-{number:04}-5678' for number in range(count)), store=(store := CountingStore()))
        store.trips = store.entries_asked_for = store.entries_read = 0
        assert ANY.sub('*', mask(policy, 'Order 12 is for 01000075678, twice.')) == 'Order 12 is for *, twice.'
        costs.append((store.trips, store.entries_asked_for, store.entries_read))
    assert costs[0] == costs[1]


def test_a_conversation_that_the_release_stored_is_indexed_once():
    store = CountingStore()
    old = syntax.stand_in_for('phone', '4155550132', store.secret_for('c1'))
    others = {syntax.stand_in_for('phone', str(n), store.secret_for('c1')): str(n) for n in range(10**9, 10**9 + 50)}
    store.exchange('c1', {old: '4155550132', **others}, ())
    policy = Policy(Pseudonymize(store=store))
    assert mask(policy, 'yes, 4155550132') == f'yes, {old}'
    store.entries_read = 0
    assert mask(policy, 'so 4155550132') == f'so {old}'
    assert store.entries_read < 10
