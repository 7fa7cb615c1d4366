"""Set-ups that could not be guarded in a workflow."""

import dataclasses
import secrets

import pytest
from dbos import DBOS
from pydantic_ai import Agent, CombinedToolset, FunctionToolset, TextOutput, Tool, UserError
from pydantic_ai.capabilities import AbstractCapability, PrefixTools
from pydantic_ai.durable_exec.dbos import DBOSDurability
from pydantic_ai.durable_exec.temporal import TemporalDurability

from handrail import InputGuardrail, OutputGuardrail, Policy, PolicyError, ToolGuardrail
from handrail_detectors import Pseudonymize, RedisStore, redact_secrets
from handrail_pydantic_ai import Guardrails
from tests.conformance.support import Ticket
from tests.provider import Reply

RESULTS = Policy(ToolGuardrail(result_guard=redact_secrets))
TYPED = Policy(OutputGuardrail(lambda answer: True))
STORE = RedisStore('redis://store.invalid', key=secrets.token_urlsafe())


async def send(to: str) -> str:
    return 'Sent.'


def shout(text: str) -> str:
    return text.upper()


class AddsTools(AbstractCapability):
    def get_wrapper_toolset(self, toolset):
        return CombinedToolset([toolset, FunctionToolset([send], id='added')])


REFUSED = {
    'shared store': ([Guardrails(Policy(Pseudonymize()))], {}),
    'one Guardrails': ([Guardrails(RESULTS), Guardrails(TYPED)], {}),
    'directly': ([PrefixTools(Guardrails(RESULTS), prefix='own')], {}),
    'output function runs in workflow code': ([Guardrails(TYPED)], {'output_type': TextOutput(shout)}),
    'child workflow': ([Guardrails(RESULTS)], {'tools': [Tool(send, metadata={'temporal': {'child_workflow': {}}})]}),
    'no real values': (
        [Guardrails(Policy(Pseudonymize(reveal_to=['send'], store=STORE)))],
        {'tools': [Tool(send, durable=False)]},
    ),
    "adds toolset 'added'": ([Guardrails(RESULTS), AddsTools()], {}),
}


@pytest.mark.parametrize('message', REFUSED)
def test_refused_at_construction(message):
    capabilities, options = REFUSED[message]
    with pytest.raises(PolicyError, match=message):
        Agent('test', name='agent', capabilities=[*capabilities, TemporalDurability()], **options)


def test_a_guarded_tool_that_is_a_dbos_workflow_is_refused():
    with pytest.raises(PolicyError, match='child workflow'):
        Agent('test', name='agent', tools=[DBOS.workflow()(send)], capabilities=[Guardrails(RESULTS), DBOSDurability()])


def test_another_engine_is_refused():
    class OtherDurability(DBOSDurability):
        engine_spec = dataclasses.replace(DBOSDurability.engine_spec, engine_name='Other')

    with pytest.raises(UserError, match='Temporal and DBOS only'):
        Agent('test', name='agent', capabilities=[Guardrails(RESULTS), OtherDurability()])


async def test_a_policy_for_one_run_is_refused_in_a_workflow(engine, provider):
    finished = await engine.run(engine.agent(None, provider), capabilities=[Guardrails(TYPED)])
    assert (finished.failure[0], provider.requests) == ('PolicyError', [])


async def test_an_output_type_for_one_run_needs_guards_that_read_text(engine, provider):
    provider.play([Reply(data={'summary': 'Late', 'priority': 1})])
    refused = await engine.run(engine.agent(TYPED, provider), output_type=Ticket)
    assert (refused.failure[0], provider.requests) == ('PolicyError', [])
    passed = await engine.run(engine.agent(Policy(OutputGuardrail(redact_secrets)), provider), output_type=Ticket)
    assert 'Late' in str(passed.result)


async def test_a_sync_guard_that_returns_a_coroutine_is_told_to_be_async(engine, provider):
    finished = await engine.run(engine.agent(Policy(InputGuardrail(lambda prompt: send(prompt))), provider))
    assert finished.failure[0] == 'PolicyError' and 'async def' in finished.failure[1]
