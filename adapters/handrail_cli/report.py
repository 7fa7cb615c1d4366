"""Prints an evaluation for people."""

from typing import Any, Final

from handrail_cli.terminal import duration, say, table

_LISTED: Final = 50


def show(summary: dict[str, Any]) -> None:
    confusion = summary['confusion']
    table([('expected \\ got', *confusion), *((expect, *got.values()) for expect, got in confusion.items())])
    _section(('action', 'precision', 'recall', 'cases'), [_score(*item) for item in summary['scores'].items()], 1)
    header = ('stage', 'guard', 'runs', 'fired', 'errors', 'median', 'p95', 'max')
    _section(header, [_guard(guard) for guard in summary['guards']], 2)
    _listing('Failed', ('expected', 'got', 'value'), [_failure(failure) for failure in summary['failures']])
    _listing('Flipped', ('old policy', 'new policy'), [_flip(flip) for flip in summary.get('flips', ())])

    cases, failed = summary['cases'], len(summary['failures'])
    flipped = f', {len(summary["flips"]):,} flipped' if 'flips' in summary else ''
    say()
    say(f'{cases:,} case{"s" * (cases != 1)}: {cases - failed:,} passed, {failed:,} failed{flipped}.')


def _section(header: tuple[str, ...], rows: list[tuple[object, ...]], text_columns: int) -> None:
    if rows:
        say()
        table([header, *rows], text_columns=text_columns)


def _listing(title: str, columns: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    _section((title, 'stage', *columns), rows[:_LISTED], len(columns) + 2)
    if len(rows) > _LISTED:
        say(f'... and {len(rows) - _LISTED:,} more, which --json lists.')


def _score(action: str, score: dict[str, Any]) -> tuple[object, ...]:
    shares = ('-' if score[key] is None else _percent(score[key]) for key in ('precision', 'recall'))
    return action, *shares, score['cases']


def _percent(share: float) -> str:
    return f'{share if share == 1 else min(share, 0.999):.1%}'  # One miss in many must not round up to perfect.


def _guard(guard: dict[str, Any]) -> tuple[object, ...]:
    times = (duration(guard[f'{key}_seconds']) for key in ('median', 'p95', 'max'))
    name = guard['guard'] + ' (shadow)' * guard['shadow']
    return guard['stage'], name, guard['runs'], guard['fired'], guard['errors'], *times


def _failure(failure: dict[str, Any]) -> tuple[object, ...]:
    got = _verdict(failure['got'], failure['guard'], failure['got'] == failure['expect'])
    return *_place(failure), failure['expect'], got, failure['excerpt'] or '(not shown)'


def _flip(flip: dict[str, Any]) -> tuple[object, ...]:
    new = _verdict(flip['new'], flip['new_guard'], flip['new'] == flip['old'])
    return *_place(flip), _verdict(flip['old'], flip['old_guard'], False), new


def _place(row: dict[str, Any]) -> tuple[str, str]:
    return f'line {row["line"]}', row['stage'] + (f' {row["tool"]}' if row['tool'] else '')


def _verdict(action: str, guard: str | None, value_differs: bool) -> str:
    return action + (f' by {guard}' if guard else '') + ', with another value' * value_differs
