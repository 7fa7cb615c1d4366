"""`redact` refuses a file that it would corrupt, or whose text it cannot see."""

import io
import pickle
import random
import sqlite3
import tarfile
from contextlib import closing
from email.message import EmailMessage

import pytest

from handrail_cli import input_files
from tests.cli.conftest import complaint


def database():
    with closing(sqlite3.connect(':memory:')) as connection:
        connection.execute("CREATE TABLE owners AS SELECT 'jo@example.com' AS email")
        return connection.serialize()


def archive():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode='w') as tar:
        tar.addfile(tarfile.TarInfo('notes'))
    return packed.getvalue()


@pytest.mark.parametrize(
    'content',
    [database(), archive(), pickle.dumps(['jo@example.com', 1]), random.Random(1).randbytes(4000), b'{\\rtf1 a}'],
    ids=['sqlite', 'tar', 'pickle', 'noise', 'rtf'],
)
def test_a_binary_file_is_refused(handrail, write, content):
    result = handrail('redact', write('file', content))
    assert 'Extract the text first' in complaint(result)
    assert not result.stdout_bytes


@pytest.mark.parametrize('chunk', [7, 2**18])
@pytest.mark.parametrize(
    ('sender', 'transfer', 'is_refused'),
    [('Jo', 'base64', True), ('Jo', 'quoted-printable', True), ('박서윤', '8bit', True), ('Jo', '8bit', False)],
)
def test_mail_is_read_only_if_it_is_plain(handrail, write, monkeypatch, chunk, sender, transfer, is_refused):
    monkeypatch.setattr(input_files, '_CHUNK_BYTES', chunk)
    mail = EmailMessage()
    mail['From'] = f'{sender} <jo@example.com>'
    mail.set_content('카드 4242 4242 4242 4242', cte=transfer)
    result = handrail('redact', write('a.eml', mail.as_bytes()))
    if is_refused:
        assert 'Decode the message first' in complaint(result)
    else:
        assert '카드 [redacted:credit_card]' in result.stdout
