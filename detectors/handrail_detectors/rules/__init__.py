"""The catalogue of rules. Where findings of equal length overlap, the earlier rule names the result."""

from handrail_detectors.rules import emails, identities, key_material, opt_in, payments, phones, settings, vendors
from handrail_detectors.rules.record import Kind, Rule

RULES: tuple[Rule, ...] = (
    *vendors.RULES,
    *key_material.RULES,
    *settings.RULES,
    *emails.RULES,
    *identities.RULES,
    *payments.RULES,
    *opt_in.RULES,
    *phones.RULES,
)

CATALOGUE: tuple[Rule, ...] = tuple({rule.name: rule for rule in RULES}.values())
"""One record for each name, for listing `name`, `kind` and `default`."""

__all__ = ['CATALOGUE', 'RULES', 'Kind', 'Rule']
