import json
import subprocess
import sys
from pathlib import Path

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.middleware.human_in_the_loop import HITLRequest
from langchain_core.tools import tool
from langgraph.types import Command, interrupt
from pydantic import TypeAdapter

from handrail import GuardrailResult, PolicyError, ToolGuardrail
from handrail_detectors import Pseudonymize, redact_personal_data, require_approval
from handrail_langchain.edited_calls import LOST
from tests.conformance.support import CLEANED, MARKER, TAINTED, Spy, Tools, when
from tests.langchain_adapter.rig import Rig, decided, every_way, one_way, said
from tests.provider import Call, Provider

DEPLOY = Call('deploy', {'env': 'prod'}, 'call_1')
NO_SECRETS = when('secret', GuardrailResult.block('Never.'))
ASK = ToolGuardrail([NO_SECRETS, require_approval(reason='It is live.')])


def edit(**args):
    return {'type': 'edit', 'edited_action': {'name': 'deploy', 'args': args}}


def paused(rig, tools, *guardrails, **options):
    agent = rig.agent(*guardrails, tools=[tools.deploy], **options)
    [pause] = rig.run(agent, script=[DEPLOY, 'Done.'])['__interrupt__']
    assert tools.calls == []
    return agent, pause.value


@one_way
def test_the_interrupt_is_in_the_format_of_the_human_in_the_loop_middleware(rig, tools):
    _, question = paused(rig, tools, ASK)
    assert TypeAdapter(HITLRequest).validate_python(question) == {
        'action_requests': [{'name': 'deploy', 'args': {'env': 'prod'}, 'description': 'It is live.'}],
        'review_configs': [{'action_name': 'deploy', 'allowed_decisions': ['approve', 'edit', 'reject']}],
    }


@pytest.mark.parametrize(
    ('decision', 'ran', 'told'),
    [
        ('approve', ['prod'], 'Shipped.'),
        (edit(env='test'), ['test'], 'Shipped.'),
        (edit(env='secret'), [], 'Never.'),
        ({'type': 'reject', 'message': 'Not today.'}, [], 'Not today.'),
    ],
    ids=['approve', 'edit', 'edit that a guard blocks', 'reject'],
)
def test_each_decision(rig, tools, decision, ran, told):
    agent, _ = paused(rig, tools, ASK)
    assert rig.run(agent, decided(decision))['messages'][-1].text == 'Done.'
    assert [args['env'] for _, args in tools.calls] == ran
    assert told in rig.provider.last


@pytest.mark.parametrize(
    'wrong',
    [
        Command(resume=True),
        decided('approve', 'approve'),
        decided({'type': 'respond', 'message': 'Done by hand.'}),
        decided(edit() | {'edited_action': {'name': 'x', 'args': {}}}),
    ],
    ids=['no decision', 'two decisions', 'respond', 'another tool'],
)
def test_a_wrong_answer_runs_nothing_and_can_be_given_again(rig, tools, wrong):
    agent, _ = paused(rig, tools, ASK)
    with pytest.raises(ValueError, match='validation error for ApprovalResponse'):
        rig.run(agent, wrong)
    assert tools.calls == []
    rig.run(agent, decided('approve'))
    assert tools.names_called == ['deploy']


def test_a_new_prompt_in_place_of_a_decision_runs_nothing(rig, tools):
    agent, _ = paused(rig, tools, ASK)
    assert rig.run(agent, 'Forget it.')['messages'][-1].text == 'Done.'
    assert tools.calls == []


@pytest.mark.heavy
@every_way
def test_another_process_resumes_from_the_database(rig, tools):
    paused(rig, tools, ASK)
    command = [sys.executable, '-m', __name__, rig.database, rig.way]
    finished = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=120)
    assert finished.returncode == 0, finished.stderr
    assert json.loads(finished.stdout) == [[['deploy', {'env': 'prod'}]], 'Deployed.']


def test_a_tool_can_still_ask_its_own_question_after_an_approval(rig):
    @tool
    def deploy(env: str):
        """Deploy the service."""
        return f'{env} at {interrupt("When?")}'

    agent = rig.agent(ASK, tools=[deploy])
    rig.run(agent, script=[DEPLOY, 'Done.'])
    assert rig.run(agent, decided('approve'))['__interrupt__'][0].value == 'When?'
    rig.run(agent, Command(resume='noon'))
    assert rig.provider.last.tool_results and 'prod at noon' in rig.provider.last


def test_beside_the_middleware_a_person_is_asked_once_about_the_call_that_would_run(rig, tools):
    narrow = ToolGuardrail(Spy(GuardrailResult.replace({'env': 'test'})))
    agent, question = paused(rig, tools, narrow, ASK, middleware=[HumanInTheLoopMiddleware({'deploy': True})])
    [action] = question['action_requests']
    assert action['args'] == {'env': 'test'} and action['description'].startswith('It is live.')
    assert rig.run(agent, decided('approve'))['messages'][-1].text == 'Done.'
    assert tools.calls == [('deploy', {'env': 'test'})]


@pytest.mark.parametrize('mode', ['batched', 'per_call'])
@pytest.mark.parametrize(('decision', 'ran'), [('approve', 1), ('reject', 0), (edit(env='secret'), 0)], ids=str)
def test_a_decision_for_the_middleware_is_still_guarded(rig, tools, mode, decision, ran):
    review = HumanInTheLoopMiddleware({'deploy': True}, interrupt_mode=mode)
    agent, _ = paused(rig, tools, ToolGuardrail(NO_SECRETS), middleware=[review])
    answer = decided(decision) if mode == 'batched' else Command(resume=decided(decision).resume['decisions'][0])
    assert rig.run(agent, answer)['messages'][-1].text == 'Done.'
    assert len(tools.calls) == ran


def test_an_approval_in_per_call_mode_does_not_answer_a_guards_question(rig, tools):
    review = HumanInTheLoopMiddleware({'deploy': True}, interrupt_mode='per_call')
    agent, _ = paused(rig, tools, ASK, middleware=[review])
    [pause] = rig.run(agent, Command(resume={'type': 'approve'}))['__interrupt__']
    assert (pause.value['action_requests'][0]['description'], tools.calls) == ('It is live.', [])
    assert rig.run(agent, decided('approve'))['messages'][-1].text == 'Done.'
    assert tools.names_called == ['deploy']


@one_way
def test_with_no_checkpointer_the_call_does_not_run(rig, tools):
    rig.provider.play([DEPLOY])
    with pytest.raises(PolicyError, match='Pass checkpointer='):
        rig.agent(ASK, tools=[tools.deploy]).invoke(said('Hi'))
    assert tools.calls == []


ASKERS = {
    'guard': lambda: ([ASK], []),
    'batched': lambda: ([], [HumanInTheLoopMiddleware({'deploy': True})]),
    'per_call': lambda: ([], [HumanInTheLoopMiddleware({'deploy': True}, interrupt_mode='per_call')]),
}
CLEANERS = {'redactor': ToolGuardrail(result_guard=redact_personal_data), 'stand-ins': Pseudonymize()}


def after_deciding(rig, tools, asker, decision, *guardrails):
    """The call's result as the thread has it, which must be how the model got it."""
    asks, middleware = ASKERS[asker]()
    agent, _ = paused(rig, tools, *asks, *guardrails, middleware=middleware)
    rig.run(agent, Command(resume=decision) if asker == 'per_call' else decided(decision))
    [result] = [each.text for each in rig.stored(agent) if each.type == 'tool']
    assert result in rig.provider.last
    return result


@pytest.mark.parametrize('asker', ASKERS)
@pytest.mark.parametrize('cleaner', CLEANERS)
def test_the_model_is_told_of_an_edit_in_guarded_words(rig, tools, asker, cleaner):
    spy = Spy()
    result = after_deciding(rig, tools, asker, edit(env=TAINTED), CLEANERS[cleaner], ToolGuardrail(result_guard=spy))
    assert tools.calls == [('deploy', {'env': TAINTED})]
    assert 'Executed instead: deploy' in result and result.endswith('Shipped.') and MARKER not in result
    assert len(spy.seen) == 1 and rig.leaks() == set()


@one_way
@pytest.mark.parametrize('asker', ASKERS)
def test_an_edit_that_a_guard_changes_is_asked_about_again_and_then_runs(rig, tools, asker):
    asks, middleware = ASKERS[asker]()
    trim = ToolGuardrail(when('today', GuardrailResult.replace({'env': MARKER})))
    agent, _ = paused(rig, tools, trim, *asks, CLEANERS['redactor'], middleware=middleware)
    decision = edit(env=TAINTED)
    [pause] = rig.run(agent, Command(resume=decision) if asker == 'per_call' else decided(decision))['__interrupt__']
    assert pause.value['action_requests'][0]['args'] == {'env': MARKER}
    rig.run(agent, decided('approve'))
    assert tools.calls == [('deploy', {'env': MARKER})]


@one_way
@pytest.mark.parametrize('asker', ASKERS)
@pytest.mark.parametrize('cleaner', CLEANERS)
def test_an_edit_whose_values_are_gone_does_not_run(rig, asker, cleaner):
    seen = []

    @tool
    def deploy(env: str):
        """Deploy."""
        seen.append(env)
        raise ConnectionError

    asks, middleware = ASKERS[asker]()
    agent = rig.agent(*asks, CLEANERS[cleaner], tools=[deploy], middleware=middleware)
    rig.run(agent, script=[DEPLOY, 'Done.'])
    with pytest.raises(ConnectionError):
        rig.run(agent, Command(resume=edit(env=TAINTED)) if asker == 'per_call' else decided(edit(env=TAINTED)))
    rig.run(agent, None)
    assert seen == [TAINTED] and rig.provider.last.tool_results == [LOST]


@one_way
def test_an_edit_that_the_reviewer_took_and_that_does_not_fit_has_langchains_words_guarded(rig, tools):
    result = after_deciding(rig, tools, 'batched', edit(env=[TAINTED]), CLEANERS['redactor'])
    assert 'valid string' in result and MARKER not in result and tools.calls == []


@one_way
@pytest.mark.parametrize(
    ('asker', 'env', 'why'),
    [
        ('guard', [TAINTED], 'do not fit'),
        ('guard', f'secret {TAINTED}', 'Never.'),
        ('batched', f'secret {TAINTED}', 'Never.'),
    ],
)
def test_the_model_is_told_that_an_edit_did_not_run(rig, tools, asker, env, why):
    result = after_deciding(rig, tools, asker, edit(env=env), ToolGuardrail(NO_SECRETS), CLEANERS['redactor'])
    assert result.startswith('A person changed') and CLEANED in result and why in result
    assert 'prod' not in result and tools.calls == []


@pytest.mark.parametrize('cleaner', CLEANERS)
@pytest.mark.parametrize(
    ('asker', 'kind'),
    [('guard', 'reject')] + [(asker, kind) for asker in ('batched', 'per_call') for kind in ('reject', 'respond')],
)
def test_a_persons_message_is_guarded_before_it_is_stored(rig, tools, asker, kind, cleaner):
    result = after_deciding(rig, tools, asker, {'type': kind, 'message': f'Ask {MARKER}'}, CLEANERS[cleaner])
    assert 'Ask ' in result and rig.leaks() == set()


@one_way
@pytest.mark.parametrize('asker', ['batched', 'per_call'])
def test_a_response_in_the_tools_place_is_judged_as_its_result(rig, tools, asker):
    guardrail = ToolGuardrail(result_guard=NO_SECRETS)
    assert 'Never.' in after_deciding(rig, tools, asker, {'type': 'respond', 'message': 'A secret.'}, guardrail)


@one_way
def test_the_response_schema_offers_only_the_decisions_that_are_taken(rig, tools):
    [pause] = rig.run(rig.agent(ASK, tools=[tools.deploy]), script=[DEPLOY])['__interrupt__']
    offered = {name for name in pause.response_schema['$defs'] if name.endswith('Decision')}
    assert offered == {'ApproveDecision', 'EditDecision', 'RejectDecision'}


if __name__ == '__main__':
    second, own = Rig(Provider(['Deployed.']), Path(sys.argv[1]), sys.argv[2]), Tools()
    state = second.run(second.agent(ASK, tools=[own.deploy]), decided('approve'))
    print(json.dumps([own.calls, state['messages'][-1].text]))
