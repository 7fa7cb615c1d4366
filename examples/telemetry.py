"""Spans, metrics and an audit log around a shadow roll-out: python -m examples.telemetry

A new guard first runs in shadow, where it changes nothing, and the metrics show what it would have blocked. Then the
same guard is enforced. Telemetry stays in memory here; in production, give the two providers OTLP exporters.
"""

import json
from collections import Counter

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import Counter as CounterInstrument
from opentelemetry.sdk.metrics import Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from handrail import Decision, InputGuardrail, Policy
from handrail_detectors import blocked_keywords, redact_personal_data

PROMPTS = [
    'Where is my order?',
    'Send the invoice to jo@example.com.',
    'When does Project Falcon launch?',
    'Do you ship to Seoul?',
]


def audit(decision: Decision) -> None:
    """Print a record of a decision. It holds no customer text, since `on_decision` is not given the value."""
    record = {'chat': decision.conversation_id, 'action': decision.action, 'guard': decision.guard}
    for entry in decision.trail:
        if entry.shadow and entry.action != 'allow':
            record['shadow'] = entry.action
    print(f'  audit   {json.dumps(record)}')


def policy_with(*, shadow: bool) -> Policy:
    return Policy(
        InputGuardrail(guard=redact_personal_data),
        InputGuardrail(guard=blocked_keywords(['project falcon']), shadow=shadow),
        on_decision=audit,
    )


def serve(policy: Policy) -> Counter[str]:
    """Check each prompt inside a request's span, as an agent would, and count the verdicts."""
    actions: Counter[str] = Counter()
    for number, prompt in enumerate(PROMPTS, 1):
        with trace.get_tracer('shop').start_as_current_span(f'request {number}'):
            actions[policy.check_sync('input', prompt, conversation_id=f'chat-{number}').action] += 1
    return actions


def show_spans(exporter: InMemorySpanExporter) -> None:
    spans = exporter.get_finished_spans()
    names = {span.context.span_id: span.name for span in spans}
    for span in spans:
        if span.parent:
            guard, shadow = span.attributes['guardrail.guard'], span.attributes['guardrail.shadow']
            print(f'  span    {names[span.parent.span_id]} > {span.name}  guard={guard} shadow={shadow}')
    exporter.clear()


def show_metrics(reader: InMemoryMetricReader) -> None:
    for metric in reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics:
        for point in metric.data.data_points:
            labels = ' '.join(f'{key}={point.attributes[f"guardrail.{key}"]}' for key in ('guard', 'action', 'shadow'))
            figure = point.value if metric.name == 'guardrail.verdicts' else f'{point.sum / point.count * 1e3:.2f} ms'
            print(f'  metric  {metric.name}  {labels}: {figure}')


def main() -> None:
    exporter, tracer_provider = InMemorySpanExporter(), TracerProvider()
    tracer_provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(tracer_provider)
    # Report the change since the last reading, so that each phase shows its own figures.
    reader = InMemoryMetricReader(dict.fromkeys((CounterInstrument, Histogram), AggregationTemporality.DELTA))
    metrics.set_meter_provider(MeterProvider([reader]))

    for title, shadow in (('1. The new guard runs in shadow', True), ('2. The new guard is enforced', False)):
        print(title)
        actions = serve(policy_with(shadow=shadow))
        show_spans(exporter)
        show_metrics(reader)
        print(f'  Customers refused: {actions["block"]} of {actions.total()}\n')


if __name__ == '__main__':
    main()
