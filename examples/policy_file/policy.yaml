# Try it: handrail eval examples/policy_file/policy.yaml examples/policy_file/cases.jsonl
version: 1

input:
  - guard:
      - redact_secrets
      - redact_personal_data
      - blocked_keywords:
          keywords: [internal-only, 대외비]
          message: I cannot discuss that.

tools:
  - hidden: [drop_database]
  - tools: [read_file]
    guard:
      - paths_within: {root: workspace}
  - tools: [refund]
    guard:
      - max_calls: {limit: 1}
      - require_approval: {reason: Refunds need a supervisor.}
  - result_guard: [redact_secrets, redact_personal_data]

output:
  - guard: [redact_secrets, redact_personal_data]
  # On trial: it records what it would block, and changes nothing.
  - shadow: true
    guard:
      - allowed_urls: {hosts: [example.com, '*.example.com']}
