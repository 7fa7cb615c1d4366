"""A guard that blocks any value which repeats part of a text, such as the instructions."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Final, final

from handrail.calls import payload_of
from handrail.errors import OutputBlocked, PolicyError
from handrail.protocols import IncrementalGuard, TextStream
from handrail.values import LimitExceeded, is_large, read_texts
from handrail.verdicts import GuardrailResult, stock_block
from handrail_detectors.text.quoting.matching import Runs, RunSearch, fold, runs_of

DEFAULT_MESSAGE: Final = 'The text repeats wording that may not be quoted.'

_MOST_WORDS: Final = 50  # Memory grows with the length of a run.
# Long text is read in pieces, which bounds the memory for matches and the time for which other threads wait.
_PIECE: Final = 2**14


def no_quoting(
    text: str | None = None, *, words: int = 8, file: Path | str | None = None, message: str | None = None
) -> IncrementalGuard:
    """Block a value that repeats `words` words of `text` in a row, or all of a shorter text, at any stage.

    Case, accents, punctuation, Markdown and spacing make no difference. `file` is read once, in place of `text`.
    """
    if (text is None) == (file is None):
        raise PolicyError('no_quoting: give either `text`, or the `file` that holds it.')
    if file is not None:
        text = _read(file)
    if not isinstance(text, str):
        raise PolicyError(f'no_quoting: `text` must be a string, not {type(text).__name__}. A path goes in `file`.')
    if type(words) is not int or not 1 <= words <= _MOST_WORDS:
        raise PolicyError(f'no_quoting: `words` must be a whole number from 1 to {_MOST_WORDS}.')
    if not isinstance(message, str | None):
        raise PolicyError(f'no_quoting: `message` must be a string, not {type(message).__name__}.')
    return _NoQuoting(text, words, message)


def _read(file: Path | str) -> str:
    try:
        return Path(file).read_text(encoding='utf-8-sig')
    except (OSError, TypeError, ValueError) as error:
        raise PolicyError(f'no_quoting: `file` must be the path of a UTF-8 file: {error}') from None


@final
class _NoQuoting:
    scans = True

    def __init__(self, text: str, words: int, message: str | None) -> None:
        self.__name__ = 'no_quoting'
        self._arguments = (text, words, message)
        self._runs = runs_of(text, words)
        if not self._runs:
            raise PolicyError('no_quoting: the text has no words, so nothing would be protected.')
        self._message = message or DEFAULT_MESSAGE
        self._block = GuardrailResult.block(message) if message else stock_block(DEFAULT_MESSAGE)

    def __call__(self, value: Any, /) -> GuardrailResult:
        try:
            texts = read_texts(payload_of(value))
            # As one text, since a quote may be spread over the items of a list. Keys would interrupt it.
            named = list(zip(texts.strings, texts.names, strict=True))
            text = ' '.join([*(each for each, name in named if name), *(each for each, name in named if not name), ''])
            return self._block if self._is_quoted_in(text) else texts.verdict({})
        except LimitExceeded as error:
            return stock_block(str(error))

    def _is_quoted_in(self, text: str) -> bool:
        # Most text lacks even the letters of a run, and then its word breaks need not be found.
        letters = ''.join([piece.replace(' ', '') for piece in _folded_pieces(text)])
        searches = [RunSearch(runs) for runs in self._runs if runs.may_occur_in(letters)]
        return bool(searches) and _finds(searches, text)

    def is_slow(self, value: Any) -> bool:
        return is_large(value, _PIECE)

    def stream(self) -> TextStream:
        return _QuoteStream(self._runs, self._message)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments  # Compiled literals do not pickle.

    def __repr__(self) -> str:
        return f'<no_quoting: {self._arguments[1]} words>'


@final
class _QuoteStream:
    """Holds back only a tail that could still become a quote."""

    def __init__(self, runs: Sequence[Runs], message: str) -> None:
        self._message = message
        self._searches = [RunSearch(each) for each in runs]
        self._places: list[list[int]] = [[] for _ in runs]
        """For each search, where in the whole text its last letters are."""
        self._held: list[str] = []
        self._released = self._fed = 0
        self._is_blocked = False

    def feed(self, chunk: str, /) -> str:
        self._raise_if_quoted(chunk)
        self._held.append(chunk)
        self._fed = safe = self._fed + len(chunk)
        for search, places in zip(self._searches, self._places, strict=True):
            if count := len(search.undecided):
                places += reversed([*islice(_places_from_end(search.runs, chunk, self._fed), count)])
                del places[:-count]
                safe = min(safe, places[0])
        if safe == self._released:
            return ''  # Punctuation inside a quote can go on for ever, and must not be joined again each time.
        text, cut = ''.join(self._held), safe - self._released
        self._held, self._released = [text[cut:]], safe
        return text[:cut]

    def finish(self) -> str:
        self._raise_if_quoted(' ')
        rest, self._held = ''.join(self._held), []
        return rest

    def _raise_if_quoted(self, chunk: str) -> None:
        self._is_blocked = self._is_blocked or _finds(self._searches, chunk)
        if self._is_blocked:
            self._held = []
            raise OutputBlocked(self._message)


def _folded_pieces(text: str) -> Iterator[str]:
    for start in range(0, len(text), _PIECE):
        yield fold(text[start : start + _PIECE])


def _finds(searches: Sequence[RunSearch], text: str) -> bool:
    for folded in _folded_pieces(text):
        for search in searches:
            if search.finds(folded):
                return True
    return False


def _places_from_end(runs: Runs, chunk: str, end: int) -> Iterator[int]:
    """For each letter that `chunk` folds to, last first, its place in a text where the chunk ends at `end`."""
    for distance, character in enumerate(reversed(chunk), 1):
        for _ in runs.read(fold(character)).replace(' ', ''):
            yield end - distance
