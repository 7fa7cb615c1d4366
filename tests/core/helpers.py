from handrail import GuardrailResult, redactor


def says(verdict, name='guard'):
    def guard(value):
        return verdict

    guard.__name__ = name
    return guard


def crash(value):
    raise RuntimeError(f'cannot read {value}')


@redactor
def hide_secret(text):
    return GuardrailResult.replace(text.replace('secret', '***')) if 'secret' in text else True


def actions(decision):
    return [(entry.guard, entry.action) for entry in decision.trail]
