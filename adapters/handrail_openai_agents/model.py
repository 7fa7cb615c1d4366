"""Wraps a model, so that its response is judged before the SDK, a hook, a span or the caller sees it."""

import copy
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Final, TypeVar

from agents import Model, ModelResponse, ModelTracing, RunConfig
from openai.types.responses import ResponseCompletedEvent

from handrail.adapter import TEXT, VERDICT_IN, Outcome, close_iterator
from handrail_openai_agents import sdk_internals
from handrail_openai_agents.output_types import answer_format, read_as_judged
from handrail_openai_agents.overlay import Overlay, original
from handrail_openai_agents.scope import CURRENT, Scope, SetAside
from handrail_openai_agents.sessions import save_held_items
from handrail_responses import retries
from handrail_responses.events import EventGuard, with_output
from handrail_responses.items import (
    NOT_RUN,
    READ,
    RETRIES,
    as_item,
    as_items,
    edited,
    parts_of,
    with_notes,
)
from handrail_responses.output import Output, message

T = TypeVar('T')

_LAST_EVENTS: Final = ('response.completed', 'response.incomplete')
_POSITIONAL: Final = ('system_instructions', 'input', 'model_settings', 'tools', 'output_schema', 'handoffs', 'tracing')


def guard_model(model: Any) -> Any:
    """A guarded `Model`, if the run needs one. A name stays a name, which keeps the SDK's default settings for it."""
    if model is None or isinstance(model, str) or ((scope := CURRENT.get()) and not scope.guards_model):
        return model
    return _GuardedModel(model)


def guard_config(config: RunConfig | dict[str, Any]) -> Any:
    return _GuardedConfig(RunConfig(**config) if isinstance(config, dict) else config)


class _GuardedConfig(Overlay):
    """Guards the model that a run's configuration sets or provides, even one that a tool puts there later."""

    __dataclass_fields__ = RunConfig.__dataclass_fields__  # For `dataclasses.replace`.
    model = property(lambda self: guard_model(self._wrapped.model))
    model_provider = property(lambda self: _GuardedProvider(self._wrapped.model_provider))

    def __init__(self, config: RunConfig) -> None:
        super().__init__(config)
        object.__setattr__(self, '__dict__', vars(config))  # The other fields are the original's own.


class _GuardedProvider(Overlay):
    def get_model(self, model_name: str | None) -> Any:
        return guard_model(self._wrapped.get_model(model_name))


class _Claimed(list[Any]):
    """Marks a request whose response will be judged. The model that gets it may wrap a guarded one."""


class _GuardedModel(Overlay):
    async def get_response(self, *args: Any, **options: Any) -> ModelResponse:
        model: Model = self._wrapped
        sdk_internals.pass_on_dispatch(self, model)
        if (call := _ModelCall.of(args, options)) is None:
            return await model.get_response(*args, **options)
        request = await call.prepare()
        response = await call.beside_input_guards(lambda: model.get_response(**request))
        if not (call.scope.policy.reviews_output or call.notes()):
            call.scope.step.is_judged = True
            return response
        output = call.read(response.output, response)
        outcome = await call.scope.run.response(output.parts, call.formats)
        if (kept := call.conclude(output, outcome)) is not None:
            response = copy.copy(response)
            response.output = kept
        if outcome.retry is not None:
            response.end_turn = False
        return response

    def stream_response(self, *args: Any, **options: Any) -> AsyncIterator[Any]:
        model: Model = self._wrapped
        sdk_internals.pass_on_dispatch(self, model)
        call = _ModelCall.of(args, options)
        return model.stream_response(*args, **options) if call is None else _stream(model, call)


class _ModelCall:
    """One request of a guarded run, and the verdict on its response."""

    def __init__(self, scope: Scope, request: dict[str, Any]) -> None:
        self.scope, self._request = scope, request
        given = request['input']
        items = as_items(given) if isinstance(given, str) else given
        self._items = [item if type(item) is dict else as_item(item) for item in items]
        self._is_held = bool(request.get('previous_response_id') or request.get('conversation_id'))
        self.formats = [answer_format(request['output_schema'])]

    @staticmethod
    def of(args: tuple[Any, ...], options: dict[str, Any]) -> '_ModelCall | None':
        """`None` if the request is not the run's own: an agent inside a tool or a guard may borrow the model."""
        scope, request = CURRENT.get(), dict(zip(_POSITIONAL, args, strict=False), **options)
        if scope is None or not scope.step.awaits_model or request['system_instructions'] != scope.step.instructions:
            return None
        return None if type(request['handoffs']) is _Claimed else _ModelCall(scope, request)

    async def prepare(self) -> dict[str, Any]:
        """The request as the wrapped model gets it."""
        scope, request = self.scope, dict(self._request)
        request |= {'handoffs': _Claimed(request['handoffs']), 'tools': list(map(original, request['tools']))}
        # The model writes its span before any verdict.
        if request['tracing'] is ModelTracing.ENABLED and (scope.run.is_undecided or scope.policy.enforces('output')):
            request['tracing'] = ModelTracing.ENABLED_WITHOUT_DATA
        items = (
            await self._scrubbed()
            if scope.policy.follows_conversation or scope.has_renamed_tools
            else list(self._items)
        )
        for each in reversed(scope.set_aside):
            if self._items[each.position - 1 : each.position] == each.follows:
                items[each.position : each.position] = each.items
        asked = retries.exchange(scope.retries)  # A provider that holds the history has all but the last message.
        items = retries.expanded(item for item in items if item is not None) + (asked[-1:] if self._is_held else asked)
        if items != self._items:
            request['input'] = items
        return request

    async def _scrubbed(self) -> list[Any]:
        """The request's items after the redactors, with `None` for one that is dropped."""
        scope, items = self.scope, list[Any](self._items)
        # Only calls, results and what a state held. The rest has been judged, or the application's filter added it.
        positions = [at for at, item in enumerate(items) if scope.resumed_texts or 'call_id' in item]
        readable = as_items(items[at] for at in positions)
        parts = parts_of(readable, scope.policy.mentioned)
        chosen = [part for part in parts if part.call_id or part.value in scope.resumed_texts]
        with scope:
            outcome = await scope.run.request(chosen, is_stored=False)
        for at, item in zip(positions, edited(readable, outcome.edits, outcome.refused), strict=True):
            items[at] = item
        return items

    async def beside_input_guards(self, call: Callable[[], Awaitable[T]]) -> T:
        """Await `call` while any parallel guards decide, and store the prompt once they have passed it."""
        if not self.scope.run.is_undecided:
            self.scope.raise_failure()
            return await call()
        try:
            with self.scope:
                return await self.scope.run.call_model(call)
        finally:
            await save_held_items(self.scope)

    def read(self, items: list[Any], turn: Any) -> Output:
        """`turn` has the model's `end_turn` and `checkpoint_reason`, or is `None`."""
        goes_on = turn is not None and (turn.end_turn is False or bool(turn.checkpoint_reason))
        return Output(items, self.scope.policy.mentioned, goes_on=goes_on, is_typed=self.formats != [TEXT])

    def notes(self) -> dict[str, list[str]]:
        """What later runs must know of the calls before this request, and cannot tell from their results."""
        notes = {NOT_RUN: list(self.scope.run.not_run()), READ: self.scope.run.read_inside()}
        return {key: note for key, note in notes.items() if note}

    def conclude(self, output: Output, outcome: Outcome) -> list[Any] | None:
        """The items that the SDK gets in place of the model's, if any."""
        scope, step = self.scope, self.scope.step
        step.is_judged = True
        if outcome.error is not None:
            # A hook raises the failure. Raised from the model, it would lose the response's usage and invite a retry.
            step.withheld = scope.placeholder()
            return [message(step.withheld)]
        if outcome.retry is not None:
            scope.retries.append(outcome.retry)
            return []
        if outcome.set_aside:
            signed = [as_item(output.items[at]) for at in sorted({at for at, _ in outcome.set_aside})]
            scope.set_aside.append(SetAside(signed, len(self._items), self._items[-1:]))
        if self.formats != [TEXT] and outcome.has_answer:
            read_as_judged(self._request['output_schema'], outcome.value)
        elif outcome.sources and not outcome.has_answer:
            [step.unparsed] = outcome.sources.values()
        instructions, scope.retries = scope.retries, []
        notes = self.notes() | ({RETRIES: instructions} if instructions else {})
        if notes and not self._is_held:
            return with_notes(output.edited(outcome.edits), notes)
        return output.edited(outcome.edits) if outcome.edits else None


async def _stream(model: Model, call: _ModelCall) -> AsyncIterator[Any]:
    """The model's events as guards leave them. A stream that is sure to be blocked is closed and completed early."""
    request = await call.prepare()
    positional = [request.pop(name) for name in _POSITIONAL]  # As the SDK passes them.
    stream = call.scope.run.stream(call.formats)
    events: Any = model.stream_response(*positional, **request)
    events = stream.watching(events, is_last=lambda event: event.type == 'response.completed')
    try:
        # While parallel guards decide, the rest of the stream waits in the connection.
        event = await call.beside_input_guards(functools.partial(anext, events, None))
        guard, done, opened = EventGuard(stream), [], getattr(event, 'response', None)
        is_read, is_enforced = call.scope.policy.covers('output'), call.scope.policy.enforces('output')
        while event is not None:
            kind = None if event is VERDICT_IN else event.type
            turn = sdk_internals.turn_decision(event) if kind in _LAST_EVENTS else None
            if kind == 'response.output_item.done':
                done.append(event.item)
            if kind is None:
                shown = await guard.poll()
            elif kind == 'response.completed' or (turn is not None and turn.checkpoint_reason):
                output = call.read(event.response.output or done, turn)
                shown, outcome = await guard.finish(output)
                if (kept := call.conclude(output, outcome)) is not None:
                    event = with_output(event, kept)
                if outcome.retry is not None:
                    event = Model.with_turn_decision(event, end_turn=False)
                shown = [*shown, guard.send(event)]
            else:
                shown = await guard.feed(event) if is_read else []
            if not is_enforced:  # A shadow guard only reads.
                shown = [] if kind is None else [event]
            for each in shown:
                yield each
            if stream.is_blocked and opened is not None and kind not in _LAST_EVENTS:
                await close_iterator(events)
                response, opened = opened.model_copy(update={'output': guard.so_far()}), None
                event = ResponseCompletedEvent.construct(type='response.completed', response=response)
            else:
                event = await anext(events, None)
    finally:
        await close_iterator(events)
