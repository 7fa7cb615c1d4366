"""Undoing the escapes of HTML, Markdown and CSS."""

import html
import re
import sys

_LONG_NUMBER = re.compile(r'&#(?=[0-9]{9})0*([0-9]{1,8})[0-9]*+')
_MARKDOWN_ESCAPE = re.compile(r'\\([!-/:-@\[-`{-~])|&#?\w{1,32};')
_CSS_ESCAPE = re.compile(r'\\(?:([0-9A-Fa-f]{1,6})(?:\r\n|[ \t\r\n\f])?|\r\n|[\r\n\f]|(.))')


def decode_html(text: str) -> str:
    """Decode character references."""
    if '&' not in text:
        return text
    # A browser takes any number of digits, and `int` does not.
    return html.unescape(_LONG_NUMBER.sub(r'&#\1', text))


def decode_markdown(text: str) -> str:
    """Decode backslash escapes and character references in one pass, as CommonMark does."""
    return _MARKDOWN_ESCAPE.sub(lambda escape: escape[1] or html.unescape(escape[0]), text)


def decode_css(text: str) -> str:
    """Decode backslash escapes."""
    return _CSS_ESCAPE.sub(_css_character, text)


def decode_css_names(text: str) -> str:
    """Decode only the escapes that may spell a name such as `url`, so that every string ends where it did."""

    def decode(escape: re.Match[str]) -> str:
        character = _css_character(escape)
        return character if character.isalpha() or character == '-' else escape[0]

    return _CSS_ESCAPE.sub(decode, text)


def _css_character(escape: re.Match[str]) -> str:
    return chr(min(int(escape[1], 16), sys.maxunicode)) if escape[1] else escape[2] or ''
