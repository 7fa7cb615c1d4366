from tests.installation.jobs import check

policy = 'tools: [{guard: {allowed_commands: {commands: [ls], arg: script}}}]'
assert check(policy, 'tool_call', '{"script": "ls"}').startswith('decision: allow')
assert check(policy, 'tool_call', '{"script": "ls; rm notes"}').startswith('decision: block')
