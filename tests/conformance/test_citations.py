"""The pages that an answer cites are the model's text too."""

import re

import pytest

from handrail import OutputGuardrail, Policy
from handrail_detectors import Pseudonymize, blocked_keywords, redact_personal_data
from tests.conformance.support import LOOKUP, MARKER, TAINTED, Spy, stand_in_from, two_turns
from tests.conformance.variants import apis_with_several_parts
from tests.provider import Reply

pytestmark = apis_with_several_parts

REDACT = Policy(OutputGuardrail(redact_personal_data))
CITING = {
    'title': Reply('See the page.', citation=TAINTED),
    'address': Reply('See the page.', citation='A page', citation_url=f'https://example.com/find?who={MARKER}'),
    'passage': Reply('See the page.', citation='A page', cited_text=TAINTED),
}

live_or_held = pytest.mark.parametrize(
    'policy', [REDACT, Policy(OutputGuardrail([redact_personal_data, Spy()]))], ids=['live', 'held']
)


@pytest.mark.parametrize('place', ['title', 'address'])
async def test_control_with_no_guard_the_marker_is_found(driver, leaks, place):
    assert 'history' in leaks.find(*await two_turns(driver, driver.agent(None), [CITING[place]]))


@live_or_held
@pytest.mark.parametrize('place', CITING)
async def test_a_citation_is_guarded_and_its_text_stays(driver, leaks, policy, place):
    first, second = await two_turns(driver, driver.agent(policy), [CITING[place]])
    assert (first.output, leaks.find(first, second)) == ('See the page.', {})


@live_or_held
async def test_a_clean_citation_is_kept(driver, leaks, policy):
    outcomes = await two_turns(driver, driver.agent(policy), [Reply('See the page.', citation='Opening hours')])
    assert leaks.find(*outcomes, pattern=re.compile('Opening hours')).keys() >= {'result', 'history'}


async def test_a_blocked_keyword_in_a_citation_leaks_nowhere(driver, leaks):
    agent = driver.agent(Policy(OutputGuardrail(blocked_keywords([MARKER]))))
    assert leaks.find(*await two_turns(driver, agent, [CITING['title']])) == {}


async def test_a_citation_beside_a_call_is_guarded(driver, tools, leaks):
    script = [Reply('See the page.', [LOOKUP], citation=TAINTED), 'Done.']
    assert leaks.find(*await two_turns(driver, driver.agent(REDACT, tools=tools.all), script)) == {}


@pytest.mark.parametrize('policy', [REDACT, Policy(Pseudonymize())], ids=['redacted', 'masked'])
@pytest.mark.parametrize('place', CITING)
async def test_a_citation_from_before_the_policy_is_not_sent_again(driver, provider, policy, place):
    provider.play([CITING[place], 'Welcome.'])
    unguarded = await driver.run(driver.agent(None), 'Hi')
    await driver.run(driver.agent(policy), 'Thanks.', after=unguarded)
    assert (provider.last.model_texts, MARKER in provider.last) == (['See the page.'], False)


def citing_the_user(request):
    stand_in = stand_in_from(request)
    return Reply(f'I wrote to {stand_in} today.', citation=f'Account of {stand_in}', cited_text=f'Owner: {stand_in}')


@pytest.mark.parametrize('guards', [[], [OutputGuardrail(Spy())]], ids=['live', 'held'])
async def test_a_citation_fits_the_restored_text(driver, provider, guards):
    driver.watched = True
    provider.play(citing_the_user)
    agent = driver.agent(Policy(Pseudonymize(), *guards))
    first = await driver.run(agent, TAINTED, conversation_id='chat')
    await driver.run(agent, 'Thanks.', after=first, conversation_id='chat')

    assert MARKER.encode() not in provider.sent
    if driver.streamed or driver.name in ('clients', 'langchain'):  # Elsewhere only history has citations.
        given = first.surfaces['events' if driver.streamed else 'result']
        assert f'Account of {MARKER}' in given
        if driver.api == 'responses':
            assert re.search(rf'\bend(_index)?\W+{len(first.output)}\b', given)


async def test_a_redactor_wins_over_a_stand_in_in_a_citation(driver, provider, leaks):
    provider.play(citing_the_user)
    agent = driver.agent(Policy(Pseudonymize(), OutputGuardrail(redact_personal_data)))
    outcome = await driver.run(agent, TAINTED, conversation_id='chat')
    assert leaks.find(outcome, pattern=re.compile(f'(Account of|Owner:) {MARKER}')) == {}
