import base64
import codecs

import pytest

from handrail.adapter import AttachedFile, PartFormat, TextRuns, with_text_files
from handrail.values.undecoded import UNDECODED

FORMAT = with_text_files(PartFormat(lambda part: part if isinstance(part, str) else None, lambda part, text: text))


def encoded(text):
    return base64.b64encode(text.encode()).decode()


BLOCKS = {
    'responses': lambda text: {'type': 'input_file', 'file_data': f'data:text/csv;base64,{encoded(text)}'},
    'by name': lambda text: {'type': 'input_file', 'filename': 'a.json', 'file_data': encoded(text)},
    'chat': lambda text: {'type': 'file', 'file': {'file_data': f'data:text/plain;base64,{encoded(text)}'}},
    'messages': lambda text: {'type': 'document', 'source': {'type': 'text', 'data': text}},
    'langchain': lambda text: {'type': 'file', 'mime_type': 'text/csv', 'base64': encoded(text)},
    'langchain text': lambda text: {'type': 'text-plain', 'mime_type': 'text/plain', 'text': text},
}


@pytest.mark.parametrize('block', BLOCKS.values(), ids=BLOCKS)
def test_a_text_file_is_a_text_of_its_own_and_keeps_its_form(block):
    runs = TextRuns(['Read this.', block('이름: secret'), 'Thanks.'], FORMAT)
    changed = [text.replace('secret', '***') for text in runs.texts]
    assert len(changed) == 3 and runs.rebuild(changed) == ['Read this.', block('이름: ***'), 'Thanks.']


@pytest.mark.parametrize('fields', [{'file_data': 'data:application/pdf;base64,AAAA'}, {'file_id': 'file_1'}], ids=str)
def test_any_other_file_is_not_read(fields):
    assert TextRuns([{'type': 'input_file', 'filename': 'a.txt', **fields}], FORMAT).texts == []


@pytest.mark.parametrize(
    ('bom', 'encoding', 'media_type'),
    [
        (b'', 'utf-8', 'text/csv'),
        (codecs.BOM_UTF8, 'utf-8', 'text/csv; charset=cp949'),
        (codecs.BOM_UTF16_LE, 'utf-16-le', 'text/csv; charset=utf-8'),
        (codecs.BOM_UTF16_BE, 'utf-16-be', 'text/csv; charset=utf-16'),
        (codecs.BOM_UTF32_LE, 'utf-32-le', 'text/csv'),
        (b'', 'utf-16-le', 'text/csv;charset=UTF-16LE'),
        (b'', 'cp949', 'text/csv; charset=windows-949'),
        (b'', 'euc-kr', 'text/csv; header=present; Charset="EUC-KR"'),
    ],
)
def test_a_file_is_read_and_written_as_it_declares(bom, encoding, media_type):
    file = AttachedFile(bom + '이름\r\n'.encode(encoding), media_type)
    assert (file.read(), file.data_for('성명\r\n')) == ('이름\r\n', bom + '성명\r\n'.encode(encoding))


@pytest.mark.parametrize(
    ('data', 'media_type'),
    [
        ('이름'.encode('cp949'), 'text/csv'),
        ('name'.encode('utf-16-le'), 'text/csv'),
        ('name'.encode('utf-16')[:-1], 'text/csv'),
        ('이름'.encode(), 'text/csv; charset=ascii'),
        (b'name', 'text/csv; charset=unheard-of'),
        (b'name', 'text/csv; charset=base64'),
    ],
)
def test_bytes_that_do_not_decode_are_not_guessed_at_and_can_be_replaced(data, media_type):
    file = AttachedFile(data, media_type)
    assert file.read() == UNDECODED and b'x' in file.data_for('x')


def test_a_character_that_the_encoding_lacks_is_escaped():
    assert AttachedFile(b'', 'text/csv; charset=ascii').data_for('█') == rb'\u2588'
