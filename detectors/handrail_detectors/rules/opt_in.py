"""Personal data that is found only when `only=` names it."""

from handrail_detectors.rules.record import Rule


def _is_cpf(value: str) -> bool:
    from stdnum.br import cpf

    return cpf.is_valid(value)


RULES = (
    Rule('br_cpf', 'personal', r'\d{3}\.\d{3}\.\d{3}-\d\d', check=_is_cpf, default=False),
    Rule('br_cpf', 'personal', r'\d{11}', label='cpf', check=_is_cpf, default=False),
)
