"""Makes LangChain's `HumanInTheLoopMiddleware` ask about calls as guards leave them, and tell the model nothing raw."""

import functools
from typing import Any, final

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, ToolCall
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from pydantic import BaseModel

from handrail.adapter import Invalid, Parameters, Proceed, run_sync
from handrail_langchain import sdk_internals
from handrail_langchain.approvals import Reviewer
from handrail_langchain.invocation import Invocation, Wiring
from handrail_langchain.messages import NOTE, last_reply, part_of_call
from handrail_langchain.tool_results import with_history_note


def with_deferred_notice(reviewer: Reviewer, wiring: Wiring) -> Reviewer:
    """A copy that leaves its notice of an edit to `Approvals`, so that result guards do not take it for the result."""

    def note(request: ToolCallRequest, edit: Any) -> None:
        wiring.invocation().pauses.edits[request.tool_call['id'] or ''] = reviewer, edit

    marks: dict[str, Any] = {NOTE: {}} if wiring.guards_results else {}
    return sdk_internals.with_edit_hooks(reviewer, lambda edit: wiring.invocation().pauses.real_edit(edit), note, marks)


@final
class BatchReview:
    """Has guards speak before a `HumanInTheLoopMiddleware` asks, so that the person sees the calls that would run."""

    def __init__(self, reviewer: Reviewer, wiring: Wiring, tools: dict[str, BaseTool]) -> None:
        self._reviewer = reviewer
        self._wiring = wiring
        self._tools = tools

    def middleware(self) -> Reviewer:
        """A copy of the reviewer, with this `after_model`."""

        def after_model(state: Any, runtime: Any) -> Any:
            return run_sync(self.after_model(state, runtime))

        return sdk_internals.with_methods(self._reviewer, after_model=after_model, aafter_model=self.after_model)

    async def after_model(self, state: Any, runtime: Any) -> Any:
        """Run the reviewer on a copy of the state that has the guarded arguments. History keeps the model's own."""
        invocation = self._wiring.invocation()
        await invocation.begin(state, runtime)
        run, messages = invocation.run, state['messages']
        if (reply := last_reply(messages)) is None:
            return None
        if (question := invocation.pauses.question) is not None:
            shown = dict(zip(question[NOTE]['calls'], question['action_requests'], strict=True))
        else:
            shown = await self._judge(invocation, reply, state, runtime)
        calls = [{**call, 'args': shown.get(at, call)['args']} for at, call in enumerate(reply.tool_calls)]
        ids = [reply.tool_calls[at]['id'] or '' for at in shown]
        as_shown = [each.model_copy(update={'tool_calls': calls}) if each is reply else each for each in messages]
        try:
            update = self._asking(
                lambda request, when: any(request.tool_call is calls[at] for at in shown),
                {**state, 'messages': as_shown},
                runtime,
            )
        except GraphInterrupt as pause:
            value = pause.args[0][0].value
            for action, own in zip(value['action_requests'], shown.values(), strict=True):
                if question is not None or own['description']:
                    reasons = [own['description']] if question else [own['description'], action['description']]
                    action['description'] = '\n\n'.join(filter(None, reasons))
            value[NOTE] = invocation.note_for(state, ids) | {'calls': list(shown)}
            raise
        if not shown:
            return update
        answers = {message.tool_call_id: message for message in update['messages'][1:]}
        invocation.pauses.reviewed |= set(ids) - answers.keys()
        for call in reply.tool_calls:
            if call['id'] in answers:
                await run.answer(part_of_call(call), approved=False)
        return {
            **update,
            'messages': [reply, *(with_history_note(message, call_id, run) for call_id, message in answers.items())],
        }

    async def _judge(self, invocation: Invocation, reply: AIMessage, state: Any, runtime: Any) -> dict[int, Any]:
        """By position, the arguments and the guards' reason to show, for each call that the reviewer asks about."""
        chosen: list[ToolCall] = []

        def note_only(request: ToolCallRequest, when: Any) -> bool:
            chosen.extend([request.tool_call] if when(request) else ())
            return False

        self._asking(note_only, state, runtime)
        run, shown = invocation.run, {}
        for at, call in enumerate(map(part_of_call, reply.tool_calls)):
            arguments, reason, rules = call.value, None, run.tool(call.tool)
            if rules.is_hidden or not any(each is reply.tool_calls[at] for each in chosen):
                continue
            if rules.checks_calls and (tool := self._tools.get(call.tool)) is not None:
                verdict = await run.call(call, _as_offered(tool), native=runtime)
                if isinstance(verdict, Proceed):
                    arguments, reason = verdict.raw, getattr(verdict, 'reason', None)
                elif not isinstance(verdict, Invalid):
                    invocation.pauses.verdicts[call.call_id] = call.value, verdict
                    continue
            run.show(call, arguments)
            shown[at] = {'args': arguments, 'description': reason}
        return shown

    def _asking(self, asks: Any, state: Any, runtime: Any) -> Any:
        """Run the reviewer, asking about the calls for which `asks(request, its own test)` holds."""
        reviewer = sdk_internals.with_methods(self._reviewer)
        reviewer.interrupt_on = {
            name: {**config, 'when': functools.partial(asks, when=config.get('when', bool))}
            for name, config in reviewer.interrupt_on.items()
        }
        return reviewer.after_model(state, runtime)


def _as_offered(tool: BaseTool) -> Parameters:
    """The parameters that the model is shown. The tool's own can be validated only with their injected arguments."""
    schema = tool.tool_call_schema
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return Parameters(lambda raw: dict(schema.model_validate(raw)), {'properties': tool.args}, schema)
    return Parameters(schema={'properties': tool.args})
