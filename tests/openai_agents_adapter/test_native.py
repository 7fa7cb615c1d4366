"""The SDK's own guardrails, hooks and exceptions beside a policy, and a policy as plain tripwires."""

import pytest
from agents import (
    AgentHooks,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    RunHooks,
    Runner,
    input_guardrail,
    output_guardrail,
)

from handrail import (
    GuardrailResult,
    InputBlocked,
    InputGuardrail,
    OutputBlocked,
    OutputGuardrail,
    Policy,
    PolicyError,
    ToolBlocked,
    ToolGuardrail,
)
from handrail_detectors import Pseudonymize, redact_personal_data
from handrail_openai_agents import as_input_guardrail, as_output_guardrail, protect
from tests.conformance.support import LOOKUP, MARKER, REDACTED, STAGES, Spy, guardrail_at
from tests.openai_agents_adapter.support import shows_marker
from tests.provider import Call
from tests.provider.replies import INPUT_TOKENS

REDACTING = Policy(*(guardrail_at(stage, redact_personal_data) for stage in STAGES))
REFUSE = GuardrailResult.block('Not that.', info='detail')


def recorder(base, seen):
    def hook(name):
        async def record(self, *args, **options):
            seen.append((name, shows_marker(args, options)))

        return record

    class Recorder(base):
        pass

    for name in dir(Recorder):
        if name.startswith('on_'):
            setattr(Recorder, name, hook(name))
    return Recorder()


async def test_hooks_are_called_as_with_no_policy_and_see_only_guarded_values(sdk, provider, tools):
    async def calls_under(prepare, **options):
        seen = []
        billing = sdk.agent('billing', tools=tools.all, hooks=recorder(AgentHooks, seen))
        provider.play([Call('transfer_to_billing'), LOOKUP, MARKER])
        await sdk.run(prepare(sdk.agent(handoffs=[billing])), MARKER, hooks=recorder(RunHooks, seen), **options)
        return seen

    tools.results = [MARKER]
    usual = await calls_under(lambda agent: agent, runner=Runner)
    guarded = await calls_under(lambda agent: protect(agent, REDACTING))
    assert sorted(guarded) == sorted((name, False) for name, _ in usual)


@pytest.mark.parametrize('trips', ['input', 'output'])
async def test_native_guardrails_see_guarded_values_and_still_trip(sdk, provider, trips):
    seen = []

    def check(stage):
        return lambda context, agent, value: seen.append(str(value)) or GuardrailFunctionOutput(None, stage == trips)

    native = {
        'input_guardrails': [input_guardrail(check('input'), run_in_parallel=False)],
        'output_guardrails': [output_guardrail(check('output'))],
    }
    provider.play([MARKER])
    error = InputGuardrailTripwireTriggered if trips == 'input' else OutputGuardrailTripwireTriggered
    with pytest.raises(error):
        await sdk.run(protect(sdk.agent(**native), REDACTING), MARKER)
    assert seen
    assert all(REDACTED in value for value in seen)


@pytest.mark.parametrize(
    ('guardrail', 'ours', 'theirs', 'tokens'),
    [
        (InputGuardrail(Spy(REFUSE)), InputBlocked, InputGuardrailTripwireTriggered, 0),
        (OutputGuardrail(Spy(REFUSE)), OutputBlocked, OutputGuardrailTripwireTriggered, INPUT_TOKENS),
    ],
    ids=['input', 'output'],
)
async def test_a_block_is_both_libraries_exception(sdk, provider, guardrail, ours, theirs, tokens):
    provider.play(['Hello.'])
    with pytest.raises(theirs) as raised:
        await sdk.run(protect(sdk.agent(), Policy(guardrail)))
    error, decision = raised.value, raised.value.guardrail_result.output.output_info
    assert isinstance(error, ours)
    assert (str(error), decision.info, decision.value) == ('Not that.', 'detail', None)
    assert error.run_data.context_wrapper.usage.input_tokens == tokens


@pytest.mark.parametrize('stage', STAGES)
@pytest.mark.parametrize('error', [ToolBlocked('lookup', 'Stop.'), OutputBlocked('Stop.'), KeyError('crash')])
async def test_what_a_guard_raises_comes_out_as_it_is(sdk, provider, tools, stage, error):
    def raises(value):
        raise error

    provider.play([LOOKUP, 'Done.'])
    with pytest.raises(type(error)) as raised:
        await sdk.run(protect(sdk.agent(tools=tools.all), Policy(guardrail_at(stage, raises))))
    assert raised.value is error


@pytest.mark.parametrize('guard', [Spy(REFUSE), redact_personal_data], ids=['block', 'replace'])
async def test_every_verdict_but_allow_trips_the_input_tripwire(sdk, provider, guard):
    agent = sdk.agent(input_guardrails=[as_input_guardrail(Policy(InputGuardrail(guard)))])
    parts = [{'type': 'input_text', 'text': text} for text in (MARKER[:5], MARKER[5:])]
    with pytest.raises(InputGuardrailTripwireTriggered) as raised:
        await sdk.run(agent, [{'role': 'user', 'content': parts}], runner=Runner)
    assert provider.requests == []
    assert raised.value.guardrail_result.output.output_info.action in ('block', 'replace')


@pytest.mark.parametrize('verdict', [REFUSE, GuardrailResult.replace('Other.'), GuardrailResult.retry('Again.')])
async def test_every_verdict_but_allow_trips_the_output_tripwire(plain, provider, verdict):
    provider.play(['Hello.'])
    agent = plain.agent(output_guardrails=[as_output_guardrail(Policy(OutputGuardrail(Spy(verdict))))])
    with pytest.raises(OutputGuardrailTripwireTriggered) as raised:
        await plain.run(agent, runner=Runner)
    assert raised.value.guardrail_result.output.output_info.action == verdict.action


async def test_tripwires_pass_what_is_allowed_and_judge_only_what_is_new(plain, provider):
    seen = []

    def notes(ctx, value):
        seen.append((ctx.deps, ctx.native.context, value))
        return True

    policy = Policy(InputGuardrail(notes), OutputGuardrail(notes))
    native = {'input_guardrails': [as_input_guardrail(policy)], 'output_guardrails': [as_output_guardrail(policy)]}
    history = [{'role': role, 'content': role} for role in ('user', 'assistant')] + [
        {'role': 'user', 'content': 'New.'}
    ]
    provider.play(['Hello.'])
    await plain.run(plain.agent(**native), history, runner=Runner, context='deps')
    assert seen == [('deps', 'deps', 'New.'), ('deps', 'deps', 'Hello.')]


@pytest.mark.parametrize('convert', [as_input_guardrail, as_output_guardrail])
@pytest.mark.parametrize('policy', [Policy(ToolGuardrail(Spy())), Policy(Pseudonymize(), *REDACTING.guardrails)])
def test_a_tripwire_that_could_not_do_its_job_is_refused(convert, policy):
    with pytest.raises(PolicyError):
        convert(policy)
