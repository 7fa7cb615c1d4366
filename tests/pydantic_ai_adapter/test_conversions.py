"""Types whose validation converts a value, which must happen once whatever the guards replace beside it."""

import json
from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, SecretStr
from pydantic_ai import NativeOutput, PromptedOutput
from typing_extensions import TypedDict

from handrail import OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import redact_personal_data
from handrail_pydantic_ai import Guardrails
from tests.conformance.support import Spy, Ticket
from tests.provider import Call, Reply
from tests.pydantic_ai_adapter.rig import CLEANED, TAINTED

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
