"""The output stage: each response gets a `Review`, and the output is judged again only if it is not what passed."""

import functools
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from pydantic_ai import RunContext
from pydantic_ai.capabilities import WrapOutputProcessHandler, WrapOutputValidateHandler
from pydantic_ai.messages import (
    ModelResponse,
    RetryFeedbackPart,
    RetryInfo,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)
from pydantic_ai.output import OutputContext, PendingModelResponse
from pydantic_ai.result import FinalResult
from pydantic_core import InitErrorDetails, PydanticCustomError, to_json

from handrail.verdicts import BLOCKED_ANSWER
from handrail_pydantic_ai.forms import PLAIN_TEXT, fit, form_of_type, has_unread_text, write_json
from handrail_pydantic_ai.history import start_of_turn
from handrail_pydantic_ai.responses import reworded, withheld, without_echoes
from handrail_pydantic_ai.review import Review, key_of
from handrail_pydantic_ai.state import RunState, Snapshot


class Answers:
    streamed: ModelResponse | None = None
    """The latest response if it was streamed, and so may not be in the history yet."""
    released: Any = None
    """The latest output that `process` let through to the reader of a stream."""
    _review: Review | None = None
    _reviewed: list[Any] | None = None
    """What the reviewed response said."""
    _source: Any = None
    """What the SDK last parsed an output from."""
    _retry: str | None = None
    _context: OutputContext | None = None
    _delivered: tuple[Snapshot, Any] | None = None
    """The output as the caller has it, and with its stand-ins."""

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._judges = state.policy.covers('output')
        self._passed: list[tuple[Snapshot, Any]] = []
        self._held: dict[str | None, str] = {}
        self._trimmed: dict[str | None, str] = {}
        """What history is to keep of held answers that say more than the SDK has read."""

    # The response

    def expect(self) -> None:
        self._review = self._reviewed = self._context = self.streamed = self.released = None
        self._passed, self._held, self._trimmed = [], {}, {}

    def open_review(self) -> Review:
        review = self._review = Review(self._state)
        self._passed, self._held, self._retry = review.passed, review.held, None
        return review

    async def guard(self, review: Review, response: ModelResponse, *, can_retry: bool = True) -> ModelResponse:
        """Never raises, so that the response's usage is counted. A refusal is kept for the end of the step."""
        state = self._state
        try:
            guarded = await review.guard(response, can_retry=can_retry)
        except Exception as error:
            state.failure = error
        self._retry = review.retry
        if self.is_refused:
            guarded = withheld(response)
        self._reviewed = _said(guarded)
        return guarded

    @property
    def is_refused(self) -> bool:
        return self._state.failure is not None or self._retry is not None

    async def guard_if_missed(self, response: ModelResponse, is_streamed: bool) -> ModelResponse:
        """Guard a response that did not come through the model wrapper, or that another capability rewrote."""
        if self._state.refusal is not None or self.is_refused or self._only_calls_tools(response):
            return response
        if self._review is not None and (is_streamed or self._held or _said(response) == self._reviewed):
            return response
        response = await self.guard(self.open_review(), response, can_retry=not is_streamed)
        if is_streamed and self._state.failure is not None:
            raise self._state.failure  # The SDK is about to stream the placeholder as an answer.
        return response

    def _only_calls_tools(self, response: ModelResponse) -> bool:
        parameters = self._state.parameters
        has_output_tools = parameters is None or parameters.output_tools
        return not has_output_tools and {*map(type, response.parts)} == {ToolCallPart}

    def take_feedback(self) -> RetryFeedbackPart | None:
        """The part that asks again. The SDK's own retries would count against the agent's smaller budget."""
        instruction, self._retry = self._retry, None
        return None if instruction is None else RetryFeedbackPart(instruction, retry=RetryInfo(cause='model_retry'))

    def empty_replacement(self) -> FinalResult[Any] | None:
        """The SDK takes a response with no text for no answer, and would ask again."""
        is_empty = self._review is not None and self._review.is_emptied
        return FinalResult(self._passed[-1][1]) if is_empty else None

    # The output

    async def validate(self, context: OutputContext, output: Any, handler: WrapOutputValidateHandler) -> Any:
        """Have the SDK parse what the model wrote, where the response holds something else."""
        key = key_of(context.tool_call)
        if key not in self._held:
            self._source = self._review.originals.get(key, output) if self._review else output
            return await handler(self._source)
        try:
            self._source = self._held[key]
            parsed = await handler(self._source)
        except ValidationError as error:
            unquoted = _without_inputs(error)  # No guard can judge this answer now.
        else:
            if has_unread_text(self._held[key], parsed):
                text, args = _written(parsed, context)
                self._trimmed[key] = text if key is None else args
            return parsed
        raise unquoted

    async def process(
        self, ctx: RunContext[Any], context: OutputContext, output: Any, handler: WrapOutputProcessHandler
    ) -> Any:
        state = self._state
        if state.refusal is not None:  # Validators and output functions are written for the model's answers.
            if context.has_function:
                raise state.refusal
            return state.refusal.message
        self._context = context
        is_text_function = context.has_function and context.object_def is None
        processed = await handler(self._held.get(None, output) if is_text_function else output)
        if not state.is_handling_response:
            self.released = await self.release(ctx, processed, output)
            return self.released
        if context.has_function and self._judges:  # Its span is about to record the result.
            return await self._conclude(ctx, processed, can_retry=True)
        return processed

    async def release(self, ctx: RunContext[Any], output: Any, before: Any) -> Any:
        """An output for the reader of a stream, who takes it as it is. `before` is what the hooks were given."""
        if not self._judges or self._state.refusal is not None:
            return output
        if not ctx.partial_output:
            return await self._conclude(ctx, output, can_retry=False)
        if not self._state.policy.enforces('output') or any(passed.matches(output) for passed, _ in self._passed):
            return output
        if isinstance(output, str) and (gate := self._state.run.gate()).is_live:
            return output if output is before else gate.feed(output)
        raise skipped_partial()

    async def deliver(self, ctx: RunContext[Any], output: Any, *, can_retry: bool) -> Any:
        """The output as the caller gets it. Raises `OutputBlocked`; a retry is left for `take_feedback`."""
        if not (self._judges or self._state.policy.masks) or self._retry is not None:
            return output
        if self._delivered is not None and self._delivered[0].matches(output):
            return output
        # A run that only compacts the history ends with `None` and no response.
        is_answer = not isinstance(output, PendingModelResponse) and (output is not None or self._context is not None)
        if self._judges and self._state.refusal is None and is_answer:
            output = await self._conclude(ctx, output, can_retry=can_retry)
        return output if self._retry is not None else await self.restore(output)

    async def restore(self, output: Any) -> Any:
        real = await self._state.run.restore(output)
        self._delivered = (Snapshot(real), output)
        return real

    async def last_word(self, output: Any) -> tuple[Any, Any]:
        """Judge what `after_run` or `on_run_error` made of the output. Returns it real, then with stand-ins."""
        output = await self.deliver(self._state.ctx, output, can_retry=False)
        return output, output if self._delivered is None else self._delivered[1]

    async def _conclude(self, ctx: RunContext[Any], output: Any, *, can_retry: bool) -> Any:
        for passed, value in self._passed:
            if passed.matches(output):
                return output if value is passed.value else value
        run, context = self._state.run, self._context
        is_function = context is not None and context.has_function
        validate = None
        if context is not None and context.output_type is not None and not is_function:
            validate = functools.partial(_fitted, context.output_type, ctx.validation_context, self._source)
        try:
            decision = await run.output(output, validate=validate, can_retry=can_retry, native=ctx)
        except BaseException:
            if run.policy.enforces('output'):
                self._rewrite(ctx, BLOCKED_ANSWER, '{}')
            raise
        if decision.action == 'retry':
            self._retry = decision.message
            self._rewrite(ctx, BLOCKED_ANSWER, '{}')
            return None
        (asides := run.asides()).note_answer(decision)
        if not decision.replaced or (is_function and not asides.are_spoiled):
            self._release(ctx)
        else:
            self._rewrite(ctx, *_written(decision.value, context))
        self._passed.append((Snapshot(decision.value), decision.value))
        return decision.value

    # History. It is edited in place, as a stream, its events and the run's messages share these parts.

    def _release(self, ctx: RunContext[Any]) -> None:
        call = self._context.tool_call if self._context else None
        if (answer := self._held.pop(key_of(call), None)) is not None:
            answer = self._trimmed.get(key_of(call), answer)
            for part in self._latest(ctx).parts:
                if call and isinstance(part, ToolCallPart) and part.tool_call_id == call.tool_call_id:
                    part.args = answer
                elif not call and isinstance(part, TextPart) and part.content == BLOCKED_ANSWER:
                    part.content = answer

    def _rewrite(self, ctx: RunContext[Any], text: str, args: str) -> None:
        self._held.clear()
        response, call = self._latest(ctx), self._context.tool_call if self._context else None
        response.provider_details = without_echoes(response.provider_details)
        for part in response.parts:
            if isinstance(part, ToolCallPart):
                if call and part.tool_call_id == call.tool_call_id:
                    part.args = args
            elif isinstance(part, TextPart | ThinkingPart):
                is_answer = isinstance(part, TextPart) and not call
                vars(part).update(vars(reworded(part, text if is_answer else '')))
                text = '' if is_answer else text

    def _latest(self, ctx: RunContext[Any]) -> ModelResponse:
        if self.streamed is not None:
            return self.streamed
        turn = start_of_turn(ctx.messages)
        response = ctx.messages[turn - 1] if turn else None
        is_current = response is not None and (turn == len(ctx.messages) or response.run_id == ctx.run_id)
        return response if is_current and isinstance(response, ModelResponse) else ModelResponse([])


def skipped_partial() -> ValidationError:
    """The SDK, and callers of `validate_response_output`, take this to mean that there is nothing to show yet."""
    return ValidationError.from_exception_data('a partial output that cannot be shown', [])


def _without_inputs(error: ValidationError) -> ValidationError:
    problems = [
        InitErrorDetails(type=PydanticCustomError(problem['type'], problem['msg']), loc=problem['loc'], input=None)
        for problem in error.errors()
    ]
    return ValidationError.from_exception_data(error.title, problems)


def _said(response: ModelResponse) -> list[Any]:
    return [part.args if isinstance(part, ToolCallPart) else getattr(part, 'content', None) for part in response.parts]


def _fitted(output_type: Any, context: Any, source: Any, value: Any) -> Any:
    forms = [form := form_of_type(output_type, context)]
    if form is not PLAIN_TEXT:
        with suppress(ValueError):
            text = source if isinstance(source, str) else write_json(source)
            forms.insert(0, form.editing(text, form.read(text)))
    *_, parsed = fit(value, forms)
    return value if type(value) is type(parsed) else parsed


def _written(value: Any, context: OutputContext | None) -> tuple[str, str]:
    """A replacement as a response's text, and as an output tool's arguments."""
    json = to_json(value, by_alias=True, serialize_unknown=True).decode()
    key = context.tool_def.outer_typed_dict_key if context and context.tool_def else None
    args = json if key is None and json.startswith('{') else f'{{"{key or "response"}":{json}}}'
    return value if isinstance(value, str) else json, args
