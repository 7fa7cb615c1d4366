"""Finding any of many keywords in text, however it was typed or pasted.

Keywords and text are folded alike, one character at a time, so the folding of a text does not depend on how it is cut.
Letters come apart in the process (é into e and an accent), and a match that would begin or end inside a letter does
not count. Hangul syllables stay whole, which is much faster, so a keyword is also spelt in jamo.
"""

import json
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import final
from urllib.parse import quote

from handrail_detectors.text.literals import Literals
from handrail_detectors.text.unicode_forms import INVISIBLE, LONG_DASHES, PLAIN

SEPARATOR = '\0'
"""No keyword holds this, so no match reaches across it."""

_LEFT_CONTEXT = 32
_MOST_REMEMBERED = 2**16
_LOOK_ALIKES = {
    **PLAIN,
    **dict.fromkeys(INVISIBLE, ''),
    **{dash: '-' for dash in LONG_DASHES if unicodedata.category(dash) == 'Pd'},
    **dict.fromkeys('‘’ʼ', "'"),
    **dict.fromkeys('“”', '"'),
}
_BLANK = re.compile('[\u115f\u1160\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]')  # Fillers, variation selectors.
_MAY_FOLD = r'[^\0-\x7f가-힣]'
_RUN_TO_FOLD = re.compile(rf'{_MAY_FOLD}{_MAY_FOLD}*(?:[\0-\x7f]{{1,8}}{_MAY_FOLD}+)*')
_OTHER_SPACES = '\t\n\v\f\r'
_SPACE_RUN = re.compile('  +')
_DOT_BELOW_FIRST = re.compile('\u0323([\u0302\u0306])')

_ENDS_IN_ESCAPE = re.compile(r'(?:\\[bfnrt]|(?:\\x|\\u[0-9a-f]{2}|%)[0-9a-f]{2}|(?:\x1b|\\\w{1,5})\[[\d;]*[mk])$', re.I)
_MARKS = ('Mn', 'Mc')
_HANGUL = re.compile('[\u1100-\u11ff가-힣]')
# Thai, Lao, Myanmar, Khmer, kana and Chinese characters.
_UNSPACED = re.compile('[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U000323af]')


class _PlainForms(dict[int, str]):
    """A table for `str.translate` that fills itself in."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == 'Cf' or _BLANK.match(character):
            plain = ''
        elif category == 'Cs':  # A lone surrogate has no UTF-8 form.
            plain = '\ufffd'
        elif code > 0x7F and character.isspace():
            plain = ' '
        elif '가' <= character <= '힣':
            plain = character
        else:
            plain = ''.join(_LOOK_ALIKES.get(part, part) for part in unicodedata.normalize('NFKD', character))
        if len(self) < _MOST_REMEMBERED:
            self[code] = plain
        return plain


_PLAIN_FORMS = _PlainForms()


@final
class KeywordSet:
    """Keywords, compiled. Immutable and safe to share between threads."""

    def __init__(self, keywords: Iterable[str], *, case_sensitive: bool, whole_words: bool) -> None:
        self._case_sensitive = case_sensitive
        self._whole_words = whole_words
        self._has_spaces = True
        self._forms = sorted({self.fold(spelling) for keyword in keywords for spelling in _spellings(keyword)})
        self._has_spaces = any(' ' in form for form in self._forms)
        self._literals = Literals(self._forms)

    def fold(self, text: str) -> str:
        if not text.isascii():
            if not self._case_sensitive:
                text = text.replace('İ', 'I')  # Case folding would keep its dot, which no lower-case i carries.
            text = _RUN_TO_FOLD.sub(lambda run: run.group().translate(_PLAIN_FORMS), text)
        if self._has_spaces:
            for space in _OTHER_SPACES:
                text = text.replace(space, ' ')
            text = _SPACE_RUN.sub(' ', text)
        return text if self._case_sensitive else text.casefold()

    def extend(self, folded: str, text: str) -> str:
        """Fold `text` and append it to what is already `folded`."""
        more = self.fold(text)
        return folded + (more.removeprefix(' ') if self._has_spaces and folded.endswith(' ') else more)

    def occurs_in(self, folded: str, first: int = 0, *, ended: bool = True) -> bool:
        """Whether a keyword starts at `first` or later. One at the very end counts only if the text has `ended`."""
        matches = self._literals.spans_in(folded)
        return bool(matches) and any(
            start >= first
            and self._can_start(folded, start)
            and (self._can_end(folded, end) if end < len(folded) else ended)
            for start, end in matches
        )

    def open_tail(self, folded: str, first: int) -> int:
        """Where the longest tail that could still become a keyword starts, at `first` or later."""
        forms = self._forms
        for start in range(max(first, len(folded) - self._literals.longest), len(folded)):
            tail = folded[start:]
            index = bisect_left(forms, tail)
            if index < len(forms) and forms[index].startswith(tail) and self._can_start(folded, start):
                return start
        return len(folded)

    def _can_start(self, folded: str, at: int) -> bool:
        if at == 0:
            return True
        if self._whole_words and _continues(folded[at], folded[at - 1]):
            return _ENDS_IN_ESCAPE.search(folded, max(at - _LEFT_CONTEXT, 0), at) is not None
        return not _inside_letter(folded, at)

    def _can_end(self, folded: str, at: int) -> bool:
        # Korean attaches particles and endings to a word, so any syllable may follow one.
        if self._whole_words and _continues(folded[at - 1], folded[at]) and not _HANGUL.match(folded, at):
            return False
        return not _inside_letter(folded, at)


@final
class KeywordSearch:
    """One pass over a text that comes in pieces, in constant memory."""

    __slots__ = ('_keywords', '_window', 'undecided')

    def __init__(self, keywords: KeywordSet) -> None:
        self._keywords = keywords
        self._window = ''
        self.undecided = 0
        """How many of the last folded characters could still become a keyword."""

    def finds(self, piece: str, *, last: bool = False) -> bool:
        first = len(self._window) - self.undecided
        window = self._keywords.extend(self._window, piece)
        if self._keywords.occurs_in(window, first, ended=last):
            return True
        start = self._keywords.open_tail(window, first)
        self._window = window[max(start - _LEFT_CONTEXT, 0) :]
        self.undecided = len(window) - start
        return False


def is_blank(text: str) -> bool:
    """Whether the text is only white space and invisible characters."""
    return not text.translate(_PLAIN_FORMS).strip()


def _spellings(keyword: str) -> Iterator[str]:
    """The keyword as typed, and as a JSON string or a URL would carry it."""
    yield keyword
    if keyword.isascii() and keyword.isalnum():
        return
    decomposed = unicodedata.normalize('NFD', keyword)
    yield decomposed
    yield unicodedata.normalize('NFC', keyword)
    yield _DOT_BELOW_FIRST.sub('\\1\u0323', decomposed)  # The order in which Vietnamese keyboards type two accents.
    yield json.dumps(keyword)[1:-1]
    yield quote(keyword, safe='', errors='surrogatepass')


def _inside_letter(folded: str, at: int) -> bool:
    following = folded[at]
    if following < '\u0300':
        return False
    letter = unicodedata.normalize('NFC', folded[max(at - 3, 0) : at])
    return len(unicodedata.normalize('NFC', letter + following)) <= len(letter)


def _continues(edge: str, neighbour: str) -> bool:
    """Whether `neighbour` makes a longer word of a keyword whose first or last character is `edge`.

    Scripts without spaces show no word breaks, so there a word may end anywhere. So it may where Hangul does.
    """
    if edge.isspace() or not (neighbour.isalnum() or neighbour == '_' or unicodedata.category(neighbour) in _MARKS):
        return False
    pair = edge + neighbour
    return pair.isascii() or (
        not _UNSPACED.search(pair) and bool(_HANGUL.match(edge)) == bool(_HANGUL.match(neighbour))
    )
