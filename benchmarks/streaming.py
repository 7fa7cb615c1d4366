"""What streaming through both default detectors holds back and costs, in chunks of four characters."""

import statistics
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import partial

from benchmarks import corpora
from benchmarks.measure import Options, Row, duration, race_async, times
from handrail import OutputGuardrail, Policy
from handrail_detectors import redact_personal_data, redact_secrets

_CHUNK = 4
_POLICY = Policy(OutputGuardrail(guard=[redact_secrets, redact_personal_data]))
_LANGUAGES = {'English': corpora.prose, 'Korean': corpora.korean}


def run(options: Options) -> Iterable[Row]:
    large = 20_000 if options.quick else 1_000_000
    for language, corpus in _LANGUAGES.items():
        yield from _hold_back(language, corpus(large // 5))
        yield from _cost(f'{language} prose', corpus(large))
    yield from _cost('one endless token', 'a1B2' * (large // 4))


def _chunks(text: str) -> list[str]:
    return [text[at : at + _CHUNK] for at in range(0, len(text), _CHUNK)]


def _held(text: str) -> Iterator[tuple[int, int]]:
    """The characters released and held after each chunk of a clean text."""
    first, second = redact_secrets.stream(), redact_personal_data.stream()
    fed = released = 0
    for chunk in _chunks(text):
        fed += len(chunk)
        released += len(second.feed(first.feed(chunk)))
        yield released, fed - released


def _hold_back(language: str, text: str) -> Iterator[Row]:
    held = [count for _, count in _held(text)]
    median, tail = statistics.median(held), statistics.quantiles(held, n=100)[-1]
    word = statistics.median(map(len, text.split()))
    peers = 'the harness holds the whole part'
    yield Row(
        f'{language}: median hold-back', f'{median:g} characters', peers, '', f'a word ({word:g})', median <= word
    )
    yield Row(f'{language}: 99th percentile hold-back', f'{tail:g} characters', peers, '', 'at most 48', tail <= 48)
    sentences = [each.strip() for each in text.split('. ') if len(each) > 40]
    waits = [next((count for count, (out, _) in enumerate(_held(each), 1) if out), len(each)) for each in sentences]
    slowest = statistics.quantiles(waits, n=20)[-1]
    yield Row(
        f'{language}: first text, 95th percentile of openings',
        f'{slowest:g} chunks',
        target='within 4',
        met=slowest <= 4,
    )


def _cost(name: str, text: str) -> Iterator[Row]:
    """Through `policy.stream`, with the start and the end of each answer included."""

    async def consume(chunks: list[str]) -> None:
        async def source() -> AsyncIterator[str]:
            for chunk in chunks:
                yield chunk

        async for _ in _POLICY.stream(source()):
            pass

    answers = {'1 KB': _chunks(text[:1000]), f'{len(text.encode()) / 1e6:.2g} MB': _chunks(text)}
    seconds = race_async(
        {size: partial(consume, chunks) for size, chunks in answers.items()}, rounds=3, clock=time.process_time
    )
    small, large = each = [seconds[size] / len(chunks) for size, chunks in answers.items()]
    ours = ', '.join(f'{duration(cost)} at {size}' for size, cost in zip(answers, each, strict=True))
    met = max(each) <= 10e-6 and large < 1.5 * small
    yield Row(f'{name}: time per chunk', ours, '', f'{times(large / small)} growth', 'at most 10 µs, flat', met)
