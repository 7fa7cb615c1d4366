"""The catalogue of rules. Where findings of equal length overlap, the earlier rule names the result."""

from handrail_detectors.rules import opt_in, vendors
from handrail_detectors.rules.record import Kind, Rule

RULES: tuple[Rule, ...] = (*vendors.RULES, *opt_in.RULES)

CATALOGUE: tuple[Rule, ...] = tuple({rule.name: rule for rule in RULES}.values())
"""One record for each name, for listing `name`, `kind` and `default`."""

__all__ = ['CATALOGUE', 'RULES', 'Kind', 'Rule']
