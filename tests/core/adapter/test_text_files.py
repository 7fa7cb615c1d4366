import base64

import pytest

from handrail.adapter import PartFormat, TextRuns, with_text_files

FORMAT = with_text_files(PartFormat(lambda part: part if isinstance(part, str) else None, lambda part, text: text))


def encoded(text):
    return base64.b64encode(text.encode('cp949')).decode()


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
