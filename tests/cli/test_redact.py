import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail_cli import input_files
from handrail_cli.positions import locate
from handrail_cli.redact_options import Flags, Redaction
from handrail_detectors import redact_personal_data, redact_secrets
from tests.cli.conftest import complaint
from tests.fakes import fake

KEY = fake('github_token')
DEFAULTS = Redaction(Flags())
BEGIN = '-----BEGIN ' + 'PRIVATE KEY-----'
BLOCK = (
    f'{BEGIN}\n'
    + 'QUJDREVGR0hJSktMTU5PUFFSU1RVVldYWVowMTIzNDU2Nzg5YWJjZGVmZ2hpamts\n' * 3
    + BEGIN.replace('BEGIN', 'END')
)


@pytest.fixture(params=[1, 7, 2**18])
def any_chunks(request, monkeypatch):
    monkeypatch.setattr(input_files, '_CHUNK_BYTES', request.param)


@pytest.mark.usefixtures('any_chunks')
@pytest.mark.parametrize(
    'around',
    [b'', b'\xef\xbb\xbf', b'a\r\nb\rc\n', b'\xff\xfe\x80 ', b'\0\0\0\0 ', b'\x1b[31m', '한글😀'.encode(), b'\xed\x95'],
)
def test_every_other_byte_is_kept(handrail, around):
    clean = handrail('redact', stdin=around + b' text ' + around)
    assert (clean.exit_code, clean.stdout_bytes) == (0, around + b' text ' + around)
    result = handrail('redact', stdin=around + f'{KEY} and jo@example.com '.encode() + around)
    assert result.exit_code == 1
    assert result.stdout_bytes == around + b'[redacted:github_token] and [redacted:email] ' + around


def test_files_are_copied_in_order_and_scanned_apart(handrail, write):
    result = handrail('redact', write('a', 'jo@example.com'), '-', write('b', 'example.com'), stdin=' kim@')
    assert (result.exit_code, result.stdout) == (1, '[redacted:email] kim@example.com')


@pytest.mark.parametrize('flags', [(), ('--names', '--placeholder', '')])
def test_a_small_file_is_redacted_as_a_stream_is(handrail, write, flags):
    text = f'{{"card": 4111111111111111}}\nMy name is Jane Doe. {KEY}\n{BLOCK}\n\nid,password\n1,sunflower\n'
    whole, streamed = handrail('redact', *flags, write('log', text)), handrail('redact', *flags, stdin=text)
    assert (whole.exit_code, whole.stdout) == (1, streamed.stdout)


def test_its_own_output_is_clean(handrail):
    once = handrail('redact', stdin=f'password={KEY}\n{BLOCK}\n4111 1111 1111 1111').stdout
    again = handrail('redact', stdin=once)
    assert (again.exit_code, again.stdout) == (0, once)


@pytest.mark.usefixtures('any_chunks')
def test_findings_point_into_the_original_and_hold_no_value(handrail, write):
    text = f'jo@example.com {KEY}\r\n{BLOCK}\n이메일 kim@example.com'
    result = handrail('redact', '--findings', write('log', text))
    findings = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.exit_code == 1
    assert [text[each.pop('start') : each.pop('end')] for each in findings] == [
        'jo@example.com',
        KEY,
        BLOCK,
        'kim@example.com',
    ]
    assert findings == [
        {'file': 'log', 'kind': 'email', 'line': 1, 'column': 1},
        {'file': 'log', 'kind': 'github_token', 'line': 1, 'column': 16},
        {'file': 'log', 'kind': 'private_key', 'line': 2, 'column': 1},
        {'file': 'log', 'kind': 'email', 'line': 7, 'column': 5},
    ]


def test_no_findings(handrail):
    result = handrail('redact', '--findings', stdin='plain')
    assert (result.exit_code, result.stdout) == (0, '')


PIECES = [
    KEY,
    BLOCK,
    'jo@example.com',
    '4111 1111 1111 1111',
    'postgres://me:' + 'hunter22@db.example.com',
    'tel ',
    '한',
]


@given(st.lists(st.sampled_from([*PIECES, ' ', ' ', '\n']), max_size=12), st.integers(1, 90))
def test_findings_are_exactly_what_is_removed(pieces, size):
    text = expected = ''.join(pieces)
    for detector in (redact_secrets, redact_personal_data):
        expected = detector(expected).replacement or expected
    rebuilt = text
    batches = locate((text[start : start + size] for start in range(0, len(text), size)), DEFAULTS)
    for each in reversed([finding for batch in batches for finding in batch]):
        rebuilt = f'{rebuilt[: each.start]}[redacted:{each.kind}]{rebuilt[each.end :]}'
        lines = text[: each.start].split('\n')
        assert (each.line, each.column) == (len(lines), len(lines[-1]) + 1)
    assert rebuilt == expected


@pytest.mark.usefixtures('any_chunks')
@pytest.mark.parametrize('before', [b'', b'an earlier line in UTF-8\n' * 4])
@pytest.mark.parametrize('encoding', ['utf-16', 'utf-16-le', 'utf-16-be', 'utf-32', 'utf-32-be'])
def test_wide_text_never_passes(handrail, before, encoding):
    result = handrail('redact', stdin=before + f'키는 {KEY}'.encode(encoding))
    assert 'UTF-16' in complaint(result)
    assert KEY[4:12].encode() not in result.stdout_bytes.replace(b'\0', b'')


@pytest.mark.usefixtures('any_chunks')
@pytest.mark.parametrize(
    'text', ['josé@example.com', 'rené.roy@example.com', 'jo@café.fr', '4111\xa01111\xa01111\xa01111']
)
def test_a_legacy_encoding_never_hides_a_value(handrail, text):
    assert 'not UTF-8' in complaint(handrail('redact', '--findings', stdin=f'to {text} now'.encode('cp1252')))


@pytest.mark.usefixtures('any_chunks')
@pytest.mark.parametrize(
    'around', ['café noir'.encode('cp1252'), 'ação 배송 완료'.encode()[:-1], '비밀 배송 '.encode()[1:]]
)
def test_stray_bytes_that_hide_nothing_are_kept(handrail, around):
    assert handrail('redact', stdin=around * 9 + b' kim@example.com').stdout_bytes == around * 9 + b' [redacted:email]'


def test_a_compressed_log_never_passes(handrail):
    assert 'compressed' in complaint(handrail('redact', stdin=gzip.compress(KEY.encode())))


@pytest.mark.usefixtures('any_chunks')
@pytest.mark.parametrize('flags', [(), ('--addresses',)])
def test_json_stays_valid(handrail, flags):
    text = json.dumps({'card': 4111111111111111, 'body': json.dumps([-4111111111111111, KEY])}, indent=2)
    record = json.loads(handrail('redact', *flags, stdin=text).stdout)
    assert record['card'] == '[redacted:credit_card]'
    assert json.loads(record['body']) == ['-[redacted:credit_card]', '[redacted:github_token]']


@pytest.mark.usefixtures('any_chunks')
@pytest.mark.parametrize('text', ['아이디,비밀번호\r\nmina,sunflower\r\n', '■시크릿: sunflower', '카드 sunflower'])
def test_korean_in_another_encoding_is_refused_with_the_fix(handrail, text):
    result = handrail('redact', stdin=text.encode('cp949'))
    assert '--encoding cp949' in complaint(result)
    assert b'sunflower' not in result.stdout_bytes


@pytest.mark.usefixtures('any_chunks')
@pytest.mark.parametrize('encoding', ['cp949', 'utf-16', 'utf-16-be', 'utf-8-sig'])
def test_a_named_encoding_is_read_and_written(handrail, encoding):
    table = '아이디,비밀번호\r\nmina,{}\r\n'
    result = handrail('redact', '--encoding', encoding, stdin=table.format('sunflower').encode(encoding))
    assert (result.exit_code, result.stdout_bytes) == (1, table.format('[redacted:assigned_secret]').encode(encoding))


@pytest.mark.parametrize(
    ('flags', 'data', 'problem'),
    [
        (['--encoding', 'cp949'], '비밀번호: sunflower'.encode(), 'not CP949'),
        (['--encoding', 'cp1252'], KEY.encode('utf-16'), 'UTF-16'),
        (['--encoding', 'utf-16'], 'A\n'.encode('utf-16') + KEY.encode(), 'not UTF-16'),
        (['--encoding', 'base64'], b'a', 'must name an encoding'),
        (['--encoding', 'cp1252', '--placeholder', '가림'], KEY.encode(), '--placeholder'),
    ],
    ids=['wrong', 'wide', 'appended', 'no encoding', 'placeholder'],
)
def test_a_wrong_encoding_is_refused(handrail, flags, data, problem):
    assert problem in complaint(handrail('redact', *flags, stdin=data))
