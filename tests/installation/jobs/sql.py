from tests.installation.jobs import check

policy = 'tools: [{guard: {read_only_sql: {arg: query}}}]'
assert check(policy, 'tool_call', '{"query": "SELECT 1"}').startswith('decision: allow')
assert check(policy, 'tool_call', '{"query": "DELETE FROM orders"}').startswith('decision: block')
