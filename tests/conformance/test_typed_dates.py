"""A birth date as people type it, in a parameter or a field that wants a date."""

import datetime
import re

import pytest
from pydantic import BaseModel

from handrail import OutputBlocked, OutputGuardrail, Policy
from handrail_detectors import Pseudonymize, redact_secrets
from tests.conformance.support import assert_raised
from tests.conformance.test_stand_ins import CALLERS_OWN
from tests.conformance.variants import every_mode, plain_and_streamed, sparingly
from tests.provider import Call, Reply

CLEAR = ['1986-04-12', 'April 12, 1986', '1986년 4월 12일', '19860412', '860412']
UNCLEAR = ['04/12/1986', '04121986', 'April 12']
ANY_SPELLING = re.compile('|'.join(map(re.escape, CLEAR + UNCLEAR)))


class Patient(BaseModel):
    born: datetime.date | None
    as_typed: str


def stand_in(request):
    return re.search(r'standin-\w+-[a-z]{16}', request.user_texts[0])[0]


async def call(driver, tool, arguments, prompt, **options):
    driver.provider.play(lambda r: 'Done.' if r.tool_results else Call(tool.__name__, arguments(stand_in(r))))
    agent = driver.agent(Policy(Pseudonymize(reveal_to=[tool.__name__], **options)), tools=[tool])
    await driver.run(agent, prompt, conversation_id='chat-1')
    assert not any(ANY_SPELLING.search(text) for text in driver.provider.last.tool_results)
    return driver.provider.last.tool_results[0]


@sparingly
@pytest.mark.parametrize('typed', CLEAR)
async def test_a_date_parameter_gets_the_date_and_a_string_the_spelling(driver, typed):
    received = []

    def find(patients: list[Patient], note: str):
        received.extend(Patient.model_validate(patient) for patient in patients)
        return f'Nothing for {received[0].born}.'

    await call(driver, find, lambda dob: {'patients': [{'born': dob, 'as_typed': dob}], 'note': ''}, f'DOB {typed}')
    assert received == [Patient(born=datetime.date(1986, 4, 12), as_typed=typed)]


@sparingly
@pytest.mark.parametrize('typed', UNCLEAR)
async def test_a_date_with_no_one_reading_is_to_be_asked_for(driver, typed):
    def find(dob: datetime.date):
        raise AssertionError

    told = await call(driver, find, lambda dob: {'dob': dob}, f'DOB {typed}')
    assert "'dob' takes a date" in told and 'Ask the user for the date of birth as YYYY-MM-DD.' in told


@sparingly
async def test_a_string_parameter_takes_a_date_with_two_readings(driver):
    received = []

    def find(dob: str):
        received.append(dob)
        return 'Found.'

    await call(driver, find, lambda dob: {'dob': dob}, 'DOB 04/12/1986')
    assert received == ['04/12/1986']


@sparingly
@pytest.mark.parametrize(('label', 'days'), [('DOB', ['1986-04-12']), ('visit:', [])])
async def test_digits_are_never_a_timestamp(driver, label, days):
    received = []

    def find(at: datetime.datetime):
        received.append(str(at)[:10])
        return 'Found.'

    told = await call(driver, find, lambda at: {'at': at}, f'{label} 19860412', fields={'visit': ['visit']})
    assert received == days and (days or 'Ask the user for the date as YYYY-MM-DD.' in told)


class Intake(BaseModel):
    born: datetime.datetime
    as_typed: str


def fills_in(request):
    return Reply(data={'born': stand_in(request), 'as_typed': stand_in(request)})


@pytest.mark.filterwarnings('ignore:Pydantic serializer warnings')  # A span gets the stand-in in the date's place.
@every_mode
@pytest.mark.parametrize(('typed', 'guards'), [('April 12, 1986', []), ('19860412', [redact_secrets])])
async def test_a_date_field_gets_the_date_and_history_a_stand_in(driver, provider, leaks, typed, guards):
    provider.play(fills_in)
    agent = driver.agent(Policy(Pseudonymize(), *map(OutputGuardrail, guards)), output_type=Intake)
    first = await driver.run(agent, f'DOB {typed}', conversation_id='chat-1')
    second = await driver.run(agent, 'Again.', after=first, conversation_id='chat-1')
    assert first.output == second.output == Intake(born=datetime.datetime(1986, 4, 12), as_typed=typed)
    assert leaks.find(first, second, pattern=ANY_SPELLING).keys() <= CALLERS_OWN


@plain_and_streamed
@pytest.mark.parametrize('typed', UNCLEAR)
async def test_an_answer_whose_date_has_no_one_reading_is_blocked_with_the_cause(driver, provider, typed):
    provider.play(fills_in)
    outcome = await driver.attempt(driver.agent(Policy(Pseudonymize()), output_type=Intake), f'DOB {typed}')
    assert_raised(outcome, OutputBlocked)
    assert "'born' takes a date" in str(outcome.error) and typed not in str(outcome.error)
