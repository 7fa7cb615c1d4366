"""The model reads a text file as it does any text, so guards do too."""

from dataclasses import dataclass

import pytest
from pydantic_ai import Agent, BinaryContent, ModelResponse, TextPart, ToolCallPart, ToolReturn
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from handrail import InputGuardrail, Policy, PolicyError, ToolGuardrail, ToolResultInfo
from handrail_detectors import Pseudonymize, blocked_keywords, redact_personal_data
from handrail_pydantic_ai import Guardrails
from tests.provider import Call, Provider

RAW, CLEAN = b'kim@example.com,gold', b'[redacted:email],gold'
KOREAN = '고객,'.encode('cp949') + RAW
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
@pytest.mark.parametrize(
    'holding',
    [lambda file: file, lambda file: [{'file': file}], Export, lambda file: ToolReturn('Exported.', content=[file])],
    ids=['alone', 'dict', 'dataclass', 'ToolReturn'],
)
def test_a_result_whose_file_does_not_decode_is_blocked(policy, holding):
    decision = policy.check_sync('tool_result', ToolResultInfo('export', result=holding(csv(KOREAN))))
    assert decision.action == 'block' and 'Save it as UTF-8' in decision.message


@pytest.mark.parametrize('policy', [REDACTING, Policy(Pseudonymize())], ids=['redacted', 'masked'])
def test_an_earlier_result_whose_file_does_not_decode_gets_a_note(policy):
    def export():
        return csv(KOREAN)

    history, provider = Agent('test', tools=[export]).run_sync('Hi').all_messages()[:-1], Provider(['Hello.'])
    history.append(ModelResponse([TextPart('Done.')]))
    assert agent_on(provider, policy).run_sync('Hi', message_history=history).output == 'Hello.'
    assert 'Save it as UTF-8' in provider.last and b'kim@' not in provider.sent


def test_a_file_that_does_not_decode_cannot_be_masked_and_is_restored_as_it_is():
    policy, file = Policy(Pseudonymize()), csv(KOREAN)
    with pytest.raises(PolicyError, match='Save it as UTF-8'):
        policy.mask_sync([file], conversation_id='chat-1')
    assert policy.restore_sync(file, conversation_id='chat-1') is file


def test_a_file_is_read_in_the_charset_of_its_media_type():
    file = cleaned(BinaryContent(KOREAN, media_type='text/csv; charset=cp949'))
    assert file.data == '고객,'.encode('cp949') + CLEAN
