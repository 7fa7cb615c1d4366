"""An approval covers the arguments and reasons that the person saw. If either has changed, the run pauses again."""

from uuid import UUID, uuid4

import pytest
from pydantic import BaseModel, Field

from handrail import GuardrailResult, InputGuardrail, Policy, ToolGuardrail
from handrail_detectors import redact_personal_data, require_approval
from tests.conformance.drivers import Approval, NeedsApproval
from tests.conformance.support import MARKER, REDACTED, Spy
from tests.conformance.variants import every_mode
from tests.provider import Call

YES = {'call_a': True}


class Bank:
    """Each `agent()` has a policy of its own, which shares nothing with the last but the paused state."""

    def __init__(self, driver):
        self.driver, self.paid = driver, []
        driver.provider.play([Call('pay', {'amount': 500, 'route': ['a', 'b']}, 'call_a'), 'Done.', 'Done.'])

    def agent(self, *guards, sdk_asks=False):
        def pay(amount: int, route: list[str]):
            self.paid.append((amount, route))
            return 'Paid.'

        tool = NeedsApproval(pay) if sdk_asks else pay
        return self.driver.agent(Policy(ToolGuardrail(guards)), tools=[tool])

    async def pause(self, *guards, **options):
        return await self.driver.run(self.agent(*guards, **options), 'Pay it.')

    async def resume(self, paused, *guards, answers=YES, **options):
        return await self.driver.run(self.agent(*guards, **options), state=paused.state, answers=answers)


@pytest.fixture
def bank(driver):
    return Bank(driver)


def cap(limit):
    return lambda call: call.args['amount'] <= limit or GuardrailResult.replace({**call.args, 'amount': limit})


def ask(reason='A payment.'):
    return require_approval(reason=reason)


def shown(outcome):
    return [(approval.args['amount'], approval.reason) for approval in outcome.approvals]


@every_mode
async def test_other_arguments_are_shown_and_then_run(bank):
    paused = await bank.pause(cap(100), ask())
    again = await bank.resume(paused, cap(300), ask())
    assert (shown(paused), shown(again), bank.paid) == ([(100, 'A payment.')], [(300, 'A payment.')], [])
    done = await bank.resume(again, cap(300), ask())
    assert (done.output, bank.paid) == ('Done.', [(300, ['a', 'b'])])


@pytest.mark.parametrize(('before', 'after', 'amount'), [(100, 1000, 500), (1000, 100, 100), (100, 300, 300)])
async def test_the_same_holds_where_the_sdk_asks(bank, before, after, amount):
    again = await bank.resume(await bank.pause(cap(before), sdk_asks=True), cap(after), sdk_asks=True)
    assert (shown(again), bank.paid) == ([(amount, None)], [])
    await bank.resume(again, cap(after), sdk_asks=True)
    assert bank.paid == [(amount, ['a', 'b'])]


async def test_it_pauses_even_if_no_guard_asks_any_longer(bank):
    again = await bank.resume(await bank.pause(cap(100), ask()), cap(1000))
    assert (shown(again), bank.paid) == ([(500, None)], [])


async def test_the_order_of_a_list_counts(bank):
    def reverse(call):
        return GuardrailResult.replace({**call.args, 'route': call.args['route'][::-1]})

    again = await bank.resume(await bank.pause(ask()), reverse, ask())
    assert again.approvals == [Approval('call_a', 'pay', {'amount': 500, 'route': ['b', 'a']}, 'A payment.')]


@pytest.mark.parametrize('new', ['Account flagged.', 'payment'], ids=['another', 'part of the old one'])
async def test_a_new_reason_is_shown_with_the_old(bank, new):
    again = await bank.resume(await bank.pause(ask()), ask(), ask(new))
    assert (shown(again), bank.paid) == ([(500, f'A payment. {new}')], [])
    assert (await bank.resume(again, ask(), ask(new))).output == 'Done.'
    assert len(bank.paid) == 1


async def test_a_reason_is_new_where_only_the_sdk_asked(bank):
    again = await bank.resume(await bank.pause(cap(1000), sdk_asks=True), ask('Flagged.'), sdk_asks=True)
    assert (shown(again), bank.paid) == ([(500, 'Flagged.')], [])


async def test_fewer_reasons_need_no_second_approval(bank):
    done = await bank.resume(await bank.pause(ask(), ask('Flagged.')), ask('Flagged.'))
    assert (done.output, len(bank.paid)) == ('Done.', 1)


async def test_the_second_question_can_be_refused(bank):
    again = await bank.resume(await bank.pause(ask()), ask('Flagged.'))
    done = await bank.resume(again, ask('Flagged.'), answers={'call_a': False})
    assert (done.output, bank.paid) == ('Done.', [])


async def test_an_edit_runs_as_it_is(bank):
    await bank.resume(await bank.pause(ask()), ask(), answers={'call_a': {'amount': 50, 'route': []}})
    assert bank.paid == [(50, [])]


async def test_an_edit_that_guards_change_is_shown_and_kept(bank):
    guards, edit = (ask(), redact_personal_data), {'amount': 50, 'route': [MARKER]}
    again = await bank.resume(await bank.pause(*guards), *guards, answers={'call_a': edit})
    assert ([approval.args for approval in again.approvals], bank.paid) == ([{'amount': 50, 'route': [REDACTED]}], [])
    await bank.resume(again, *guards)
    assert bank.paid == [(50, [REDACTED])]


async def test_an_edit_that_brings_a_new_reason_is_shown_and_kept(bank):
    guards = ask(), require_approval(lambda call: call.args['amount'] > 1000, reason='Large.')
    again = await bank.resume(await bank.pause(*guards), *guards, answers={'call_a': {'amount': 5000, 'route': []}})
    assert (shown(again), bank.paid) == ([(5000, 'A payment. Large.')], [])
    await bank.resume(again, *guards)
    assert bank.paid == [(5000, [])]


async def test_a_sibling_that_has_not_changed_runs_once(driver, provider, tools):
    def agent(reason):
        guardrails = ToolGuardrail(ask(reason), tools=['deploy']), ToolGuardrail(ask(), tools=['lookup'])
        return driver.agent(Policy(*guardrails), tools=tools.all)

    provider.play([[Call('deploy', {'env': 'prod'}, 'call_a'), Call('lookup', {'order': 7}, 'call_b')], 'Done.'])
    paused = await driver.run(agent('Old.'), 'Hi')
    again = await driver.run(agent('New.'), state=paused.state, answers={'call_a': True, 'call_b': True})
    assert ([approval.call_id for approval in again.approvals], tools.names_called) == (['call_a'], ['lookup'])
    await driver.run(agent('New.'), state=again.state, answers=YES)
    assert tools.names_called == ['lookup', 'deploy']


@pytest.mark.parametrize(
    'guardrail', [ToolGuardrail(ask(), except_tools=['lookup']), InputGuardrail(lambda text: True)]
)
async def test_it_pauses_even_if_the_tool_has_lost_its_guards(driver, provider, tools, guardrail):
    provider.play([Call('lookup', {'order': 9}, 'call_a'), 'Done.'])
    capping = ToolGuardrail([Spy(GuardrailResult.replace({'order': 2})), ask()])
    paused = await driver.run(driver.agent(Policy(capping), tools=tools.all), 'Hi')
    later = driver.agent(Policy(guardrail), tools=tools.all)
    again = await driver.run(later, state=paused.state, answers=YES)
    assert ([approval.args for approval in again.approvals], tools.calls) == ([{'order': 9}], [])
    await driver.run(later, state=again.state, answers=YES)
    assert tools.calls == [('lookup', {'order': 9})]


async def test_a_fresh_default_in_a_dumped_model_needs_no_second_approval(driver, provider):
    judged, placed = [], []

    class Order(BaseModel):
        item: str
        number: UUID = Field(default_factory=uuid4)

    def place(order: Order, shop: str):
        placed.append(order.model_dump())
        return 'Placed.'

    def swaps_the_item(call):
        judged.append({**call.args['order'].model_dump(), 'item': 'lamp'})
        return GuardrailResult.replace({**call.args, 'order': judged[-1]})

    driver.strict_schemas = False
    provider.play([Call('place', {'order': {'item': 'desk'}, 'shop': 'a'}, 'call_a'), 'Done.'])
    agent = driver.agent(Policy(ToolGuardrail([swaps_the_item, ask()])), tools=[place])
    done = await driver.run(agent, state=(await driver.run(agent, 'Hi')).state, answers=YES)
    assert (done.output, placed) == ('Done.', judged[-1:])
