"""Under a policy that allows everything, the SDK's own features work as they do with none."""

import copy

import pytest
from agents import (
    AgentHooks,
    MaxTurnsExceeded,
    OpenAIResponsesCompactionSession,
    RunConfig,
    Runner,
    SessionSettings,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrailTripwireTriggered,
    ToolsToFinalOutputResult,
    UserError,
    custom_span,
    function_tool,
    tool_input_guardrail,
    trace,
)
from agents.testing import ScriptedModel, function_call

from handrail_openai_agents import protect
from tests.conformance.allow_all import ALLOW_ALL
from tests.conformance.support import LOOKUP
from tests.openai_agents_adapter.support import DEPLOY
from tests.provider import Reply


async def test_every_callback_gets_the_applications_own_tool(sdk, tools):
    seen = []

    class Hooks(AgentHooks):
        async def on_tool_start(self, context, agent, tool):
            seen.append(tool)

        async def on_tool_end(self, context, agent, tool, result):
            seen.append(tool)

    def ending(context, results):
        seen.append(results[0].tool)
        return ToolsToFinalOutputResult(True, results[0].output)

    tool = function_tool(tools.lookup, custom_data_extractor=lambda data: seen.append(data.tool))
    model = ScriptedModel([[function_call('lookup', {'order': 7}, call_id='c')]])
    await sdk.run(protect(sdk.agent(model=model, tools=[tool], hooks=Hooks(), tool_use_behavior=ending), ALLOW_ALL))
    assert [each is tool for each in (*model.calls[0].tools, *seen)] == [True] * 5


def test_a_protected_agent_has_the_fields_that_it_was_given(plain, tools):
    agent = plain.agent(tools=tools.all, hooks=AgentHooks(), tool_use_behavior='stop_on_first_tool')
    guarded = protect(agent, ALLOW_ALL)
    for name in ('model', 'hooks', 'tool_use_behavior'):
        assert getattr(guarded, name) is getattr(agent, name)
    assert guarded.tools == agent.tools


@pytest.mark.parametrize('ending', ['answer', 'max turns', 'tripwire'])
async def test_records_name_the_applications_own_tool_guardrail_and_no_other(sdk, provider, tools, ending):
    @tool_input_guardrail
    def native(data):
        return (
            ToolGuardrailFunctionOutput.raise_exception()
            if ending == 'tripwire'
            else ToolGuardrailFunctionOutput.allow()
        )

    agent = protect(sdk.agent(tools=[function_tool(tools.lookup, tool_input_guardrails=[native])]), ALLOW_ALL)
    provider.play([LOOKUP, 'Done.'])
    try:
        [record] = (await sdk.run(agent, max_turns=1 if ending == 'max turns' else 2)).tool_input_guardrail_results
    except MaxTurnsExceeded as error:
        [record] = error.run_data.tool_input_guardrail_results
    except ToolInputGuardrailTripwireTriggered as error:
        record = error
    assert record.guardrail is native


async def test_a_record_of_a_tool_guardrail_can_be_copied_during_the_run(streamed, provider, tools):
    native = tool_input_guardrail(lambda data: ToolGuardrailFunctionOutput.allow())
    agent = protect(streamed.agent(tools=[function_tool(tools.lookup, tool_input_guardrails=[native])]), ALLOW_ALL)
    copies = []

    async def copy_records():
        copies.extend(copy.deepcopy(streamed.result.tool_input_guardrail_results))

    provider.play([LOOKUP, Reply('Done.', pause=copy_records)])
    await streamed.run(agent)
    assert [record.guardrail for record in copies] == [native]


async def test_a_change_to_a_tool_after_protect_counts(plain, provider, tools):
    agent = protect(plain.agent(tools=[tool := function_tool(tools.deploy)]), ALLOW_ALL)
    provider.play([DEPLOY] * 2)
    tool.needs_approval = True
    assert len((await plain.run(agent)).interruptions) == 1
    tool.needs_approval = 'always'
    with pytest.raises(UserError, match='needs_approval'):
        await plain.run(agent)


async def test_a_session_behind_a_wrapper_keeps_its_window(sdk, provider):
    async def items_sent(prepare, **options):
        store = SQLiteSession('chat', session_settings=SessionSettings(limit=2))
        call = {'type': 'function_call', 'call_id': 'c', 'name': 'lookup', 'arguments': '{}'}
        result = {'type': 'function_call_output', 'call_id': 'c', 'output': 'Shipped.'}
        await store.add_items([call, result, {'role': 'assistant', 'content': 'It has shipped.'}])
        provider.play(['Hello.'])
        session = OpenAIResponsesCompactionSession('chat', store, client=provider.client())
        await sdk.run(prepare(sdk.agent()), session=session, **options)
        return provider.last.items

    assert await items_sent(lambda agent: protect(agent, ALLOW_ALL)) == await items_sent(lambda a: a, runner=Runner)


async def test_an_untraced_run_adds_no_span_while_its_input_is_judged(sdk, provider, spans):
    class Traced(SQLiteSession):
        async def get_items(self, limit=None):
            with custom_span('read'):
                return await super().get_items(limit)

    provider.play(['Hello.'])
    with trace('caller'):
        await sdk.run(
            protect(sdk.agent(), ALLOW_ALL), session=Traced('chat'), run_config=RunConfig(tracing_disabled=True)
        )
    assert spans.texts == []
