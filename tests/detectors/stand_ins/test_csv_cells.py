"""A value with a comma stays one cell of CSV, and prose gains no quotes."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import OutputGuardrail, Policy
from handrail_detectors import Pseudonymize, redact_secrets

ADDRESS = '12 Elm Street, Austin, TX 78701'
POLICY = Policy(Pseudonymize(fields={'nickname': ['nick']}), OutputGuardrail(redact_secrets))
STAND_INS = POLICY.mask_sync({'address': ADDRESS, 'nick': 'Big "Al"', 'email': 'al@example.com'}, conversation_id='c')

TEXTS = [  # With @ where the address is written as it is, and & where it gains quotes.
    'address,slot\n&,09:00',
    '\n"Full name",Address (home)\r\nAl,&\r\n"Li, Bo",&\r\n',
    '이름,주소\n박지훈,&\n',
    ',No.,price ($),Address\n0,1,5,&',
    'name,address\nAl,"@"\nBo,"c/o Al, @"\n',
    'note,address\n"one\n@,@\ntwo",x\nthree,&',
    'Here it is:\n```csv\nname, address\nAl,&\n```\n@,@\nShe wrote "@".',
    '```CSV\n&,09:00\n\n&,10:00\n```',
    'name,address\nAl,&\n\nSo,@',
    'name,address\nAl,&\n@, as you asked',
    'name,street,city,state\nAl,@',
    '```csv\nname,street,city,state\nAl,@\n```',
    '```text\nname,address\nAl,@\n```',
    'name,address\nAl,near @',
    '@',
    '@,09:00',
    'Address\n@',
    'Hi Al,\n@,\nis on file.',
    'Sure, Al\n@,right?',
    'Yes,it is here:\n@,Texas',
    'Found these.\nname,address\nAl,@',
]


def restored(text):
    return POLICY.restore_sync(text, conversation_id='c')


def streamed(text, size):
    async def chunks():
        for start in range(0, len(text), size):
            yield text[start : start + size]

    async def read():
        return ''.join([piece async for piece in POLICY.stream(chunks(), conversation_id='c')])

    return asyncio.run(read())


@pytest.mark.parametrize('text', TEXTS)
def test_only_a_whole_cell_of_a_table_gains_quotes(text):
    written = text.replace('&', '@').replace('@', STAND_INS['address'])
    expected = text.replace('&', '"@"').replace('@', ADDRESS)
    assert restored(written) == streamed(written, 1) == streamed(written, 50) == expected


def test_a_quote_is_doubled_and_a_plain_value_is_left_bare():
    text = 'a,b,c\n{nick},"{nick}",{email}'.format(**STAND_INS)
    assert restored(text) == 'a,b,c\n"Big ""Al""","Big ""Al""",al@example.com'


PIECES = [*STAND_INS.values(), 'a,b\n', '```csv\n', '```', '\n', '\r\n', ',', ',', '"', ' ', '1']


@given(st.lists(st.sampled_from(PIECES), max_size=14).map(''.join), st.integers(1, 60))
def test_a_stream_is_restored_as_the_whole_text_is(text, size):
    assert streamed(f'a,b\n{text}', size) == restored(f'a,b\n{text}')
