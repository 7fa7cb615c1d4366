"""The URLs that Markdown, HTML and CSS mark as links or as things to load.

Renderers disagree about where code, comments and tags end, so one parser's tree would hide links that another shows.
Every place where a URL may start is read instead, whatever surrounds it. Each pattern stops at the next such place,
which keeps the time linear.
"""

import re
from collections.abc import Iterator
from typing import Final

from handrail_detectors.tools.urls.addresses import UNCLEAR, Address, addresses_of, is_absolute
from handrail_detectors.tools.urls.escapes import decode_css, decode_css_names, decode_html, decode_markdown

_MAX_NESTED_DOCUMENTS: Final = 3

# A line that goes on inside a quotation or a list starts with marks that the renderer takes off.
_GAP = r'(?:[\r\n][ \t>]*+|[\s\ufeff])*+'
_LINE_PREFIX = re.compile(r'(?<=[\r\n])[ \t>]++')
_MAY_CHANGE_IN_RENDERING = re.compile(r'[&\\\r\n]|^[\s\ufeff]')
_IN_ANGLES = r'<((?:[\r\n][ \t>]*+|[^<>])*+<?)'
_TITLE = r"""(?:"[^"]*+"|'[^']*+'|\([^()]*+\))"""
_QUOTED = r""""([^"]*+)|'([^']*+)"""

# Some renderers allow spaces in a target, so it ends at a space only if a title or the closing bracket follows.
_INLINE_TARGET = re.compile(
    rf'\]\((?={_GAP}(?:{_IN_ANGLES}|([^ \t\r\n()]*+)(?:[ \t\r\n]++{_TITLE})?[ \t\r\n]*+\)|([^()]*+\(?)))'
)
_DEFINED_TARGET = re.compile(rf'\]:(?={_GAP}(?:{_IN_ANGLES}|([^ \t\r\n\]]*+\]?)))')
_AUTOLINK = re.compile(r'(?i)<([a-z][a-z0-9+.-]*+://[^<>]*+|[a-z][a-z0-9+.-]*+:[^ \t\r\n<>]++)>')
# Python-Markdown puts `mailto:` before any of these, which makes a host of what follows two slashes.
_EMAIL_AUTOLINK = re.compile(r'<([^<> @]*+@[^<> ]*+)>')
# Each backtick pairs on its line, and nothing outside the pairs starts a link, a tag, an escape or a formula.
_PLAIN_PARAGRAPH = re.compile(r'(?:[^`\[\]<\\${]++|(?<![^ \n])`[^`|\r\n]++`)*+')
_TARGET_START = re.compile(r'\]\(')
_MORE_WORDS = re.compile(r"""[ \t]++[^\s"'({]""")

_LINK_ATTRIBUTES = 'href|src|action|poster|background|longdesc|manifest|codebase'
# These hold a URL on some elements, and other text on the rest.
_OTHER_ATTRIBUTES = 'data|cite|to|from|by'
_LIST_ATTRIBUTES = 'srcset|ping|archive|attributionsrc|values|content'
_ATTRIBUTE_NAME = f'(?:{_LIST_ATTRIBUTES}|{_LINK_ATTRIBUTES}|{_OTHER_ATTRIBUTES})'
_TAG = re.compile('<[A-Za-z]')
_ATTRIBUTE = re.compile(
    rf'(?i)(?:(?P<list>{_LIST_ATTRIBUTES})|(?P<link>{_LINK_ATTRIBUTES})|{_OTHER_ATTRIBUTES}){_GAP}='
    rf'(?={_GAP}(?:{_QUOTED}|((?:(?!{_ATTRIBUTE_NAME}=)[^ \t\r\n\f>])*+(?:{_ATTRIBUTE_NAME}=)?)))'
)
_REFRESH = re.compile(r"""(?is)\s*+[0-9.]++[\s;,]++(?:url\s*+=\s*+)?(?:'([^']*+)|"([^"]*+)|(.*))""")
_LIST_ITEM = re.compile(r'[^ \t\r\n\f]++')
_LIST_SEPARATOR = re.compile('[,;)]')

_CSS_URL = re.compile(rf'(?i)url\((?={_GAP}(?:{_QUOTED}|([^()]*+\(?)))')
_CSS_LOADS_STRINGS = re.compile(r'(?i)@import|image-set\(')
_CSS_STRING = re.compile(f'(?={_QUOTED})')


def addresses_in_markup(text: str) -> Iterator[Address]:
    """Where the links, images, attributes and styles in a text lead."""
    if ']' in text:
        in_code = set(_targets_in_plain_code(text)) if '`' in text else ()
        for target in _INLINE_TARGET.finditer(text):
            yield from _addresses_of_escaped(_value(target), any_scheme=target.start() not in in_code)
        for target in _DEFINED_TARGET.finditer(text):
            # Only a title may follow a definition, so `[INFO]: db:5432 is ready` links to no scheme `db`.
            is_sentence = target[2] is not None and _MORE_WORDS.match(text, target.end(2))
            yield from _addresses_of_escaped(_value(target), any_scheme=not is_sentence)
    if '<' in text and '@' in text:
        for address in _EMAIL_AUTOLINK.findall(text):
            yield from _addresses_of_escaped(address, any_scheme=False)
    if '<' in text and (tag := _TAG.search(text)):
        for url in _AUTOLINK.findall(text):
            yield from addresses_of(url, any_scheme=False)
        yield from _in_html(text[tag.start() :])
    if '(' in text or '@' in text:
        yield from _in_css(text)


def _targets_in_plain_code(text: str) -> Iterator[int]:
    """Where `](` stands in a code span that no renderer can mistake, so that `items[i](x:int)` has no scheme `x`."""
    start = 0
    for paragraph in text.split('\n\n'):
        if '](' in paragraph and _PLAIN_PARAGRAPH.fullmatch(paragraph):
            yield from (start + target.start() for target in _TARGET_START.finditer(paragraph))
        start += len(paragraph) + len('\n\n')


def _in_html(text: str) -> Iterator[Address]:
    """Read attributes and styles, then those of the documents that `srcdoc` attributes hold in escaped form."""
    for _ in range(_MAX_NESTED_DOCUMENTS + 1):
        for attribute in _ATTRIBUTE.finditer(text):
            if attribute['list']:
                yield from _in_list(_value(attribute))
            else:
                yield from _addresses_of_escaped(_value(attribute), any_scheme=bool(attribute['link']))
        decoded = decode_html(text)
        if decoded == text:
            return
        yield from _in_css(decoded)
        if 'srcdoc' not in text.lower():
            return
        text = decoded
    yield UNCLEAR


def _in_list(value: str) -> Iterator[Address]:
    """Read an attribute that holds several URLs, or the delay and URL of a refresh."""
    value = decode_html(value)
    if refresh := _REFRESH.match(value):
        yield from _addresses_of_escaped(_value(refresh), any_scheme=False)
    for item in _LIST_ITEM.findall(value):
        # A comma may separate two URLs, or be part of one.
        for url in (item.strip(',;'), *_LIST_SEPARATOR.split(item)[1:]):
            yield from addresses_of(url, any_scheme=False)


def _in_css(text: str) -> Iterator[Address]:
    if '\\' in text:
        text = decode_css_names(text)
    patterns = (_CSS_URL, _CSS_STRING) if _CSS_LOADS_STRINGS.search(text) else (_CSS_URL,)
    for pattern in patterns:
        for url in pattern.finditer(text):
            yield from _addresses_of_escaped(_value(url), any_scheme=False)


def _value(found: re.Match[str]) -> str:
    """The text of the alternative that matched."""
    return found[found.lastindex or 0]


def _addresses_of_escaped(url: str, *, any_scheme: bool) -> Iterator[Address]:
    """Where a URL leads. Renderers undo escapes in different orders, so one that is absolute only then is unclear."""
    yield from addresses_of(url, any_scheme=any_scheme)
    if is_absolute(url) or not _MAY_CHANGE_IN_RENDERING.search(url):
        return
    url = _LINE_PREFIX.sub('', url)
    as_html, as_markdown = decode_html(url), decode_markdown(url)
    as_both = decode_html(as_markdown)
    for decoded in (as_html, as_markdown, as_both, decode_html(as_both), decode_markdown(as_html), decode_css(url)):
        if any(addresses_of(decoded.replace('\ufeff', ' ').lstrip(), any_scheme=any_scheme)):
            yield UNCLEAR
