import pytest

from handrail import GuardrailResult, OutputBlocked, OutputGuardrail, Policy, PolicyError
from tests.core.helpers import says

pytestmark = pytest.mark.anyio


class Shout:
    """An incremental guard that holds back the last word, and blocks at 'stop'."""

    def __call__(self, text):
        return 'stop' not in text and GuardrailResult.replace(text.upper())

    def stream(self):
        return self.Stream()

    class Stream:
        held = ''

        def feed(self, chunk):
            text = self.held + chunk
            if 'stop' in text:
                raise OutputBlocked
            if 'crash' in text:
                raise RuntimeError
            done, space, self.held = text.rpartition(' ')
            return (done + space).upper()

        def finish(self):
            return self.held.upper()


async def play(guardrails, chunks, log):
    """Log each chunk as it is read, and each release in a list of its own."""

    async def source():
        try:
            for chunk in chunks:
                if isinstance(chunk, Exception):
                    raise chunk
                log.append(chunk)
                yield chunk
        finally:
            log.append('closed')

    async for text in Policy(*guardrails).stream(source()):
        log.append([text])
    return log


async def test_incremental_guards_release_text_as_it_comes():
    log = await play([OutputGuardrail(Shout()), OutputGuardrail(says(False), shadow=True)], ['a b', 'c d'], [])
    assert log == ['a b', ['A '], 'c d', ['BC '], 'closed', ['D']]


async def test_one_other_guard_holds_the_whole_stream():
    assert await play([OutputGuardrail([Shout(), says(True)])], ['a ', 'b'], []) == ['a ', 'b', 'closed', ['A B']]


async def test_no_guard_holds_nothing():
    assert await play([], ['a', 'b'], []) == ['a', ['a'], 'b', ['b'], 'closed']


@pytest.mark.parametrize('verdict', [GuardrailResult.block('Why.'), GuardrailResult.retry('Why.')])
async def test_a_refused_answer_is_never_shown(verdict):
    log = []
    with pytest.raises(OutputBlocked, match='Why' if verdict.action == 'block' else r'cannot ask again\.$'):
        await play([OutputGuardrail(says(verdict))], ['a ', 'b'], log)
    assert log == ['a ', 'b', 'closed']


async def test_an_incremental_block_stops_the_source():
    log = []
    with pytest.raises(OutputBlocked):
        await play([OutputGuardrail(Shout())], ['a st', 'op', 'unread'], log)
    assert log == ['a st', ['A '], 'op', 'closed']


async def test_a_stream_that_crashes_falls_back_to_the_whole_text():
    log = await play([OutputGuardrail(Shout())], ['a ', 'crash ', 'b '], [])
    assert log == ['a ', ['A '], 'crash ', 'b ', 'closed', ['CRASH B ']]


async def test_a_failed_source_releases_no_held_text():
    log = []
    with pytest.raises(ConnectionError):
        await play([OutputGuardrail(Shout())], ['a held', ConnectionError()], log)
    assert log == ['a held', ['A '], 'closed']


async def test_a_stream_that_disagrees_with_its_guard_is_an_error():
    class Inconsistent(Shout):
        def __call__(self, text):
            return True

    with pytest.raises(PolicyError, match='Inconsistent'):
        await play([OutputGuardrail(Inconsistent())], ['a b'], [])
    with pytest.raises(OutputBlocked):
        await play([OutputGuardrail(Inconsistent())], ['stop'], [])


async def test_only_text_goes_in_and_out():
    with pytest.raises(PolicyError, match='bytes'):
        await play([], [b'a'], [])
    with pytest.raises(OutputBlocked, match='does not fit'):
        await play([OutputGuardrail(says(GuardrailResult.replace(3)))], ['a'], [])
