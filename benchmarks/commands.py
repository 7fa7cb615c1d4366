"""`allowed_commands`: usual commands, growth with length, and bad input."""

from collections.abc import Callable, Iterable
from functools import partial

from benchmarks.measure import Options, Row, duration, race, times
from handrail import Policy, ToolCallInfo, ToolGuardrail
from handrail_detectors import allowed_commands

_USUAL = {
    'one command': 'git status --short',
    'a pipeline': 'cd src && grep -rn "def main" --include=*.py . 2>/dev/null | head -20',
    'a commit message': 'git commit -m "$(cat <<\'EOF\'\nFix the retry delay\n\nIt doubled twice.\nEOF\n)"',
}
_GROWING: dict[str, Callable[[int], str]] = {
    'arguments': lambda count: 'cat' + ' "notes/a b.md"' * count,
    'a list': lambda count: 'git status && ' * count + 'git status',
    'a pipeline': lambda count: 'grep -v a | ' * count + 'head',
    'substitutions': lambda count: 'cat' + ' "$(git status)"' * count,
    'a here-document': lambda count: "cat <<'EOF'\n" + '배송이 시작되었습니다. It left on Tuesday.\n' * count + 'EOF',
}
_BAD = {
    'an open quote': 'git commit -m "Fix the',
    '10 MB': 'cat ' + 'a' * 10_000_000,
    '30,000 closing brackets': ')' * 30_000,
    '10,000 open arrays': 'a=(' * 10_000,
    '4,000 nested substitutions': 'cat $(' * 4000 + 'cat' + ')' * 4000,
    'an error after 999 pipes': 'cat a|' * 999 + ')',
}


def run(options: Options) -> Iterable[Row]:
    guard = allowed_commands(['git status', 'git commit', 'cd', 'grep', 'head', 'cat'])
    policy = Policy(ToolGuardrail(guard=guard))
    rounds = 1 if options.quick else 7

    def measure(command: str, expected: str) -> dict[str, float]:
        call = ToolCallInfo('shell', {'command': command})
        if guard(call).action != expected:
            raise AssertionError(f'Expected {expected!r} for {command[:40]!r}.')
        contenders = {'guard': partial(guard, call), 'policy': partial(policy.check_sync, 'tool_call', call)}
        return race(contenders, rounds=rounds)

    for case, command in _USUAL.items():
        yield _within(case, measure(command, 'allow'), 1e-3)
    for case, build in _GROWING.items():
        yield _growth(case, measure(build(80), 'allow'), measure(build(800), 'allow'))
    for case, command in _BAD.items():
        yield _within(f'refusing {case}', measure(command, 'block'), 50e-3)


def _within(case: str, timed: dict[str, float], target: float) -> Row:
    ours = duration(timed['policy'])
    note = f'bare guard {duration(timed["guard"])}'
    return Row(f'allowed_commands, {case}', ours, note, ours, f'under {duration(target)}', timed['policy'] < target)


def _growth(case: str, short: dict[str, float], long: dict[str, float]) -> Row:
    ratio = long['policy'] / short['policy']
    note = f'a tenth of it {duration(short["policy"])}; bare guard {times(long["guard"] / short["guard"])}'
    title = f'allowed_commands, {case} ten times as long'
    return Row(title, duration(long['policy']), note, times(ratio), 'about 10×, at most 15×', ratio <= 15)
