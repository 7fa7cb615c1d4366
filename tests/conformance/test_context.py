"""What a two-argument guard learns about the run."""

from handrail import GuardrailResult, ModelText, Policy, ToolCallInfo, ToolGuardrail, ToolResultInfo, UserText
from handrail_detectors import redact_personal_data
from tests.conformance.support import MARKER, REDACTED, STAGES, guardrail_at, when
from tests.provider import Call, Reply

LOOKUP = Call('lookup', {'order': 7}, 'call_a')
CALLED = ToolCallInfo('lookup', {'order': 7}, 'call_a')
RETURNED = ToolResultInfo('lookup', {'order': 7}, 'call_a', result='Shipped.')


def everywhere(read):
    """Guardrails that note `read(ctx)` at each stage, and the list that they fill."""
    notes = []

    def note(ctx, value):
        notes.append(read(ctx))
        return True

    return [guardrail_at(stage, note) for stage in STAGES], notes


async def test_each_stage_gets_the_deps_the_conversation_and_the_sdks_context(driver, provider, tools):
    deps = object()
    guardrails, notes = everywhere(lambda ctx: (ctx.stage, ctx.deps, ctx.conversation_id, ctx.native is not None))
    provider.play([LOOKUP, 'Done.'])
    await driver.run(driver.agent(Policy(*guardrails), tools=tools.all), 'Hi', deps=deps, conversation_id='chat-1')
    assert notes == [(stage, deps, 'chat-1', True) for stage in STAGES]


async def test_state_is_shared_by_the_stages_and_lasts_for_one_run(driver, provider, tools):
    def count(ctx):
        ctx.state['checks'] = ctx.state.get('checks', 0) + 1
        return ctx.state['checks']

    guardrails, notes = everywhere(count)
    provider.play([Call('lookup', {'order': 7}), 'Done.'] * 2)
    agent = driver.agent(Policy(*guardrails), tools=tools.all)
    await driver.run(agent, 'Again.', after=await driver.run(agent, 'Hi'))
    assert notes == [1, 2, 3, 4] * 2


async def test_history_is_the_guarded_conversation_so_far(driver, provider, tools):
    guardrails, notes = everywhere(lambda ctx: list(ctx.history))
    provider.play([Reply('One moment.', [LOOKUP]), 'Done.', 'Welcome.'])
    agent = driver.agent(Policy(guardrail_at('input', redact_personal_data), *guardrails), tools=tools.all)
    await driver.run(agent, 'Thanks.', after=await driver.run(agent, f'I am {MARKER}.'))
    _prompt, _aside, at_call, at_result, at_output, next_prompt, next_output = notes
    first_turn = [UserText(f'I am {REDACTED}.'), ModelText('One moment.'), CALLED, RETURNED, ModelText('Done.')]
    assert at_call == at_result == first_turn[:3]
    assert at_output[:4] == first_turn[:4]
    assert next_prompt[:5] == first_turn
    assert next_output[:6] == [*first_turn, UserText('Thanks.')]


async def test_history_holds_what_the_caller_supplied(driver, provider, tools):
    earlier = [UserText('Where is it?'), CALLED, RETURNED, ModelText('On its way.')]
    guardrails, notes = everywhere(lambda ctx: list(ctx.history))
    provider.play(['Welcome.'])
    await driver.run(driver.agent(Policy(*guardrails), tools=tools.all), 'Thanks.', history=earlier)
    assert [history[:4] for history in notes] == [earlier, earlier]


async def test_a_retry_instruction_is_not_user_text(driver, provider, tools):
    guardrails, notes = everywhere(lambda ctx: [item.text for item in ctx.history if isinstance(item, UserText)])
    provider.play(['A guess.', LOOKUP, 'Done.', 'Welcome.'])
    retries = guardrail_at('output', when('guess', GuardrailResult.retry('Look it up.')))
    agent = driver.agent(Policy(retries, *guardrails), tools=tools.all)
    await driver.run(agent, 'Thanks.', after=await driver.run(agent, 'Hi'))
    assert (notes[1], notes[-1]) == (['Hi'], ['Hi', 'Thanks.'])


async def test_a_resumed_run_has_its_deps_and_the_history_from_before_the_pause(driver, provider, tools):
    notes = []

    def asks(ctx, call):
        notes.append((ctx.deps, ctx.conversation_id, list(ctx.history)))
        return GuardrailResult.approve()

    provider.play(['Hello.', LOOKUP, 'Done.'])
    agent = driver.agent(Policy(ToolGuardrail(asks)), tools=tools.all)
    context = {'deps': {'tenant': 'a'}, 'conversation_id': 'chat-1'}
    paused = await driver.run(agent, 'Where is it?', after=await driver.run(agent, 'Hi', **context), **context)
    await driver.run(agent, state=paused.state, answers={'call_a': True}, **context)
    history = [UserText('Hi'), ModelText('Hello.'), UserText('Where is it?'), CALLED]
    assert notes == [({'tenant': 'a'}, 'chat-1', history)] * 2
