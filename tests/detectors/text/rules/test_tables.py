"""Tables as programs export them, and values that only speak of their field."""

import pytest

from handrail_detectors import personal_data
from tests.detectors.text.samples import check, redact

FIRST, SECOND = '«date_of_birth|1971-04-09»', '«date_of_birth|2015-01-02»'
TABLES = {
    'dob in the middle': ['id,dob,joined', f'7,{FIRST},2020-01-01', f'8,{SECOND},2021-01-01'],
    'dob first': ['dob,joined', f'{FIRST},2020-01-01', f'{SECOND},2021-01-01'],
    'dob last': ['joined,dob', f'2020-01-01,{FIRST}', f'2021-01-01,{SECOND}'],
}
EXPORTS = {
    'semicolons': lambda lines: '\n'.join(lines).replace(',', ';'),
    'closing commas': lambda lines: ''.join(f'{line},\n' for line in lines),
    'spaces after headings': lambda lines: '\n'.join([lines[0].replace(',', ' ,') + ' ', *lines[1:]]),
    'CR': '\r'.join,
    'CR CR LF': '\r\r\n'.join,
    'double spacing': '\n\n'.join,
}
WITH_PEOPLE = personal_data(also=['person_name', 'street_address'])


@pytest.mark.parametrize('export', EXPORTS)
@pytest.mark.parametrize('table', TABLES)
def test_a_column_is_found_however_it_was_exported(table, export):
    check(EXPORTS[export](TABLES[table]))


@pytest.mark.parametrize(
    'marked',
    [
        f'id,note,dob,size\n7,"ring, then\nwait",{FIRST},M\n8,"a ""big""\n\nbox",{SECOND},L',
        f'id, dob, joined\n7, {FIRST}, 2020-01-01\n8, {SECOND}, 2021-01-01',
        f'id,dob,joined\n7,{FIRST},2020-01-01\n \n8,{SECOND},2021-01-01',
        f'id,dob,joined\n7,{FIRST}\n8,{SECOND},2021-01-01',
        f'id,note,dob\n7,red, not blue,{FIRST}\n8,none,{SECOND}',
        f'id,dob,note\n7,{FIRST},"never closed\n8,{SECOND},none',
        f'id,dob,joined\n7,{FIRST},2020-01-01\nAs agreed, 2020-02-02',
        f'id,dob\n7,{FIRST}\n\ndob,joined\n{SECOND},2021-01-01',
    ],
)
def test_an_odd_row_does_not_hide_the_others(marked):
    check(marked)


@pytest.mark.parametrize('code', ['first_name,\nsize,\ncolour,', 'x = first_name;\nreturn;\n'])
def test_code_is_no_table(code):
    check(code, WITH_PEOPLE)


@pytest.mark.parametrize(
    'value',
    [
        {'errors': {'last_name': ['This field may not be null.']}},
        {'first_name': 'must be shorter'},
        {'성명': '필수 항목입니다'},
        {'order_by': {'surname': 'DESC'}},
        {'recipient': 'self', 'customer_name': 'Guest'},
        'payee: Field required',
    ],
)
def test_what_speaks_of_a_name_field_is_no_name(value):
    assert redact(value, WITH_PEOPLE) == value


def test_a_surname_may_be_a_common_word():
    assert (
        redact([{'surname': 'Guest'}, {'surname': 'Field'}], WITH_PEOPLE) == [{'surname': '[redacted:person_name]'}] * 2
    )


def test_an_address_needs_no_number_and_takes_its_position_along():
    gone = '[redacted:street_address]'
    value = {'배송지': '샘플마을 초록대문집', 'address': {'lat': 51.50123, 'geo': {'lng': -0.14123}}, 'lat': 51.50123}
    assert redact(value, WITH_PEOPLE) == {
        '배송지': gone,
        'address': {'lat': gone, 'geo': {'lng': gone}},
        'lat': 51.50123,
    }
