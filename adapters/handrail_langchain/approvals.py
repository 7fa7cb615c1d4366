"""Asks a person about a call with an interrupt, takes their decision, and words it for the model."""

import functools
import json
from collections.abc import Sequence
from typing import Annotated, Any, Final, final

from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolCallRequest
from langchain.agents.middleware.human_in_the_loop import ApproveDecision, EditDecision, RejectDecision
from langchain_core.messages import ToolMessage
from langgraph.config import get_config
from langgraph.types import interrupt
from pydantic import AfterValidator, Discriminator, Field
from typing_extensions import TypedDict

from handrail import PolicyError
from handrail.adapter import Ask, Invalid, Parameters, Part, Proceed, Refuse
from handrail_langchain import sdk_internals
from handrail_langchain.edited_calls import LOST, has_ticket
from handrail_langchain.invocation import Invocation
from handrail_langchain.messages import NOTE, last_reply, part_of_call
from handrail_langchain.pauses import task_id
from handrail_langchain.tool_results import Results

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

    def has_asked(self, request: ToolCallRequest) -> bool:
        """Whether a person has been asked about this call."""
        invocation = self._invocation
        is_reviewed = request.tool_call['id'] in invocation.pauses.reviewed or self._is_reviewed_per_call(request)
        return is_reviewed or invocation.pauses.question is not None

    def _is_reviewed_per_call(self, request: ToolCallRequest) -> bool:
        configs = [config for each in self._reviewers if (config := each.interrupt_on.get(request.tool_call['name']))]
        return any(config.get('when', bool)(request) for config in configs)

    @property
    def has_scrubbed_edit(self) -> bool:
        """Whether a person has put values into this call that must not be stored or traced."""
        return task_id() in self._invocation.pauses.edited_calls.latest

    async def note_denial(self, request: ToolCallRequest, output: Any) -> bool:
        """Whether a reviewer in per-call mode has rejected the call. If so, that goes on record."""
        is_denied = _is_error(output) and self._is_reviewed_per_call(request)
        if is_denied:
            await self._invocation.run.answer(part_of_call(request.tool_call), approved=False)
        return is_denied

    async def with_notice_of_edit(self, request: ToolCallRequest, output: Any, results: Results) -> Any:
        """A guarded result, after a notice of any edit. Redactors and stand-ins apply to all that a person wrote."""
        reviewer, edit = self._invocation.pauses.edits.pop(request.tool_call['id'] or '', (None, None))
        if self._edit is not None:
            reviewer, edit = reviewer or _EDITED, {'name': self._edit.tool, 'args': self._edit.value}
        if edit is not None and has_ticket(edit['args']):
            return output
        is_error = _is_error(output)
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

    async def denial_of_unoffered(self, request: ToolCallRequest, call: Part) -> ToolMessage | None:
        """Take the answer about a call whose tool has since been hidden or removed. Returns a denial."""
        if not self.has_asked(request):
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
        if (known := invocation.pauses.verdicts.get(call.call_id)) is not None and known[0] == call.value:
            return known[1]
        answered = await self._earlier_answer(request, call) if self.has_asked(request) and not self._settled else None
        while not isinstance(answered, ToolMessage):
            async with invocation.serial:
                if has_ticket((call := answered or call).value):
                    return ToolMessage(LOST, tool_call_id=call.call_id, name=call.tool, status='error')
                verdict = await run.call(call, parameters, approved=answered is not None, native=request.runtime)
                if not isinstance(verdict, Ask):
                    return verdict
                question = self._question(request, verdict)
            answered = await self._ask(call, question)
            if isinstance(answered, Part) and task_id() not in invocation.pauses.answered_tasks:
                # An answer was waiting for a question that is not on record, so it may be about another call.
                question[NOTE]['rounds'] += 1
                answered = await self._ask(call, question)
        return answered

    async def _earlier_answer(self, request: ToolCallRequest, call: Part) -> Part | ToolMessage:
        """Replay what a person has decided, for a guard or for a reviewer. Returns what `_ask` does."""
        invocation, run = self._invocation, self._invocation.run
        if (question := invocation.pauses.question) is not None:
            for _ in range(question[NOTE]['rounds'] - 1):
                self._decision(call, question)
                call = self._edit or call
            return await self._ask(call, question)
        reply = last_reply(request.state['messages'])
        is_edited = reply is None or part_of_call(request.tool_call) not in map(part_of_call, reply.tool_calls)
        async with invocation.serial:
            if (
                call.call_id not in invocation.pauses.reviewed
            ):  # In per-call mode, the person saw the call as it was written.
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
        """Interrupt with `question`, or on a resume return the next decision."""
        # With a schema, LangGraph refuses a wrong answer before it stores it.
        response: Any = interrupt(question, response_schema=_schema_for(call.tool))
        self._rounds += 1
        [decision] = response['decisions']
        if decision['type'] == 'edit':
            self._edit = call._replace(value=self._invocation.pauses.real_edit(decision['edited_action'])['args'])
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


def _is_error(output: Any) -> bool:
    return isinstance(output, ToolMessage) and output.status == 'error'


def _why_not_run(edit: dict[str, Any], verdict: Refuse) -> str:
    why = "They do not fit the tool's parameters." if isinstance(verdict, Invalid) else verdict.message
    arguments = json.dumps(edit['args'], ensure_ascii=False, default=str)
    return f'A person changed this call to {edit["name"]} with arguments {arguments}, and it did not run. {why}'
