import copy
import dataclasses
import datetime
import enum
import itertools
import subprocess
import sys
import uuid
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from decimal import Decimal
from functools import cached_property
from pathlib import PurePosixPath
from types import MappingProxyType, SimpleNamespace
from typing import Annotated, Any
from urllib.parse import urlsplit

import pydantic
import pydantic_core
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.values import MAX_DEPTH, MAX_TEXT, LimitExceeded, is_large, read_texts


def scrub(value, old='hush', new='gone'):
    texts = read_texts(value)
    return texts.rebuild({i: text.replace(old, new) for i, text in enumerate(texts.strings) if old in text})


def as_sent(value):
    """All that either SDK could make of a tool result."""
    return f'{value} {value!r} {pydantic_core.to_json(value, by_alias=True, fallback=repr).decode()}'


Point = namedtuple('Point', 'x label')


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    note: Any
    unshown: str = dataclasses.field(default='', repr=False)


@pydantic.dataclasses.dataclass
class Validated:
    note: str


class Open(pydantic.BaseModel, extra='allow', frozen=True):
    note: Any = None
    excluded: str = pydantic.Field('', exclude=True)


class Tag(str):
    pass


class Rows(list):
    pass


BUILDERS = [
    lambda text: text,
    lambda text: {text: [text, (text, 1, None, True, 2.5)]},
    lambda text: {(text, 1): 2},
    lambda text: {text},
    lambda text: frozenset({text}),
    lambda text: deque([text], maxlen=3),
    lambda text: OrderedDict(a=text),
    lambda text: defaultdict(list, a=[text]),
    lambda text: Counter({text: 2}),
    lambda text: MappingProxyType({'a': text}),
    lambda text: Rows([text]),
    lambda text: Point(1, text),
    lambda text: Frozen([Frozen(text)], text),
    lambda text: Validated(text),
    lambda text: Open(note=Open(note=text), excluded=text, **{text: text}),
    lambda text: pydantic.RootModel[list[str]]([text]),
    lambda text: Tag(text),
    lambda text: b'\xff' + text.encode(),
    lambda text: bytearray(text.encode()),
    lambda text: PurePosixPath('/srv', text),
    lambda text: pydantic.AnyUrl(f'https://example.com/?key={text}'),
    lambda text: pydantic.PostgresDsn(f'postgres://user:{text}@db/app'),
]


@pytest.mark.parametrize('build', BUILDERS)
def test_a_copy_keeps_the_type_and_the_original_is_untouched(build):
    value = build('a-hush')
    result = scrub(value)
    assert (type(result), result) == (type(value), build('a-gone'))
    assert value == build('a-hush')


@pytest.mark.parametrize('build', BUILDERS)
def test_a_clean_value_is_not_copied(build):
    value = build('clean')
    assert scrub(value) is value
    assert scrub([value, 'hush'])[0] is value


def test_names_reach_through_lists_and_keys_have_none():
    texts = read_texts({'token': ['a', ('b',)], 'row': Frozen('c', 'd'), b'raw': Point(1, 'e'), 'tag': Tag('f')})
    assert dict(zip(texts.strings, texts.names, strict=True)) == {
        **dict.fromkeys(['token', 'row', 'raw', 'tag']),
        'a': 'token',
        'b': 'token',
        'c': 'note',
        'd': 'unshown',
        'e': 'label',
        'f': 'tag',
    }


def test_the_same_text_can_change_under_one_name_only():
    shared = ['x']
    texts = read_texts({'tags': shared, 'password': shared})
    assert texts.rebuild({texts.names.index('password'): '*'}) == {'tags': ['x'], 'password': ['*']}


def test_keys_that_change_alike_lose_no_entry():
    texts = read_texts({'a': 1, 'x': 2, 'b': 3, 'x (2)': 4})
    result = texts.rebuild({texts.strings.index('a'): 'x', texts.strings.index('b'): 'x'})
    assert list(result.items()) == [('x (3)', 1), ('x', 2), ('x (4)', 3), ('x (2)', 4)]


@pytest.mark.parametrize('number', [4111111111111111, 4111111111111111.0, Decimal(4111111111111111)])
def test_a_long_number_is_read_as_its_digits(number):
    value = {'card': number, number: [number, 7]}
    assert scrub(value, '4111111111111111', 'card') == {'card': 'card', 'card (2)': ['card', 7]}


def test_numbers_can_be_left_out_and_odd_floats_are_harmless():
    assert read_texts([10**15, 'a'], numbers=False).strings == ['a']
    assert read_texts([float('inf'), float('nan'), 1e9 + 0.5, True, 10**5000]).strings == []


def test_dates_and_ids_are_read_as_printed():
    values = [uuid.UUID(int=5), datetime.date(2020, 1, 2)]
    assert read_texts(values).strings == [str(value) for value in values]


@pytest.mark.parametrize('label', ['pw', 'password'])
def test_a_field_is_read_under_its_name_and_its_alias(label):
    class Login(pydantic.BaseModel):
        pw: str = pydantic.Field(alias='password')

    texts = read_texts(Login(password='x'))
    assert texts.rebuild({texts.names.index(label): '*'}) == Login(password='*')


class Derived(pydantic.BaseModel):
    note: str

    @pydantic.computed_field
    @cached_property
    def quoted(self) -> str:
        return f'<{self.note}>'


class FromPrivate(pydantic.BaseModel):
    _key: str = 'hush'

    @pydantic.computed_field
    def key(self) -> str:
        return self._key


class Serialised(pydantic.BaseModel):
    parts: list[Annotated[str, pydantic.PlainSerializer(lambda text: text[::-1])]]


class WholeSerialised(pydantic.BaseModel):
    @pydantic.model_serializer
    def dump(self):
        return 'hush'


class Brittle(pydantic.BaseModel):
    note: str

    @pydantic.computed_field
    def position(self) -> int:
        return self.note.index('hu' + 'sh')


@dataclasses.dataclass
class Printed:
    note: str
    suffix = ''

    def __str__(self):
        return f'{self.note}{self.suffix}'


class PrintsMore(Printed):
    suffix = ' hush'


class OnlyRepr:
    def __str__(self):
        return 'clean'

    def __repr__(self):
        return 'hush'


class Level(enum.StrEnum):
    LOW = 'hush'


class Picky(dict):
    def __init__(self, *, note):
        super().__init__(note=note)


@pytest.mark.parametrize(
    ('value', 'expected'),
    [
        (Derived(note='hush'), Derived(note='gone')),
        (FromPrivate(), {'key': 'gone'}),
        (Serialised(parts=['hsuh']), {'parts': ['gone']}),
        (WholeSerialised(), 'gone'),
        (Brittle(note='hush'), {'note': 'gone', 'position': 0}),
        (Printed('hush'), Printed('gone')),
        (PrintsMore('a'), 'a gone'),
        (OnlyRepr(), 'clean'),
        (SimpleNamespace(a='hush'), "namespace(a='gone')"),
        (ValueError('hush'), 'gone'),
        (Level.LOW, 'gone'),
        (Picky(note='hush'), {'note': 'gone'}),
        ({'a': 'hush'}.values(), "dict_values(['gone'])"),
        (urlsplit('https://me:hush@example.com/'), 'https://me:gone@example.com/'),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_is_judged_as_the_model_would_receive_it(value, expected):
    assert 'hush' in as_sent(value)
    result = scrub(value)
    assert (type(result), result) == (type(expected), expected)
    assert 'hush' not in as_sent(result)


def test_a_model_that_is_not_built_yet_still_shows_its_computed_fields():
    class Inner(FromPrivate, defer_build=True):
        pass

    class Outer(pydantic.BaseModel):
        inner: Inner

    assert scrub(Outer(inner={})).inner == {'key': 'gone'}


@pytest.mark.filterwarnings('error')
def test_deprecated_and_unset_fields():
    class Old(pydantic.BaseModel):
        note: str = pydantic.Field(deprecated=True)
        unset: str

    @dataclasses.dataclass
    class Partial:
        note: str
        unset: str = dataclasses.field(init=False)

    assert vars(scrub(Old.model_construct(note='hush'))) == vars(scrub(Partial('hush'))) == {'note': 'gone'}


def test_cycles_point_at_the_copy():
    @dataclasses.dataclass
    class Node:
        links: list

    value = {'items': []}
    node = Node(value['items'])
    value['items'] += [value, value['items'], node, 'hush']
    value['node'] = node
    result = scrub(value)
    assert result['items'][0] is result
    assert result['items'][1] is result['items']
    assert 'hush' not in repr(result)
    assert value['items'][3] == 'hush'


def test_a_cycle_through_a_tuple_or_a_model_leaks_nothing():
    looped = ([], 'hush')
    looped[0].append(looped)
    model = Open(note=['hush'])
    model.note.append(model)
    assert 'hush' not in repr(scrub([looped, model]))


@pytest.mark.parametrize('pair', [lambda v: [v, v], lambda v: {'a': v, 'b': v}, lambda v: Frozen(v, v)])
def test_shared_values_are_read_once(pair):
    value = 'hush'
    for _ in range(100):
        value = pair(value)
    strings = read_texts(scrub(value)).strings
    assert len(strings) < 10
    assert 'gone' in strings
    assert 'hush' not in strings


def test_an_iterator_is_read_and_its_items_are_not_lost():
    rows = (row for row in ['a', {'b': 'hush'}])
    assert scrub({'rows': rows, 'again': rows}) == {'rows': ['a', {'b': 'gone'}], 'again': ['a', {'b': 'gone'}]}
    verdict = read_texts(Frozen(map(str, range(2)))).verdict({})
    assert (verdict.action, verdict.replacement) == ('replace', Frozen(['0', '1']))
    assert read_texts(['a']).verdict({}).action == 'allow'


@pytest.mark.parametrize(
    'wrap', [lambda v: [v], lambda v: {'a': v}, Frozen, lambda v: Open(note=v), lambda v: OrderedDict(a=v)]
)
def test_the_depth_limit_is_exact(wrap):
    value = 'hush'
    for _ in range(MAX_DEPTH):
        value = wrap(value)
    assert 'gone' in read_texts(scrub(value)).strings
    with pytest.raises(LimitExceeded, match='200 levels'):
        read_texts(wrap(value))


@pytest.mark.parametrize(
    'build',
    [
        lambda: 'x' * (MAX_TEXT + 1),
        lambda: bytes(MAX_TEXT + 1),
        lambda: ['x' * 2**20] * 65,
        lambda: itertools.repeat('x' * 2**20),
    ],
)
def test_too_much_text_is_refused(build):
    with pytest.raises(LimitExceeded, match='64 MiB'):
        read_texts(build())


def test_an_endless_iterator_is_refused(monkeypatch):
    monkeypatch.setattr('handrail.values.reader.MAX_ITEMS', 1000)
    with pytest.raises(LimitExceeded, match='items'):
        read_texts(itertools.count())


words = st.sampled_from(['', 'a', 'hush', 'a hush', '\ud800\0'])
json_values = st.recursive(
    words | st.integers() | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=4) | st.tuples(inner, inner) | st.dictionaries(words, inner),
    max_leaves=12,
)


@given(json_values)
def test_rebuilding_equals_editing_the_printed_form(value):
    before = copy.deepcopy(value)
    assert repr(scrub(value)) == repr(value).replace('hush', 'gone')
    assert value == before


def test_is_large():
    looped = []
    looped.append(looped)
    rows = iter(['x' * 10**6])
    for small in ['hello', None, {'a': [1, 'b']}, Open(note='x'), rows, object()]:
        assert not is_large(small)
    for large in ['x' * 10**6, [1] * 10**4, {'a': Frozen(Open(more=b'x' * 10**6))}, OrderedDict(a=Tag('x' * 10**6))]:
        assert is_large(large)
    assert is_large(looped)
    assert next(rows)


def test_plain_values_import_nothing_heavy():
    code = (
        'import sys; from handrail.values import read_texts; read_texts({"a": [1, {"b"}]});'
        'assert not {"pydantic", "pydantic_ai", "agents"} & set(sys.modules)'
    )
    subprocess.run([sys.executable, '-c', code], check=True)
