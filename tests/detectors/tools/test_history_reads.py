from handrail import ToolResultInfo, UserText
from handrail_detectors import after_reading, max_calls
from tests.detectors.tools.support import call, finished, start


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
