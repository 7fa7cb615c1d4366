import pytest
from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from handrail import GuardrailResult, InputGuardrail, OutputGuardrail, Policy, ToolCallInfo, ToolGuardrail
from tests.core.helpers import crash, hide_secret, says

pytestmark = pytest.mark.anyio
R = GuardrailResult


async def spans_of(guardrail, stage, value, content=True):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    run = Policy(guardrail).start()
    run.settings.tracer, run.settings.trace_content = provider.get_tracer('test'), content
    with run.settings.tracer.start_as_current_span('run') as parent:
        await run.check(stage, value)
    *spans, _ = exporter.get_finished_spans()
    assert all(span.parent.span_id == parent.context.span_id for span in spans)
    return spans


@pytest.mark.parametrize('content', [False, True])
async def test_each_verdict_but_allow_is_a_span(content):
    guardrail = ToolGuardrail([says(True), says(R.approve('Large.'), 'ask')], name='payments')
    (span,) = await spans_of(guardrail, 'tool_call', ToolCallInfo('pay', {'n': 9}, 'c1'), content)
    assert span.name == 'guardrail deferred tool args'
    assert dict(span.attributes) == {
        'guardrail.stage': 'tool_call',
        'guardrail.action': 'approve',
        'guardrail.guard': 'ask',
        'guardrail.name': 'payments',
        'guardrail.shadow': False,
        'guardrail.tool': 'pay',
        'guardrail.tool_call_id': 'c1',
        'openinference.span.kind': 'GUARDRAIL',
        **({'guardrail.message': 'Large.', 'guardrail.arguments': '{"n": 9}'} if content else {}),
    }


async def test_a_span_never_holds_what_a_later_guard_removed():
    guardrail = OutputGuardrail([lambda text: R.replace(text + '!'), hide_secret])
    spans = await spans_of(guardrail, 'output', 'a secret')
    assert [span.attributes['guardrail.replacement'] for span in spans] == ['a ***!', 'a ***!']

    spans = await spans_of(InputGuardrail([hide_secret, says(False)]), 'input', 'private secret')
    assert [span.name for span in spans] == ['guardrail redacted input', 'guardrail blocked input']
    assert 'private' not in ''.join(span.to_json() for span in spans)


async def test_shadow_verdicts_and_errors_are_spans_with_no_content():
    spans = await spans_of(InputGuardrail([hide_secret, crash], shadow=True), 'input', 'private secret')
    assert [span.name for span in spans] == ['guardrail redacted input', 'guardrail failed input']
    assert all(span.attributes['guardrail.shadow'] and 'private' not in span.to_json() for span in spans)
    assert spans[1].attributes['error.type'] == 'RuntimeError'


def test_metrics_count_and_time_every_verdict(monkeypatch):
    policy = Policy(InputGuardrail(hide_secret, name='secrets'))
    policy.check_sync('input', 'before a provider is set')
    reader = InMemoryMetricReader()
    provider = MeterProvider([reader])
    monkeypatch.setattr(metrics, 'get_meter_provider', lambda: provider)
    for text in ('a', 'b', 'secret'):
        policy.check_sync('input', text)

    counter, histogram = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    assert (counter.name, histogram.name) == ('guardrail.verdicts', 'guardrail.duration')
    common = {
        'guardrail.stage': 'input',
        'guardrail.guard': 'hide_secret',
        'guardrail.shadow': False,
        'guardrail.name': 'secrets',
    }
    assert [(point.attributes, point.value) for point in counter.data.data_points] == [
        ({**common, 'guardrail.action': 'allow'}, 2),
        ({**common, 'guardrail.action': 'replace'}, 1),
    ]
    assert [point.count for point in histogram.data.data_points] == [2, 1]


async def test_on_decision_gets_every_decision_without_its_value():
    log = []

    async def audit(decision):
        log.append((decision.stage, decision.action, decision.value, decision.conversation_id))

    policy = Policy(InputGuardrail(hide_secret), OutputGuardrail(crash), on_decision=audit)
    assert (await policy.check('input', 'secret', conversation_id='c')).value == '***'
    with pytest.raises(RuntimeError):
        await policy.check('output', 'secret')
    assert log == [('input', 'replace', None, 'c'), ('output', 'block', None, None)]
