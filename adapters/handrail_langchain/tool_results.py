"""Judges what a tool returns in each of its forms: a value, one with an artifact, a `ToolMessage` or a `Command`."""

import copy
from collections.abc import Sequence
from typing import Any, final

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.types import Command

from handrail import ToolCallInfo
from handrail.adapter import TEXT, Keep, Refuse, Run
from handrail_langchain.content_blocks import readable, with_readable
from handrail_langchain.invocation import Invocation, unless_failed
from handrail_langchain.messages import NOTE, edited, parts_of
from handrail_langchain.state_updates import as_messages, messages_in, with_values_in


class _Refused(Exception):
    def __init__(self, verdict: Refuse) -> None:
        self.verdict = verdict


@final
class Results:
    """Judges and scrubs what stands as the result of one call."""

    def __init__(self, invocation: Invocation, call: ToolCallInfo, native: Any, *, is_answer: bool) -> None:
        self._invocation, self._run = invocation, invocation.run
        self.call = call
        self._native = native
        self.is_answer = is_answer and invocation.policy.reviews_output
        self.is_retry = False
        """Whether the model has been told to try again."""

    def refusal(self, verdict: Refuse | ToolMessage) -> ToolMessage:
        if isinstance(verdict, ToolMessage):
            return verdict
        self.is_retry = verdict.is_retry
        return ToolMessage(verdict.message, tool_call_id=self.call.tool_call_id, name=self.call.name, status='error')

    async def error(self, error: Exception) -> Exception:
        async with self._invocation.serial:
            return await self._run.tool_error(self.call, error, native=self._native)

    async def judge(self, output: Any, *, has_artifact: bool = False) -> Any:
        """What stands for `output`, in the same form. A refusal replaces all of it, a `Command`'s update included."""
        is_pair = has_artifact and isinstance(output, tuple) and len(output) == 2
        async with self._invocation.serial:
            try:
                return await self._with_artifact(*output) if is_pair else await self._any_form(output)
            except _Refused as refused:
                message = self.refusal(refused.verdict)
                return (message, None) if has_artifact else message

    async def scrub(self, message: ToolMessage) -> ToolMessage:
        """A message that is no new result, such as a denial, after the redactors and with stand-ins."""
        content = readable(message.content)
        if (kept := await self.scrubbed(content)) is not content:
            message = message.model_copy(update={'content': with_readable(message.content, kept)})
        if message.artifact is not None and (kept := await self.scrubbed(message.artifact)) is not message.artifact:
            message = message.model_copy(update={'artifact': kept})
        return message

    async def _any_form(self, output: Any) -> Any:
        if isinstance(output, list) and output and all(isinstance(each, Command | ToolMessage) for each in output):
            return [await self._any_form(each) for each in output]
        if isinstance(output, Command):
            return await self._command(output)
        if isinstance(output, ToolMessage):
            content, artifact = await self._with_artifact(output.content, output.artifact)
            if content is output.content and artifact is output.artifact:
                return output
            return output.model_copy(update={'content': with_readable('', content), 'artifact': artifact})
        verdict = await self._run.result(self.call, value := readable(output), native=self._native)
        if not isinstance(verdict, Keep):
            raise _Refused(verdict)
        kept = await self._as_answer(verdict.value) if self.is_answer else verdict.value
        if kept is not value:
            output = kept if value is output else with_readable(output, kept)
        if self.is_answer and self._invocation.policy.masks:
            stored = with_readable('', output)
            self._invocation.answers.append(((self.call.tool_call_id, stored), await self._run.restore(stored)))
        return output

    async def _as_answer(self, value: Any) -> Any:
        outcome = unless_failed(await self._run.output(value, formats=[TEXT] if isinstance(value, str) else []))
        if outcome.retry is not None:
            raise _Refused(Refuse(outcome.retry, is_retry=True))
        return outcome.value

    async def _with_artifact(self, content: Any, artifact: Any) -> tuple[Any, Any]:
        """The model never gets an artifact, but checkpoints and traces do, and it is often the content's source."""
        kept = await self._any_form(content)
        if artifact is None:
            return kept, None
        # Redactors can clean it. There is no telling where it holds what any other guard took out.
        if kept is not content and readable(kept) != await self.scrubbed(readable(content)):
            return kept, None
        return kept, await self.scrubbed(artifact)

    async def scrubbed(self, value: Any) -> Any:
        """A value after the tool's result redactors, and with stand-ins."""
        return await self._invocation.scrubbed(value, self.call.name, self.call.tool_call_id)

    async def _command(self, command: Command[Any]) -> Command[Any]:
        """Judge the call's own message in the update, and scrub any others."""
        given = as_messages(messages_in(command))
        own = {at for at, each in enumerate(given) if getattr(each, 'tool_call_id', None) == self.call.tool_call_id}
        others = [part for part in parts_of(given, self._invocation.wiring.output_tools) if part.ref[0] not in own]  # type: ignore[index]
        messages = edited(given, unless_failed(await self._run.scrub(others)).edits)
        messages = [await self._any_form(each) if at in own else each for at, each in enumerate(messages)]
        return command if all(map(lambda a, b: a is b, messages, given)) else with_values_in(command, messages=messages)


def contents_of(output: Any) -> list[Any]:
    """What the messages of a result hold now. A middleware may change them in place."""
    if isinstance(output, list):
        return [contents_of(each) for each in output]
    messages = as_messages(messages_in(output)) if isinstance(output, Command) else [output]
    return [(copy.deepcopy(getattr(each, 'content', None)), id(getattr(each, 'artifact', None))) for each in messages]


async def guarded_results(
    invocation: Invocation, written: Sequence[BaseMessage], earlier: Sequence[BaseMessage], native: Any
) -> list[BaseMessage]:
    """Messages from outside the tools' node. A call's first result is judged; a denial or a rewrite is scrubbed."""
    replies = [each for each in (*earlier, *written) if isinstance(each, AIMessage)]
    calls = {call['id']: call for reply in replies for call in reply.tool_calls}
    answered = {each.tool_call_id for each in earlier if isinstance(each, ToolMessage)}
    kept = list(written)
    for at, message in enumerate(written):
        if isinstance(message, ToolMessage):
            call: Any = calls.get(message.tool_call_id) or {'name': message.name or '', 'args': {}}
            if call['name'] not in invocation.wiring.output_tools:
                info = ToolCallInfo(call['name'], call['args'], message.tool_call_id)
                results = Results(invocation, info, native, is_answer=False)
                is_new = message.tool_call_id not in answered and message.status != 'error'
                kept[at] = await (results.judge(message) if is_new else results.scrub(message))
    return kept


def with_history_note(output: Any, call_id: str | None, run: Run) -> Any:
    """A result with what `after_reading` must know on later turns: that it never ran, or what inner agents read."""
    note = {key: value for key, value in (('not_run', call_id in run.not_run()), ('read', run.read_inside())) if value}
    if not note:
        return output
    if isinstance(output, ToolMessage) and output.tool_call_id == call_id:
        return output.model_copy(update={'response_metadata': {**output.response_metadata, NOTE: note}})
    if isinstance(output, Command) and isinstance(messages := messages_in(output), list):
        return with_values_in(output, messages=with_history_note(messages, call_id, run))
    return [with_history_note(each, call_id, run) for each in output] if isinstance(output, list) else output
