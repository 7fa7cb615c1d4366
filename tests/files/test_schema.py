import inspect
from pathlib import Path
from typing import Any

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from handrail import PolicyError
from handrail.files import policy_from_data, policy_schema
from handrail.files.options import options_of
from handrail.files.registry import SECTIONS, Registry, is_factory


@pytest.fixture(scope='module')
def validator():
    schema = policy_schema()
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize('path', ['tests/files/version_1.yaml', 'examples/policy_file/policy.yaml'])
def test_real_policies_fit(validator, path):
    assert list(validator.iter_errors(YAML(typ='safe').load(Path(__file__).parents[2] / path))) == []


@pytest.mark.parametrize(
    'data',
    [
        {},
        {'input': []},
        {'inputs': [{'guard': 'redact_secrets'}]},
        {'version': 2, 'input': [{'guard': 'redact_secrets'}]},
        {'input': [{'guard': 'redact_secret'}]},
        {'input': [{'guard': 'blocked_keywords'}]},
        {'input': [{'guard': 'pseudonymize'}]},
        {'input': [{'guard': {'blocked_keywords': {'keywords': [7]}}}]},
        {'input': [{'guard': {'redact_secrets': {'only': ['jwt']}}}]},
        {'input': [{'guard': 'redact_secrets', 'on_error': 'ignore'}]},
        {'input': [{'guard': 'redact_secrets', 'max_retries': 1}]},
        {'output': [{'guard': {'each_text': {'guard': 'nothing'}}}]},
        {'pseudonymize': {'store': 'redis'}},
    ],
)
def test_the_schema_and_the_loader_refuse_alike(validator, data):
    assert not validator.is_valid(data)
    with pytest.raises(PolicyError):
        policy_from_data(data)


def test_every_built_in_option_is_reachable_and_typed():
    registry = Registry()
    for factory in (*SECTIONS.values(), *filter(is_factory, map(registry.load, registry.names))):
        options = options_of(factory)
        assert list(options) == list(inspect.signature(factory).parameters)
        assert [name for name, option in options.items() if option.annotation is Any] == []
