"""Has the core guard the prompt, the history and each request, and carries out a blocked prompt."""

import copy
import inspect
from collections.abc import Collection, Container, Mapping, Sequence
from itertools import filterfalse
from typing import Any, Final, Literal

from pydantic_ai import RunContext, UserPromptNode
from pydantic_ai.messages import (
    CompactionPart,
    InstructionBaselinePart,
    InstructionDeltaPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from handrail.adapter import Edits
from handrail_pydantic_ai.messages import edit_message, last_response, mark_attached, read_messages, trailing_requests
from handrail_pydantic_ai.sdk_internals import edit_queue
from handrail_pydantic_ai.state import RunState

OnInputBlock = Literal['answer', 'raise']

_SAVED: Final = 'handrail'
_SERVER_HELD: Final = ('openai_conversation_id', 'openai_previous_response_id')


class Prompts:
    """The messages of one run, on their way to the model."""

    has_started = False

    def __init__(self, state: RunState, on_input_block: OnInputBlock) -> None:
        self._state = state
        self._run = state.run
        self._on_input_block = on_input_block
        self._reads = state.policy.follows_conversation or state.policy.covers('input')
        self._guarded: dict[int, tuple[Any, Any]] = {}
        """By `id`, the SDK's parts that are fit to send, each with its content as it was then."""

    @property
    def _key(self) -> str:
        """Where in a paused response's metadata this policy's state waits."""
        return f'{_SAVED} {self._state.position + 1}' if self._state.position else _SAVED

    def note_guarded(self, *messages: ModelMessage) -> None:
        for message in messages:
            for part in message.parts:
                self._guarded[id(part)] = part, _content_of(part)

    def _is_guarded(self, message: ModelMessage) -> bool:
        for part in message.parts:
            if id(part) not in self._guarded or self._guarded[id(part)][1] != _content_of(part):
                return False
        return True

    def copy_end_of_history(self, ctx: RunContext[Any]) -> None:
        """Copy the end of the caller's history, which later stages edit in place."""
        messages = ctx.messages
        for position in range(max(trailing_requests(messages) - 1, 0), len(messages)):
            message = messages[position] = copy.copy(messages[position])
            message.parts = list(map(copy.copy, message.parts))  # type: ignore[assignment]

    async def start(self, ctx: RunContext[Any], node: UserPromptNode[Any, Any]) -> None:
        """Guard the history and the prompt before instructions, processors or tools can read them."""
        self.has_started = True
        if self._state.refusal is not None:
            return
        if node.deferred_tool_results is not None and (paused := last_response(ctx.messages)) is not None:
            self._run.resume(saved := (paused.metadata or {}).get(self._key, {}))
            self._state.is_unrecorded = not saved and paused.run_id is None
            self._state.calls.kept_edits.update(saved.get('edits', {}))
            self._state.unguardable_tools = saved.get('unhooked', ())
        if self._state.policy.reads_history and any(_is_compacted(message) for message in ctx.messages):
            self._run.settings.history_is_complete = False
        prompt = [] if node.user_prompt is None else [ModelRequest([UserPromptPart(node.user_prompt)])]
        try:
            outcome = await self._run.request(read_messages([*ctx.messages, *prompt]))
            self._apply(ctx, outcome.edits, prompt, outcome.refused)
            self.note_guarded(*ctx.messages)
            if outcome.error is None and self._run.is_undecided and _computes_a_system_prompt(node, ctx):
                await self._run.decide()  # History keeps a system prompt for good, and this one may quote the prompt.
        except BaseException:
            self.withdraw(ctx, prompt)
            if self._run.refusal is None:
                raise
        finally:
            for request in prompt:
                node.user_prompt = request.parts[0].content  # type: ignore[union-attr,assignment]
        self._note_refusal()

    def note_renamed(self, former_names: Mapping[str, Collection[str]]) -> bool:
        """See `Run.note_renamed`."""
        if has_changed := self._run.note_renamed(former_names):
            self._guarded.clear()
            self._reads = True
        return has_changed

    def note_results(self, request: ModelMessage, prompt: object) -> None:
        """Take the request that holds a step's results, before a history processor can drop them."""
        mark_attached(request, prompt)
        if self._state.policy.reads_history and isinstance(request, ModelRequest):
            self._run.record([part for part in read_messages([request]) if part.call_id])
        elif not self._state.policy.follows_conversation and {*map(type, request.parts)} == {ToolReturnPart}:
            self.note_guarded(request)

    async def guard_queue(self, ctx: RunContext[Any], *, is_idle: bool) -> None:
        """Guard the enqueued messages that are due, before an event or a processor gets them."""
        due = (pending for pending in ctx.pending_messages or () if is_idle or pending.priority == 'asap')
        if self._reads and (queued := [message for pending in due for message in pending.messages]):
            outcome = await self._run.request(read_messages([*ctx.messages, *queued], ctx.run_id))
            self._apply(ctx, outcome.edits)
            self._note_refusal()

    async def guard_request(self, ctx: RunContext[Any], request: ModelRequestContext) -> None:
        """Guard what other capabilities and the run itself have added to a request."""
        # With 'auto', the id comes from the history, which the caller therefore holds.
        if (settings := request.model_settings) and any(
            settings.get(key, 'auto') not in (None, 'auto') for key in _SERVER_HELD
        ):
            self._run.settings.history_is_complete = False
        if not (unguarded := list(filterfalse(self._is_guarded, request.messages)) if self._reads else []):
            return
        # The last response tells the core where this turn begins.
        turn = max(trailing_requests(request.messages) - 1, 0)
        earlier = {*map(id, request.messages[:turn])}
        messages = [message for message in unguarded if id(message) in earlier] + request.messages[turn:]
        outcome = await self._run.request(read_messages(messages, ctx.run_id), is_stored=False)
        if outcome.edits:
            request.messages = [edit_message(message, outcome.edits, outcome.refused) for message in request.messages]
            self._apply(ctx, outcome.edits, refused=outcome.refused)
        if outcome.error is not None:
            self.withdraw(ctx)
            self._note_refusal()
        self.note_guarded(*request.messages[turn:])

    async def enforce_if_bypassed(self, ctx: RunContext[Any]) -> None:
        """Enforce the prompt's verdict if another capability answered in the model's place. Raises `InputBlocked`."""
        if self._run.is_undecided and self._run.failure is None:
            await self._run.decide()
        if (refusal := self._state.refusal) is not None and not self._state.has_refused:
            raise refusal

    def refuse(self) -> ModelResponse:
        """The response to a blocked prompt. Unless its text can be the run's answer, the run then raises."""
        state = self._state
        self._note_refusal()
        assert state.refusal is not None and state.parameters is not None
        if self._on_input_block == 'answer' and state.parameters.output_mode == 'text':
            for each in (state, *state.siblings):
                each.has_refused = True
        return ModelResponse([TextPart(state.refusal_text)])

    def refuse_now(self) -> ModelResponse:
        """`refuse`, for a hook from which the block can be raised at once."""
        response = self.refuse()
        if self._state.refusal is not None and not self._state.has_refused:
            raise self._state.refusal
        return response

    def withdraw(self, ctx: RunContext[Any], prompt: Sequence[ModelRequest] = ()) -> None:
        """Take prompts that have not passed out of the history, with the instructions that may quote them."""
        if edits := self._run.withdraw(read_messages([*ctx.messages, *prompt], ctx.run_id)):
            self._apply(ctx, edits, prompt)
            for message in ctx.messages[trailing_requests(ctx.messages) :]:
                if self._run.is_undecided and isinstance(message, ModelRequest):
                    message.instructions = None
                    records = InstructionBaselinePart | InstructionDeltaPart
                    message.parts = [part for part in message.parts if not isinstance(part, records)]

    def pause(self, ctx: RunContext[Any]) -> None:
        """Save the core's state in the history, where a resumed run finds it."""
        saved = self._run.dump(read_messages(ctx.messages))
        saved.pop('conversation', None)  # Each message has it.
        own = {'edits': dict(self._state.calls.kept_edits), 'unhooked': list(self._state.unguardable_tools)}
        saved |= {key: value for key, value in own.items() if value}
        if saved and (paused := last_response(ctx.messages)) is not None:
            paused.metadata = {**(paused.metadata or {}), self._key: saved}

    def _note_refusal(self) -> None:
        self._state.raise_failure()
        if (refusal := self._run.refusal) is not None:
            for state in (self._state, *self._state.siblings):
                state.refusal = state.refusal or refusal

    def _apply(
        self, ctx: RunContext[Any], edits: Edits, prompt: Sequence[ModelRequest] = (), refused: Container[Any] = ()
    ) -> None:
        """Edit the history. The run's own requests change in place, as events, nodes and spans hold them too."""
        if not edits:
            return
        turn = trailing_requests(ctx.messages)
        for position, message in enumerate([*ctx.messages, *prompt]):
            edited = edit_message(message, edits, refused)
            if isinstance(message, ModelRequest) and (position >= turn or message.run_id == ctx.run_id):
                message.parts = edited.parts  # type: ignore[assignment]
            else:
                ctx.messages[position] = edited
        edit_queue(ctx, lambda message: edit_message(message, edits))


def has_open_questions(messages: Sequence[ModelMessage]) -> bool:
    """Whether a history ends in a pause at which a policy noted what a person was shown."""
    paused = last_response(messages)
    notes = (paused.metadata or {}) if paused is not None else {}
    return any(key.startswith(_SAVED) and isinstance(note, dict) and 'asked' in note for key, note in notes.items())


def _content_of(part: Any) -> Any:
    """A copy of a prompt's content, which a hook may change in place."""
    return copy.copy(part.content) if type(part) is UserPromptPart else None


def _is_compacted(message: ModelMessage) -> bool:
    return any(isinstance(part, CompactionPart) for part in message.parts)


def _computes_a_system_prompt(node: UserPromptNode[Any, Any], ctx: RunContext[Any]) -> bool:
    """Whether a system prompt function that takes the context is about to run."""
    runners = node.system_prompt_dynamic_functions.values() if ctx.messages[1:] else node.system_prompt_functions
    return any(inspect.signature(runner.function).parameters for runner in runners)
