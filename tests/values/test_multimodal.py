import re
from dataclasses import dataclass, replace
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.values import PartFormat, TextRuns, is_large, is_text, read_texts, register_shape


@dataclass
class Text:
    text: str
    metadata: Any = None


@dataclass
class Image:
    url: str


@dataclass
class Result:
    value: Any
    content: Any = None
    metadata: Any = None


MARKER = object()
FORMAT = PartFormat(
    text_of=lambda part: part.text if isinstance(part, Text) else part if isinstance(part, str) else None,
    with_text=lambda part, text: replace(part, text=text) if isinstance(part, Text) else text,
    is_marker=lambda part: part is MARKER,
)
register_shape(Image)
register_shape(Text, text='text')
register_shape(Result, text='value', parts={'content': FORMAT})


def redact(text):
    return re.sub(r'[a-z]+@[a-z]+\.com|\d{4}(?: \d{4}){3}', '[redacted:it]', text)


def redact_parts(parts, change=redact):
    runs = TextRuns(parts, FORMAT)
    return runs.rebuild([change(text) for text in runs.texts])


def test_an_attachment_separates_texts_and_a_marker_does_not():
    assert TextRuns([MARKER, 'a', MARKER, Text('b'), Image('u'), MARKER, 'c'], FORMAT).texts == ['ab', 'c']


def test_parts_keep_their_metadata():
    untouched = Text(' and ', 2)
    result = redact_parts([Text('to al@x.com', 1), MARKER, untouched, Text('bo@y.com', 3), Image('cy@z.com')])
    assert result == [Text('to [redacted:it]', 1), MARKER, untouched, Text('[redacted:it]', 3), Image('cy@z.com')]
    assert result[2] is untouched


def test_parts_that_a_finding_crosses_merge_behind_their_marker():
    result = redact_parts(['Hi. ', Text('Pay 4111 1111 ', 1), MARKER, Text('1111 1111 now', 2), MARKER, '. Bye'])
    assert result == ['Hi. ', MARKER, Text('Pay [redacted:it] now', 1), MARKER, '. Bye']


def test_a_stand_in_is_not_split_where_it_resembles_the_value():
    assert redact_parts(['to al', '@x.example'], lambda _: 'to standin-email-abc@masked.example') == [
        'to standin-email-abc@masked.example'
    ]


def test_emptied_parts_are_dropped_but_for_one():
    assert redact_parts(['a ', 'b', ' c'], lambda text: text.replace('b', '')) == ['a ', ' c']
    assert redact_parts(['a ', 'b'], lambda _: '') == ['']


@pytest.mark.parametrize('line', ['Write to al@x.com: card 4111 1111 1111 1111.\n', 'al@x.com\n', '메일al@x.com입니다'])
def test_long_repetitive_parts_keep_their_boundaries(line):
    parts = [Text(line * count, count) for count in (900, 1, 700, 2)]
    assert redact_parts(parts) == [Text(redact(part.text), part.metadata) for part in parts]


@given(st.lists(st.lists(st.sampled_from(['al@x.com', 'word', 'the', '4111 1111 1111 1111']), max_size=60), max_size=5))
def test_findings_inside_parts_move_no_text(word_lists):
    parts = [f'Part {", ".join(words)}.\n' for words in word_lists]
    assert redact_parts(parts) == [redact(part) for part in parts]


@given(st.lists(st.text('ab .', max_size=8) | st.just(MARKER), min_size=1), st.text('ab .'), st.sampled_from([1, 60]))
def test_the_parts_always_add_up_to_the_new_text(parts, new, scale):
    parts = ['', *(part if part is MARKER else part * scale for part in parts)]
    result = redact_parts(parts, lambda _: new * scale)
    assert ''.join(part for part in result if part is not MARKER) == new * scale
    assert result.count(MARKER) == parts.count(MARKER)


def test_the_walk_reads_only_what_a_shape_shows():
    image, metadata = Image('al@x.com'), {'owner': 'al@x.com'}
    value = Result({'to': 'al@x.com'}, ['bo@', Text('y.com'), image, Text('hi', metadata)], metadata)
    texts = read_texts(value)
    assert texts.strings == ['to', 'al@x.com', 'bo@y.com', 'hi']
    result = texts.rebuild(dict(enumerate(map(redact, texts.strings))))
    assert result == Result({'to': '[redacted:it]'}, ['[redacted:it]', image, Text('hi', metadata)], metadata)
    assert result.metadata is metadata
    assert value.content[0] == 'bo@'


def test_a_shape_can_make_its_own_copy():
    @dataclass
    class Rendered:
        text: str

    register_shape(Rendered, fields=['text'], replace=lambda value, changed: Text(changed['text']))
    assert read_texts([Rendered('a')]).rebuild({0: 'b'}) == [Text('b')]


def test_attachments_do_not_make_a_value_large():
    assert not is_large(Result('a', [Image('x' * 10**6)]))
    assert is_large(Result('a', ['x' * 10**6]))


def test_is_text():
    assert all(map(is_text, ['a', Text('a'), Result('a'), Result(Text('a')), [Text('a'), Image('u')]]))
    assert not any(map(is_text, [None, 1, ['a'], [], Image('u'), [Image('u')], Result({'a': 1}), [Text('a'), {}]]))
