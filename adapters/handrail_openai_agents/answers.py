"""Judging one model response: its answer, and the text that is not the answer."""

import contextlib
import json
from collections.abc import Sequence
from typing import Any, Final

from agents import AgentOutputSchema, AgentOutputSchemaBase, ItemHelpers, ModelBehaviorError
from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types.responses import ResponseOutputMessage, ResponseOutputText
from pydantic import TypeAdapter
from pydantic_core import to_json

from handrail.verdicts import BLOCKED_ANSWER
from handrail_openai_agents.parameters import as_json_value
from handrail_openai_agents.scope import Scope

# A response with one of these goes on to another step. The rest of the kinds of call run at the provider.
_CONTINUING: Final = frozenset(
    [
        'function_call',
        'custom_tool_call',
        'computer_call',
        'local_shell_call',
        'shell_call',
        'apply_patch_call',
        'mcp_approval_request',
    ]
)
_NO_ANSWER: Final = object()
_MALFORMED: Final = object()


class Review:
    """The verdicts on one response."""

    def __init__(self, scope: Scope, schema: AgentOutputSchemaBase | None) -> None:
        self._scope = scope
        self._schema = None if schema is None or schema.is_plain_text() else schema
        self._asides: dict[str, str | None] = {}
        self.instruction: str | None = None
        """Set when the model must be asked again."""

    @property
    def is_typed(self) -> bool:
        return self._schema is not None

    async def judge(self, output: Sequence[Any], *, may_answer: bool = True) -> list[Any]:
        """Each item as it may be kept: itself, a copy or `None`. Raises what the core raises."""
        scope = self._scope
        last = next((item for item in reversed(output) if item.type == 'message'), None)
        answer = self._answer_in(output, last) if may_answer else _NO_ANSWER
        if answer is _MALFORMED and not _all_read_text(scope):
            return [_with_text(last, BLOCKED_ANSWER) if i is last else await self.aside(i) for i in output]
        if answer is _NO_ANSWER or answer is _MALFORMED:
            return [await self.aside(item) for item in output]

        decision = await scope.run.output(answer, validate=self._fit, native=scope.context)
        if decision.action == 'retry':
            self.instruction = decision.message
            return [None] * len(output)
        scope.answer_is_judged = True
        spoiled = decision.replaced and scope.run.spoils_asides(decision)
        kept = [item if item is last else await self.aside(item, spoiled=spoiled) for item in output]
        if decision.replaced:
            text = decision.value if self._schema is None else _dump(decision.value, self._schema)
        elif (text := self._without_ignored_fields(answer, last)) is None:
            return kept
        return [*kept, message(text)] if last is None else [_with_text(i, text) if i is last else i for i in kept]

    def _answer_in(self, output: Sequence[Any], last: Any) -> Any:
        kinds = {item.type for item in output}
        if 'shell_call_output' in kinds:  # The shell was the provider's.
            kinds.discard('shell_call')
        if kinds & _CONTINUING or (last is None and kinds - {'reasoning'}) or ItemHelpers.extract_refusal(last):
            return _NO_ANSWER
        text = ItemHelpers.extract_text(last) or ''
        if self._schema is None:
            return text
        try:
            return self._schema.validate_json(text) if text else _NO_ANSWER
        except ModelBehaviorError:  # The SDK will find the same, and report it.
            return _MALFORMED

    def _without_ignored_fields(self, answer: Any, last: Any) -> str | None:
        """The JSON of the object that guards saw, if the model's holds more."""
        if self._schema is None or not self._scope.policy.enforces('output'):
            return None
        with contextlib.suppress(ValueError, ModelBehaviorError):
            text = _dump(answer, self._schema)
            given = json.loads(ItemHelpers.extract_text(last) or '')
            if _has_more(given, json.loads(text)) and self._schema.validate_json(text) == answer:
                return text
        return None

    def _fit(self, value: Any) -> Any:
        return fit_output(value, self._schema)

    async def aside(self, item: Any, *, spoiled: bool = False) -> Any:
        """Judge an item that is not the answer."""
        if item.type == 'reasoning':
            return await self._reasoning(item, spoiled)
        if item.type != 'message':
            return item
        if text := ItemHelpers.extract_text(item):
            guarded = None if spoiled else await self._text(text)
            item = item if guarded == text else _with_text(item, guarded)
        if refusal := ItemHelpers.extract_refusal(item):
            # Dropped altogether, a refusal would leave what looks like an answer that no guard has seen.
            guarded = (None if spoiled else await self._text(refusal)) or BLOCKED_ANSWER
            item = item if guarded == refusal else _with_refusal(item, guarded)
        return item if item.content or not text else None

    async def _reasoning(self, item: Any, spoiled: bool) -> Any:
        changes: dict[str, Any] = {}
        for field in ('summary', 'content'):
            parts = getattr(item, field) or []
            texts = [None if spoiled else await self._text(part.text) for part in parts]
            if texts != [part.text for part in parts]:
                changes[field] = [
                    part.model_copy(update={'text': t or ''}) for part, t in zip(parts, texts, strict=True)
                ]
        return with_reasoning(item, changes) if changes else item

    async def _text(self, text: str) -> str | None:
        if text not in self._asides:
            self._asides[text] = await self._scope.run.aside(text, typed=self.is_typed, native=self._scope.context)
        return self._asides[text]


def _all_read_text(scope: Scope) -> bool:
    return all(step.shadow or step.reads_text for step in scope.policy.plan.steps['output'])


def _has_more(given: Any, kept: Any) -> bool:
    if isinstance(given, dict) and isinstance(kept, dict):
        return any(key not in kept or _has_more(value, kept[key]) for key, value in given.items())
    return isinstance(given, list) and isinstance(kept, list) and any(map(_has_more, given, kept))


def with_reasoning(item: Any, changes: dict[str, Any]) -> Any:
    """A changed reasoning item that its provider still accepts. It is never dropped: calls may depend on it."""
    provider_data = getattr(item, 'provider_data', None) or {}
    if 'thinking_blocks' in provider_data or (item.id == FAKE_RESPONSES_ID and item.encrypted_content):
        # This signature covers the text itself. OpenAI's covers a hidden original, and stays valid.
        unsigned = {key: value for key, value in provider_data.items() if key != 'thinking_blocks'}
        changes = {**changes, 'content': None, 'encrypted_content': None, 'provider_data': unsigned}
    return item.model_copy(update=changes)


def message(text: str) -> ResponseOutputMessage:
    content: list[Any] = [_text_part(text)]
    return ResponseOutputMessage(
        id=FAKE_RESPONSES_ID, content=content, role='assistant', status='completed', type='message'
    )


def _text_part(text: str) -> ResponseOutputText:
    return ResponseOutputText(annotations=[], logprobs=[], text=text, type='output_text')


def _with_text(item: Any, text: str | None) -> Any:
    """Annotations and logprobs go with the old text, which they quote."""
    others = [part for part in item.content if part.type != 'output_text']
    return item.model_copy(update={'content': others if text is None else [_text_part(text), *others]})


def _with_refusal(item: Any, refusal: str) -> Any:
    others = [part for part in item.content if part.type != 'refusal']
    first = next(part for part in item.content if part.type == 'refusal')
    return item.model_copy(update={'content': [*others, first.model_copy(update={'refusal': refusal})]})


def fit_output(value: Any, schema: AgentOutputSchemaBase | None) -> Any:
    """A replacement as the agent's output type. Raises `ValueError`."""
    if schema is None or schema.is_plain_text():
        if not isinstance(value, str):
            raise ValueError('The answer is text.')
        return value
    if isinstance(schema, AgentOutputSchema):  # Its own error does not name the field.
        value = TypeAdapter(schema.output_type).validate_json(to_json(as_json_value(value)))
    try:
        return schema.validate_json(_dump(value, schema))
    except ModelBehaviorError:
        raise ValueError('The answer does not fit the output type.') from None


def _dump(value: Any, schema: AgentOutputSchemaBase) -> str:
    # The SDK puts any type but an object under one key of an object of its own.
    is_wrapped = (
        isinstance(schema, AgentOutputSchema)
        and schema.json_schema().get('title') == 'OutputType'
        and getattr(schema.output_type, '__name__', None) != 'OutputType'
    )
    return to_json(as_json_value({'response': value} if is_wrapped else value)).decode()
