# Every key of format 1. Later releases must read this file, unedited, to the same effect.
version: 1

pseudonymize:
  only: [email]
  reveal_to: [send_mail]
  store: handrail_detectors:MemoryStore

input:
  - guard:
      - redact_secrets
      - secret_data: {only: [], extra: {badge: 'EMP-\d{4}'}, placeholder: '<{name}>'}
      - blocked_keywords: {keywords: [Falcon], case_sensitive: true, whole_words: true, message: Not here.}
    judge_history: true
  - guard:
      judge: {question: 'Is this homework?', ask: 'tests.files.own_guards:ask', action: block, message: No homework.}
    parallel: true
    timeout: 5
    on_error: block

tools:
  - hidden: [drop_database]
  - tools: [deploy]
    max_retries: 1
    guard:
      - require_approval: {when: 'tests.files.own_guards:is_production', reason: Touches production.}
  - tools: [copy]
    guard: [{paths_within: {root: /srv/files, args: [source, target]}}]
  - tools: [send_mail]
    guard:
      - max_calls: {limit: 1}
      - after_reading: {tools: [browse], then: block}
  - tools: [browse]
    guard: [{allowed_urls: {hosts: ['*.example.com']}}]
    result_guard:
      - for_tool_result_text: {guard: 'tests.files.own_guards:no_shouting', on_other: allow}
      - personal_data: {only: [credit_card]}

output:
  - guard:
      - redact_personal_data
      - each_text:
          guard:
            blocked_keywords: {keywords: [refund]}
    max_retries: 0
  - guard: [{for_text: {guard: 'tests.files.own_guards:must_cite'}}]
    shadow: true
