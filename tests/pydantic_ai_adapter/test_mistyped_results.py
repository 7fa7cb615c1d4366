"""A stand-in in a model's date field is sent and stored without a warning."""

import datetime

import pytest
from pydantic import BaseModel, Field
from pydantic_ai import Agent, BinaryImage, ToolReturn
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from handrail import Policy
from handrail_detectors import Pseudonymize
from handrail_pydantic_ai import Guardrails
from tests.conformance.drivers import PNG
from tests.provider import Call, Provider

pytestmark = pytest.mark.filterwarnings('error:Pydantic serializer warnings')


class Patient(BaseModel):
    dob: datetime.date = Field(serialization_alias='birthDate')


class Contact(BaseModel):
    email: str


PATIENT = Patient(dob=datetime.date(1986, 4, 12))


def run(result):
    def find():
        return result

    provider = Provider([Call('find', {}), 'Done.'])
    model = OpenAIChatModel('scripted', provider=OpenAIProvider(openai_client=provider.client()))
    return Agent(model, tools=[find], capabilities=[Guardrails(Policy(Pseudonymize()))]).run_sync('Hi'), provider


@pytest.mark.parametrize('result', [PATIENT, [PATIENT], {'found': (PATIENT,)}, ToolReturn(PATIENT)], ids=type)
def test_the_model_and_history_get_the_stand_in(result):
    ended, provider = run(result)
    assert '{"birthDate":"standin-date_of_birth-' in provider.last.tool_results[0]
    assert b'1986-04' not in provider.sent + ended.all_messages_json()


def test_what_is_beside_it_keeps_its_type():
    ended, _ = run([PATIENT, Contact(email='kim@example.com'), BinaryImage(PNG, media_type='image/png')])
    assert list(map(type, ended.all_messages()[2].parts[0].content)) == [dict, Contact, BinaryImage]
