"""`python -m benchmarks [TOPIC...]` prints one Markdown table, with peers measured in the same process."""

import argparse
import importlib
from pathlib import Path

from benchmarks.measure import Options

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
    'mcp_calls',
    'command_line',
)


def main() -> None:
    parser = argparse.ArgumentParser(prog='python -m benchmarks', description=__doc__)
    parser.add_argument('topics', nargs='*', metavar='TOPIC', help=f'any of: {", ".join(TOPICS)} (default: all)')
    parser.add_argument('--data', type=Path, help='the folder that holds pii_spans.jsonl, pii_cases.jsonl and names/')
    parser.add_argument('--material', type=Path, help='the folder of clones that docs/benchmarks.md lists')
    parser.add_argument('--quick', action='store_true', help='only show that the benchmarks run')
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(TOPICS):
        parser.error(f'unknown topic: {", ".join(sorted(unknown))}')

    options = Options(arguments.data, arguments.quick, arguments.material)
    print('| Case | Handrail | Peers | Result | Target | Met |\n|---|---|---|---|---|---|')
    for topic in arguments.topics or TOPICS:
        print(f'| **{topic}** | | | | | |')
        for row in importlib.import_module(f'benchmarks.{topic}').run(options):
            met = {True: 'yes', False: '**no**', None: ''}[row.met]
            print(f'| {row.case} | {row.ours} | {row.peers} | {row.result} | {row.target} | {met} |', flush=True)


if __name__ == '__main__':
    main()
