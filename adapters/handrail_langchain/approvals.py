"""Asks a person about a call with an interrupt, and holds `HumanInTheLoopMiddleware`'s approvals to the same rules."""

import functools
import json
from collections.abc import Sequence
from typing import Annotated, Any, Final, final

from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolCallRequest
from langchain.agents.middleware.human_in_the_loop import ApproveDecision, EditDecision, RejectDecision
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt
from pydantic import AfterValidator, BaseModel, Discriminator, Field
from typing_extensions import TypedDict

from handrail import PolicyError
from handrail.adapter import Ask, Invalid, Parameters, Part, Proceed, Refuse, run_sync
from handrail_langchain import sdk_internals
from handrail_langchain.edited_calls import LOST, has_ticket
from handrail_langchain.invocation import Invocation, Wiring, task_id
from handrail_langchain.messages import NOTE
from handrail_langchain.tool_results import Results, noted

Reviewer = HumanInTheLoopMiddleware[Any, Any, Any]

_DECISIONS: Final = ['approve', 'edit', 'reject']
_EDITED: Final = Reviewer({}, edit_notice='A person changed this call on purpose. Do not repeat your own.')


@final
class Approvals:
    """The questions about one call. A resume runs its node again, and `interrupt` then replays each earlier answer."""

    def __init__(self, invocation: Invocation, per_call_reviewers: Sequence[Reviewer]) -> None:
        self._invocation = invocation
        self._reviewers = per_call_reviewers
        self._rounds = 0
        """How many answers this run of the node has had."""
        self._edit: Part | None = None
        """The call as a person has changed it, in answer to a guard."""
        self._settled: tuple[Part, Proceed | Refuse | ToolMessage] | None = None

    def concern(self, request: ToolCallRequest) -> bool:
        """Whether a person has been asked about this call."""
        invocation = self._invocation
        is_reviewed = request.tool_call['id'] in invocation.reviewed or self._is_reviewed_per_call(request)
        return is_reviewed or (bool(invocation.questions) and task_id() in invocation.questions)

    def _is_reviewed_per_call(self, request: ToolCallRequest) -> bool:
        configs = [config for each in self._reviewers if (config := each.interrupt_on.get(request.tool_call['name']))]
        return any(config.get('when', bool)(request) for config in configs)

    @property
    def has_scrubbed_edit(self) -> bool:
        """Whether a person has put values into this call that must not be stored or traced."""
        return task_id() in self._invocation.edited_calls.latest

    async def note_denial(self, request: ToolCallRequest, output: Any) -> bool:
        """Record it if a reviewer in per-call mode has rejected the call."""
        if (
            is_denied := isinstance(output, ToolMessage)
            and output.status == 'error'
            and self._is_reviewed_per_call(request)
        ):
            await self._invocation.run.answer(_part_of(request.tool_call), approved=False)
        return is_denied

    async def with_what_was_decided(self, request: ToolCallRequest, output: Any, results: Results) -> Any:
        """A guarded result, after a notice of any edit. Redactors and stand-ins apply to all that a person wrote."""
        reviewer, edit = self._invocation.edits.pop(request.tool_call['id'] or '', (None, None))
        if self._edit is not None:
            reviewer, edit = reviewer or _EDITED, {'name': self._edit.tool, 'args': self._edit.value}
        if edit is not None and has_ticket(edit['args']):
            return output
        is_error = isinstance(output, ToolMessage) and output.status == 'error'
        verdict = self._settled and self._settled[1]
        # An answer has had its verdict, and is for the caller.
        if edit is not None and not isinstance(verdict, ToolMessage) and (is_error or not results.is_answer):
            ran = verdict.raw if isinstance(verdict, Proceed) and verdict.is_changed else edit['args']
            edit = {'name': edit['name'], 'args': await results.scrubbed(ran)}
            is_langchains_to_word = isinstance(verdict, Invalid) and self._edit is None
            if isinstance(verdict, Refuse) and is_error and not is_langchains_to_word:
                output = output.model_copy(update={'content': _why_not_run(edit, verdict)})
            else:
                output = sdk_internals.with_edit_notice(reviewer, output, request, edit)
        is_decided = edit is not None or self._rounds or (is_error and self._is_reviewed_per_call(request))
        return await results.scrub(output) if is_error and is_decided else output

    async def without_guards(self, request: ToolCallRequest, call: Part) -> ToolMessage | None:
        """Take the answer about a call whose tool has since been hidden or removed. Returns a denial."""
        if not self.concern(request):
            return None
        answered = await self._earlier_answer(request, call)
        return answered if isinstance(answered, ToolMessage) else None

    async def settle(
        self, request: ToolCallRequest, call: Part, parameters: Parameters
    ) -> Proceed | Refuse | ToolMessage:
        """Judge a call, and pause until a person has approved it if a guard asks for that."""
        # A retry middleware tries the same call again.
        if self._settled is None or self._settled[0] != call:
            self._settled = call, await self._settle(request, call, parameters)
        return self._settled[1]

    async def _settle(self, request: ToolCallRequest, call: Part, parameters: Parameters) -> Any:
        invocation, run = self._invocation, self._invocation.run
        if (known := invocation.verdicts.get(call.call_id)) is not None and known[0] == call.value:
            return known[1]
        answered = await self._earlier_answer(request, call) if self.concern(request) and not self._settled else None
        while not isinstance(answered, ToolMessage):
            async with invocation.serial:
                if has_ticket((call := answered or call).value):
                    return ToolMessage(LOST, tool_call_id=call.call_id, name=call.tool, status='error')
                verdict = await run.call(call, parameters, approved=answered is not None, native=request.runtime)
                if not isinstance(verdict, Ask):
                    return verdict
                question = self._question(request, verdict)
            answered = await self._ask(call, question)
            if isinstance(answered, Part) and task_id() not in invocation.answered_tasks:
                # An answer was waiting for a question that is not on record, so it may be about another call.
                question[NOTE]['rounds'] += 1
                answered = await self._ask(call, question)
        return answered

    async def _earlier_answer(self, request: ToolCallRequest, call: Part) -> Part | ToolMessage:
        invocation, run = self._invocation, self._invocation.run
        if (question := invocation.questions.get(task_id())) is not None:
            for _ in range(question[NOTE]['rounds'] - 1):
                self._decision(call, question)
                call = self._edit or call
            return await self._ask(call, question)
        reply = next(each for each in reversed(request.state['messages']) if isinstance(each, AIMessage))
        is_edited = _part_of(request.tool_call) not in map(_part_of, reply.tool_calls)
        async with invocation.serial:
            if call.call_id not in invocation.reviewed:  # In per-call mode, the person saw the call as it was written.
                run.show(call, call.value)
            await run.answer(call, approved=True, edit=call.value if is_edited else None)
        return call

    async def _ask(self, call: Part, question: dict[str, Any]) -> Part | ToolMessage:
        """Pause for the answer, and record it. Returns the call as it was approved, or the denial for the model."""
        decision = self._decision(call, question)
        call, is_approved = self._edit or call, decision['type'] != 'reject'
        async with self._invocation.serial:
            edit = call.value if decision['type'] == 'edit' else None
            await self._invocation.run.answer(call, approved=is_approved, edit=edit)
        if is_approved:
            return call
        denial = ' '.join(
            filter(None, ['A person rejected this call, and the tool did not run.', decision.get('message')])
        )
        return ToolMessage(denial, tool_call_id=call.call_id, name=call.tool, status='error')

    def _decision(self, call: Part, question: dict[str, Any]) -> Any:
        # With a schema, LangGraph refuses a wrong answer before it stores it.
        response: Any = interrupt(question, response_schema=_schema_for(call.tool))
        self._rounds += 1
        [decision] = response['decisions']
        if decision['type'] == 'edit':
            self._edit = call._replace(value=self._invocation.real_edit(decision['edited_action'])['args'])
        return decision

    def _question(self, request: ToolCallRequest, verdict: Ask) -> dict[str, Any]:
        name, call_id = verdict.call.name, verdict.call.tool_call_id
        if sdk_internals.checkpointer_in(get_config()) is None:
            fix = 'Pass checkpointer= to create_agent, or to the graph around it, and a thread_id to each run.'
            raise self._invocation.run.fail(
                PolicyError(f'A call of {name!r} needs approval, and this run cannot pause. {fix}')
            )
        action = {'name': name, 'args': verdict.raw, 'description': verdict.reason or '', 'tool_call_id': call_id}
        return {
            'action_requests': [action],
            'review_configs': [{'action_name': name, 'allowed_decisions': _DECISIONS}],
            NOTE: self._invocation.note_for(request.state, [call_id]) | {'rounds': self._rounds + 1},
        }


@functools.lru_cache(maxsize=256)
def _schema_for(tool: str) -> Any:
    """What answers a question about a call of `tool`."""

    def same_tool(decision: Any) -> Any:
        if decision['type'] == 'edit' and decision['edited_action']['name'] != tool:
            raise ValueError(f'An edit may change the arguments of {tool!r}, but not the tool.')
        return decision

    class ApprovalResponse(TypedDict):
        decisions: Annotated[
            list[
                Annotated[
                    ApproveDecision | EditDecision | RejectDecision, Discriminator('type'), AfterValidator(same_tool)
                ]
            ],
            Field(min_length=1, max_length=1),
        ]

    return ApprovalResponse


def _why_not_run(edit: dict[str, Any], verdict: Refuse) -> str:
    why = "They do not fit the tool's parameters." if isinstance(verdict, Invalid) else verdict.message
    arguments = json.dumps(edit['args'], ensure_ascii=False, default=str)
    return f'A person changed this call to {edit["name"]} with arguments {arguments}, and it did not run. {why}'


def with_deferred_notice(reviewer: Reviewer, wiring: Wiring) -> Reviewer:
    """A copy that leaves its notice of an edit to `Approvals`, so that result guards do not take it for the result."""

    def note(request: ToolCallRequest, edit: Any) -> None:
        wiring.invocation().edits[request.tool_call['id'] or ''] = reviewer, edit

    marks: dict[str, Any] = {NOTE: {}} if wiring.guards_results else {}
    return sdk_internals.with_edit_hooks(reviewer, lambda edit: wiring.invocation().real_edit(edit), note, marks)


def _part_of(call: ToolCall) -> Part:
    return Part(None, 'call', call['args'], call['name'], call['id'] or '')


@final
class BatchReview:
    """Has guards speak before a `HumanInTheLoopMiddleware` asks, so that the person sees the calls that would run."""

    def __init__(self, reviewer: Reviewer, wiring: Wiring, tools: dict[str, BaseTool]) -> None:
        self._reviewer = reviewer
        self._wiring = wiring
        self._tools = tools

    def middleware(self) -> Reviewer:
        def after_model(state: Any, runtime: Any) -> Any:
            return run_sync(self.after_model(state, runtime))

        return sdk_internals.with_methods(self._reviewer, after_model=after_model, aafter_model=self.after_model)

    async def after_model(self, state: Any, runtime: Any) -> Any:
        invocation = self._wiring.invocation()
        await invocation.begin(state, runtime)
        run, messages = invocation.run, state['messages']
        if (reply := next((each for each in reversed(messages) if isinstance(each, AIMessage)), None)) is None:
            return None
        if (question := invocation.questions.get(task_id())) is not None:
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
        invocation.reviewed |= set(ids) - answers.keys()
        for call in reply.tool_calls:
            if call['id'] in answers:
                await run.answer(_part_of(call), approved=False)
        return {**update, 'messages': [reply, *(noted(message, call_id, run) for call_id, message in answers.items())]}

    async def _judge(self, invocation: Invocation, reply: AIMessage, state: Any, runtime: Any) -> dict[int, Any]:
        """By position, the arguments and the guards' reason to show, for each call that the reviewer asks about."""
        chosen: list[ToolCall] = []

        def note_only(request: ToolCallRequest, when: Any) -> bool:
            chosen.extend([request.tool_call] if when(request) else ())
            return False

        self._asking(note_only, state, runtime)
        run, shown = invocation.run, {}
        for at, call in enumerate(map(_part_of, reply.tool_calls)):
            arguments, reason, rules = call.value, None, run.tool(call.tool)
            if rules.is_hidden or not any(each is reply.tool_calls[at] for each in chosen):
                continue
            if rules.checks_calls and (tool := self._tools.get(call.tool)) is not None:
                verdict = await run.call(call, _as_offered(tool), native=runtime)
                if isinstance(verdict, Proceed):
                    arguments, reason = verdict.raw, getattr(verdict, 'reason', None)
                elif not isinstance(verdict, Invalid):
                    invocation.verdicts[call.call_id] = call.value, verdict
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
