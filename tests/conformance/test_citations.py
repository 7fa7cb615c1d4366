"""The pages that an answer cites are the model's text too."""

import re

import pytest

from handrail import OutputGuardrail, Policy
from handrail_detectors import blocked_keywords, redact_personal_data
from tests.conformance.support import LOOKUP, MARKER, TAINTED, Spy, two_turns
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


async def test_a_citation_from_before_the_policy_is_not_sent_again(driver, provider):
    provider.play([CITING['title'], 'Welcome.'])
    unguarded = await driver.run(driver.agent(None), 'Hi')
    await driver.run(driver.agent(REDACT), 'Thanks.', after=unguarded)
    assert (provider.last.model_texts, MARKER in provider.last) == (['See the page.'], False)
