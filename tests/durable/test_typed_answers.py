"""A workflow parses the recorded text of an answer, and must end with the very value that guards left."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, BeforeValidator, SecretStr
from pydantic_ai import NativeOutput, PromptedOutput, ToolOutput

from handrail import GuardrailResult, OutputGuardrail, Policy
from handrail_detectors import redact_personal_data
from tests.conformance.support import CLEANED, MARKER, TAINTED
from tests.provider import Reply

Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]
Tagged = Annotated[str, AfterValidator(lambda text: f'[memo] {text}')]


@dataclass(frozen=True)
class Fee:
    amount: Annotated[Decimal, AfterValidator(lambda net: net * 2)]


class Payout(BaseModel):
    cents: Cents
    note: Tagged = ''
    fees: list[Fee] = []
    pin: SecretStr | None = None


def replacing(**changes):
    return lambda payout: GuardrailResult.replace(payout.model_copy(update=changes))


async def run(engine, provider, guard, data, output_type=Payout):
    """The finished workflow, and the output that its code got."""
    provider.play([Reply(data=data)])
    agent, outputs = engine.agent(Policy(OutputGuardrail(guard)), provider, output_type=output_type), []

    async def work():
        outputs.append((await agent.run('Pay.')).output)

    finished = await engine.execute(agent, work)
    await engine.replay(finished)
    assert all(each == outputs[0] for each in outputs)
    return finished, outputs[0] if outputs else None


@pytest.mark.parametrize('mode', [ToolOutput, NativeOutput, PromptedOutput])
async def test_a_replaced_field_is_not_converted_again(engine, provider, mode):
    _, payout = await run(engine, provider, replacing(cents=1000), {'cents': 50, 'note': 'Hi'}, mode(Payout))
    assert (payout.cents, payout.note) == (1000, '[memo] Hi')


async def test_a_redacted_field_is_not_converted_again(engine, provider):
    finished, payout = await run(engine, provider, redact_personal_data, {'cents': 50, 'note': TAINTED})
    assert (payout.cents, payout.note) == (5000, f'[memo] {CLEANED}')
    assert MARKER not in finished.recorded


async def test_a_nested_value_keeps_its_type(engine, provider):
    def cap(payout):
        return replacing(fees=[replace(fee, amount=min(fee.amount, Decimal('3.50'))) for fee in payout.fees])(payout)

    _, payout = await run(engine, provider, cap, {'cents': 1, 'fees': [{'amount': '1'}, {'amount': '9'}]})
    assert payout.fees == [Fee(Decimal(2)), Fee(Decimal('3.50'))]


async def test_a_field_that_guards_cannot_read_outlasts_a_replacement(engine, provider):
    finished, payout = await run(engine, provider, replacing(note='-'), {'cents': 1, 'note': TAINTED, 'pin': 'abc'})
    assert (payout.cents, payout.note, payout.pin.get_secret_value()) == (100, '-', 'abc')
    assert MARKER not in finished.recorded


async def test_a_field_that_only_the_models_spelling_fits_outlasts_a_replacement(engine, provider):
    class Visit(BaseModel):
        note: str
        tags: Annotated[list[str], BeforeValidator(lambda text: text.split(','))]

    _, visit = await run(engine, provider, replacing(note='-'), {'note': 'Hi', 'tags': 'cat,dental'}, Visit)
    assert (visit.note, visit.tags) == ('-', ['cat', 'dental'])


async def test_a_replacement_that_cannot_reach_the_workflow_is_blocked(engine, provider):
    class Bill(BaseModel):
        fees: Annotated[list[Fee], BeforeValidator(lambda fees: [*fees, {'amount': '5'}])]

    finished, _ = await run(engine, provider, replacing(fees=[Fee(Decimal(1))]), {'fees': []}, Bill)
    assert finished.failure[0] == 'OutputBlocked'


async def test_an_output_validator_gets_the_replacement_in_a_workflow_and_outside(engine, provider):
    provider.play([Reply(data={'cents': 50, 'note': TAINTED})] * 2)
    agent, seen = engine.agent(Policy(OutputGuardrail(redact_personal_data)), provider, output_type=Payout), []

    @agent.output_validator
    async def notes(payout: Payout) -> Payout:
        seen.append((payout.cents, payout.note))
        return payout

    await agent.run('Pay.')
    await engine.run(agent)
    assert seen == [(5000, f'[memo] {CLEANED}')] * 2
