"""Has the core judge what validators, output functions and other capabilities make of the model's answer."""

from typing import Any

from pydantic import ValidationError
from pydantic_ai import RunContext
from pydantic_ai.capabilities import WrapOutputProcessHandler, WrapOutputValidateHandler
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.output import OutputContext, PendingModelResponse
from pydantic_core import InitErrorDetails, PydanticCustomError, to_json

from handrail.adapter import Answer
from handrail_pydantic_ai.messages import trailing_requests
from handrail_pydantic_ai.model_responses import ModelResponses
from handrail_pydantic_ai.output_types import format_of_type
from handrail_pydantic_ai.responses import edit_response, groups_of, read_response, text_answer_in
from handrail_pydantic_ai.state import RunState


class Outputs:
    """The outputs of one run."""

    released: Any = None
    """The latest output that `process` let through to the reader of a stream."""

    def __init__(self, state: RunState, responses: ModelResponses) -> None:
        self._state = state
        self._responses = responses
        self._judges = state.policy.covers('output')

    async def validate(self, context: OutputContext, output: Any, handler: WrapOutputValidateHandler) -> Any:
        """Have the SDK parse what the model wrote, where the response holds something else."""
        step, key = self._responses.step, _key_of(context)
        source = step.sources.get(key, output)
        try:
            parsed = await handler(source)
        except ValidationError as error:
            if source is output:
                raise
            unquoted = _without_inputs(error)  # No guard can judge this answer now.
        else:
            if self._judges:
                if passed := self._state.run.passed(parsed):  # Parsing may have converted a guard's value again.
                    parsed = passed.value
                format = format_of_type(context.output_type, self._state.ctx.validation_context)
                step.parsed[key] = Answer(
                    format, source if isinstance(source, str) else to_json(source).decode(), parsed
                )
            return parsed
        raise unquoted

    async def process(
        self, ctx: RunContext[Any], context: OutputContext, output: Any, handler: WrapOutputProcessHandler
    ) -> Any:
        """Run validators and any output function, and judge the result if it cannot wait for the run's end."""
        state, step = self._state, self._responses.step
        if state.refusal is not None:  # Validators and output functions are written for the model's answers.
            if context.has_function or not state.has_refused:
                raise state.refusal
            return state.refusal_text
        step.contexts[_key_of(context)] = context
        is_text = context.object_def is None and isinstance(output, str)  # The SDK has no validation hook for it.
        processed = await handler(step.sources.get('', output) if is_text else output)
        if not state.is_handling_response:
            self.released = await self.release(ctx, context, processed, output)
            return self.released
        if context.has_function and self._judges:  # Its span is about to record the result.
            return await self._judge(ctx, context, processed, can_retry=True)
        return processed

    async def release(self, ctx: RunContext[Any], context: OutputContext, output: Any, before: Any) -> Any:
        """An output for the reader of a stream, who takes it as it is. `before` is what the hooks were given."""
        if not self._judges or self._state.refusal is not None:
            return output
        if not ctx.partial_output:
            return await self._judge(ctx, context, output, can_retry=False)
        if (partial := self._state.run.partial_output(output, is_gated=output is before)) is None:
            raise skipped_partial()
        return partial.value

    async def conclude(self, ctx: RunContext[Any], output: Any, call_id: str | None, *, can_retry: bool) -> Any:
        """The output as guards leave it, with any stand-ins. Raises `OutputBlocked`; a retry is left in the step."""
        state, step = self._state, self._responses.step
        if state.refusal is not None:
            return state.refusal_text if output == state.refusal.message else output
        if not state.policy.reviews_output or step.retry is not None:
            return output
        context = step.contexts.get(call_id or '') or next(iter(step.contexts.values()), None)
        # A run that only compacts the history ends with `None` and no response.
        is_answer = not isinstance(output, PendingModelResponse) and (output is not None or context is not None)
        return await self._judge(ctx, context, output, can_retry=can_retry) if is_answer else output

    async def _judge(self, ctx: RunContext[Any], context: OutputContext | None, output: Any, *, can_retry: bool) -> Any:
        if passed := self._state.run.passed(output):
            return passed.value
        step, key = self._responses.step, _key_of(context)
        response = self._latest(ctx)
        firsts = enumerate(group[0] for group in groups_of(response.parts))
        answers = [n for n, part in firsts if isinstance(part, ToolCallPart) and part.tool_call_id == key]
        is_typed = context is not None and context.output_type is not None and not context.has_function
        formats = [format_of_type(context.output_type, ctx.validation_context)] if context and is_typed else []
        parts = read_response(response, answers if key else text_answer_in(response))
        outcome = await self._state.run.output(output, parts, formats, source=step.parsed.get(key), can_retry=can_retry)
        if outcome.edits:  # In place, as a stream and the run's messages share the list.
            edited = edit_response(response, outcome.edits)
            response.parts = response.parts if isinstance(response.parts, list) else []
            response.parts[:], response.provider_details = edited.parts, edited.provider_details
        if outcome.error is not None:
            raise outcome.error
        step.retry = step.retry or outcome.retry
        return outcome.value

    def _latest(self, ctx: RunContext[Any]) -> ModelResponse:
        if (streamed := self._responses.step.streamed) is not None:
            return streamed
        turn = trailing_requests(ctx.messages)
        response = ctx.messages[turn - 1] if turn else None
        is_current = response is not None and (turn == len(ctx.messages) or response.run_id == ctx.run_id)
        return response if is_current and isinstance(response, ModelResponse) else ModelResponse([])


def skipped_partial() -> ValidationError:
    """The SDK, and callers of `validate_response_output`, take this to mean that there is nothing to show yet."""
    return ValidationError.from_exception_data('a partial output that cannot be shown', [])


def _key_of(context: OutputContext | None) -> str:
    return context.tool_call.tool_call_id if context and context.tool_call else ''


def _without_inputs(error: ValidationError) -> ValidationError:
    problems = [
        InitErrorDetails(type=PydanticCustomError(problem['type'], problem['msg']), loc=problem['loc'], input=None)
        for problem in error.errors()
    ]
    return ValidationError.from_exception_data(error.title, problems)
