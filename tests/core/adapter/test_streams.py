from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail import OutputBlocked, OutputGuardrail, Policy
from handrail.adapter import Delta, run_sync
from handrail_detectors import blocked_keywords, redact_personal_data, redact_secrets
from tests.core.adapter.support import parts
from tests.core.helpers import says
from tests.fakes import fake

KEY = fake('github_token')
DETECTORS = [redact_secrets, redact_personal_data]


def play(guards, response, size=3):
    """What is released before the response ends and at its end, and the outcome. Each text has a closing event."""

    async def stream_it():
        stream, early = Policy(OutputGuardrail(guards)).start(sync=True).stream(), []
        for part in response:
            if part.kind == 'call':
                early += await stream.add('call', is_call=True)
                continue
            for start in range(0, len(part.value), size):
                kind = 'text' if part.kind == 'answer' else part.kind
                early += await stream.feed(part.ref, kind, part.value[start : start + size])
            early += await stream.add(part.ref)
        return early, *await stream.finish(response)

    return run_sync(stream_it())


def texts(released):
    """The text shown under each ref. None may follow its closing event."""
    shown, closed = defaultdict(str), set()
    for each in released:
        if isinstance(each, Delta):
            assert each.ref not in closed
            shown[each.ref] += each.text
        else:
            closed.add(each)
    return shown


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([KEY, 'kim.lee@example.com', 'plain words', '주소는']), min_size=1, max_size=3),
    st.lists(st.floats(0, 1), min_size=1, max_size=3),
    st.integers(1, 30),
    st.booleans(),
    st.booleans(),
)
def test_a_value_is_removed_wherever_messages_divide_it(values, fractions, size, is_live, calls):
    whole = f'Here {" and ".join(values)} end'
    cuts = [0, *sorted(round(fraction * len(whole)) for fraction in fractions), len(whole)]
    *others, last = (whole[start:end] for start, end in zip(cuts, cuts[1:], strict=False))  # noqa: RUF007
    ending = [('text', last), ('call', '{}', 'look', 'a')] if calls else [('answer', last)]
    response = parts(*(('text', text) for text in others), *ending)
    early, late, outcome = play(DETECTORS if is_live else [*DETECTORS, says(True)], response, size)

    shown = texts([*early, *late])
    kept = [outcome.edits.get(part.ref, part.value) for part in response if part.kind != 'call']
    assert [shown[ref] for ref in range(len(kept))] == kept
    assert ''.join(kept) == Policy(OutputGuardrail(DETECTORS)).check_sync('output', whole).value


def test_a_second_message_still_streams():
    early, _, _ = play(DETECTORS, parts(('text', 'Let me check.'), ('answer', 'It has left the warehouse today.')))
    assert (texts(early)[0], texts(early)[1].startswith('It has left the')) == ('Let me check.', True)


def test_a_message_is_judged_alone_as_well():
    early, late, outcome = play(DETECTORS, parts(('text', 'Order 12'), ('answer', '4111 1111 1111 1111 is the card.')))
    assert '4111' not in str([*texts([*early, *late]).values(), outcome.value])


def test_a_keyword_across_two_messages_blocks():
    early, late, outcome = play(blocked_keywords(['bluebird']), parts(('text', 'It is blue'), ('answer', 'bird now.')))
    assert (type(outcome.error), late) == (OutputBlocked, [])
    assert 'It is '.startswith(''.join(texts(early).values()))


@pytest.mark.parametrize('kind', ['text', 'reasoning'])
def test_a_call_ends_the_text_before_it(kind):
    early, late, _ = play(DETECTORS, parts((kind, 'Ask kim@example.com'), ('call', '{}', 'look', 'a')))
    assert (texts(early), early[-1], late) == ({0: 'Ask [redacted:email]'}, 'call', [])


def test_a_held_text_that_passes_comes_in_its_own_deltas():
    early, late, _ = play(says(True), parts(('answer', 'abcdef')))
    assert (early, late) == ([], [Delta(0, 'abc', None, True), Delta(0, 'def', None, True), 0])
