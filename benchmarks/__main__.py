"""Runs the benchmarks, and prints their figures as one Markdown table. docs/benchmarks.md gives the methods.

Each topic is a module of this package, whose `run(options)` yields rows. Peers are measured in the same process.
"""

import argparse
import importlib
from pathlib import Path

from benchmarks.measure import Options, Row

TOPICS = (
    'outside',
    'accuracy',
    'scanning',
    'keywords',
    'quoting',
    'names',
    'addresses',
    'streaming',
    'slow_checks',
    'remote_checks',
    'core',
    'guards',
    'stand_ins',
    'commands',
    'sql',
    'urls',
    'models',
    'agent_runs',
    'agent_peers',
    'durable',
    'mcp_calls',
    'command_line',
)


def as_markdown(row: Row) -> str:
    met = {True: 'yes', False: '**no**', None: ''}[row.met]
    return f'| {row.case} | {row.ours} | {row.peers} | {row.result} | {row.target} | {met} |'


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog='python -m benchmarks', description=__doc__)
    parser.add_argument('topics', nargs='*', metavar='TOPIC', help=f'any of: {", ".join(TOPICS)} (default: all)')
    parser.add_argument('--data', type=Path, help='the folder that holds pii_spans.jsonl, pii_cases.jsonl and names/')
    parser.add_argument('--material', type=Path, help='the folder of clones that docs/benchmarks.md lists')
    parser.add_argument('--quick', action='store_true', help='only show that the benchmarks run')
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(TOPICS):
        parser.error(f'unknown topic: {", ".join(sorted(unknown))}')
    return arguments


def main() -> None:
    arguments = parse_arguments()
    options = Options(data=arguments.data, quick=arguments.quick, material=arguments.material)
    print('| Case | Handrail | Peers | Result | Target | Met |\n|---|---|---|---|---|---|')
    for topic in arguments.topics or TOPICS:
        print(f'| **{topic}** | | | | | |')
        for row in importlib.import_module(f'benchmarks.{topic}').run(options):
            print(as_markdown(row), flush=True)


if __name__ == '__main__':
    main()
