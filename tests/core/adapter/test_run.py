import json
import warnings

import pytest

from handrail import (
    GuardrailResult,
    InputBlocked,
    InputGuardrail,
    OutputGuardrail,
    Policy,
    PolicyError,
    ToolCallInfo,
    ToolGuardrail,
    UnknownToolWarning,
)
from handrail.adapter import Parameters, Part, run_sync
from handrail_detectors import Pseudonymize, after_reading
from tests.core.adapter.support import parts
from tests.core.helpers import hide_secret, says

CALL = Part(0, 'call', '{}', 'send', 'b')


def test_names_that_no_step_offered_give_one_warning():
    run = Policy(ToolGuardrail(says(True), tools=['pay', 'pya']), ToolGuardrail(hidden=['drop'], tools=['x'])).start()
    with warnings.catch_warnings(action='error'):
        run.finish()  # A blocked prompt offers nothing.
    run.offer(['pay'])
    run.offer(['drop'])
    with pytest.warns(UnknownToolWarning, match="names 'pya', but"):
        run.finish()


def test_a_watched_name_gets_the_typo_warning_and_needs_no_hook():
    guard = says(True)
    guard.watches = {'web_search', 'fecth'}
    policy = Policy(ToolGuardrail(guard))
    policy.refuse_unguardable(['web_search'])
    run = policy.start()
    run.offer(['web_search', 'fetch'])
    with pytest.warns(UnknownToolWarning, match="names 'fecth', but"):
        run.finish()


def test_naming_a_tool_that_has_no_hook_is_refused():
    policy = Policy(ToolGuardrail(says(True), tools=['shell'], hidden=['search']))
    policy.refuse_unguardable(['search', 'other'])
    with pytest.raises(PolicyError, match=r"'shell'.*hidden"):
        policy.refuse_unguardable(['shell'])


def test_a_sync_run_needs_no_event_loop_even_for_async_and_parallel_guards():
    async def refuses(text):
        return False

    async def model():
        raise AssertionError

    run = Policy(InputGuardrail(hide_secret), InputGuardrail(refuses, parallel=True)).start(sync=True)
    assert run_sync(run.request(parts('secret'))).edits == {0: '***'}
    with pytest.raises(InputBlocked):
        run_sync(run.call_model(model))


def test_a_policy_that_allows_everything_has_nothing_to_save():
    allow = says(True)
    run = Policy(InputGuardrail(allow), ToolGuardrail(allow, allow), OutputGuardrail(allow)).start(conversation_id='a')
    assert run.dump() == {}


def test_a_dump_keeps_what_was_read_and_the_conversation_and_no_value():
    policy = Policy(ToolGuardrail(after_reading(['fetch'], then='block'), says(True)), Pseudonymize())
    run = policy.start(sync=True)
    run_sync(run.result(ToolCallInfo('fetch', {'url': 'private'}, 'a'), 'private'))
    saved = json.dumps(run.dump())
    resumed = policy.start(resume=json.loads(saved), sync=True)
    assert ('private' in saved, resumed.conversation_id) == (False, run.conversation_id)
    assert 'fetch' in run_sync(resumed.call(CALL, Parameters())).message


def test_the_first_error_stays_and_no_model_is_called_after_it():
    run = Policy(ToolGuardrail(says(None)), OutputGuardrail(says(GuardrailResult.block()))).start(sync=True)
    with pytest.raises(PolicyError) as caught:
        run_sync(run.call(CALL, Parameters()))
    assert (
        run_sync(run.request(parts('Hi'))).error
        is run_sync(run.response(parts(('answer', 'Hi')))).error
        is caught.value
    )


def test_a_failure_before_the_first_guard_comes_out_as_itself():
    class Uncopyable(dict):
        def __copy__(self):
            raise OSError

    audit = []
    policy = Policy(ToolGuardrail(says(True)), on_decision=audit.append)
    with pytest.raises(OSError):
        policy.check_sync('tool_call', ToolCallInfo('pay', {'rows': Uncopyable()}))
    assert [(decision.action, decision.guard) for decision in audit] == [('block', None)]
