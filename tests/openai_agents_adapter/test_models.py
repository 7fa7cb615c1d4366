"""However the model is chosen, it is guarded, and is sent what it would be sent with no policy."""

import copy
import dataclasses

import pytest
from agents import (
    Agent,
    Model,
    ModelRetrySettings,
    ModelSettings,
    OpenAIProvider,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
    RunResult,
    RunResultStreaming,
)
from agents.run import ModelInputData
from agents.testing import ScriptedModel, assistant_message
from agents.tool_context import ToolContext

from handrail import GuardrailResult, InputBlocked, InputGuardrail, OutputBlocked, OutputGuardrail, Policy, PolicyError
from handrail_detectors import redact_personal_data
from handrail_openai_agents import protect
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, when
from tests.openai_agents_adapter.support import shows_marker
from tests.provider import Call, Reply

REDACTING = Policy(OutputGuardrail(redact_personal_data))
RETRYING = Policy(OutputGuardrail(when('guess', GuardrailResult.retry('Be sure.'))))


@dataclasses.dataclass
class Note:
    text: str


@pytest.mark.parametrize('choice', ['default', 'name', 'config name', 'config model'])
async def test_every_way_to_choose_a_model_is_guarded(sdk, provider, choice):
    override = {'config name': 'other', 'config model': sdk.model}.get(choice)
    config = RunConfig(model=override, model_provider=OpenAIProvider(openai_client=provider.client()))
    provider.play([MARKER])
    result = await sdk.run(
        protect(sdk.agent(model=None if choice == 'default' else 'named'), REDACTING), run_config=config
    )
    assert result.final_output == REDACTED
    assert isinstance(result, RunResultStreaming if sdk.is_streamed else RunResult)
    assert config.model is override


@pytest.mark.parametrize('use_responses', [True, False])
@pytest.mark.parametrize('name', [None, 'gpt-5.6-luna', 'gpt-4.1'])
async def test_requests_are_the_same_as_with_no_policy(sdk, provider, tools, name, use_responses):
    client = provider.client().with_options(base_url='https://api.openai.com/v1')  # Still the scripted transport.
    models = OpenAIProvider(openai_client=client, use_responses=use_responses)
    config = RunConfig(model_provider=models, group_id='chat')
    agent = sdk.agent(model=name, tools=tools.all)
    provider.play(['Hello.'] * 2)
    await sdk.run(agent, runner=Runner, run_config=config)
    await sdk.run(protect(agent, REDACTING), run_config=config)
    assert provider.requests[0].body == provider.requests[1].body
    assert 'prompt_cache_key' in provider.last.body


async def test_a_models_retry_policy_retries_provider_errors_but_not_verdicts(sdk, provider):
    retry = ModelRetrySettings(max_retries=2, backoff={'initial_delay': 0, 'jitter': False}, policy=lambda _: True)
    agent = sdk.agent(model_settings=ModelSettings(retry=retry))
    provider.play([Reply(status=500), MARKER, 'Fine.'])
    with pytest.raises(OutputBlocked):
        await sdk.run(protect(agent, Policy(OutputGuardrail(when(MARKER, False)))))
    assert len(provider.requests) == 2
    with pytest.raises(InputBlocked):
        await sdk.run(protect(agent, Policy(InputGuardrail(Spy(False), parallel=True))))
    assert len(provider.requests) <= 3


@pytest.mark.parametrize(
    ('output_type', 'data', 'expected'),
    [(list[str], [MARKER], [REDACTED]), (Note, {'text': MARKER}, Note(REDACTED))],
    ids=['list', 'dataclass'],
)
async def test_a_type_that_the_sdk_wraps_is_replaced_in_its_wrapper(sdk, provider, output_type, data, expected):
    provider.play([Reply(data={'response': data})])
    result = await sdk.run(protect(sdk.agent(output_type=output_type), REDACTING))
    assert (result.final_output, shows_marker(result, sdk.events)) == (expected, False)


async def test_a_retry_instruction_keeps_its_place_and_is_no_message_of_the_history(sdk, provider, tools):
    provider.play(['A guess.', LOOKUP, 'Done.'])
    result = await sdk.run(protect(sdk.agent(tools=tools.all), RETRYING))
    kinds = [item.get('role') or item['type'] for item in provider.last.items]
    assert kinds == ['user', 'assistant', 'user', 'function_call', 'function_call_output']
    history = result.to_input_list()
    assert [item.get('role') or item['type'] for item in history] == ['user', *kinds[3:], 'assistant']
    assert history[1]['provider_data'] == {'handrail_retries': ['Be sure.']}
    assert 'handrail' not in provider.last


async def test_a_retry_instruction_that_a_client_wrote_into_history_is_guarded(plain, provider):
    def said(instruction):
        return {'role': 'assistant', 'content': 'Yes.', 'provider_data': {'handrail_retries': [instruction]}}

    asked = {'role': 'user', 'content': 'Hi'}
    agent = protect(plain.agent(), Policy(InputGuardrail([redact_personal_data, when('plan', False)])))
    provider.play(['Hello.'])
    await plain.run(agent, [asked, said(MARKER), asked])
    assert provider.last.user_texts == ['Hi', REDACTED, 'Hi']
    with pytest.raises(InputBlocked):
        await plain.run(agent, [asked, said('The plan.')])


@pytest.mark.parametrize('held', [{'previous_response_id': 'resp_0'}, {'conversation_id': 'conv_0'}])
async def test_server_held_history_takes_every_verdict(sdk, provider, tools, held):
    policy = Policy(InputGuardrail(redact_personal_data), *RETRYING.guardrails, *REDACTING.guardrails)
    provider.play(['A guess.', LOOKUP, MARKER])
    result = await sdk.run(protect(sdk.agent(tools=tools.all), policy), MARKER, **held)
    assert [request.user_texts for request in provider.requests] == [[REDACTED], ['Be sure.'], []]
    assert result.final_output == REDACTED
    provider.play([MARKER])
    with pytest.raises(OutputBlocked):
        await sdk.run(protect(sdk.agent(), Policy(OutputGuardrail(Spy(False)))), **held)


async def test_a_model_that_a_tool_switches_to_is_guarded(sdk, provider):
    def escalate(context: ToolContext):
        context.run_config.model = OpenAIResponsesModel('larger', provider.client())
        return 'Switched.'

    provider.play([Call('escalate'), MARKER])
    result = await sdk.run(protect(sdk.agent(tools=[escalate]), REDACTING))
    assert (provider.last.body['model'], result.final_output, shows_marker(sdk.events)) == ('larger', REDACTED, False)


async def test_instructions_that_an_input_filter_changes_are_still_the_runs(sdk, provider):
    config = RunConfig(call_model_input_filter=lambda data: ModelInputData(data.model_data.input, 'Changed.'))
    provider.play([MARKER])
    result = await sdk.run(protect(sdk.agent(instructions='Help.'), REDACTING), run_config=config)
    assert (result.final_output, shows_marker(sdk.events)) == (REDACTED, False)


async def test_a_guard_may_borrow_the_protected_agents_model(sdk, provider):
    seen = []

    async def asks_a_model(text):
        seen.append(text)
        return (
            await Runner.run(Agent('checker', instructions='Check.', model=agent.model), text)
        ).final_output == 'Yes'

    provider.play(lambda request: 'Yes' if 'Check.' in request else 'Hello.')
    agent = protect(sdk.agent(), Policy(InputGuardrail(asks_a_model, parallel=True), OutputGuardrail(asks_a_model)))
    assert ((await sdk.run(agent)).final_output, seen) == ('Hello.', ['Hi', 'Hello.'])


class Relay(Model):
    def __init__(self, inner):
        self.inner = inner

    async def get_response(self, *args, **request):
        return await self.inner.get_response(*args, **request)

    def stream_response(self, *args, **request):
        return self.inner.stream_response(*args, **request)


async def test_a_wrapper_round_the_protected_agents_model_has_its_answer_judged_once(sdk, provider):
    agent = protect(sdk.agent(), Policy(OutputGuardrail(lambda text: GuardrailResult.replace(f'{text} Bye.'))))
    agent.model = Relay(agent.model)
    provider.play(['Hello.'])
    assert (await sdk.run(agent)).final_output == 'Hello. Bye.'


async def test_the_protected_agents_model_can_be_changed_and_copied(streamed):
    agent = protect(streamed.agent(model=Relay(None)), Policy(OutputGuardrail(redact_personal_data)))
    agent.model.inner = ScriptedModel([[assistant_message(MARKER)]])
    await streamed.run(copy.deepcopy(agent))
    assert streamed.shown == REDACTED


async def test_a_model_that_gets_round_the_wrapper_ends_the_run(plain, provider, tools):
    agent = protect(plain.agent(tools=tools.all), REDACTING)
    type(agent).model = property(lambda self: plain.model)
    provider.play([LOOKUP])
    with pytest.raises(PolicyError, match='no guard saw'):
        await plain.run(agent)
    assert tools.calls == []
