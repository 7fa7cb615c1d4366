import dataclasses
from typing import Annotated

import pytest
from pydantic import AfterValidator, AliasChoices, BaseModel, Field, SecretStr

from handrail.adapter.json_patching import as_json_value, patched, read_json


class Order(BaseModel):
    cents: Annotated[int, AfterValidator(lambda euros: euros * 100)]
    note: str = Field(alias='Note')


def test_only_what_a_guard_changed_is_written_again():
    raw = {'cents': 5, 'Note': 'secret', 'ignored': 'secret'}
    before = Order(**raw)
    assert patched(raw, before, before.model_copy(update={'note': '***'})) == {'cents': 5, 'Note': '***'}


class Login(BaseModel):
    user: str = Field(validation_alias=AliasChoices('name', 'account'))
    keys: list[SecretStr]


def test_alias_choices_and_secrets_survive_a_replacement():
    raw = {'account': 'kim', 'keys': ['a']}
    before = Login(**raw)
    after = before.model_copy(update={'user': '***', 'keys': [*before.keys, SecretStr('b')]})
    assert patched(raw, before, after) == {'account': '***', 'keys': ['a', 'b']}


def test_a_secret_default_is_left_out():
    class Report(BaseModel):
        text: str = ''
        signing_key: SecretStr = SecretStr('ours')

    @dataclasses.dataclass
    class Memo:
        text: str = ''
        signing_key: SecretStr = SecretStr('ours')  # noqa: RUF009

    assert as_json_value(Report()) == as_json_value(Memo()) == {'text': ''}


@pytest.mark.parametrize(('text', 'has_repeats'), [('[{"a": 2}]', False), ('[{"a": 1, "a": 2}]', True)])
def test_a_repeated_key_is_reported(text, has_repeats):
    assert read_json(text) == ([{'a': 2}], has_repeats)
