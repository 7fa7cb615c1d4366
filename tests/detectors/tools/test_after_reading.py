import pickle

import pytest

from handrail import Policy, PolicyError, ToolGuardrail, ToolResultInfo, UserText
from handrail_detectors import after_reading, max_calls
from tests.detectors.tools.support import call, finished, start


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


@pytest.mark.parametrize(
    'build',
    [
        lambda: after_reading('fetch'),
        lambda: after_reading([]),
        lambda: after_reading(['fetch'], then='retry'),
    ],
)
def test_misuse(build):
    with pytest.raises(PolicyError):
        build()
