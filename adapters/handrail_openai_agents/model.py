"""The seam round a model, where its response is judged before the SDK, a hook, a span or the caller sees it."""

import copy
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Final, TypeVar

from agents import Model, ModelResponse, ModelTracing, RunConfig

from handrail import Policy
from handrail.verdicts import BLOCKED_ANSWER
from handrail_openai_agents import intake
from handrail_openai_agents.answers import Review, is_unchanged
from handrail_openai_agents.events import EventGuard
from handrail_openai_agents.items import Item, as_items
from handrail_openai_agents.outputs import message
from handrail_openai_agents.overlay import Overlay, bare
from handrail_openai_agents.scope import CURRENT, Scope
from handrail_openai_agents.sessions import SessionAccess

T = TypeVar('T')

_POSITIONAL: Final = ('system_instructions', 'input', 'model_settings', 'tools', 'output_schema', 'handoffs', 'tracing')


@dataclass(slots=True)
class Feedback:
    """A retry instruction. It is part of requests only, so that neither history nor guards take it for the user's."""

    instruction: str
    position: int
    follows: list[Item]
    """The item before `position` in the request that was answered badly, if any."""
    is_sent: bool = False


def needs_model_seam(policy: Policy) -> bool:
    return policy.covers('output') or policy.scrubs or policy.overlaps


def guard_model(model: Any) -> Any:
    """A `Model` behind the seam. A name stays a name, which keeps the SDK's default settings for it."""
    return model if model is None or type(model) is _GuardedModel or isinstance(model, str) else _GuardedModel(model)


def guard_config(config: RunConfig) -> RunConfig:
    """A copy in which neither an override nor a provider's model gets round the seam, even one that a tool sets."""
    cls: type = type(config)
    guarded: RunConfig = object.__new__(_guarded_config_type(cls))
    vars(guarded).update(vars(config))
    guarded.model, guarded.model_provider = config.model, config.model_provider
    return guarded


class _GuardedConfig(RunConfig):
    def __setattr__(self, name: str, value: Any) -> None:
        if name == 'model':
            value = guard_model(value)
        elif name == 'model_provider':
            value = _GuardedProvider(bare(value))
        super().__setattr__(name, value)


@functools.cache
def _guarded_config_type(cls: type) -> type:
    return cls if issubclass(cls, _GuardedConfig) else type(cls.__name__, (_GuardedConfig, cls), {})


class _GuardedProvider(Overlay):
    def get_model(self, model_name: str | None) -> Any:
        return guard_model(self._wrapped.get_model(model_name))


class _Claimed(list[Any]):
    """Marks a request whose response a seam will judge. The model behind that seam may wrap a guarded one."""


def _is_ours(scope: Scope, request: dict[str, Any]) -> bool:
    """Whether to judge this request's response. Another agent, inside a tool or a guard, may borrow the model."""
    is_awaited = scope.awaits_model and request['system_instructions'] == scope.instructions
    return is_awaited and type(request['handoffs']) is not _Claimed


class _GuardedModel(Overlay):
    def _reports_dispatch(self, *, stream: bool) -> bool:
        return False  # The SDK would wait for a report from this very object, which the wrapped model cannot give.

    async def get_response(self, *args: Any, **request: Any) -> ModelResponse:
        model: Model = self._wrapped
        scope = CURRENT.get()
        request.update(zip(_POSITIONAL, args, strict=False))
        if scope is None or not _is_ours(scope, request):
            return await model.get_response(**request)
        prepared = await _prepare(scope, request)
        if scope.run.is_undecided:
            response = await _beside_input_guards(scope, lambda: model.get_response(**prepared))
        else:
            response = await model.get_response(**prepared)
        if not scope.policy.covers('output'):
            return response

        review = Review(scope, request['output_schema'])
        try:
            kept = await review.judge(response.output, response)
        except Exception as error:
            kept = [message(scope.withhold(error))]
        _note_feedback(scope, request, review)
        if review.instruction is None and is_unchanged(kept, response.output):
            return response
        response = copy.copy(response)
        response.output = [item for item in kept if item is not None]
        if review.instruction is not None:
            response.end_turn = False
        return response

    def stream_response(self, *args: Any, **request: Any) -> AsyncIterator[Any]:
        scope, named = CURRENT.get(), dict(zip(_POSITIONAL, args, strict=False), **request)
        if scope is None or not _is_ours(scope, named):
            events: AsyncIterator[Any] = self._wrapped.stream_response(*args, **request)
            return events
        return _stream(self._wrapped, scope, named)


async def _stream(model: Model, scope: Scope, request: dict[str, Any]) -> AsyncIterator[Any]:
    prepared = await _prepare(scope, request)
    positional = [prepared.pop(name) for name in _POSITIONAL]  # As the SDK passes them.
    review = Review(scope, request['output_schema'])
    guard = EventGuard(scope, review) if scope.policy.covers('output') else None
    source: Any = model.stream_response(*positional, **prepared)
    events = _after_input_guards(scope, source) if scope.run.is_undecided else source
    try:
        async for event in events:
            if guard is None:
                yield event
                continue
            if (shown := guard.feed(event)) is None:
                with scope:
                    shown = await guard.settle(event)
                if event.type == 'response.completed':
                    _note_feedback(scope, request, review)
            for each in shown:
                yield each
    finally:
        for stream in (events, source):
            if hasattr(stream, 'aclose'):
                await stream.aclose()


async def _after_input_guards(scope: Scope, events: AsyncIterator[Any]) -> AsyncIterator[Any]:
    """The rest of the stream waits in the connection."""
    if (first := await _beside_input_guards(scope, lambda: anext(events, None))) is not None:
        yield first
        async for event in events:
            yield event


async def _beside_input_guards(scope: Scope, call: Callable[[], Awaitable[T]]) -> T:
    try:
        async with scope.run.overlap(native=scope.context):
            return await call()
    except Exception as error:
        if scope.run.is_undecided:
            raise scope.fail(error) from None
        raise
    finally:
        if scope.unsaved and scope.session is not None and not scope.run.is_undecided:
            items, scope.unsaved = scope.unsaved, []
            await SessionAccess(scope.session, scope.context).add(items)


async def _prepare(scope: Scope, request: dict[str, Any]) -> dict[str, Any]:
    if scope.failure is not None:  # The application's retry policy may have taken it for a provider's error.
        raise scope.stop()
    if not scope.is_scrubbed:
        with scope:
            await intake.scrub_resumed(scope, as_items(request['input']))
    prepared = {**request, 'handoffs': _Claimed(request['handoffs'])}
    # The model writes its span before any verdict.
    if request['tracing'] is ModelTracing.ENABLED and (scope.run.is_undecided or scope.policy.enforces('output')):
        prepared['tracing'] = ModelTracing.ENABLED_WITHOUT_DATA
    if scope.feedback:
        is_held = bool(request.get('previous_response_id') or request.get('conversation_id'))
        prepared['input'] = _with_feedback(as_items(request['input']), scope.feedback, is_held)
    if scope.saved is not None and scope.cleaned:
        prepared['input'] = scope.scrubbed(prepared['input'])
    return prepared


def _with_feedback(items: list[Item], feedback: list[Feedback], is_held: bool) -> list[Item]:
    """Each instruction stays where the rejected answer was. If the provider holds the history, it is sent once."""
    for each in reversed(feedback):
        asked: Item = {'role': 'user', 'content': each.instruction}
        if not is_held and items[each.position - 1 : each.position] == each.follows:
            items[each.position : each.position] = [{'role': 'assistant', 'content': BLOCKED_ANSWER}, asked]
        elif not each.is_sent:
            items.append(asked)
    return items


def _note_feedback(scope: Scope, request: dict[str, Any], review: Review) -> None:
    for feedback in scope.feedback:
        feedback.is_sent = True
    if review.instruction is not None:
        items = as_items(request['input'])
        scope.feedback.append(Feedback(review.instruction, len(items), items[-1:]))
