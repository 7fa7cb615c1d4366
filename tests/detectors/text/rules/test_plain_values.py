"""Values that look like something else, and are told by what stands beside them."""

import json

import pytest
import yaml

from handrail_detectors import personal_data
from tests.detectors.text.samples import check, redact

PHRASE, GONE = 'Correct Horse Battery', '[redacted:assigned_secret]'


@pytest.mark.parametrize('write', [json.dumps, repr, lambda value: yaml.safe_dump(value, sort_keys=False)])
@pytest.mark.parametrize('keys', [('user', 'password'), ('password', 'user')])
def test_capitalised_words_beside_a_login_are_a_password(write, keys):
    record = {key: {'user': 'kim', 'password': PHRASE}[key] for key in keys}
    check(write(record).replace(PHRASE, f'«assigned_secret|{PHRASE}»'))
    records = [{**record, 'password': f'{PHRASE} {word}'} for word in ('One', 'Two') * 6]
    assert redact([record, *records]) == [{**record, 'password': GONE}] * 13


def test_capitalised_words_under_a_heading_are_a_password():
    check(f'owner,password\nTom,«assigned_secret|{PHRASE}»\nAnn,Not Set')


@pytest.mark.parametrize(
    'record',
    [
        {'username': 'Ainm Neach', 'password': 'Facal Faire'},
        {'user': 'string', 'password': 'Account credential'},
        {'user': 'kim', 'password': 'Too Short'},
        {'user': 'kim', 'reset_password': 'Start Again'},
    ],
)
def test_captions_stay(record):
    assert redact(record) == record
    check(json.dumps(record))


@pytest.mark.parametrize(
    'marked',
    [
        '전화는 «phone|010ㅡ4821ㅡ7733» 입니다 ㅡㅡ',
        '전화 «phone|010~4821~7733», 상담 0900~1800',
        '제 번호는 «phone|4821-7733» 이에요',
        '결제 번호는 4821-7733 이에요',
        'portal login is tbrennan / «assigned_secret|Maxie2019!»',
        'the login is slow / broken',
        'and pin is «assigned_secret|4821»',
        '{"pin": "«assigned_secret|482193»"}',
        'the gate pin is «door_code|4821»',
        'the LED pin is 13, spin: 4821, PIN code 560001',
        '생년월일 알려주세요\n«date_of_birth|920315»',
        '[병원] [오후 2:11] 생년월일 알려주세요\r\n[박서윤] [오후 2:11] «date_of_birth|920315»\r\n',
        'What is your date of birth?\nTom: «date_of_birth|4/7/1961»',
        '생일 쿠폰 있나요?\n주문번호: 920315',
    ],
)
def test_chat(marked):
    check(marked)


def test_a_pin_may_be_a_number():
    assert redact([{'pin': 4821}, {'pin': 13}]) == [{'pin': GONE}, {'pin': 13}]


def test_a_name_that_is_also_a_word_counts_under_a_persons_role():
    value = {'owner_name': '진달래', 'plant': {'name': '개나리'}, 'contact_name': '고객센터'}
    assert redact(value, personal_data(also=['person_name'])) == {**value, 'owner_name': '[redacted:person_name]'}
