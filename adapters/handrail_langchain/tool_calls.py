"""Guards a tool: its call once LangGraph has injected arguments, and its result before any callback sees it."""

import copy
import functools
from collections.abc import Awaitable, Callable
from typing import Any, final

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langgraph.errors import GraphBubbleUp, is_invalid_resume
from langgraph.prebuilt.tool_node import INVALID_TOOL_NAME_ERROR_TEMPLATE
from langgraph.types import Command
from pydantic import BaseModel

from handrail import ToolCallInfo
from handrail.adapter import Invalid, Parameters, Part, Proceed, Refuse, run_sync
from handrail_langchain import sdk_internals
from handrail_langchain.approvals import Approvals
from handrail_langchain.edited_calls import LOST, has_ticket
from handrail_langchain.invocation import Invocation
from handrail_langchain.messages import last_reply, part_of_call
from handrail_langchain.sync_calls import awaitable
from handrail_langchain.tool_results import Results, contents_of, with_history_note

Handler = Callable[[ToolCallRequest], Awaitable[Any]]


@final
class ToolStep:
    """One call of a tool. `around` is outside the application's middleware, and `call` inside it."""

    def __init__(self, invocation: Invocation, approvals: Approvals) -> None:
        self._invocation = invocation
        self._approvals = approvals
        self._results: Results | None = None
        """Those of the latest attempt, if any has got as far as `call`."""
        self._judged: list[Any] | None = None
        """The contents of what `call` last returned, by which to tell whether a middleware has changed it."""

    async def around(self, request: ToolCallRequest, handler: Handler) -> Any:
        invocation = self._invocation
        await invocation.begin(request.state, request.runtime)
        if invocation.policy.mentioned:
            async with invocation.serial:
                invocation.run.offer([tool.name for tool in request.runtime.tools], invocation.known_tools)
        output = await handler(request)
        is_denied = self._results is None and await self._approvals.note_denial(request, output)
        results = self._results = self._results or self._results_for(request)
        if not (is_denied or self._judged == contents_of(output)):
            output = await results.judge(output)  # A middleware has made or changed it.
        output = await self._approvals.with_notice_of_edit(request, output, results)
        output = with_history_note(output, request.tool_call['id'], invocation.run)
        if results.is_retry and request.tool is not None and request.tool.return_direct:
            return Command(update={'messages': [output]}, goto=invocation.wiring.loop_entry)
        return output

    def _results_for(self, request: ToolCallRequest) -> Results:
        call = request.tool_call
        info = ToolCallInfo(call['name'], call['args'], call['id'] or '')
        return Results(self._invocation, info, request.runtime, is_answer=_ends_the_run(request))

    async def call(self, request: ToolCallRequest, handler: Handler) -> Any:
        output = await self._call(request, handler)
        self._judged = contents_of(output)
        # Streams hold this message by now, and a middleware may change its own in place.
        return (
            output.model_copy(update={'content': copy.copy(output.content)}) if type(output) is ToolMessage else output
        )

    async def _call(self, request: ToolCallRequest, handler: Handler) -> Any:
        """Refuse a tool that is not on offer. Hand any other on as a copy whose `invoke` is `_invoke`."""
        invocation, run, tool = self._invocation, self._invocation.run, request.tool
        self._results = results = self._results_for(request)
        part = part_of_call(request.tool_call)
        if has_ticket(part.value):
            return results.refusal(Refuse(LOST))
        rules = run.tool(part.tool)
        if tool is None or rules.is_hidden or not (rules.checks_calls or self._approvals.has_asked(request)):
            if (refusal := await self._approvals.denial_of_unoffered(request, part)) is not None:
                return refusal
            if tool is None or rules.is_hidden:
                await run.invalid(part)
                offered = ', '.join(each.name for each in request.runtime.tools if not run.tool(each.name).is_hidden)
                unknown = INVALID_TOOL_NAME_ERROR_TEMPLATE.format(requested_tool=part.tool, available_tools=offered)
                return results.refusal(Refuse(unknown))
            if not (invocation.policy.follows_conversation or rules.covers('tool_result') or results.is_answer):
                return await handler(request)

        invoke = functools.partial(self._invoke, request, part, results)
        if invocation.sync:
            guarded = sdk_internals.with_methods(tool, invoke=lambda *given: run_sync(invoke(*given)))
        else:
            guarded = sdk_internals.with_methods(tool, ainvoke=invoke)
        return await handler(request.override(tool=guarded))

    async def _invoke(self, request: ToolCallRequest, part: Part, results: Results, call: Any, config: Any) -> Any:
        """Judge the call, which by now has its injected arguments, and run the tool with the values that passed."""
        invocation, run, tool = self._invocation, self._invocation.run, request.tool
        assert tool is not None
        # ToolNode has taken out whatever the model wrote for an injected parameter.
        injected = {name: value for name, value in call['args'].items() if value is not part.value.get(name, part)}
        written = {name: value for name, value in call['args'].items() if name not in injected}
        methods: dict[str, Callable[..., Any]] = {}
        if run.tool(part.tool).checks_calls or self._approvals.has_asked(request):
            parameters = _parameters(tool, injected, part.call_id)
            verdict = await self._approvals.settle(request, part._replace(value=written), parameters)
            if isinstance(verdict, Invalid) and verdict.error is not None:
                # For the tool's own handler to word.
                methods['_parse_input'] = functools.partial(_raise, verdict.error)
            elif not isinstance(verdict, Proceed):
                return results.refusal(verdict)
            else:
                async with invocation.serial:
                    arguments = await run.release(verdict)
                results.call, call = verdict.call, {**call, 'args': verdict.raw | injected}
                methods['_parse_input'] = lambda *_: arguments.typed | injected
            if self._approvals.has_scrubbed_edit:  # These are only traced: the tool gets what `_parse_input` gives.
                shown = {name: value for name, value in call['args'].items() if name not in injected}
                call = {**call, 'args': await results.scrubbed(shown) | injected}
        else:
            methods['_parse_input'] = functools.partial(_noting_arguments, tool, results)
        return await self._run(tool, methods, results, call, config)

    async def _run(self, tool: BaseTool, methods: dict[str, Any], results: Results, call: Any, config: Any) -> Any:
        """Invoke a copy of the tool with `methods`, whose function's result is judged before callbacks get it."""
        has_judged = False

        async def judged(function: Callable[..., Awaitable[Any]], *args: Any, **kwargs: Any) -> Any:
            nonlocal has_judged
            try:
                value = await function(*args, **kwargs)
            except Exception as error:
                if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
                    raise
                has_judged, failure = True, error
            else:
                has_judged = True
                return await results.judge(value, has_artifact=tool.response_format == 'content_and_artifact')
            # Outside the `except` block, or the raw error would be the context of this one, or of a guard's crash.
            raise await results.error(failure)

        # LangChain reads these functions' signatures, to learn what else to pass them.
        if self._invocation.sync:
            run = functools.wraps(tool._run)(lambda *a, **k: run_sync(judged(awaitable(tool._run), *a, **k)))
            output = sdk_internals.with_methods(tool, _run=run, **methods).invoke(call, config)
        else:
            arun = functools.wraps(tool._arun)(lambda *a, **k: judged(tool._arun, *a, **k))
            twin = sdk_internals.with_methods(tool, _arun=arun, **methods)
            # Those two would move the whole call of a sync function to a thread, away from the guards' event loop.
            is_plain = type(tool).ainvoke in (StructuredTool.ainvoke, Tool.ainvoke)
            output = await (BaseTool.ainvoke(twin, call, config) if is_plain else twin.ainvoke(call, config))
        is_invalid = isinstance(output, ToolMessage) and output.tool_call_id in self._invocation.run.not_run()
        return output if has_judged or is_invalid else await results.judge(output)


def _parameters(tool: BaseTool, injected: dict[str, Any], call_id: str) -> Parameters:
    """What the model gives the tool. Validating it fills `injected` with all else that the tool takes."""
    model = tool.args_schema
    if not isinstance(model, type):
        return Parameters(schema=model or {'properties': tool.args})

    def validate(raw: dict[str, Any]) -> dict[str, Any]:
        visible, others = sdk_internals.parse_arguments(tool, raw | given, call_id)
        injected.update(others)
        return visible

    given = dict(injected)
    return Parameters(validate, {'properties': tool.args}, model if issubclass(model, BaseModel) else None)


def _noting_arguments(tool: BaseTool, results: Results, arguments: dict[str, Any], call_id: str) -> dict[str, Any]:
    """Validate as the tool would, and keep the validated arguments for the result guards."""
    visible, injected = sdk_internals.parse_arguments(tool, arguments, call_id)
    results.call = ToolCallInfo(results.call.name, visible, results.call.tool_call_id)
    return visible | injected


def _raise(error: Exception, *_: Any) -> None:
    raise error


def _ends_the_run(request: ToolCallRequest) -> bool:
    """Whether the result is the run's answer, as it is when each tool of the step has `return_direct`."""
    if request.tool is None or not request.tool.return_direct:
        return False
    reply = last_reply(request.state['messages'])
    called = {call['name'] for call in reply.tool_calls} if reply else set()
    return all(tool.return_direct for tool in request.runtime.tools if tool.name in called)
