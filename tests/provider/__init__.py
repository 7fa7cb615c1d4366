"""A scripted provider behind the real `openai` and `anthropic` clients. It runs in process and opens no socket.

provider = Provider([Call('lookup', {'order': 7}), 'It has shipped.'])
client = provider.client()            # an `AsyncOpenAI` that speaks Chat Completions and Responses
client = provider.anthropic_client()  # an `AsyncAnthropic` that speaks Messages
...
assert b'secret' not in provider.sent
"""

from tests.provider.replies import Call, Reply
from tests.provider.requests import Request
from tests.provider.transport import Provider, ScriptExhausted

__all__ = ['Call', 'Provider', 'Reply', 'Request', 'ScriptExhausted']
