from pydantic_ai import Agent, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from handrail_pydantic_ai import Guardrails
from tests.installation.jobs import POLICY, PROMPT, REDACTED

echo = FunctionModel(lambda messages, info: ModelResponse([TextPart(messages[0].parts[0].content)]))
assert Agent(echo, capabilities=[Guardrails(POLICY)]).run_sync(PROMPT).output == REDACTED
