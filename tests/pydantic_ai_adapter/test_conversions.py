"""Types whose validation converts a value, which must happen once whatever the guards replace beside it."""

import json

import pytest
from pydantic_ai import NativeOutput, PromptedOutput

from handrail import OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import redact_personal_data
from handrail_pydantic_ai import Guardrails
from tests.conformance.support import Spy, Ticket
from tests.conformance.test_conversions import WRITTEN, Payment, each_kind, facts
from tests.provider import Call, Reply
from tests.pydantic_ai_adapter.rig import CLEANED, TAINTED


def expected(note=CLEANED):
    return note, 500, ['a', 'b'], 'opensesame'


@each_kind
async def test_the_fields_of_a_sole_object_as_parameters(rig, kind):
    got = []

    def pay(payment: kind):
        got.append(facts(payment))

    await rig.agent(ToolGuardrail(redact_personal_data), script=[Call('pay', WRITTEN), 'Done.'], tools=[pay]).run('Hi')
    assert got == [expected()]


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
