"""Judges what a caller gives a graph, before LangGraph stores or traces it."""

import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langchain_core.messages import BaseMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from handrail import PolicyError
from handrail.adapter import BLOCKED_PROMPT, Outcome, start_of_turn
from handrail_langchain import sdk_internals
from handrail_langchain.invocation import Invocation
from handrail_langchain.messages import edited, parts_of
from handrail_langchain.state_updates import as_messages, is_overwrite, messages_in, with_values_in

Messages = list[BaseMessage]


async def admit(
    invocation: Invocation,
    given: Any,
    load: Callable[[], Awaitable[Messages]],
    overwrite: Callable[[Messages], Awaitable[object]],
    *,
    is_update: bool = False,
) -> Any:
    """The input or state update as the graph may have it. Raises `InputBlocked`, and the graph then gets nothing.

    `load` reads the thread's messages, and `overwrite` replaces some of them.
    """
    if (written := messages_in(given)) is None:
        return given
    new = as_messages(written)
    policy, wiring, outer = invocation.policy, invocation.wiring, invocation.outer
    if (
        outer is not None
        and outer.policy is policy
        and not outer.wiring.is_agent
        and outer.given
        and [(m.type, m.content) for m in new[-1:]] == [(m.type, m.content) for m in outer.given[-1:]]
    ):
        # The graph around this one has judged these very messages.
        invocation.run, invocation.given, outer.given = outer.run, new, None
        return given
    _refuse_unguarded_parent(invocation, new)

    is_plain_turn = all(message.type == 'human' for message in new)
    stored = await load() if policy.follows_conversation or not is_plain_turn else []
    messages, positions = _joined([] if is_overwrite(written) else stored, new)
    earlier = {message.id: message.content for message in stored}
    changed = [at for at, message in zip(positions, new, strict=True) if earlier.get(message.id) != message.content]
    # A client may send the whole conversation. Of that, only the last turn is new.
    outcome = await invocation.request(
        messages, [at for at in changed if is_update or _is_result_or_edit(messages, at, earlier)]
    )
    if outcome.error is not None:
        if wiring.is_agent and (refused := _refused_in_thread(invocation, messages, positions, outcome)):
            await overwrite(refused)
        raise outcome.error

    invocation.given = guarded = edited(messages, outcome.edits, outcome.refused)
    if invocation.run.is_undecided:
        if is_update or invocation.is_nested or not (wiring.may_overlap and is_plain_turn):
            await invocation.run.decide()
        elif policy.enforces('input'):
            guarded = [_held_back(invocation, each) if at in positions else each for at, each in enumerate(guarded)]
    if all(after is before for after, before in zip(guarded, messages, strict=True)):
        return given
    # An agent's state takes a message with a known id as an edit, so stored ones are scrubbed for every reader too.
    added = set(positions)
    scrubbed = [each for at, each in enumerate(guarded) if each is not messages[at] and at not in added]
    admitted = [message if at < 0 else guarded[at] for at, message in zip(positions, new, strict=True)]
    return with_values_in(given, messages=[*(scrubbed if wiring.is_agent else ()), *admitted])


def _joined(stored: Messages, new: Messages) -> tuple[Messages, list[int]]:
    """The conversation as `add_messages` will leave it, and where each new message is in it, or -1."""
    by_id: dict[object, BaseMessage] = {message.id or object(): message for message in stored}
    for message in new:
        if not isinstance(message, RemoveMessage):
            by_id[message.id or object()] = message
        elif message.id == REMOVE_ALL_MESSAGES:
            by_id.clear()
        else:
            by_id.pop(message.id, None)
    messages = list(by_id.values())
    # Backwards, so that one object given twice gets both its places.
    places: dict[int, list[int]] = {}
    for at, message in enumerate(messages):
        places.setdefault(id(message), []).append(at)
    positions = [places[id(each)].pop() if places.get(id(each)) else -1 for each in reversed(new)][::-1]
    if any(at < 0 and not isinstance(each, RemoveMessage) for at, each in zip(positions, new, strict=True)):
        # LangGraph would store the one that is replaced, which no guard has read.
        raise PolicyError('Two of these messages have one id, or one removes another. Give each message once.')
    return messages, positions


def _is_result_or_edit(messages: Messages, at: int, earlier: Mapping[str | None, Any]) -> bool:
    """Whether a supplied message needs a verdict wherever it stands, as a result or an edit of a stored one does."""
    return at >= 0 and (messages[at].type == 'tool' or messages[at].id in earlier)


def _refuse_unguarded_parent(invocation: Invocation, new: Messages) -> None:
    """Raise if the prompt comes from the state of a graph that has stored it unjudged."""
    policy = invocation.policy
    if not invocation.is_nested or invocation.outer is not None or not (policy.enforces('input') or policy.masks):
        return
    stored = as_messages(sdk_internals.messages_of_parent(invocation.config))
    prompts = [message.content for message in stored if message.type == 'human']
    if any(message.type == 'human' and message.content in prompts for message in new):
        raise PolicyError(
            'The graph around this agent stores and traces each prompt before a guard sees it. '
            'Run handrail_langchain.protect(graph, policy) in its place.'
        )


def _refused_in_thread(invocation: Invocation, messages: Messages, new: list[int], outcome: Outcome) -> Messages:
    """Placeholders for stored messages that a guard has refused, which would otherwise block every later turn."""
    parts = parts_of(messages, invocation.wiring.output_tools)
    innocent = {part.ref for part in parts[start_of_turn(parts) :] if not invocation.run.was_refused(part)}
    edits = {ref: value for ref, value in outcome.edits.items() if ref[0] not in new and ref not in innocent}
    refused = [ref for ref, value in edits.items() if value == BLOCKED_PROMPT]
    pairs = zip(edited(messages, edits, refused), messages, strict=True)
    return [after for after, before in pairs if after is not before] if refused else []


def _held_back(invocation: Invocation, prompt: BaseMessage) -> BaseMessage:
    """The placeholder that the state has for a prompt until the model's node stores the prompt itself."""
    prompt = prompt.model_copy(update={'id': prompt.id or str(uuid.uuid4())})
    invocation.undecided[prompt.id] = prompt
    return prompt.model_copy(update={'content': BLOCKED_PROMPT})
