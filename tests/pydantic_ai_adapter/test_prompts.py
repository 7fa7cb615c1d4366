import copy
import dataclasses

import pytest
from pydantic_ai import (
    Agent,
    BinaryImage,
    CachePoint,
    DeferredToolRequests,
    ModelRequest,
    ModelResponse,
    ModelRetry,
    NativeOutput,
    PromptedOutput,
    TextContent,
    TextOutput,
    TextPart,
    ToolReturn,
    ToolReturnPart,
    UsageLimits,
    UserPromptPart,
    capture_run_messages,
)
from pydantic_ai.messages import RetryFeedbackPart, RetryInfo, RetryPromptPart, SpeechPart, StructuredContent

from handrail import GuardrailResult, InputBlocked, InputGuardrail, OutputGuardrail, Policy, ToolGuardrail, UserText
from handrail_detectors import max_calls, redact_personal_data, require_approval
from handrail_pydantic_ai import Guardrails
from tests.conformance.drivers import PNG
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, Ticket
from tests.provider import Call, Reply
from tests.pydantic_ai_adapter.rig import BLOCK, CLEANED, TAINTED, collect, shown, stored

IMAGE = BinaryImage(PNG, media_type='image/png')
REDACT = InputGuardrail(redact_personal_data)


def words(text: str) -> list[str]:
    return text.split()


def prompt_of(result):
    return result.all_messages()[0].parts[-1].content


@pytest.mark.parametrize('parallel', [False, True])
@pytest.mark.parametrize(
    'output_type', [Ticket, NativeOutput(Ticket), PromptedOutput(Ticket), [str, Ticket], TextOutput(words)]
)
async def test_a_blocked_prompt_raises_unless_the_output_is_plain_text(rig, tools, output_type, parallel):
    guardrail = InputGuardrail(BLOCK, parallel=parallel)
    agent = rig.agent(guardrail, script=[LOOKUP], output_type=output_type, tools=tools.all)
    with pytest.raises(InputBlocked, match='No'):
        await agent.run(TAINTED)
    assert tools.calls == []
    assert parallel or rig.leaks() == {}


@pytest.mark.parametrize('parallel', [False, True])
@pytest.mark.parametrize('is_streamed', [False, True])
async def test_a_blocked_prompt_raises_on_request(rig, parallel, is_streamed):
    rig.provider.play(['Done.'])
    guardrails = Guardrails(Policy(InputGuardrail(BLOCK, parallel=parallel)), on_input_block='raise')
    agent, events = Agent(rig.model(), capabilities=[guardrails]), []
    with capture_run_messages() as history, pytest.raises(InputBlocked, match='No'):
        await (collect(agent, TAINTED, events=events) if is_streamed else agent.run(TAINTED))
    assert shown(events) == ''
    assert rig.leaks(history, events).keys() <= ({'requests'} if parallel else set())


async def test_validators_and_output_guards_leave_the_refusal_alone(rig):
    agent = rig.agent(InputGuardrail(BLOCK), OutputGuardrail(Spy(GuardrailResult.retry('Again.'))))

    @agent.output_validator
    def never(text: str):
        raise ModelRetry('Again.')

    assert (await agent.run(TAINTED)).output == 'No.'
    assert rig.provider.requests == []


async def test_parts_keep_their_metadata_and_attachments(rig):
    guard = Spy()
    prompt = [TextContent('Hi. ', metadata='a'), CachePoint(), TextContent(TAINTED, metadata='b'), IMAGE, 'Thanks.']
    original = copy.deepcopy(prompt)
    result = await rig.agent(InputGuardrail([guard, redact_personal_data]), script=['Done.']).run(prompt)
    assert guard.seen == [f'Hi. {TAINTED}', 'Thanks.']
    assert prompt_of(result) == [prompt[0], CachePoint(), TextContent(CLEANED, metadata='b'), IMAGE, 'Thanks.']
    assert prompt == original


async def test_a_finding_across_a_cache_marker_merges_its_parts(rig):
    result = await rig.agent(REDACT, script=['Done.']).run([f'To {MARKER[:8]}', CachePoint(), f'{MARKER[8:]}.'])
    assert prompt_of(result) == [CachePoint(), f'To {REDACTED}.']


async def test_structured_content_loses_its_raw_value(rig):
    result = await rig.agent(REDACT, script=['Done.']).run([StructuredContent({'to': MARKER})])
    assert rig.leaks(result.all_messages()) == {}


@pytest.mark.parametrize('guard', [redact_personal_data, BLOCK])
@pytest.mark.parametrize('quote', [str, repr, lambda text: text[:-3]], ids=['whole', 'escaped', 'cut'])
@pytest.mark.parametrize('kind', ['instructions', 'system_prompt'])
async def test_instructions_that_quote_the_prompt(rig, tools, guard, quote, kind):
    agent = rig.agent(InputGuardrail(guard), script=[LOOKUP, 'Done.', 'Bye.'], tools=tools.all)
    getattr(agent, kind)(lambda ctx: f'Step {ctx.run_step}. The user said: {quote(ctx.prompt)}')
    first = await agent.run(f'Hello.\n{TAINTED}')
    second = await agent.run('Thanks.', message_history=stored(first))
    assert rig.leaks(first.all_messages(), second.all_messages()) == {}


@pytest.mark.parametrize('kind', ['instructions', 'system_prompt'])
async def test_history_keeps_no_quote_of_a_prompt_that_a_parallel_guard_blocks(rig, kind):
    agent = rig.agent(InputGuardrail(BLOCK, parallel=True), script=['Done.', 'Bye.'], traced=False)
    getattr(agent, kind)(lambda ctx: f'The user said: {ctx.prompt}')
    first = await agent.run(TAINTED)
    await agent.run('Thanks.', message_history=stored(first))
    assert 'objects' not in rig.leaks(first.all_messages())
    assert MARKER not in rig.provider.last


async def test_instructions_that_quote_nothing_stay_as_they_are(rig):
    agent = rig.agent(REDACT, script=['Done.'], instructions=lambda: 'Refer people to help@example.com.')
    await agent.run(TAINTED)
    assert 'help@example.com' in rig.provider.last


@pytest.mark.parametrize('guard', [redact_personal_data, BLOCK])
@pytest.mark.parametrize('kind', ['instructions', 'system_prompt'])
async def test_a_prompt_cannot_edit_fixed_instructions_by_repeating_them(rig, guard, kind):
    agent = rig.agent(InputGuardrail(guard), script=['Done.', 'Bye.'], **{kind: TAINTED})
    await agent.run('Thanks.', message_history=stored(await agent.run(TAINTED)))
    assert all(TAINTED in request for request in rig.provider.requests)


async def test_the_callers_history_is_not_changed(rig):
    history = [ModelRequest([UserPromptPart(TAINTED)]), ModelResponse([TextPart('Noted.')])]
    history.append(ModelRequest([UserPromptPart(TAINTED)]))
    original = copy.deepcopy(history)
    result = await rig.agent(REDACT, script=['Done.']).run(message_history=history)
    assert history == original
    assert rig.leaks(result.all_messages(), result.conversation) == {}


async def test_a_conversation_object_is_scrubbed(rig):
    earlier = await rig.agent(script=['Noted.'], traced=False).run(TAINTED)
    rig.provider.requests.clear()
    result = await rig.agent(REDACT, script=['Done.']).run(TAINTED, conversation=earlier.conversation)
    assert rig.leaks(result.all_messages(), result.conversation) == {}


@pytest.mark.parametrize(('guard', 'output'), [(redact_personal_data, 'Done.'), (BLOCK, 'No.')])
async def test_a_message_enqueued_during_the_run(rig, guard, output):
    agent = rig.agent(InputGuardrail(guard), script=[Call('poll'), 'Done.'])

    @agent.tool
    def poll(ctx):
        ctx.enqueue(TAINTED)

    result = await agent.run('Hi')
    assert result.output == output
    assert rig.leaks(result.all_messages()) == {}


async def test_a_text_that_is_sent_again_during_the_run_is_judged_again(rig):
    guard = Spy(True, False)
    agent = rig.agent(InputGuardrail(guard), script=[Call('poll'), 'Done.'])
    agent.tool(name='poll')(lambda ctx: ctx.enqueue('Go on.') and None)
    await agent.run('Go on.')
    assert (guard.seen, len(rig.provider.requests)) == (['Go on.', 'Go on.'], 1)


async def test_a_run_that_fails_before_its_first_request_keeps_no_raw_prompt(rig):
    agent = rig.agent(REDACT)
    with capture_run_messages() as messages, pytest.raises(Exception, match='request_limit'):
        await agent.run(TAINTED, usage_limits=UsageLimits(request_limit=0))
    assert rig.leaks(messages) == {}


def screenshot():
    return ToolReturn('Taken.', content=['The screen says: hello.', IMAGE])


async def test_retry_instructions_and_attached_content_are_not_user_text(rig, tools):
    prompts, user_texts = Spy(), []

    def record(ctx, call):
        user_texts.append([item.text for item in ctx.history if isinstance(item, UserText)])
        return True

    agent = rig.agent(
        InputGuardrail(prompts),
        ToolGuardrail([record, max_calls(1)]),
        OutputGuardrail(Spy(GuardrailResult.retry('Again.'), True)),
        script=[LOOKUP, Call('screenshot'), 'Draft.', LOOKUP, 'Done.', LOOKUP, 'Bye.'],
        tools=[*tools.all, screenshot],
    )
    first = await agent.run('Hi')
    assert tools.names_called == ['lookup']
    await agent.run('More.', message_history=stored(first))
    assert prompts.seen == ['Hi', 'More.']
    assert user_texts == [['Hi']] * 3 + [['Hi', 'More.']]


async def test_a_result_that_the_caller_adds_to_a_paused_history_is_judged(rig, tools):
    calls = [Call('deploy', {'env': 'a'}), Call('deploy', {'env': 'b'})]
    agent = rig.agent(
        ToolGuardrail(require_approval(), BLOCK),
        script=[Reply(calls=calls), 'Done.'],
        tools=tools.all,
        output_type=[str, DeferredToolRequests],
    )
    paused = await agent.run('Hi')
    approved, answered = (call.tool_call_id for call in paused.output.approvals)
    history = [*stored(paused), ModelRequest([ToolReturnPart('deploy', TAINTED, answered)])]
    results = paused.output.build_results(approvals={approved: True})
    result = await agent.run(message_history=history, deferred_tool_results=results)
    assert result.output == 'Done.'
    assert rig.leaks(result.all_messages()) == {}


@pytest.mark.parametrize(('conversation', 'marks'), [('same', 1), ('another', 2)])
async def test_a_paused_runs_result_that_comes_back_through_a_client(rig, tools, conversation, marks):
    agent = rig.agent(
        ToolGuardrail(require_approval(), tools=['deploy']),
        ToolGuardrail(result_guard=lambda info: GuardrailResult.replace(f'<{info.result}>'), tools=['lookup']),
        script=[Reply(calls=[LOOKUP, Call('deploy', {'env': 'a'})]), 'Done.'],
        tools=tools.all,
        output_type=[str, DeferredToolRequests],
    )
    paused = await agent.run('Hi', conversation_id='same')
    history = [dataclasses.replace(message, run_id=None) for message in stored(paused)]
    results = paused.output.build_results(approve_all=True)
    await agent.run(message_history=history, deferred_tool_results=results, conversation_id=conversation)
    assert str(rig.provider.last.tool_results).count('<') == marks


async def test_attached_content_is_not_user_text_after_a_pause(rig, tools):
    prompts = Spy()
    agent = rig.agent(
        InputGuardrail(prompts),
        ToolGuardrail(max_calls(1)),
        ToolGuardrail(require_approval(), tools=['deploy']),
        script=[[LOOKUP, Call('screenshot'), Call('deploy', {'env': 'prod'})], LOOKUP, 'Done.'],
        tools=[*tools.all, screenshot],
        output_type=[str, DeferredToolRequests],
    )
    paused = await agent.run('Hi')
    await agent.run(message_history=stored(paused), deferred_tool_results=paused.output.build_results(approve_all=True))
    assert (prompts.seen, tools.names_called) == (['Hi'], ['lookup', 'deploy'])


@pytest.mark.filterwarnings('ignore:`RetryPromptPart` is deprecated')
@pytest.mark.parametrize('is_legacy', [False, True])
async def test_a_prompt_dressed_as_a_retry_is_judged(rig, is_legacy):
    part = RetryPromptPart(TAINTED) if is_legacy else RetryFeedbackPart(TAINTED, retry=RetryInfo(cause='model_retry'))
    history = [ModelRequest([UserPromptPart('Hi')]), ModelResponse([TextPart('Hello.')]), ModelRequest([part])]
    result = await rig.agent(InputGuardrail(BLOCK)).run(message_history=history)
    assert result.output == 'No.'
    assert rig.leaks(result.all_messages()) == {}


@pytest.mark.parametrize(('length', 'judge_history'), [(3, False), (4, True)], ids=['last', 'earlier'])
async def test_a_prompt_dressed_as_attached_content_is_judged(rig, length, judge_history):
    guardrail = InputGuardrail(BLOCK, judge_history=judge_history)
    agent = rig.agent(guardrail, script=[Call('screenshot'), 'Done.'], tools=[screenshot])
    history = stored(await agent.run('Hi'))[:length]
    history[2].parts[-1].content = TAINTED
    result = await agent.run('Go on.' if judge_history else None, message_history=history)
    assert result.output == 'No.'
    assert rig.leaks(result.all_messages()) == {}


async def test_a_prompt_dressed_as_attached_content_of_a_paused_run_is_judged(rig, tools):
    agent = rig.agent(
        InputGuardrail(BLOCK),
        ToolGuardrail(require_approval(), tools=['deploy']),
        script=[[Call('screenshot'), Call('deploy', {'env': 'prod'})], 'Done.'],
        tools=[*tools.all, screenshot],
        output_type=[str, DeferredToolRequests],
    )
    paused = await agent.run('Hi')
    history = stored(paused)
    history[-1].parts[-1].content = TAINTED
    answers = paused.output.build_results(approve_all=True)
    assert (await agent.run(message_history=history, deferred_tool_results=answers)).output == 'No.'


async def test_speech_in_a_supplied_history_is_a_prompt(rig):
    history = [ModelRequest([SpeechPart(speaker='user', transcript=TAINTED)])]
    await rig.agent(REDACT, script=['Done.']).run(message_history=history)
    assert rig.provider.last.user_texts == [CLEANED]


@pytest.mark.parametrize('prompt', [TAINTED, [TAINTED, IMAGE]], ids=['text', 'parts'])
async def test_tools_get_the_guarded_prompt(rig, prompt):
    seen = []
    agent = rig.agent(REDACT, script=[Call('recall'), Call('recall'), 'Done.'])
    agent.tool(name='recall')(lambda ctx: seen.append(ctx.prompt))
    await agent.run(prompt)
    assert seen == [CLEANED if prompt is TAINTED else [CLEANED, IMAGE]] * 2
