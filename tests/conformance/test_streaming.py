"""When streamed text is released, and what happens to held text when a stream ends badly."""

import asyncio

import pytest

from handrail import GuardrailResult, InputGuardrail, OutputBlocked, OutputGuardrail, Policy, PolicyError
from handrail_detectors import blocked_keywords, redact_personal_data, redact_secrets
from tests.conformance.support import (
    LOOKUP,
    MARKER,
    REDACTED,
    Spy,
    assert_raised,
    cancel,
    forever,
    no_task_left,
    settle,
    until,
    when,
)
from tests.conformance.variants import every_stream, main_stream
from tests.provider import Reply

TEXT = f'Please write a short note to {MARKER} before noon.'
CLEANED = TEXT.replace(MARKER, REDACTED)
INSIDE_MARKER = TEXT.index(MARKER) // 4 + 3  # Chunks of four characters.
REDACTORS = [redact_secrets, redact_personal_data]

live_or_held = pytest.mark.parametrize('guards', [REDACTORS, [*REDACTORS, Spy()]], ids=['live', 'held'])


class Shouts:
    """A user's own incremental guard."""

    def __call__(self, text):
        return GuardrailResult.replace(text.upper())

    def stream(self):
        return self

    def feed(self, chunk):
        return chunk.upper()

    def finish(self):
        return ''


async def shown_in_mid_stream(driver, policy, *, expect_text):
    """The text shown while the provider pauses inside the marker, and the finished outcome."""
    go_on = asyncio.Event()
    driver.provider.play([Reply(TEXT, pause_after=INSIDE_MARKER, pause=go_on.wait)])
    task, outcome = driver.start(driver.agent(policy), 'Hi')
    await until(lambda: task.done() or [request.chunks_sent for request in driver.provider.requests] == [INSIDE_MARKER])
    await (until(lambda: 'note' in outcome.text.lower()) if expect_text else settle())
    early = outcome.text
    go_on.set()
    await task
    return early, outcome


@every_stream
async def test_detectors_release_text_as_it_arrives_and_hold_a_possible_finding(driver):
    early, outcome = await shown_in_mid_stream(driver, Policy(OutputGuardrail(REDACTORS)), expect_text=True)
    assert 'Please write a short note to '.startswith(early)
    assert outcome.text == outcome.output == CLEANED


@every_stream
async def test_a_users_incremental_guard_streams(driver):
    _, outcome = await shown_in_mid_stream(driver, Policy(OutputGuardrail(Shouts())), expect_text=True)
    assert outcome.text == outcome.output == TEXT.upper()


@main_stream
@pytest.mark.parametrize('parallel', [False, True])
async def test_with_no_output_guard_nothing_is_held(driver, parallel):
    _, outcome = await shown_in_mid_stream(driver, Policy(InputGuardrail(Spy(), parallel=parallel)), expect_text=True)
    assert outcome.text == TEXT


@every_stream
async def test_one_guard_that_needs_the_whole_answer_holds_the_stream(driver):
    guard = Spy()
    early, outcome = await shown_in_mid_stream(driver, Policy(OutputGuardrail([*REDACTORS, guard])), expect_text=False)
    assert early == ''
    assert [outcome.text] == [outcome.output] == guard.seen == [CLEANED]


@main_stream
@pytest.mark.parametrize('chunk_size', [1, 7, 1000])
async def test_the_cut_of_the_chunks_makes_no_difference(driver, provider, chunk_size):
    provider.play([Reply(f'{MARKER}으로 보내세요 🙂\r\nor {MARKER}', chunk_size=chunk_size)])
    outcome = await driver.run(driver.agent(Policy(OutputGuardrail(REDACTORS))), 'Hi')
    assert outcome.text == outcome.output == f'{REDACTED}으로 보내세요 🙂\r\nor {REDACTED}'


@every_stream
async def test_only_the_replacement_is_shown(driver, provider):
    provider.play([TEXT])
    outcome = await driver.run(driver.agent(Policy(OutputGuardrail(Spy(GuardrailResult.replace('Call us.'))))), 'Hi')
    assert outcome.text == outcome.output == 'Call us.'


@every_stream
async def test_nothing_of_a_blocked_answer_is_shown(driver, provider):
    provider.play([TEXT])
    outcome = await driver.attempt(driver.agent(Policy(OutputGuardrail(Spy(False)))), 'Hi')
    assert_raised(outcome, OutputBlocked)
    assert outcome.text == ''


@every_stream
async def test_a_keyword_ends_the_stream_before_it_is_shown(driver, provider, leaks):
    provider.play([TEXT, 'Fine.'])
    agent = driver.agent(Policy(OutputGuardrail(blocked_keywords([MARKER]))))
    async with no_task_left():
        outcome = await driver.attempt(agent, 'Hi')
    assert_raised(outcome, OutputBlocked)
    assert 'Please write a short note to '.startswith(outcome.text)
    assert leaks.find(outcome, await driver.run(agent, 'And now?', after=outcome)) == {}
    assert 'Please write' not in provider.last


@every_stream
async def test_retry_shows_only_the_accepted_answer_or_ends_with_the_reason(driver, provider):
    provider.play([TEXT, 'Call us.'])
    policy = Policy(OutputGuardrail(when(MARKER, GuardrailResult.retry('Leave out the address.'))))
    outcome = await driver.attempt(driver.agent(policy), 'Hi')
    if driver.mode in driver.modes_without_retry:
        assert_raised(outcome, OutputBlocked)
        assert (outcome.text, 'Leave out the address.' in str(outcome.error)) == ('', True)
    else:
        assert (outcome.error, outcome.output, outcome.text) == (None, 'Call us.', 'Call us.')


@every_stream
@live_or_held
async def test_the_answer_after_a_tool_call_is_guarded(driver, provider, tools, guards):
    provider.play([LOOKUP, TEXT])
    outcome = await driver.run(driver.agent(Policy(OutputGuardrail(guards)), tools=tools.all), 'Hi')
    assert outcome.text == outcome.output == CLEANED


@main_stream
async def test_an_incremental_guard_that_crashes_releases_no_more(driver, provider):
    class Breaks(Shouts):
        def __call__(self, text):
            raise ZeroDivisionError

        def feed(self, chunk):
            raise ZeroDivisionError

    provider.play([TEXT])
    outcome = await driver.attempt(driver.agent(Policy(OutputGuardrail(Breaks()))), 'Hi')
    assert_raised(outcome, ZeroDivisionError)
    assert outcome.text == ''


@main_stream
async def test_a_stream_that_disagrees_with_its_guard_is_a_policy_error(driver, provider):
    class Disagrees(Shouts):
        def feed(self, chunk):
            return chunk

    provider.play([TEXT])
    assert_raised(await driver.attempt(driver.agent(Policy(OutputGuardrail(Disagrees()))), 'Hi'), PolicyError)


@every_stream
@live_or_held
async def test_cancelling_releases_no_held_text(driver, provider, leaks, guards):
    provider.play([Reply(TEXT, logprobs=True, pause_after=INSIDE_MARKER, pause=forever)])
    async with no_task_left():
        task, outcome = driver.start(driver.agent(Policy(OutputGuardrail(guards))), 'Hi')
        await until(lambda: provider.requests and provider.last.chunks_sent == INSIDE_MARKER)
        await settle()
        await cancel(task)
    assert provider.last.abandoned
    assert leaks.find(outcome) == {}


@every_stream
async def test_leaving_early_releases_no_held_text(driver, provider, leaks):
    provider.play([Reply(f'Yes. {MARKER} will do.', chunk_size=16, pause_after=1, pause=forever), 'Fine.'])
    agent = driver.agent(Policy(OutputGuardrail(REDACTORS)))
    async with no_task_left():
        outcome = await driver.run(agent, 'Hi', leave_early=True)
    assert (outcome.text.strip(), provider.last.abandoned) == ('Yes.', True)
    assert leaks.find(outcome, await driver.run(agent, 'And now?', after=outcome)) == {}


@every_stream
@live_or_held
@pytest.mark.parametrize('failure', ['disconnect', 'event'])
async def test_a_provider_error_releases_no_held_text(driver, provider, leaks, guards, failure):
    provider.play([Reply(TEXT, logprobs=True, fail_after=INSIDE_MARKER, failure=failure), 'Fine.'])
    agent = driver.agent(Policy(OutputGuardrail(guards)))
    async with no_task_left():
        outcome = await driver.attempt(agent, 'Hi')
    assert outcome.error is not None
    assert leaks.find(outcome, await driver.run(agent, 'And now?', after=outcome)) == {}


@every_stream
@live_or_held
async def test_a_stream_that_just_stops_is_still_guarded(driver, provider, leaks, guards):
    """An SDK may take it for a whole answer, so the marker here is complete."""
    provider.play([Reply(TEXT, fail_after=len(TEXT) // 4, failure='silence'), 'Fine.'])
    async with no_task_left():
        assert leaks.find(await driver.attempt(driver.agent(Policy(OutputGuardrail(guards))), 'Hi')) == {}
