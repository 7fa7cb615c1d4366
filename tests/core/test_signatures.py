"""From Python 3.14, an annotation without quotes may name what is imported only for type checkers."""

import sys
from typing import TYPE_CHECKING

import pytest

from handrail import GuardContext, InputGuardrail, Policy
from handrail.files.options import options_of
from handrail.files.registry import is_factory

if TYPE_CHECKING:
    from decimal import Decimal

    from handrail import GuardrailResult

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason='Annotations are evaluated at once.')


def test_a_guard_takes_its_context():
    def within(context: GuardContext[Decimal], text: str = '') -> GuardrailResult | bool:
        return len(text) <= context.deps

    policy = Policy(InputGuardrail(within))
    assert [policy.check_sync('input', 'abc', deps=limit).action for limit in (2, 3)] == ['block', 'allow']
    assert not is_factory(within)


def test_a_factory_has_its_options():
    def at_most(limit: Decimal, unit: str = 'won'): ...

    assert list(options_of(at_most)) == ['limit', 'unit']
