"""Plays the model's part, so that the example needs no API key. Like a real model, it knows only what it is sent."""

import json
import re

from tests.provider import Call, Request

STAND_IN = re.compile(r'standin-(?P<kind>[a-z_]+)-[a-z]+')


def reply(request: Request) -> Call | str:
    """Redirect order 1003 to the person whom the customer named, then pass on the result or the refusal."""
    if request.tool_results:
        result = request.tool_results[-1]
        return json.loads(result)['error'] if result.startswith('{"error"') else result
    said = {match['kind']: match[0] for match in STAND_IN.finditer(request.user_texts[-1])}
    delivery = {'recipient': said['person_name'], 'address': said['street_address'], 'phone': said['phone']}
    return Call('redirect', {'order_id': 1003, **delivery})
