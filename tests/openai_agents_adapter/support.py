"""What the tests of this adapter share."""

from agents import Agent, FunctionTool, OpenAIResponsesModel, RunState, TracingProcessor, function_tool

from handrail import GuardrailResult
from handrail_openai_agents import GuardedRunner
from tests.conformance.support import TRACE_OF_MARKER
from tests.conformance.surfaces import text_of
from tests.provider import Call

ASK = GuardrailResult.approve('Touches production.')
REFUSE = GuardrailResult.block('Not that.')
DEPLOY = Call('deploy', {'env': 'prod'}, 'call_a')


class Bench:
    """Builds agents on the scripted provider, and runs them plain or streamed."""

    def __init__(self, provider, *, is_streamed):
        self.model = OpenAIResponsesModel('scripted', provider.client())
        self.is_streamed = is_streamed
        self.events = []
        self.result = None

    def agent(self, name='assistant', *, tools=(), **options):
        tools = [t if isinstance(t, FunctionTool) or not callable(t) else function_tool(t) for t in tools]
        return Agent(name, tools=tools, **{'model': self.model, **options})

    async def run(self, agent, given='Hi', *, runner=GuardedRunner, **options):
        if self.is_streamed:
            self.result = runner.run_streamed(agent, given, **options)
            async for event in self.result.stream_events():
                self.events.append(event)
        else:
            self.result = await runner.run(agent, given, **options)
        return self.result

    async def resume(self, agent, paused, *, always=False, **options):
        """Approve everything, in a state that has been through JSON."""
        state = await RunState.from_string(agent, paused.to_state().to_string())
        for item in state.get_interruptions():
            state.approve(item, always_approve=always)
        return await self.run(agent, state, **options)

    @property
    def raw_events(self):
        return [event.data for event in self.events if event.type == 'raw_response_event']

    @property
    def shown(self):
        return ''.join(event.delta for event in self.raw_events if event.type == 'response.output_text.delta')


class Spans(TracingProcessor):
    def __init__(self):
        self.texts = []

    def on_span_end(self, span):
        self.texts.append(text_of(span.export(), span.span_data))

    def ignore(self, *_):
        pass

    on_trace_start = on_trace_end = on_span_start = shutdown = force_flush = ignore


def shows_marker(*objects):
    return TRACE_OF_MARKER.search(text_of(*objects)) is not None
