"""The catalogue of rules. Where findings of equal length overlap, the earlier rule names the result."""

from handrail_detectors.rules import (
    assignments,
    emails,
    identities,
    key_material,
    logins,
    opt_in,
    payments,
    phones,
    vendors,
)
from handrail_detectors.rules.record import Kind, Rule

RULES: tuple[Rule, ...] = (
    *vendors.RULES,
    *key_material.RULES,
    *logins.RULES,
    *assignments.RULES,
    *emails.RULES,
    *identities.RULES,
    *payments.RULES,
    *opt_in.RULES,
    *phones.RULES,
)

CATALOGUE: tuple[Rule, ...] = tuple({rule.name: rule for rule in RULES}.values())
"""One record for each name, for listing `name`, `kind` and `default`."""

__all__ = ['CATALOGUE', 'RULES', 'Kind', 'Rule']
