"""Text files in a prompt, as people save them and as browsers label them."""

import base64
import re

import pytest

from handrail import InputGuardrail, OutputGuardrail, Policy
from handrail.values.undecoded import CANNOT_DECODE
from handrail_detectors import Pseudonymize, redact_personal_data, redact_secrets
from tests.conformance.drivers import File
from tests.conformance.support import MARKER, Spy, assert_refused, two_turns
from tests.conformance.variants import once_per_sdk

pytestmark = once_per_sdk

TABLE = f'환자명,생년월일,email\r\n박지훈,1985-07-21,{MARKER}\r\n'
MASKED = '환자명,생년월일,email\r\n<person_name>,<date_of_birth>,<email>\r\n'
UNDECLARED = File(TABLE.encode('cp949'))
READERS = {
    'stand-ins': lambda: Policy(Pseudonymize()),
    'redactor': lambda: Policy(InputGuardrail(redact_personal_data)),
    'judge of history': lambda: Policy(InputGuardrail(Spy(), judge_history=True)),
}


def files_sent(request):
    return [base64.b64decode(content) for content in re.findall(rb';base64,([\w+/=]+)', request.raw)]


@pytest.mark.parametrize(
    ('encoding', 'media_type'),
    [
        ('utf-8-sig', 'text/csv'),
        ('utf-16', 'text/csv'),
        ('cp949', 'text/csv;charset=cp949'),
        ('utf-8', 'application/csv'),
        ('utf-8', 'application/vnd.ms-excel'),
    ],
)
async def test_a_file_is_masked_in_the_encoding_that_it_declares(driver, provider, encoding, media_type):
    if driver.name == 'pydantic_ai' and 'charset' in media_type:
        pytest.skip('Its OpenAI models refuse such a file, with no policy too.')
    provider.play(['Done.'])
    await driver.run(driver.agent(Policy(Pseudonymize())), ['Read this.', File(TABLE.encode(encoding), media_type)])
    [sent] = files_sent(provider.last)
    assert re.sub(r'standin-(\w+)-[a-z]{16}(@masked\.example)?', r'<\1>', sent.decode(encoding)) == MASKED


@pytest.mark.parametrize('media_type', ['text/csv', 'application/vnd.ms-excel'])
@pytest.mark.parametrize('reader', READERS)
async def test_a_file_that_does_not_decode_is_refused_with_the_cause(driver, provider, reader, media_type):
    prompt = ['Read this.', File(UNDECLARED.data, media_type)]
    first, _ = await two_turns(driver, driver.agent(READERS[reader]()), [], prompt)
    assert_refused(driver, first, CANNOT_DECODE)
    assert UNDECLARED.data not in files_sent(provider.last)


@pytest.mark.parametrize(
    'guardrail', [OutputGuardrail(redact_secrets), InputGuardrail(redact_secrets, shadow=True)], ids=['none', 'shadow']
)
async def test_a_file_that_no_guard_is_enforced_on_need_not_decode(driver, provider, guardrail):
    await two_turns(driver, driver.agent(Policy(guardrail)), ['Done.'], ['Read this.', UNDECLARED])
    assert files_sent(provider.last) == [UNDECLARED.data]


@pytest.mark.parametrize('reader', READERS)
async def test_an_earlier_file_that_does_not_decode_is_left_out_and_the_run_goes_on(driver, provider, reader):
    provider.play(['Done.', 'Fine.'])
    first = await driver.run(driver.agent(Policy()), ['Read this.', UNDECLARED])
    second = await driver.run(driver.agent(READERS[reader]()), 'And now?', after=first)
    assert second.output == 'Fine.' and UNDECLARED.data not in files_sent(provider.last)


async def test_a_workbook_passes_as_an_attachment(driver, provider):
    workbook = File(b'\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1' + bytes(range(256)), 'application/vnd.ms-excel')
    provider.play(['Done.'])
    await driver.run(driver.agent(Policy(Pseudonymize())), ['Read this.', workbook])
    assert files_sent(provider.last) == [workbook.data]
