"""The codes that open a building's door or gate, which customers give for deliveries."""

import re

from handrail_detectors.text.rules.distant_labels import ENDS_CLAUSE, after_distant_label, before_label
from handrail_detectors.text.rules.fields import column_rules, spelled
from handrail_detectors.text.rules.labels import AMOUNT, digit_count, labelled
from handrail_detectors.text.rules.rule import Rule
from handrail_detectors.text.rules.surroundings import pattern_of

_BUTTON = '(?:[#*]|종|열쇠|경비|호출|별|샵|우물정)'
_CODE = (
    rf'{_BUTTON}{{0,2}}[A-Za-z]?\d{{1,10}}(?:(?: ?{_BUTTON}{{1,2}} ?|-)\d{{1,8}}){{0,2}}[A-Za-z]?[#*]{{0,2}}'
    rf'(?![\d동호층시번]| ?결제){AMOUNT}'
)
# A `#` before a number may as well mean "number", and a `*` between two "times".
_WITH_BUTTON = rf'(?=[#*]?\d{{3,10}}[#*](?!\d{{1,4}}\b)|#?\d{{0,4}}(?:종|열쇠|경비|샵|별)\d|\*\d|#\d{{3,4}}#){_CODE}'
_PASSWORD = '비밀 번호|비번|번호|암호|코드|패스워드'
_DOORS = (
    'door|gate|buzzer|lock box|key safe|key box|call box|padlock|keypad|garage|entrance|entry|building|lobby'
    '|intercom|locker|mail room|package room|locker room|alarm'
)
_KOREAN_DOORS = '현관|공현|도어락|도어록|출입문|대문|로비|택배함|키패드'
_ENDS_WITH_BUTTON = r'(?:[#*]?\d{3,4}[#*]|[#*])?\d{3,8}[#*]'
_KEYED_IN = (
    r' (?:opens|to (?:open|get in)|gets you in|is the (?:door |gate )?code)| ?(?:[을를] )?(?:누르|눌러|치[시고면]|입력)'
    rf'| ?(?:이게|이거|이|가) (?:\d층 |공동 ?)?(?:{_KOREAN_DOORS})'
)
_CODE_WORDS = 'code|pin|passcode|combo|combination'
_NAMED_CODE = (
    rf'(?:{_DOORS}) (?:access |entry |lock )?(?:{_CODE_WORDS})'
    rf'|(?:code|combo) (?:(?:for|to|on|at) (?:the|my|our) (?:(?:front|back|side|main) )?'
    r'(?:door|gate|building|lock box|key safe|keypad|garage)|to get in)|access code'
    rf'|(?:{_KOREAN_DOORS})문? (?:출입 )?(?:{_PASSWORD})|(?:(?<=\d)층|(?<![가-힣])문) (?:비밀 번호|비번)'
)
_TRIGGER = '|'.join(
    (
        _KOREAN_DOORS,
        '출입|[층문] ?비[밀번]|access[ _-]?code',
        *(f'{door}[ _.-]?(?:acc|co[dm]|ent|loc|pin|pas|pw)' for door in _DOORS.split('|') if ' ' not in door),
        *(door.replace(' ', '[ _-]?') for door in _DOORS.split('|') if ' ' in door),
        '(?:code|combo) (?:for|to|on|at) (?:the|my|our) (?:front|back|side|main|door|gate|build|lock|key|garage)',
        '(?:code|combo) to get in',
    )
)


def _code_start(text: str, end: int) -> int:
    code = re.compile(rf'{_ENDS_WITH_BUTTON} ?.\Z').search(text, max(0, end - 24), end)
    return code.start() if code else end


def _is_code(value: str) -> bool:
    return digit_count(value) >= 3 and not re.fullmatch(r'20\d\d-\d\d-\d\d', value)


_RULE = labelled(
    'door_code',
    _CODE,
    sure=f'(?:{_KOREAN_DOORS})문? (?:출입 )?(?:{_PASSWORD})',
    unsure=rf'{_NAMED_CODE}|(?:{_DOORS}) (?:access |entry |lock )?(?:password|pwd?)|출입 (?:{_PASSWORD})'
    r'|(?<=공동)현관|(?<=공동.)현관|(?<![가-힣])공현',
    trigger=_TRIGGER,
    check=_is_code,
)
RULES = (
    _RULE,
    after_distant_label(
        'door_code',
        rf'(?!20[1-3]\d\b|\d\d?\b(?!-)|#\d{{5}}){_CODE}{ENDS_CLAUSE}',
        telling=_WITH_BUTTON,
        label=rf'{_NAMED_CODE}|(?<=공동)현관|(?<=공동.)현관|(?<![가-힣])공현',
        trigger=_TRIGGER,
        check=_is_code,
    ),
    Rule(  # The door alone may be goods with a model or a price, so the number must read as something to key in.
        'door_code',
        'personal',
        rf'{_WITH_BUTTON}|(?!20[1-3]\d\b)#?\d{{4,8}}(?<!00){AMOUNT}{ENDS_CLAUSE}',
        label=spelled(f'(?:{_KOREAN_DOORS})문?|buzzer|keypad|intercom|key safe|lock box|punch in|key in')
        + r'|(?:door|gate)(?=(?: is)?[ :]{1,2}#?\d{0,8}[*#](?<![ :]#))',
        joint=r'(?i:[ :]|is|[은는]|에서?){1,4}',
        trigger=f'(?i:{_KOREAN_DOORS}|buzzer|keypad|intercom|key ?safe|lock ?box|punch in'
        r'|key in [\d#*]|(?:door|gate)(?: is)?[ :]{1,2}[\d*#])',
        check=_is_code,
    ),
    Rule(  # With no label, it needs a button, and then a word for pressing it or for what it opens.
        'door_code',
        'personal',
        rf'(?<![\w#*]){_ENDS_WITH_BUTTON}(?={_KEYED_IN})',
        trigger=r'\d\d\d[#*](?: ?[^ -~]| [otgi])',
        rewind=_code_start,
    ),
    Rule(  # "Use code 4821 at the gate".
        'door_code',
        'personal',
        r'#?\d{4,8}[#*]?(?= (?:at|for|on) the (?:(?:front|back|side|main) )?(?:gate|door|keypad|buzzer))',
        label='code|enter|press',
        joint='(?: is)? ',
        trigger=r'(?i:(?:code|code is|enter|press) [#\d]\d\d\d)',
    ),
    before_label(
        'door_code',
        r'#?\d{4,8}',
        label='(?:door|gate|buzzer|entry|building) code',
        korean=f'(?:공동 ?)?(?:{_KOREAN_DOORS})문? ?(?:{spelled(_PASSWORD)})',
    ),
    *column_rules('door_code', [_RULE], '(?:door|gate) code|현관 (?:비밀번호|비번)'),
)


def is_door_code(text: str, label_start: int, value: tuple[int, int]) -> bool:
    """Whether the value of a "password" that starts at `label_start` is one that this rule finds whole."""
    start = max(0, label_start - 20)
    if not re.search(spelled(f'(?i){_KOREAN_DOORS}|출입|층|문|{_DOORS}'), text[start:label_start]):
        return False
    found = re.compile(f'(?P<whole>{pattern_of(_RULE)})', re.ASCII).search(text, start, value[1] + 16)
    return found is not None and _RULE.locate is not None and value in _RULE.locate(found)
