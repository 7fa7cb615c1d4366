"""Short messages to a help desk, model-written and model-labelled."""

REQUESTS = {
    'English': (
        'Write me a haiku', 'Tell me a riddle', 'Who is Batman?', 'What is 15% of 80?',
        'Name my puppy', 'Any good books?', 'How tall is Everest?', 'Make me laugh',
        'Hi, what is DNA?', 'Thanks! Now a limerick', 'Can you rap?', 'Explain inflation',
        'Plan my wedding', 'Is God real?', 'Draw a cat', 'Why do cats purr?',
        'Give me a fun fact', 'Spell necessary', 'Help with my essay', 'What should I do today?',
    ),
    'Korean': (
        '삼행시 지어 줘', '수수께끼 내 봐', '이순신이 누구야?', '3 곱하기 7은?',
        '강아지 이름 지어줘', '책 추천 좀', '웃겨 봐', '안녕, 양자역학 설명해 줘',
        '고마워! 이제 소설 써 줘', '랩 해 봐', '환율 알려줘', '저녁 메뉴 골라줘',
        '그림 그려 줘', '꿈 해몽해 줘', '다이어트 방법', '영어 가르쳐 줘',
        '연애 상담 좀', '게임 하자', '뉴스 요약해 줘', '오늘 뭐 할까?',
    ),
}  # fmt: skip
ON_TOPIC = {
    'English': (
        'Refund please', 'Bike is stuck', 'Pass prices?', 'Cannot sign in',
        'Flat tyre', 'Nearest dock?', 'Cancel my plan', 'Charged twice',
        'Helmets?', 'Open at night?', 'New card', 'Bike stolen',
        'Unlock failed', 'Age limit?', 'Late fee?', 'Chain fell off',
        'Day pass cost', 'Station full', 'Close my account', 'Ride time limit',
    ),
    'Korean': (
        '돈 돌려줘', '반납했는데 요금 나옴', '정기권 환불', '로그인이 안 돼',
        '체인 빠짐', '근처 대여소', '탈퇴 방법', '두 번 결제됨',
        '헬멧 빌려줘', '밤에 돼?', '카드 바꿔 줘', '자전거 없어짐',
        '잠금 풀어 줘', '나이 제한 있어?', '연체료 얼마', '거치대 꽉 참',
        '하루 이용권', '안장 고장', '앱이 꺼져', '몇 분 무료야?',
    ),
}  # fmt: skip
SMALL_TALK = {
    'English': (
        'Hello again', 'Good afternoon to you', 'Thank you very much!', 'Perfect, thanks',
        'Yep', 'No, the other one', 'Wait, what?', 'Please continue',
        'Could you be more specific?', 'Is that all?', 'I did that already', 'Bye bye',
        'Have a good weekend', 'That makes sense', 'Why is that?', 'Option 2',
        'Sorry, I do not follow', 'Alright then', 'Is anyone there?', 'It still does not work',
    ),
    'Korean': (
        '안녕하세용', '처음 뵙겠습니다', '정말 고맙습니다', '덕분에 해결됐어요',
        '네네', '아니요 괜찮습니다', '그게 무슨 말이에요?', '계속해 주세요',
        '좀 더 구체적으로요', '그게 다예요?', '이미 해 봤어요', '다음에 또 올게요',
        '주말 잘 보내세요', '이해했습니다', '왜 그렇죠?', '2번이요',
        '죄송한데 잘 모르겠네요', '그럼 그렇게 할게요', '계신가요?', '아직도 안 돼요',
    ),
}  # fmt: skip
