"""Types whose validation converts a value, which must happen once whatever the guards replace beside it."""

import datetime
import json
from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, EmailStr, Field, SecretStr, Strict
from pydantic_ai import NativeOutput, PromptedOutput
from typing_extensions import TypedDict

from handrail import GuardrailResult, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import Pseudonymize, redact_personal_data
from handrail_pydantic_ai import Guardrails
from tests.conformance.support import MARKER, Spy, Ticket
from tests.provider import Call, Reply
from tests.pydantic_ai_adapter.rig import CLEANED, TAINTED, collect

Cents = Annotated[int, Field(le=100), AfterValidator(lambda euros: euros * 100)]
Tags = Annotated[list[str], BeforeValidator(str.split)]
WRITTEN = {'note': TAINTED, 'cents': 5, 'tags': 'a b', 'key': 'opensesame'}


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


def facts(payment):
    fields = payment if isinstance(payment, dict) else vars(payment)
    return fields['note'], fields['cents'], fields['tags'], fields['key'].get_secret_value()


def expected(note=CLEANED):
    return note, 500, ['a', 'b'], 'opensesame'


async def call(rig, guardrail, tool, args):
    await rig.agent(guardrail, script=[Call(tool.__name__, args), 'Done.'], tools=[tool]).run('Hi')


def edits_in_place(call):
    call.args['note'] = CLEANED
    return GuardrailResult.replace(call.args)


@pytest.mark.parametrize('guard', [redact_personal_data, edits_in_place])
async def test_parameters(rig, guard):
    got = []

    def pay(
        note: Annotated[str, Field(alias='memo')],
        cents: Annotated[Cents, Field(alias='euros')],
        tags: Tags,
        key: SecretStr,
        day: Annotated[datetime.date, Strict()],
        fee: Cents = 7,
    ):
        got.append((*facts({'note': note, 'cents': cents, 'tags': tags, 'key': key}), day.year, fee))

    written = {'memo': TAINTED, 'euros': 5, 'tags': 'a b', 'key': 'opensesame', 'day': '2020-01-02'}
    await call(rig, ToolGuardrail(guard), pay, written)
    assert got == [(*expected(), 2020, 7)]


@pytest.mark.parametrize('kind', [Payment, PaymentRecord, PaymentDict])
async def test_objects_as_parameters(rig, kind):
    got = []

    def sole(payment: kind):
        got.append(facts(payment))

    def optional(payment: kind | None):
        got.append(facts(payment))

    def listed(payments: list[kind], urgent: bool):
        got.append(facts(*payments))

    guardrail = ToolGuardrail(redact_personal_data)
    await call(rig, guardrail, sole, WRITTEN)
    await call(rig, guardrail, optional, {'payment': WRITTEN})
    await call(rig, guardrail, listed, {'payments': [WRITTEN], 'urgent': True})
    assert got == [expected()] * 3


async def test_a_field_of_an_object_that_no_longer_fits_blocks(rig):
    class Letter(BaseModel):
        to: EmailStr

    def post(letter: Letter):
        raise AssertionError

    await call(rig, ToolGuardrail(redact_personal_data), post, {'to': MARKER})
    assert "field 'to' does not fit" in rig.provider.last.tool_results[0]


async def test_a_guard_can_supply_a_secret(rig):
    got = []

    def log_in(key: SecretStr):
        got.append(key.get_secret_value())

    await call(rig, ToolGuardrail(Spy(GuardrailResult.replace({'key': SecretStr('real')}))), log_in, {'key': 'dummy'})
    assert got == ['real']


@pytest.mark.parametrize('address', [str, Annotated[str, Field(pattern='@example')]], ids=['any', 'real only'])
async def test_a_revealed_tool(rig, address):
    got = []

    def pay(to: address, cents: Cents, note: str):
        got.append((to, cents, note))

    def model(request):
        return 'Done.' if request.tool_results else Call('pay', {'to': request.user_texts[0], 'cents': 5, 'note': 'a'})

    def renames(call):
        return GuardrailResult.replace({**call.args, 'note': 'b'})

    await rig.agent(Pseudonymize(reveal_to=['pay']), ToolGuardrail(renames), script=model, tools=[pay]).run(MARKER)
    assert got == [(MARKER, 500, 'b')]
    assert rig.leaks() == {}


@pytest.mark.parametrize('mode', [lambda kind: kind, NativeOutput, PromptedOutput], ids=['tool', 'native', 'prompted'])
@pytest.mark.parametrize('note', [TAINTED, 'Rent.'])
async def test_an_output_and_its_history(rig, mode, note):
    validated = []
    second = Guardrails(Policy(OutputGuardrail(Spy())))
    script = [Reply(data={**WRITTEN, 'note': note})]
    agent = rig.agent(OutputGuardrail(redact_personal_data), script=script, output_type=mode(Payment), before=[second])
    agent.output_validator(lambda payment: validated.append(facts(payment)) or payment)
    result = await agent.run('Hi')
    note = note.replace(TAINTED, CLEANED)
    assert [facts(result.output)] == validated == [expected(note)]
    [part] = result.response.parts
    assert json.loads(getattr(part, 'args', None) or part.content) == {**WRITTEN, 'note': note}


async def test_an_output_with_a_choice_of_aliases(rig):
    class Note(BaseModel):
        text: str = Field(validation_alias=AliasChoices('body', 'message'))

    agent = rig.agent(
        OutputGuardrail(redact_personal_data), script=[Reply(data={'message': TAINTED})], output_type=Note
    )
    assert (await agent.run('Hi')).output.text == CLEANED


async def test_an_output_that_a_guard_edits_in_place(rig):
    def edits(payment):
        payment.note = CLEANED
        return GuardrailResult.replace(payment)

    result = await rig.agent(OutputGuardrail(edits), script=[Reply(data=WRITTEN)], output_type=Payment).run('Hi')
    assert facts(result.output) == expected()
    assert rig.leaks(result.all_messages()) == {}


async def test_text_that_the_type_hides_from_guards_is_cleaned_in_history(rig):
    script = [Reply(data={**WRITTEN, 'note': 'Rent.', 'key': MARKER})]
    result, events = await collect(
        rig.agent(OutputGuardrail(redact_personal_data), script=script, output_type=Payment), 'Hi'
    )
    assert result.output.key.get_secret_value() == MARKER
    assert rig.leaks(result.all_messages(), events) == {}


@pytest.mark.parametrize('per_run', [False, True])
async def test_a_clean_fenced_answer_is_kept_as_written(rig, per_run):
    text, kind = '```json\n{"summary": "Late.", "priority": 1}\n```', PromptedOutput(Ticket)
    agent = rig.agent(OutputGuardrail(Spy()), script=[text], output_type=str if per_run else kind)
    assert (await agent.run('Hi', output_type=kind if per_run else None)).response.text == text


async def test_an_output_that_a_validator_changed(rig):
    script = [Reply(data={**WRITTEN, 'note': 'Rent.'})]
    agent = rig.agent(OutputGuardrail(redact_personal_data), script=script, output_type=Payment)
    agent.output_validator(lambda payment: payment.model_copy(update={'note': TAINTED}))
    assert facts((await agent.run('Hi')).output) == expected()
