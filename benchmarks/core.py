"""What the core adds around guards that do nothing."""

import functools
from collections.abc import Iterable

from benchmarks.measure import Options, Row, duration, race, race_async
from handrail import InputGuardrail, Policy

_MANY = 21


def run(options: Options) -> Iterable[Row]:
    policies = {str(count): Policy(InputGuardrail([lambda text: True] * count)) for count in (1, _MANY)}
    for method, timer in (('check_sync', race), ('check', race_async)):
        calls = {
            name: functools.partial(getattr(policy, method), 'input', 'Hello') for name, policy in policies.items()
        }
        seconds = timer(calls, rounds=1 if options.quick else 15)
        each = (seconds[str(_MANY)] - seconds['1']) / (_MANY - 1)
        fixed = seconds['1'] - each
        yield Row(f'`policy.{method}`, fixed cost', duration(fixed), target='≤ 5 µs', met=fixed <= 5e-6)
        yield Row(f'`policy.{method}`, each trivial guard', duration(each), target='≤ 1 µs', met=each <= 1e-6)
