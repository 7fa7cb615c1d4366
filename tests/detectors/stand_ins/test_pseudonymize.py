import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import anyio
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import (
    InputGuardrail,
    OutputGuardrail,
    Policy,
    PolicyError,
    ToolCallInfo,
    ToolGuardrail,
    ToolResultInfo,
)
from handrail_detectors import MemoryStore, Pseudonymize, StoreError, redact_personal_data, redact_secrets
from handrail_detectors.stand_ins import syntax
from handrail_detectors.text.rules import RULES

EMAIL, PHONE, CARD = 'al@example.com', '+44 20 7946 0958', '4111 1111 1111 1111'
PROMPT = f'I am {EMAIL} on {PHONE}, card {CARD}.'


class CountingStore(MemoryStore):
    trips = 0
    is_down = False

    def exchange(self, conversation_id, save, load):
        self.trips += 1
        if self.is_down:
            raise StoreError('Down.')
        return super().exchange(conversation_id, save, load)


def check(policy, stage, value, conversation_id='c1'):
    return policy.check_sync(stage, value, conversation_id=conversation_id)


def test_the_whole_journey():
    seen = []
    watch = lambda value: seen.append(repr(getattr(value, 'args', value))) or True  # noqa: E731
    policy = Policy(
        InputGuardrail([redact_personal_data, redact_secrets, watch]),
        ToolGuardrail(watch),
        OutputGuardrail([redact_personal_data, watch]),
        Pseudonymize(reveal_to=['lookup']),
    )
    masked = check(policy, 'input', PROMPT).value
    assert re.fullmatch(
        r'I am standin-email-[a-z]{16}@masked\.example on standin-phone-[a-z]{16}, '
        r'card standin-credit_card-[a-z]{16}\.',
        masked,
    )
    assert check(policy, 'tool_call', ToolCallInfo('lookup', {'q': [masked]})).value == {'q': [PROMPT]}
    assert check(policy, 'tool_call', ToolCallInfo('log', {'q': [masked]})).value == {'q': [masked]}
    assert check(policy, 'tool_result', ToolResultInfo('lookup', result={'a': PROMPT})).value == {'a': masked}
    assert check(policy, 'output', masked).value == PROMPT
    assert len(seen) == 4
    assert all(masked in text for text in seen)


def test_a_stand_in_keeps_to_its_value_and_its_conversation():
    guardrail = Pseudonymize()
    first = guardrail.open('c1').mask(EMAIL)
    assert guardrail.open('c1').mask(EMAIL) == first == guardrail.open('c1').mask(first)
    assert pydantic.TypeAdapter(pydantic.EmailStr).validate_python(first) == first
    others = [guardrail.open('c1').mask('bo@example.com'), guardrail.open('c2').mask(EMAIL)]
    assert first not in [*others, Pseudonymize().open('c1').mask(EMAIL)]
    assert guardrail.open('c2').restore(first) == first
    with pytest.raises(LookupError):
        guardrail.open('c2').reveal(first)


@pytest.mark.parametrize('no_id', [None, ''])
def test_with_no_id_a_run_is_its_own_conversation(no_id):
    store = CountingStore()
    guardrail = Pseudonymize(store=store)
    masks = guardrail.open(no_id)
    stand_in = masks.mask(EMAIL)
    assert masks.reveal(stand_in) == EMAIL
    assert guardrail.open(no_id).restore(stand_in) == stand_in
    assert store.trips == 0


def test_typed_values_keep_their_types():
    @dataclass
    class Customer:
        email: str
        card: object

    masks = Pseudonymize(only=['email', 'credit_card']).open('c1')
    masked = masks.mask({EMAIL: Customer(EMAIL, 4111111111111111), 'tel': PHONE})
    assert EMAIL not in repr(masked)
    assert '4111' not in repr(masked)
    assert masked['tel'] == PHONE
    assert masks.restore(masked) == {EMAIL: Customer(EMAIL, '4111111111111111'), 'tel': PHONE}


@pytest.mark.parametrize('value', [EMAIL, PHONE])
@pytest.mark.parametrize(
    'mangle',
    [
        str.upper,
        str.capitalize,
        lambda text: text[:-1],
        lambda text: text[1:] if '@' in text else text[:20],
        lambda text: f'x{text}',
        lambda text: f'{text}x',
        lambda text: text.replace('-', '_'),
        lambda text: text.replace('-', '\u2011'),
        lambda text: text.replace('standin', 'stand-in'),
        lambda text: text.replace('-email-', '-phone-') if '@' in text else text.replace('-phone-', '-iban-'),
        lambda text: re.sub('[a-z]{16}', 'a' * 16, text),
        lambda text: text.replace('@', '%40') if '@' in text else text.replace('-', '%2D'),
        lambda text: f'{text}.com' if '@' in text else 'bo@masked.example',
    ],
)
def test_a_mangled_or_invented_stand_in_never_reaches_a_revealed_tool(value, mangle):
    policy = Policy(Pseudonymize(reveal_to=['send']))
    stand_in = check(policy, 'input', value).value
    decision = check(policy, 'tool_call', ToolCallInfo('send', {'to': stand_in, 'cc': [mangle(stand_in)]}))
    assert decision.action == 'block'
    assert value not in repr([decision.value, decision.message])


def test_ordinary_words_are_not_taken_for_stand_ins():
    masks = Pseudonymize().open('c1')
    args = {'text': "A stand-in actor is standin' in; outstanding-balance, masked example."}
    assert masks.reveal(args) is args
    assert masks.reveal(f'a\\n{masks.mask(EMAIL)}. {masks.mask(PHONE)}에') == f'a\\n{EMAIL}. {PHONE}에'


@pytest.mark.parametrize(
    ('template', 'secret'),
    [
        ('postgres://app:{}@db.example.com/app', 'Zq7' + 'vK2mXw9'),
        (f'smtp://{EMAIL}:{{}}@db.example.com/app', 'Zq7' + 'vK2mXw9'),
        ('{}@example.com', 'ghp_' + 'aB3d' * 9),
        ('redis://:{}@localhost', '4111' + '1111' * 3),
    ],
)
def test_a_secret_that_overlaps_personal_data_is_never_restored(template, secret):
    policy = Policy(Pseudonymize(reveal_to=['send']), InputGuardrail(redact_secrets))
    masked = check(policy, 'input', f'{template.format(secret)} for {EMAIL}').value
    restored = check(policy, 'output', masked).value
    assert secret not in masked + restored + check(policy, 'tool_call', ToolCallInfo('send', {'a': masked})).value['a']
    assert EMAIL not in masked
    assert restored.endswith(f' for {EMAIL}')


def test_other_secrets_are_left_to_the_guards_that_follow():
    key = 'ghp_' + 'aB3d' * 9
    assert key in Pseudonymize().open('c1').mask(f'{EMAIL} {key}')
    policy = Policy(Pseudonymize(), InputGuardrail(redact_secrets))
    restored = check(policy, 'output', check(policy, 'input', f'{EMAIL} {key}').value).value
    assert restored == f'{EMAIL} [redacted:github_token]'


@pytest.mark.parametrize('others', [0, 20])
def test_a_value_known_by_its_label_is_masked_when_it_comes_back_bare(others):
    number = '020 7946 0958'
    assert not redact_personal_data.find(f'Found {number}')
    guardrail = Pseudonymize()
    masks = guardrail.open('c1')
    masks.mask([f'user{n}@example.com' for n in range(others)])
    stand_in = masks.mask(f'tel: {number}').removeprefix('tel: ')
    assert masks.mask([f'\ud800Found {number}.', f'{number}1']) == [f'\ud800Found {stand_in}.', f'{number}1']
    history = [f'tel: {stand_in}', f'I will ring {number}']
    assert guardrail.open('c1').mask(history) == [history[0], f'I will ring {stand_in}']


def test_one_round_trip_at_most_and_none_with_nothing_to_do():
    store = CountingStore()
    guardrail = Pseudonymize(store=store)
    masks, clean = guardrail.open('c1'), ['clean']
    assert masks.mask(clean) is masks.reveal(clean) is masks.restore(clean) is clean
    assert store.trips == 0
    masked = masks.mask([PROMPT, 'bo@example.com'])
    assert masks.mask([PROMPT, 'bo@example.com']) == masked
    assert masks.restore(masked) == masks.reveal(masked)
    assert store.trips == 1
    guardrail.open('c1').reveal(masked)
    guardrail.open('c1').mask([masked, 'cy@example.com'])
    assert store.trips == 3


def test_a_failed_save_is_tried_again():
    store = CountingStore()
    guardrail = Pseudonymize(store=store)
    masks = guardrail.open('c1')
    store.is_down = True
    with pytest.raises(StoreError):
        masks.mask(EMAIL)
    store.is_down = False
    assert guardrail.open('c1').restore(masks.mask(EMAIL)) == EMAIL


def test_every_kind_has_a_stand_in_that_is_recognised_and_never_redacted():
    for kind in {rule.name for rule in RULES if rule.kind == 'personal'}:
        stand_in = syntax.stand_in_for(kind, 'value', bytes(32))
        assert syntax.INTACT.fullmatch(stand_in)
        text = f'password={stand_in}'
        assert redact_secrets(text).action == redact_personal_data(text).action == 'allow'


STREAMED = Pseudonymize().open('c1')
STAND_INS = STREAMED.mask([EMAIL, PHONE, CARD])
PIECES = [*STAND_INS, STAND_INS[0].capitalize(), STAND_INS[0][:-3], 'standin-', 'standin-phone-' + 'a' * 9, *'s .x한']


@given(st.lists(st.sampled_from(PIECES), max_size=10), st.integers(1, 90))
def test_a_stream_restores_as_the_whole_text_does(pieces, size):
    text, stream = ''.join(pieces), STREAMED.restorer()()
    released = [stream.feed(text[start : start + size]) for start in range(0, len(text), size)]
    assert ''.join(released) + stream.finish() == STREAMED.restore(text)


def test_a_stream_holds_back_only_what_may_become_a_stand_in():
    stream = STREAMED.restorer()()
    chunks = ['Mail', ' it s', 'oon to ', STAND_INS[0][:20], STAND_INS[0][20:]]
    assert [stream.feed(chunk) for chunk in chunks] == ['Mail', ' it ', 'soon to ', '', EMAIL]


def test_policy_stream_restores():
    policy = Policy(Pseudonymize(), OutputGuardrail(redact_personal_data))
    masked = check(policy, 'input', PROMPT).value

    async def chunks():
        for character in masked:
            yield character

    async def read():
        return ''.join([text async for text in policy.stream(chunks(), conversation_id='c1')])

    assert anyio.run(read) == PROMPT


def test_conversations_in_many_threads_stay_apart():
    policy = Policy(Pseudonymize())

    def converse(number):
        masked = check(policy, 'input', f'user{number}@example.com', f'c{number % 20}').value
        assert check(policy, 'output', masked, f'c{(number + 1) % 20}').value == masked
        return check(policy, 'output', masked, f'c{number % 20}').value

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(converse, range(200))) == [f'user{number}@example.com' for number in range(200)]


def test_a_pickled_policy_works_and_holds_no_value():
    policy = Policy(Pseudonymize(only=['email'], reveal_to=['send']))
    check(policy, 'input', EMAIL)
    data = pickle.dumps(policy)
    assert EMAIL.encode() not in data
    copy = pickle.loads(data)
    assert check(copy, 'output', check(copy, 'input', EMAIL).value).value == EMAIL


def test_memory_expires_after_the_last_use(monkeypatch):
    now = [0]
    monkeypatch.setattr('handrail_detectors.stand_ins.memory_store.monotonic', lambda: now[0])
    store = MemoryStore(ttl=10)
    store.exchange('c1', {'a': '1'}, ())
    for now[0], expected in [(9, {'a': '1'}), (18, {'a': '1'}), (29, {})]:
        assert store.exchange('c1', {}, ['a']) == expected


def test_memory_is_bounded_and_drops_the_longest_idle():
    store = MemoryStore(max_values=3)
    for name in ['c1', 'c2', 'c3', 'c1', 'c4']:
        store.exchange(name, {'a': name}, ())
    with pytest.raises(StoreError, match='max_values=3'):
        store.exchange('c5', dict.fromkeys('abcd', 'x'), ())
    store.erase('c3')
    store.exchange('c6', {'a': 'c6'}, ())
    assert [name for name in ['c1', 'c2', 'c3', 'c4', 'c5', 'c6'] if store.exchange(name, {}, None)] == [
        'c1',
        'c4',
        'c6',
    ]


@pytest.mark.parametrize(
    'build',
    [
        lambda: Pseudonymize(only=['github_token']),
        lambda: Pseudonymize(reveal_to='send'),
        lambda: Pseudonymize(store={}),
        lambda: MemoryStore(ttl=0),
        lambda: MemoryStore(max_values=None),
    ],
)
def test_misuse(build):
    with pytest.raises(PolicyError):
        build()
