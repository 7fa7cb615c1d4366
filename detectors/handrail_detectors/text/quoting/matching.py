"""Finding a run of one text's words in another.

Only letters and digits are compared, so it does not matter how a quote is punctuated, marked up or spaced: Korean
writers differ on where spaces go. Breaks between words count only at the two ends of a run. Text is folded one
character at a time, so the result does not depend on how it is cut.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Final, final

from handrail_detectors.text.literals import Literals

_MOST_REMEMBERED: Final = 2**16
_FILLERS: Final = '\u115f\u1160'  # Hangul letters that show nothing.
_APOSTROPHE: Final = '\u02bc'  # Unicode takes this one for a letter.
_UNSPACED: Final = re.compile('[\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]')  # Kana and Han.
_DIGITS: Final = re.compile('[0-9]+')


class _Folded(dict[int, str | None]):
    """A table for `str.translate` that fills itself in."""

    def __missing__(self, code: int) -> str | None:
        parts = unicodedata.normalize('NFKD', unicodedata.normalize('NFKD', chr(code)).casefold())
        folded = ''.join(map(_fold_part, parts)) or None
        if len(self) < _MOST_REMEMBERED:
            self[code] = folded
        return folded


def _fold_part(part: str) -> str:
    if unicodedata.category(part) in ('Mn', 'Mc', 'Me', 'Cf') or part in _FILLERS:
        return ''
    if not part.isalnum() or part == _APOSTROPHE:
        return ' '
    return f' {part} ' if _UNSPACED.match(part) else part


_FOLDED: Final = _Folded()


def fold(text: str) -> str:
    """Lower-case letters without accents, digits, and a space for anything else that shows. Hangul is spelt in jamo."""
    return text.translate(_FOLDED)


@final
class Runs:
    """Every run of so many words of a text, compiled. Immutable and safe to share between threads."""

    def __init__(self, words: Sequence[str], length: int, *, skips_digits: bool) -> None:
        self.skips_digits = skips_digits
        self._sorted = sorted({''.join(words[at : at + length]) for at in range(max(len(words) - length, 0) + 1)})
        self.literals = Literals(self._sorted)

    def read(self, folded: str) -> str:
        return _DIGITS.sub('', folded) if self.skips_digits else folded

    def may_occur_in(self, letters: str) -> bool:
        return bool(self.literals.spans_in(self.read(letters)))

    def may_start_with(self, letters: str) -> bool:
        index = bisect_left(self._sorted, letters)
        return index < len(self._sorted) and self._sorted[index].startswith(letters)


def runs_of(text: str, length: int) -> list[Runs]:
    """The ways to quote `text`: none if it has no word, and only whole if it has fewer than `length`.

    White space parts its words, so an address is one. A quote may number its lines anew, so a long enough text is
    also looked for without digits.
    """
    spaced = _UNSPACED.sub(r' \g<0> ', text)
    words = [letters for word in spaced.split() if (letters := fold(word).replace(' ', ''))]
    without_digits = [letters for word in words if (letters := _DIGITS.sub('', word))]
    is_long_enough = len(without_digits) >= length
    is_covered = is_long_enough and without_digits == words
    runs = [Runs(words, length, skips_digits=False)] if words and not is_covered else []
    if is_long_enough:
        runs.append(Runs(without_digits, length, skips_digits=True))
    return runs


@final
class RunSearch:
    """One pass over a folded text that comes in pieces, in constant memory."""

    __slots__ = ('_breaks', 'runs', 'undecided')

    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        self.undecided = ''
        """The last letters, which could still become a run."""
        self._breaks = [0]
        """The places in `undecided` where a word may start."""

    def finds(self, folded: str) -> bool:
        """Whether a run is now certain. End the text with a space, since its last word might otherwise go on."""
        first, *others = self.runs.read(folded).split(' ')
        letters = ''.join([self.undecided, first, *others])
        *new_breaks, _ = accumulate(map(len, others), initial=len(self.undecided) + len(first))
        breaks = self._breaks + new_breaks
        if spans := self.runs.literals.spans_in(letters):
            edges = set(breaks)
            if any(start in edges and (end in edges or _takes_ending(letters, end)) for start, end in spans):
                return True
        near_end = dict.fromkeys(breaks[bisect_left(breaks, len(letters) - self.runs.literals.longest) :])
        start = next((at for at in near_end if self.runs.may_start_with(letters[at:])), len(letters))
        self.undecided, self._breaks = letters[start:], [at - start for at in near_end if at >= start]
        return False


def _takes_ending(letters: str, at: int) -> bool:
    """Whether a Hangul syllable starts at `at`. Korean attaches particles and endings to the word that it quotes."""
    return '\u1100' <= letters[at : at + 1] <= '\u115e'
