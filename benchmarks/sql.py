"""`read_only_sql`: usual queries, growth with length, and bad input."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import sqlglot

from benchmarks.measure import Options, Row, duration, race, times
from handrail import Policy, ToolCallInfo, ToolGuardrail
from handrail_detectors import read_only_sql

_TABLES = ['orders', 'customers']
_USUAL = {
    'a lookup': "SELECT id, status, total FROM orders WHERE customer_id = 42 AND status = 'open' LIMIT 20",
    'a join with totals': (
        'SELECT c.name, count(*) AS orders, sum(o.total) AS spent FROM orders o JOIN customers c '
        "ON c.id = o.customer_id WHERE o.placed >= '2024-01-01' GROUP BY c.name ORDER BY spent DESC LIMIT 10"
    ),
    'a CTE and a window': (
        "WITH monthly AS (SELECT date_trunc('month', placed) AS month, sum(total) AS revenue FROM orders "
        "WHERE status <> 'void' GROUP BY 1) SELECT month, revenue, revenue - lag(revenue) OVER (ORDER BY month) "
        'AS growth FROM monthly ORDER BY month'
    ),
}
_GROWING: dict[str, Callable[[int], str]] = {
    'unions': lambda count: ' UNION ALL '.join([_USUAL['a lookup'].removesuffix(' LIMIT 20')] * count),
    'conditions': lambda count: 'SELECT id FROM orders WHERE ' + ' OR '.join(['total > 5 AND id < 9'] * count),
    'CTEs': lambda count: 'WITH {} SELECT 1'.format(', '.join(f'c{n} AS (TABLE orders)' for n in range(count))),
}
_BAD = {
    'a write': 'DELETE FROM orders WHERE id = 1',
    'text that does not parse': 'SELECT id FROM WHERE total >',
    '10 MB': 'SELECT 1' + ' + 1' * 2_500_000,
    '1,000 brackets deep': 'SELECT ' + '(' * 1000 + '1' + ')' * 1000,
    'an unclosed string of 40 KB': "SELECT '" + 'a' * 40_000,
    '60 joins that make the parser guess': 'SELECT 1 FROM orders' + ' JOIN orders' * 60,
}


def run(options: Options) -> Iterable[Row]:
    rounds = 1 if options.quick else 9
    yield from _usual(rounds)
    yield from _growth(rounds, 2 if options.quick else 40)
    yield from _bad_input(rounds)


def _judging(query: str, expected: str) -> dict[str, Callable[[], object]]:
    guard = read_only_sql(tables=_TABLES)
    call = ToolCallInfo('run_sql', {'query': query})
    assert guard(call).action == expected
    policy = Policy(ToolGuardrail(guard=guard))
    return {'guard': partial(guard, call), 'policy': partial(policy.check_sync, 'tool_call', call)}


def _usual(rounds: int) -> Iterator[Row]:
    for case, query in _USUAL.items():
        parse_only = partial(sqlglot.parse_one, query, read='postgres')
        timed = race(_judging(query, 'allow') | {'sqlglot': parse_only}, rounds=rounds)
        peers = f'the bare guard {duration(timed["guard"])}; sqlglot.parse_one {duration(timed["sqlglot"])}'
        taken = duration(timed['policy'])
        yield Row(f'read_only_sql, {case}', taken, peers, taken, 'under 1 ms', timed['policy'] < 1e-3)


def _growth(rounds: int, count: int) -> Iterator[Row]:
    for case, build in _GROWING.items():
        timed = race({str(n): _judging(build(n), 'allow')['policy'] for n in (count, count * 10)}, rounds=rounds)
        short, long = timed.values()
        note = f'{count} take {duration(short)}'
        yield Row(
            f'read_only_sql, {count * 10} {case}',
            duration(long),
            note,
            times(long / short),
            'about 10×',
            long / short < 13,
        )


def _bad_input(rounds: int) -> Iterator[Row]:
    for case, query in _BAD.items():
        timed = race(_judging(query, 'block'), rounds=rounds)
        taken, note = duration(timed['policy']), f'the bare guard {duration(timed["guard"])}'
        yield Row(f'read_only_sql, refusing {case}', taken, note, taken, 'under 20 ms', timed['policy'] < 20e-3)
