"""Spans and audit decisions. The expected values are literal, so they are the same under every SDK."""

import pytest
from opentelemetry import trace

from handrail import GuardrailResult, Policy
from tests.conformance.support import STAGES, Spy, guardrail_at
from tests.conformance.variants import once_per_sdk, sparingly
from tests.provider import Call

BLOCK = GuardrailResult.block('Because.')
RETRY = GuardrailResult.retry('Because.')
MESSAGE = {'guardrail.message': 'Because.'}
REPLACE = GuardrailResult.replace('New.')
REPLACEMENT = {'guardrail.replacement': 'New.'}
NEW_ARGS = {'guardrail.replacement': '{"order": 8}', 'guardrail.arguments': '{"order": 8}'}
OWN_ARGS = {'guardrail.arguments': '{"order": 7}'}

# Span name: the stage, the verdict, and the attributes that content tracing adds.
SPANS = {
    'guardrail blocked input': ('input', BLOCK, MESSAGE),
    'guardrail redacted input': ('input', REPLACE, REPLACEMENT),
    'guardrail blocked tool args': ('tool_call', BLOCK, MESSAGE),
    'guardrail redacted tool args': ('tool_call', GuardrailResult.replace({'order': 8}), NEW_ARGS),
    'guardrail retried tool args': ('tool_call', RETRY, MESSAGE),
    'guardrail deferred tool args': ('tool_call', GuardrailResult.approve('Because.'), MESSAGE | OWN_ARGS),
    'guardrail blocked tool result': ('tool_result', BLOCK, MESSAGE),
    'guardrail redacted tool result': ('tool_result', REPLACE, REPLACEMENT),
    'guardrail retried tool result': ('tool_result', RETRY, MESSAGE),
    'guardrail blocked output': ('output', BLOCK, MESSAGE),
    'guardrail redacted output': ('output', REPLACE, REPLACEMENT),
    'guardrail retried output': ('output', RETRY, MESSAGE),
}


async def guardrail_spans(driver, tools, spans, policy):
    driver.provider.play([Call('lookup', {'order': 7}, 'call_a'), 'Done.', 'Done again.'])
    with trace.get_tracer(__name__).start_as_current_span('request') as request:
        await driver.attempt(driver.agent(policy, tools=tools.all), 'Hi')
    found = [span for span in spans() if span.name.startswith('guardrail ')]
    assert all(span.context.trace_id == request.get_span_context().trace_id for span in found)
    return [(span.name, dict(span.attributes)) for span in found]


def attributes(stage, action, shadow=False):
    tool = {'guardrail.tool': 'lookup', 'guardrail.tool_call_id': 'call_a'} if stage.startswith('tool') else {}
    verdict = {'guardrail.stage': stage, 'guardrail.action': action, 'guardrail.shadow': shadow}
    return {**verdict, **tool, 'guardrail.guard': 'Spy', 'openinference.span.kind': 'GUARDRAIL'}


@sparingly
@pytest.mark.parametrize('tracing', ['plain', 'content'])
@pytest.mark.parametrize('name', SPANS)
async def test_each_verdict_is_one_span_in_the_current_trace(driver, tools, spans, name, tracing):
    stage, verdict, content = SPANS[name]
    driver.tracing = tracing
    found = await guardrail_spans(driver, tools, spans, Policy(guardrail_at(stage, Spy(verdict, True))))
    assert found == [(name, attributes(stage, verdict.action) | (content if tracing == 'content' else {}))]


@once_per_sdk
async def test_with_the_sdks_tracing_off_a_span_has_no_content(driver, tools, spans):
    found = await guardrail_spans(driver, tools, spans, Policy(guardrail_at('output', Spy(REPLACE))))
    assert found == [('guardrail redacted output', attributes('output', 'replace'))]


async def test_allow_gives_no_span(driver, tools, spans):
    assert await guardrail_spans(driver, tools, spans, Policy(*(guardrail_at(stage, Spy()) for stage in STAGES))) == []


async def test_a_shadow_verdict_is_recorded_without_content(driver, tools, spans):
    driver.tracing = 'content'
    policy = Policy(*(guardrail_at(stage, Spy(BLOCK), shadow=True) for stage in STAGES))
    found = await guardrail_spans(driver, tools, spans, policy)
    assert [span for _, span in found] == [attributes(stage, 'block', shadow=True) for stage in STAGES]


async def test_on_decision_gets_each_decision_once_without_its_value(driver, provider, tools):
    decisions = []
    provider.play([Call('lookup', {'order': 7}), 'Done.'])
    policy = Policy(*(guardrail_at(stage, Spy()) for stage in STAGES), on_decision=decisions.append)
    await driver.run(driver.agent(policy, tools=tools.all), 'Hi', conversation_id='chat-1')
    found = [(decision.stage, decision.value, decision.conversation_id) for decision in decisions]
    assert found == [(stage, None, 'chat-1') for stage in STAGES]
