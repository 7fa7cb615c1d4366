"""`blocked_keywords` beside the harness's, on text that holds no keyword, so that both read all of it."""

import random
import string
import time
from collections.abc import Iterable
from functools import partial
from pydoc_data.topics import topics

from pydantic_ai_harness.guardrails import detectors as harness

from benchmarks.measure import Options, Row, duration, race, times
from handrail_detectors import blocked_keywords

_KOREAN = '주문하신 상품은 내일 오전에 출고될 예정이며, 배송이 시작되면 문자로 안내해 드립니다. '


def _keywords(count: int) -> list[str]:
    """Made-up words, every fifth a phrase of two."""
    rng = random.Random(count)

    def word() -> str:
        return ''.join(rng.choices(string.ascii_lowercase, k=rng.randint(7, 12)))

    return [word() if index % 5 else f'{word()} {word()}' for index in range(count)]


def run(options: Options) -> Iterable[Row]:
    english = ''.join(topics.values())
    texts = {'200 B of English': english[:200], '20 KB of English': english[:20_000], '20 KB of Korean': _KOREAN * 175}
    many = 200 if options.quick else 10_000
    for count, whole_words in ((many, False), (many, True), (10, False)):
        keywords = _keywords(count)
        ours, theirs = (
            make(keywords, whole_words=whole_words) for make in (blocked_keywords, harness.blocked_keywords)
        )
        for case, text in texts.items():
            if whole_words and case != '20 KB of English':
                continue
            assert ours(text).action == theirs(text).action == 'allow'
            seconds = race(
                {'ours': partial(ours, text), 'theirs': partial(theirs, text)}, rounds=2, clock=time.process_time
            )
            ratio = seconds['theirs'] / seconds['ours']
            yield Row(
                f'{count:,} {"whole words" if whole_words else "keywords"}, {case}',
                duration(seconds['ours']),
                f'harness {duration(seconds["theirs"])}',
                times(ratio),
                *(('100×', ratio >= 100) if count == many else ()),
            )
