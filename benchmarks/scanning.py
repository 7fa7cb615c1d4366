"""The speed of `redact_secrets` plus `redact_personal_data`, beside the harness's two, Presidio and detect-secrets.

Ours run in a policy's chain. The harness's are called directly, so none of its own machinery is counted.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import presidio_analyzer.predefined_recognizers as presidio
import tldextract
from detect_secrets.core.scan import scan_file
from detect_secrets.settings import default_settings
from pydantic_ai_harness.guardrails import detectors as harness

from benchmarks import corpora, first_scan
from benchmarks.measure import Options, Row, duration, race, times
from handrail import InputGuardrail, Policy
from handrail_detectors import redact_personal_data, redact_secrets

_LARGE = 500_000
_SMALL = 10_000  # Below this, a check's fixed cost shows, so direct calls are timed too.
_SLOW_PEERS_SAMPLE = 10_000
_CASES = (
    ('prose, ASCII', corpora.plain_prose, _LARGE, 50),
    ('prose with curly quotes and dashes', corpora.prose, _LARGE, 75),
    ('code', corpora.code, _LARGE, 100),
    ('prose with curly quotes', corpora.quoted_prose, 2_000, 60),
    ('prose with curly quotes', corpora.quoted_prose, 200, 20),
    ('JSON logs', corpora.json_logs, _LARGE, 40),
    ('Korean', corpora.korean, _LARGE, 35),
    ('a finding on every line', corpora.finding_on_every_line, _LARGE, 15),
    ('a CSV with a phone in each row', corpora.customer_table, _LARGE, None),
    ('a table of numbers', corpora.number_table, _LARGE, 3),
    ('logs with times, ids and addresses', corpora.service_logs, _LARGE, None),
    ('Korean in JSON escapes', corpora.escaped_korean, _LARGE, None),
)
_REPEATED = ('1', '4111 ', 'a@', 'a.', 'sk-', 'eyJaaaaaaaa-', 'token=', '://a:', '%20', '1\u200b')
_FIRST_SCAN = """
import time
start = time.process_time()
from handrail_detectors import redact_personal_data, redact_secrets
text = 'Please write to kim@example.com about the invoice.'
redact_secrets(text), redact_personal_data(text)
print(time.process_time() - start)
"""


def run(options: Options) -> Iterable[Row]:
    # Left alone, Presidio downloads a list of domains and detect-secrets may try what it finds on the issuer.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    with default_settings() as settings, tempfile.TemporaryDirectory() as folder:
        settings.disable_filters('detect_secrets.filters.common.is_ignored_due_to_verification_policies')
        yield from _against_peers(options, Path(folder))
        yield _first_scan(options, folder)
        yield from _first_stalls(options, folder)
    yield from _growth(options)
    yield _longest_stall(options)


def _both(*guards: Callable[[Any], Any]) -> Callable[[Any], None]:
    def redact(value: Any) -> None:
        for guard in guards:
            result = guard(value)
            if result.action == 'replace':
                value = result.replacement

    return redact


_race = partial(race, clock=time.process_time)
_ours = partial(Policy(InputGuardrail([redact_secrets, redact_personal_data])).check_sync, 'input')
_direct = _both(redact_secrets, redact_personal_data)
_harness = _both(harness.redact_secrets, harness.redact_personal_data)


def _against_peers(options: Options, folder: Path) -> Iterator[Row]:
    kinds = ('Email', 'CreditCard', 'Iban', 'UsSsn', 'Phone', 'KrRrn')
    recognizers = [getattr(presidio, f'{kind}Recognizer')() for kind in kinds]
    file = folder / 'sample.txt'
    for name, corpus, size, target in _CASES:
        size = min(size, 5_000) if options.quick else size
        text, sample = corpus(size), corpus(min(size, _SLOW_PEERS_SAMPLE))
        bytes_before = sys.getsizeof(text)
        file.write_text(sample, 'utf-8')
        contenders = {'ours': _ours, 'harness': _harness} | ({'direct': _direct} if size < _SMALL else {})
        seconds = _race(
            {tool: partial(run, text) for tool, run in contenders.items()}, rounds=1 if options.quick else 5
        )
        assert sys.getsizeof(text) == bytes_before, 'The text has cached its UTF-8, which a new one would not have.'
        direct = seconds.pop('direct', None)
        slow = _race(
            {
                'Presidio': lambda text=sample: [
                    each.analyze(text, each.supported_entities, None) for each in recognizers
                ],
                'detect-secrets': lambda: list(scan_file(str(file))),
            },
            rounds=1,
        )
        speeds = {tool: size / each for tool, each in seconds.items()}
        speeds |= {tool: len(sample.encode()) / each for tool, each in slow.items()}
        ratio = speeds['ours'] / speeds['harness']
        ours, *peers = (f'{tool} {speed / 1e6:.3g} MB/s' for tool, speed in speeds.items())
        yield Row(
            f'{name}, {size:,} bytes',
            ours.removeprefix('ours '),
            ', '.join(peers),
            f'{times(ratio)} the harness'
            + (f' ({times(seconds["harness"] / direct)} called directly)' if direct else ''),
            *((f'{target}×', ratio >= target) if target else ()),
        )


def _first_scan(options: Options, folder: str) -> Row:
    [seconds] = min(_in_new_process(folder, '-c', _FIRST_SCAN) for _ in range(1 if options.quick else 6))
    return Row('import and first scan', duration(seconds), target='under 300 ms', met=seconds < 0.3)


def _first_stalls(options: Options, folder: str) -> Iterator[Row]:
    for route in list(first_scan.ROUTES)[: 1 if options.quick else None]:
        runs = range(1 if options.quick else 3)
        stall, seconds = min(_in_new_process(folder, '-m', first_scan.__name__, route) for _ in runs)
        case, result = (
            f'longest stall of the event loop in a first scan: {route}',
            f'the scan takes {duration(seconds)}',
        )
        yield Row(case, duration(stall), result=result, target='under 25 ms', met=stall < 0.025)


def _in_new_process(folder: str, *arguments: str) -> list[float]:
    """The numbers that Python prints. From the second run on it has compiled bytecode at hand, as after an install."""
    environment = {**os.environ, 'PYTHONPYCACHEPREFIX': folder, 'PYTHONDONTWRITEBYTECODE': ''}
    return list(map(float, subprocess.check_output([sys.executable, *arguments], env=environment).split()))


def _growth(options: Options) -> Iterator[Row]:
    size = 1_000 if options.quick else 20_000
    growth: dict[str, dict[str, float]] = {'time': {}, 'memory': {}}
    for unit in _REPEATED:
        small, large = unit * (size // len(unit)), unit * (10 * size // len(unit))
        seconds = _race({'small': partial(_ours, small), 'large': partial(_ours, large)}, rounds=2)
        growth['time'][unit] = seconds['large'] / seconds['small']
        growth['memory'][unit] = _peak_memory(large) / _peak_memory(small)
    for measure, ratios in growth.items():
        worst = max(ratios, key=ratios.__getitem__)
        case = f'{measure} for ten times the input, worst of {len(ratios)} repeated patterns'
        yield Row(case, f'`{worst!a}`', result=times(ratios[worst]), target='about 10×', met=ratios[worst] < 15)


def _peak_memory(text: str) -> int:
    tracemalloc.start()
    try:
        _ours(text)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _longest_stall(options: Options) -> Row:
    text = (corpora.korean(200_000) + corpora.json_logs(200_000) + corpora.finding_on_every_line(20_000)) * (
        1 if options.quick else 40
    )

    def longest_stall() -> float:
        worker = threading.Thread(target=_ours, args=(text,))
        longest, last = 0.0, time.perf_counter()
        worker.start()
        while worker.is_alive():
            time.sleep(0.001)
            longest, last = max(longest, (now := time.perf_counter()) - last - 0.001), now
        return longest

    stall = min(longest_stall() for _ in range(3))
    case = f'longest wait of another thread during a {len(text.encode()) / 1e6:.0f} MB scan'
    return Row(case, duration(stall), target='about 10 ms', met=stall < 0.015)
