from handrail_clients import protect
from tests.installation.jobs import POLICY, PROMPT, REDACTED
from tests.provider import Provider

provider = Provider(['Hello.'])
client = protect(provider.sync_client('chat'), POLICY)
client.chat.completions.create(model='scripted', messages=[{'role': 'user', 'content': PROMPT}])
assert provider.last.body['messages'][0]['content'] == REDACTED
