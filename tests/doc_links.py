"""Finds the links in a Markdown page that lead to no file, or to no heading of that file."""

import functools
import os
import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt


def markdown_files(root):
    """Every Markdown file of the project. Hidden folders and virtual environments are not part of it."""
    found = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [
            name for name in subfolders if not name.startswith('.') and not Path(folder, name, 'pyvenv.cfg').exists()
        ]
        found += [Path(folder, name) for name in names if name.endswith('.md')]
    return sorted(found)


def broken_links(page):
    inline = [child for token in _tokens(page) for child in token.children or ()]
    links = [link for child in inline if (link := child.attrGet('href') or child.attrGet('src'))]
    return [link for link in links if not _leads_somewhere(link, page)]


def _leads_somewhere(link, page):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = (page.parent / unquote(url.path)).resolve() if url.path else page
    if url.fragment and target.suffix == '.md' and target.exists():
        return unquote(url.fragment) in _anchors(target)
    return target.exists()


def _anchors(page):
    """The anchor that GitHub gives each heading. One that is repeated gets -1, -2 and so on."""
    tokens, seen = _tokens(page), Counter()
    for index, token in enumerate(tokens):
        if token.type == 'heading_open':
            title = ''.join(child.content for child in tokens[index + 1].children)
            anchor = re.sub(r'[^\w\- ]', '', title.lower()).replace(' ', '-')
            yield f'{anchor}-{seen[anchor]}' if seen[anchor] else anchor
            seen[anchor] += 1


@functools.cache
def _tokens(page):
    return MarkdownIt().enable('table').parse(page.read_text(encoding='utf-8'))
