# Try it: handrail eval examples/operations/policy.yaml examples/operations/cases.jsonl
version: 1

tools:
  - name: never
    hidden: ['drop_*']

  - name: shell
    tools: [shell]
    guard:
      - allowed_commands: {commands: [ls, wc, grep], otherwise: approve}

  - name: database
    tools: [run_sql]
    guard:
      - read_only_sql: {dialect: sqlite, tables: [jobs], otherwise: retry}

  - name: files
    tools: ['*_file']
    guard:
      - paths_within: {root: ., deny: ['*.pem', '.git/']}

  - name: network
    tools: [fetch]
    guard:
      - allowed_urls: {hosts: [wiki.example.com]}

  - name: capacity
    tools: [scale]
    guard:
      - allowed_arguments:
          schemas: {replicas: {minimum: 1, maximum: 5}}
          otherwise: approve

  # A tool that is added later needs a person until it has a rule of its own.
  - name: everything else
    except_tools: [shell, run_sql, read_file, write_file, fetch, scale]
    guard:
      - require_approval: {reason: This tool has no rule yet.}

  - name: loops
    guard:
      - max_calls: {limit: 20, count: all}
      - max_calls: {limit: 3, count: repeats}

  - name: secrets
    result_guard: [redact_secrets]
