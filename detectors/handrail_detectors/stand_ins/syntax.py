"""How stand-ins are written, and recognised in whole or streamed text."""

import re
from collections.abc import Mapping
from hashlib import blake2s
from typing import Final

MARK: Final = 'tandin-'
"""In every stand-in, even one that a model capitalised: a quick test that a text holds none."""

_DOMAIN: Final = '@masked.example'  # Reserved, so that mail to it reaches nobody, yet valid to `EmailStr`.
_LETTERS: Final = bytes(ord('a') + byte % 26 for byte in range(256))
_MAX_LENGTH: Final = 64

_BODY = rf'tandin-(?:email-[a-z]{{16}}{re.escape(_DOMAIN)}|(?!email-)[a-z_]{{1,32}}-[a-z]{{16}})'
INTACT: Final = re.compile(
    # Nothing runs on into it, which would change the real value. An escape such as \n or %20 is a boundary.
    rf'(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{{2}}))s{_BODY}(?![A-Za-z0-9])(?!(?<=\.example)\.[A-Za-z])'
)
REMNANT: Final = re.compile(
    r'(?i)standin(?:[-_]|%2d|\\-|[\u2010-\u2015])\w|stand[-_ ]?in[-_ ]\w{1,32}[-_ ][a-z]{16}(?![a-z])|masked\.example'
)
"""What is left of a stand-in that was cut short, re-cased or otherwise mangled."""
_RESTORABLE: Final = re.compile(f'[Ss]{_BODY}')
_UNFINISHED: Final = re.compile(r'[Ss](?:t(?:a(?:n(?:d(?:i(?:n(?:-[a-z_@.-]{0,55})?)?)?)?)?)?)?\Z')


def stand_in_for(kind: str, value: str, secret: bytes) -> str:
    """Make the stand-in for a value.

    It is a keyed hash, so that replicas agree on it without asking each other, and nobody can test a guess against it.
    """
    digest = blake2s(value.encode('utf-8', 'surrogatepass'), key=secret, digest_size=16).digest()
    return f'standin-{kind}-{digest.translate(_LETTERS).decode()}{_DOMAIN if kind == "email" else ""}'


def kind_of(stand_in: str) -> str:
    return stand_in.split('-')[1]


def stand_ins_in(text: str) -> set[str]:
    return {f's{found[1:]}' for found in _RESTORABLE.findall(text)}


def restore(text: str, values: Mapping[str, str]) -> str:
    return _RESTORABLE.sub(lambda found: values.get(f's{found[0][1:]}', found[0]), text) if MARK in text else text


class RestoringStream:
    """Restores stand-ins in streamed text, holding back only a tail that may yet become one."""

    __slots__ = ('_held', '_values')

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self._held = ''

    def feed(self, chunk: str, /) -> str:
        if not self._values:
            return chunk
        text = self._held + chunk
        settled = max(0, len(text) - _MAX_LENGTH)
        if MARK in text:
            settled = max(settled, max((found.end() for found in _RESTORABLE.finditer(text)), default=0))
        unfinished = _UNFINISHED.search(text, settled)
        cut = unfinished.start() if unfinished else len(text)
        self._held = text[cut:]
        return restore(text[:cut], self._values)

    def finish(self) -> str:
        held, self._held = self._held, ''
        return held
