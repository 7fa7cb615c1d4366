"""Reversible stand-ins for personal data, which the `Pseudonymize` guardrail adds to a policy.

A stand-in is the text that a model sees in place of a real value. To mask is to put stand-ins in, and to restore is to
put the real values back. A store keeps those values between runs.
"""
