from handrail import GuardContext, ToolCallInfo, ToolResultInfo


def call(call_id, name='search'):
    return ToolCallInfo(name, {}, call_id)


def finished(call_id, name='search'):
    return [call(call_id, name), ToolResultInfo(name, {}, call_id, result='ok')]


def start(guard, history, complete=True):
    """One run of a guard, over a history that the test may change."""
    state = {}
    return lambda subject: guard(GuardContext(None, 'tool_call', state, history, None, None, complete), subject).action
