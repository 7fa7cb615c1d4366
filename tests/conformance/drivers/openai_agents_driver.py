"""The OpenAI Agents SDK, used as its documentation says."""

import base64
import json
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property

from agents import (
    Agent,
    FunctionTool,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunState,
    SQLiteSession,
    TracingProcessor,
    function_tool,
    set_trace_processors,
)

from handrail import ModelText, ToolCallInfo, UserText
from handrail_openai_agents import GuardedRunner, approval_request, ask_with, protect
from tests.conformance.drivers import MODEL, Approval, Driver, Image, ToolError

OUTCOME = ContextVar('outcome', default=None)


class SpanWatcher(TracingProcessor):
    """Takes the place of the exporter, and shows each finished span to the run's outcome."""

    def on_span_end(self, span):
        if (outcome := OUTCOME.get()) is not None:
            outcome.see('sdk spans', span.export(), span.span_data, span.error)

    def ignore(self, *_):
        pass

    on_trace_start = on_trace_end = on_span_start = shutdown = force_flush = ignore


WATCHER = SpanWatcher()
set_trace_processors([WATCHER])


def show_to_model(context, error):
    if isinstance(error, ToolError) or str(error).startswith('Invalid JSON input'):
        return str(error)
    raise error


def as_part(part):
    if isinstance(part, Image):
        return {'type': 'input_image', 'image_url': f'data:image/png;base64,{base64.b64encode(part.data).decode()}'}
    return {'type': 'input_text', 'text': part}


def as_item(item):
    if isinstance(item, UserText | ModelText):
        return {'role': 'user' if isinstance(item, UserText) else 'assistant', 'content': item.text}
    if isinstance(item, ToolCallInfo):
        arguments = json.dumps(item.args)
        return {'type': 'function_call', 'call_id': item.tool_call_id, 'name': item.name, 'arguments': arguments}
    return {'type': 'function_call_output', 'call_id': item.tool_call_id, 'output': item.result}


def edit(saved, call_id, args):
    """The SDK cannot edit a pending call, so change it wherever the stored state has it, and drop its fingerprint."""
    if isinstance(saved, dict):
        if saved.get('call_id') == call_id and 'arguments' in saved:
            saved['arguments'] = json.dumps(args)
        saved.get('tool_invocations', {}).pop(call_id, None)
    for value in saved.values() if isinstance(saved, dict) else saved if isinstance(saved, list) else ():
        edit(value, call_id, args)


@dataclass
class Built:
    agent: Agent
    runner: type


class OpenAIAgentsDriver(Driver):
    name = 'openai_agents'
    stream_modes = ('run_streamed',)
    answers_blocked_prompts = False

    @cached_property
    def model(self):
        model_type = OpenAIChatCompletionsModel if self.api == 'chat' else OpenAIResponsesModel
        return model_type(MODEL, self.provider.client())

    def agent(self, policy, *, tools=(), output_type=str):
        tools = [
            tool if isinstance(tool, FunctionTool) else function_tool(tool, failure_error_function=show_to_model)
            for tool in tools
        ]
        agent = Agent('assistant', model=self.model, tools=tools, output_type=output_type)
        return Built(agent, Runner) if policy is None else Built(protect(agent, policy), GuardedRunner)

    def as_tool(self, agent, name):
        return agent.agent.as_tool(name, 'Ask another agent.')

    def ask(self):
        return ask_with(self.model)

    async def perform(self, built, turn, outcome):
        if self.tracing != 'off':
            set_trace_processors([WATCHER])
        OUTCOME.set(outcome)
        earlier = outcome.memory = list(turn.after.memory) if turn.after else []
        if turn.state is not None:
            earlier, given = await self._resume(built.agent, turn)
        else:
            given = self._input(turn, [] if self.stored else earlier)
        session = SQLiteSession(turn.conversation_id or '') if self.stored else None
        if session is not None and earlier:
            await session.add_items(earlier)
        context = RunContextWrapper(turn.deps)
        config = RunConfig(
            group_id=turn.conversation_id,
            tracing_disabled=self.tracing == 'off',
            trace_include_sensitive_data=self.tracing == 'content',
        )
        options = {'context': context if turn.state is None else turn.deps, 'run_config': config, 'session': session}

        result = None
        try:
            if self.streamed:
                result = built.runner.run_streamed(built.agent, given, **options)
                await self._read(result, turn, outcome)
            else:
                result = await built.runner.run(built.agent, given, **options)
            outcome.output = result.final_output
            outcome.memory = result.to_input_list()
        finally:
            outcome.input_tokens = (result.context_wrapper if result else context).usage.input_tokens
            if result is not None:
                outcome.see('result', result, str(result), result.to_input_list())
            if session is not None:
                outcome.memory = await session.get_items()
                session.close()
            outcome.see('history', outcome.memory)

        if result.interruptions or self.watched:
            saved = result.to_state().to_json()
            outcome.see('state', saved)
        if result.interruptions:
            outcome.state = json.dumps({'run': saved, 'session': outcome.memory})
            loaded = await RunState.from_json(built.agent, json.loads(outcome.state)['run'])
            for item in loaded.get_interruptions():
                request = approval_request(item)
                outcome.approvals.append(Approval(item.call_id, request.tool, request.args, request.reason))

    def _input(self, turn, earlier):
        items = [*earlier, *map(as_item, turn.history)]
        if isinstance(turn.prompt, str):
            return [*items, {'role': 'user', 'content': turn.prompt}] if items else turn.prompt
        if turn.prompt is not None:
            items.append({'role': 'user', 'content': [as_part(part) for part in turn.prompt]})
        return items

    async def _resume(self, agent, turn):
        saved = json.loads(turn.state)
        for call_id, answer in turn.answers.items():
            if isinstance(answer, dict):
                edit(saved, call_id, answer)
        state = await RunState.from_json(agent, saved['run'])
        for item in state.get_interruptions():
            if item.call_id in turn.answers:
                (state.reject if turn.answers[item.call_id] is False else state.approve)(item)
        return saved['session'], state

    async def _read(self, result, turn, outcome):
        async with aclosing(result.stream_events()) as events:
            async for event in events:
                outcome.see('events', event)
                if event.type == 'raw_response_event' and event.data.type == 'response.output_text.delta':
                    outcome.shown.append(event.data.delta)
                    if turn.leave_early:
                        result.cancel()


DRIVER = OpenAIAgentsDriver
