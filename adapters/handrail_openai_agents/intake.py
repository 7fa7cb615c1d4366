"""Everything that is judged before the SDK sees it: the prompt, earlier history and input added to a paused run."""

import uuid
from collections.abc import Sequence
from typing import Any, cast

from agents import RunState, UserError

from handrail import HistoryItem, InputBlocked, ModelText, PolicyError
from handrail.verdicts import BLOCKED_ANSWER, BLOCKED_MESSAGE, BLOCKED_PROMPT
from handrail_openai_agents import pauses
from handrail_openai_agents.items import (
    Item,
    Translator,
    after_last_reply,
    as_items,
    is_prompt,
    is_result,
    reasoning_of,
    start_of_news,
    texts_of,
    with_reasoning,
    with_texts,
)
from handrail_openai_agents.scope import Scope
from handrail_openai_agents.sessions import SessionAccess


async def admit(scope: Scope, given: Any, deps: Any, conversation_id: str | None, server_held: bool) -> Any:
    """Begin a new run, and return its input as the model may see it."""
    policy = scope.policy
    stored: list[Item] = []
    access, complete = None, not server_held
    if scope.session is not None and (policy.covers('input') or policy.scrubs or policy.reads_history):
        access = SessionAccess(scope.session, scope.context)
        stored, complete = await access.read(scope.config)
    run = scope.begin(deps, _conversation(scope, conversation_id))
    run.history_is_complete = complete and _sees_its_caller(scope)

    if isinstance(given, str) and not stored:
        [text] = await run.input([given], native=scope.context)
        scope.transcript.add(as_items(text))
        return text

    if access is not None:
        stored = await _settle_unanswered(scope, access, stored)
    new = as_items(given)
    items = stored + new
    fresh = len(stored) + start_of_news(new)
    # A result that ends the input is the caller's answer to a call, and gets the whole chain.
    is_judged = is_prompt if any(map(is_prompt, items[fresh:])) else is_result
    judged = [position for position in range(fresh, len(items)) if is_judged(items[position])]
    await scrub(scope, items, judged)
    scope.cleaned = _changes(stored, items)
    if access is not None and scope.cleaned:  # Left in the session, a refused item would block every later turn.
        pairs = zip(stored, items, strict=False)
        await access.rewrite(stored, [new if new is not old and _is_refused(new) else old for old, new in pairs])

    scope.transcript.add(items[:fresh])
    items[fresh:] = await _judge_prompts(scope, items[fresh:])
    if is_judged is is_result:
        for position in judged:
            items[position] = await _judge_result(scope, items, position)
    scope.transcript.add(items[fresh:])
    return items[-1]['content'] if isinstance(given, str) else items[len(stored) :]


async def readmit(scope: Scope, state: RunState[Any], deps: Any, conversation_id: str | None) -> None:
    """Begin a resumed run, and judge what was added to its state."""
    contexts: list[Any] = []

    def note_context(context: Any) -> Item:
        contexts.append(context)
        return {}

    try:
        saved = state.to_json(context_serializer=note_context)
    except UserError:  # Some states can be resumed only in memory. Guards are told that history is incomplete.
        saved = {}
    if deps is None:  # For now. The SDK's context follows.
        deps = contexts[0] if contexts else saved.get('context', {}).get('context')
    resume(scope, saved, deps, conversation_id)
    if not (pending := as_items(state.pending_input)):
        return
    try:
        guarded = list(pending)
        await scrub(scope, guarded, [position for position, item in enumerate(guarded) if is_prompt(item)])
        scope.pending = await _judge_prompts(scope, guarded)
        await scope.run.decide()
    except InputBlocked:
        state.clear_pending_input()  # So that the run can be resumed without it.
        raise
    if scope.pending != pending:
        state.clear_pending_input()
        state.add_input(cast(Any, scope.pending))


def resume(scope: Scope, saved: Item, deps: Any, conversation_id: str | None) -> None:
    """Begin a run with the conversation in a state's JSON."""
    scope.saved, scope.is_scrubbed = saved, not scope.policy.scrubs
    notes = pauses.notes_in(saved) if scope.parent is None else {}
    if scope.notes is not None:
        scope.notes |= notes  # A call that nobody decided pauses again, and is not judged again.
    note = next(iter(notes.values()), {})
    run = scope.begin(deps, _conversation(scope, conversation_id or saved.get('conversation_id'), note))
    pauses.recall_history(scope, saved, note)
    run.history_is_complete &= _sees_its_caller(scope)


def refuse_live_input(scope: Scope) -> None:
    if scope.config.input_queue is not None and scope.policy.enforces('input'):
        raise PolicyError(
            'RunConfig.input_queue sends text to the model where no input guard can see it. '
            'Send each message as a new run, or add it to a paused run with RunState.add_input().'
        )


def _sees_its_caller(scope: Scope) -> bool:
    """False for an agent that runs as a tool in a conversation that is partly or wholly out of sight."""
    return scope.notes is not None and (scope.parent is None or scope.parent.run.history_is_complete)


def _conversation(scope: Scope, conversation_id: str | None, note: Item | None = None) -> str | None:
    if scope.parent is not None and scope.parent.run.conversation_id is not None:
        return scope.parent.run.conversation_id
    try:
        session_id = getattr(scope.session, 'session_id', None)
    except ValueError:  # A session at the provider has no id until its first use.
        session_id = None
    named = conversation_id or session_id or scope.config.group_id or (note or {}).get('conversation')
    # Stand-ins must outlive a pause, so a run that is a conversation of its own still needs a name.
    return named or (uuid.uuid4().hex if scope.policy.masks else None)


async def _settle_unanswered(scope: Scope, access: SessionAccess, stored: list[Item]) -> list[Item]:
    """Judge prompts that end the session. The verdict is stored, since next turn they are only earlier history."""
    start = next((p for p in range(after_last_reply(stored), len(stored)) if is_prompt(stored[p])), len(stored))
    if not (unanswered := stored[start:]):
        return stored
    try:
        guarded = await _judge_prompts(scope, unanswered)
        await scope.run.decide(native=scope.context)
    except InputBlocked:
        await access.rewrite(unanswered, [None if is_prompt(item) else item for item in unanswered])
        raise
    await access.rewrite(unanswered, guarded)
    return stored[:start] + guarded


async def scrub(scope: Scope, items: list[Item], skipped: Sequence[int] = ()) -> None:
    """Replace each item that the redactors change."""
    if not scope.policy.scrubs or len(skipped) == len(items):
        return
    translate, skip = Translator(scope.policy), set(skipped)
    entries: list[HistoryItem] = []
    places: list[tuple[int, int]] = []
    for position, item in enumerate(items):
        is_reasoning = item.get('type') == 'reasoning'
        translated = list(map(ModelText, reasoning_of(item))) if is_reasoning else translate(item)
        if position not in skip and ('role' in item or is_reasoning or is_result(item)):
            entries += translated
            places += ((position, index) for index in range(len(translated)))
    changed: dict[int, dict[int, str]] = {}
    for entry, text in (await scope.run.scrub(entries, native=scope.context)).items():
        position, index = places[entry]
        changed.setdefault(position, {})[index] = str(text)
    for position, texts in changed.items():
        item = items[position]
        read, write = (reasoning_of, with_reasoning) if item.get('type') == 'reasoning' else (texts_of, with_texts)
        items[position] = write(item, [texts.get(index, text) for index, text in enumerate(read(item))])


async def scrub_resumed(scope: Scope, request: list[Item]) -> None:
    """A state may date from before the policy, or come from a client."""
    items = list(request)
    await scrub(scope, items)
    await scope.run.input([], native=scope.context)
    scope.cleaned, scope.is_scrubbed = _changes(request, items), True


def _is_refused(item: Item) -> bool:
    texts = reasoning_of(item) if item.get('type') == 'reasoning' else texts_of(item)
    return any(text in (BLOCKED_PROMPT, BLOCKED_ANSWER, BLOCKED_MESSAGE) for text in texts)


def _changes(before: list[Item], after: list[Item]) -> dict[str, Item]:
    return {repr(old): new for old, new in zip(before, after, strict=False) if new is not old}


async def _judge_prompts(scope: Scope, items: list[Item]) -> list[Item]:
    texts = [texts_of(item) if is_prompt(item) else [] for item in items]
    guarded = iter(await scope.run.input([text for some in texts for text in some], native=scope.context))
    return [
        with_texts(item, [next(guarded) for _ in some]) if some else item
        for item, some in zip(items, texts, strict=True)
    ]


async def _judge_result(scope: Scope, items: list[Item], position: int) -> Item:
    item, translate = items[position], Translator(scope.policy)
    for earlier in items[:position]:
        if earlier.get('call_id') == item.get('call_id'):
            translate(earlier)
    texts = []
    for text in texts_of(item):
        decision = await scope.run.tool_result(translate.result(item.get('call_id', ''), text), native=scope.context)
        if decision.refused:
            return {**item, 'output': decision.message}
        texts.append(str(decision.value))
    return with_texts(item, texts)
