"""Every use of the SDK's private or undocumented parts. Nothing here has a fallback: if one moves, this raises."""

import copy
import weakref
from collections.abc import Awaitable, Callable
from types import CellType, SimpleNamespace
from typing import Any, NamedTuple, cast

from agents import (
    Agent,
    AgentOutputSchema,
    FunctionSpanData,
    FunctionTool,
    Handoff,
    ItemHelpers,
    ModelBehaviorError,
    RunContextWrapper,
    RunResultStreaming,
    RunState,
    _debug,
    agent_tool_state,
)
from agents._function_tool_arguments import PreparedFunctionArguments
from agents.agent_tool_input import StructuredInputSchemaInfo, resolve_agent_tool_input
from agents.agent_tool_state import _nested_decision_state as state_to_resume
from agents.exceptions import _mark_error_data_redacted
from agents.models._run_context import defer_model_dispatch, take_model_dispatch
from agents.run_internal.error_handlers import validate_handler_final_output
from agents.run_internal.model_provider_lifecycle import _close_runner_owned_model_provider as close_model_provider
from agents.run_internal.turn_preparation import get_output_schema
from agents.tool import _get_function_tool_invoke_context, get_function_tool_origin
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval, parse_function_tool_arguments
from agents.util._tool_errors import REDACTED_TOOL_ERROR_MESSAGE
from pydantic import ValidationError

__all__ = [
    'REDACTED_TOOL_ERROR_MESSAGE',
    'close_model_provider',
    'evaluate_function_tool_approval',
    'get_function_tool_origin',
    'get_output_schema',
    'parse_function_tool_arguments',
    'state_to_resume',
    'validate_handler_final_output',
]


def handoff_target(handoff: Handoff[Any, Any]) -> Any:
    """The agent that was given to `handoff()`, or `None` for a hand-built `Handoff`."""
    return None if handoff._agent_ref is None else handoff._agent_ref()


def set_handoff_target(handoff: Handoff[Any, Any], agent: Agent[Any]) -> None:
    """Set the link through which a saved state finds its agents. It does not keep the agent alive."""
    handoff._agent_ref = weakref.ref(agent)


def agent_behind(tool: object) -> Agent[Any] | None:
    """The agent that a tool runs, if `as_tool` made it."""
    return cast(Agent[Any] | None, tool._agent_instance) if isinstance(tool, FunctionTool) else None


def name_at_server(tool: FunctionTool) -> str | None:
    """What an MCP tool's server calls it. The SDK may offer it with the server's name in front."""
    return None if tool._mcp_tool_binding is None else tool._mcp_tool_binding[1]


def copy_of_context(context: RunContextWrapper[Any]) -> RunContextWrapper[Any]:
    """A context with approvals of its own."""
    return context._copy_for_run_state()


def take_back_approval(context: RunContextWrapper[Any], call_id: str) -> None:
    """Make an approved call wait for a person again."""
    for record in context._approvals.values():
        record.approved = [each for each in record.approved if each != call_id]
        record.live_mcp_grants.discard(call_id)


async def change_rejection(
    context: RunContextWrapper[Any], call_id: str, change: Callable[[str], Awaitable[str]]
) -> None:
    """Change the message that a person gave in rejecting this call, or it and all later calls of its tool."""
    for record in context._approvals.values():
        if (message := record.rejection_messages.get(call_id)) is not None:
            record.rejection_messages[call_id] = changed = await change(message)
            if record.sticky_rejection_message == message:
                record.sticky_rejection_message = changed


def is_sent_as_content(result: Any) -> bool:
    """Whether the SDK sends a tool's result as texts and attachments. It sends any other as one text."""
    return ItemHelpers._convert_tool_output_as_structured(result) is not None


def set_input_builder(tool: FunctionTool, builder: Callable[[Any], Any]) -> None:
    """Change an agent tool's input builder. Giving one to `as_tool` would also set the inner run's `tool_input`."""
    _variable(tool, 'input_builder').cell_contents = builder


async def agent_tool_input(given: Any, builder: Any) -> Any:
    """The input that `as_tool` would build, from what an input builder is `given`."""
    schema = StructuredInputSchemaInfo(given['summary'], given['json_schema'])
    return await resolve_agent_tool_input(params=given['params'], schema_info=schema, input_builder=builder)


def paused_agent_tool(context: ToolContext[Any]) -> Any:
    """The result, or else the checkpoint, of the agent that paused while it ran as this call. `None` if none did."""
    scope_id = agent_tool_state.get_agent_tool_state_scope(context)
    found = context.tool_call and agent_tool_state.peek_agent_tool_run_result(context.tool_call, scope_id=scope_id)
    return found or None


class SavedRun(NamedTuple):
    """What a `RunState` holds."""

    context: Any
    history: list[Any]
    next_input: list[Any]
    """The items that the model will get after the original input. A handoff filter may have changed them."""
    last_output: list[Any]
    conversation_id: str | None
    previous_response_id: str | None


def saved_run(state: RunState[Any]) -> SavedRun:
    given = state._original_input
    history, next_input = (
        [item.raw_item for item in items if item.type != 'tool_approval_item']
        for items in (state._session_items, state._generated_items)
    )
    history[:0] = [{'role': 'user', 'content': given}] if isinstance(given, str) else given
    output = state._model_responses[-1].output if state._model_responses else []
    return SavedRun(state._context, history, next_input, output, state._conversation_id, state._previous_response_id)


async def invoke(tool: FunctionTool, context: ToolContext[Any], arguments: str) -> Any:
    """Call a tool's invoker with the kind of context that it declares."""
    return await tool.on_invoke_tool(cast(Any, _get_function_tool_invoke_context(tool, context)), arguments)


def _variable(tool: FunctionTool, name: str) -> CellType:
    """A variable of the SDK function that made a tool, as the tool's calls read it."""
    call = cast(Any, tool.on_invoke_tool)._invoke_tool_impl
    return cast(CellType, call.__closure__[call.__code__.co_freevars.index(name)])


class DecoratedFunction:
    """Splits the call of a `function_tool` in two, so that guards can stand between validation and the function."""

    def __init__(self, tool: FunctionTool) -> None:
        self._invoker = cast(Any, tool.on_invoke_tool)
        self._prepare = _variable(tool, '_prepare_arguments').cell_contents
        self._schema = _variable(tool, 'schema').cell_contents
        self.model = self._schema.params_pydantic_model

    def validate(self, raw: dict[str, Any]) -> dict[str, Any]:
        """The values that the function would get, by parameter name."""
        return dict(iter(self.model(**copy.deepcopy(raw))))  # Validation edits its input.

    async def call(self, context: ToolContext[Any], arguments: str, values: dict[str, Any]) -> Any:
        """Run the tool with these very values."""

        def hand_over() -> None:
            args, kwargs = self._schema.to_call_args(SimpleNamespace(**values))
            context._function_tool_arguments = PreparedFunctionArguments(self._prepare, arguments, args, kwargs)

        return await self._invoke_after(hand_over, context, arguments)

    async def fail(self, context: ToolContext[Any], arguments: str, error: Exception | None) -> Any:
        """Report invalid arguments as the SDK does. `error` is what `validate` raised, if it was called."""

        def raise_error() -> None:
            if error is None:
                self._prepare(arguments, context.tool_name)  # It raises for what is no JSON object.
            elif not isinstance(error, ValidationError):
                raise error
            message = f'Invalid JSON input for tool {context.tool_name}'
            if not _debug.DONT_LOG_TOOL_DATA:
                raise ModelBehaviorError(f'{message}: {error}') from error
            _mark_error_data_redacted(redacted := ModelBehaviorError(message))
            raise redacted

        return await self._invoke_after(raise_error, context, arguments)

    async def _invoke_after(self, first: Callable[[], None], context: ToolContext[Any], arguments: str) -> Any:
        async def run(*call: Any) -> Any:
            first()
            return await self._invoker._invoke_tool_impl(*call)

        under_failure_policy = copy.copy(self._invoker)
        under_failure_policy._invoke_tool_impl = run
        return await under_failure_policy(context, arguments)


def path_to_output(schema: AgentOutputSchema) -> tuple[str, ...]:
    """The SDK puts any type but a model or a dict under one key of an object of its own."""
    return ('response',) if schema._is_wrapped else ()


def raise_validation_error(schema: AgentOutputSchema, text: str) -> None:
    """Raise pydantic's error for text that does not fit. The SDK's own does not name the field."""
    schema._type_adapter.validate_json(text, strict=schema.is_strict_json_schema() or None)


def pass_on_dispatch(wrapper: object, model: object) -> None:
    """Let `model` report that its request has gone out, which the SDK expects of `wrapper`."""
    if (report := take_model_dispatch(wrapper)) is not None:
        defer_model_dispatch(model, report)


def turn_decision(event: Any) -> Any:
    """What `Model.with_turn_decision` put on a stream's last event, if anything: `end_turn` and `checkpoint_reason`."""
    return getattr(event, '_agents_control', None)


def share_state(result: RunResultStreaming, source: RunResultStreaming) -> None:
    """Make `result` a second handle on the run that `source` reports."""
    result.__dict__ = source.__dict__


def logs_data() -> bool:
    return not (_debug.DONT_LOG_MODEL_DATA and _debug.DONT_LOG_TOOL_DATA)


def refuse_output(span_data: FunctionSpanData) -> None:
    """Keep the tool's result out of its span. The SDK writes it after the last hook, just as the span closes."""
    span_data.__class__ = _SpanWithoutOutput


class _SpanWithoutOutput(FunctionSpanData):
    __slots__ = ()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, None if name == 'output' else value)
