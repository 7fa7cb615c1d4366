"""`handrail redact`: copies text without its secrets and personal data."""

import codecs
import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence

from handrail import OutputBlocked, PolicyError
from handrail_cli.exits import CLEAN, FLAGGED, Misuse
from handrail_cli.input_files import is_small_and_complete, label_of, read_chunks
from handrail_cli.positions import Located, locate
from handrail_cli.redact_options import Redaction
from handrail_cli.terminal import inert
from handrail_detectors import Finding


def redact_files(names: Sequence[str], redaction: Redaction, encoding: str, *, list_findings: bool) -> int:
    _refuse_own_output(names)
    output = _Output('utf-8' if list_findings else encoding)
    found = False
    for name in names:
        chunks = read_chunks(name, encoding, needs_words=redaction.reads_words)
        try:
            if list_findings:
                found |= _list_findings(name, chunks, redaction, output)
            elif is_small_and_complete(name):
                text, has_findings = redaction.whole(''.join(chunks))
                output.write(text)
                found |= has_findings
            else:
                found |= _copy(chunks, redaction, output)
        except OutputBlocked as error:  # One unbroken token outgrew what a detector may hold back.
            raise Misuse(f'{label_of(name)}: {error.message}') from None
        except PolicyError as error:  # A finder returned something else than findings.
            raise Misuse(f'{label_of(name)}: {error}') from None
    return FLAGGED if found else CLEAN


class _Output:
    """Standard output, in the input's encoding. A terminal gets UTF-8, with escapes for its control characters."""

    def __init__(self, encoding: str) -> None:
        self._is_terminal = sys.stdout.isatty()
        self._encoder = codecs.getincrementalencoder('utf-8' if self._is_terminal else encoding)('surrogateescape')

    def write(self, text: str) -> None:
        if self._is_terminal:
            text = inert(text.replace('\r\n', '\n'))
        try:
            unwritten = memoryview(self._encoder.encode(text))
        except UnicodeEncodeError:
            raise Misuse('--placeholder has a character that --encoding lacks.') from None
        while unwritten:  # Under PYTHONUNBUFFERED the buffer is a raw file, which may take only a part.
            unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
        sys.stdout.buffer.flush()  # The next program in `tail -f log | handrail redact | ...` is waiting.


def _copy(chunks: Iterator[str], redaction: Redaction, output: _Output) -> bool:
    found = False

    def note(_: Finding) -> None:
        nonlocal found
        found = True

    secrets, personal = redaction.streams(note, note)
    for chunk in chunks:
        output.write(personal.feed(secrets.feed(chunk)))
    output.write(personal.feed(secrets.finish()) + personal.finish())
    return found


def _list_findings(name: str, chunks: Iterator[str], redaction: Redaction, output: _Output) -> bool:
    found = False
    for batch in locate(chunks, redaction):
        found = found or bool(batch)
        output.write(_as_lines(name, batch))
    return found


def _as_lines(name: str, findings: Iterable[Located]) -> str:
    return ''.join(json.dumps({'file': name, **finding._asdict()}) + '\n' for finding in findings)


def _refuse_own_output(names: Sequence[str]) -> None:
    """Raise `Misuse` if an input file is also the output.

    `handrail redact log >> log` would never end, and `> log` would call the emptied file clean.
    """
    try:
        output = os.fstat(sys.stdout.fileno())
    except ValueError:  # Standard output is no file, as under a test runner.
        return
    for name in names:
        if name != '-' and stat.S_ISREG(output.st_mode) and os.path.samestat(os.stat(name), output):
            raise Misuse(f'{name}: is also the output. Write to another file.')
