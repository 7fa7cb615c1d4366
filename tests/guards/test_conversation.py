import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail import GuardContext, ModelText, Policy, PolicyError, ToolCallInfo, ToolGuardrail, ToolResultInfo, UserText
from handrail_detectors import after_reading, max_calls


def call(call_id, name='search'):
    return ToolCallInfo(name, {}, call_id)


def finished(call_id, name='search'):
    return [call(call_id, name), ToolResultInfo(name, {}, call_id, result='ok')]


def start(guard, history, complete=True):
    """One run of a guard, over a history that the test may change."""
    state = {}
    return lambda subject: guard(GuardContext(None, 'tool_call', state, history, None, None, complete), subject).action


def test_calls_count_per_tool_since_the_last_user_message():
    history = [UserText('a'), *finished('1'), *finished('2'), UserText('b'), *finished('3'), *finished('4', 'other')]
    run = start(max_calls(2), history)
    assert [run(call('5')), run(call('6')), run(call('7', 'other'))] == ['allow', 'block', 'allow']
    history.append(UserText('c'))
    assert run(call('8')) == 'allow'


@pytest.mark.parametrize('in_history', [False, True])
def test_calls_in_flight_count_once_each(in_history):
    calls = [call('1'), call('2'), call('3')]
    run = start(max_calls(2), [UserText('a'), *calls] if in_history else [UserText('a')])
    assert [run(each) for each in calls * 2] == ['allow', 'allow', 'block'] * 2


def test_a_call_is_not_counted_again_when_it_reaches_history():
    history = [UserText('a')]
    run = start(max_calls(3), history)
    actions = []
    for call_id in '1234':
        actions.append(run(call(call_id)))
        history += finished(call_id)
    assert actions == ['allow', 'allow', 'allow', 'block']


def test_a_resumed_call_keeps_its_place_among_its_siblings():
    refusal = ToolResultInfo('search', {}, '3', result='Blocked')
    run = start(max_calls(2), [UserText('a'), *finished('1'), call('2'), call('3'), refusal])
    assert [run(call('2')), run(call('4'))] == ['allow', 'block']


@pytest.mark.parametrize('call_id', ['call_0', ''])
def test_a_reused_id_is_another_call(call_id):
    history = [UserText('a')]
    run = start(max_calls(1), history)
    assert run(call(call_id)) == 'allow'
    history += finished(call_id)
    assert run(call(call_id)) == 'block'


def test_trimming_history_gives_no_calls_back():
    history = [UserText('a'), *finished('1'), *finished('2')]
    run = start(max_calls(3), history)
    assert run(call('3')) == 'allow'
    history[1:] = [ModelText('summary')]
    assert run(call('4')) == 'block'


def test_threads_share_the_limit():
    run = start(max_calls(10), [])
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, [call(str(n)) for n in range(200)])).count('allow') == 10


@pytest.mark.parametrize('then', ['approve', 'block'])
def test_reading_in_an_earlier_turn_counts(then):
    policy = pickle.loads(pickle.dumps(Policy(ToolGuardrail([max_calls(5), after_reading(['fetch'], then=then)]))))
    history = [UserText('a'), *finished('1', 'fetch'), UserText('b')]
    decision = policy.check_sync('tool_call', call('2', 'send'), history=history)
    assert decision.action == then
    assert 'fetch' in decision.message


def test_only_a_result_counts_as_reading_and_it_is_not_forgotten():
    history = [UserText('fetch'), *finished('1'), call('2', 'fetch')]
    run = start(after_reading(['fetch']), history)
    assert run(call('3', 'send')) == 'allow'
    history.append(ToolResultInfo('fetch', result='page'))
    assert run(call('4', 'send')) == 'approve'
    history.clear()
    assert run(call('5', 'send')) == 'approve'


def test_a_sliding_window_hides_no_result():
    history = [*finished('1'), *finished('2')]
    run = start(after_reading(['fetch']), history)
    assert run(call('3', 'send')) == 'allow'
    history[:] = [*finished('4', 'fetch'), *finished('2')]
    assert run(call('5', 'send')) == 'approve'


def test_unknown_history_fails_closed():
    assert start(after_reading(['fetch']), [], complete=False)(call('1', 'send')) == 'approve'
    assert start(after_reading(['fetch']), [ToolResultInfo('', result='page')])(call('1', 'send')) == 'approve'


def test_history_is_read_once_per_run():
    reads = []

    class Watched(ToolResultInfo):
        def __getattribute__(self, name):
            reads.append(name)
            return super().__getattribute__(name)

    history = [UserText('a'), Watched('search', {}, '0', result='ok')]
    for guard in (max_calls(99), after_reading(['fetch'])):
        run = start(guard, history)
        run(call('first'))
        reads.clear()
        for call_id in 'abc':
            history += finished(call_id)
            assert run(call(f'{call_id}2')) == 'allow'
        assert not reads


@pytest.mark.parametrize(
    'build',
    [
        lambda: max_calls(-1),
        lambda: max_calls(True),
        lambda: after_reading('fetch'),
        lambda: after_reading([]),
        lambda: after_reading(['fetch'], then='retry'),
        lambda: ToolGuardrail(result_guard=max_calls(1)),
    ],
)
def test_misuse(build):
    with pytest.raises(PolicyError):
        build()
