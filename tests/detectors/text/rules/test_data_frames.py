"""Tables as pandas and commands write them: lined up with spaces, or a column under each key."""

import json
import re
from unicodedata import east_asian_width
from unittest.mock import Mock

import pytest

from handrail import Policy
from handrail_detectors import Pseudonymize, redact_personal_data, redact_secrets
from handrail_detectors.text.rules.column_layouts import Layout
from tests.detectors.text.samples import check, redact

PHONES = [f'«phone|617555014{digit}»' for digit in '234']
BORN = [f'«date_of_birth|{date}»' for date in ('1986-04-12', 'June 2, 1954', '20160730')]
WORDS = [f'«assigned_secret|{word}»' for word in ('sunflower', 'moon7beam', 'daffodils22')]
FRAMES = {
    'short headings': {'visit': ['101', '102', '103'], 'dob': BORN, 'phone': PHONES},
    'spaced headings': {'Date of Birth': BORN, 'Order Number': ['6175550199'] * 3, 'Phone Number': PHONES},
    'Korean': {'사유': ['감기', '정기 검진', '독감'], '생년월일': BORN, '휴대폰 번호': PHONES, '나이': ['4', '5', '6']},
    'secrets': {'user': ['ann', 'bob', 'cy'], 'password': WORDS, 'role': ['desk'] * 3},
    'both kinds': {'id': ['1', '2', '3'], 'password': WORDS, 'dob': BORN, 'reason': ['Flu shot', 'Back pain', 'No']},
    'a date before': {'slot': ['2027-01-15 09:00'] * 3, 'dob': BORN},
    'an empty cell': {'phone': PHONES, 'note': ['', 'late', ''], 'dob': BORN},
    'wide': {f'measure_{n}': ['6175550199'] * 3 for n in 'abcdefghijkl'} | {'phone': PHONES, 'paid': ['no'] * 3},
}


def lined_up(frame, *, right=True, gap=1, index=False, by_width=False):
    def size(cell):
        shown = cell.rpartition('|')[2].rstrip('»')
        return len(shown) + by_width * sum(east_asian_width(each) == 'W' for each in shown)

    columns = [['', '0', '1', '2']] * index + [[heading, *cells] for heading, cells in frame.items()]
    padded = []
    for column in columns:
        pads = [' ' * (max(map(size, column)) - size(cell)) for cell in column]
        padded.append([pad + cell if right else cell + pad for pad, cell in zip(pads, column, strict=True)])
    return '\n'.join((' ' * gap).join(row).rstrip() for row in zip(*padded, strict=True))


@pytest.mark.parametrize('frame', FRAMES)
@pytest.mark.parametrize(
    'style', [{}, {'gap': 2, 'index': True}, {'by_width': True}, {'right': False, 'gap': 2}], ids=str
)
def test_a_table_lined_up_with_spaces(frame, style):
    table = lined_up(FRAMES[frame], **style)
    check(table)
    check(table, redact_personal_data, redact_secrets)
    check(f'Here is the phone list\n{table}\nThat is all we have for now.')


@pytest.mark.parametrize(
    'marked',
    [
        lined_up(FRAMES['short headings'], right=False),
        lined_up({'Phone Number': PHONES}),
        lined_up({'password': WORDS}, index=True, gap=2),
        lined_up(FRAMES['secrets']).strip(),
        json.dumps({'output': lined_up(FRAMES['secrets'])}, ensure_ascii=False),
        f'   visit Date of Birth Phone Number\n0    101    {BORN[0]}   {PHONES[0]}',
        f'owner  phone       visits\n-----  ----------  ------\nAnn    {PHONES[0]}       4\n       {PHONES[1]}      12',
        f'The phone list\nFull Name,Phone\nAnn Lee,{PHONES[0]}\nTom Wu,{PHONES[1]}',
        'Send the password soon\nwith the remaining ones.',
        'password    required\nlocation    optional\nfeatures    optional',
        f'NAME   PHONE   AGE\nmina   {PHONES[0]}   3 days',
        'import token\nimport abc12',
        'the  password  = first\nour  nickname  = other1',
    ],
)
def test_other_lines(marked):
    check(marked)


def test_a_stream_does_not_hold_a_sentence_for_a_header():
    assert 'today' in redact_personal_data.stream().feed('Your phone will be sent to you today with the other two ')


def test_few_of_many_lines_are_tried_as_a_header(monkeypatch):
    monkeypatch.setattr(Layout, 'best', best := Mock(wraps=Layout.best))
    redact_personal_data('ann  phone  desk\n' * 2000)
    assert 0 < best.call_count < 100


COLUMNS = {'dob': BORN[:1] * 12, 'phone': PHONES * 4, 'password': WORDS * 4, 'order': ['6175550199'] * 12}


@pytest.mark.parametrize('label', [str, int, 'P{:03}'.format])
def test_a_column_as_a_record(label):
    frame = {name: {label(row): cell for row, cell in enumerate(cells)} for name, cells in COLUMNS.items()}
    for text in (
        json.dumps(frame, ensure_ascii=False, separators=',:'),
        json.dumps(frame, ensure_ascii=False, indent=2),
        repr(frame),
    ):
        check(text)
    plain = {
        name: {row: cell.split('|')[-1].rstrip('»') for row, cell in cells.items()} for name, cells in frame.items()
    }
    assert json.dumps(redact(plain)) == redact(json.dumps(plain))


@pytest.mark.parametrize(
    'marked',
    [
        repr(COLUMNS),
        f'{{"phone": {{"ann": "{PHONES[0]}", "bob": "{PHONES[1]}", "id": "6175550199", "verified_at": "1700000000"}}}}',
        f'{{"dob": {{"ann": "{BORN[0]}", "bob": "{BORN[2]}", "updated": "2026-01-02"}}}}',
        f"dob:\n  10: '{BORN[0]}'\n  11: '{BORN[2]}'\nslot:\n  10: '2027-01-15'",
        '{"account": {"id": 12345678, "balance": 123456789}, "password": {"type": "string", "widget": "masked1"}}',
    ],
)
def test_other_records(marked):
    check(marked)


@pytest.mark.parametrize(
    'text', ['{"phone":{"0":"6175550142","1":"6175550143"}}', '        phone\n0  6175550142\n1  6175550143']
)
def test_a_rows_label_is_no_part_of_a_masked_phone(text):
    masked = Policy(Pseudonymize()).mask_sync(text, conversation_id='c1')
    assert re.sub('standin-phone-[a-z]{16}', '#', masked) == re.sub(r'\d{10}', '#', text)
