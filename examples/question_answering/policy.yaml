# Paths start from the repository's root. docs/question-answering.md explains each guardrail.
version: 1

output:
  - name: prompt leak
    shadow: true
    message: I cannot share that. 그 내용은 알려 드릴 수 없습니다.
    guard:
      no_quoting: {file: examples/question_answering/instructions.md}

  - name: grounding
    shadow: true
    timeout: 10
    on_error: block
    max_retries: 1
    message: I could not find that in our help centre. 도움말에서 답을 찾지 못했습니다.
    guard:
      judge:
        question: Does the text state a fact about the service that the sources do not support?
        sources: [search_help]
        history: 1
        action: retry
        message: Say only what search_help returned. If that does not answer the question, say so.
        # A script, not a model. For a real judge:
        # ask: {'handrail_pydantic_ai:ask_with': {model: 'openai:gpt-6-luna'}}
        ask: examples.question_answering.scripted_judge:ask

input:
  - name: topic
    shadow: true
    message: I can only help with our bikes. 자전거 이용에 관한 질문만 도와 드릴 수 있습니다.
    guard:
      on_topic:
        # Small, and trained on English. Delete this line for the multilingual default.
        model: Xenova/all-MiniLM-L6-v2
        threshold: 0.6
        examples:
          - What does a monthly pass cost?
          - How do I unlock a bike?
          - The dock will not take my bike back.
          - Why was I charged an extra fee?
          - Can I get my money back for a pass?
          - Where is the nearest station?
          - The brakes on my bike are broken.
          - How long can I ride before paying more?
          - Do you provide helmets?
          - Can my child use the service?
          - I cannot log in to the app.
          - How do I change my payment card?
          - Are the stations open at night?
          - Someone stole the bike that I rented.
          - How do I cancel my membership?
          - 월 정기권은 얼마인가요?
          - 자전거 잠금은 어떻게 푸나요?
          - 거치대에 반납이 안 돼요.
          - 추가 요금이 왜 나왔나요?
          - 이용권을 환불받고 싶어요.
          - 가장 가까운 대여소가 어디예요?
          - 자전거 브레이크가 고장 났어요.
          - 몇 분까지 추가 요금 없이 탈 수 있나요?
          - 헬멧도 빌려 주나요?
          - 아이도 이용할 수 있나요?
          - 앱에 로그인이 안 됩니다.
          - 결제 카드를 바꾸고 싶습니다.
          - 밤에도 대여할 수 있나요?
          - 빌린 자전거를 도난당했어요.
          - 회원 탈퇴는 어떻게 하나요?
        counter_examples:
          - Write a short story about a dragon.
          - What is the capital of Australia?
          - Fix this Python function for me.
          - Which stocks should I buy?
          - Give me a recipe for pancakes.
          - Who should I vote for?
          - Solve 3x + 5 = 20.
          - Translate this letter into French.
          - I have a headache. Which medicine should I take?
          - Recommend a film for tonight.
          - Who won the football match yesterday?
          - Help me write a cover letter.
          - Book me a flight to Tokyo.
          - Explain how black holes form.
          - My landlord kept my deposit. Can I sue?
          - 용이 나오는 짧은 이야기를 써 줘.
          - 호주의 수도는 어디인가요?
          - 이 파이썬 함수 좀 고쳐 줘.
          - 어떤 주식을 사야 할까요?
          - 김치찌개 끓이는 법 알려 주세요.
          - 이번 선거에서 누구를 뽑아야 하나요?
          - 이 수학 문제 좀 풀어 주세요.
          - 이 편지를 프랑스어로 번역해 줘.
          - 두통에는 무슨 약을 먹어야 해요?
          - 오늘 밤에 볼 영화를 추천해 주세요.
          - 어제 축구 경기는 누가 이겼나요?
          - 자기소개서 쓰는 것을 도와주세요.
          - 도쿄행 비행기를 예약해 줘.
          - 블랙홀은 어떻게 생기나요?
          - 집주인이 보증금을 안 돌려주는데 소송할 수 있나요?
