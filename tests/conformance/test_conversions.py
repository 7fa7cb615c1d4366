"""Types whose validation converts a value, which must happen once whatever the guards replace beside it."""

import datetime
from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, BeforeValidator, EmailStr, Field, SecretStr, Strict
from typing_extensions import TypedDict

from handrail import GuardrailResult, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import Pseudonymize, redact_personal_data
from tests.conformance.support import CLEANED, MARKER, TAINTED, Spy, stand_in_from
from tests.conformance.variants import sparingly
from tests.provider import Call, Reply

pytestmark = sparingly

Cents = Annotated[int, Field(le=100), AfterValidator(lambda euros: euros * 100)]
Tags = Annotated[list[str], BeforeValidator(str.split)]
WRITTEN = {'note': TAINTED, 'cents': 5, 'tags': 'a b', 'key': 'opensesame'}
CONVERTED = (500, ['a', 'b'], 'opensesame')


class Payment(BaseModel):
    note: str
    cents: Cents
    tags: Tags
    key: SecretStr


@dataclass
class PaymentRecord:
    note: str
    cents: Cents
    tags: Tags
    key: SecretStr


class PaymentDict(TypedDict):
    note: str
    cents: Cents
    tags: Tags
    key: SecretStr


each_kind = pytest.mark.parametrize('kind', [Payment, PaymentRecord, PaymentDict])


def facts(payment):
    fields = payment if isinstance(payment, dict) else vars(payment)
    return fields['note'], fields['cents'], fields['tags'], fields['key'].get_secret_value()


async def call(driver, guardrail, tool, args):
    driver.provider.play([Call(tool.__name__, args), 'Done.'])
    await driver.run(driver.agent(Policy(guardrail), tools=[tool]), 'Hi')


def edits_in_place(call):
    call.args['note'] = CLEANED
    return GuardrailResult.replace(call.args)


@pytest.mark.parametrize('guard', [redact_personal_data, edits_in_place], ids=['redactor', 'in place'])
async def test_parameters(driver, guard):
    received = []

    def pay(
        note: Annotated[str, Field(alias='memo')],
        cents: Annotated[Cents, Field(alias='euros')],
        tags: Tags,
        key: SecretStr,
        day: Annotated[datetime.date, Strict()],
        fee: Cents = 7,
    ):
        received.append((note, cents, tags, key.get_secret_value(), day.year, fee))
        return 'Paid.'

    written = {'memo': TAINTED, 'euros': 5, 'tags': 'a b', 'key': 'opensesame', 'day': '2020-01-02'}
    await call(driver, ToolGuardrail(guard), pay, written)
    assert received == [(CLEANED, *CONVERTED, 2020, 7)]


@each_kind
async def test_objects_as_parameters(driver, kind):
    received = []

    def pay(first: kind | None, others: list[kind]):
        received.extend(map(facts, [first, *others]))
        return 'Paid.'

    await call(driver, ToolGuardrail(redact_personal_data), pay, {'first': WRITTEN, 'others': [WRITTEN]})
    assert received == [(CLEANED, *CONVERTED)] * 2


@each_kind
async def test_an_object_with_a_revealed_field(driver, provider, kind):
    received = []

    def pay(payment: kind, urgent: bool):
        received.append(facts(payment))
        return 'Paid.'

    def model(request):
        args = {'payment': {**WRITTEN, 'note': stand_in_from(request)}, 'urgent': True}
        return 'Done.' if request.tool_results else Call('pay', args)

    provider.play(model)
    await driver.run(driver.agent(Policy(Pseudonymize(reveal_to=['pay'])), tools=[pay]), MARKER)
    assert received == [(MARKER, *CONVERTED)]


async def test_a_field_of_an_object_that_no_longer_fits_blocks(driver, provider):
    class Letter(BaseModel):
        recipient: EmailStr

    def post(letter: Letter, urgent: bool):
        raise AssertionError('The tool ran.')

    await call(driver, ToolGuardrail(redact_personal_data), post, {'letter': {'recipient': MARKER}, 'urgent': True})
    assert 'letter' in provider.last.tool_results[0]


async def test_a_guard_can_supply_a_secret(driver, provider):
    received = []

    def log_in(key: SecretStr):
        received.append(key.get_secret_value())
        return 'In.'

    guard = Spy(GuardrailResult.replace({'key': SecretStr('opensesame')}))
    await call(driver, ToolGuardrail(guard), log_in, {'key': 'dummy'})
    assert (received, 'opensesame' in provider.last) == (['opensesame'], False)


@each_kind
async def test_an_answer(driver, provider, leaks, kind):
    class Receipt(BaseModel):
        payment: kind

    provider.play([Reply(data={'payment': WRITTEN})])
    outcome = await driver.run(driver.agent(Policy(OutputGuardrail(redact_personal_data)), output_type=Receipt), 'Hi')
    assert (facts(outcome.output.payment), leaks.find(outcome)) == ((CLEANED, *CONVERTED), {})
