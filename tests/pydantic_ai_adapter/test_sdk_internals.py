"""What the adapter takes from outside the SDK's public API. A failure here names what an SDK release has moved."""

import ast
import dataclasses
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from anthropic.types.beta import BetaMessage
from pydantic_ai import Agent, FunctionToolset, ModelRequest, RunContext, RunUsage, Tool, UserPromptNode
from pydantic_ai.capabilities import Hooks

from handrail import InputGuardrail, PolicyError
from handrail_detectors import redact_personal_data
from handrail_pydantic_ai import sdk_internals
from tests.conformance.support import Ticket
from tests.provider import Reply
from tests.pydantic_ai_adapter.rig import CLEANED, TAINTED

PACKAGE = Path(sdk_internals.__file__).parent


@pytest.mark.parametrize(
    'path', sorted(set(PACKAGE.glob('*.py')) - {PACKAGE / 'sdk_internals.py'}), ids=lambda path: path.name
)
def test_no_other_file_reaches_into_the_sdk(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding='utf-8'))))
    used = [f'.{node.attr}' for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) != 'self']
    imported = [
        f'{node.module}.{alias.name}' for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names
    ]
    assert [name for name in [*used, *imported] if re.search(r'\._(?!_|replace)', name)] == []


async def test_the_name_and_the_status_of_an_output_tool(rig):
    ticket = {name: 'x' if field.annotation is str else 1 for name, field in Ticket.model_fields.items()}
    result = await rig.agent(script=[Reply(data=ticket)], output_type=Ticket).run('Hi')
    [status] = result.all_messages()[-1].parts
    assert sdk_internals.has_output_tool_name(status.tool_name)
    assert sdk_internals.is_output_status(status.content)
    assert not sdk_internals.is_output_status('Shipped.')


def test_the_provider_state_is_in_the_response():
    assert BetaMessage.model_fields.keys() >= sdk_internals.PROVIDER_STATE


async def test_the_run_gets_the_guarded_prompt(rig):
    seen = []
    agent = rig.agent(InputGuardrail(redact_personal_data), script=['Done.'])
    agent.instructions(lambda ctx: seen.append(ctx.prompt))
    await agent.run(TAINTED)
    assert seen == [CLEANED]


async def test_a_start_that_bypasses_the_guard_ends_the_run(rig, monkeypatch):
    monkeypatch.setattr(sdk_internals.GuardedStart, 'of', sdk_internals.GuardedStart)
    with pytest.raises(PolicyError, match='how a run starts'):
        await rig.agent(InputGuardrail(redact_personal_data), script=['Done.']).run(TAINTED)
    assert rig.provider.requests == []


async def test_a_prompt_that_is_kept_elsewhere_ends_the_run():
    start = sdk_internals.GuardedStart.of(UserPromptNode('Hi'))
    with pytest.raises(PolicyError, match='where a run keeps its prompt'):
        await start(SimpleNamespace(deps=SimpleNamespace()))


async def test_a_queued_message_can_be_edited(rig):
    def swap(message):
        [part] = message.parts
        return ModelRequest([dataclasses.replace(part, content='Edited.')])

    def enqueue(ctx, request_context):
        if ctx.run_step == 1:
            ctx.enqueue('Queued.')
            sdk_internals.edit_queue(ctx, swap)
        return request_context

    await rig.agent(script=['One.', 'Two.'], after=[Hooks(before_model_request=enqueue)]).run('Hi')
    assert rig.provider.last.user_texts == ['Hi', 'Edited.']


def test_a_field_that_has_gone_is_not_set_in_silence():
    with pytest.raises(PolicyError, match=r'SimpleNamespace\.calls'):
        sdk_internals.set_field(SimpleNamespace(), 'calls', [])


async def test_a_tool_with_no_signature_is_told_apart(rig):
    def typed(order: int):
        pass

    toolset = FunctionToolset([typed, Tool.from_schema(print, 'untyped', '', {'type': 'object'})])
    found = await toolset.get_tools(RunContext(deps=None, model=rig.model(), usage=RunUsage()))
    assert [name for name, tool in found.items() if sdk_internals.validates_nothing(tool)] == ['untyped']


def test_hooks_tell_which_of_them_are_in_use():
    wrapping = Hooks(model_request=lambda ctx, *, request_context, handler: handler(request_context))
    assert sdk_internals.uses_any(wrapping, ('wrap_model_request',))
    assert not sdk_internals.uses_any(Hooks(), ('wrap_model_request',))


def test_an_agents_capabilities_are_found():
    hooks, found = Hooks(), []
    sdk_internals.root_capability_of(Agent(capabilities=[hooks])).apply(found.append)
    assert any(capability is hooks for capability in found)
