"""CSV that the model writes keeps its columns when stand-ins are restored."""

import re

import pytest

from handrail import OutputGuardrail, Policy
from handrail_detectors import Pseudonymize, redact_secrets
from tests.conformance.variants import every_mode, sparingly
from tests.provider import Call

ADDRESS = '12 Elm Street, Austin, TX 78701'


def address_in(request):
    return re.search(r'standin-street_address-[a-z]{16}', request.user_texts[0])[0]


@every_mode
@pytest.mark.parametrize('guards', [[], [redact_secrets]], ids=['none', 'idle'])
async def test_a_cell_of_an_answer_gains_quotes_and_prose_does_not(driver, provider, guards):
    answer = 'For "{0}":\n```csv\naddress,slot\n{1},09:00\n```\nThat is "{0}", or {0}.'
    provider.play(lambda request: answer.format(*[address_in(request)] * 2))
    agent = driver.agent(Policy(Pseudonymize(), *map(OutputGuardrail, guards)))
    outcome = await driver.run(agent, f'I live at {ADDRESS}', conversation_id='chat-1')
    assert outcome.output == answer.format(ADDRESS, f'"{ADDRESS}"')
    assert not driver.streamed or outcome.text == outcome.output
    await driver.run(agent, 'Again.', after=outcome, conversation_id='chat-1')
    assert b'Elm' not in provider.sent


@sparingly
async def test_a_cell_of_an_argument_gains_quotes(driver, provider, tools):
    def model(request):
        body = f'slot,address\n9,{address_in(request)}'
        return 'Done.' if request.tool_results else Call('send', {'to': 'desk', 'body': body})

    provider.play(model)
    await driver.run(driver.agent(Policy(Pseudonymize(reveal_to=['send'])), tools=tools.all), f'I live at {ADDRESS}')
    assert tools.calls == [('send', {'to': 'desk', 'body': f'slot,address\n9,"{ADDRESS}"'})]
