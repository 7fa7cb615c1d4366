"""Places where people paste a credential."""

import json


def _escaped(text):
    return json.dumps(text)[1:-1]


def _as_is(text):
    return text


# The text around the value, and how the value itself is written there.
CONTEXTS = {
    '.env': ('DEBUG=false\n{NAME}=<>\nPORT=8080\n', _as_is),
    'JSON': ('{"service": "billing", "{name}": "<>", "retries": 3}', _escaped),
    'escaped JSON': (r'{"stdout": "{\"saved\": \"ok\\n<>\\n\"}"}', lambda text: _escaped(_escaped(text))),
    'YAML': ('env:\n  - name: {NAME}\n    value: <>\n  - name: PORT\n', lambda text: text.replace('\n', '\n      ')),
    'curl': ("curl -s https://api.example.com/v1/items -H 'X-Auth: <>' -d limit=10", _escaped),
    'logs': ('2026-03-01T09:30:12Z \x1b[31mERROR\x1b[0m rejected \x1b[1m<>\x1b[0m status=401', _escaped),
    'English': ('I tried again with <>. It still fails, can you help?', _as_is),
    'Korean': ('어제 받은 값은<>인데 오류가 납니다.', _as_is),
}


def pasted(context, name, value):
    """The text before the value, the value as it is written there, and the text after it."""
    template, write = CONTEXTS[context]
    before, after = template.replace('{name}', name).replace('{NAME}', name.upper()).split('<>')
    return before, write(value), after
