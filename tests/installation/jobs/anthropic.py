import json

import httpx2
from anthropic import Anthropic

from handrail_clients import protect
from tests.installation.jobs import POLICY, PROMPT, REDACTED


def echo(request):
    text = json.loads(request.content)['messages'][0]['content']
    return httpx2.Response(200, json={'content': [{'type': 'text', 'text': text}]})


client = Anthropic(api_key='none', http_client=httpx2.Client(transport=httpx2.MockTransport(echo), trust_env=False))
messages = [{'role': 'user', 'content': PROMPT}]
answer = protect(client, POLICY).messages.create(model='scripted', max_tokens=9, messages=messages)
assert answer.content[0].text == REDACTED
