import json
import pickle
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail import InputGuardrail, OutputBlocked, OutputGuardrail, Policy, PolicyError, ToolCallInfo, ToolResultInfo
from handrail.values import MAX_TEXT
from handrail_detectors.text.keywords.guard import blocked_keywords


def blocks(keyword, text, **options):
    """The verdict on the whole text, having checked that a stream of single characters gives the same."""
    guard = blocked_keywords([keyword], **options)
    blocked = guard(text).action == 'block'
    assert streamed(guard, text)[1] == blocked
    return blocked


def streamed(guard, chunks):
    stream, released = guard.stream(), ''
    try:
        for chunk in chunks:
            released += stream.feed(chunk)
        return released + stream.finish(), False
    except OutputBlocked:
        return released, True


@pytest.mark.parametrize(
    ('keyword', 'text'),
    [
        ('internal-only', 'This is INTERNAL-ONLY.'),
        ('internal-only', 'internal\u2011only'),
        ('internal-only', 'internal—only'),
        ('internal\u2013only', 'internal-only'),
        ('internal-only', 'ｉｎｔｅｒｎａｌ－ｏｎｌｙ'),
        ('secret', 'se\u200bc\u00adr\u2060e\U000e0041t'),
        ('secret', '𝐒𝐞𝐜𝐫𝐞𝐭'),
        ('top secret', 'top\u00a0secret'),
        ('top secret', 'top \u200b\r\n    secret'),
        ('confidential', 'conﬁdential'),
        ("don't ship", 'don’t ship'),
        ('straße', 'STRASSE'),
        ('οδός', 'ΟΔΌΣ'),
        ('istanbul', 'İSTANBUL'),
        ('café', 'cafe\u0301'),
        ('cafe\u0301', 'CAFÉ'),
        ('việt', 'viê\u0323t'),
        ('secret', 'secret\u0336'),
        ('기밀', unicodedata.normalize('NFD', '이것은 기밀입니다')),
        (unicodedata.normalize('NFD', '기밀'), '이것은 기밀입니다'),
        ('ガス', 'ｶﾞｽ'),
        ('기밀', json.dumps({'note': '기밀'})),
        ('top secret', quote('/files/Top Secret.pdf')),
        ('a.c', 'a.c'),
        ('secret', '\ud800\0secret\udfff'),
        ('a\ud800', 'xa\ud800'),
        ('\ufeffsecret\r\n', 'a secret.'),
    ],
)
def test_a_keyword_matches_however_it_is_written(keyword, text):
    assert blocks(keyword, text)


@pytest.mark.parametrize(
    ('keyword', 'text'),
    [
        ('a.c', 'abc'),
        ('top secret', 'topsecret'),
        ('cafe', 'café'),
        ('cafe', 'cafe\u0301'),
        ('바보', '바볼'),
        ('ㅗ', '고양이'),
        ('カ', 'ガ'),
        (' ass ', 'a class act'),
        ('secret', ''),
    ],
)
def test_other_text_passes(keyword, text):
    assert not blocks(keyword, text)


def test_case_sensitive_keywords_still_match_pasted_forms():
    assert blocks('Falcon', 'Ｆal\u200bcon', case_sensitive=True)
    assert not blocks('Falcon', 'falcon', case_sensitive=True)


@pytest.mark.parametrize(
    ('keyword', 'text', 'expected'),
    [
        ('cat', 'cat', True),
        ('cat', 'a (cat).', True),
        ('cat', 'concatenate, then cat', True),
        ('cat', 'cats', False),
        ('cat', 'bobcat', False),
        ('cat', 'cat_name', False),
        ('cat', 'écat', False),
        ('cat', 'cat\u200begory', False),
        ('кот', 'который', False),
        ('कम', 'कमी', False),
        ('c++', 'I like c++.', True),
        ('c++', 'abc++', False),
        ('cat', '이것은cat입니다', True),
        ('cat', '这是cat吗', True),
        ('기밀', '이것은 기밀입니다', True),
        ('사과', '회사과장', False),
        ('机密', '这是机密文件', True),
        ('ลับ', 'ความลับของ', True),
        ('cat', r'"one\ncat\n"', True),
        ('cat', r'\u00a0cat', True),
        ('cat', 'q=the%20cat%20sat', True),
        ('cat', '\x1b[1;31mcat\x1b[0m', True),
        ('cat', r'\u001b[31mcat', True),
        ('C++', 'C++x', False),
        ('C++', 'in C++, too', True),
        ('C++', 'C++로', True),
        ('.env', 'process.env', False),
        ('.env', 'app/.env', True),
        ('.env', '설정은.env', True),
    ],
)
def test_whole_words(keyword, text, expected):
    assert blocks(keyword, text, whole_words=True) == expected


def test_a_whole_word_is_found_among_overlapping_parts_of_words():
    guard = blocked_keywords(['new', 'new york', 'york', 'new yorkers'], whole_words=True)
    assert guard('renew yorkers, anew york').action == 'block'
    assert guard('renew yorkers').action == 'allow'


@dataclass
class Note:
    lines: list


def test_every_string_in_a_value_is_judged_alone():
    guard = blocked_keywords(['top secret', '12345678'])
    assert guard({'notes': [Note(['fine', 'top secret'])]}).action == 'block'
    assert guard({'top secret': 1}).action == 'block'
    assert guard({'account': 12345678}).action == 'block'
    assert guard(['top', 'secret', 'top ', 'secret', None]).action == 'allow'


def test_tool_stages_read_only_the_arguments_or_only_the_result():
    guard = blocked_keywords(['secret'])
    assert guard(ToolCallInfo('search', {'query': 'secret'})).action == 'block'
    assert guard(ToolCallInfo('secret', {'query': 'fine'})).action == 'allow'
    assert guard(ToolResultInfo('search', {'query': 'secret'}, result='fine')).action == 'allow'
    assert guard(ToolResultInfo('search', result=['secret'])).action == 'block'


def test_an_iterator_that_was_read_is_handed_on():
    assert blocked_keywords(['secret'])(iter(['a', 'b'])).replacement == ['a', 'b']


def test_nothing_quotes_a_keyword_unless_the_message_does():
    guard = blocked_keywords(['falcon'])
    decision = Policy(InputGuardrail(guard)).check_sync('input', 'project falcon')
    assert (decision.action, decision.guard) == ('block', 'blocked_keywords')
    assert 'falcon' not in f'{decision.message} {decision.info} {guard!r}'
    assert blocked_keywords(['falcon'], message='Not here.')('falcon').message == 'Not here.'


def test_values_past_a_limit_are_blocked():
    guard, deep = blocked_keywords(['secret']), []
    for _ in range(300):
        deep = [deep]
    assert '200' in guard(deep).message
    assert '64 MiB' in guard('a' * (MAX_TEXT + 1)).message


@pytest.mark.parametrize('offset', range(-12, 2))
def test_long_text_has_no_blind_spot(offset):
    guard, padding = blocked_keywords(['top secret'], whole_words=True), '.' * (2**16 + offset)
    assert guard(f'{padding}top  secret').action == 'block'
    assert guard(f'{padding}stop secret{padding}').action == 'allow'
    assert guard(f'{padding}top secrets').action == 'allow'


def test_a_guard_pickles_and_is_shared_by_threads():
    guard = pickle.loads(pickle.dumps(blocked_keywords({'cat'}, whole_words=True, message='No.')))
    with ThreadPoolExecutor(8) as pool:
        assert [verdict.message for verdict in pool.map(guard, ['cats', 'cat'] * 200)] == [None, 'No.'] * 200


@pytest.mark.parametrize(
    ('keywords', 'options', 'cause'),
    [
        ('secret', {}, 'list of strings'),
        (None, {}, 'list of strings'),
        ([], {}, 'empty'),
        (['a', ''], {}, 'none of them empty'),
        ([' \u200b'], {}, r'keywords\[0\]` is blank'),
        ([1], {}, 'list of strings'),
        (['a\0b\0'], {}, 'UTF-16'),
        (['a'], {'whole_words': 'no'}, 'whole_words'),
        (['a'], {'message': 1}, 'message'),
    ],
)
def test_misuse_is_refused_at_construction(keywords, options, cause):
    with pytest.raises(PolicyError, match=cause):
        blocked_keywords(keywords, **options)


def test_a_stream_holds_only_what_could_become_a_keyword():
    stream = blocked_keywords(['top secret', '기밀']).stream()
    chunks = ['Go to', 'wn. On top', '  ', '\u200b', 'se', 'ts. 여기', '는 to']
    assert [stream.feed(chunk) for chunk in chunks] == ['Go ', 'town. On ', '', '', '', 'top  \u200bsets. 여', '기는 ']
    assert stream.finish() == 'to'


def test_a_blocked_stream_stays_blocked():
    stream = blocked_keywords(['secret'], message='No.').stream()
    for step in (lambda: stream.feed('secret!'), lambda: stream.feed('fine'), stream.finish):
        with pytest.raises(OutputBlocked, match='No'):
            step()


@pytest.mark.anyio
@pytest.mark.parametrize('anyio_backend', ['asyncio'])
async def test_a_policy_streams_up_to_a_keyword(anyio_backend):
    async def chunks():
        for chunk in ('It is ', 'top se', 'cret', ' now'):
            yield chunk

    shown = ''
    with pytest.raises(OutputBlocked):
        async for text in Policy(OutputGuardrail(blocked_keywords(['top secret']))).stream(chunks()):
            shown += text
    assert shown == 'It is '


LETTERS = ['a', 'B', 'e', 'é', 'ß', 's', '-', '기', '길', '机']
NUL_PIECES = ['\0', '\\x0', '0']
PIECES = [*LETTERS, *NUL_PIECES, ' ', '\n', '\u00a0', '\u200b', '\u0301', '\u11af', '\u2011', '\\n', 'Ａ', '\ud800']


@settings(max_examples=600)
@given(
    keywords=st.lists(
        st.lists(st.sampled_from([*LETTERS, 'a s']), min_size=1, max_size=3).map(''.join), min_size=1, max_size=3
    ),
    chunks=st.lists(st.lists(st.sampled_from(PIECES), max_size=4).map(''.join), max_size=8),
    whole_words=st.booleans(),
    case_sensitive=st.booleans(),
)
def test_a_stream_agrees_with_the_whole_text(keywords, chunks, whole_words, case_sensitive):
    guard = blocked_keywords(keywords, whole_words=whole_words, case_sensitive=case_sensitive)
    text = ''.join(chunks)
    released, blocked = streamed(guard, chunks)
    assert blocked == (guard(text).action == 'block')
    assert text.startswith(released) if blocked else released == text


@given(st.data(), st.sampled_from(['Top  Secret', 'to\u200bp\r\nsecret', 'ｔｏｐ\u00a0secret', '기밀', 'STRAẞE']))
def test_no_part_of_a_keyword_is_released(data, written):
    before = data.draw(st.text('top s기\u200b', max_size=8)) + '.'
    text = f'{before}{written} and more'
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=12)))
    chunks = [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    released, blocked = streamed(blocked_keywords(['top secret', '기밀', 'strasse']), chunks)
    assert blocked
    assert before.startswith(released)


@pytest.mark.parametrize('whole_words', [False, True])
@pytest.mark.parametrize('written', [str, json.dumps, repr])
@pytest.mark.parametrize('encoding', ['utf-16', 'utf-16-be', 'utf-32'])
def test_wide_text_that_was_decoded_as_bytes_is_read(encoding, written, whole_words):
    def misread(text):
        return written(text.encode(encoding).decode(errors='replace'))

    guard = blocked_keywords(['top secret'], whole_words=whole_words)
    assert blocks('top secret', misread('It is TOP  secret.'), whole_words=whole_words)
    assert 'T' not in streamed(guard, misread('It is TOP  secret.'))[0]
    assert blocks('top secret', misread('A laptop secret.'), whole_words=whole_words) != whole_words
    assert streamed(guard, misread('It is top') + '\\') == (misread('It is top') + '\\', False)


def test_a_nul_still_parts_words_and_strings_stay_apart():
    assert blocks('secret', 'one\0secret\0two', whole_words=True)
    assert blocked_keywords(['secret'])(['s\0e\0c\0', 'r\0e\0t\0']).action == 'allow'
