import pytest

from handrail_detectors import personal_data, redact_personal_data
from tests.detectors.text.samples import check, redact

CARD = '4501239876543216'


@pytest.mark.parametrize(
    'marked',
    [
        f'order_id,note\n{CARD},«credit_card|{CARD}»\n{CARD},paid with «credit_card|{CARD}»\n',
        f'\ufeff"Name, full";"Invoice ID"\r\n"Lee; M";"750-67-8428"\r\nKim;{CARD}\r\n',
        f'상품\t운송장번호\n컵\t{CARD}\n',
        f'| n | trace_id |\n|---|---|\n| 1 | {CARD} |\n',
        f'n,card_id,user_id\n1,«credit_card|{CARD}»,«us_ssn|750-67-8428»\n',
        'n,order_id\n1,«credit_card|4111 1111 1111 1111»\n',
        f'n,order_id\n1,{CARD}\n\n2,«credit_card|{CARD}»\n',
        f'n,order_id\n1,{CARD}\nn,pan\n2,«credit_card|{CARD}»\n',
        f'order_id,n\n7,1\n«credit_card|{CARD}»\n',
    ],
)
def test_a_heading_speaks_for_the_cells_of_its_own_table(marked):
    check(marked, redact_personal_data)


@pytest.mark.heavy
def test_a_long_table_and_one_inside_a_value():
    table = 'n,order_id\n' + f'1,{CARD}\n' * 20_000
    assert redact({'file': table}) == {'file': table}
    assert redact_personal_data.find(table) == []


def test_a_field_of_your_own_is_not_excused():
    check(f'n,order_id\n1,«credit_card|{CARD}»\n', personal_data(fields={'credit_card': ['order_id']}))
