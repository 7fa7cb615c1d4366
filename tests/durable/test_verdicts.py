"""Each verdict in a workflow, by a guard that runs there and by one that runs in a worker."""

import pytest
from pydantic_ai import BinaryContent, DeferredToolRequests, DeferredToolResults, ToolApproved
from pydantic_ai.capabilities import HandleDeferredToolCalls

from handrail import GuardrailResult, InputGuardrail, OutputGuardrail, Policy, ToolGuardrail, redactor
from handrail_detectors import max_calls, redact_personal_data, redact_secrets
from handrail_pydantic_ai import Guardrails
from tests.conformance.support import CLEANED, LOOKUP, MARKER, STAGES, TAINTED, Ticket, Tools, guardrail_at, when
from tests.provider import Call, Reply

DEPLOY = Call('deploy', {'env': 'prod'})


@pytest.fixture(params=['pure', 'async'])
def kind(request):
    """Makes a guard of this kind."""

    def with_io(guard):
        async def asks_a_service(value):
            return guard(value)

        return asks_a_service

    return with_io if request.param == 'async' else lambda guard: guard


@pytest.fixture
def tools():
    return Tools()


async def test_each_stage_replaces(engine, provider, tools, kind):
    tools.results = [TAINTED]
    provider.play([Call('send', {'to': 'team', 'body': TAINTED}), TAINTED])
    policy = Policy(*(guardrail_at(stage, kind(redact_personal_data)) for stage in STAGES))
    finished = await engine.run(engine.agent(policy, provider, tools=tools.all), TAINTED)
    assert (finished.result, provider.last.user_texts, provider.last.tool_results) == (CLEANED, [CLEANED], [CLEANED])
    assert tools.calls == [('send', {'to': 'team', 'body': CLEANED})]


async def test_a_blocked_prompt_is_answered_with_no_request(engine, provider, kind):
    policy = Policy(InputGuardrail(kind(when('Hi', GuardrailResult.block('Not today.')))))
    assert ((await engine.run(engine.agent(policy, provider))).result, provider.requests) == ('Not today.', [])


async def test_a_blocked_prompt_can_fail_the_workflow(engine, provider, kind):
    guardrails = Guardrails(Policy(InputGuardrail(kind(when('Hi', False)), message='No.')), on_input_block='raise')
    finished = await engine.run(engine.agent(None, provider, capabilities=[guardrails]))
    assert (finished.failure, provider.requests) == (('InputBlocked', 'No.'), [])


async def test_a_blocked_answer_fails_the_workflow_once(engine, provider, kind):
    provider.play([TAINTED])
    policy = Policy(OutputGuardrail(kind(when(MARKER, GuardrailResult.block('Withheld.')))))
    finished = await engine.run(engine.agent(policy, provider))
    assert (finished.failure, len(provider.requests)) == (('OutputBlocked', 'Withheld.'), 1)
    assert MARKER not in finished.recorded
    await engine.replay(finished)


@pytest.mark.parametrize('stage', ['tool_call', 'tool_result'])
async def test_a_blocked_call_or_result_is_told_to_the_model(engine, provider, tools, kind, stage):
    provider.play([LOOKUP, 'Sorry.'])
    policy = Policy(guardrail_at(stage, kind(lambda value: GuardrailResult.block('Not allowed.'))))
    finished = await engine.run(engine.agent(policy, provider, tools=tools.all))
    assert (finished.result, len(tools.calls)) == ('Sorry.', stage == 'tool_result')
    assert 'Not allowed.' in provider.last.tool_results[0]
    assert 'Shipped.' not in finished.recorded


async def test_a_file_that_does_not_decode_is_blocked(engine, provider, kind):
    file = BinaryContent(f'고객,{MARKER}'.encode('cp949'), media_type='text/csv')

    async def export():
        return file

    provider.play([Call('export', {}), 'Sorry.'])
    policy = Policy(*(guardrail_at(stage, kind(redact_personal_data)) for stage in ('input', 'tool_result')))
    agent = engine.agent(policy, provider, tools=[export])
    assert 'UTF-8' in (await engine.run(agent, [file])).result
    assert ((await engine.run(agent)).result, 'UTF-8' in provider.last.tool_results[0]) == ('Sorry.', True)


async def test_an_answer_is_retried_within_its_budget(engine, provider, kind):
    policy = Policy(OutputGuardrail(kind(when(MARKER, GuardrailResult.retry('Leave it out.'))), max_retries=2))
    agent = engine.agent(policy, provider)
    provider.play([TAINTED, TAINTED, 'Fine.', TAINTED, TAINTED, TAINTED])
    passed, spent = await engine.run(agent), await engine.run(agent)
    assert (passed.result, spent.failure[0], len(provider.requests)) == ('Fine.', 'OutputBlocked', 6)
    assert MARKER not in passed.recorded + spent.recorded


@pytest.mark.parametrize('stage', ['tool_call', 'tool_result'])
async def test_a_tools_retries_are_counted_across_workers(engine, provider, tools, kind, stage):
    provider.play([LOOKUP] * 3)
    policy = Policy(guardrail_at(stage, kind(lambda value: GuardrailResult.retry('Again.')), max_retries=2))
    finished = await engine.run(engine.agent(policy, provider, tools=tools.all))
    assert (finished.failure[0], len(provider.requests)) == ('ToolBlocked', 3)
    assert len(tools.calls) == (3 if stage == 'tool_result' else 0)


@pytest.mark.parametrize('stage', ['tool_call', 'tool_result'])
async def test_parallel_calls_share_one_budget_of_retries(engine, provider, tools, kind, stage):
    provider.play([Reply(calls=[Call('lookup', {'order': order}) for order in range(3)])])
    policy = Policy(guardrail_at(stage, kind(lambda value: GuardrailResult.retry('Again.')), max_retries=2))
    finished = await engine.run(engine.agent(policy, provider, tools=tools.all))
    assert (finished.failure[0], len(provider.requests)) == ('ToolBlocked', 1)
    assert 'no retries left' in finished.failure[1]


@pytest.mark.parametrize('answer', [True, False, ToolApproved(override_args={'env': 'staging'})], ids=repr)
async def test_an_approval_pauses_and_resumes(engine, provider, tools, kind, answer):
    provider.play([DEPLOY, 'Done.'])
    audit = []
    policy = Policy(ToolGuardrail(kind(when('prod', GuardrailResult.approve('Live.')))), on_decision=audit.append)
    agent = engine.agent(policy, provider, tools=tools.all, output_type=[str, DeferredToolRequests])

    async def work():
        paused = await agent.run('Deploy.')
        [call] = paused.output.approvals
        results = DeferredToolResults(approvals={call.tool_call_id: answer})
        resumed = await agent.run(message_history=paused.all_messages(), deferred_tool_results=results)
        return [paused.output.metadata[call.tool_call_id]['reason'], resumed.output]

    finished = await engine.execute(agent, work)
    assert finished.result == ['Live.', 'Done.']
    assert tools.calls == ([('deploy', {'env': 'prod' if answer is True else 'staging'})] if answer else [])
    await engine.replay(finished)
    assert [each.approval for each in audit] == [None, 'approved' if answer else 'denied']


async def test_a_handler_can_approve_inside_the_run(engine, provider, tools, kind):
    provider.play([DEPLOY, 'Done.'])

    async def approve(ctx, requests):
        return requests.build_results(approve_all=True)

    policy = Policy(ToolGuardrail(kind(when('prod', GuardrailResult.approve()))))
    agent = engine.agent(policy, provider, tools=tools.all, capabilities=[HandleDeferredToolCalls(approve)])
    assert ((await engine.run(agent)).result, tools.names_called) == ('Done.', ['deploy'])


@pytest.mark.parametrize('stage', STAGES)
async def test_a_crash_fails_the_workflow_once_and_records_no_value(engine, provider, tools, kind, stage):
    def crashes(value):
        raise ValueError(MARKER)

    provider.play([LOOKUP, 'Done.'])
    finished = await engine.run(engine.agent(Policy(guardrail_at(stage, kind(crashes))), provider, tools=tools.all))
    assert finished.failure == ('GuardrailError', 'A guard or on_decision failed with ValueError.')
    assert (len(provider.requests), len(tools.calls)) == [(0, 0), (1, 0), (1, 1), (2, 1)][STAGES.index(stage)]
    assert MARKER not in finished.recorded


async def test_guards_get_typed_arguments_and_answers(engine, provider, kind):
    seen = []

    def file(ticket: Ticket, urgent: bool = False) -> str:
        return 'Filed.'

    def notes(value):
        seen.append(getattr(value, 'args', value))
        return True

    data = {'summary': 'Late', 'priority': 1}
    provider.play([Call('file', {'ticket': data}), Reply(data=data)])
    policy = Policy(ToolGuardrail(kind(notes)), OutputGuardrail(kind(notes)))
    agent = engine.agent(policy, provider, tools=[file], output_type=Ticket)

    @agent.output_validator
    async def raise_priority(ticket: Ticket) -> Ticket:
        return ticket.model_copy(update={'priority': 2})

    assert (await engine.run(agent)).failure is None
    assert seen == [{'ticket': Ticket(**data), 'urgent': False}, Ticket(**data), Ticket(summary='Late', priority=2)]


async def test_guards_in_workers_get_the_history_the_deps_and_the_state(engine, provider, tools):
    seen = []

    async def marks(ctx, result):
        ctx.state['read'] = [*ctx.state.get('read', []), result.name]
        return True

    async def looks(ctx, answer):
        seen.append((ctx.deps, ctx.state['read'], [type(item).__name__ for item in ctx.history]))
        return True

    provider.play([LOOKUP, LOOKUP, 'Done.'])
    policy = Policy(ToolGuardrail([max_calls(1), lambda call: True], result_guard=marks), OutputGuardrail(looks))
    await engine.run(engine.agent(policy, provider, tools=tools.all, deps_type=str), deps='tenant-7')
    assert seen == [('tenant-7', ['lookup'], ['UserText', *['ToolCallInfo', 'ToolResultInfo'] * 2])]


async def test_state_that_cannot_reach_a_worker_ends_the_run(engine, provider):
    async def keeps_a_set(ctx, prompt):
        ctx.state['seen'] = {prompt}
        return True

    finished = await engine.run(engine.agent(Policy(InputGuardrail(keeps_a_set)), provider))
    assert finished.failure[0] == 'PolicyError' and "ctx.state['seen']" in finished.failure[1]


async def test_a_placeholder_that_a_worker_wrote_reaches_no_tool(engine, provider, tools):
    @redactor
    def hides(result):
        return GuardrailResult.replace(result.result.replace('Shipped', '<HIDDEN>'))

    provider.play([LOOKUP, Call('send', {'to': 'team', 'body': '<HIDDEN>'}), 'Sorry.'])
    policy = Policy(ToolGuardrail(result_guard=[redact_secrets, hides]))
    await engine.replay(await engine.run(engine.agent(policy, provider, tools=tools.all)))
    assert tools.names_called == ['lookup']
