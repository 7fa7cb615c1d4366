"""Tells which attached files are text, and turns their bytes into text and back by what they declare."""

import codecs
import re
from email.message import Message
from typing import Final, NamedTuple, final

from handrail.values.undecoded import UNDECODED

_TEXT_MEDIA_TYPE: Final = re.compile(
    r'\s*(text/|[^;]*[/+](x-)?(csv|json|ndjson|jsonl|xml|yaml|toml)\s*(;|$))', re.IGNORECASE
)
_EXCEL_MEDIA_TYPE: Final = re.compile(r'\s*application/vnd\.ms-excel\s*(;|$)', re.IGNORECASE)
"""Browsers on Windows give it to CSV files as well as to workbooks."""
_WORKBOOK: Final = re.compile(rb'\xd0\xcf\x11\xe0|PK\x03\x04|\x09[\x00\x02\x04\x08][\x04-\x10]\x00')
"""How an OLE, a ZIP and a bare BIFF file begin."""
_BOMS: Final = {  # That of UTF-32 begins with that of UTF-16.
    codecs.BOM_UTF32_LE: 'utf-32-le',
    codecs.BOM_UTF32_BE: 'utf-32-be',
    codecs.BOM_UTF16_LE: 'utf-16-le',
    codecs.BOM_UTF16_BE: 'utf-16-be',
    codecs.BOM_UTF8: 'utf-8',
}


@final
class AttachedFile(NamedTuple):
    """A file's bytes. As text, they are in the encoding of their BOM, or else of `charset=`, or else in UTF-8."""

    data: bytes
    media_type: str

    def __repr__(self) -> str:
        return f'AttachedFile({self.media_type!r})'

    @property
    def is_text(self) -> bool:
        if _EXCEL_MEDIA_TYPE.match(self.media_type):
            return _WORKBOOK.match(self.data) is None
        return _TEXT_MEDIA_TYPE.match(self.media_type) is not None

    def read(self) -> str:
        """The text. If the bytes do not decode, it is one that the core refuses wherever a guard would read it."""
        bom, encoding = self._declared()
        try:
            text = str(self.data[len(bom) :], encoding)
        except (LookupError, ValueError):
            return UNDECODED
        return UNDECODED if '\0' in text else text  # UTF-16 with no BOM may be valid UTF-8, in which nothing is found.

    def data_for(self, text: str) -> bytes:
        """The bytes of this file with other text. A character that its encoding lacks is written as an escape."""
        bom, encoding = self._declared()
        try:
            return bom + text.encode(encoding, 'backslashreplace')
        except (LookupError, ValueError):  # The charset is unknown, so this is a note in place of the file's text.
            return text.encode('ascii', 'backslashreplace')

    def _declared(self) -> tuple[bytes, str]:
        """The BOM, which may be empty, and the encoding."""
        if bom := next(filter(self.data.startswith, _BOMS), b''):
            return bom, _BOMS[bom]
        header = Message()
        header['Content-Type'] = self.media_type
        return b'', (header.get_content_charset() or 'utf-8').replace('windows-949', 'cp949')  # Python lacks the alias.
