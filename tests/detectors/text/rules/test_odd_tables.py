"""Tables with odd cells, odd headings, one column, or in HTML."""

import csv
import io

import pytest

from handrail_detectors import redact_personal_data
from tests.detectors.text.samples import check, redact

PHONE, OTHER, BORN = '«phone|3125550187»', '«phone|7735550142»', '«date_of_birth|4/7/1961»'
WORD = '«assigned_secret|sunflower»'


@pytest.mark.parametrize('separator', ',;\t')
@pytest.mark.parametrize('note', ['two\nlines', 'line\n' * 40, 'a "b"\n\nc', 'a\0b', 'a\0\nb', 'a,;\tb'])
def test_no_cell_hides_its_row_or_the_next(separator, note):
    rows = [['Note', 'DOB', 'Password', 'Phone'], [note, BORN, WORD, PHONE], ['ok', BORN, WORD, OTHER]]
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows(rows)
    check(file.getvalue())


@pytest.mark.parametrize(
    'marked',
    [
        f'owner,phone,note\nTom,{PHONE},red,blue',
        f'owner,phone,note\nBrennan, Tom,{PHONE},red, blue\nAnn,{OTHER},ok',
        f'owner\tphone\tnote\nTom\t{PHONE}\ta\tb\nAnn\t{OTHER}\tok',
        f'owner\tphone\tnote\nTom\t{PHONE}\t"open\nAnn\t{OTHER}\tok\nBob\t{PHONE}\t"shut"',
        f'owner,phone,note\nTom,{PHONE},"open\nAnn,{OTHER},ok\nBob,{PHONE},"shut"',
        *(f'password,phone,note\n{WORD},{PHONE},two\nlines\n{WORD},{OTHER},ok'.replace(',', mark) for mark in ',;\t'),
        f'owner,password\nTom,{WORD}\nOther pets\npet,kind\nMax,terrier',
        f'owner,breed,colour,weight,vet,visit,pet,password,note\na,b,c,d,e,f,Max,{WORD},ok\n'
        + ''.join(f'a,b,c,d,e,f,Max,{WORD},ok\n{"," * size}\n' for size in range(3, 8)),
        f'owner,phone\nTom,{PHONE}\0\nAnn,{OTHER}',
        f'| owner | phone |\n|---|---|\n| T\0om | {PHONE} |\n| Ann | {OTHER} |',
    ],
)
def test_a_stray_mark_hides_nothing(marked):
    check(marked)


def test_a_table_ends_with_its_string():
    value = {'a': 'owner,phone\nTom,"none', 'b': 'x\ny",1\nAnn,3125550187'}
    assert redact(value) == value


@pytest.mark.parametrize(
    'marked',
    [
        f'Phone\n{PHONE}\n{OTHER}\nN/A\n{PHONE}\n\n{OTHER}\nThat is all, 3125550187',
        f'Export\r\n"Mobile Phone"\r\n"{PHONE}"\r\n""\r\n"{OTHER}"\r\n',
        'SSN\n«us_ssn|536221847»\n«us_ssn|536221848»\n',
        '연락처\n«phone|1048217734»\n«phone|1048217735»',
        '생년월일\n«date_of_birth|920315»\n«date_of_birth|1992년 3월 16일»\n«date_of_birth|920317»',
        f'Password\n{WORD}\n«assigned_secret|moonbeam»\n',
        'password\ncolour\nemail\n',
        'passport\npassword\npasta\npastel\nx509\n',
    ],
)
def test_a_single_column(marked):
    check(marked)


def test_a_list_of_words_is_no_column():
    assert redact(['password', 'colour', 'size']) == ['password', 'colour', 'size']


@pytest.mark.parametrize(
    ('heading', 'cell'),
    [
        *((heading, PHONE) for heading in ('Phone #', 'Phone No.', 'Tel.', 'Phone 1 - Value', 'Phone 2', '휴대 전화')),
        ('D.O.B.', BORN),
        ('생년 월일', BORN),
        ('Acct #', '«bank_account|110234567890»'),
        ('Social Security #', '«us_ssn|536221847»'),
    ],
)
def test_a_heading_as_people_write_it(heading, cell):
    check(f'Owner,{heading},Note\nTom,{cell},ok\nAnn,{cell},ok')
    check(f'Owner,{heading}\nTom,{cell}\nAnn,{cell}')
    name, value = cell.strip('«»').split('|')
    assert redact({heading: value}) == {heading: f'[redacted:{name}]'}


@pytest.mark.parametrize(
    'marked',
    [
        '<table><tr><th>Phone</th><th>DOB</th><th>Password</th><th>Ref</th></tr>\n'
        + f'<tr><td>{PHONE}</td><td>{BORN}</td><td>{WORD}</td><td>3125550187</td></tr>' * 2
        + '</table><table><tr><td>3125550187</td><td>a</td><td>b</td><td>c</td></tr></table>',
        '<TABLE>\n <TR>\n  <TH class="a"><b>Home phone</b></TH>\n  <TH colspan="2">Pets</TH>\n </TR>\n'
        f' <TR>\n  <TD>\n   <i>{PHONE}</i>\n  </TD>\n  <TD>1</TD><TD>2</TD>\n </TR>\n</TABLE>',
        f'<table><tr><td>Owner</td><td>DOB</td><td>Pet</td></tr><tr><td>Tom</td><td>{BORN}</td><td>Max</td></tr></table>',
        '<table><tr><th>Password</th><td>required</td></tr><tr><th>Colour</th><td>green</td></tr></table>',
    ],
)
def test_html(marked):
    check(marked)


def test_a_stream_goes_on_after_an_html_table():
    stream = redact_personal_data.stream()
    assert 'Next' in stream.feed('<table><tr><th>Phone</th></tr></table> Next we have some more words to say here. ')


def test_a_vcard():
    check(
        f'item1.TEL;type=pref:{OTHER}\nTEL;TYPE="work,voice";PREF=1:{PHONE}\nBDAY;VALUE=date:«date_of_birth|19610407»'
    )
