"""What the stages of one run share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from opentelemetry.trace import NoOpTracer
from pydantic_ai import RunContext
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters

from handrail import HistoryItem, InputBlocked, Policy
from handrail.run import Run
from handrail_pydantic_ai.history import Transcript, start_of_turn

_SERVER_HELD = ('openai_conversation_id', 'openai_previous_response_id')


class RunState:
    parameters: ModelRequestParameters | None = None
    """Those of the latest request."""
    failure: Exception | None = None
    """Ends the run after this step. Raised inside a model call, it would go to hooks that retry or recover."""
    refusal: InputBlocked | None = None
    """Set once the prompt is blocked, for the rest of the run."""
    is_handling_response = False
    """Whether the graph is processing a finished response, as opposed to a caller who reads its stream."""
    is_judging_prompts = False
    """The conversation so far then ends before them."""
    siblings: tuple['RunState', ...] = ()
    """Those of any other `Guardrails` on this run."""

    def __init__(self, policy: Policy, ctx: RunContext[Any]) -> None:
        self.policy = policy
        self.ctx = ctx
        """The latest context."""
        self.run = Run(policy, deps=ctx.deps, conversation_id=ctx.conversation_id, history=self._history)

    @cached_property
    def transcript(self) -> Transcript:
        return Transcript()

    def trace_like(self, ctx: RunContext[Any]) -> None:
        self.run.trace_content = ctx.trace_include_content
        if type(ctx.tracer) is not NoOpTracer:
            self.run.tracer = ctx.tracer

    def prepare(self, ctx: RunContext[Any], request: ModelRequestContext) -> None:
        self.ctx, self.parameters = ctx, request.model_request_parameters
        if settings := request.model_settings:
            # With 'auto', the id comes from the history, which the caller therefore holds.
            held = any(settings.get(name) not in (None, 'auto') for name in _SERVER_HELD)
            self.run.history_is_complete &= not held

    @contextmanager
    def ending_the_run(self) -> Iterator[None]:
        """An error raised inside ends the run, even if a tool error handler recovers from it."""
        try:
            yield
        except Exception as error:
            self.failure = self.failure or error
            raise

    @property
    def answers_in_text(self) -> bool:
        return self.parameters is not None and self.parameters.output_mode == 'text'

    def refuse(self, blocked: InputBlocked) -> ModelResponse:
        """The response to a blocked prompt. Unless its text can be the run's answer, the run then raises."""
        for state in (self, *self.siblings):
            state.refusal = blocked
        if not self.answers_in_text:
            self.failure = blocked
        return ModelResponse([TextPart(blocked.message)])

    def _history(self) -> Sequence[HistoryItem]:
        messages = self.transcript.whole(self.ctx.messages)
        return self.transcript.items(messages[: start_of_turn(messages)] if self.is_judging_prompts else messages)


class Snapshot:
    """A value as it was judged. Its `repr` catches edits made in place, without consuming or copying anything."""

    __slots__ = ('_repr', 'value')

    def __init__(self, value: Any) -> None:
        self.value = value
        self._repr = None if isinstance(value, str) else repr(value)

    def matches(self, other: Any) -> bool:
        if type(other) is not type(self.value) or (self._repr is not None and repr(other) != self._repr):
            return False
        try:
            return other is self.value or bool(other == self.value)
        except ValueError:  # Arrays compare element by element.
            return False
