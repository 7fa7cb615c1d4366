from hypothesis import given
from hypothesis import strategies as st

from handrail_detectors.text.literals import Literals

CHARACTERS = 'ab.\0é기\ud800\U0001f600'


def texts(**sizes):
    return st.lists(st.sampled_from(CHARACTERS), **sizes).map(''.join)


@given(st.lists(texts(min_size=1, max_size=3), min_size=1, max_size=5, unique=True), texts(max_size=30))
def test_every_occurrence_is_found(strings, text):
    expected = [(at, at + len(each)) for each in strings for at in range(len(text)) if text.startswith(each, at)]
    assert sorted(Literals(strings).spans_in(text)) == sorted(expected)


def test_no_occurrence_in_a_long_text_is_lost_or_doubled():
    assert Literals(['기기기']).spans_in('기' * 40_000) == [(at, at + 3) for at in range(39_998)]


def test_long_literals_are_told_apart_by_their_ends():
    start = '기a' * 20_000
    assert Literals([start + 'x', start + 'yz']).spans_in(f'-{start}yz') == [(1, 40_003)]
