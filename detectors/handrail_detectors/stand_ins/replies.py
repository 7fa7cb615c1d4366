"""Finds the values in a reply whose only label is in the model's question: "Your date of birth?" "3/15/90"."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Final

from handrail_detectors.stand_ins import syntax
from handrail_detectors.stand_ins.known_values import merged
from handrail_detectors.stand_ins.questions import requests_in
from handrail_detectors.text.findings import Finding
from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.locator import Locator
from handrail_detectors.text.redactors import redact_secrets
from handrail_detectors.text.rules.field_values import Entry
from handrail_detectors.text.rules.other_numbers import follows_another_label, is_fraction_or_price
from handrail_detectors.text.rules.rule import Span

_LONGEST_REPLY: Final = 1000  # What comes later is a document, and has labels of its own.
_NEAR: Final = 200
_MOST_WORDS: Final = 4
_MOST_REQUESTS: Final = 32

_LABEL_WORD: Final = lazy_pattern(r"[^\W_]+(?:[.'’/-][^\W_]+)*")
_PARTICLE: Final = lazy_pattern('(?<=[가-힣]{2})(?:[을를은는이가과와도만]|이?랑|하고|이?요)$')
# As a key, each of these names a number. In a question it is more often the subject: "the order on your account".
_VAGUE: Final = lazy_pattern(r'(?i)account|acct|bank|card|contact|savings|chase|fargo|call|카드|전화|폰')
_PIECE: Final = lazy_pattern(r"[+(#]?[A-Za-z\d]+(?:[-./'][A-Za-z\d]+)*(?:[)#*월일]|년도?)?")
_IDENTIFIER: Final = lazy_pattern(r'(?=(?:\D*\d){3})[A-Za-z\d-]+')
_DIGIT: Final = lazy_pattern(r'\d')

_ANOTHER_DATE: Final = lazy_pattern(
    r'(?i)(?<!birth )\b(?:dates?|days?|when)\b(?! of birth| (?:were|was) \w+ born| is your birth)'
    r'|날짜|[약문망]일|일정|며칠|(?:birthday|생일) ?(?:cake|party|gift|케이크|파티|선물)'
)
_OCCASION: Final = 'appointment|book|come|visit|schedul|slot|deliver|order|arriv|expir|예약|방문|진료|배송|주문'
_AFTER_OCCASION: Final = lazy_pattern(rf'(?i)(?:{_OCCASION})[^,.;?!\n\d]{{0,24}}\Z')
_BEFORE_OCCASION: Final = lazy_pattern(rf'(?i) ?(?:에|으?로|at \d|works)| (?:{_OCCASION})')
_AFTER_TIME_WORD: Final = lazy_pattern(r'(?i)\b(?:on|in|at|since|from|by|until) \Z')
_BEFORE_TIME_WORD: Final = lazy_pattern('부터|까지')
_FULL_YEAR: Final = lazy_pattern(r'(?<!\d)(?:19|20)\d\d(?=\d{4}(?!\d)|(?!\d))|(?<=^\d{4})(?:19|20)\d\d$')
_SHORT_YEAR: Final = lazy_pattern(
    r"^\d\d(?=\d{4}$| ?년|[-.]\d+[-.])|(?:(?<=[/.-]\d[/.-])|(?<=\d\d[/.-]))\d\d$|(?<=')\d\d$"
)


def answers_in(reply: str, question: str, locator: Locator) -> list[Finding]:
    """What a reply holds of the things that the question asks for, in order."""
    if not (requests := list(dict.fromkeys(requests_in(syntax.blanked(question))))):
        return []
    text = syntax.blanked(reply[: _LONGEST_REPLY + _NEAR])
    found = [
        *_by_field(text, requests, locator),
        *(each for request in requests[-_MOST_REQUESTS:] for each in _read_after(request, text, locator)),
    ]
    found = merged(each for each in found if each.end <= _LONGEST_REPLY)
    dates = [each for each in found if each.name == 'date_of_birth']
    answers = [
        *_births_among(dates, text, asks_another_date=any(map(_ANOTHER_DATE.search, requests))),
        # "We fly on 20270115" answers no question about a passport, but "ring me on ..." does give a phone.
        *(each for each in found if each not in dates and (each.name == 'phone' or not _tells_when(text, each))),
    ]
    # A part of a secret is left to the rules that have weighed it against that secret.
    secrets = redact_secrets.find(text) if answers else []
    return merged(each for each in answers if all(each.end <= it.start or it.end <= each.start for it in secrets))


def _read_after(request: str, reply: str, locator: Locator) -> list[Finding]:
    """What the rules find when the reply follows the request directly. Some labels are phrases, and no field's name."""
    lead = f'{request[-_NEAR:].rstrip()} '
    found = locator.named(locator.search.find(lead + reply[: 2 * _NEAR]), -len(lead))
    return [each for each in found if each.start >= 0 and each.end <= _NEAR]


def _by_field(reply: str, requests: Sequence[str], locator: Locator) -> Iterator[Finding]:
    """Yield each part of the reply that fits a field that is asked for. Of two that overlap, the longer counts."""
    search = locator.search
    if not _DIGIT.search(reply) or not (labels := list(dict.fromkeys(_labels_in(requests, locator)))[-_MOST_REQUESTS:]):
        return
    spans = list(_candidates(reply))
    entries = [Entry(at, label, reply[start:end]) for at, (start, end) in enumerate(spans) for label in labels]
    fitting = []
    for at, start, end, index in search.field_finder.select(entries):
        fields, value = search.rules[index].fields, reply[slice(*spans[at])]
        is_users = any(field.is_users for field in fields)
        # Any words fit a name or an address, which have finders of their own, and anything fits a user's field.
        if _IDENTIFIER.fullmatch(value) if is_users else not any(field.unquoted for field in fields):
            fitting.append((spans[at][0] + start, -spans[at][0] - end, is_users, search.names[index]))
    done = 0
    for start, negative_end, _, kind in sorted(fitting):
        if start >= done:
            done = -negative_end
            yield from locator.not_allowed(reply, [Finding(kind, start, done)])


def _labels_in(requests: Sequence[str], locator: Locator) -> Iterator[str]:
    """Yield the shortest run of words that names a field, for each word that ends one."""
    fields = locator.search.field_finder.field_names
    for request in requests:
        words = _LABEL_WORD.findall(request)
        for end, last in enumerate(words):
            for word in dict.fromkeys((last, _PARTICLE.sub('', last))):
                runs = ('_'.join((*words[start:end], word)) for start in range(end, max(-1, end - _MOST_WORDS), -1))
                if label := next((run for run in runs if fields[run] and not _is_vague(run)), None):
                    yield label


def _is_vague(label: str) -> bool:
    *earlier, last = label.split('_')
    return _VAGUE.fullmatch(last) is not None and earlier[-1:] != ['bank']


def _candidates(reply: str) -> Iterator[Span]:
    """Yield each run of a few words that has a digit, and no other label before it."""
    pieces = [piece.span() for piece in _PIECE.finditer(reply)]
    for first, (start, _) in enumerate(pieces):
        ends = [end for _, end in pieces[first : first + _MOST_WORDS] if _DIGIT.search(reply, start, end)]
        if ends and not (follows_another_label(reply, start) or is_fraction_or_price(reply, start)):
            yield from ((start, end) for end in ends)


def _births_among(dates: Sequence[Finding], reply: str, *, asks_another_date: bool) -> list[Finding]:
    """The dates that may be births. A past year says so, and a date to come is an appointment's or a delivery's."""
    this_year, past, doubtful = date.today().year, list[Finding](), []
    for each in dates:
        if _AFTER_OCCASION.search(reply, max(0, each.start - 40), each.start):
            continue
        full = _FULL_YEAR.search(value := reply[each.start : each.end])
        years = {int(full[0])} if full else {2000 + int(year) for year in _SHORT_YEAR.findall(value)}
        if years and not years & {this_year, this_year + 1}:
            past += [] if past and _tells_when(reply, each) else [each]
        elif not ((full and years == {this_year + 1}) or asks_another_date or _BEFORE_OCCASION.match(reply, each.end)):
            doubtful.append((each, bool(years)))
    # Beside a sure birth date, another needs a year, as a newborn's has.
    return past + [each for each, has_year in doubtful if not past or (has_year and not _tells_when(reply, each))]


def _tells_when(reply: str, found: Finding) -> bool:
    """Whether a word such as "since" leads up to a value, or has been taken for its letters."""
    first_word = reply.find(' ', found.start, found.end) + 1
    places = (found.start, first_word) if first_word else (found.start,)
    is_led_up_to = any(_AFTER_TIME_WORD.search(reply, max(0, at - 8), at) for at in places)
    return is_led_up_to or _BEFORE_TIME_WORD.match(reply, found.end) is not None
