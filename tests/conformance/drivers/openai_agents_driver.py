"""The OpenAI Agents SDK, used as its documentation says."""

import base64
import json
from contextlib import aclosing
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

from agents import (
    Agent,
    AgentOutputSchema,
    AgentsException,
    FunctionTool,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    RunState,
    SQLiteSession,
    TracingProcessor,
    function_tool,
    set_trace_processors,
)

from handrail import ModelText, ToolCallInfo, UserText
from handrail_openai_agents import GuardedRunner, approval_request, ask_with, protect
from tests.conformance.drivers import MODEL, Approval, Driver, File, Image, NeedsApproval, Outcome, ToolError
from tests.conformance.drivers.openai_agents_claude import ClaudeModel

OUTCOME = ContextVar('outcome', default=None)


class SpanWatcher(TracingProcessor):
    """Takes the place of the exporter, and shows each finished span to the run's outcome."""

    def on_span_end(self, span):
        if (outcome := OUTCOME.get()) is not None:
            outcome.see('sdk spans', span.export(), span.span_data, span.error)
            note_span(outcome, span.export())

    def ignore(self, *_):
        pass

    on_trace_start = on_trace_end = on_span_start = shutdown = force_flush = ignore


def note_span(outcome, exported):
    """A model's span ends before the model returns, so what it says of the conversation is noted apart."""
    if exported['span_data']['type'] in ('generation', 'response'):
        data, error = deepcopy(exported['span_data']), dict(exported['error'] or {})
        # One switch of the SDK's turns all of these off.
        content = [data.pop(key, None) for key in ('input', 'output', 'tools', 'response_id')]
        content += [data.get('model_config', {}).pop('metadata', None), error.pop('data', None)]
        outcome.note('early span content', content)
        exported = {**exported, 'span_data': data, 'error': error}
    outcome.note('sdk spans', exported)


WATCHER = SpanWatcher()
set_trace_processors([WATCHER])


class NotingHooks(RunHooks):
    def __init__(self, outcome, tools):
        self._outcome = outcome
        self._tools = tools

    async def on_agent_start(self, context, agent):
        self._outcome.note('hooks', 'agent start', agent.name, context.turn_input)

    async def on_llm_start(self, context, agent, system_prompt, input_items):
        self._outcome.note('hooks', 'model start', system_prompt, input_items)

    async def on_llm_end(self, context, agent, response):
        self._outcome.note('hooks', 'model end', response.output, response.usage)

    async def on_tool_start(self, context, agent, tool):
        is_own = any(tool is own for own in self._tools)
        self._outcome.note(f'hooks of {context.tool_call_id}', 'start', tool.name, is_own, context.tool_arguments)

    async def on_tool_end(self, context, agent, tool, result):
        self._outcome.note(f'hooks of {context.tool_call_id}', 'end', tool.name, repr(result))

    async def on_agent_end(self, context, agent, output):
        self._outcome.note('hooks', 'agent end', agent.name, repr(output))


def run_data(run):
    """What a result and an error's `run_data` have in common."""
    stages = ('input', 'output', 'tool_input', 'tool_output')
    return {
        'input': run.input,
        'items': [[item.type, item.raw_item, repr(getattr(item, 'output', None))] for item in run.new_items],
        'responses': run.raw_responses,
        'guardrails': [len(getattr(run, f'{stage}_guardrail_results')) for stage in stages],
    }


def as_function_tool(tool, strict):
    if isinstance(tool, FunctionTool):
        return tool
    pauses = isinstance(tool, NeedsApproval)
    function = tool.function if pauses else tool
    return function_tool(function, failure_error_function=show_to_model, needs_approval=pauses, strict_mode=strict)


def show_to_model(context, error):
    if isinstance(error, ToolError) or str(error).startswith('Invalid JSON input'):
        return str(error)
    raise error


def as_part(part):
    if isinstance(part, File):
        return {'type': 'input_file', 'filename': 'a.csv', 'file_data': part.url}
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
    tools: list[FunctionTool]


class OpenAIAgentsDriver(Driver):
    name = 'openai_agents'
    stream_modes = ('run_streamed',)
    answers_blocked_prompts = False

    @cached_property
    def model(self):
        if self.api == 'messages':
            return ClaudeModel(self.provider)
        model_type = OpenAIChatCompletionsModel if self.api == 'chat' else OpenAIResponsesModel
        return model_type(MODEL, self.provider.client())

    def agent(self, policy, *, tools=(), output_type=str):
        tools = [as_function_tool(tool, self.strict_schemas) for tool in tools]
        if not self.strict_schemas and output_type is not str:
            output_type = AgentOutputSchema(output_type, strict_json_schema=False)
        agent = Agent('assistant', model=self.model, tools=tools, output_type=output_type)
        return Built(agent, Runner, tools) if policy is None else Built(protect(agent, policy), GuardedRunner, tools)

    def as_tool(self, agent, name):
        return agent.agent.as_tool(name, 'Ask another agent.')

    def ask(self):
        return ask_with(self.model)

    def load_history(self, stored):
        return Outcome(memory=stored)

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
        if self.transcribed:
            options['hooks'] = NotingHooks(outcome, built.tools)

        result = None
        try:
            if self.streamed:
                result = built.runner.run_streamed(built.agent, given, **options)
                await self._read(result, turn, outcome)
            else:
                result = await built.runner.run(built.agent, given, **options)
            outcome.output = result.final_output
            outcome.memory = result.to_input_list()
        except AgentsException as error:
            if error.run_data is not None and self.transcribed:
                outcome.note('error data', run_data(error.run_data))
            raise
        finally:
            outcome.input_tokens = (result.context_wrapper if result else context).usage.input_tokens
            if result is not None:
                outcome.see('result', result, str(result), result.to_input_list())
            if result is not None and self.transcribed:
                outcome.note('result', run_data(result), result.to_input_list())
            if session is not None:
                outcome.memory = await session.get_items()
                session.close()
            outcome.see('history', outcome.memory)
            outcome.note('history', outcome.memory)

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
