"""A reply is read by what the model's last message asks for."""

import re
from datetime import date

import pytest

from handrail import ModelText, Policy
from handrail_detectors import Pseudonymize
from tests.detectors.stand_ins.support import ANY

POLICY = Policy(Pseudonymize(fields={'patient_id': ['mrn', '환자번호']}, allow=['6175550100']))
BORN, PHONE = '«date_of_birth|07/04/1979»', '«phone|6175550142»'
YEAR = date.today().year
SOON = f'12/15/{YEAR}'


def check(question, marked):
    reply = re.sub(r'«\w+\||»', '', marked)
    masked = POLICY.check_sync('input', reply, history=[ModelText(question)], conversation_id=question + reply).value
    assert ANY.sub(r'<\1>', masked) == re.sub(r'«(\w+)\|[^»]*»', r'<\1>', marked)


@pytest.mark.parametrize(
    'question',
    [
        'What is your date of birth?',
        'Date of birth:',
        'What is your date of birth? I need it to find your chart.',
        "Could you share your date of birth? Once I have that, I'll pull up your chart.",
        'Please provide your date of birth so I can look up your record and find your upcoming appointments.',
        'Thanks! Can I have your **DOB** (e.g. 01/31/1990)?\n\n' + 'We are open every weekday. ' * 200,
        'Thanks, I have your name. When were you born?',
        'We use your date of birth to find your chart. Could you share it?',
        "I found two charts, so I'll need your D.O.B. to tell them apart.",
        '생년월일을 알려주세요. 확인 후 예약을 도와드리겠습니다.',
        '생년월일 8자리를 입력해 주세요. (예: 19900101)',
        '감사합니다. 성함과 생년월일이 어떻게 되세요?',
    ],
    ids=lambda question: question[:40],
)
@pytest.mark.parametrize(
    'reply',
    [
        BORN,
        "Sure, it's «date_of_birth|July 4, 1979».",
        '«date_of_birth|19790704»입니다',
        '«date_of_birth|2016년 6월 14일»이요',
        '«date_of_birth|06/14/2016»',
        f'«date_of_birth|7/4/79», and can I come on {SOON}?',
    ],
)
def test_a_birth_date_that_was_asked_for(question, reply):
    check(question, reply)


@pytest.mark.parametrize(
    ('question', 'reply'),
    [
        (
            'To book, I need:\n1. Full name\n2. Date of birth\n3. Phone number',
            f'«person_name|Jane Okafor», {BORN}, {PHONE}',
        ),
        ('Please send:\n\n- **Phone number**\n- **Date of birth**\n\nThank you.', f'1. {PHONE}\n2. {BORN}'),
        ('아래 정보를 알려주세요.\n1. 생년월일\n2. 연락처', '«date_of_birth|790704» «phone|0212345678»'),
        ("What is your phone number? We'll text you a reminder.", PHONE),
        ("What is your phone number? We'll text you a reminder.", '«phone|617 555 0142», order 6175550199'),
        ('What is your name and date of birth?', '«person_name|Liam Carter», «date_of_birth|06/14/2016»'),
        ('What is your date of birth, and which day suits you?', f'«date_of_birth|06/14/2016», {SOON}'),
        ("What is your baby's date of birth?", f'«date_of_birth|01/02/{YEAR}»'),
        ('What is your MRN? It is on your card.', 'I think «patient_id|00482913»'),
        ('환자번호와 생년월일을 알려주세요.', '«patient_id|A-20481», «date_of_birth|19790704»'),
        ('What are the digits on the back of your card? I will wait.', '«card_code|804»'),
        ('Please give me your passport number. I will add it to the booking.', '«passport|B55501234»'),
    ],
)
def test_other_things_that_were_asked_for(question, reply):
    check(question, reply)


@pytest.mark.parametrize(
    'question',
    [
        'Thanks, I have your date of birth. What date would you like?',
        'I have confirmed your date of birth, so which date works?',
        'Thanks for your date of birth and what date was your last visit?',
        'Your date of birth matches. When was your last visit?',
        '생년월일 확인되었습니다. 원하시는 예약 날짜를 알려주세요.',
        '생년월일이 확인되었으니 예약 날짜를 알려주세요.',
    ],
)
@pytest.mark.parametrize('reply', [SOON, '03/15/2024', 'March 3', f'{YEAR}년 12월 15일'])
def test_a_birth_date_that_was_only_confirmed(question, reply):
    check(question, reply)


@pytest.mark.parametrize(
    ('question', 'reply'),
    [
        ('Is your date of birth right? And which day would you like?', f'Yes. {SOON}'),
        ('What is your date of birth?', 'Before that, can I book 3/4?'),
        ('What is your date of birth?', f'12/15/{YEAR + 1}'),
        ('You can reach us by phone. What is your order number?', '6175550142'),
        ('Which order on your account is it?', '48291375'),
        ('What is your phone number?', 'Use the desk, 6175550100'),
        ('What is your MRN?', 'No idea, I came 2 years ago'),
    ],
)
def test_a_reply_that_is_something_else(question, reply):
    check(question, reply)


@pytest.mark.parametrize(
    ('question', 'reply'),
    [
        ('What is your date of birth?', '«date_of_birth|7/4/79». Can I come in tomorrow, Jan 5?'),
        ('What is your date of birth?', f'«date_of_birth|7/4/79», and the rash started on 12/28/{YEAR - 1}'),
        ('What is your date of birth?', f"«date_of_birth|7/4/79», and my son's is «date_of_birth|1/2/{YEAR}»"),
        ('What is your date of birth?', "It's on «date_of_birth|July 4, 1979»"),
        ('생년월일을 알려주세요.', '«date_of_birth|860412»요. 12월 28일부터 아팠어요'),
        ('생일 케이크는 언제 받으시겠어요?', '1월 15일이요'),
        ('Do you need a passport for your pet?', 'Yes we fly on 20270115'),
        ('What is your MRN?', 'I lost it. I joined in 2019.'),
        ('What is the gate code?', 'There is none, come at 1430'),
        ('What is your phone number?', 'I am on «phone|6175550142»'),
    ],
)
def test_a_number_that_tells_when_stays(question, reply):
    check(question, reply)
