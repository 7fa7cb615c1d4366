"""Reads the syntax around an assigned value: where the value ends, and whether it is data, code or prose."""

import re
from enum import IntEnum
from string import ascii_letters, digits

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.randomness import is_identifier, is_jumble
from handrail_detectors.text.rules.surroundings import QUOTE

_ASSIGNS = lazy_pattern(r'[=:>은는は是为為]|[을를→]|fill|[Vv]alue|[Dd]efault|body|\b(?:is|was|to)\b')
_IN_NAME = ascii_letters + digits + '_.-'
_LINE_START_REVERSED = lazy_pattern(r'(?: [-#]| tropxe| tes| VNE)?(?P<indent>[ \t]*)(?:\Z|[\n\x02]|n\\|" ?:")')
_LINE_END = lazy_pattern(r'[ \t]*(?:[\r\n\x00]|\\[nr]|\Z)| +[#;]')
_REST_OF_WORD = lazy_pattern(r'(?:(?!\\n[A-Z_]{3})[!-~])*')
_NEXT_PAIR = lazy_pattern(r'[&;,](?:[A-Za-z_.-]{3,}\d?|id|db|[a-z])=')
_ONE_TOKEN = lazy_pattern(r'\w[\w+/.-]*=*')
_NAME_IN_CODE = lazy_pattern(
    r'\w{1,32}(?:Key|Token|Secret|Credential)[A-Za-z]{0,5}\(?|_*(?:[A-Z\d]{1,12}_){2,}[A-Z\d]{1,12}'
)
_ATTRIBUTE = lazy_pattern(
    r'^(?:self|this|args|opts|options|cfg|config|settings|process|env|var|local|data)\.'
    r'|(?i:\..*(?:pass|secret|key|token))'
)
_VARIABLE = lazy_pattern(r'(?:[A-Z\d]+_|PG)[A-Z\d_]+')
_AFTER_A_USER = lazy_pattern(r'(?i:\b(?:login|user|username|id)|아이디) ?[:=]? ?[!-~]+[\s,/|]+\Z')
_SOMEONES = lazy_pattern(r'(?i)\b(?:my|our|new|temp|temporary|default|initial|admin|root|wi-?fi) \Z')
_COPULA = lazy_pattern(r' ?(?:입니다|이에요|예요|이고|이야|이요|요|임|です)')
_OPENERS = {')': '(', ']': '[', '}': '{'}


class Place(IntEnum):
    """How surely the syntax makes a value of what follows a name."""

    CODE = 0
    BESIDE = 1
    """It only comes next."""
    ASSIGNED = 2
    """It is the name's value, but may be a variable or a word of a sentence."""
    DATA = 3
    """It is a string, or a value in a configuration file or on a command line."""
    ENVIRONMENT = 4
    """It is an environment variable's, so it is no caption and no other syntax either."""


class Lead:
    """Holds the syntax before a value: the name, the text before that, and the `joint` that leads on to the value.

    `name` starts at its telling word, so `before` ends with the rest of it: `DB_`.
    """

    def __init__(self, before: str, name: str, joint: str) -> None:
        self.before, self.name, self.joint = before, name, joint
        outside = before.rstrip(_IN_NAME)
        outside = before[: len(outside) + 1] if outside.endswith('\\') else outside  # The letter of an escape.
        self.outside = outside
        """The text before the whole name."""
        self.whole_name = before[len(outside) :] + name
        self.is_bare_pass = self.whole_name.lower() == 'pass'
        """Whether the name is only "pass", which is as often a test's result."""
        line = _LINE_START_REVERSED.match(outside[::-1])
        self.indent = line and line['indent']
        """`None` unless the name starts its line, as in a configuration file."""
        self.has_default = outside.endswith('${') and joint in (':', ':-')
        self.assigns = _ASSIGNS.search(joint) is not None
        self.is_variable = (
            joint == '='
            and outside[-1:] not in ('?', '&', ';', '"', "'")
            and bool(_VARIABLE.fullmatch(self.whole_name))
        )
        """Whether it sets an environment variable."""


def place_of_string(lead: Lead, after: str) -> Place:
    """Judge the place of a quoted value. `after` starts at its closing quote, or at the end of a field."""
    before, name, joint = lead.before, lead.name, lead.joint
    if name.lower() == 'pass' and '(' in joint:  # A macro in a compiler or a test suite.
        return Place.CODE
    # With no closing quote, the opening one may have ended a string that holds the name.
    if after and not after.lstrip('\\').startswith(('"', "'", '`')):
        return Place.ASSIGNED if lead.assigns else Place.BESIDE
    if lead.assigns:
        return Place.ENVIRONMENT if lead.is_variable else Place.DATA
    if ',' not in joint:
        is_directive = name.isupper() or not name.isascii() or lead.indent is not None
        if is_directive or re.search(r'(?:-|\b(?:set|with)\w*)\Z', before):
            return Place.DATA
        return Place.ASSIGNED if joint == ' ' else Place.BESIDE
    # A pair has brackets of its own, unlike two items of a longer list.
    is_pair = re.match(rf'{QUOTE}\s*[)\]]', after) and re.search(rf'(?:\(|[\[,]\s*\[)\s*b?{QUOTE}#?\Z', lead.outside)
    return Place.DATA if is_pair or before.endswith('--') else Place.ASSIGNED if name.isupper() else Place.BESIDE


def place_of_bare(lead: Lead, value: str, after: str) -> Place:
    """Judge the place of a value with no quotes."""
    before, name, joint = lead.before, lead.name, lead.joint
    if (lead.whole_name.startswith('-') and joint.strip('\r\n -') in ('', '=')) or ' --' in joint:  # An option.
        is_described = value.isupper() or (joint != '=' and re.match(r' +[a-z]|[.,:]', after))
        return Place.ASSIGNED if is_described else Place.DATA
    if '\n' in joint and (joint.endswith('- ') or after.startswith(':')):  # The next item or key.
        return Place.CODE
    if joint.rstrip(' \t').endswith(('\n', r'\n')) and lead.assigns:  # On the next line.
        is_alone = _LINE_END.match(after) and not is_identifier(value)
        return Place.BESIDE if not is_alone else Place.DATA if re.search('[|>]', joint) else Place.ASSIGNED
    if not name.isascii() and '\n' not in joint and re.search('[가-힣一-鿿ァ-ー]', name):
        return min(_place_in_other_script(value, after), Place.ASSIGNED if '-' in joint else Place.DATA)
    if lead.assigns:
        return _place_of_assigned(lead, value, after)
    if joint.strip(' ') in ('', '|') and (_is_directive(lead, after) or _is_in_netrc(lead, after)):
        return Place.DATA
    if (
        joint in (' - ', "'s ")
        or ('|' in joint and after.lstrip(' ').startswith('|'))
        or (before.endswith('_') and name.isupper())
    ) and not is_identifier(value):
        return Place.ASSIGNED
    is_code = not _ONE_TOKEN.fullmatch(value) or _NAME_IN_CODE.fullmatch(value) or is_identifier(value)
    return Place.CODE if is_code else Place.BESIDE


def _is_directive(lead: Lead, after: str) -> bool:
    """Whether the name and the value are all of a line, which is no comment, list item or table's header."""
    if lead.indent is None or lead.outside.endswith(('- ', '# ')) or ('|' in lead.joint and lead.indent):
        return False
    return lead.whole_name.replace('_', '').isalpha() and lead.name.islower() and bool(_LINE_END.match(after))


def _is_in_netrc(lead: Lead, after: str) -> bool:
    return bool(re.search(r'login +\S+\s+\Z', lead.before)) and not re.match(r' [a-z]|\.', after)


def _place_of_assigned(lead: Lead, value: str, after: str) -> Place:
    before, name, joint = lead.before, lead.name, lead.joint
    ends_line = _LINE_END.match(after)
    if lead.has_default:
        return Place.DATA
    if joint.endswith('<td>'):  # It may describe the field.
        return Place.ASSIGNED
    is_expression = re.match(r'[)(\[.}]|,(?![\w.]+=)', after) or (after.startswith(';') and ' ' in joint)
    is_statement = joint.endswith('= ') and not (lead.indent == '' and ends_line)
    if lead.is_variable and not is_expression:
        return Place.ENVIRONMENT
    if (is_expression or is_statement or ('.' in value and _ATTRIBUTE.search(value))) and is_identifier(value):
        return Place.CODE
    if ' ' in joint and _NAME_IN_CODE.fullmatch(value):
        return Place.CODE
    may_be_a_result = lead.is_bare_pass and ':' in joint and not _AFTER_A_USER.search(before)
    if may_be_a_result and (lead.indent is None or name.isupper()):
        return Place.CODE if is_identifier(value) else Place.BESIDE
    if joint.endswith((' is ', ' was ', ' now ', ' to ')):
        is_told = _SOMEONES.search(before) and (ends_line or after.startswith(('.', ',', '!')))
        return Place.DATA if is_told and not value.endswith(('ed', 'ing', 'ble', 'ly')) else Place.ASSIGNED
    if is_expression or is_statement:
        # A variable that holds a password is named after it, so one long word of another kind is the password itself.
        is_word = re.fullmatch('(?!.*(?:pass|secret|cred|hash|key))[a-z]{7,}', value)
        return Place.DATA if is_word and (ends_line or after[:1] in ',)}') else Place.ASSIGNED
    is_setting = joint == '=' or re.search(r'(?<![=-])> ?\Z|CDATA', joint) or ends_line or _AFTER_A_USER.search(before)
    return Place.DATA if is_setting else Place.ASSIGNED


def _place_in_other_script(value: str, after: str) -> Place:
    """Judge the place of a value in a Korean, Chinese or Japanese sentence.

    A word in Latin letters is data there, unless it is a name such as Chrome or AES.
    """
    if re.match('자|글자|개|회|일|분|位|文字', after) and re.fullmatch(r'[가-힣]*[\d~-]+', value):
        return Place.CODE
    is_name = re.fullmatch(r'[A-Z][A-Za-z]+\d{0,3}', value) and not (_COPULA.match(after) or _LINE_END.match(after))
    return Place.ASSIGNED if is_name else Place.DATA


def bare_value(lead: Lead, value: str, after: str) -> str:
    """Settle where a value with no quotes ends, given the part that no syntax would end and what follows that."""
    if whole := _whole_setting(lead, value, after):
        return whole
    value = value.partition('</')[0].partition('<br')[0].partition('](')[0].removesuffix(']]>')
    value = (value.partition(').')[0] if ').' in value and not is_jumble(value) else value).rstrip('.,;:')
    for _ in range(8):  # Drop what belongs to the sentence or the code around it.
        if not value or value[-1] not in _OPENERS or value.count(value[-1]) <= value.count(_OPENERS[value[-1]]):
            break
        value = value[:-1].rstrip('.,;:')
    return value


def _whole_setting(lead: Lead, value: str, after: str) -> str | None:
    """The whole word with all its signs, if it is a variable's value, or a generated one on its line."""
    if not (lead.is_variable or (lead.indent is not None and lead.joint.strip(' ') in ('=', ':'))):
        return None
    rest = _REST_OF_WORD.match(after)[0]  # type: ignore[index]
    rest = rest.partition(r'\n')[0] if r'\n' in lead.before else rest
    word = value + rest
    fills_line = lead.indent is not None and _LINE_END.match(after, len(rest))
    if lead.is_variable:
        has_quote = re.search('["\'`]', word)
        goes_on = word.endswith((',', ';', '\\'))
        is_whole = (fills_line or not has_quote) if is_jumble(word) else fills_line and not (has_quote or goes_on)
        return word if is_whole else None
    is_query = lead.joint == '=' and re.fullmatch('[a-z_]+|[A-Z][A-Za-z]+', lead.whole_name) and _NEXT_PAIR.match(after)
    is_statement = ' =' in lead.joint and re.search(r'\(r?["\']', word)
    return word if fills_line and not (is_query or is_statement) and (is_jumble(word) or rest[:2] == r'\x') else None
