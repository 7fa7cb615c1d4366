import subprocess
import sys

import pytest

from handrail_detectors import personal_data, redact_personal_data
from handrail_detectors.text.rules import opt_in

# Made-up numbers with a right check digit: name, the words before, the number, and the number with a fault.
NUMBERS = [
    ('br_cpf', '', '390.533.447-05', '390.533.447-06'),
    ('br_cpf', 'CPF: ', '39053344705', '39053344706'),
    ('ca_sin', '', '123-456-782', '123-456-783'),
    ('ca_sin', 'My SIN is ', '123 456 782', '123 456 783'),
    ('cn_resident_id', '身份证', '11010519491231002X', '110105194912310021'),
    ('de_tax_id', 'Steuer-ID ', '36574261809', '36574261808'),
    ('de_tax_id', '', '36 574 261 809', '36 574 261 808'),
    ('es_dni', '', '12345678Z', '12345678A'),
    ('es_dni', '', '12.345.678-Z', '12.345.678-A'),
    ('es_nie', '', 'X1234567L', 'X1234567A'),
    ('fr_nir', '', '2 95 10 99 126 111 93', '2 95 10 99 126 111 94'),
    ('gb_nhs', 'NHS number ', '943 476 5919', '943 476 5918'),
    ('id_nik', 'NIK ', '3171011708450001', '3171013308450001'),
    ('in_aadhaar', '', '2341 2341 2346', '2341 2341 2347'),
    ('in_aadhaar', 'आधार ', '234123412346', '234123412347'),
    ('in_pan', '', 'ABCPE1234F', 'ABCXE1234F'),
    ('it_fiscal_code', '', 'RSSMRA85T10A562S', 'RSSMRA85T10A562T'),
    ('jp_my_number', 'マイナンバーは', '1234 5678 9018', '1234 5678 9017'),
    ('mx_curp', '', 'BOXW310820HNERXN09', 'BOXW310820HNERXN08'),
    ('pk_cnic', '', '34201-0891231-8', '94201-0891231-8'),
    ('pl_pesel', 'PESEL ', '44051401359', '44051401358'),
    ('ru_inn', 'ИНН ', '123456789047', '123456789048'),
    ('th_national_id', '', '1-2345-45678-78-1', '1-2345-45678-78-2'),
    ('tr_kimlik', 'T.C. Kimlik No: ', '10000000146', '10000000147'),
    ('us_itin', '', '912-90-3456', '912-10-3456'),
    ('za_id_number', 'ID number ', '7503305044089', '7503305044088'),
]
FULL_WIDTH = str.maketrans('0123456789 ', '０１２３４５６７８９\u00a0')


def found(name, text):
    detector = personal_data(only=[name])
    stream = detector.stream()
    assert ''.join(map(stream.feed, text)) + stream.finish() == (detector(text).replacement or text)
    return [text[finding.start : finding.end] for finding in detector.find(text)]


def test_every_rule_is_covered_and_off_by_default():
    assert {rule.name for rule in opt_in.RULES} == {'ip_address', 'mac_address', *(row[0] for row in NUMBERS)}
    assert redact_personal_data.find('390.533.447-05 192.0.2.1 00:1A:2B:3C:4D:5E') == []


@pytest.mark.parametrize(('name', 'words', 'right', 'wrong'), NUMBERS)
def test_a_national_id_is_checked(name, words, right, wrong):
    assert found(name, f'{words}{right}.') == [right]
    assert found(name, f'{words}{right.translate(FULL_WIDTH)}です') == [right.translate(FULL_WIDTH)]
    assert found(name, f'{words}{wrong}.') == []
    assert found(name, f'{words}{right}7') == []


@pytest.mark.parametrize(('name', 'right'), [(row[0], row[2]) for row in NUMBERS if row[1] and row[2].isdigit()])
def test_bare_digits_need_their_label(name, right):
    assert found(name, f'order {right}') == []


@pytest.mark.parametrize('field', ['cpf', 'customer_cpf', 'customerCpf'])
def test_a_field_name_is_a_label(field):
    assert personal_data(only=['br_cpf'])({field: '39053344705'}).replacement == {field: '[redacted:br_cpf]'}


def test_a_label_inside_a_word_is_none():
    assert found('ca_sin', 'processing 123456782, since 123456782') == []
    assert found('ru_inn', 'inner 123456789047') == []


def test_a_short_commit_hash_is_no_dni():
    assert found('es_dni', 'Merge: 10000008e') == []
    assert found('es_dni', 'DNI 10000008E') == ['10000008E']


def test_part_of_a_card_is_no_aadhaar():
    assert found('in_aadhaar', '2341 2341 2346 0000, 4000 2341 2341 2346') == []


@pytest.mark.parametrize(
    ('text', 'expected'),
    [
        ('from 192.0.2.1.', ['192.0.2.1']),
        ('서버는10.0.0.255:8080입니다', ['10.0.0.255']),
        ('10.0.0.0/8, 10.0.0.1-10.0.0.9', ['10.0.0.0', '10.0.0.1', '10.0.0.9']),
        ('ip=192.0.2.1 or host == 192.0.2.2', ['192.0.2.1', '192.0.2.2']),
        ('2001:0db8:85a3:0000:0000:8a2e:0370:7334', ['2001:0db8:85a3:0000:0000:8a2e:0370:7334']),
        ('http://[2001:db8::1]:80/', ['2001:db8::1']),
        ('fe80::1%eth0 and ::1 and 2001:db8::/32', ['fe80::1', '::1', '2001:db8::']),
        ('addr:2001:db8::7: refused', ['2001:db8::7']),
        ('IP 192.0.2.1.443 > 10.0.0.2.51000:', ['192.0.2.1', '10.0.0.2']),
        ('fe80::1text 12345:db8::1 :::', []),
        ('::ffff:192.0.2.1', ['::ffff:192.0.2.1']),
        ('256.1.1.1 1.2.3 1.2.3.4.5 v1.2.3.4', []),
        ('version 1.2.3.4, pkg==1.2.3.4, Chrome/120.0.0.0', []),
        ('serial:AF:A2:8B:B9:33:AD:DA:AC', []),
        ('12:30:45 00:1A:2B:3C:4D:5E', []),
        ('rows[1::2] a[:, ::2] std::vector Face::add x :: Int', []),
    ],
)
def test_ip_addresses(text, expected):
    assert found('ip_address', text) == expected


@pytest.mark.parametrize(
    ('text', 'expected'),
    [
        ('ether 00:1a:2b:3c:4d:5e brd', ['00:1a:2b:3c:4d:5e']),
        ('MAC:00-1A-2B-3C-4D-5E.', ['00-1A-2B-3C-4D-5E']),
        ('001a.2b3c.4d5e', ['001a.2b3c.4d5e']),
        ('00:1a-2b:3c-4d:5e 2024.1130.1200', []),
        ('MD5:16:27:ac:a5:76:28:2d:36:63:1b:56:4d:eb:df:a6:48', []),
    ],
)
def test_mac_addresses(text, expected):
    assert found('mac_address', text) == expected


def test_stdnum_is_imported_only_when_a_number_needs_it():
    program = (
        'import sys; from handrail_detectors import personal_data;'
        "personal_data(only=['br_cpf'])('hello'); sys.exit('stdnum' in sys.modules)"
    )
    assert subprocess.run([sys.executable, '-c', program], timeout=60).returncode == 0
