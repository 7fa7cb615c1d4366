"""An output schema of the application's own, whose value need not look like the model's JSON."""

import itertools
import json

import pytest
from agents import AgentOutputSchemaBase

from handrail import GuardrailResult, OutputBlocked, OutputGuardrail, Policy
from handrail_detectors import redact_personal_data
from handrail_openai_agents import protect
from tests.conformance.support import MARKER, REDACTED, Spy
from tests.openai_agents_adapter.support import shows_marker


class Reading(AgentOutputSchemaBase):
    def __init__(self, read):
        self.read = read

    def is_plain_text(self):
        return False

    def is_strict_json_schema(self):
        return False

    def name(self):
        return 'notes'

    def json_schema(self):
        return {'type': 'object'}

    def validate_json(self, json_str):
        return self.read(json.loads(json_str))


def values(data):
    return list(data['notes'].values())


def guarded(sdk, guard, read=values):
    return protect(sdk.agent(output_type=Reading(read)), Policy(OutputGuardrail(guard)))


async def test_a_redaction_is_written_back(sdk, provider):
    provider.play([json.dumps({'notes': {'a': MARKER, 'b': 'Fine.'}})])
    result = await sdk.run(guarded(sdk, redact_personal_data))
    assert (result.final_output, shows_marker(result.to_input_list(), sdk.events)) == ([REDACTED, 'Fine.'], False)


async def test_a_replacement_with_no_json_blocks(sdk, provider):
    provider.play([json.dumps({'notes': {'a': 'One.'}})])
    with pytest.raises(OutputBlocked, match='does not fit'):
        await sdk.run(guarded(sdk, Spy(GuardrailResult.replace(['One.', 'Two.']))))


async def test_an_allowed_answer_keeps_the_keys_that_its_schema_needs(sdk, provider):
    provider.play([json.dumps({'notes': {}})])
    assert (await sdk.run(guarded(sdk, Spy(), lambda data: data['notes']))).final_output == {}


async def test_the_schemas_own_error_holds_only_guarded_text(sdk, provider):
    provider.play([f'Not JSON, {MARKER}'])
    with pytest.raises(json.JSONDecodeError) as raised:
        await sdk.run(guarded(sdk, redact_personal_data))
    assert not shows_marker(raised.value, sdk.events)


async def test_the_caller_gets_the_very_object_that_guards_judged_and_the_schema_is_left_alone(sdk, provider):
    guard, schema = Spy(), Reading(lambda data: [next(numbers)])
    agent, numbers = protect(sdk.agent(output_type=schema), Policy(OutputGuardrail(guard))), itertools.count()
    provider.play(['{}', '{}'])
    assert [(await sdk.run(agent)).final_output for _ in range(2)] == guard.seen == [[0], [1]]
    assert 'validate_json' not in vars(schema)
