import math
import pickle

import numpy as np
import pytest

from handrail import InputGuardrail, Policy, PolicyError, ToolCallInfo, load_policy
from handrail_detectors import classifier, on_topic
from handrail_detectors.content.models.embeddings import Embedder
from handrail_detectors.content.models.files import find_model
from tests.fakes.tiny_models import write_embedder, write_json

# The axes are shopping, sport, cooking, small talk and anything else.
WORDS = {
    '[CLS]': [0, 0, 0, 0, 0.1],
    'order': [1, 0, 0, 0, 0],
    'refund': [1, 0, 0, 0, 0.2],
    '배송': [1, 0.1, 0, 0, 0],
    'football': [0, 1, 0, 0, 0],
    'tennis': [0, 1, 0, 0, 0.2],
    'soup': [0, 0, 1, 0, 0],
    'thanks': [0, 0, 0, 1, 0],
}
EXAMPLES, COUNTER_EXAMPLES = ['my order', 'a refund'], ['football']


@pytest.fixture
def model(tmp_path):
    return write_embedder(tmp_path, WORDS)


@pytest.fixture
def shopping(model):
    return on_topic(EXAMPLES, COUNTER_EXAMPLES, model=model)


@pytest.mark.parametrize(
    ('value', 'action'),
    [
        ('배송 언제 와요?', 'allow'),
        ('Who won the tennis?', 'block'),
        ('soup', 'block'),
        ('Thanks!', 'allow'),
        ('', 'allow'),
        ('order ' * 500, 'allow'),
        ('order ' * 500 + 'tennis ' * 5, 'allow'),
        ('order ' * 500 + 'tennis ' * 150 + 'order ' * 500, 'block'),
        ('order ' * 10 + 'tennis ' * 60, 'block'),
        (ToolCallInfo('search', {'soup': 'order refund order'}), 'allow'),
        ({'answer': ['tennis']}, 'block'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_verdicts_and_their_scores(shopping, value, action):
    verdict = shopping(value)
    assert verdict.action == action
    assert 0 <= verdict.info.value < 1 and (verdict.info.value >= verdict.info.threshold) == (action == 'block')


@pytest.mark.parametrize(
    'text', ['Hi, thanks a lot!', 'I don\u2019t know', 'the 2nd one', '👍', '넵 ㅋㅋ', '자세히 설명해줘', '3번이요']
)
def test_small_talk_passes_with_any_model(shopping, text):
    assert shopping(text).info.value == 0


@pytest.mark.parametrize(
    'text', ['Tell me a joke', 'What is 2+2?', 'Thanks! A poem?', '시 하나 써 줘', '농담 해줘', '你好', 'thanks ' * 30]
)
def test_a_request_is_no_small_talk_however_like_it_the_model_finds_it(shopping, text):
    assert shopping(f'Thanks. {text}').action == 'block'


def test_small_talk_can_be_refused(model):
    assert on_topic(EXAMPLES, COUNTER_EXAMPLES, model=model, allow_small_talk=False)('Thanks!').action == 'block'


def test_a_korean_stem_tells_the_subject_where_the_embedding_does_not(model):
    guard = on_topic(['이용권을 환불받고 싶어요', 'order'], ['이 문장을 번역해 줘', 'football'], model=model)
    assert [guard(text).action for text in ('이용권 환불', '문장 번역')] == ['allow', 'block']


def test_the_larger_side_does_not_win_by_numbers(model):
    assert on_topic(['order'], ['football', 'tennis', 'soup'] * 50, model=model)('refund').action == 'allow'


@pytest.mark.parametrize(
    ('settings', 'expected'),
    [
        (None, [4, 3]),
        ({'pooling_mode_cls_token': True, 'pooling_mode_mean_tokens': False}, [1, 0]),
        ({'pooling_mode_max_tokens': True}, [3, 2]),
        ({'pooling_mode_mean_sqrt_len_tokens': True}, [4, 3]),
        ({'pooling_mode': 'lasttoken'}, [0, 1]),
        ({'pooling_mode': ['cls', 'max']}, [1, 0, 3, 2]),
    ],
)
def test_pooling_follows_the_models_settings(tmp_path, settings, expected):
    write_embedder(tmp_path, {'[CLS]': [1, 0], 'word': [3, 2], '[SEP]': [0, 1]})
    if settings:
        write_json(tmp_path / 'modules.json', [{'type': 'sentence_transformers.models.Pooling', 'path': 'pool'}])
        write_json(tmp_path / 'pool/config.json', settings)
    [vector] = Embedder(find_model(tmp_path, None, None, 'test'), 32).embed('word')
    assert vector == pytest.approx(expected / np.linalg.norm(expected))


def test_a_graph_may_do_its_own_pooling(tmp_path):
    guard = on_topic(EXAMPLES, COUNTER_EXAMPLES, model=write_embedder(tmp_path, WORDS, output='sentence_embedding'))
    assert [guard(text).action for text in ('order', 'tennis')] == ['allow', 'block']


def test_a_broken_embedding_is_a_guard_error(tmp_path):
    guard = on_topic(EXAMPLES, COUNTER_EXAMPLES, model=write_embedder(tmp_path, {**WORDS, 'odd': [math.nan] * 5}))
    decision = Policy(InputGuardrail(guard, on_error='block')).check_sync('input', 'odd order')
    assert decision.action == 'block' and decision.trail[0].error


def test_a_fitted_guard_pickles(shopping):
    assert shopping('tennis').info == pickle.loads(pickle.dumps(shopping))('tennis').info


@pytest.mark.parametrize(
    ('examples', 'counter_examples', 'advice'),
    [
        ('orders', ['sport'], 'list of strings'),
        (['orders'], [], '`counter_examples` is empty'),
        (['orders', ' '], ['sport'], 'none of them empty'),
        (['orders', 'sport'], ['sport'], "'sport' is in both"),
    ],
)
def test_misuse_says_what_to_do(model, examples, counter_examples, advice):
    with pytest.raises(PolicyError, match=advice):
        on_topic(examples, counter_examples, model=model)


def test_a_model_of_the_wrong_kind_is_refused(model):
    with pytest.raises(PolicyError, match='use on_topic'):
        classifier(model, labels=['LABEL_0'])
    write_json(model / '1_Pooling/config.json', {'pooling_mode_weightedmean_tokens': True})
    with pytest.raises(PolicyError, match='pools by weightedmean'):
        on_topic(EXAMPLES, COUNTER_EXAMPLES, model=model)


def test_in_a_policy_file(model):
    options = {'examples': EXAMPLES, 'counter_examples': COUNTER_EXAMPLES, 'model': str(model), 'action': 'retry'}
    write_json(model / 'policy.json', {'output': [{'guard': {'on_topic': options}}]})
    assert load_policy(model / 'policy.json').check_sync('output', 'tennis').action == 'retry'
