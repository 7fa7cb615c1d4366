"""A typed answer's JSON and its parsed value may differ. History holds only what the model wrote and a guard read."""

import dataclasses
import json
import re
from typing import Annotated
from uuid import UUID, uuid4

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr, field_validator

from handrail import GuardrailResult, OutputBlocked, OutputGuardrail, Policy
from handrail_detectors import redact_personal_data
from tests.conformance.support import MARKER, REDACTED, TAINTED, Spy
from tests.conformance.variants import every_api, not_on_messages
from tests.provider import Reply

REDACT = Policy(OutputGuardrail(redact_personal_data))
DEFAULT = 'never-written-by-the-model'


class Shortened(BaseModel):
    summary: str

    @field_validator('summary')
    @classmethod
    def first_sentence(cls, text):
        return text.partition(' ')[0]


class Measured(BaseModel):
    summary: int

    @field_validator('summary', mode='before')
    @classmethod
    def length(cls, text):
        return len(text)


class Secret(BaseModel):
    summary: SecretStr


class NestedSecret(BaseModel):
    parts: list[Secret]


@dataclasses.dataclass
class JobRecord:
    note: str
    token: SecretStr = dataclasses.field(default_factory=lambda: SecretStr(DEFAULT))


class Job(BaseModel):
    note: str
    token: SecretStr = Field(default_factory=lambda: SecretStr(DEFAULT))


class Jobs(BaseModel):
    records: list[JobRecord] = []
    records_by_owner: dict[str, JobRecord] = {}
    by_owner: dict[str, Job] = {}


async def two_answers(driver, policy, output_type, data):
    driver.provider.play([Reply(data=data)] * 2)
    agent = driver.agent(policy, output_type=output_type)
    first = await driver.run(agent, 'Hi')
    return first, await driver.run(agent, 'Again.', after=first)


HIDDEN = {'summary': f'Done. {TAINTED}'}


@pytest.mark.parametrize(
    ('output_type', 'data'),
    [(Shortened, HIDDEN), (Measured, HIDDEN), (Secret, HIDDEN), (NestedSecret, {'parts': [HIDDEN]})],
    ids=['shortened', 'converted', 'secret', 'nested secret'],
)
async def test_text_that_the_type_hides_from_guards_leaks_nowhere(driver, leaks, output_type, data):
    assert leaks.find(*await two_answers(driver, REDACT, output_type, data)) == {}


async def test_the_caller_gets_a_secret_field_as_the_model_wrote_it(driver):
    first, _ = await two_answers(driver, REDACT, Secret, {'summary': MARKER})
    assert first.output.summary.get_secret_value() == MARKER


async def test_a_guard_for_the_type_still_sees_only_the_parsed_value(driver):
    guard = Spy()
    await two_answers(driver, Policy(OutputGuardrail([redact_personal_data, guard])), Shortened, HIDDEN)
    assert guard.seen == [Shortened(summary='Done.')] * 2


@not_on_messages
@pytest.mark.parametrize(
    ('output_type', 'data'),
    [
        (Job, {'note': TAINTED}),
        (Jobs, {'records': [{'note': TAINTED}]}),
        (Jobs, {'records_by_owner': {MARKER: {'note': 'Hi'}}}),
        (Jobs, {'by_owner': {MARKER: {'note': 'Hi'}}}),
    ],
    ids=['model', 'dataclass', 'dataclass under a redacted key', 'model under a redacted key'],
)
async def test_a_secret_default_does_not_enter_a_rewritten_answer(driver, leaks, output_type, data):
    driver.strict_schemas = False
    outcomes = await two_answers(driver, REDACT, output_type, data)
    assert REDACTED in repr(outcomes[0].output)
    assert leaks.find(*outcomes, pattern=re.compile(DEFAULT)) == {}
    assert leaks.find(*outcomes) == {}


class Payout(BaseModel):
    cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]
    note: Annotated[str, AfterValidator(lambda text: f'[memo] {text}')]
    is_held: bool = False
    reference: UUID = Field(default_factory=uuid4)


async def paid_out(driver, **changes):
    driver.provider.play([Reply(data={'cents': 50, 'note': 'Hi'})])
    policy = Policy(OutputGuardrail(lambda payout: GuardrailResult.replace(payout.model_copy(update=changes))))
    return await driver.attempt(driver.agent(policy, output_type=Payout), 'Pay.')


@every_api
async def test_fields_beside_a_replaced_one_are_converted_once(driver):
    payout = (await paid_out(driver, is_held=True)).output
    assert (payout.cents, payout.note, payout.is_held) == (5000, '[memo] Hi', True)


async def test_a_replaced_field_is_never_converted_again(driver):
    outcome = await paid_out(driver, cents=1000)
    if driver.name == 'clients':  # The caller's client parses the text.
        assert isinstance(outcome.error, OutputBlocked) and 'a second time' in outcome.error.message
    else:
        assert outcome.output.cents == 1000


async def test_a_validator_may_tidy_a_replacement(driver, provider):
    class Contacts(BaseModel):
        names: Annotated[list[str], AfterValidator(sorted)]

    provider.play([Reply(data={'names': [MARKER, 'desk']})])
    outcome = await driver.run(driver.agent(REDACT, output_type=Contacts), 'Hi')
    assert sorted(outcome.output.names) == [REDACTED, 'desk']


async def test_a_list_that_a_validator_sorts_keeps_every_item_in_history(driver, provider):
    class Line(BaseModel):
        note: str
        cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]

    class Bill(BaseModel):
        lines: Annotated[list[Line], AfterValidator(lambda lines: sorted(lines, key=lambda line: line.cents))]

    provider.play([Reply(data={'lines': [{'note': MARKER, 'cents': 9}, {'note': 'desk', 'cents': 2}]})] * 2)
    agent = driver.agent(REDACT, output_type=Bill)
    await driver.run(agent, 'Again.', after=await driver.run(agent, 'Hi'))
    answers = [args for _, args in provider.last.tool_calls] + [json.loads(text) for text in provider.last.model_texts]
    assert answers == [{'lines': [{'note': REDACTED, 'cents': 9}, {'note': 'desk', 'cents': 2}]}]
