"""Arguments, results and answers whose Python form is not their JSON."""

import dataclasses
import datetime
import enum
import pathlib
import subprocess
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict, EmailStr, Field, ValidationError, computed_field

from handrail import GuardrailResult, OutputBlocked, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import Pseudonymize, redact_personal_data
from tests.conformance.support import (
    LOOKUP,
    MARKER,
    REDACTED,
    TAINTED,
    Spy,
    Ticket,
    assert_raised,
    stand_in_from,
    two_turns,
)
from tests.conformance.variants import once_per_sdk
from tests.provider import Call, Reply


class Level(enum.Enum):
    HIGH = 'high'


class Meeting(BaseModel):
    note: str = Field(alias='noteText')
    day: datetime.date
    level: Level
    minutes: Annotated[int, AfterValidator(lambda hours: hours * 60)]


MEETING = {'noteText': TAINTED, 'day': '2030-01-02', 'level': 'high', 'minutes': 2}
CLEANED_MEETING = Meeting(**{**MEETING, 'noteText': f'Write to {REDACTED} today.'})


class Excluded(BaseModel):
    owner: str = Field(MARKER, exclude=True)


class Computed(BaseModel):
    @computed_field
    def owner(self) -> str:
        return MARKER


class Extra(BaseModel):
    model_config = ConfigDict(extra='allow')


@dataclasses.dataclass
class Printed:
    def __str__(self):
        return TAINTED


class Row:
    def __repr__(self):
        return TAINTED


class QueryError(Exception):
    def __init__(self, rows):
        super().__init__('The query failed.')
        self.rows = rows


def validation_error():
    try:
        Ticket(summary='Late.', priority=MARKER)
    except ValidationError as error:
        return error


RESULTS = {
    'bytes': lambda: TAINTED.encode(),
    'set': lambda: {TAINTED},
    'path': lambda: pathlib.PurePosixPath('/mail', MARKER),
    'generator': lambda: (text for text in [TAINTED]),
    'dict view': lambda: {'owner': TAINTED}.values(),
    'excluded field': Excluded,
    'computed field': Computed,
    'extra field': lambda: Extra(owner=MARKER),
    'own str': Printed,
    'own repr': lambda: [Row()],
    'returned exception': lambda: [ValueError(TAINTED)],
}
ERRORS = {
    'validation': validation_error,
    'group': lambda: ExceptionGroup('Two queries failed.', [ValueError(TAINTED)]),
    'attribute': lambda: QueryError([TAINTED]),
    'process': lambda: subprocess.CalledProcessError(1, ['mail'], output=TAINTED.encode()),
    'file name': lambda: FileNotFoundError(2, 'No such file', MARKER),
}


async def test_a_redacted_argument_leaves_the_others_as_they_were(driver, provider):
    received = []

    def book(room: int, meeting: Meeting):
        received.append(meeting)
        return 'Booked.'

    provider.play([Call('book', {'room': 1, 'meeting': MEETING}), 'Done.'])
    await driver.run(driver.agent(Policy(ToolGuardrail(redact_personal_data)), tools=[book]), 'Hi')
    assert received == [CLEANED_MEETING]


async def test_a_parameter_may_be_named_keys(driver, provider):
    received = []

    def press(keys: list[str]):
        received.extend(keys)
        return 'Pressed.'

    provider.play([Call('press', {'keys': [MARKER]}), 'Done.'])
    await driver.run(driver.agent(Policy(ToolGuardrail(redact_personal_data)), tools=[press]), 'Hi')
    assert received == [REDACTED]


async def test_a_revealed_argument_leaves_the_others_as_they_were(driver, provider):
    received = []

    def book(room: int, meeting: Meeting):
        received.append(meeting)
        return 'Booked.'

    def model(request):
        meeting = {**MEETING, 'noteText': stand_in_from(request)}
        return 'Done.' if request.tool_results else Call('book', {'room': 1, 'meeting': meeting})

    provider.play(model)
    await driver.run(driver.agent(Policy(Pseudonymize(reveal_to=['book'])), tools=[book]), MARKER)
    assert received == [Meeting(**{**MEETING, 'noteText': MARKER})]


async def test_a_tool_whose_only_parameter_is_a_model(driver, provider):
    """An SDK may offer the model's fields as the tool's own."""
    received, guard = [], Spy()

    def open_ticket(ticket: Ticket):
        received.append(ticket)
        return 'Opened.'

    def model(request):
        fields = {'summary': MARKER, 'priority': 1}
        args = {'ticket': fields} if b'"ticket":' in request.raw else fields
        return 'Done.' if request.tool_results else Call('open_ticket', args)

    provider.play(model)
    await driver.run(driver.agent(Policy(ToolGuardrail([redact_personal_data, guard])), tools=[open_ticket]), 'Hi')
    assert received == [Ticket(summary=REDACTED, priority=1)]
    assert [call.args for call in guard.seen] == [{'ticket': received[0]}]


async def test_a_redacted_answer_leaves_the_other_fields_as_they_were(driver, provider):
    provider.play([Reply(data=MEETING)])
    agent = driver.agent(Policy(OutputGuardrail(redact_personal_data)), output_type=Meeting)
    assert (await driver.run(agent, 'Hi')).output == CLEANED_MEETING


async def test_a_placeholder_that_the_output_type_refuses_blocks(driver, provider, leaks):
    class Contact(BaseModel):
        address: EmailStr

    provider.play([Reply(data={'address': MARKER})])
    agent = driver.agent(Policy(OutputGuardrail(redact_personal_data)), output_type=Contact)
    outcome = await driver.attempt(agent, 'Hi')
    assert_raised(outcome, OutputBlocked)
    assert 'address' in str(outcome.error)
    assert leaks.find(outcome) == {}


async def test_a_guard_may_edit_a_value_in_place_and_return_it(driver, provider, tools, leaks):
    def edits_call(call):
        call.args['order'] = 8
        return GuardrailResult.replace(call.args)

    def edits_answer(ticket):
        ticket.summary = 'Fine.'
        return GuardrailResult.replace(ticket)

    provider.play([LOOKUP, Reply(data={'summary': TAINTED, 'priority': 1})])
    policy = Policy(ToolGuardrail(edits_call), OutputGuardrail(edits_answer))
    outcome = await driver.run(driver.agent(policy, tools=tools.all, output_type=Ticket), 'Hi')
    assert (tools.calls, provider.last.tool_calls) == ([('lookup', {'order': 8})], [('lookup', {'order': 7})])
    assert (outcome.output.summary, leaks.find(outcome)) == ('Fine.', {})


@once_per_sdk
@pytest.mark.parametrize('kind', RESULTS)
async def test_a_result_is_redacted_in_whatever_form_the_model_gets_it(driver, provider, tools, leaks, kind):
    tools.results = [RESULTS[kind]()]
    provider.play([LOOKUP, 'Done.'])
    agent = driver.agent(Policy(ToolGuardrail(result_guard=redact_personal_data)), tools=tools.all)
    outcome = await driver.attempt(agent, 'Hi')
    assert tools.calls
    assert leaks.find(outcome).keys().isdisjoint({'requests', 'sdk spans', 'guardrail spans', 'state', 'logs'})


@once_per_sdk
@pytest.mark.parametrize('kind', ERRORS)
async def test_an_error_is_cleaned_wherever_it_holds_the_value(driver, tools, leaks, kind):
    tools.results = [ERRORS[kind]()]
    agent = driver.agent(Policy(ToolGuardrail(result_guard=redact_personal_data)), tools=tools.all)
    assert leaks.find(*await two_turns(driver, agent, [LOOKUP, 'Done.'])) == {}
