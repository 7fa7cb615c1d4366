import pytest

from handrail import Policy
from handrail_detectors import Pseudonymize, redact_secrets
from tests.detectors.text.samples import check

ACCOUNTS = [
    '환불은 국민은행 «bank_account|123456-04-123456» 으로, 카뱅 «bank_account|3333-01-2345678»',
    '농협 «bank_account|302-1234-5678-91» 로 보내주세요',
    '하나 «bank_account|12345678901234» 이요. 기업(«bank_account|123-456789-01-011»)',
    '«bank_account|12345678901234» 국민이요, «bank_account|1000-1234-5678» 토스뱅크',
    '신한 홍길동 «bank_account|110123456789»',
    '계좌번호 알려드릴게요 «bank_account|110 123 456789» 입니다',
    '«bank_account|1002-123-456789»',
    'Refund to account «bank_account|000123456789», routing «bank_account|021000021»',
    'sort code «bank_account|12-34-56», acct no. «bank_account|12345678»',
    'bank details are «bank_account|12-34-56 12345678»',
    '우체국 6123456789012 조회, 국민카드 1,290,000원, 계좌이체로 1250000원, 하나 더 2027010212345',
    '우리 주문번호는 123456789012, 송장 1234567890123 하나 취소, 농협 20270102-0012345',
    'my account, order 123456789; account created 2024-03-15; AWS account 123456789012; routing 123456789',
    '{"account_no": null, "order": 123456789, "account_id": 123456789, "account_number_set": "2024-03-15"}',
]
DOCUMENTS = [
    '여권번호 «passport|M12345678» 로, «passport|M123A4567», «passport|M87654321» 제 여권이에요',
    'Passport no: «passport|123456789», {"passport": {"number": "«passport|C01X00T47»"}}',
    '운전면허번호 «driver_license|11-22-123456-78», 면허 «driver_license|서울 09-123456-78»',
    '«driver_license|13-15-123456-70» 입니다',
    "My driver's license is «driver_license|D1234567» (CA), driving licence «driver_license|SAMPL753116AB9CD»",
    'DL# «driver_license|S123-4567-8901» 2 days ago',
    '개인통관고유부호 «kr_customs_id|P123456789012», «kr_customs_id|p123456789012», pccc=«kr_customs_id|123456789012»',
    'SKU M12345678, 모델명 M123A4567, 상품코드 P123456789012, passport holder item 12345678',
    'MIT license 2019-2024, passport_expiry: 20310101, 운전면허 2027-01-05 갱신',
]
BIRTH_DATES = [
    '생년월일은 «date_of_birth|1990년 3월 15일»이고요, 생일 «date_of_birth|3월 9일»',
    '생년월일 6자리는 «date_of_birth|900315», «date_of_birth|90년 3월 15일»생, «date_of_birth|1990.03.15»생입니다',
    'DOB «date_of_birth|03/15/1990», born on the «date_of_birth|2nd of May 1988», birthday «date_of_birth|Oct 14».',
    'My date of birth is «date_of_birth|041286», and DOB: «date_of_birth|250486» is hers.',
    'date of birth, if you need it: «date_of_birth|March 3rd, 1991»',
    '"birth_dt": "«date_of_birth|19900315»", "birthDate": "«date_of_birth|1990-03-15T00:00:00Z»"',
    'dob=datetime.date(«date_of_birth|1990, 3, 15»), birth_year=«date_of_birth|1990»',
    '"dob": {"day": «date_of_birth|15», "month": «date_of_birth|3», "year": «date_of_birth|1990»}',
    'birthday: «date_of_birth|15 March 1990», birthday: «date_of_birth|1990-03-15»',
    'a birthday gift by 01/15/2027, 생일 선물 1월 15일까지, 2026년 3월 15일 생산, birthday 12 pack, Adobe 2024-03-15',
    '{"dob": null, "created": "2024-03-15", "dob_checked": "2024-03-15"}\nid,dob\n20240315,x',
]
RESIDENT_NUMBERS = [
    '«kr_rrn|900315-1******», «kr_rrn|900315-1xxxxxx», «kr_rrn|900315-2●●●●●●», «kr_rrn|050315-*******» 맞나요',
    '«kr_rrn|900315-1» 입니다. 주민번호 앞자리 «kr_rrn|900315», 주민번호 뒷자리는 «kr_rrn|1234567»',
    'jumin_no=«kr_rrn|9003151234567»',
    '261230-1, 주문 900315-1, lib_990315-1, 901315-1******, 900315-12',
]
CARDS = [
    '카드 «credit_card|9410-1234-5678-9011» 결제 취소요, cardNo=«credit_card|9410123456789011»',
    'cvv «card_code|123», "cvc": "«card_code|012»", the security code on the back is «card_code|1234»',
    '카드 뒷면 세자리 «card_code|123» 입니다',
    'gift card 6012 3456 7890 1235, 쿠폰 9410-1234-5678-9011, 카드 승인번호 12345678, cvv error 402, card 1500원',
]
DOOR_CODES = [
    '공동현관 비밀번호 «door_code|#4821*» 입니다',
    '도어락 비밀번호: «door_code|482913», 공동현관 «door_code|302열쇠7788», 현관 비번은 «door_code|종1234»',
    'gate code is «door_code|4821», door PIN «door_code|#4821», door_password="«door_code|482913#»"',
    '공동현관 1203호 호출, 현관 매트 4500원, error code 403 at the gate, gate code B12',
]
PHONES = [
    'hp: «phone|0111234567», mblNo=«phone|0111234567», 제 번호 «phone|031 123 4567»',
    '{"phone": {"number": "«phone|4155550132»"}, "phone2": "«phone|4155550132»", "phones": ["«phone|4155550132»"]}',
    'HP 4820193 toner, pH: 7.4, 쿠폰 1234567890',
]
CASES = [*ACCOUNTS, *DOCUMENTS, *BIRTH_DATES, *RESIDENT_NUMBERS, *CARDS, *DOOR_CODES, *PHONES]


@pytest.mark.parametrize('marked', CASES)
def test_default_rules(marked):
    check(marked)


@pytest.mark.parametrize(
    'value',
    [
        '공동현관 비밀번호 #4821* 입니다',
        '공동현관 비밀번호: 482913',
        'gate passcode=4821#77',
        {'door_password': '482913'},
    ],
)
def test_a_door_code_gets_a_stand_in_and_comes_back(value):
    policy = Policy(Pseudonymize())
    masked = policy.mask_sync(value, conversation_id='c')
    assert 'standin-door_code-' in str(masked) and '482' not in str(masked)
    assert policy.restore_sync(masked, conversation_id='c') == value


@pytest.mark.parametrize('text', ['비밀번호: 482913', 'gate password: Summer2024!', 'gateway_password=482913'])
def test_a_password_that_is_no_door_code_is_still_a_secret(text):
    assert redact_secrets(text).action == 'replace'
