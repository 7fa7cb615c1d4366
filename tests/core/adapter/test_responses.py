import json
from dataclasses import dataclass, field

import pytest
from pydantic import BaseModel, SecretStr, TypeAdapter

from handrail import GuardrailResult, OutputBlocked, OutputGuardrail, Policy
from handrail.adapter import BLOCKED_ANSWER, DROP, TEXT, AnswerFormat, Moved
from handrail_detectors import redact_personal_data
from tests.core.adapter.support import parts, signed
from tests.core.helpers import crash, hide_secret, says

pytestmark = pytest.mark.anyio
R = GuardrailResult
CALL = ('call', '{}', 'look', 'a')


class Payment(BaseModel):
    amount: int


PAYMENT = AnswerFormat(Payment.model_validate_json)


def start(*guards, **options):
    return Policy(OutputGuardrail(guards, **options)).start()


async def test_retries_are_counted_per_run():
    policy = Policy(OutputGuardrail(says(R.retry('Cite.')), max_retries=2))
    for run in (policy.start(), policy.start()):
        *retried, last = [await run.response(parts(('answer', 'a'))) for _ in range(3)]
        assert [outcome.retry for outcome in retried] == ['Cite.', 'Cite.']
        assert isinstance(last.error, OutputBlocked) and last.error.message.endswith('no retries left.')


async def test_a_replacement_that_does_not_fit_names_only_the_field():
    error = (
        await start(says(R.replace({'amount': 'private'}))).response(parts(('answer', '{"amount": 1}')), [PAYMENT])
    ).error
    assert ("'amount'" in error.message, 'private' in error.message, error.__context__) == (True, False, None)


async def test_a_replacement_of_another_type_moves_to_its_format():
    formats = [TEXT, AnswerFormat(Payment.model_validate_json, 'pay')]
    outcome = await start(says(R.replace(Payment(amount=1)))).response(parts(('answer', 'One.')), formats)
    assert outcome.edits == {0: Moved('pay', '{"amount":1}')}


async def test_other_text_is_cleaned_or_dropped_and_spends_no_retry():
    run = start(hide_secret, lambda text: '[1]' in text or R.retry('Cite.'), max_retries=1)
    response = parts(('reasoning', 'secret [1]'), ('reasoning', 'Let me look.'), ('refusal', 'No.'), CALL)
    assert (await run.response(response)).edits == {0: '*** [1]', 1: DROP, 2: BLOCKED_ANSWER}
    assert (await run.response(parts(('text', 'a secret'), CALL), [PAYMENT])).edits == {0: 'a ***'}
    assert (await run.response(parts(('answer', 'uncited')))).retry == 'Cite.'


@pytest.mark.parametrize(('guard', 'is_kept'), [(hide_secret, True), (says(R.replace('Other.')), False)])
async def test_other_text_is_dropped_when_a_guard_that_is_no_redactor_changes_the_answer(guard, is_kept):
    outcome = await start(guard).response(parts(('reasoning', 'Thinking.'), ('answer', 'secret')))
    assert outcome.edits.get(0) is (None if is_kept else DROP)


@pytest.mark.parametrize(('draft', 'edits'), [('{"amount": 1}', {}), ('{"amount": 9}', {0: DROP}), ('{"am', {})])
async def test_json_beside_a_call_is_judged_as_the_type_if_it_parses(draft, edits):
    outcome = await start(lambda payment: payment.amount < 5).response(parts(('text', draft), CALL), [PAYMENT])
    assert (outcome.edits, outcome.error) == (edits, None)


async def test_a_secret_default_stays_out_of_a_rewritten_answer():
    @dataclass
    class Job:
        note: str
        token: SecretStr = field(default_factory=lambda: SecretStr('ours'))

    formats = [AnswerFormat(TypeAdapter(dict[str, Job]).validate_json)]
    response = parts(('answer', '{"kim@example.com": {"note": "hi"}}'))
    for guard in (redact_personal_data, says(R.replace({'[redacted:email]': Job('hi')}))):
        assert json.loads((await start(guard).response(response, formats)).edits[0]) == {
            '[redacted:email]': {'note': 'hi'}
        }


async def test_a_signed_part_that_a_guard_changes_is_set_aside_with_those_that_follow():
    run = start(hide_secret)
    outcomes = [await run.response(parts(signed(text, text), CALL)) for text in ('clean', 'secret', 'later')]
    assert [(each.edits, each.set_aside) for each in outcomes] == [({}, []), ({0: DROP}, [0]), ({0: DROP}, [0])]


async def test_a_signed_part_after_changed_text_is_void():
    outcome = await start(hide_secret).response(parts(signed('a', 'a'), ('text', 'secret'), signed('b', 'b'), CALL))
    assert (outcome.edits, outcome.set_aside) == ({1: '***', 2: DROP}, [])


async def test_an_output_that_has_passed_is_not_judged_again():
    seen = []
    run = start(lambda payment: not seen.append(payment.amount))
    await run.response(parts(('answer', '{"amount": 1}')), [PAYMENT])
    for amount in (1, 2, 2):
        assert (await run.output(Payment(amount=amount))).value == Payment(amount=amount)
    assert seen == [1, 2]


@pytest.mark.parametrize('guard', [says(False), says(GuardrailResult.retry('Again.')), crash])
async def test_the_edits_of_a_refused_response_leave_nothing_of_it(guard):
    outcome = await Policy(OutputGuardrail(guard)).start().response(parts(('reasoning', 'Hm.'), ('answer', 'private')))
    assert outcome.is_refused
    assert outcome.edits == {0: DROP, 1: BLOCKED_ANSWER}
