"""Spans and metrics for decisions."""

import contextlib
import json
import time
from typing import Any

from opentelemetry import metrics, trace

from handrail.decision import Decision
from handrail.values import read_texts

_VERBS = {'block': 'blocked', 'replace': 'redacted', 'retry': 'retried', 'approve': 'deferred'}
_SUBJECTS = {'input': 'input', 'tool_call': 'tool args', 'tool_result': 'tool result', 'output': 'output'}
_BUCKETS = (0.00001, 0.0001, 0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

_tracer = trace.get_tracer('handrail')


class Recorder:
    """Records decisions with the instruments of one meter provider."""

    def __init__(self, provider: metrics.MeterProvider) -> None:
        self.provider = provider
        # The API package defines only providers that discard everything.
        self._measures = not type(provider).__module__.startswith('opentelemetry.metrics')
        meter = provider.get_meter('handrail')
        self._verdicts = meter.create_counter('guardrail.verdicts', '{verdict}', 'Verdicts given by guards.')
        self._duration = meter.create_histogram(
            'guardrail.duration', 's', 'Time taken by guards.', explicit_bucket_boundaries_advisory=_BUCKETS
        )

    def record(self, decision: Decision, tracer: trace.Tracer | None, with_message: bool, with_value: bool) -> None:
        """Count every verdict, and add a span for each one but `allow`.

        This runs after the whole chain: only then is it known that no later guard removed part of a replacement.
        """
        for label, outcome, seconds, error, _ in decision.marks:
            is_notable = outcome != 'allow' or error is not None
            if not (is_notable or self._measures):
                continue
            attributes: dict[str, Any] = {
                'guardrail.stage': decision.stage,
                'guardrail.guard': label.name,
                'guardrail.action': outcome,
                'guardrail.shadow': label.shadow,
            }
            if label.guardrail is not None:
                attributes['guardrail.name'] = label.guardrail
            if error is not None:
                attributes['error.type'] = error
            self._verdicts.add(1, attributes)
            self._duration.record(seconds, attributes)
            if not is_notable:
                continue
            span = (tracer or _tracer).start_span(
                f'guardrail {_VERBS.get(outcome, "failed")} {_SUBJECTS[decision.stage]}',
                attributes={**attributes, 'openinference.span.kind': 'GUARDRAIL'},
                start_time=time.time_ns() - int(seconds * 1e9),
            )
            if span.is_recording():
                if decision.tool is not None:
                    span.set_attribute('guardrail.tool', decision.tool)
                    span.set_attribute('guardrail.tool_call_id', decision.tool_call_id or '')
                if error is not None:
                    span.set_status(trace.StatusCode.ERROR)
                if with_message and not label.shadow and outcome == decision.action and decision.message:
                    span.set_attribute('guardrail.message', decision.message)
                if with_value and not label.shadow and not decision.refused:
                    _attach_value(span, decision, outcome)
            span.end()


_recorder = Recorder(metrics.NoOpMeterProvider())


def current_recorder() -> Recorder:
    """Ask once per run: while no provider is set, OpenTelemetry reads the environment each time."""
    global _recorder
    provider = metrics.get_meter_provider()
    if provider is not _recorder.provider:
        _recorder = Recorder(provider)
    return _recorder


def _attach_value(span: trace.Span, decision: Decision, outcome: str) -> None:
    with contextlib.suppress(ValueError, RecursionError):  # Cyclic or very deep: the span does without.
        text = decision.value
        if not isinstance(text, str):
            # Of an object, only what guards could read: its private fields and metadata were never cleaned.
            text = json.dumps(text, default=lambda other: read_texts(other).strings, ensure_ascii=False, skipkeys=True)
        if outcome == 'replace':
            span.set_attribute('guardrail.replacement', text)
        if decision.stage == 'tool_call':
            span.set_attribute('guardrail.arguments', text)
