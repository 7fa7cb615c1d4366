"""Reads input as text, and refuses what is not in its encoding: a scan would find nothing there, and call it clean."""

import codecs
import io
import json
import os
import re
import select
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Final, cast

from handrail_cli.exits import Misuse

MAX_BYTES: Final = 256 * 2**20
_CHUNK_BYTES: Final = 2**20
_OVERLAP: Final = 64

_PACKED: Final = re.compile(rb'\x1f\x8b\x08|PK\x03\x04|BZh[1-9]1AY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|%PDF-\d|\{\\rtf')
# A log may hold NULs, or control characters. Binary numbers put both side by side. A tar file has only its mark.
_BINARY: Final = re.compile(
    rb'\0(?:ustar[\0 ]|[^\0]{0,7}[\x01-\x06\x0e-\x1a\x1c-\x1f]|(?<=[\x01-\x06\x0e-\x1a\x1c-\x1f]\0))'
)
_ENCODED_MAIL: Final = re.compile(
    r'\n(?:content-transfer-encoding:[ \t]{0,8}(?:base64|quoted-printable)'
    r'|(?:from|to|cc|bcc|reply-to|subject):.{0,24}=\?[\w-]{1,16}\?[bq]\?)',
    re.IGNORECASE,
)
# Anywhere, not only after a byte-order mark: PowerShell appends UTF-16 to UTF-8 files.
_WIDE: Final = re.compile(rb'\0(?:(?:[\t-~]\0){4}|\0\0(?:[\t-~]\0\0\0){3})')
_NARROW: Final = re.compile(rb'[\t-~]{32}')
_WIDE_MARKS: Final = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# A byte that is not UTF-8 is copied, as a log may hold a character that was cut in two. It is refused where it shows
# an encoding that would hide a value: in an email address, between digits, or in a Korean word, such as a label.
_IN_A_VALUE: Final = re.compile(
    r'[\udc80-\udcff](?:[\w.+-]{0,40}@\w|(?<=\d\d.)\d\d)|@[\w.-]{0,40}[\udc80-\udcff][\w-]{0,40}\.\w', re.ASCII
)
_CP949_WORD: Final = re.compile(  # Any signs, then two syllables whose bytes are not two letters of UTF-8.
    rb'(?<![\x80-\xff])(?:[\xa1-\xaf][\xa1-\xfe])*+(?!(?:[\xc2-\xc8][\xa1-\xbf]){2})(?:[\xb0-\xc8][\xa1-\xfe]){2}'
)
_IN_A_WORD: Final = re.compile(r'[\udc80-\udcff](?:[\w\udc80-\udcff]|(?<=\w.))')
_ADVICE: Final = 'Name its encoding, as in --encoding'


def label_of(name: str) -> str:
    return 'standard input' if name == '-' else name


def is_small_and_complete(name: str) -> bool:
    """Whether all of an input can be read at once: it is a small file, or a pipe whose writer has finished."""
    try:
        status = os.fstat(sys.stdin.fileno()) if name == '-' else os.stat(name)
    except (AttributeError, ValueError):  # Standard input is closed, or is no file.
        return False
    if name == '-' and stat.S_ISFIFO(status.st_mode) and hasattr(select, 'poll'):
        (poll := select.poll()).register(sys.stdin)
        return any(events & select.POLLHUP for _, events in poll.poll(0))
    return stat.S_ISREG(status.st_mode) and 0 < status.st_size <= _CHUNK_BYTES


def read_chunks(name: str, encoding: str, *, needs_words: bool = False) -> Iterator[str]:
    """Yield a file's text as it arrives. Encoding it with `surrogateescape` gives back any bytes that were no text.

    With `needs_words`, as for finding names, such a byte in any word is refused.
    """
    decoder = codecs.getincrementaldecoder(encoding)('surrogateescape' if encoding == 'utf-8' else 'strict')
    head, tail, recent = b'', b' ', '\n'
    try:
        with _open(name) as file:
            while chunk := file.read1(_CHUNK_BYTES):
                # Each check starts in the chunk before, so that where a read ends makes no difference.
                head += chunk[: _OVERLAP - len(head)]
                tail = tail[-_OVERLAP:] + chunk
                if problem := _why_not_text(head, tail, encoding):
                    raise Misuse(f'{label_of(name)}: {problem}.')
                recent = recent[-_OVERLAP:] + (text := decoder.decode(chunk))
                if problem := _what_stray_bytes_hide(tail, recent, needs_words) or _what_mail_hides(recent):
                    raise Misuse(f'{label_of(name)}: cannot be scanned, since it {problem}.')
                yield text
        yield decoder.decode(b'', final=True)
    except UnicodeError:
        raise Misuse(f'{label_of(name)}: not {encoding.upper()} text. Check --encoding.') from None


def read_text(name: str, encoding: str) -> str:
    """A whole input, without a byte-order mark and with `\\n` for each line ending."""
    with _open(name) as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise Misuse(f'{label_of(name)}: larger than the limit of {MAX_BYTES // 2**20} MiB.')
    if problem := _why_not_text(content[:_OVERLAP], content, encoding):
        raise Misuse(f'{label_of(name)}: {problem}.')
    try:
        return content.decode(encoding).removeprefix('\ufeff').replace('\r\n', '\n').replace('\r', '\n')
    except UnicodeDecodeError as error:
        line = error.object.count(b'\n', 0, error.start) + 1
        raise Misuse(f'{label_of(name)}:{line}: not {encoding.upper()} text. {_ADVICE} cp949.') from None


def parse_json(text: str, what: str) -> Any:
    """Parse JSON, or raise `ValueError` with a message that names `what` and quotes no value."""
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(
            f'{what} is not valid JSON: {error.msg.removesuffix(" at")} at column {error.colno}.'
        ) from None
    except RecursionError:
        raise ValueError(f'{what} is nested too deeply.') from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError('a JSON object repeats a key, so one value would be lost.')
    return mapping


_JSON: Final = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _open(name: str) -> AbstractContextManager[io.BufferedReader]:
    if name != '-':
        return open(name, 'rb')
    if sys.stdin is None:
        raise Misuse('standard input is closed.')
    return nullcontext(cast(io.BufferedReader, sys.stdin.buffer))


def _why_not_text(head: bytes, content: bytes, encoding: str) -> str | None:
    """Say why bytes that a decoder might accept are no text in `encoding`. `head` is the start of the input."""
    if _PACKED.match(head):
        return 'a compressed file, a workbook or a document, not text. Extract the text first'
    if encoding.startswith(('utf-16', 'utf-32')):  # Any two bytes of ASCII are a character in UTF-16.
        return f'holds text that is not {encoding.upper()}. Check --encoding' if _NARROW.search(content) else None
    if b'\0' not in content:
        return None
    is_marked_wide = head.startswith(_WIDE_MARKS)
    if not is_marked_wide and _BINARY.search(content):
        return f'a binary file. Extract the text first. Or is it UTF-16? {_ADVICE} utf-16'
    return f'holds UTF-16 or UTF-32 text. {_ADVICE} utf-16' if is_marked_wide or _WIDE.search(content) else None


def _what_stray_bytes_hide(content: bytes, text: str, needs_words: bool) -> str | None:
    if text.isascii() or not _has_stray_bytes(text):
        return None
    if _CP949_WORD.search(content, 1):  # The first byte may be in the middle of a character.
        return f'has Korean words that are not UTF-8. {_ADVICE} cp949'
    if needs_words and _IN_A_WORD.search(text):
        return f'has words that are not UTF-8, which may be names. {_ADVICE} cp1252'
    if _IN_A_VALUE.search(text):
        return f'is not UTF-8 inside an address or a number. {_ADVICE} cp1252'
    return None


def _what_mail_hides(text: str) -> str | None:
    is_encoded = _ENCODED_MAIL.search(text)
    return 'holds mail in base64 or quoted-printable. Decode the message first' if is_encoded else None


def _has_stray_bytes(text: str) -> bool:
    try:
        text.encode('utf-16')  # The quickest way to look for a surrogate.
    except UnicodeEncodeError:
        return True
    return False
