"""An agent that may also answer in text can ask the user for a date that has two readings."""

import datetime
import re

from pydantic import BaseModel
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from handrail import Policy
from handrail_detectors import Pseudonymize
from handrail_pydantic_ai import Guardrails


class Intake(BaseModel):
    born: datetime.date


def test_the_model_is_told_what_to_ask():
    def model(messages, info):
        if 'Ask the user for the date of birth' in repr(messages):
            return ModelResponse([TextPart('Which month?')])
        born = re.search(r'standin-\w+-[a-z]{16}', repr(messages))[0]
        return ModelResponse([ToolCallPart(info.output_tools[0].name, {'born': born})])

    agent = Agent(FunctionModel(model), output_type=[Intake, str], capabilities=[Guardrails(Policy(Pseudonymize()))])
    assert agent.run_sync('DOB 04/12/1986').output == 'Which month?'
