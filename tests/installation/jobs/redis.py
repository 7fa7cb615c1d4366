import os
import secrets

from handrail import Policy, ToolCallInfo
from handrail_detectors import Pseudonymize, RedisStore

key, conversation = secrets.token_urlsafe(), secrets.token_hex()
one, other = (
    Policy(Pseudonymize(reveal_to=['send'], store=RedisStore(os.environ['REDIS_URL'], key=key, ttl=60)))
    for _ in range(2)
)
stand_in = one.check_sync('input', 'kim@example.com', conversation_id=conversation).value
assert 'kim' not in stand_in
revealed = other.check_sync('tool_call', ToolCallInfo('send', {'to': stand_in}), conversation_id=conversation)
assert revealed.value == {'to': 'kim@example.com'}
