"""The patterns that stand around a rule's shape: its edges, and what joins it to a setting or a label."""

from handrail_detectors.text.rules.rule import Rule

# A structured value is scanned as one text: name, `FIELD`, string, `END`, and so on. No pattern crosses `END`.
FIELD = '=\x02'
END = '\x00'
STRAY_NUL = r'\x00{1,3}+(?!\x00|[^\x00\x02]{0,65}+\x02)'
"""A NUL that is a part of the text, and no `END`."""

WRITTEN_ESC = '(?:u001[bB]|x1[bB]|033|e)'
COLOUR_CODE = r'\[[0-9;]{0,24}[mK]'
COLOUR = rf'(?:\x1b|\\{WRITTEN_ESC}){COLOUR_CODE}'
# Letters and digits are never percent-encoded, which keeps `LIKE '%4111...'` from being read as an escape.
PERCENT_ESCAPE = (
    r'%(?:(?:25)?(?:0[09AaDd]|2[0-46-9A-Fa-f]|3[A-Fa-f]|[46]0|[57][B-Fb-f])'
    r'|[C-Fc-f][0-9A-Fa-f](?:%[89ABab][0-9A-Fa-f]){1,3})'
)

GRAPHIC = r'\w!$%()*+.=\]^{|}~À-ɏ\-'
"""For use in a class: the characters that end a value in no common syntax."""
STRAY_BACKSLASH = r'\\(?=[1-9A-Zacdg-mopqswyz!#$%&*+=?@^~])'
"""One that starts no escape, so it is part of a password."""

_ENDS_COLOUR = r'(?<=\[[mK])|(?<=[\[;]\d[mK])|(?<=[\[;]\d\dm)|(?<=[\[;]\d\d\dm)'
STARTS = rf'(?>(?<![A-Za-z0-9])|(?![A-Za-z0-9])|(?<=\\[bfnrtv])|(?<=[mK])(?:{_ENDS_COLOUR}))'
ENDS = r'(?>(?![A-Za-z0-9])|(?<![A-Za-z0-9]))'

QUOTE = r"""(?:\\{0,3}["'`])"""
LINE_BREAK = r'(?:\r?\n|(?:\\r)?\\n)'
NOTE = r'(?:(?: |(?<![ -~]))\((?!\d+\))[^()\n\x00]{1,16}\)| ?\*(?!\*)| ?(?:확인|재입력))'
"""What a form or a sheet adds to a name: "Password (required)", "Password*", 비밀번호 확인."""
KEY_ENDING = r'(?:[ _]?#|(?i:(?<=\.[a-z])|(?<=no)|(?<=tel)|(?<=acct))\.|[ _]?\d\d?[ _]-[ _](?i:value))'
"""What a heading may end with: "Phone #", "D.O.B.", "Phone 1 - Value"."""
_BLANKS = r'[ \t]{0,32}+'
_WRAPPERS = r'(?:SecretStr|Secret|Some|String::from|crypt|(?i:md5|sha[12]|password))\(|Field\((?:default=)?'
_OPERATORS = (
    rf'{_BLANKS}(?:: ?[A-Za-z]{{3,9}} = |(?<=[ "\'])=>|(?:=>|[=!]==?)(?=[ "\'])|'
    rf'[:?]?=|(?<=[A-Z]):-|:(?: &\w{{1,32}}(?= \S))?(?!:[A-Za-z])(?:\*\*)?|→|->(?= )){_BLANKS}'
    rf'(?:(?:{_WRAPPERS})(?={QUOTE})|(?:</?(?:b|strong|code|span)> ?){{1,2}})?',
    r'</(?:b|strong)>: ?|</t[dh]>\s{0,32}+<td>| - |(?<![ -~])\] ?|\'s |(?<=["\'])\)\.(?:fill|type)\(',
    r'(?:(?<=\[password)|(?<=\[token)|(?<=\[secret)|(?<=\[api_key))\]=',  # user[password]=
    r'><!\[CDATA\[',
    r'>(?=[!-;=-~]{1,512}+(?:</|[!-;=-~]))',  # An XML element, and not a placeholder such as <password>.
    rf'(?:(?<=["\']),?{LINE_BREAK}?|{LINE_BREAK}){_BLANKS}{QUOTE}?(?:[Vv]alue|default){QUOTE}? ?[:=] ?',
    rf'{QUOTE}? --(?:value|body)[ =]',
    r'</\w{1,16}>\s{0,32}+<(?:[Vv]alue|string)>',
    rf'(?: is)?:(?: [|>]-?)?{LINE_BREAK}(?!- )[ \t]{{0,32}}',
    rf'(?:\(|\)? (?:\|\||\?\?|or) )(?={QUOTE})| {{1,32}}\| {{1,8}}',  # setToken('...'), a fallback, a row of a table
    r'(?: is \w{1,16})? for(?: [!-9;-~]{1,48}){1,2}: | to ',
    r'(?: for(?: [!-~]{1,48}){1,3}?)? (?:is|was)(?: now)?:? | ?[은는이가을를は是为為]:? ?',
    r'(?<![ -~]) ?\(',  # 비밀번호(...)
    r'(?<=["\']), {0,8}| {1,32}|\t|\r?\n(?: {0,32}- )?',
)
ASSIGNMENT = rf'[\w.-]{{0,32}}+(?:{NOTE}(?={QUOTE}? ?[:=은는]))?(?:{QUOTE}\]?|\*\*)?(?:{"|".join(_OPERATORS)})'
_OPENING = rf'(?:[bru]?{QUOTE}|[\x02“‘])??'

_NEAR = rf'(?:[^\d\n\x00\[\]]|["\']\]){{0,24}}?(?:\n{_BLANKS})?'
_STARTS_LABEL = rf'(?>{STARTS}|(?<=[a-z])(?=[A-Z])|(?<=\d))'


def lead_of(rule: Rule) -> tuple[str, ...]:
    """What must come before a rule's shape: its own words, then the joint that rules share."""
    if rule.setting:
        return f'(?i:{rule.setting})', (rule.joint or ASSIGNMENT) + _OPENING
    return (f'(?i:{rule.label})', rule.joint or _NEAR) if rule.label else ()


def pattern_of(rule: Rule) -> str:
    """The whole pattern. The group `shape` is the part that the rule describes."""
    edge = _STARTS_LABEL if rule.label else ''
    return f'{edge}{"".join(lead_of(rule))}{STARTS}(?P<shape>{rule.shape}){ENDS}'
