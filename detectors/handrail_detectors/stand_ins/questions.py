"""Picks out the parts of a model's message that ask the user for something."""

from collections.abc import Iterator
from typing import Final

from handrail_detectors.text.lazy_pattern import lazy_pattern

# A sentence does not end at a list's number, an initial or a short form, nor before an example in brackets.
_SENTENCE_END: Final = lazy_pattern(r'(?<=[.?!])(?<!\b\w\.)(?<!\b\d\d\.)(?<!\bno\.)[*_"”]*+ ++')
_CLAUSE_END: Final = lazy_pattern(
    r'(?i)[,;—–] ?| - | (?=(?:and|so|but|now) (?:what|when|which|could|can|may|please|i)\b)|(?<=으니|는데|었고|했고) '
)
_ASKS: Final = lazy_pattern(
    r'(?i)\b(?:please|kindly|needs?|needed|required?|provide|share|enter|type|give|tell|send|confirm|verify|reply'
    r"|ask|let me know|what|which|when|(?:can|could|may) (?:i|we|you)|i['’]d like|start with)\b"
    r'|주세요|주시|주실|주십|부탁|필요|알려|입력|말씀|바랍니다|어떻게|언제|[나까]요|인가요'
)
_CONFIRMS: Final = lazy_pattern(
    r"(?i)\b(?:thanks?|(?:i|we)(?: now| already)? have|(?:i|we)['’]ve|got|confirmed|verified|updated|noted|saved"
    r'|matches|on file|found)\b|감사|고맙|(?:확인|등록|변경|저장|접수)[ 이가]{0,2}(?:되었|됐|했|하였|완료)|일치합'
)
_LIST_ITEM: Final = lazy_pattern(r'\s*(?:[-*•·①-⑳]|\(?\d{1,2}[.)])')
_POINTS_BACK: Final = lazy_pattern(
    r'(?i)\b(?:share|provide|enter|give|send|have|get|confirm|is)(?: me)? (?:it|that|them|those|yours)\b(?! \w+ \w)'
)
_OPEN_END: Final = lazy_pattern(r'[^.!]\Z')


def requests_in(message: str) -> Iterator[str]:
    """Yield each sentence or list item that asks for something, less any clause that says what is known already."""
    lines = [line for line in message.splitlines() if line.strip()]
    follows_request, previous = False, ''
    for line in lines:
        is_listed = follows_request and (_LIST_ITEM.match(line) or _OPEN_END.search(line.rstrip()))
        asks = False
        for sentence in filter(None, _SENTENCE_END.split(line.strip())):
            is_prompt = line is lines[-1] and _OPEN_END.search(sentence)  # "Date of birth:"
            if is_listed or is_prompt or '?' in sentence or _ASKS.search(sentence):
                asks = True
                if previous and _POINTS_BACK.search(sentence):
                    yield previous
                yield _without_what_is_known(sentence)
                previous = ''
            else:
                previous = sentence
        follows_request = asks


def _without_what_is_known(sentence: str) -> str:
    if not _CONFIRMS.search(sentence):
        return sentence
    clauses = _CLAUSE_END.split(sentence)
    return ', '.join(each for each in clauses if _ASKS.search(each) or not _CONFIRMS.search(each))
