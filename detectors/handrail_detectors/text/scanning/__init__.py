"""The engine that runs rules over text. It knows no rule by name.

A text passes through these modules in turn:

1. `long_text` cuts a long one into blocks, `stream` does so for one that arrives in chunks, and `batch` joins the
   strings of a structured value into one. `automaton` tells them where a cut is safe.
2. `rule_scanner` looks for every rule's trigger in one pass (`triggers`), and `rule_matcher` tries the rule there.
   If the text has escapes, both run again on it with those decoded: the second reading (`escapes`).
3. `search` merges what overlaps. Where a finding may have hidden its neighbour, it scans the redacted text too: the
   second look. `id_columns` then drops the numbers that a table's heading shows to be ids.
4. `writing` puts the placeholders in.
"""
