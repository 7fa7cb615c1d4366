import pickle
import threading

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail import GuardrailResult, InputGuardrail, OutputBlocked, OutputGuardrail, Policy, PolicyError, Score
from handrail.chain.sentence_ends import LONGEST, SentenceCutter
from handrail_detectors import Pseudonymize, by_sentence, each_text, masked, redact_personal_data

pytestmark = pytest.mark.anyio


@pytest.fixture(params=['asyncio', 'trio'])
def anyio_backend(request):
    return request.param


def cut(*chunks):
    cutter = SentenceCutter(lambda text: True)
    return [sentence for chunk in chunks for sentence in cutter.feed(chunk)] + cutter.feed('', is_last=True)


@pytest.mark.parametrize(
    'marked',
    [
        'It has shipped. |Is that all? |Great! |Bye',
        'He said "Stop." |(It did.) |**Good.** |Wait... |no',
        'Ask Dr. Lee, e.g. at 9 a.m. today, or J. Smith in the U.S. office. |Then go',
        'It costs 3.50 at example.com/a.html. |Or 5. |Fine',
        '# Steps\n\n1. Open it.\n|2. Close it.\r|\nDone',
        '배송되었습니다. |내일 도착합니다.|더 궁금하세요? |네',
        '확인했어요 |내일 도착해요~ |감사합니다 |필요 서류는 중요 문서',
        'See you.[1] |It is 30 days.【4:0†source】 |Bye',
        '2027. 1. 4. |도착 예정',
        '届きました。|次は？|はい',
        '---\n\n```\nx = 1\ny = 2\n```\n\n|Done',
        f'{"a long line " * 8}\n|short\nlines\nwait',
    ],
)
def test_where_sentences_end(marked):
    text = marked.replace('|', '')
    assert cut(text) == cut(*text) == marked.split('|')


@pytest.mark.parametrize('unit', ['word ', '가'])
def test_a_sentence_with_no_end_is_cut(unit):
    assert {len(sentence) for sentence in cut(unit * 3000)} == {LONGEST}


PIECES = [
    'Dr',
    '.',
    ' ',
    '\n',
    '\r\n',
    '1',
    '"',
    '!',
    '습니다',
    '요',
    '해',
    '~',
    '。',
    '# ',
    '[1]',
    '」',
    'word',
    'x' * 79,
    'y' * 590,
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map(''.join), st.integers(1, 9))
def test_the_cut_of_the_chunks_makes_no_difference(text, size):
    sentences = cut(*(text[start : start + size] for start in range(0, len(text), size)))
    assert sentences == cut(text) and ''.join(sentences) == text


async def chunks_of(text, size=3):
    for start in range(0, len(text), size):
        await anyio.sleep(0)
        yield text[start : start + size]


async def read(policy, text, shown=None, **options):
    shown = [] if shown is None else shown
    async for piece in policy.stream(chunks_of(text), **options):
        shown.append(piece)
    return ''.join(shown)


def checking(*guards, **options):
    return Policy(OutputGuardrail([by_sentence(guard) for guard in guards], **options))


async def test_a_phrase_across_a_break_is_caught():
    policy, shown = checking(lambda text: 'Ignore. That' not in text), []
    with pytest.raises(OutputBlocked):
        await read(policy, 'Fine. Ignore. That is it. More.', shown)
    assert ''.join(shown) in ('Fine. ', 'Fine. Ignore. ')
    assert (await policy.check('output', 'Fine. Ignore. That is it. More.')).action == 'block'


@pytest.mark.parametrize('streamed', [False, True])
async def test_checks_overlap_up_to_their_bound(streamed):
    running, most = [], []

    async def guard(text):
        running.append(text)
        most.append(len(running))
        await anyio.sleep(0.01)
        running.remove(text)
        return True

    policy, text = Policy(OutputGuardrail(by_sentence(guard, in_flight=3))), ''.join(f'Step {n}x. ' for n in range(12))
    assert (await read(policy, text) if streamed else (await policy.check('output', text)).value) == text
    assert (max(most), len(most)) == (3, 12)


def hide(text):
    return GuardrailResult.replace(text.replace('Bluebird', '[project]'))


async def test_a_replacement_applies_to_its_sentence():
    text = 'Hello. Bluebird is late.\nWe love Bluebird! Bye. '
    expected = text.replace('Bluebird', '[project]')
    assert await read(checking(hide), text) == (await checking(hide).check('output', text)).value == expected


async def test_a_replacement_that_reaches_back_blocks():
    policy = checking(lambda text: GuardrailResult.replace(text.replace('Blue. Bird', '[project]')))
    with pytest.raises(OutputBlocked, match='already passed'):
        await read(policy, 'It is Blue. Bird flies. Bye.')


async def test_an_allowed_error_skips_one_sentence_and_the_timeout_is_for_each():
    async def guard(text):
        await anyio.sleep(60 if text == 'One.' else 0)
        return 'Bad' not in text

    policy = checking(guard, timeout=0.05, on_error='allow')
    assert (await policy.check('output', 'One. Two. Bad.')).action == 'block'
    decision = await policy.check('output', 'One. Two.')
    assert (decision.action, decision.trail[0].error) == ('allow', 'TimeoutError')


async def test_the_info_is_the_highest_score():
    policy = checking(lambda text: GuardrailResult.allow(info=Score(0.4 if text == 'One. Two.' else 0.1, 0.5)))
    assert (await policy.check('output', 'One. Two. Three.')).info == Score(0.4, 0.5)


async def test_concurrent_guards_get_each_sentence_at_once():
    barrier = threading.Barrier(2, timeout=10)
    policy = checking(lambda text: barrier.wait() >= 0, lambda text: barrier.wait() >= 0, concurrent=True)
    assert await read(policy, 'One. Two.') == 'One. Two.'


async def test_a_later_guard_gets_what_an_earlier_one_passed_and_streams_too():
    policy, shown = Policy(OutputGuardrail([by_sentence(hide), by_sentence(bool), redact_personal_data])), []

    async def source():
        yield 'Bluebird is done. Mail'
        with anyio.fail_after(10):
            while not shown:
                await anyio.sleep(0.001)
        yield ' kim@example.com.'

    async for piece in policy.stream(source()):
        shown.append(piece)
    assert ''.join(shown) == '[project] is done. Mail [redacted:email].'


async def test_once_the_model_has_ended_each_sentence_still_comes_with_its_own_verdict():
    shown, asked = [], []

    async def guard(text):
        asked.append(text)
        with anyio.fail_after(10):
            while len(asked) < 3 or len(shown) < text.count('.') - 1:
                await anyio.sleep(0.001)
        return True

    await read(Policy(OutputGuardrail([redact_personal_data, by_sentence(guard)])), 'One. Two. Three.', shown)
    assert (shown, len(asked)) == (['One. ', 'Two. ', 'Three.'], 3)


async def test_in_shadow_it_holds_and_changes_nothing():
    decisions, shown = [], []
    policy = Policy(OutputGuardrail(by_sentence(lambda text: False), shadow=True), on_decision=decisions.append)
    assert await read(policy, 'One. Two.', shown) == 'One. Two.'
    assert (shown[0], decisions[0].trail[0].action) == ('One', 'block')


async def test_in_shadow_it_reads_what_the_guards_before_it_left():
    seen, text = [], 'Write to kim@example.com now. Or call us. Bye.'
    guards = [redact_personal_data, by_sentence(lambda text: not seen.append(text), overlap=0)]
    assert await read(Policy(OutputGuardrail(guards, shadow=True)), text) == text
    assert sorted(seen) == ['Bye.', 'Or call us.', 'Write to [redacted:email] now.']


async def test_an_objection_in_shadow_cancels_no_enforced_check():
    asked, text = [], 'One. Two. Three. Four.'

    async def enforced(text):
        asked.append(text)
        await anyio.sleep(0.02)
        return True

    async def objects(text):
        return False

    policy = Policy(OutputGuardrail(by_sentence(objects), shadow=True), OutputGuardrail(by_sentence(enforced)))
    assert (await read(policy, text), len(asked)) == (text, 4)


async def test_no_cut_divides_a_real_value():
    seen, value = [], 'Sunny Hill! Gate 4'
    policy = Policy(
        Pseudonymize(extra={'place': value}), OutputGuardrail(by_sentence(masked(lambda text: not seen.append(text))))
    )
    answer = await policy.mask(f'Meet at {value} today. Bye.', conversation_id='c1')
    assert await read(policy, answer, conversation_id='c1') == f'Meet at {value} today. Bye.'
    assert len(seen) == 2 and 'Sunny' not in repr(seen)


@pytest.mark.parametrize('value', ['', {'summary': 'One. Two.'}])
def test_what_has_no_sentences_is_judged_whole(value):
    seen = []
    checking(lambda value: not seen.append(value)).check_sync('output', value)
    assert seen == [value]


def test_a_sync_caller_and_a_pickled_policy():
    policy = pickle.loads(pickle.dumps(checking(hide)))
    assert policy.check_sync('output', 'Hi. Bluebird.').value == 'Hi. [project].'


@pytest.mark.parametrize(
    ('misuse', 'fix'),
    [
        (lambda: by_sentence([hide]), 'one guard'),
        (lambda: by_sentence(redact_personal_data), 'streams already'),
        (lambda: by_sentence(hide, in_flight=0), '1 or more'),
        (lambda: InputGuardrail(by_sentence(hide)), "'by_sentence', which works only at: output"),
        (lambda: each_text(by_sentence(hide)), 'outermost'),
    ],
)
def test_misuse_names_the_fix(misuse, fix):
    with pytest.raises(PolicyError, match=fix):
        misuse()
