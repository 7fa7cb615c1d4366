from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail import ModelText, PolicyError, ToolGuardrail, ToolResultInfo, UserText
from handrail_detectors import max_calls
from tests.detectors.tools.support import call, finished, start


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


@pytest.mark.parametrize(
    'build',
    [
        lambda: max_calls(-1),
        lambda: max_calls(True),
        lambda: ToolGuardrail(result_guard=max_calls(1)),
    ],
)
def test_misuse(build):
    with pytest.raises(PolicyError):
        build()
