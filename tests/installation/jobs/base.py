from tests.installation.jobs import PROMPT, REDACTED, check, handrail

assert handrail('redact', text=PROMPT) == REDACTED
named = handrail('redact', '--names', text='I am Jane Doe. 홍길동입니다.')
assert named == 'I am [redacted:person_name]. [redacted:person_name]입니다.'
assert REDACTED in check('input: [{guard: redact_personal_data}]', 'input', PROMPT)
assert check('input: [{guard: {blocked_keywords: {keywords: [kim]}}}]', 'input', PROMPT).startswith('decision: block')

urls = 'tools: [{guard: {allowed_urls: {hosts: [example.com]}}}]'
assert check(urls, 'tool_call', '{"url": "https://example.com"}').startswith('decision: allow')
assert check(urls, 'tool_call', '{"url": "https://example.org"}').startswith('decision: block')
