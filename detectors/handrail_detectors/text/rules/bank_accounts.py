"""Bank account numbers, with the routing numbers and sort codes that go with them."""

import re
from collections.abc import Iterator

from handrail_detectors.text.rules.distant_labels import after_distant_label, before_label
from handrail_detectors.text.rules.fields import column_rules
from handrail_detectors.text.rules.labels import AMOUNT, digit_count, labelled
from handrail_detectors.text.rules.other_numbers import follows_another_label, unless_labelled_otherwise
from handrail_detectors.text.rules.rule import Rule, Span

_SORT_CODE = r'\d\d[ -]\d\d[ -]\d\d'
# Groups are joined by one kind of mark throughout, and a short one after a space is the next thing said.
_NUMBER = r'(?:\d{1,14}(?:-\d{1,10}){1,4}|\d{7,17}|\d{3,6}(?: \d{2,7}){1,3})(?!-\d)'
_ACCOUNT = rf'(?:(?:{_SORT_CODE}|\d{{6}}|\d{{9}})[ ,/]{{1,3}}(?=\d{{8}}))?{_NUMBER}{AMOUNT}'
_DATED = r'20[1-3]\d-?(?:0\d|1[0-2])-?[0-3]\d'  # As dates, and many order numbers, start.
_ACCOUNT_WORDS = 'account|acc[ :#_.tn]|acnt|a/c|bank'
_BANKS = 'chase|fargo|citibank|barclays|hsbc|lloyds|natwest|santander|monzo'

_KOREAN_BANKS = '은행|뱅크|증권|금고|농협|축협|수협|신협|카뱅|케뱅|토뱅|토스|새마을|신한|씨티|우체국|예금주'
_SHORT_NAMES = '국민|우리|하나|기업|산업|제일|카카오'  # These are common words too.
_HOLDER = r'[ ,/(]{1,3}[가-힣]{2,4}\)?'
_BANK_AFTER = (
    rf' ?[,/(]? ?(?:[가-힣A-Z]{{0,4}}(?:{_KOREAN_BANKS}|계좌|통장)(?! ?(?:카드|페이|택배|등기))'
    rf'|(?:{_SHORT_NAMES})(?= ?(?:이?요|입니다|이에요|예요|으?로|[).,]|[\n\x00]|\Z)))'
)
# No other number is grouped so: Kakao Bank, Kookmin, Woori, Shinhan, Nonghyup and Hana.
_KOREAN_PRINTED = (
    r'(?:3333|7979)-\d\d-\d{7}|(?![12]\d[01]\d[0-3])\d{6}-\d\d-\d{6}|100[25]-\d{3}-\d{6}|110-\d{3}-\d{6}'
    r'|3(?:0[12]|12|5[126])-\d{4}-\d{4}-\d\d|\d{3}-91\d{4}-\d{5}'
)


def _is_account(value: str) -> bool:
    is_date = re.fullmatch(r'\d{4}-\d\d-\d\d(?: \d\d)?|\d\d-\d\d-\d{4}|(?:19|20)\d\d-(?:19|20)\d\d', value)
    return 7 <= digit_count(value) <= 26 and not is_date and len(set(value)) > 1


def _is_account_by_its_look(value: str) -> bool:
    """Whether a number after a mere "account" may be a bank's."""
    return digit_count(value) >= 8 and _is_account(value) and not re.match(_DATED, value)


def _is_branch_code(value: str) -> bool:
    """Whether it is a sort code or a BSB, or a routing number with its check digit, before any account number."""
    digits = re.match(r'\d{9}|', value)[0]  # type: ignore[index]
    return sum(int(digit) * weight for digit, weight in zip(digits, (3, 7, 1) * 3, strict=False)) % 10 == 0


def _number_start(text: str, end: int) -> int:
    before = text[max(0, end - 40) : end][::-1]
    number = re.match(r'\D{0,12}\d(?:[ -]?\d)*', before, re.ASCII)
    return end - number.end() if number else end


def _beside_korean_bank(match: re.Match[str]) -> Iterator[Span]:
    text, number = match.string, match['number']
    if not 10 <= digit_count(number) <= 16 or re.match(_DATED, number):
        return
    # The post office is a bank too, and its parcels have thirteen digits.
    is_parcel = digit_count(number) == 13 and '우체국' in match['whole']
    if not is_parcel and not follows_another_label(text, match.start('number')):
        yield match.span('number')


_RULES = (
    labelled(
        'bank_account',
        _ACCOUNT,
        sure=r'계좌 번호|통장 번호|(?:account|acct|acnt|a/c)\.? (?:number|num|nbr|no|#)|bank (?:account|acct|details)',
        unsure=r'계좌|통장|acc (?:number|num|no)|(?:(?<=checking.)|(?<=savings.)|(?<=refund.)|(?<=virtual.))account'
        r'|bank (?:num|no)',
        fillers='are',
        trigger=f'계좌|통장|{_ACCOUNT_WORDS}',
        check=_is_account,
    ),
    labelled(
        'bank_account',
        _ACCOUNT,
        unsure=f'(?<!aws.)(?:account|acct|acc|a/c)|bank|{_BANKS}|savings|(?<=\\d,.)checking|(?<=my.)checking',
        trigger=f'{_ACCOUNT_WORDS}|{_BANKS}|savings|checking[ :#]{{1,3}}\\d',
        check=_is_account_by_its_look,
    ),
    after_distant_label(
        'bank_account',
        _NUMBER,
        label='(?:account|acct) (?:number|no)|bank (?:account|details)|계좌(?! 이체)|은행',
        trigger='acc(?:oun)?t.?n|bank.?[ad]|계좌|은행',
        check=_is_account_by_its_look,
    ),
    Rule(  # British details, a part to a line.
        'bank_account',
        'personal',
        rf'{_SORT_CODE}[\s,/]{{1,3}}\d{{8}}(?!-\d)',
        label='bank details',
        joint=r'[^\d\x00\[\]]{0,64}?',
    ),
    before_label(
        'bank_account',
        r'\d{8,17}',
        label='account number|bank account',
        korean='(?:제 )?계좌',
        check=_is_account_by_its_look,
    ),
    labelled(
        'bank_account',
        rf'(?:\d{{9}}|{_SORT_CODE}|\d{{3}}-?\d{{3}})(?:[ ,/]{{1,3}}\d{{7,17}})?(?!-\d){AMOUNT}',
        unsure='routing|aba|sort code|bsb',
        fillers='transit|code',
        trigger='routing|aba[ :#=_"n]|sort.?code|bsb',
        check=_is_branch_code,
    ),
    Rule(
        'bank_account',
        'personal',
        rf'(?P<number>{_NUMBER}){AMOUNT}',
        label=rf'(?:{_KOREAN_BANKS})[은는이요로]{{0,2}}(?:{_HOLDER})?|(?:{_SHORT_NAMES})(?:이?요)?',
        joint=r'(?:[\s:,/()\[\]-]|\\n){0,4}',
        trigger=rf'{_KOREAN_BANKS}|(?:{_SHORT_NAMES})(?:[\t\n(-\\이요]| [(-:])',
        locate=_beside_korean_bank,
    ),
    Rule(
        'bank_account',
        'personal',
        rf'(?<!\d[.,-])(?P<number>{_NUMBER}){_BANK_AFTER}',
        trigger=rf'{_KOREAN_BANKS}|계좌|통장|[\d(/,] ?(?:{_SHORT_NAMES})',
        rewind=_number_start,
        locate=_beside_korean_bank,
    ),
    Rule(
        'bank_account',
        'personal',
        rf'(?<!-)(?:{_KOREAN_PRINTED})(?!-\w)',
        trigger=r'\d{3}-(?:\d{2,3}-\d{6}|91\d{4}-)|3[015]\d-\d{4}-\d{4}-\d\d',
        rewind=_number_start,
        locate=unless_labelled_otherwise,
    ),
)
RULES = (
    *_RULES,
    *column_rules('bank_account', _RULES, '(?:account|acct|routing)(?: n(?:o|um|umber))?|sort code|계좌(?: 번호)?'),
)
