"""Types whose validation converts a value, which must happen once whatever the guards replace beside it."""

import datetime
import json
from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, EmailStr, Field, SecretStr, Strict
from typing_extensions import TypedDict

from handrail import GuardrailResult, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import Pseudonymize, redact_personal_data
from tests.conformance.support import CLEANED, MARKER, TAINTED, Spy, stand_in_from
from tests.conformance.variants import not_on_messages, sparingly
from tests.provider import Call, Reply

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


@not_on_messages  # It gives arguments as an object, in which an SDK may refuse a strict date.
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


@sparingly
@each_kind
async def test_objects_as_parameters(driver, kind):
    received = []

    def pay(first: kind | None, others: list[kind]):
        received.extend(map(facts, [first, *others]))
        return 'Paid.'

    await call(driver, ToolGuardrail(redact_personal_data), pay, {'first': WRITTEN, 'others': [WRITTEN]})
    assert received == [(CLEANED, *CONVERTED)] * 2


@sparingly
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


@sparingly
@pytest.mark.parametrize('address', [str, Annotated[str, Field(pattern='@example')]], ids=['any', 'real only'])
async def test_a_revealed_parameter_beside_a_replaced_one(driver, provider, leaks, address):
    received = []

    def pay(to: address, cents: Cents, note: str):
        received.append((to, cents, note))
        return 'Paid.'

    def model(request):
        return 'Done.' if request.tool_results else Call('pay', {'to': stand_in_from(request), 'cents': 5, 'note': 'a'})

    def renames(call):
        return GuardrailResult.replace({**call.args, 'note': 'b'})

    provider.play(model)
    policy = Policy(Pseudonymize(reveal_to=['pay']), ToolGuardrail(renames))
    outcome = await driver.run(driver.agent(policy, tools=[pay]), MARKER)
    assert (received, leaks.find(outcome)) == ([(MARKER, 500, 'b')], {})


@sparingly
async def test_a_field_of_an_object_that_no_longer_fits_blocks(driver, provider):
    class Letter(BaseModel):
        recipient: EmailStr

    def post(letter: Letter, urgent: bool):
        raise AssertionError('The tool ran.')

    await call(driver, ToolGuardrail(redact_personal_data), post, {'letter': {'recipient': MARKER}, 'urgent': True})
    assert 'letter' in provider.last.tool_results[0]


@sparingly
async def test_a_guard_can_supply_a_secret(driver, provider):
    received = []

    def log_in(key: SecretStr):
        received.append(key.get_secret_value())
        return 'In.'

    guard = Spy(GuardrailResult.replace({'key': SecretStr('opensesame')}))
    await call(driver, ToolGuardrail(guard), log_in, {'key': 'dummy'})
    assert (received, 'opensesame' in provider.last) == (['opensesame'], False)


@sparingly
@each_kind
async def test_an_answer(driver, provider, leaks, kind):
    class Receipt(BaseModel):
        payment: kind

    provider.play([Reply(data={'payment': WRITTEN})])
    outcome = await driver.run(driver.agent(Policy(OutputGuardrail(redact_personal_data)), output_type=Receipt), 'Hi')
    assert (facts(outcome.output.payment), leaks.find(outcome)) == ((CLEANED, *CONVERTED), {})


@sparingly
async def test_history_has_a_redacted_answer_in_the_form_that_the_model_wrote(driver, provider):
    provider.play([Reply(data=WRITTEN)] * 2)
    agent = driver.agent(Policy(OutputGuardrail(redact_personal_data)), output_type=Payment)
    await driver.run(agent, 'Again.', after=await driver.run(agent, 'Hi'))
    answers = [args for _, args in provider.last.tool_calls] + [json.loads(text) for text in provider.last.model_texts]
    assert answers == [{**WRITTEN, 'note': CLEANED}]


@sparingly
async def test_an_answer_that_a_guard_edits_in_place(driver, provider, leaks):
    def edits(payment):
        payment.note = CLEANED
        return GuardrailResult.replace(payment)

    provider.play([Reply(data=WRITTEN)])
    outcome = await driver.run(driver.agent(Policy(OutputGuardrail(edits)), output_type=Payment), 'Hi')
    assert (facts(outcome.output), leaks.find(outcome)) == ((CLEANED, *CONVERTED), {})


@sparingly
async def test_an_answer_with_a_choice_of_aliases(driver, provider, leaks):
    class Note(BaseModel):
        text: str = Field(validation_alias=AliasChoices('body', 'message'))

    provider.play([Reply(data={'message': TAINTED})])
    outcome = await driver.run(driver.agent(Policy(OutputGuardrail(redact_personal_data)), output_type=Note), 'Hi')
    assert (outcome.output.text, leaks.find(outcome)) == (CLEANED, {})
