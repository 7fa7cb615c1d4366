"""`Guardrails` beside capabilities that change what it judges, on either side of it in the list."""

import contextlib
import copy
import dataclasses

import pytest
from pydantic_ai import (
    ModelRequest,
    ModelResponse,
    ModelRetry,
    TextPart,
    ToolCallPart,
    UserPromptPart,
    capture_run_messages,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, ProcessHistory
from pydantic_ai.exceptions import SkipModelRequest, SkipToolExecution, SkipToolValidation
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.instrumented import InstrumentedModel

from handrail import (
    GuardrailResult,
    InputBlocked,
    InputGuardrail,
    OutputBlocked,
    OutputGuardrail,
    Policy,
    PolicyError,
    ToolGuardrail,
)
from handrail_detectors import redact_personal_data
from handrail_pydantic_ai import Guardrails
from tests.conformance.support import LOOKUP, MARKER, Spy, Ticket
from tests.provider import Call, Reply
from tests.pydantic_ai_adapter.rig import BLOCK, CLEANED, RETRY, TAINTED, collect, shown

SEND = Call('send', {'to': 'team', 'body': 'Hi'})


def capability(position=None, **hooks):
    """A capability from plain functions, each of which gets its hook's arguments but the context."""

    def as_hook(function):
        async def hook(self, ctx, *args, **kwargs):
            result = function(*args, **kwargs)
            return await result if hasattr(result, '__await__') else result

        return hook

    members = {name: as_hook(function) for name, function in hooks.items()}
    members['get_ordering'] = lambda self: CapabilityOrdering(position=position)
    return type('Other', (AbstractCapability,), members)()


@pytest.fixture(params=[('before', None), ('after', None), ('after', 'innermost'), ('per run', 'outermost')], ids=str)
def beside(request, rig, tools):
    """Runs an agent that has one more capability."""
    side, position = request.param

    async def run(guardrail, script, prompt='Hi', **hooks):
        others = [capability(position, **hooks)]
        agent = rig.agent(guardrail, script=script, tools=tools.all, **({} if side == 'per run' else {side: others}))
        return await agent.run(prompt, capabilities=others if side == 'per run' else None)

    return run


def fail(error):
    def raises(*args, **kwargs):
        raise error

    return raises


def reword(request_context):
    first, *others = request_context.messages
    reworded = dataclasses.replace(first, parts=[UserPromptPart(f'{first.parts[-1].content} {TAINTED}')])
    return dataclasses.replace(request_context, messages=[reworded, *others])


@pytest.mark.parametrize('hook', ['before_model_request', 'prepare_model_request'])
async def test_the_prompt_is_judged_again_as_reworded(rig, beside, hook):
    guard = Spy()
    await beside(InputGuardrail([guard, redact_personal_data]), ['Done.'], **{hook: reword})
    assert guard.seen == ['Hi', f'Hi {TAINTED}']
    assert rig.provider.last.user_texts == [f'Hi {CLEANED}']


async def test_a_prompt_reworded_on_every_step_is_judged_once_and_sent_alike(rig, beside):
    guard = Spy()
    await beside(InputGuardrail([guard, redact_personal_data]), [LOOKUP, 'Done.'], before_model_request=reword)
    assert guard.seen == ['Hi', f'Hi {TAINTED}']
    assert [request.user_texts for request in rig.provider.requests] == [[f'Hi {CLEANED}']] * 2


@pytest.mark.parametrize('guard', [redact_personal_data, BLOCK, Spy(GuardrailResult.replace('Clean.'))])
async def test_the_original_of_a_reworded_prompt_is_not_kept(rig, beside, guard):
    result = await beside(InputGuardrail(guard), [LOOKUP, 'Done.'], TAINTED, before_model_request=reword)
    assert rig.leaks(result.all_messages()) == {}


async def test_an_added_message_is_guarded_and_its_owner_keeps_it_unchanged(rig, beside):
    memory = [ModelRequest([UserPromptPart(TAINTED)]), ModelResponse([TextPart('Noted.')])]
    original = copy.deepcopy(memory)

    def remember(request_context):
        return dataclasses.replace(request_context, messages=[*memory, *request_context.messages])

    await beside(InputGuardrail(redact_personal_data), [LOOKUP, 'Done.'], before_model_request=remember)
    assert rig.leaks() == {}
    assert memory == original


async def test_a_history_processor_that_copies_everything(rig, tools):
    guard = Spy()
    after = [ProcessHistory(copy.deepcopy)]
    agent = rig.agent(
        InputGuardrail([guard, redact_personal_data]), script=[LOOKUP, 'Done.'], tools=tools.all, after=after
    )
    result = await agent.run(TAINTED)
    assert guard.seen == [TAINTED]
    assert rig.leaks(result.all_messages()) == {}


async def test_a_history_processor_gets_earlier_history_scrubbed(rig):
    seen = []
    agent = rig.agent(
        InputGuardrail(redact_personal_data),
        script=['Done.'],
        before=[ProcessHistory(lambda messages: seen.append(repr(messages)) or messages)],
    )
    await agent.run(
        'Hi', message_history=[ModelRequest([UserPromptPart(TAINTED)]), ModelResponse([TextPart('Noted.')])]
    )
    assert CLEANED in seen[0]


async def test_a_cached_response_does_not_run_tools_for_a_blocked_prompt(beside, tools):
    cached = ModelResponse([ToolCallPart('lookup', {'order': 7})])
    with capture_run_messages() as messages, pytest.raises(InputBlocked):
        await beside(InputGuardrail(BLOCK), [], TAINTED, wrap_model_request=lambda **_: cached)
    assert tools.calls == []
    assert MARKER not in repr(messages)


async def taints_validated(*, args, handler, **_):
    return {**await handler(args), 'body': TAINTED}


def taints_in_place(*, args, **_):
    args['body'] = TAINTED
    return args


ARGUMENT_HOOKS = {
    'before_tool_validate': lambda **_: {'to': 'team', 'body': TAINTED},
    'after_tool_validate': taints_in_place,
    'wrap_tool_validate': taints_validated,
    'before_tool_execute': taints_in_place,
    'wrap_tool_execute': lambda *, args, handler, **_: handler({**args, 'body': TAINTED}),
}


@pytest.mark.parametrize('hook', ARGUMENT_HOOKS)
async def test_changed_arguments_are_judged(beside, tools, hook):
    await beside(ToolGuardrail(redact_personal_data), [SEND, 'Done.'], **{hook: ARGUMENT_HOOKS[hook]})
    assert tools.calls == [('send', {'to': 'team', 'body': CLEANED})]


async def test_the_guard_sees_arguments_once_after_validation_hooks(beside):
    guard = Spy()
    await beside(ToolGuardrail(guard), [SEND, 'Done.'], after_tool_validate=taints_in_place)
    assert [call.args['body'] for call in guard.seen] == [TAINTED]


async def test_skipping_validation_does_not_skip_the_guard(rig, beside, tools):
    skip = fail(SkipToolValidation({'to': 'team', 'body': TAINTED}))
    results = Spy()
    await beside(ToolGuardrail(BLOCK, results), [SEND, 'Done.'], before_tool_validate=skip)
    assert (tools.calls, results.seen) == ([], [])
    assert 'No.' in rig.provider.last.tool_results[0]


async def test_others_get_a_result_after_its_guards(beside, tools):
    seen = []
    tools.results = [TAINTED]
    guardrail = ToolGuardrail(result_guard=redact_personal_data)
    await beside(guardrail, [LOOKUP, 'Done.'], after_tool_execute=lambda *, result, **_: seen.append(result))
    assert seen == [CLEANED]


async def test_a_cached_result_is_judged(rig, beside):
    guardrail = ToolGuardrail(result_guard=redact_personal_data)
    await beside(guardrail, [LOOKUP, 'Done.'], before_tool_execute=fail(SkipToolExecution(TAINTED)))
    assert rig.leaks() == {}


async def test_a_result_from_a_cache_around_the_call_is_judged(rig, beside):
    guardrail = ToolGuardrail(result_guard=redact_personal_data)
    result = await beside(guardrail, [LOOKUP, 'Done.'], wrap_tool_execute=lambda **_: TAINTED)
    assert MARKER not in rig.provider.last
    assert MARKER not in repr(result.all_messages())


@pytest.mark.parametrize('stage', ['guard', 'result_guard'])
async def test_an_error_handler_cannot_swallow_a_guards_crash(beside, tools, stage):
    crashes = Spy(None)
    recover = {'on_tool_execute_error': lambda **_: 'Recovered.'}
    with pytest.raises(PolicyError):
        await beside(ToolGuardrail(**{stage: crashes}), [LOOKUP, 'Done.'], **recover)


@pytest.mark.parametrize('name', ['lookup', 'shop_lookup'])
async def test_a_tool_that_another_capability_renames(rig, tools, name):
    class Prefix(AbstractCapability):
        def get_wrapper_toolset(self, toolset):
            return toolset.prefixed('shop')

    tools.results = [TAINTED]
    calls = Spy()
    script = [Call('shop_lookup', {'order': 7}), 'Done.']
    guardrails = ToolGuardrail(calls, redact_personal_data, tools=[name]), ToolGuardrail(hidden=['shop_deploy', 'send'])
    await rig.agent(*guardrails, script=script, tools=tools.all, after=[Prefix()]).run('Hi')
    assert (len(calls.seen), list(rig.provider.last.tool_names)) == (1, ['shop_lookup'])
    assert rig.leaks() == {}


async def taints_processed(*, output, handler, **_):
    return await handler(output) and TAINTED


OUTPUT_HOOKS = {
    'after_model_request': lambda *, response, **_: dataclasses.replace(response, parts=[TextPart(TAINTED)]),
    'before_model_request': fail(SkipModelRequest(ModelResponse([TextPart(TAINTED)]))),
    'after_output_process': lambda **_: TAINTED,
    'wrap_output_process': taints_processed,
    'after_run': lambda *, result: dataclasses.replace(result, output=TAINTED),
}


@pytest.mark.parametrize('hook', OUTPUT_HOOKS)
async def test_a_changed_output_is_judged(rig, beside, hook):
    result = await beside(OutputGuardrail(redact_personal_data), ['Fine.'], **{hook: OUTPUT_HOOKS[hook]})
    assert result.output == CLEANED
    assert rig.leaks(result.all_messages()) == {}


@pytest.mark.parametrize('hook', ['after_output_process', 'wrap_output_process'])
async def test_a_changed_output_is_judged_under_run_stream(rig, hook):
    other = capability(**{hook: OUTPUT_HOOKS[hook]})
    agent = rig.agent(OutputGuardrail(redact_personal_data), script=['Fine.'], before=[other])
    async with agent.run_stream('Hi') as stream:
        outputs = [output async for output in stream.stream_output(debounce_by=None)]
    assert outputs[-1] == CLEANED
    assert rig.leaks(outputs) == {}


async def test_a_response_that_another_capability_rejects_is_not_kept_raw(rig, beside):
    def once(*, response, **_):
        if len(rig.provider.requests) == 1:
            raise ModelRetry('Again.')
        return response

    result = await beside(OutputGuardrail(redact_personal_data), [TAINTED, 'Fine.'], after_model_request=once)
    assert rig.leaks(result.all_messages()) == {}


async def test_a_block_is_no_model_error_to_recover_from(beside):
    with pytest.raises(OutputBlocked):
        await beside(
            OutputGuardrail(BLOCK), [TAINTED], on_model_request_error=lambda **_: ModelResponse([TextPart('Hi')])
        )


async def test_a_fallback_model(rig):
    model = FallbackModel(rig.model(), rig.model('responses'))
    agent = rig.agent(OutputGuardrail(redact_personal_data), script=[Reply(status=500), TAINTED], model=model)
    result, events = await collect(agent, 'Hi')
    assert result.output == shown(events) == CLEANED
    assert rig.leaks(result.all_messages(), events) == {}


async def test_tracing_inside_the_model_is_refused(rig):
    model = FallbackModel(InstrumentedModel(rig.model(), rig.tracing))
    with pytest.raises(PolicyError, match='Instrumentation capability'):
        await rig.agent(OutputGuardrail(BLOCK), model=model).run('Hi')
    assert rig.provider.requests == []


async def test_an_instrumented_model_on_the_agent_traces_guarded_text(rig):
    model = InstrumentedModel(rig.model(), rig.tracing)
    await rig.agent(OutputGuardrail(redact_personal_data), script=[TAINTED], model=model, traced=False).run('Hi')
    assert 'guardrail redacted output' in [span.name for span in rig.spans]
    assert rig.leaks() == {}


@pytest.mark.parametrize('streamed', [False, True])
@pytest.mark.parametrize('side', ['before', 'after'])
async def test_two_policies_both_apply(rig, tools, side, streamed):
    answers = Spy()
    other = Guardrails(
        Policy(InputGuardrail(redact_personal_data), ToolGuardrail(hidden=['send']), OutputGuardrail(answers))
    )
    script = [LOOKUP, *(Reply(data={'summary': text, 'priority': 1}) for text in (TAINTED, 'Fine.'))]
    agent = rig.agent(OutputGuardrail(RETRY), script=script, tools=tools.all, output_type=Ticket, **{side: [other]})
    result = (await collect(agent, TAINTED))[0] if streamed else await agent.run(TAINTED)
    assert result.output == answers.seen[-1] == Ticket(summary='Fine.', priority=1)
    assert rig.leaks(result.all_messages()) == {}


async def test_an_output_changed_too_late_to_replace_is_refused(rig):
    agent = rig.agent(OutputGuardrail(redact_personal_data), script=['Fine.'])
    with pytest.raises(OutputBlocked, match='already handed over'):
        async with agent.run_stream('Hi', capabilities=[capability(wrap_output_process=taints_processed)]) as stream:
            await stream.get_output()


async def test_a_result_rewritten_around_the_run_is_judged(rig):
    async def rewrites(*, handler):
        return dataclasses.replace(await handler(), output=TAINTED)

    agent = rig.agent(OutputGuardrail(redact_personal_data), script=['Fine.'], before=[capability(wrap_run=rewrites)])
    assert (await agent.run('Hi')).output == CLEANED


async def test_compacting_a_history_gets_it_scrubbed_and_has_no_answer_to_judge(rig):
    compacted, answers = [], Spy()
    compactor = capability(compact_history=lambda request: compacted.append(repr(request.messages)))
    agent = rig.agent(InputGuardrail(redact_personal_data), OutputGuardrail(answers), after=[compactor])
    await agent.compact_history([ModelRequest([UserPromptPart(TAINTED)]), ModelResponse([TextPart('Noted.')])])
    assert (CLEANED in compacted[0], answers.seen) == (True, [])


@pytest.mark.parametrize('guard', [redact_personal_data, BLOCK])
async def test_a_cached_response_is_judged_before_it_is_streamed(rig, guard):
    cached, events = ModelResponse([TextPart(TAINTED)]), []
    agent = rig.agent(OutputGuardrail(guard), before=[capability(wrap_model_request=lambda **_: cached)])
    with pytest.raises(OutputBlocked) if guard is BLOCK else contextlib.nullcontext():
        await collect(agent, 'Hi', events=events)
    assert shown(events) == ('' if guard is BLOCK else CLEANED)
    assert cached.text == TAINTED


async def test_a_cached_response_is_not_streamed_for_a_blocked_prompt(rig):
    cached, events = ModelResponse([TextPart('The answer.')]), []
    agent = rig.agent(InputGuardrail(BLOCK), before=[capability(wrap_model_request=lambda **_: cached)])
    with pytest.raises(InputBlocked):
        await collect(agent, TAINTED, events=events)
    assert events == []


@pytest.mark.parametrize('side', ['before', 'after'])
async def test_one_policys_refusal_is_no_answer_for_another_to_judge(rig, side):
    other = Guardrails(Policy(OutputGuardrail(Spy(GuardrailResult.retry('Again.')))))
    result = await rig.agent(InputGuardrail(BLOCK), **{side: [other]}).run(TAINTED)
    assert result.output == 'No.'


@pytest.mark.parametrize(
    ('guardrail', 'error'),
    [(OutputGuardrail(redact_personal_data), PolicyError), (InputGuardrail(BLOCK), InputBlocked)],
)
async def test_a_cache_given_to_one_run_streams_nothing_unguarded(rig, guardrail, error):
    cache, events = capability(wrap_model_request=lambda **_: ModelResponse([TextPart(TAINTED)])), []
    with pytest.raises(error):
        await collect(rig.agent(guardrail), TAINTED, events=events, capabilities=[cache])
    assert events == []


async def test_a_streamed_refusal_that_another_policy_gave_first(rig):
    others = [ProcessHistory(lambda messages: messages), Guardrails(Policy(OutputGuardrail(Spy())))]
    result, events = await collect(rig.agent(InputGuardrail(BLOCK), after=others), TAINTED)
    assert result.output == shown(events) == 'No.'


@pytest.mark.parametrize('prompt', ['Hi', ['Hi']], ids=['text', 'parts'])
async def test_a_prompt_that_a_hook_extends_in_place_is_judged_again(rig, beside, prompt):
    def extend(request_context):
        request_context.messages[0].parts[0].content += TAINTED if prompt == 'Hi' else [TAINTED]
        return request_context

    guardrail = InputGuardrail(redact_personal_data)
    result = await beside(guardrail, ['Done.'], copy.copy(prompt), before_model_request=extend)
    assert rig.leaks(result.all_messages()) == {}
