from dbos import DBOS
from pydantic_ai import Agent, ModelResponse, TextPart
from pydantic_ai.durable_exec.dbos import DBOSDurability
from pydantic_ai.models.function import FunctionModel

from handrail_pydantic_ai import Guardrails
from tests.installation.jobs import POLICY, PROMPT, REDACTED

echo = FunctionModel(lambda messages, info: ModelResponse([TextPart(messages[0].parts[0].content)]))
agent = Agent(echo, name='echo', capabilities=[Guardrails(POLICY), DBOSDurability()])


@DBOS.workflow()
def answer(prompt):
    return agent.run_sync(prompt).output


DBOS(config={'name': 'echo', 'system_database_url': 'sqlite:///echo.sqlite', 'run_admin_server': False})
DBOS.launch()
assert answer(PROMPT) == REDACTED
DBOS.destroy()
