"""The numbers of passports and driving licences, and Korea's personal customs code."""

import re

from handrail_detectors.text.rules.distant_labels import after_distant_label, before_label
from handrail_detectors.text.rules.fields import column_rules
from handrail_detectors.text.rules.labels import AMOUNT, digit_count, joint_with, labelled
from handrail_detectors.text.rules.other_numbers import unless_labelled_otherwise
from handrail_detectors.text.rules.rule import Rule

_KOREAN_REGION = '서울|부산|경기|강원|충북|충남|전북|전남|경북|경남|제주|대구|인천|광주|대전|울산'
_KOREAN_LICENCE = r'\d\d-\d{6}-\d\d'
_LICENCE = (
    rf'(?:(?:{_KOREAN_REGION}) ?\d\d[ -]?\d{{6}}[ -]?\d\d'
    r'|[A-Za-z][A-Za-z9]{4} ?\d{6} ?[A-Za-z][A-Za-z9]\d[A-Za-z]{2}'  # Great Britain.
    rf'|[A-Za-z]{{0,3}}\d[A-Za-z\d]{{0,15}}(?:-[A-Za-z\d]{{1,7}}| \d{{2,6}}(?![\d/])){{0,5}}|WDL[A-Z\d]{{9}}){AMOUNT}'
)

# What may stand far from its label has letters before its digits, or else is pointed at.
_LETTERED_PASSPORT = r'[A-Za-z]{1,2}\d{6,8}[A-Z]?|[A-Za-z]\d{3}[A-Za-z]\d{4}|C[A-Z\d]{3}\d[A-Z\d]{4}|\d\d[A-Z]{2}\d{5}'
_LETTERED_LICENCE = (
    r'[A-Za-z]\d{6,14}|[A-Za-z]\d{2,4}(?:-\d{1,6}){2,4}|[A-Za-z]\d{3,4}(?: \d{3,5}){2}'
    r'|[A-Z][A-Z9]{4}\d{6}[A-Z][A-Z9]\d[A-Z]{2}|WDL[A-Z\d]{9}'
)
_UNDATED = r'(?!20[1-3]\d[01]\d[0-3]\d)'
_NO_GOODS = r'(?!.?(?:holder|cover|wallet|case|photo|bag|pouch|sleeve|size|케이스|지갑|커버|사진|가방|파우치))'
_NO_OTHER_LICENCE = (
    r'(?<!business.)(?<!software.)(?<!product.)(?<!site.)licen[cs]e'
    r'(?!.?(?:key|plate|file|server|code|agreement|text|terms|holder))'
)


def _region_start(text: str, end: int) -> int:
    """Where the region's name or number starts, before the twelve characters of a Korean licence's other groups."""
    return max(0, end - 12 - (3 if text[end - 13 : end - 12] in ' -' else 2))


def _is_licence(value: str) -> bool:
    is_date = re.fullmatch(r'\d{4}-\d\d-\d\d(?:[ T].*)?|\d\d-\d\d-\d{4}|(?:19|20)\d\d[ -](?:19|20)\d\d', value)
    return (digit_count(value) >= 6 or value.startswith('WDL')) and not is_date


_RULES = (
    labelled(
        'passport',
        rf'(?:[A-Za-z]{{1,2}} ?\d{{6,8}}[A-Za-z]?|\d{{8,9}}|(?=[A-Za-z]{{0,4}}\d)[A-Za-z\d]{{8,9}})(?!-\d){AMOUNT}',
        sure='passport (?:number|num|no|#)|여권 번호',
        unsure='passport|pspt|여권',
        fillers='id',
        trigger='passport|pspt|여권',
        check=lambda value: digit_count(value) >= 4,
    ),
    after_distant_label(
        'passport',
        rf'{_UNDATED}\d{{9}}',
        telling=_LETTERED_PASSPORT,
        label=f'(?:passport|여권){_NO_GOODS}',
        trigger='passport|여권',
        check=lambda value: digit_count(value) >= 4,
    ),
    before_label('passport', rf'{_LETTERED_PASSPORT}|\d{{9}}', label='passport', korean='(?:제 |새 )?여권 ?번호'),
    # Korea's passports since December 2021. The older form is also that of many product codes.
    Rule('passport', 'personal', r'(?<!-)M\d{3}[A-Z]\d{4}(?!-\w)', locate=unless_labelled_otherwise),
    Rule('passport', 'personal', r'[Mm]\d{8}(?=[^\d\n\x00]{0,8}여권 ?(?:번호|이|입))', trigger=r'[Mm]\d{8}[^0-9a-f]'),
    labelled(
        'driver_license',
        _LICENCE,
        sure=r"driv(?:er['’]?s?|ing) licen[cs]e (?:number|num|no|#)|면허(?:증)? 번호",
        unsure=r"driv(?:er['’]?s?|ing) lic(?:en[cs]e)?|면허증?|dl (?:number|num|no|#|(?=[:=]))|dln"
        r'|(?<!business.)(?<!software.)(?<!product.)licen[cs]e (?:number|num|no|#)',
        fillers='id',
        trigger=r'driver|driving|면허|dl[ _n#:=-]|licen[cs]e.?[n#]',
        check=_is_licence,
    ),
    after_distant_label(
        'driver_license',
        rf'{_UNDATED}(?:\d{{7,12}}|\d{{2,3}}[ -]\d{{3}}[ -]\d{{3}}|\d\d-{_KOREAN_LICENCE})',
        telling=_LETTERED_LICENCE,
        label=rf"(?:driv(?:er['’]?s?|ing) licen[cs]e|state id|면허"
        rf'|(?:(?<=my.)|(?<=new.)){_NO_OTHER_LICENCE}){_NO_GOODS}',
        trigger=r'driver.{1,3}lic|driving.?lic|licen[cs]e[^a-z_]|state[ _-]?id|면허',
        check=_is_licence,
    ),
    Rule(  # "Florida license", "CA DL": these words have other uses, but not before such a number.
        'driver_license',
        'personal',
        rf'(?:{_LETTERED_LICENCE}|{_UNDATED}\d{{7,10}})(?!-\w){AMOUNT}',
        label=rf'{_NO_OTHER_LICENCE}|(?-i:Lic|LIC|DL)|(?:lic|dl)(?= [a-z]\d)',
        joint=joint_with(),
        trigger=r'(?i:licen[cs]e[^ds]|(?:lic|dl)(?:[ .:#]{1,3}| is )[a-z]?\d)',
        check=_is_licence,
    ),
    before_label(
        'driver_license',
        rf'{_LETTERED_LICENCE}|\d{{7,12}}',
        label="driver'?s licen[cs]e|driving licence",
        korean='(?:제 )?(?:운전)?면허 ?번호',
    ),
    Rule(
        'driver_license',
        'personal',
        rf'(?<!-)(?:(?:1[1-9]|2[0-8])-|(?:{_KOREAN_REGION}) ?){_KOREAN_LICENCE}(?!-\w)',
        trigger=_KOREAN_LICENCE,
        rewind=_region_start,
        locate=unless_labelled_otherwise,
    ),
    labelled(
        'kr_customs_id',
        r'[Pp]?[ -]?\d{12}|[Pp]\d{4}[ -]\d{4}[ -]\d{4}',
        sure='통관 (?:고유 )?부호|통관 고유 번호|pccc',
        unsure='(?<=개인)통관|통관(?= 번호.{0,4}p)|customs (?:id|code)',
        trigger='통관|pccc|customs',
    ),
    Rule('kr_customs_id', 'personal', r'(?<!-)[Pp]\d{12}(?!-\w)', locate=unless_labelled_otherwise),
)
RULES = (
    *_RULES,
    *column_rules('passport', _RULES, 'passport(?: n(?:o|um|umber))?|여권 번호'),
    *column_rules('driver_license', _RULES, '(?:dl|licen[cs]e) n(?:o|umber)|drivers licen[cs]e|면허 번호'),
)
