import functools
import inspect
import json
from contextvars import ContextVar

from pydantic_ai import (
    Agent,
    AgentRunResultEvent,
    BinaryContent,
    BinaryImage,
    DeferredToolRequests,
    DeferredToolResults,
    ModelMessagesTypeAdapter,
    RunUsage,
    Tool,
    ToolApproved,
    ToolFailed,
    capture_run_messages,
)
from pydantic_ai.capabilities import AbstractCapability, Instrumentation
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from handrail import ModelText, ToolCallInfo, UserText
from handrail_pydantic_ai import Guardrails, ask_with
from tests.conformance.drivers import (
    CLAUDE,
    MAX_TOKENS,
    MODEL,
    Approval,
    Driver,
    File,
    Image,
    NeedsApproval,
    Outcome,
    ToolError,
)

OUTCOME = ContextVar('outcome')


class LeftEarly(Exception):
    """An event handler stops a run by raising."""


class NotingHooks(AbstractCapability):
    async def before_model_request(self, ctx, request_context):
        OUTCOME.get().note('hooks', 'model start', ctx.prompt, ctx.run_step, request_context.messages)
        return request_context

    async def after_model_request(self, ctx, *, request_context, response):
        OUTCOME.get().note('hooks', 'model end', response)
        return response

    async def before_tool_execute(self, ctx, *, call, tool_def, args):
        OUTCOME.get().note(f'hooks of {call.tool_call_id}', 'start', call, repr(args), ctx.retry)
        return args

    async def after_tool_execute(self, ctx, *, call, tool_def, args, result):
        OUTCOME.get().note(f'hooks of {call.tool_call_id}', 'end', repr(result))
        return result

    async def on_tool_execute_error(self, ctx, *, call, tool_def, args, error):
        OUTCOME.get().note(f'hooks of {call.tool_call_id}', 'error', repr(error))
        raise error

    async def after_run(self, ctx, *, result):
        OUTCOME.get().note('hooks', 'run end', repr(result.output))
        return result


class PydanticAIDriver(Driver):
    name = 'pydantic_ai'
    stream_modes = ('events', 'run_stream', 'stream_output', 'iter', 'handler', 'stream_response')
    snapshot_modes = ('stream_response',)
    early_result_modes = ('run_stream', 'stream_output', 'stream_response')
    keeps_summaries = True
    answers_blocked_prompts = True

    @functools.cached_property
    def model(self):
        if self.api == 'messages':
            provider = AnthropicProvider(anthropic_client=self.provider.anthropic_client())
            return AnthropicModel(CLAUDE, provider=provider, settings={'max_tokens': MAX_TOKENS})
        model_type = OpenAIChatModel if self.api == 'chat' else OpenAIResponsesModel
        return model_type(MODEL, provider=OpenAIProvider(openai_client=self.provider.client()))

    def agent(self, policy, *, tools=(), output_type=str):
        capabilities = [] if policy is None else [Guardrails(policy)]
        if self.tracing != 'off':
            capabilities.append(Instrumentation(InstrumentationSettings(include_content=self.tracing == 'content')))
        if self.transcribed:
            capabilities.append(NotingHooks())
        return Agent(
            self.model,
            name='agent',
            tools=[_tool(tool) for tool in tools],
            output_type=[output_type, DeferredToolRequests],
            capabilities=capabilities,
        )

    def as_tool(self, agent, name):
        async def delegate(input: str):
            return (await agent.run(input)).output

        return Tool(delegate, name=name)

    def ask(self):
        return ask_with(self.model)

    def load_history(self, stored):
        return Outcome(memory=ModelMessagesTypeAdapter.validate_json(json.dumps(stored)))

    async def perform(self, agent, turn, outcome):
        OUTCOME.set(outcome)
        usage = RunUsage()
        options = {
            'user_prompt': _prompt(turn.prompt),
            'message_history': self._history(turn),
            'deferred_tool_results': _answers(turn.answers),
            'deps': turn.deps,
            'conversation_id': turn.conversation_id,
            'usage': usage,
        }
        result = None
        with capture_run_messages() as messages:
            try:
                result = await getattr(self, f'_{self.mode}')(agent, options, _Reader(outcome, turn.leave_early))
            except LeftEarly:
                pass
            finally:
                outcome.memory = messages if result is None else result.all_messages()
                outcome.input_tokens = usage.input_tokens
                outcome.see('history', messages, outcome.memory)
                outcome.note('history', messages, outcome.memory)
        if result is not None:
            outcome.see('result', result, result.new_messages(), result.response)
            outcome.note('result', result.new_messages(), usage)
            _report(result, outcome)

    def _history(self, turn):
        if turn.state is not None:
            return ModelMessagesTypeAdapter.validate_json(turn.state)
        messages = turn.after.memory if turn.after else [_message(item) for item in turn.history]
        if self.stored:
            return ModelMessagesTypeAdapter.validate_json(ModelMessagesTypeAdapter.dump_json(messages))
        return messages

    async def _run(self, agent, options, reader):
        return await agent.run(**options)

    async def _events(self, agent, options, reader):
        async with agent.run_stream_events(**options) as events:
            async for event in events:
                if isinstance(event, AgentRunResultEvent):
                    result = event.result
                elif not reader.event(event):
                    return None
        return result

    async def _handler(self, agent, options, reader):
        async def handler(ctx, events):
            async for event in events:
                if not reader.event(event):
                    raise LeftEarly

        return await agent.run(**options, event_stream_handler=handler)

    async def _iter(self, agent, options, reader):
        async with agent.iter(**options) as run:
            async for node in run:
                if Agent.is_model_request_node(node) or Agent.is_call_tools_node(node):
                    async with node.stream(run.ctx) as events:
                        async for event in events:
                            if not reader.event(event):
                                return None
            return run.result

    async def _run_stream(self, agent, options, reader):
        async with agent.run_stream(**options) as stream:
            if agent.output_type[0] is not str or _is_paused(stream):
                await stream.get_output()
            else:
                async for text in stream.stream_text(delta=True, debounce_by=None):
                    if not reader.text(text):
                        return None
        return stream.result

    async def _stream_output(self, agent, options, reader):
        async with agent.run_stream(**options) as stream:
            async for output in stream.stream_output(debounce_by=None):
                if not reader.so_far(output):
                    return None
        return stream.result

    async def _stream_response(self, agent, options, reader):
        async with agent.run_stream(**options) as stream:
            async for response in stream.stream_response(debounce_by=None):
                reader.outcome.see('events', response)
                if not reader.so_far(await _partial_output(stream, response)):
                    return None
        return stream.result


class _Reader:
    """Each method returns whether to go on reading."""

    def __init__(self, outcome, leave_early):
        self.outcome = outcome
        self._leave_early = leave_early

    def text(self, text):
        if text:
            self.outcome.shown.append(text)
        return not (text and self._leave_early)

    def event(self, event):
        self.outcome.see('events', event)
        if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
            return self.text(event.part.content)
        if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
            return self.text(event.delta.content_delta)
        return True

    def so_far(self, output):
        self.outcome.see('events', output)
        return self.text(output.removeprefix(self.outcome.text) if isinstance(output, str) else '')


async def _partial_output(stream, response):
    try:
        return await stream.validate_response_output(response, allow_partial=True)
    except ValueError:
        return None


def _is_paused(stream):
    return bool(stream.response.tool_calls) and not stream.response.text


def _tool(tool):
    if isinstance(tool, NeedsApproval):
        return Tool(_reporting_errors(tool.function), requires_approval=True)
    return tool if isinstance(tool, Tool) else _reporting_errors(tool)


def _reporting_errors(function):
    @functools.wraps(function)
    async def tool(**args):
        try:
            result = function(**args)
            return await result if inspect.isawaitable(result) else result
        except ToolError as error:
            raise ToolFailed(str(error)) from error

    return tool


def _prompt(prompt):
    if prompt is None or isinstance(prompt, str):
        return prompt
    return [_part(part) for part in prompt]


def _part(part):
    if isinstance(part, File):
        return BinaryContent(part.data, media_type=part.media_type)
    return BinaryImage(part.data, media_type='image/png') if isinstance(part, Image) else part


def _answers(answers):
    approvals = {
        call_id: ToolApproved(override_args=answer) if isinstance(answer, dict) else answer
        for call_id, answer in answers.items()
    }
    return DeferredToolResults(approvals=approvals) if approvals else None


def _message(item):
    if isinstance(item, UserText):
        return ModelRequest([UserPromptPart(item.text)])
    if isinstance(item, ModelText):
        return ModelResponse([TextPart(item.text)])
    if isinstance(item, ToolCallInfo):
        return ModelResponse([ToolCallPart(item.name, json.dumps(item.args), item.tool_call_id)])
    return ModelRequest([ToolReturnPart(item.name, item.result, item.tool_call_id)])


def _report(result, outcome):
    requests = result.output
    if not isinstance(requests, DeferredToolRequests):
        outcome.output = result.output
        return
    outcome.state = result.all_messages_json().decode()
    for call in requests.approvals:
        reason = requests.metadata.get(call.tool_call_id, {}).get('reason')
        outcome.approvals.append(Approval(call.tool_call_id, call.tool_name, call.args_as_dict(), reason))


DRIVER = PydanticAIDriver
