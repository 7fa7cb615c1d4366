import dataclasses
import enum
import math
import pickle
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel, SecretStr

from handrail import PolicyError, ToolCallInfo
from handrail_detectors import allowed_arguments


class Env(enum.Enum):
    TEST = 'test'


class Line(BaseModel):
    price: Decimal


@dataclasses.dataclass
class Box:
    price: float


def nested(depth):
    return [nested(depth - 1)] if depth else 1


def verdict(schema, value, **options):
    return allowed_arguments({'x': schema}, **options)(ToolCallInfo('pay', {'x': value}))


AT_MOST_100 = {'maximum': 100}
PRICED = {'properties': {'price': AT_MOST_100}, 'required': ['price']}
NOT_PROD = {'not': {'pattern': 'prod'}}


@pytest.mark.parametrize(
    ('schema', 'fitting', 'others'),
    [
        (AT_MOST_100, [100, -1, 99.5, Decimal('100.00')], [101, 10**400, Decimal('100.000000000000000001')]),
        (AT_MOST_100, [], ['500', '5', None, True, [500], {'a': 1}, math.nan, -math.inf, Decimal('sNaN'), object()]),
        ({'type': ['number', 'null'], 'maximum': 100}, [None, 5], [101, '5']),
        ({'maximum': 100, 'maxLength': 2}, [5, 'ab'], [101, 'abc', []]),
        ({'anyOf': [AT_MOST_100, {'const': 'all'}]}, [5, 'all'], [101, 'more']),
        ({'items': AT_MOST_100}, [[], [1, 2], (1,), {1}], [[101], ['101'], 5, iter([101])]),
        (PRICED, [Line(price='9.99'), Box(1.0), {'price': 1}], [Line(price=101), Box(101), {'price': '1'}, {}, 'a']),
        (NOT_PROD, ['test'], ['prod', ['prod'], None]),
        ({'enum': ['test', 0.1]}, ['test', Env.TEST, Decimal('0.1')], ['Test', ['test'], SecretStr('test')]),
        ({'pattern': '^[a-z$]+$'}, ['abc', 'a$'], ['abc\n', 'ABC', 5]),
        ({'pattern': r'^\d+$'}, ['12'], ['１２']),
        ({'multipleOf': 0.01}, [19.99, Decimal('0.07'), 3], [0.001]),
        ({'format': 'date'}, [date(2027, 1, 2), '2027-01-02'], ['soon', 20270102]),
        ({'$defs': {'small': AT_MOST_100}, 'items': {'$ref': '#/$defs/small'}}, [[1]], [[101], ['1']]),
        ({'type': 'array'}, [nested(32), [0] * 9_999], [nested(33), [0] * 10_000]),
    ],
)
def test_only_what_the_schema_has_checked_is_allowed(schema, fitting, others):
    assert [verdict(schema, value).action for value in fitting] == ['allow'] * len(fitting)
    assert [verdict(schema, value).action for value in others] == ['block'] * len(others)


def test_the_reason_gives_every_broken_rule_and_no_value():
    guard = allowed_arguments({'amount': AT_MOST_100, 'to': {'type': 'string'}}, otherwise='approve')
    result = pickle.loads(pickle.dumps(guard))(ToolCallInfo('pay', {'amount': 777}))
    assert result.message == """Needs approval: 'amount' does not fit {"maximum": 100}, and 'to' is missing."""
    assert (result.action, result.info) == ('approve', {'arguments': ['amount', 'to']})


@pytest.mark.parametrize(
    ('schemas', 'problem'),
    [
        ({}, 'must map'),
        ({'x': 100}, 'keyword that checks'),
        ({'x': {'description': 'Small.'}}, 'keyword that checks'),
        ({'x': {'maximum': math.nan}}, 'JSON data'),
        ({'x': {'maximun': 100}}, "Did you mean 'maximum'"),
        ({'x': {'items': {'max': 100}}}, "unknown keyword 'max'"),
        ({'x': {'maximum': '100'}}, 'not valid at .*maximum'),
        ({'x': {'pattern': '('}}, 'not valid'),
        ({'x': {'format': 'email'}}, 'format that cannot be checked'),
        ({'x': {'$ref': 'https://example.com/schema'}}, 'leads nowhere'),
    ],
)
def test_a_schema_that_would_not_check_what_it_says_is_refused(schemas, problem):
    with pytest.raises(PolicyError, match=problem):
        allowed_arguments(schemas)
