"""The default detectors on material that others wrote: another scanner's examples, and public repositories.

The folder given as --material holds a clone of Nosey Parker, and more clones under `logs_and_tables` and
`configuration_and_code`. Nothing in them is used for anything but scanning.
"""

import re
import time
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from benchmarks.measure import Options, Row, duration, times
from handrail import InputGuardrail, Policy
from handrail_detectors import redact_personal_data, redact_secrets

FILE_TYPES = {
    'logs_and_tables': '.log .csv .tsv .json .jsonl',
    'configuration_and_code': '.yaml .yml .json .toml .ini .conf .properties .env .xml .tf .tpl .sql .sh .py .js .ts'
    ' .tsx .vue .go .java .kt .rb .php .cs .rs',
}

_RULES = 'noseyparker/crates/noseyparker/data/default/builtin/rules'
_FLAGS = r'\(\?([a-z]+)\)'
_SECRET_BEFORE_HOST = ('np.mongodb.1', 'np.postgres.1')
_OURS = redact_secrets, redact_personal_data
_BATCH = 50
_SAMPLE = 200_000  # Characters of each file, so that no file outweighs the rest.


class Example(NamedTuple):
    rule: str
    text: str
    secret: str
    is_held_out: bool


def run(options: Options) -> Iterable[Row]:
    from pydantic_ai_harness.guardrails import detectors as harness

    if options.material is None:
        yield Row('Outside material', 'not measured', result='pass its folder as --material')
        return
    cases = list(examples(options.material))
    for label, some in (('all', cases), ('the held-out half', [case for case in cases if case.is_held_out])):
        ours, theirs = (
            sum(is_removed(case, guard) for case in some) / len(some)
            for guard in (redact_secrets, harness.redact_secrets)
        )
        title = f"Nosey Parker's examples wholly removed, {label} ({len(some)})"
        yield Row(title, f'{ours:.1%}', f'harness {theirs:.1%}', f'{ours:.1%}', '88%', ours >= 0.88)
    for group in FILE_TYPES:
        texts = [text for _, text in files(options.material, group)][:: 20 if options.quick else 1]
        megabytes = sum(len(text.encode()) for text in texts) / 1e6
        theirs = harness.redact_secrets, harness.redact_personal_data
        title = f'{megabytes:.0f} MB of {group.replace("_", " ")}'
        yield Row(f'Findings in {title}', _listed(texts, _OURS), f'harness {_listed(texts, theirs)}')
        seconds = _seconds(texts, theirs)
        speed, peer = (f'{megabytes / each:.3g} MB/s' for each in seconds)
        yield Row(f'Scanning {title}', speed, f'harness {peer}', times(seconds[1] / seconds[0]))
        for size in (2_000, 200):
            pieces = [text[at : at + size] for text in texts for at in range(0, len(text) - size, 20_000)]
            seconds = _seconds(pieces, theirs)
            mean, peer = (duration(each / len(pieces)) for each in seconds)
            yield Row(
                f'The same in pieces of {size:,} characters', mean, f'harness {peer}', times(seconds[1] / seconds[0])
            )


def _seconds(texts: list[str], theirs: Iterable[Callable[[str], Any]]) -> tuple[float, float]:
    """The CPU time of our detectors in a policy, and of the harness's called directly, in turns."""
    check = Policy(InputGuardrail(list(_OURS))).check_sync
    check('input', texts[0])
    our_time = their_time = 0.0
    for at in range(0, len(texts), _BATCH):
        start = time.process_time()
        for text in texts[at : at + _BATCH]:
            check('input', text)
        middle = time.process_time()
        for text in texts[at : at + _BATCH]:
            for guard in theirs:
                guard(text)
        our_time, their_time = our_time + middle - start, their_time + time.process_time() - middle
    return our_time, their_time


def examples(material: Path) -> Iterator[Example]:
    """Yield the examples, public identifiers and hashes aside. Each rule says where its secret is."""
    for file in sorted((material / _RULES).glob('*.yml')):
        for rule in YAML(typ='safe').load(file)['rules']:
            if not {'identifier', 'hashed'}.isdisjoint(rule.get('categories', ())):
                continue
            flags = ''.join(re.findall(_FLAGS, rule['pattern']))  # Python takes flags only at the start.
            with warnings.catch_warnings(action='ignore'):
                pattern = re.compile(
                    f'(?{flags}:{re.sub(_FLAGS, "", rule["pattern"])}\n)' if 'x' in flags else rule['pattern']
                )
            for text in rule['examples']:
                secret = pattern.search(text).groups()[-2 if rule['id'] in _SECRET_BEFORE_HOST else -1]
                yield Example(rule['id'], text, secret.strip('\\"\' '), zlib.crc32(file.name.encode()) % 2 == 1)


def is_removed(example: Example, guard: Callable[[str], Any]) -> bool:
    """Whether no six characters of the secret are left more often than the rest of the text has them."""
    verdict = guard(example.text)
    if verdict.action != 'replace':
        return False
    shown, secret = re.sub(r'\[redacted:\w+\]', '\x00', verdict.replacement), example.secret
    rest = example.text.replace(secret, '\x00', 1)
    pieces = {secret[start : start + 6] for start in range(max(1, len(secret) - 5))}
    return all(shown.count(piece) <= rest.count(piece) for piece in pieces)


def files(material: Path, group: str) -> Iterator[tuple[Path, str]]:
    for repository in sorted((material / group).iterdir()):
        for file in sorted(repository.rglob('*')):
            if file.suffix in FILE_TYPES[group].split() and file.is_file() and '.git' not in file.parts:
                yield file, file.read_text('utf-8', 'replace')[:_SAMPLE]


def _listed(texts: list[str], guards: Iterable[Callable[[str], Any]]) -> str:
    """How many values the guards remove from the texts, of the commonest kinds and in all."""
    verdicts = (guard(text) for text in texts for guard in guards)
    redacted = (verdict.replacement for verdict in verdicts if verdict.action == 'replace')
    kinds = Counter(kind for text in redacted for kind in re.findall(r'\[redacted:(\w+)\]', text))
    return f'{kinds.total():,}: ' + ', '.join(f'{kind} {count:,}' for kind, count in kinds.most_common(4))
