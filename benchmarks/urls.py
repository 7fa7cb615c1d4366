"""`allowed_urls` on usual values, on long ones and on bad input."""

from collections.abc import Iterable
from functools import partial

from benchmarks.measure import Options, Row, duration, race, times
from handrail import ToolCallInfo
from handrail_detectors import allowed_urls

HOSTS = ['example.com', '*.example.org']
_PROSE = 'The parcel left our warehouse on Tuesday and should reach the depot before the weekend. '
_SECTION = (
    f'## Delivery\n\n{_PROSE * 3}See [the guide](https://docs.example.org/guide?page=2 "Guide") or **call us**.\n\n'
    '- Run `tracker.status(order)` first.\n- ![Map](/maps/depot.png)\n\n'
)

USUAL = {
    'a URL argument': ToolCallInfo('fetch', {'url': 'https://docs.example.org/guide/start?page=2', 'method': 'GET'}),
    'a link in a message': ToolCallInfo(
        'post', {'channel': 'support', 'text': f'{_PROSE}Track it at https://example.com/t/12.'}
    ),
    'a command': ToolCallInfo('shell', {'command': 'curl -sS -o page.html https://example.com/a | wc -l'}),
    'prose with no link': _PROSE * 3,
}
# Each is repeated. It is allowed and holds a dot or a slash, so that the guard reads all of it.
REPEATED = {
    'a Markdown answer': _SECTION,
    'opening brackets': '[a.',
    'unclosed links': '[a](/b',
    'unclosed tags': '<a href=/b',
    'unclosed styles': 'url(/a',
    'backslashes and entities': 'a\\&amp;',
}


def run(options: Options) -> Iterable[Row]:
    rounds, size = (1, 1000) if options.quick else (9, 10_000)
    guard = allowed_urls(HOSTS)
    for case, seconds in race({case: partial(guard, value) for case, value in USUAL.items()}, rounds=rounds).items():
        yield Row(f'allowed_urls, {case}', duration(seconds), '', duration(seconds), 'under 20 µs', seconds < 20e-6)

    for case, piece in REPEATED.items():
        text = piece * (size // len(piece))
        timed = race({'short': partial(guard, text), 'long': partial(guard, text * 10)}, rounds=rounds)
        ratio = timed['long'] / timed['short']
        name = f'allowed_urls, {case}, {size // 1000} KB'
        longer = f'ten times the length {duration(timed["long"])}'
        yield Row(name, duration(timed['short']), longer, times(ratio), 'about 10×', ratio < 13)
