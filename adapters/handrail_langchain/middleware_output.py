"""Judges the answers that a middleware has made or rewritten, and the results that its hooks write."""

from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from handrail.adapter import TEXT
from handrail_langchain.invocation import Invocation, Wiring, unless_failed
from handrail_langchain.messages import edited, parts_of_reply
from handrail_langchain.state_updates import as_messages, messages_in, with_values_in, written_to
from handrail_langchain.structured_output import OutputTypes
from handrail_langchain.tool_results import guarded_results


def said_in(reply: Any) -> list[Any]:
    return [part.value for part in parts_of_reply(reply)]


async def judged_replies(
    invocation: Invocation,
    messages: Sequence[BaseMessage],
    passed: Sequence[list[Any]],
    types: OutputTypes | None,
    output_tools: Collection[str],
) -> list[BaseMessage]:
    """The messages as guards leave them. `passed` is what the replies that have had their verdict say."""
    kept = list(messages)
    for position, message in enumerate(messages):
        if isinstance(message, AIMessage) and said_in(message) not in passed:
            parts = parts_of_reply(message, output_tools, position=position, may_answer=types is None)
            outcome = await invocation.run.response(parts, types.as_tools() if types else [TEXT], can_retry=False)
            kept = edited(kept, unless_failed(outcome).edits)
    return kept


async def judged_value(invocation: Invocation, value: Any) -> Any:
    if value is None or not invocation.policy.covers('output'):
        return value
    return unless_failed(await invocation.run.output(value, can_retry=False)).value


async def judged_update(wiring: Wiring, types: OutputTypes | None, update: Any, state: Any, runtime: Any) -> Any:
    """What a `before_*` or `after_*` hook returned, as the state may have it."""
    if isinstance(update, list | tuple):  # Several commands.
        return [await judged_update(wiring, types, each, state, runtime) for each in update]
    written, value = as_messages(messages_in(update)), written_to('structured_response', update)
    passed = [said_in(each) for each in state['messages'] if isinstance(each, AIMessage)] if written else []
    has_answer = value is not None or any(
        said_in(each) not in passed for each in written if isinstance(each, AIMessage)
    )
    has_answer &= wiring.policy.reviews_output
    has_result = wiring.guards_results and any(isinstance(each, ToolMessage) for each in written)
    if not (has_answer or has_result):
        return update
    invocation = wiring.invocation()
    await invocation.begin(state, runtime, at_model=True)
    kept = await judged_replies(invocation, written, passed, types, wiring.output_tools) if has_answer else written
    if has_result:
        kept = await guarded_results(invocation, kept, state['messages'], runtime)
    changes = {} if kept == written else {'messages': kept}
    if (kept_value := await judged_value(invocation, value)) is not value:
        changes['structured_response'] = kept_value
    return with_values_in(update, **changes) if changes else update
