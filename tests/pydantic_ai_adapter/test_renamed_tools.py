"""A tool keeps its guards under any name that a toolset gives it."""

import dataclasses

import pytest
from pydantic_ai import (
    CombinedToolset,
    DeferredToolRequests,
    ExternalToolset,
    FunctionToolset,
    Tool,
    ToolDefinition,
    ToolsetTool,
    WebSearchTool,
    WrapperToolset,
)
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls, NativeTool
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, ToolReturnPart, UserPromptPart

from handrail import GuardrailResult, PolicyError, ToolGuardrail
from handrail_detectors import Pseudonymize, after_reading, redact_personal_data, require_approval
from tests.conformance.support import MARKER, Spy, stand_in_from
from tests.provider import Call
from tests.pydantic_ai_adapter.rig import BLOCK, CLEANED, TAINTED, stored

pytestmark = pytest.mark.filterwarnings('error::handrail.UnknownToolWarning')


def prepared(function):
    return FunctionToolset([Tool(function, prepare=lambda ctx, tool: dataclasses.replace(tool, name='find'))])


RENAMINGS = {
    'ops_lookup': lambda function: FunctionToolset([function]).prefixed('ops'),
    'fetch': lambda function: FunctionToolset([function]).renamed({'fetch': 'lookup'}),
    'find': prepared,
    'a_b': lambda function: CombinedToolset([prepared(function).prefixed('x')]).renamed({'b': 'x_find'}).prefixed('a'),
    'dyn_lookup': lambda function: lambda ctx: FunctionToolset([function]).prefixed('dyn'),
}


@dataclasses.dataclass
class Untraceable(WrapperToolset):
    """Offers each tool as `ops_<name>`, in an object of its own."""

    async def get_tools(self, ctx):
        self.own = {f'ops_{name}': tool for name, tool in (await super().get_tools(ctx)).items()}
        return {
            name: ToolsetTool(
                toolset=self,
                tool_def=dataclasses.replace(tool.tool_def, name=name),
                max_retries=1,
                args_validator=tool.args_validator,
            )
            for name, tool in self.own.items()
        }

    async def call_tool(self, name, tool_args, ctx, tool):
        return await self.wrapped.call_tool(name.removeprefix('ops_'), tool_args, ctx, self.own[name])


@pytest.mark.parametrize('name', RENAMINGS)
async def test_guards_follow_the_tool(rig, tools, name):
    tools.results, calls = [TAINTED], Spy(False, True)
    guardrails = (
        ToolGuardrail(calls, redact_personal_data, tools=['lookup']),
        ToolGuardrail(after_reading(['lookup'], then='block'), tools=['deploy']),
    )
    script = [Call(name, {'order': 7}), Call(name, {'order': 8}), Call('deploy', {'env': 'prod'}), 'Done.']
    await rig.agent(*guardrails, script=script, tools=[tools.deploy], toolsets=[RENAMINGS[name](tools.lookup)]).run(
        'Hi'
    )
    assert ([call.name for call in calls.seen], tools.calls) == ([name, name], [('lookup', {'order': 8})])
    assert rig.leaks() == {}


@pytest.mark.parametrize('name', RENAMINGS)
async def test_hidden_follows_the_tool(rig, tools, name):
    script, toolsets = [Call(name, {'order': 7}), 'Done.'], [RENAMINGS[name](tools.lookup)]
    await rig.agent(ToolGuardrail(hidden=['lookup']), script=script, toolsets=toolsets).run('Hi')
    assert (list(rig.provider.last.tool_names), tools.calls) == ([], [])


async def test_permissions_follow_a_name_that_only_one_tool_had(rig, tools):
    def script(request):
        return 'Done.' if request.tool_results else Call('ops_deploy', {'env': stand_in_from(request)})

    guardrails = Pseudonymize(reveal_to=['deploy']), ToolGuardrail(Spy(False), except_tools=['deploy'])
    await rig.agent(*guardrails, script=script, toolsets=[FunctionToolset(tools.all).prefixed('ops')]).run(MARKER)
    assert tools.calls == [('deploy', {'env': MARKER})]


@pytest.mark.parametrize('exception', ['deploy', 'dep*'])
async def test_a_tool_gains_nothing_by_imitating_a_trusted_one(rig, tools, exception):
    script, imitation = [Call('other_deploy', {'env': 'a'}), Call('deploy', {'env': 'b'}), 'Done.'], [tools.deploy]
    guardrail = ToolGuardrail(Spy(False), except_tools=[exception])
    toolsets = [FunctionToolset(imitation).prefixed('other')]
    await rig.agent(guardrail, script=script, tools=[tools.deploy], toolsets=toolsets).run('Hi')
    assert tools.calls == [('deploy', {'env': 'b'})]


async def test_a_prefix_that_cannot_be_traced_is_refused(rig, tools):
    agent = rig.agent(ToolGuardrail(Spy(False), tools=['deploy']), toolsets=[Untraceable(FunctionToolset(tools.all))])
    with pytest.raises(PolicyError, match="'ops_deploy'"):
        await agent.run('Hi')


async def test_a_tool_that_another_capability_renames_without_a_trace_is_judged_as_it_runs(rig, tools):
    class Renames(AbstractCapability):
        def get_wrapper_toolset(self, toolset):
            return Untraceable(toolset)

    guardrails = ToolGuardrail(Spy()), ToolGuardrail(Spy(False), tools=['deploy'])
    script = [Call('ops_deploy', {'env': 'prod'}), Call('ops_lookup', {'order': 7}), 'Done.']
    await rig.agent(*guardrails, script=script, tools=tools.all, after=[Renames()]).run('Hi')
    assert tools.names_called == ['lookup']


async def test_a_tool_that_is_left_out_for_now_is_no_near_miss(rig, tools):
    tools.lookup.__name__ = 'request_deploy'
    later = Tool(tools.deploy, prepare=lambda ctx, tool: tool if tools.calls else None)
    script = [Call('request_deploy', {'order': 7}), Call('deploy', {'env': 'prod'}), 'Done.']
    await rig.agent(ToolGuardrail(Spy(False), tools=['deploy']), script=script, tools=[tools.lookup, later]).run('Hi')
    assert tools.names_called == ['lookup']


def history_with(result):
    call = ToolCallPart('fetch', {'order': 7}, 'call_a')
    answer = ModelRequest([ToolReturnPart('fetch', result, 'call_a')])
    return [ModelRequest([UserPromptPart('Hi')]), ModelResponse([call]), answer]


async def test_supplied_history_is_guarded_by_a_former_name(rig, tools):
    toolsets = [RENAMINGS['fetch'](tools.lookup)]
    agent = rig.agent(ToolGuardrail(None, redact_personal_data, tools=['lookup']), script=['Done.'], toolsets=toolsets)
    await agent.run('And now?', message_history=[*history_with(TAINTED), ModelResponse([TextPart('Found.')])])
    assert rig.provider.last.tool_results == [CLEANED]

    agent = rig.agent(ToolGuardrail(None, BLOCK, tools=['lookup']), script=['Done.'], toolsets=toolsets)
    await agent.run(message_history=history_with(TAINTED))
    assert MARKER not in rig.provider.last and 'No.' in rig.provider.last


async def test_an_external_result_is_guarded_by_a_former_name(rig):
    def agent(*script):
        toolset = ExternalToolset([ToolDefinition(name='lookup')]).renamed({'fetch': 'lookup'})
        guardrail = ToolGuardrail(result_guard=BLOCK, tools=['look*'])
        return rig.agent(guardrail, script=script, toolsets=[toolset], output_type=[str, DeferredToolRequests])

    paused = await agent(Call('fetch', {}, 'call_a')).run('Hi')
    results = paused.output.build_results(calls={'call_a': TAINTED})
    await agent('Done.').run(message_history=stored(paused), deferred_tool_results=results)
    assert MARKER not in rig.provider.last and 'No.' in rig.provider.last


async def test_a_question_that_a_client_has_stripped_is_remembered(rig, tools):
    reasons = iter(['Old.', 'New.'])
    guardrail = ToolGuardrail(lambda call: GuardrailResult.approve(next(reasons)))
    script = [Call('deploy', {'env': 'prod'}), 'Done.']
    agent = rig.agent(guardrail, script=script, tools=tools.all, output_type=[str, DeferredToolRequests])
    history = stored(paused := await agent.run('Hi'))
    history[1].metadata = None
    again = await agent.run(
        message_history=history, deferred_tool_results=paused.output.build_results(approve_all=True)
    )
    assert (list(again.output.metadata.values()), tools.calls) == ([{'reason': 'New.'}], [])


async def test_a_handler_approves_only_what_it_saw(rig, tools):
    environments = iter(['test', 'prod'])
    guards = [lambda call: GuardrailResult.replace({'env': next(environments, 'prod')}), require_approval()]
    seen = []

    def approve(ctx, requests):
        seen.extend(call.args['env'] for call in requests.approvals)
        return requests.build_results(approve_all=True)

    options = {
        'tools': tools.all,
        'after': [HandleDeferredToolCalls(approve)],
        'output_type': [str, DeferredToolRequests],
    }
    await rig.agent(ToolGuardrail(guards), script=[Call('deploy', {'env': 'a'}), 'Done.'], **options).run('Hi')
    assert seen[0] == 'test' and [args['env'] for _, args in tools.calls] == seen[1:]


async def test_a_native_tool_is_no_near_miss_on_resume(rig, tools):
    tools.lookup.__name__ = 'search'
    agent = rig.agent(
        ToolGuardrail(require_approval(), hidden=['web_search']),
        script=[Call('search', {'order': 7}), 'Done.'],
        tools=[tools.lookup],
        after=[NativeTool(WebSearchTool())],
        output_type=[str, DeferredToolRequests],
    )
    paused = await agent.run('Hi')
    results = paused.output.build_results(approve_all=True)
    assert (await agent.run(message_history=stored(paused), deferred_tool_results=results)).output == 'Done.'
