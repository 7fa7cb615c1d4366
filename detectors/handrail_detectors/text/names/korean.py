"""Finds people's names written in Hangul. A span holds the name alone, without its particle or title."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from math import exp, inf
from pathlib import Path
from typing import Final, NamedTuple

from handrail_detectors.text.names.korean_choices import choices
from handrail_detectors.text.names.korean_lexicon import (
    DOUBLE_SURNAMES,
    UNLISTED,
    Ending,
    Lexicon,
    Usage,
    read_json,
    total,
)
from handrail_detectors.text.names.korean_shapes import ENDS_A_NAME
from handrail_detectors.text.names.korean_words import HANGUL_ONLY, last_word, read

LEXICON: Final = Path(__file__).with_name('weights') / 'korean_lexicon.json.gz'
WEIGHTS: Final = Path(__file__).with_name('weights') / 'korean_weights.json.gz'

_LEAST_ODDS: Final = 0.6
_LEAST_ODDS_BESIDE_A_NAME: Final = 0.03
"""Lower, since half a name is a leak."""
_LONGEST_VALUE: Final = 60
_CONTEXT: Final = 30
"""How far `is_mention` looks to each side: ten syllables, even when decomposed."""

_DECOMPOSED: Final = re.compile('[\u1100-\u1112][\u1161-\u1175][\u11a8-\u11c2]?')
_SYLLABLE_OR_OTHER: Final = re.compile(f'{_DECOMPOSED.pattern}|.', re.DOTALL)
_SPACED_OUT: Final = re.compile(r'[:\n] *([가-힣] [가-힣] [가-힣])(?= *(?:$|[(,]|님|귀하))', re.MULTILINE)
_HANJA: Final = re.compile(r' ?[(（]([\u4e00-\u9fff\uf900-\ufaff]{2,5})(?![\u4e00-\u9fff])')
_SURNAME_LAST: Final = re.compile(' [김박최윤]([가-힣]*)')
_FAMILIAR: Final = re.compile('이(?:[가는를도의네]|한테|에게)')
"""Only a friend's given name takes 이 before a particle: 하늘이가."""
_INSIDE_FOREIGN_NAME: Final = re.compile(r'[ -]| (?:[티반판폰드데디다델빈벤알엘]|[A-Z]\.?) ')


class _Part(NamedTuple):
    """A word that may be a name, or a part of one."""

    start: int
    end: int
    family: str
    odds: float


def find(passage: str) -> list[tuple[int, int]]:
    """Find the names in one passage."""
    if not _DECOMPOSED.search(passage):
        return _find_composed(passage)
    offsets = [each.start() for each in _SYLLABLE_OR_OTHER.finditer(passage)] + [len(passage)]
    return [(offsets[start], offsets[end]) for start, end in _find_composed(_composed(passage))]


def is_name(value: str) -> bool:
    """Tell whether the whole of a value is a person's name, and not a product's or a place's."""
    value = value.strip()
    return len(value) <= _LONGEST_VALUE and find(value) == [(0, len(value))]


def has_form_of_name(value: str) -> bool:
    """Tell whether a Hangul word is a surname and a given name, even if it is a common word too, as 진달래 is."""
    return len(value) == 3 and _is_korean(value)


def mentions_of(name: str) -> list[str]:
    """List the other forms by which a name comes back: the given name, or the words of a foreign name."""
    whole = _composed(name)
    words = HANGUL_ONLY.findall(whole)
    joined = ''.join(words)
    forms = [joined, _lexicon().split_name(joined)[1]] if _is_korean(joined) else [joined, *words]
    forms = [form for form in dict.fromkeys(forms) if len(form) > 1 and form != whole]
    return forms if whole == name else [unicodedata.normalize('NFD', form) for form in forms]


def is_mention(text: str, start: int, end: int) -> bool:
    """Tell whether a known name, or a form of it, is that name here, and not a common word or a part of one."""
    if '\u1161' <= text[end : end + 1] <= '\u11c2':
        return False  # Its last syllable is decomposed, and goes on.
    head = _composed(text[max(start - _CONTEXT, 0) : start])
    name = _composed(text[start:end])
    tail = _composed(text[end : end + _CONTEXT])
    verdict = _is_mention_by_spelling(head, name, tail) if len(name) > 1 else None
    if verdict is None:
        return any(first <= len(head) and len(head + name) == last for first, last in find(head + name + tail))
    return verdict


def _is_mention_by_spelling(head: str, name: str, tail: str) -> bool | None:
    """Judge a mention by the word that holds it. `None` leaves it to the model."""
    lexicon = _lexicon()
    before = _leading_run(head[::-1])[::-1]
    rest = _leading_run(tail)
    entry = lexicon.words.get(name, UNLISTED)
    stem, longer, _ = read(name + rest, lexicon)
    if len(stem) > len(name) and longer.is_plain:
        return False
    if entry.usage == Usage.NONE and len(name) > 2 and (' ' in name or _is_korean(name)):
        return True  # A full name is seldom there by chance, even among words that are typed with no spaces.
    if before and not last_word(before, lexicon):
        return None
    ending = lexicon.endings.get(rest)
    next_word = _leading_run(tail[1:]) if tail.startswith(' ') else ''
    is_titled = ending == Ending.TITLE or (next_word and read(next_word, lexicon)[1].usage == Usage.TITLE)
    if is_titled or _FAMILIAR.fullmatch(rest):
        return True
    is_common_too = entry.usage != Usage.NONE and entry.frequency > 1
    return True if ending in ENDS_A_NAME and not is_common_too else None


def _leading_run(text: str) -> str:
    match = HANGUL_ONLY.match(text)
    return match[0] if match else ''


def _is_korean(name: str) -> bool:
    """Tell a Korean full name of three syllables or more from a foreign one that starts like it, as 마이클 does."""
    lexicon = _lexicon()
    if len(name) < 3:
        return False
    surname, given = lexicon.split_name(name)
    if not surname or lexicon.words.get(name, UNLISTED).is_foreign_name:
        return False
    return lexicon.given_names.get(given, 0) > 1 or lexicon.surnames[surname] > 3 or lexicon.foreign_odds(name) < 0


def _find_composed(passage: str) -> list[tuple[int, int]]:
    names: list[list[_Part]] = []
    for part in _parts(passage):
        if names and _is_one_name(passage, names[-1][-1], part):
            names[-1].append(part)
        else:
            names.append([part])
    spans = []
    for name in names:
        if sum(part.odds for part in name) >= _LEAST_ODDS:
            spans.append((name[0].start, name[-1].end))
            if hanja := _HANJA.match(passage, name[-1].end):  # The same name again: 홍길동(洪吉童).
                spans.append(hanja.span(1))
    return spans


def _with_surname(passage: str, part: _Part) -> _Part:
    """Take in a Korean surname that follows a foreign given name: 제임스 박."""
    surname = _SURNAME_LAST.match(passage, part.end) if part.family == 'F' else None
    if surname and _lexicon().endings.get(surname[1]) in ENDS_A_NAME:
        return part._replace(end=surname.start(1))
    return part


def _spaced_out(passage: str) -> Iterator[_Part]:
    """Find a name that a form spells with spaces: 성명: 홍 길 동 (인)."""
    lexicon = _lexicon()
    for match in _SPACED_OUT.finditer(f'\n{passage}'):
        surname, *given = match[1].split()
        if surname in lexicon.surnames and lexicon.given_names.get(''.join(given), 0) > 2:
            yield _Part(match.start(1) - 1, match.end(1) - 1, 'K', inf)


def _weighed(passage: str) -> Iterator[_Part]:
    """Weigh each place where a name could start, and give its likeliest end."""
    lexicon, weights = _lexicon(), _weights()
    for choice in choices(passage, lexicon):
        scores = [total(weights, candidate.features) for candidate in choice.candidates]
        odds = exp(total(weights, choice.features)) * sum(map(exp, scores))
        end, family, _ = choice.candidates[scores.index(max(scores))]
        entry = lexicon.words.get(passage[choice.start : end], UNLISTED)
        is_in_foreign_names = entry.bearers > 1 and entry.frequency < 4 and family != 'S'
        if is_in_foreign_names or odds >= _LEAST_ODDS_BESIDE_A_NAME:
            family = 'F' if is_in_foreign_names and family == 'K' else family
            yield _with_surname(passage, _Part(choice.start, end, family, odds))


def _parts(passage: str) -> list[_Part]:
    """List what may be a name or a part of one. Of two that overlap, the likelier stays."""
    parts: list[_Part] = []
    for part in sorted([*_weighed(passage), *_spaced_out(passage)]):
        if not parts or part.start >= parts[-1].end:
            parts.append(part)
        elif part.odds > parts[-1].odds:
            parts[-1] = part
    return parts


def _is_one_name(passage: str, first: _Part, second: _Part) -> bool:
    """Tell the parts of one name (톰 행크스, 김 민수) from a list of names (김민수 박지영)."""
    families = first.family + second.family
    if families == 'SG' or (second.family == 'G' and passage[first.start : first.end] in DOUBLE_SURNAMES):
        return passage[first.end : second.start] == ' '
    if 'F' not in families or 'S' in families or not _INSIDE_FOREIGN_NAME.fullmatch(passage, first.end, second.start):
        return False
    return not _is_surely_korean(passage, first) and not _is_surely_korean(passage, second)


def _is_surely_korean(passage: str, part: _Part) -> bool:
    lexicon = _lexicon()
    return part.family == 'K' and lexicon.split_name(passage[part.start : part.end])[1] in lexicon.given_names


def _composed(text: str) -> str:
    """Join the letters of decomposed Hangul into syllables, and change nothing else."""
    return _DECOMPOSED.sub(lambda letters: unicodedata.normalize('NFC', letters[0]), text)


@cache
def _lexicon() -> Lexicon:
    return Lexicon.load(LEXICON)


@cache
def _weights() -> dict[str, float]:
    weights: dict[str, float] = read_json(WEIGHTS)
    return weights
