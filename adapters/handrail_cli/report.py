"""Prints an evaluation for people."""

from collections import Counter
from typing import Any, Final

from handrail_cli.terminal import duration, say, table

_LISTED: Final = 50
_FIELDS_LISTED: Final = 20
_FIELD_WIDTH: Final = 40


def show(summary: dict[str, Any]) -> None:
    confusion = summary['confusion']
    outcomes = next(iter(confusion.values()))
    table([('expected \\ got', *outcomes), *((expect, *got.values()) for expect, got in confusion.items())])
    _section(('action', 'precision', 'recall', 'cases'), [_score(*item) for item in summary['scores'].items()], 1)
    header = ('stage', 'guard', 'runs', 'fired', 'errors', 'median', 'p95', 'max')
    guards = _named(summary['guards'])
    _section(header, [_guard(name, guard) for name, guard in guards], 2)
    for name, guard in guards:
        _thresholds(name, guard)
    _listing('Failed', ('expected', 'got', 'value'), [_failure(failure) for failure in summary['failures']])
    _listing('Flipped', ('old policy', 'new policy'), [_flip(flip) for flip in summary.get('flips', ())])

    cases, failed = summary['cases'], len(summary['failures'])
    flipped = f', {len(summary["flips"]):,} flipped' if 'flips' in summary else ''
    say()
    _ignored(summary['ignored_fields'])
    for each in summary['doubtful_tools']:
        say('Warning: the policy names no tool {tool!r} (line {line}). Did you mean {policy_has!r}?'.format(**each))
    for gate in summary['gates']:
        say(_gate(gate))
    if errors := summary['cases_with_errors']:
        say(
            f'A guard had an error in {errors:,} of the cases'
            + ', which fails every gate' * bool(summary['gates'])
            + '.'
        )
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
    return action, _percent(score['precision']), _percent(score['recall']), score['cases']


def _percent(share: float | None) -> str:
    if share is None:
        return '-'
    return f'{share if share == 1 else min(share, 0.999):.1%}'  # One miss in many must not round up to perfect.


def _named(guards: list[dict[str, Any]]) -> list[tuple[str, dict[str, Any]]]:
    """Give each guard a name that no other at its stage has."""
    uses: Counter[tuple[str, str]] = Counter()
    named = []
    for guard in guards:
        name = ' in '.join(filter(None, (guard['guard'], guard['guardrail']))) + ' (shadow)' * guard['shadow']
        uses[guard['stage'], name] += 1
        named.append((f'{name} #{count}' if (count := uses[guard['stage'], name]) > 1 else name, guard))
    return named


def _guard(name: str, guard: dict[str, Any]) -> tuple[object, ...]:
    times = (duration(guard[f'{key}_seconds']) for key in ('median', 'p95', 'max'))
    return guard['stage'], name, guard['runs'], guard['fired'], guard['errors'], *times


def _thresholds(name: str, guard: dict[str, Any]) -> None:
    if guard['thresholds']:
        say()
        say(f'{name}, at {guard["stage"]}' + f' (errors left out: {guard["errors"]:,})' * bool(guard['errors']))
        header = ('threshold', 'caught', 'missed', 'false alarms', 'precision', 'recall')
        table([header, *map(_threshold, guard['thresholds'])])


def _threshold(row: dict[str, Any]) -> tuple[object, ...]:
    marks = ', '.join(['current'] * row['current'] + ['best F1'] * row['best'])
    counts = row['caught'], row['missed'], row['false_alarms']
    return (
        f'{row["threshold"]}' + f' ({marks})' * bool(marks),
        *counts,
        *map(_percent, (row['precision'], row['recall'])),
    )


def _ignored(fields: list[dict[str, Any]]) -> None:
    names = [f'{each["field"][:_FIELD_WIDTH]} (line {each["line"]})' for each in fields]
    if len(names) > _FIELDS_LISTED:
        names[_FIELDS_LISTED:] = ['and more, which --json lists']
    if names:
        say(f'Ignored as notes: {", ".join(names)}.')


def _gate(gate: dict[str, Any]) -> str:
    figure = 'undefined' if gate['value'] is None else _percent(gate['value'])
    measured = f'{gate["name"]} is {figure} ({gate["right"]:,} of {gate["of"]:,})'
    return f'Gate {"passed" if gate["passed"] else "FAILED"}: {measured}, and must reach {gate["minimum"] * 100:g}%.'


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
