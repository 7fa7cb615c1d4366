"""Reads YAML or JSON into plain data, keeping each value's line and refusing what would be misread."""

import json
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, Final

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLWarning
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import Reader, ReaderError

from handrail.files.faults import Fault, Place

MAX_BYTES: Final = 2**20
MAX_DEPTH: Final = 32
MAX_VALUES: Final = 100_000
MAX_DIGITS: Final = 300

_TAG: Final = 'tag:yaml.org,2002:'
# Dates and the marks `=` and `<<` stay text: no option takes them as anything else.
_TEXT_TAGS: Final = {_TAG + name for name in ('str', 'timestamp', 'value', 'merge')}
_TYPED_TAGS: Final = {_TAG + name for name in ('null', 'bool', 'int', 'float')}
_KNOWN_TAGS: Final = {*_TEXT_TAGS, *_TYPED_TAGS, _TAG + 'seq', _TAG + 'map'}
_CONTROL: Final = re.compile('[\0-\x08\x0b\x0c\x0e-\x1f]')
_UNKNOWN_VERSION: Final = re.compile(r'^%YAML(?! +1\.[12]\b)', re.MULTILINE)
_TOO_DEEP: Final = f'nested more than {MAX_DEPTH} levels deep, or an alias holds itself.'
_SYNTAX_ADVICE: Final = {
    'alias': 'Put text that starts with * in quotes.',
    'escape': 'Put text that holds a backslash in single quotes.',
    "'\\t'": 'Indent with spaces, not tabs.',
    "'`'": 'Remove the Markdown fence, or put the text in quotes.',
    'another document': 'A file holds one policy: remove the second ---.',
    'mapping values': "Check the indentation, and put text that holds ': ' in quotes.",
}


class _Reader(Reader):
    """Remembers how far it had read, which the library's own forgets as a failure leaves it."""

    stopped_at = 0

    def reset_reader(self) -> None:
        self.stopped_at = getattr(self, 'index', 0)
        super().reset_reader()


class Document:
    """A policy file: its data, and the line of each value."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_json = path.suffix.lower() == '.json'
        self._yaml = YAML(typ='safe', pure=True)
        self._yaml.Reader = _Reader
        self._yaml.max_depth = MAX_DEPTH + 1
        self._text = ''
        self._lines: dict[Place, int] = {}
        self._values = self._characters = 0
        self._anchored: Counter[Node] = Counter()

    def read(self) -> object:
        self._text = self._read_text()
        if self._text.lstrip().startswith('```'):
            raise Fault((), 'starts with a Markdown fence. Remove the ``` lines.', self._line_at(self._text.index('`')))
        root = self._compose() if self._text.strip() else None
        if root is None or root.value == '':
            raise Fault((), 'the file is empty, so nothing would be guarded.')
        data = self._convert(root, ())
        for node, uses in self._anchored.items():
            if uses == 1:
                problem = f'&{node.anchor} is an anchor that is never used. Put text that starts with & in quotes.'
                raise Fault((), problem, node.start_mark.line + 1)
        return data

    def line_of(self, place: Place) -> int | None:
        """The line of `place`, or of the nearest place around it that the file has."""
        while place and place not in self._lines:
            place = place[:-1]
        return self._lines.get(place)

    def _read_text(self) -> str:
        try:
            with self._path.open('rb') as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise Fault((), f'cannot be read: {error.strerror}.') from None
        if len(content) > MAX_BYTES:
            raise Fault((), f'larger than the limit of {MAX_BYTES // 2**20} MiB for a policy file.')
        try:
            text = content.decode('utf-8-sig')
        except UnicodeDecodeError as error:
            line = error.object.count(b'\n', 0, error.start) + 1
            raise Fault((), 'not UTF-8 text. Save the file as UTF-8.', line) from None
        if '\0' in text:
            raise Fault((), 'not UTF-8 text: it holds NUL bytes, as UTF-16 does. Save the file as UTF-8.')
        return text.replace('\r\n', '\n').replace('\r', '\n')

    def _compose(self) -> Node | None:
        try:
            if self._is_json:
                # YAML, which supplies the lines, would take a `// comment` for text.
                json.loads(self._text, parse_int=str)
            with warnings.catch_warnings(action='ignore', category=YAMLWarning):
                root: Node | None = self._yaml.compose(self._text)
        except json.JSONDecodeError as error:
            problem = f'not valid JSON at column {error.colno}: {error.msg}.'
            raise Fault((), f'{problem} JSON allows no comments, single quotes or last commas.', error.lineno) from None
        except (MaxDepthExceededError, RecursionError):
            raise Fault((), _TOO_DEEP) from None
        except MarkedYAMLError as error:
            problem = ', '.join(filter(None, (error.context, error.problem)))
            advice = next((f' {advice}' for sign, advice in _SYNTAX_ADVICE.items() if sign in problem), '')
            if '\xa0' in self._text:
                advice += ' The file holds no-break spaces, which YAML does not take for spaces.'
            raise Fault((), f'not valid YAML: {problem}.{advice}', error.problem_mark.line + 1) from None
        except ReaderError as error:
            line = self._line_at(error.position)
            raise Fault((), f'holds the control character U+{error.character:04X}. Remove it.', line) from None
        except Exception as error:  # The reader trusts some of its input, and then fails in any way.
            raise self._explain_crash(error) from None
        return root

    def _explain_crash(self, error: Exception) -> Fault:
        """Give a cause and a line for a failure that the YAML reader did not describe."""
        index = self._yaml.reader.stopped_at
        if directive := _UNKNOWN_VERSION.search(self._text):
            index, cause = directive.start(), 'a %YAML directive must name version 1.1 or 1.2. Remove it.'
        elif self._text.endswith('\\U', 0, index):
            cause = f'a \\U escape names no character. {_SYNTAX_ADVICE["escape"]}'
        else:
            cause = f'{type(error).__name__}: {error}'
        return Fault((), f'not valid YAML: {cause}', self._line_at(index))

    def _line_at(self, index: int) -> int:
        return self._text.count('\n', 0, index) + 1

    def _convert(self, node: Node, place: Place) -> object:
        self._lines.setdefault(place, node.start_mark.line + 1)
        self._admit(node, place)
        if isinstance(node, MappingNode):
            return {key: self._convert(value, (*place, key)) for key, value in self._entries(node, place).items()}
        if isinstance(node, SequenceNode):
            return [self._convert(item, (*place, index)) for index, item in enumerate(node.value)]
        return self._scalar(node, place)

    def _admit(self, node: Node, place: Place, merges: int = 0) -> None:
        """Count a node against the limits, and refuse an unknown tag. An alias counts each time that it is used."""
        self._values += 1
        self._characters += len(node.value) if isinstance(node, ScalarNode) else 0
        if self._values > MAX_VALUES or self._characters > 4 * MAX_BYTES:
            raise Fault((), f'holds more than {MAX_VALUES:,} values or 4 MiB of text once aliases are expanded.')
        if len(place) + merges > MAX_DEPTH:
            raise Fault(place[:3], _TOO_DEEP)
        if node.tag not in _KNOWN_TAGS:
            problem = f'the YAML tag {node.tag!r} is not allowed. Put text that starts with ! in quotes.'
            raise Fault(place, problem, node.start_mark.line + 1)

    def _entries(self, node: Node, place: Place, merges: int = 0) -> dict[str, Node]:
        own: dict[str, Node] = {}
        for key_node, value in node.value:
            self._admit(key_node, place, merges)
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, ScalarNode):
                raise Fault(place, 'a key must be a name. Put text that starts with { or [ in quotes.', line)
            key = self._text_of(key_node, place)
            if key in own:
                first = self._lines[(*place, key)]
                raise Fault(
                    (*place, key), f'repeats the key on line {first}. Join the two, or one would be lost.', line
                )
            own[key] = value
            self._lines[(*place, key)] = line
        if (merged := own.pop('<<', None)) is not None:
            for source in merged.value if isinstance(merged, SequenceNode) else [merged]:
                if not isinstance(source, MappingNode):
                    raise Fault((*place, '<<'), 'only a mapping can be merged.')
                self._admit(source, place, merges)
                lines = {key: self._lines.get((*place, key)) for key in own}
                own = self._entries(source, place, merges + 1) | own
                self._lines.update({(*place, key): line for key, line in lines.items() if line})
        return own

    def _scalar(self, node: Node, place: Place) -> Any:
        if node.anchor:
            self._anchored[node] += 1
        is_plain = not getattr(node, 'style', None)
        if is_plain and not node.value:
            raise Fault(
                place,
                'is left empty. Fill it in or remove it, put a space after each colon, '
                'and put text that holds one of , # & { in quotes.',
            )
        if is_plain and place and isinstance(place[-1], int) and node.start_mark.line != node.end_mark.line:
            raise Fault(place, 'runs over several lines as one item. Check the dashes and commas, or put it in quotes.')
        if node.tag not in _TYPED_TAGS:
            return self._text_of(node, place)
        if len(node.value) > MAX_DIGITS:  # Python can neither print the longest numbers nor make floats of them.
            raise Fault(place, f'is a number of more than {MAX_DIGITS} digits. If it is text, put it in quotes.')
        try:
            return self._yaml.constructor.construct_object(node)
        except (LookupError, ValueError):  # It only looks like a number, as `0x_` does.
            return node.value

    def _text_of(self, node: Node, place: Place) -> str:
        text: str = node.value
        if self._is_json and not getattr(node, 'style', None) and text in ('NaN', 'Infinity', '-Infinity'):
            raise Fault(place, f'not valid JSON, which has no {text}.')
        if self._is_json:  # The two formats differ on surrogate pairs and Unicode line breaks.
            text = json.loads(self._text[node.start_mark.index : node.end_mark.index])
        elif not getattr(node, 'style', None):
            line = node.start_mark.line + 1
            if text.startswith(('“', '‘', '„')):
                raise Fault(place, 'curly quotes would become part of the text. Use straight ones.', line)
            if text != text.strip().strip('\u200b\ufeff'):
                raise Fault(place, 'has a no-break or invisible space beside it. Use ordinary spaces.', line)
        if control := _CONTROL.search(text):
            fix = 'Double the backslash' + ('.' if self._is_json else ', or use single quotes.')
            raise Fault(place, f'an escape here means the control character U+{ord(control[0]):04X}. {fix}')
        return text
