"""A guard that blocks any value holding one of a list of words."""

import copy
import re
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any, final

from handrail.calls import payload_of
from handrail.errors import OutputBlocked, PolicyError
from handrail.protocols import IncrementalGuard, TextStream
from handrail.values import LimitExceeded, read_texts
from handrail.verdicts import GuardrailResult, stock_block
from handrail_detectors.options import strings_in
from handrail_detectors.text.keywords.matching import SEPARATOR, KeywordSearch, KeywordSet, is_blank

DEFAULT_MESSAGE = 'The text contains a blocked keyword.'

# Long text is read in pieces, which bounds the memory for matches and the time for which other threads wait.
_PIECE = 2**14
# UTF-16 that was decoded as bytes has a NUL after each letter, which JSON and `repr` then write out.
_NUL = re.compile(r'\0|\\u0000|\\x00')
_UNFINISHED_NUL = re.compile(r'\\(?:u0{0,3}|x0?)?\Z')


def blocked_keywords(
    keywords: Iterable[str], *, case_sensitive: bool = False, whole_words: bool = False, message: str | None = None
) -> IncrementalGuard:
    """Block a value that contains any of `keywords`, at any stage.

    Keywords are literal text. They match through pasted forms, invisible characters, NULs and runs of white space.
    With `whole_words`, a keyword inside a longer word does not count.
    """
    for option, value in (('case_sensitive', case_sensitive), ('whole_words', whole_words)):
        if not isinstance(value, bool):
            raise PolicyError(f'blocked_keywords: `{option}` must be True or False, not {type(value).__name__}.')
    if not isinstance(message, str | None):
        raise PolicyError(f'blocked_keywords: `message` must be a string, not {type(message).__name__}.')
    return _BlockedKeywords(_listed(keywords), case_sensitive, whole_words, message)


def _listed(keywords: Iterable[str]) -> tuple[str, ...]:
    listed = strings_in(keywords, 'blocked_keywords', 'keywords')
    for index, keyword in enumerate(listed):
        place = f'blocked_keywords: `keywords[{index}]`'
        if is_blank(keyword):
            raise PolicyError(f'{place} is blank, so it would match any text. Remove it.')
        if SEPARATOR in keyword:
            raise PolicyError(f'{place} holds a NUL character. If the list comes from a UTF-16 file, read it as such.')
    return tuple(keyword.strip('\r\n') for keyword in listed)  # The lines of a file come with their ends.


@final
class _BlockedKeywords:
    scans = True

    def __init__(self, keywords: tuple[str, ...], case_sensitive: bool, whole_words: bool, message: str | None) -> None:
        self.__name__ = 'blocked_keywords'
        self._arguments = (keywords, case_sensitive, whole_words, message)
        self._keywords = KeywordSet(keywords, case_sensitive=case_sensitive, whole_words=whole_words)
        self._message = message or DEFAULT_MESSAGE
        self._block = GuardrailResult.block(message) if message else stock_block(DEFAULT_MESSAGE)

    def __call__(self, value: Any, /) -> GuardrailResult:
        try:
            texts = read_texts(payload_of(value))
            if self._occurs_in(SEPARATOR.join(texts.strings)):
                return self._block
            # A NUL may also part two words, so text that has one is read both ways.
            if _has_nul(''.join(texts.strings)) and self._occurs_in(SEPARATOR.join(map(_without_nuls, texts.strings))):
                return self._block
            return texts.verdict({})
        except LimitExceeded as error:
            return stock_block(str(error))

    def _occurs_in(self, text: str) -> bool:
        if len(text) <= _PIECE:
            return self._keywords.occurs_in(self._keywords.fold(text))
        return _finds(KeywordSearch(self._keywords), text, last=True)

    def stream(self) -> TextStream:
        return _KeywordStream(self._keywords, self._message)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments  # Compiled literals do not pickle.

    def __repr__(self) -> str:
        return f'<blocked_keywords: {len(self._arguments[0])} listed>'


@final
class _KeywordStream:
    """Holds back only a tail that could still become a keyword."""

    def __init__(self, keywords: KeywordSet, message: str) -> None:
        self._keywords = keywords
        self._message = message
        self._search = KeywordSearch(keywords)
        self._search_without_nuls: KeywordSearch | None = None
        """Starts at the first NUL."""
        self._held: list[str] = []
        self._unread = ''
        """What may be the start of a NUL that is written out."""
        self._blocked = False

    def feed(self, chunk: str, /) -> str:
        chunk, self._unread = self._unread + chunk, ''
        if '\\' in chunk and (unfinished := _UNFINISHED_NUL.search(chunk)):
            chunk, self._unread = chunk[: unfinished.start()], unfinished.group()
        before = self._search.undecided
        self._read(chunk)
        if self._search_without_nuls and self._search_without_nuls.undecided:
            return ''
        undecided = self._search.undecided
        if before and undecided == before and is_blank(chunk):
            return ''  # Padding inside a keyword can go on for ever, and must not be read again each time.
        text = ''.join(self._held)
        cut = len(text) - self._length_of_tail(text, undecided) if undecided else len(text)
        self._held = [text[cut:]]
        return text[:cut]

    def finish(self) -> str:
        self._read(self._unread, last=True)
        rest, self._held, self._unread = ''.join(self._held), [], ''
        return rest

    def _read(self, chunk: str, *, last: bool = False) -> None:
        """Hold the chunk, and raise `OutputBlocked` if the text so far has a keyword."""
        if self._search_without_nuls is None and _has_nul(chunk):
            self._search_without_nuls = copy.copy(self._search)
        self._blocked = self._blocked or _finds(self._search, chunk, last)
        if self._search_without_nuls:
            self._blocked = self._blocked or _finds(self._search_without_nuls, _without_nuls(chunk), last)
        if self._blocked:
            self._held = []
            raise OutputBlocked(self._message)
        self._held.append(chunk)

    def _length_of_tail(self, text: str, folded_length: int) -> int:
        """How many of the last characters of `text` fold to `folded_length`."""
        tail = text[-folded_length:]
        if tail.isascii() and len(self._keywords.fold(tail)) == folded_length:
            return folded_length
        sizes = range(1, len(text))
        return 1 + bisect_left(sizes, folded_length, key=lambda size: len(self._keywords.fold(text[-size:])))


def _finds(search: KeywordSearch, text: str, last: bool) -> bool:
    for start in range(0, len(text), _PIECE):
        if search.finds(text[start : start + _PIECE]):
            return True
    return last and search.finds('', last=True)


def _has_nul(text: str) -> bool:
    return '\0' in text or ('\\' in text and ('\\u0000' in text or '\\x00' in text))


def _without_nuls(text: str) -> str:
    return _NUL.sub('', text)
