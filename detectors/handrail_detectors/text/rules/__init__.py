"""The catalogue of rules. Where findings of equal length overlap, the earlier rule names the result."""

from handrail_detectors.text.rules import (
    addresses,
    assignments,
    bank_accounts,
    birth_dates,
    declarations,
    documents,
    door_codes,
    emails,
    http_authentication,
    identities,
    logins,
    opt_in,
    payments,
    people,
    phones,
    plain_passwords,
    private_keys,
    url_passwords,
    vendors,
    web_keys,
)
from handrail_detectors.text.rules.rule import Kind, Rule

RULES: tuple[Rule, ...] = (
    *vendors.RULES,
    *private_keys.RULES,
    *web_keys.RULES,
    *url_passwords.RULES,
    *http_authentication.RULES,
    *logins.RULES,
    *assignments.RULES,
    *declarations.RULES,
    *plain_passwords.RULES,
    *emails.RULES,
    *identities.RULES,
    *payments.RULES,
    *opt_in.RULES,
    *phones.RULES,
    *bank_accounts.RULES,
    *documents.RULES,
    *birth_dates.RULES,
    *door_codes.RULES,
    *people.RULES,
    *addresses.RULES,
)

CATALOGUE: tuple[Rule, ...] = tuple({rule.name: rule for rule in RULES}.values())
"""One record for each name, for listing `name`, `kind` and `default`."""

__all__ = ['CATALOGUE', 'RULES', 'Kind', 'Rule']
