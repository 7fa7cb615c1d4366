"""Agents on the scripted provider, traced with content."""

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent, AgentRunResultEvent, ModelMessagesTypeAdapter
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from handrail import GuardrailResult, Policy
from handrail_pydantic_ai import Guardrails
from tests.conformance.drivers import MODEL
from tests.conformance.support import MARKER, REDACTED, TRACE_OF_MARKER, when
from tests.conformance.surfaces import text_of
from tests.provider import Provider

TAINTED = f'Write to {MARKER} today.'
CLEANED = f'Write to {REDACTED} today.'
BLOCK = when(MARKER, GuardrailResult.block('No.'))
RETRY = when(MARKER, GuardrailResult.retry('Again.'))


class Rig:
    def __init__(self):
        self.provider = Provider()
        self._exporter = InMemorySpanExporter()
        tracers = TracerProvider()
        tracers.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.tracing = InstrumentationSettings(tracer_provider=tracers)

    def model(self, api='chat'):
        model_type = OpenAIChatModel if api == 'chat' else OpenAIResponsesModel
        return model_type(MODEL, provider=OpenAIProvider(openai_client=self.provider.client()))

    def agent(self, *guardrails, script=(), before=(), after=(), model=None, traced=True, **options):
        """`before` and `after` are other capabilities, on either side of ours in the list."""
        self.provider.play(script)
        tracing = [Instrumentation(self.tracing)] if traced else []
        capabilities = [*before, Guardrails(Policy(*guardrails)), *after, *tracing]
        return Agent(model or self.model(), name='agent', capabilities=capabilities, **options)

    @property
    def spans(self):
        return self._exporter.get_finished_spans()

    def leaks(self, *objects):
        """An excerpt from each place that holds the marker: the requests, the spans or the given objects."""
        surfaces = {span.name: span.to_json() for span in self.spans if TRACE_OF_MARKER.search(span.to_json())}
        surfaces |= {'requests': self.provider.sent.decode(), 'objects': text_of(*objects)}
        hits = {name: TRACE_OF_MARKER.search(text) for name, text in surfaces.items()}
        return {name: hit.string[max(hit.start() - 200, 0) : hit.end() + 30] for name, hit in hits.items() if hit}


async def collect(agent, *args, events=None, **options):
    """Stream a run. Returns its result and events, which also go into `events` in case it raises."""
    events = [] if events is None else events
    async with agent.run_stream_events(*args, **options) as stream:
        async for event in stream:
            if isinstance(event, AgentRunResultEvent):
                result = event.result
            else:
                events.append(event)
    return result, events


def shown(events):
    return ''.join(
        event.part.content if isinstance(event, PartStartEvent) else event.delta.content_delta
        for event in events
        if (isinstance(event, PartStartEvent) and isinstance(event.part, TextPart))
        or (isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta))
    )


def stored(result):
    return ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
