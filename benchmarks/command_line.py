"""The `handrail` command as a process: its CPU time, start-up included."""

import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path

from benchmarks import corpora
from benchmarks.measure import Options, Row, duration, times
from handrail_detectors import redact_personal_data, redact_secrets

SAMPLES = Path(__file__).parents[1] / 'examples' / 'policy_file'
# A child's peak memory starts at its parent's, so a small process does the launching.
LAUNCHER = """
import resource, subprocess, sys
code = subprocess.call([sys.executable, '-m', 'handrail_cli', *sys.argv[1:]], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(code, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def run(options: Options) -> Iterable[Row]:
    rounds = 1 if options.quick else 3
    seconds = min(_command('--help')[0] for _ in range(rounds * 3))
    yield Row('handrail --help', duration(seconds), target='under 200 ms', met=seconds < 0.2)
    with tempfile.TemporaryDirectory() as folder:
        yield from _start_up(Path(folder), rounds)
        yield from _redact(Path(folder, 'app.log'), 1 if options.quick else 100, rounds)
        yield from _eval(Path(folder), 200 if options.quick else 100_000, rounds)


def _command(*args: object) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    code, seconds, peak = subprocess.check_output([sys.executable, '-c', LAUNCHER, *map(str, args)]).split()
    if int(code) not in (0, 1):
        raise RuntimeError(f'handrail {args[0]} exited with {int(code)}.')
    return float(seconds), int(peak) * (1 if sys.platform == 'darwin' else 1024) / 1e6


def _start_up(folder: Path, rounds: int) -> Iterable[Row]:
    (line := folder / 'line.txt').write_text('Mail jo@example.com today.\n')
    commands = {
        'handrail redact, one line': ('redact', line),
        'handrail eval, 12 cases': ('eval', SAMPLES / 'policy.yaml', SAMPLES / 'cases.jsonl'),
    }
    for case, command in commands.items():
        yield Row(case, duration(min(_command(*command)[0] for _ in range(rounds))))


def _redact(path: Path, megabytes: int, rounds: int) -> Iterable[Row]:
    megabyte = corpora.json_logs(990_000) + '\n' + corpora.finding_on_every_line(9_998) + '\n'
    path.write_text(megabyte * megabytes, encoding='utf-8')

    def library() -> float:
        start = time.process_time()
        for _ in range(megabytes):  # In pieces, since one call takes at most 64 MiB.
            redact_personal_data(redact_secrets(megabyte).replacement)
        return time.process_time() - start

    results = [(library(), *_command('redact', path)) for _ in range(rounds)]
    scans, runs, peaks = zip(*results, strict=True)
    ratio, case = min(runs) / min(scans), f'handrail redact, {megabytes} MB of JSON logs'
    peers = f'the library, in memory: {duration(min(scans))}'
    yield Row(case, duration(min(runs)), peers, f'{times(ratio)} the time', 'at most 2×', ratio <= 2)
    yield Row(f'{case}: peak memory', f'{max(peaks):.0f} MB', target='under 200 MB', met=max(peaks) < 200)


def _eval(folder: Path, count: int, rounds: int) -> Iterable[Row]:
    samples = [json.loads(line) for line in (SAMPLES / 'cases.jsonl').read_text(encoding='utf-8').splitlines()]
    rows = list(islice(cycle(samples), count))
    (folder / 'cases.jsonl').write_text(''.join(json.dumps(row) + '\n' for row in rows))
    with (folder / 'cases.csv').open('w', encoding='utf-8', newline='') as file:
        writer = csv.DictWriter(file, ['stage', 'tool', 'value', 'expect'], extrasaction='ignore')
        writer.writeheader()
        writer.writerows(
            row if isinstance(row['value'], str) else row | {'value': json.dumps(row['value'])} for row in rows
        )
    for name in ('cases.jsonl', 'cases.csv'):
        rate = count / min(_command('eval', SAMPLES / 'policy.yaml', folder / name)[0] for _ in range(rounds))
        yield Row(
            f'handrail eval, {count:,} rows of {name}', f'{rate:,.0f} rows/s', '', '', 'at least 10,000', rate >= 1e4
        )
