"""What each tool finds and what it wrongly flags: Handrail, the harness, Presidio's recognizers and detect-secrets."""

import json
import random
import re
import sysconfig
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import presidio_analyzer.predefined_recognizers as presidio
import tldextract
from detect_secrets.core.scan import scan_file
from detect_secrets.settings import default_settings
from pydantic_ai_harness.guardrails import detectors as harness

from benchmarks.measure import Options, Row
from handrail_detectors import personal_data, redact_secrets
from tests.fakes import FORMATS, fake
from tests.fakes.contexts import CONTEXTS, pasted

Span = tuple[int, int]
Finder = Callable[[str], list[Span]]

_PLACEHOLDER = re.compile(r'\[redacted:\w+\]')
_NOT_LIBRARY = {'test', 'tests', 'idle_test', 'site-packages', 'dist-packages'}
_COMMON = (
    'anthropic_key',
    'openai_key',
    'aws_access_key',
    'github_token',
    'slack_token',
    'stripe_key',
    'google_api_key',
    'jwt',
    'private_key',
)
_HARNESS_KINDS = ('email', 'credit_card', 'iban', 'us_ssn')
_PRESIDIO = {
    'email': presidio.EmailRecognizer,
    'credit_card': presidio.CreditCardRecognizer,
    'iban': presidio.IbanRecognizer,
    'us_ssn': presidio.UsSsnRecognizer,
    'phone': presidio.PhoneRecognizer,
    'kr_rrn': presidio.KrRrnRecognizer,
    'ip_address': presidio.IpRecognizer,
}


class _Trial(NamedTuple):
    """The tools that removed all of one credential, and those that removed any of it."""

    removed: set[str]
    touched: set[str]


def run(options: Options) -> Iterable[Row]:
    # Left alone, Presidio downloads a list of domains and detect-secrets may try what it finds on the issuer.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    with default_settings() as settings, tempfile.TemporaryDirectory() as folder:
        settings.disable_filters('detect_secrets.filters.common.is_ignored_due_to_verification_policies')
        yield from _credentials(options, Path(folder))
        yield _standard_library(options)
    for name, measure in (('pii_spans.jsonl', _spans), ('pii_cases.jsonl', _cases)):
        if options.data is None or not (options.data / name).is_file():
            yield Row(name, 'not measured', result='the file is absent: pass its folder as --data')
            continue
        rows = [json.loads(line) for line in (options.data / name).read_text('utf-8').splitlines()]
        yield from measure(rows[::10] if options.quick else rows)


def _credentials(options: Options, folder: Path) -> Iterator[Row]:
    def detect_secrets(text: str) -> str:
        file = folder / 'pasted.txt'
        file.write_text(text, 'utf-8')
        for value in sorted({found.secret_value for found in scan_file(str(file))}, key=len, reverse=True):
            text = text.replace(value, '[redacted:secret]')
        return text

    tools = {
        'ours': lambda text: _redacted(redact_secrets, text),
        'harness': lambda text: _redacted(harness.redact_secrets, text),
        'detect-secrets': detect_secrets,
    }
    rng = random.Random(0)

    def trial(name: str, context: str) -> _Trial:
        before, value, after = pasted(context, name, fake(name, rng))
        results = {tool: redact(before + value + after) for tool, redact in tools.items()}
        return _Trial(
            removed={tool for tool, text in results.items() if _is_within(_PLACEHOLDER.sub('', text), before + after)},
            touched={tool for tool, text in results.items() if value not in text},
        )

    names = list(FORMATS)[::10] if options.quick else list(FORMATS) * 2
    everything: list[_Trial] = []
    for context in CONTEXTS:
        trials = [trial(name, context) for name in names]
        everything += trials
        yield _shares(f'Credentials wholly removed, {context}', [each.removed for each in trials])
    yield _shares(f'Credentials wholly removed, all {len(set(names))} formats', [each.removed for each in everything])
    common = [trial(name, context) for name in _COMMON * (1 if options.quick else 5) for context in CONTEXTS]
    yield _shares(
        f'Credentials wholly removed, the {len(_COMMON)} commonest formats', [each.removed for each in common]
    )
    yield _shares('Credentials at least partly removed', [each.touched for each in everything], target=None)


def _redacted(guard: Callable[[str], Any], text: str) -> str:
    verdict = guard(text)
    return verdict.replacement if verdict.action == 'replace' else text


def _is_within(rest: str, surroundings: str) -> bool:
    """Whether every character that a tool left, in order, comes from the text around the credential."""
    characters = iter(surroundings)
    return all(character in characters for character in rest)


def _shares(case: str, successes: list[set[str]], target: float | None = 0.97) -> Row:
    def share(tool: str) -> float:
        return sum(tool in tools for tools in successes) / len(successes)

    ours = share('ours')
    peers = ', '.join(f'{peer} {share(peer):.1%}' for peer in ('harness', 'detect-secrets'))
    verdict = () if target is None else (f'{ours:.1%}', f'{target:.0%}', ours >= target)
    return Row(f'{case} ({len(successes):,})', f'{ours:.1%}', peers, *verdict)


def _standard_library(options: Options) -> Row:
    root = Path(sysconfig.get_path('stdlib'))
    files = sorted(file for file in root.rglob('*.py') if _NOT_LIBRARY.isdisjoint(file.relative_to(root).parts))
    files = files[::50] if options.quick else files
    alarms: Counter[str] = Counter()
    for file in files:
        text = file.read_text('utf-8', 'replace')
        alarms['ours'] += bool(redact_secrets.find(text))
        alarms['harness'] += harness.redact_secrets(text).action != 'allow'
        alarms['detect-secrets'] += any(True for _ in scan_file(str(file)))
    return Row(
        f'Standard library files with a secret alarm, of {len(files)}',
        str(alarms['ours']),
        f'harness {alarms["harness"]}, detect-secrets {alarms["detect-secrets"]}',
        str(alarms['ours']),
        'at most 2',
        alarms['ours'] <= 2,
    )


def _finders(kind: str) -> dict[str, Finder]:
    ours, recognizer = personal_data(only=[kind]), _PRESIDIO[kind]()
    finders: dict[str, Finder] = {
        'ours': lambda text: [(found.start, found.end) for found in ours.find(text)],
        'Presidio': lambda text: [
            (found.start, found.end) for found in recognizer.analyze(text, recognizer.supported_entities, None)
        ],
    }
    if kind in _HARNESS_KINDS:
        theirs = harness.personal_data(only=[kind])
        finders['harness'] = lambda text: _replaced_spans(text, _redacted(theirs, text))
    return finders


def _replaced_spans(text: str, redacted: str) -> list[Span]:
    """The harness gives no positions, so they are worked out from what it left."""
    match = re.fullmatch('(.+?)'.join(map(re.escape, _PLACEHOLDER.split(redacted))), text, re.DOTALL)
    assert match is not None
    return list(match.regs[1:])


def _spans(rows: list[dict[str, Any]]) -> Iterator[Row]:
    for kind in _PRESIDIO:
        truth = [[(span['start'], span['end']) for span in row['spans'] if span['kind'] == kind] for row in rows]
        if not any(truth):
            continue
        scores = {}
        for tool, find in _finders(kind).items():
            found = [find(row['text']) for row in rows]
            scores[tool] = (_share_overlapping(found, truth), _share_overlapping(truth, found))
        ours = scores.pop('ours')
        best = tuple(map(max, zip(*scores.values(), strict=True)))
        yield Row(
            f'pii_spans, precision / recall: {kind} ({sum(map(len, truth))})',
            _pair(ours),
            ', '.join(f'{tool} {_pair(score)}' for tool, score in scores.items()),
            _pair(ours),
            _pair(best),
            ours[0] >= best[0] and ours[1] >= best[1],
        )


def _share_overlapping(these: list[list[Span]], those: list[list[Span]]) -> float:
    hits = [
        any(start < other_end and other_start < end for other_start, other_end in others)
        for spans, others in zip(these, those, strict=True)
        for start, end in spans
    ]
    return sum(hits) / len(hits) if hits else 0.0


def _pair(score: tuple[float, ...]) -> str:
    return ' / '.join(f'{figure:.2f}' for figure in score)


def _cases(rows: list[dict[str, Any]]) -> Iterator[Row]:
    for kind in _PRESIDIO:
        cases = [row for row in rows if row['kind'] == kind]
        if not cases:
            continue
        agreed = {
            tool: sum(bool(find(case['text'])) == case['expect'] for case in cases)
            for tool, find in _finders(kind).items()
        }
        ours = agreed.pop('ours')
        peers = ', '.join(f'{tool} {count}' for tool, count in agreed.items())
        yield Row(f"pii_cases, agreement with Presidio's labels: {kind} (of {len(cases)})", str(ours), peers)
