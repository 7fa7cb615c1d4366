"""The model reads a text file as it does any text, so guards do too."""

from dataclasses import dataclass

import pytest
from pydantic_ai import Agent, BinaryContent, ModelResponse, TextPart, ToolCallPart, ToolReturn
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from handrail import InputGuardrail, Policy, ToolGuardrail, ToolResultInfo
from handrail_detectors import Pseudonymize, blocked_keywords, redact_personal_data
from handrail_pydantic_ai import Guardrails
from tests.provider import Call, Provider

RAW, CLEAN = b'kim@example.com,gold', b'[redacted:email],gold'
REDACTING = Policy(InputGuardrail(redact_personal_data), ToolGuardrail(result_guard=redact_personal_data))


@dataclass
class Export:
    file: BinaryContent


def csv(data=RAW):
    return BinaryContent(data, media_type='text/csv', identifier='customers')


def agent_on(provider, policy, **options):
    model = OpenAIChatModel('scripted', provider=OpenAIProvider(openai_client=provider.client()))
    return Agent(model, capabilities=[Guardrails(policy)], **options)


def cleaned(result):
    return REDACTING.check_sync('tool_result', ToolResultInfo('export', result=result)).value


@pytest.mark.parametrize('policy', [REDACTING, Policy(Pseudonymize())], ids=['redacted', 'masked'])
def test_a_file_in_a_prompt_and_in_a_result_reaches_no_provider(policy):
    def export():
        return csv()

    provider, file = Provider([Call('export', {}), 'Done.']), csv()
    agent_on(provider, policy, tools=[export]).run_sync(['Read this', file])
    assert b'kim@' not in provider.sent
    assert provider.last.raw.count(b',gold') == 2
    assert file.data == RAW


def test_a_file_in_a_supplied_history_is_cleaned():
    def model(messages, info):
        return ModelResponse([ToolCallPart('export') if len(messages) == 1 else TextPart('Done.')])

    def export():
        return csv()

    history = Agent(FunctionModel(model), tools=[export]).run_sync([csv()]).all_messages()
    provider = Provider(['Hello.'])
    agent_on(provider, REDACTING).run_sync('Hi', message_history=history)
    assert provider.sent.count(CLEAN) == 2


def test_a_file_is_judged_apart_from_the_text_around_it():
    seen = []
    policy = Policy(InputGuardrail([lambda text: not seen.append(text), blocked_keywords(['gold'], message='No.')]))
    result = agent_on(Provider(), policy).run_sync(['Read ', 'this', csv()])
    assert (seen, result.output) == (['Read this', RAW.decode()], 'No.')
    assert b'text/csv' not in result.all_messages_json()


@pytest.mark.parametrize(
    'holding',
    [lambda file: {'file': file}, Export, lambda file: ToolReturn('Exported.', content=['See', file, 'below'])],
    ids=['dict', 'dataclass', 'ToolReturn'],
)
def test_a_file_is_read_wherever_a_result_holds_it(holding):
    assert cleaned(holding(csv())) == holding(csv(CLEAN))


@pytest.mark.parametrize(
    ('media_type', 'data'),
    [
        ('application/json; charset=utf-8', CLEAN),
        ('application/ld+json', CLEAN),
        ('application/x-yaml', CLEAN),
        ('image/png', RAW),
        ('application/vnd.openxmlformats-officedocument.spreadsheetml.sheet', RAW),
    ],
)
def test_the_media_type_says_what_is_text(media_type, data):
    assert cleaned(BinaryContent(RAW, media_type=media_type)).data == data


@pytest.mark.parametrize('policy', [REDACTING, Policy(Pseudonymize())], ids=['redacted', 'masked'])
def test_bytes_of_another_encoding_are_kept(policy):
    korean, agent = '고객, '.encode('cp949'), Agent('test', capabilities=[Guardrails(policy)])
    [file] = agent.run_sync([csv(korean + RAW)]).all_messages()[0].parts[0].content
    assert file.data.startswith(korean) and file.data.endswith(b',gold') and b'kim@' not in file.data
