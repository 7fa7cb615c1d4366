"""How far bash and dash both read each kind of token, in the forms that run and assign nothing.

A rule is matched where the parser says that a token starts. It stops before anything that it does not know.
"""

import re
from typing import Final


def _rule(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(), re.DOTALL)


_NAME: Final = r'[A-Za-z_]\w*+'
# Bash evaluates subscripts, offsets and arithmetic, and with them any variable that they name. Hence digits only.
_PARAMETER: Final = rf'(?:{_NAME}(?:\[(?:\d++|[@*])\])?|\d++|[@*?])'
_SLICE: Final = r':(?:\d++| -\d++|(?=:))(?::-?\d++)?'
_ARITHMETIC: Final = r'\$\(\([\d +*/%-]++\)\)'
_OPERAND: Final = rf"""(?:[^'"`$\\{{}}()<>\n]|\\[./]|\${_NAME}|\$\{{{_NAME}\}})*+"""
_BRACED: Final = rf'\$\{{(?:#{_PARAMETER}|{_PARAMETER}(?:(?::?[-+?]|[#%/^,]){_OPERAND}|{_SLICE})?)\}}'
_PROCESS_ID: Final = r"\$\$(?![({\['\\$])"
_EXPANSION: Final = rf'{_BRACED}|{_ARITHMETIC}|{_PROCESS_ID}'
# As in `$NAME`, `$?` or a plain dollar sign. A shell drops a line continuation before it looks at what follows.
_DOLLAR: Final = r'\$(?![({\[$]|\\\n)'

UNQUOTED: Final = _rule(rf"""(?:[^ \t\n;&|<>()'"`$\\]++|\\[^\n]|{_EXPANSION}|{_DOLLAR}(?!['"]))++""")
# Dash has no $'...', and so would end one at an escaped quote.
SINGLE_QUOTED: Final = _rule(r"'[^']*+'|\$'(?:[^'\\]|\\[^'])*+'")
IN_DOUBLE_QUOTES: Final = _rule(rf'(?:[^"`$\\]++|\\.|{_EXPANSION}|{_DOLLAR})*+')
IN_HEREDOC: Final = _rule(rf'(?:[^`$\\]++|\\.|{_EXPANSION}|{_DOLLAR})*+')
IN_QUOTED_HEREDOC: Final = _rule(r'.*+')
OTHER_EXPANSION: Final = _rule(r'\$(?:[{\[]|\(\()')

# `((` is arithmetic to bash, and two subshells to dash.
SUBSTITUTION_START: Final = _rule(r'[$<>]\((?!\()|`')
# A shell finds the closing backtick, and strips backslashes, before it reads the command between.
BACKTICKS: Final = _rule(r'`[^`\\\n]*+`')
OPERATOR: Final = _rule(r'&>>|<<<|<<-|&&|&>|\|[|&]|;[;&]|<[<&>(]|>[>&|(]|\(\(|[;&|()<>]')
COMMENT: Final = _rule(r'#[^\n]*+')
HEREDOC_START: Final = _rule(r"""(?:(?P<quote>['"])|\\?)(?P<word>\w[\w.-]*+)(?(quote)(?P=quote))(?=[ \t\n|&;<>])""")

SPACE: Final = _rule(r'(?:[ \t]++|\\\n)*+')
SPACE_OR_LINES: Final = _rule(r'(?:[ \t\n]++|\\\n)*+')

# The start of a text, up to its first wildcard, brace or other expansion.
LITERAL_UNQUOTED: Final = _rule(r'\[\Z|(?:[^*?\[{~$\\]++|\\.|(?<=[^=:])~)*+')
LITERAL_IN_DOUBLE_QUOTES: Final = _rule(r'(?:[^$`\\]++|\\[^$`"\\\n])*+')
ESCAPE: Final = _rule(r'\\(.)')
