import agents

from handrail_openai_agents import GuardedRunner, protect
from tests.installation.jobs import POLICY, PROMPT, REDACTED
from tests.provider import Provider

agents.set_trace_processors([])
provider = Provider(['Hello.'])
agent = agents.Agent('support', model=agents.OpenAIResponsesModel('scripted', provider.client()))
GuardedRunner.run_sync(protect(agent, POLICY), PROMPT)
assert provider.last.body['input'][0]['content'] == REDACTED
