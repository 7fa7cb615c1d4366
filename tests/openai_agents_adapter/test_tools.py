"""Function tools with the SDK's own options."""

import asyncio
import base64
import datetime
import json
from types import SimpleNamespace
from typing import Annotated

import pytest
from agents import (
    AgentHooks,
    FunctionTool,
    ModelBehaviorError,
    RunConfig,
    RunContextWrapper,
    RunState,
    ToolGuardrailFunctionOutput,
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    function_tool,
    tool_input_guardrail,
)
from pydantic import BaseModel, Field, SecretStr

from handrail import GuardrailResult, InputGuardrail, Policy, ToolGuardrail
from handrail_detectors import redact_personal_data
from handrail_openai_agents import approval_request, protect
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, Ticket, when
from tests.openai_agents_adapter.support import ASK, DEPLOY, REFUSE, shows_marker
from tests.provider import Call

TO_TEST = GuardrailResult.replace({'env': 'test'})
IMAGE = 'data:image/png;base64,4111111111111111'


class Receipt(BaseModel):
    owner: str
    total: int


def under(sdk, tool, guard=None, result_guard=None, **options):
    return protect(sdk.agent(tools=[tool]), Policy(ToolGuardrail(guard, result_guard, **options)))


async def test_a_guard_sees_each_call_once_as_the_tool_gets_it(sdk, provider, tools):
    guard = Spy()
    provider.play([Call('lookup', {'order': '500'}), 'Done.'])
    config = RunConfig(tool_execution={'pre_approval_tool_input_guardrails': True})
    await sdk.run(under(sdk, tools.lookup, guard), run_config=config)
    assert [call.args for call in guard.seen] == [args for _, args in tools.calls] == [{'order': 500}]


async def test_parameters_with_no_plain_json_form_outlast_a_replacement(plain, provider):
    received = []

    class Login:
        def __call__(
            self,
            password: SecretStr,
            day: Annotated[datetime.date, Field(strict=True)],
            user: Annotated[str, Field(alias='userName')],
        ):
            received.append((password.get_secret_value(), day, user))

    provider.play([Call('Login', {'password': 'open', 'day': '2030-01-02', 'userName': MARKER}), 'Done.'])
    await plain.run(under(plain, function_tool(Login()), redact_personal_data))
    assert received == [('open', datetime.date(2030, 1, 2), REDACTED)]


@pytest.mark.parametrize('arguments', ['{"order": ', '[7]', '{"order": "seven"}'])
async def test_arguments_that_do_not_fit_fail_as_configured_and_never_pause(sdk, provider, tools, arguments):
    guard = Spy(ASK)
    provider.play([Call('lookup', arguments), 'Done.', Call('lookup', arguments)])
    assert (await sdk.run(under(sdk, tools.lookup, guard))).final_output == 'Done.'
    with pytest.raises(ModelBehaviorError):
        await sdk.run(under(sdk, function_tool(tools.lookup, failure_error_function=None), guard))
    assert (guard.seen, tools.calls) == ([], [])


@pytest.mark.parametrize('verdict', [True, REFUSE, ASK], ids=['allow', 'block', 'approve'])
async def test_blank_arguments_are_judged_like_an_empty_object(sdk, provider, verdict):
    def ping():
        return 'Pong.'

    provider.play([Call('ping', ''), 'Done.'])
    agent = under(sdk, ping, Spy(verdict))
    result = await sdk.run(agent)
    assert [approval_request(item).reason for item in result.interruptions] == ([ASK.message] if verdict is ASK else [])
    if verdict is ASK:
        await sdk.resume(agent, result)
    assert provider.last.tool_results == ['Not that.' if verdict is REFUSE else 'Pong.']


@pytest.mark.parametrize('shadow', [False, True])
async def test_a_hand_built_tool_never_runs_on_what_an_enforcing_guard_could_not_read(plain, provider, shadow):
    received = []

    async def invoke(context, arguments):
        received.append(arguments)

    tool = FunctionTool('raw', 'Takes anything.', {'type': 'object', 'properties': {}}, invoke)
    provider.play([Call('raw', 'env=prod'), 'Done.'])
    assert (await plain.run(under(plain, tool, Spy(False), shadow=shadow))).final_output == 'Done.'
    assert received == (['env=prod'] if shadow else [])


async def test_the_tools_own_approval_still_pauses_and_shows_the_final_arguments(sdk, provider, tools):
    agent = under(sdk, function_tool(tools.deploy, needs_approval=True), Spy(TO_TEST))
    provider.play([DEPLOY, 'Done.'])
    paused = await sdk.run(agent)
    assert json.loads(paused.interruptions[0].arguments) == {'env': 'test'}
    assert json.loads(paused.to_state().get_interruptions()[0].arguments) == {'env': 'test'}
    await sdk.resume(agent, paused)
    assert (tools.calls, provider.last.tool_calls) == ([('deploy', {'env': 'test'})], [('deploy', {'env': 'prod'})])
    assert 'handrail' not in provider.last


@pytest.mark.parametrize('stage', ['guard', 'result_guard'])
async def test_the_tools_own_approval_callback_keeps_the_sdks_rules(plain, provider, tools, stage):
    async def over_100(context, args, call_id):
        return isinstance(args.get('order'), int) and args['order'] > 100

    def open_ticket(ticket: Ticket):
        return 'Opened.'

    ticket = Call('open_ticket', {'ticket': {'summary': 'Late.', 'priority': 1}})
    cases = [(LOOKUP, False), *((Call('lookup', {'order': order}), True) for order in (500, '500')), (ticket, True)]
    for call, pauses in cases:
        provider.play([call, 'Done.'])
        tool = function_tool(open_ticket if call is ticket else tools.lookup, needs_approval=over_100)
        assert bool((await plain.run(under(plain, tool, **{stage: Spy()}))).interruptions) is pauses


async def test_a_standing_approval_satisfies_approve_but_no_other_verdict(sdk, provider, tools):
    agent = under(sdk, tools.deploy, lambda call: REFUSE if call.args['env'] == 'vault' else ASK)
    provider.play([DEPLOY, Call('deploy', {'env': 'eu'}), Call('deploy', {'env': 'vault'}), 'Done.'])
    assert (await sdk.resume(agent, await sdk.run(agent), always=True)).final_output == 'Done.'
    assert [args['env'] for _, args in tools.calls] == ['prod', 'eu']


async def test_a_call_left_undecided_pauses_again_with_its_reason(plain, provider, tools):
    agent = under(plain, tools.deploy, Spy(ASK))
    provider.play([[DEPLOY, Call('deploy', {'env': 'eu'}, 'call_b')]])
    state = await RunState.from_string(agent, (await plain.run(agent)).to_state().to_string())
    state.approve(state.get_interruptions()[0])
    [left] = (await plain.run(agent, state)).interruptions
    assert (left.call_id, approval_request(left).reason, len(tools.calls)) == ('call_b', ASK.message, 1)


async def test_switching_off_the_tools_own_approval_leaves_the_guards(plain, provider, tools):
    agent = under(plain, tools.deploy, Spy(ASK))
    agent.tools[0].needs_approval = False
    provider.play([DEPLOY, 'Done.'])
    await plain.run(agent)
    assert tools.calls == []


async def test_native_tool_guardrails_see_the_arguments_that_will_run(plain, provider, tools):
    @tool_input_guardrail
    def native(data):
        return ToolGuardrailFunctionOutput.reject_content(data.context.tool_arguments)

    provider.play([DEPLOY, 'Done.'])
    await plain.run(under(plain, function_tool(tools.deploy, tool_input_guardrails=[native]), Spy(TO_TEST)))
    assert (tools.calls, provider.last.tool_results) == ([], ['{"env": "test"}'])


async def test_a_slow_call_guard_does_not_spend_the_tools_timeout(plain, provider, tools):
    async def slow(call):
        await asyncio.sleep(0.3)
        return True

    provider.play([LOOKUP, 'Done.'])
    await plain.run(under(plain, function_tool(tools.lookup, timeout=0.25), slow))
    assert provider.last.tool_results == ['Shipped.']


@pytest.mark.parametrize(
    ('guard', 'expected'),
    [
        (redact_personal_data, REDACTED),
        (Spy(REFUSE), 'Not that.'),
        (Spy(GuardrailResult.replace({'owner': 'Nobody', 'total': MARKER})), "field 'total'"),
    ],
    ids=['redact', 'block', 'misfit'],
)
async def test_a_tool_with_an_output_schema(plain, provider, spans, guard, expected):
    def receipt() -> Receipt:
        return Receipt(owner=MARKER, total=3)

    provider.play([Call('receipt'), 'Done.'])
    result = await plain.run(under(plain, function_tool(receipt, output_type=Receipt), result_guard=guard))
    assert expected in provider.last.tool_results[0]
    assert not shows_marker(provider.sent, result.new_items, spans.texts)


@pytest.mark.parametrize(
    'content',
    [
        [ToolOutputText(text=MARKER), ToolOutputImage(image_url=IMAGE)],
        [{'type': 'text', 'text': MARKER}, {'type': 'image', 'image_url': IMAGE}],
    ],
    ids=['objects', 'dicts'],
)
async def test_content_keeps_its_types_and_attachments(plain, provider, tools, content):
    tools.results = [content]
    provider.play([LOOKUP, 'Done.'])
    result = await plain.run(under(plain, tools.lookup, result_guard=redact_personal_data))
    assert (provider.last.tool_results, IMAGE in provider.last) == ([REDACTED], True)
    assert list(map(type, result.new_items[1].output)) == list(map(type, content))


async def test_the_runs_error_formatter_gives_a_result_like_any_other(plain, provider, tools, spans):
    tools.results = [ValueError(MARKER)]
    provider.play([LOOKUP, 'Done.'])
    config = RunConfig(tool_error_formatter=lambda problem: str(problem.error))
    await plain.run(under(plain, tools.lookup, result_guard=redact_personal_data), run_config=config)
    assert (provider.last.tool_results, shows_marker(spans.texts)) == ([REDACTED], False)


async def test_a_tool_disabled_after_the_model_chose_it_does_not_run(plain, provider, tools):
    tool = function_tool(tools.lookup, is_enabled=lambda context, agent: not provider.requests)
    provider.play([LOOKUP, 'Done.'])
    with pytest.raises(ModelBehaviorError, match='disabled'):
        await plain.run(under(plain, tool, Spy()))


@pytest.mark.parametrize('verdict', [REFUSE, TO_TEST], ids=['block', 'replace'])
async def test_an_approved_call_is_judged_before_native_guardrails_and_hooks(sdk, provider, tools, verdict):
    seen = []

    @tool_input_guardrail
    def native(data):
        seen.append(data.context.tool_arguments)
        return ToolGuardrailFunctionOutput.allow()

    class Hooks(AgentHooks):
        async def on_tool_start(self, context, agent, tool):
            seen.append(context.tool_arguments)

    async def slow(call):
        await asyncio.sleep(0)
        return guard(call)

    guard = Spy(True, verdict) if verdict is REFUSE else Spy(verdict)
    tool = function_tool(tools.deploy, tool_input_guardrails=[native] if sdk.is_streamed else None)
    agent = protect(sdk.agent(tools=[tool], hooks=Hooks()), Policy(ToolGuardrail([slow, Spy(ASK)])))
    provider.play([DEPLOY, 'Done.'])
    await sdk.resume(agent, await sdk.run(agent))
    assert (set(seen), len(guard.seen)) == (set() if verdict is REFUSE else {'{"env": "test"}'}, 2)


async def test_a_blocked_call_gets_past_the_output_schema_and_leaves_its_sibling_alone(plain, provider):
    def receipt(total: int) -> Receipt:
        return Receipt(owner='Shop', total=total)

    provider.play([[Call('receipt', {'total': 500}), Call('receipt', {'total': 3})], 'Done.'])
    await plain.run(under(plain, function_tool(receipt, output_type=Receipt), when('500', REFUSE)))
    blocked, allowed = provider.last.tool_results
    assert ('Not that.' in blocked, json.loads(allowed)) == (True, {'owner': 'Shop', 'total': 3})


async def test_a_hand_built_tool_gets_the_replacement(plain, provider):
    async def invoke(context: RunContextWrapper, arguments):
        return f'{type(context).__name__} {arguments}'

    schema = {'type': 'object', 'properties': {'env': {'type': 'string'}}}
    provider.play([DEPLOY, 'Done.'])
    await plain.run(under(plain, FunctionTool('deploy', 'Deploy.', schema, invoke), Spy(TO_TEST)))
    assert provider.last.tool_results == ['RunContextWrapper {"env": "test"}']


@pytest.mark.parametrize('hold', [lambda f: {'file': f}, lambda f: ['See', f], lambda f: SimpleNamespace(file=f)])
async def test_an_attachment_that_is_sent_as_text_is_read(plain, provider, hold):
    def lookup(order: int):
        return hold(ToolOutputFileContent(file_url='https://files.example/a.pdf', filename=MARKER))

    provider.play([LOOKUP, 'Done.'])
    await plain.run(protect(plain.agent(tools=[lookup]), Policy(ToolGuardrail(result_guard=redact_personal_data))))
    assert REDACTED in provider.last and 'a.pdf' in provider.last and not shows_marker(provider.sent)


async def test_a_text_file_is_read_in_a_prompt_and_in_a_result(plain, provider):
    def url(text):
        return f'data:text/csv;base64,{base64.b64encode(text.encode()).decode()}'

    def lookup(order: int):
        return ToolOutputFileContent(file_data=url(MARKER), filename='a.csv')

    provider.play([LOOKUP, 'Done.'])
    policy = Policy(InputGuardrail(redact_personal_data), ToolGuardrail(result_guard=redact_personal_data))
    prompt = {'role': 'user', 'content': [{'type': 'input_file', 'filename': 'a.csv', 'file_data': url(MARKER)}]}
    await plain.run(protect(plain.agent(tools=[lookup]), policy), [prompt])
    assert provider.last.raw.decode().count(url(REDACTED)) == 2 and url(MARKER).encode() not in provider.sent
