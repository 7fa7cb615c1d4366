"""Judging one model response: its answer, and the text that is not the answer."""

import operator
from collections.abc import Sequence
from typing import Any, Final

from agents import AgentOutputSchemaBase, ItemHelpers, ModelBehaviorError
from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types.responses import ResponseOutputMessage, ResponseOutputText

from handrail.verdicts import BLOCKED_ANSWER
from handrail_openai_agents.items import as_item, unsigned
from handrail_openai_agents.output_types import Answer, typed_schema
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


class Review:
    """The verdicts on one response."""

    def __init__(self, scope: Scope, schema: AgentOutputSchemaBase | None) -> None:
        self._scope = scope
        self._schema = typed_schema(schema)
        self.is_typed = self._schema is not None
        # Such a guard cannot clear JSON that is not the answer, which is therefore withheld.
        self._has_typed_guards = self.is_typed and scope.policy.has_typed_guards
        self._asides: dict[str, str | None] = {}
        self.instruction: str | None = None
        """Set when the model must be asked again."""

    async def judge(self, output: Sequence[Any], *, may_answer: bool = True) -> list[Any]:
        """Each item as it may be kept: itself, a copy or `None`. Raises what the core raises."""
        scope = self._scope
        last: Any = next((item for item in reversed(output) if item.type == 'message'), None)
        text = ItemHelpers.extract_text(last) or ''
        if not (may_answer and _ends_the_run(output, last)) or (self.is_typed and not text):
            return [await self.aside(item) for item in output]
        try:
            answer = Answer(text, self._schema)
        except ModelBehaviorError:  # The SDK will find the same in what is left, and report it.
            left = (None if self._has_typed_guards else await self._text(text)) or BLOCKED_ANSWER
            return await self._around(output, last, last if left == text else _with_text(last, left))

        decision = await scope.run.output(answer.value, validate=answer.replace, native=scope.context)
        if decision.action == 'retry':
            self.instruction = decision.message
            return [None] * len(output)
        scope.answer_is_judged = True
        if not decision.replaced and self.is_typed and scope.policy.enforces('output'):
            answer.drop_unjudged()
        spoiled = decision.replaced and scope.run.spoils_asides(decision)
        if answer.text == text:
            return await self._around(output, last, last, spoiled)
        if last is None:
            return [*await self._around(output, None, None, spoiled), message(answer.text)]
        return await self._around(output, last, _with_text(last, answer.text), spoiled)

    async def _around(self, output: Sequence[Any], last: Any, kept: Any, spoiled: bool = False) -> list[Any]:
        kept = kept and await self._citations(kept)
        return [kept if item is last else await self.aside(item, spoiled=spoiled) for item in output]

    async def aside(self, item: Any, *, spoiled: bool = False) -> Any:
        """Judge an item that is not the answer."""
        if item.type == 'reasoning':
            return await self._reasoning(item, spoiled)
        if item.type != 'message':
            return item
        if text := ItemHelpers.extract_text(item):
            is_dropped = spoiled or (text.lstrip().startswith('{') and self._has_typed_guards)
            guarded = None if is_dropped else await self._text(text)
            item = item if guarded == text else _with_text(item, guarded)
        if refusal := ItemHelpers.extract_refusal(item):
            # Dropped altogether, a refusal would leave what looks like an answer that no guard has seen.
            guarded = (None if spoiled else await self._text(refusal)) or BLOCKED_ANSWER
            item = item if guarded == refusal else _with_refusal(item, guarded)
        return await self._citations(item) if item.content or not text else None

    async def _citations(self, item: Any) -> Any:
        """A citation's title and address are shown beside the text. If a detector objects to one, all are dropped."""
        cited = [
            note for part in item.content for note in (part.annotations or () if part.type == 'output_text' else ())
        ]
        if not cited:
            return item
        text = '\n'.join(getattr(note, field, None) or '' for note in cited for field in ('title', 'url', 'filename'))
        if text not in self._asides:
            self._asides[text] = await self._scope.run.aside(text, typed=True, native=self._scope.context)
        return item if self._asides[text] == text else _with_text(item, ItemHelpers.extract_text(item))

    async def _reasoning(self, item: Any, spoiled: bool) -> Any:
        changes: dict[str, Any] = {}
        for field in ('summary', 'content'):
            parts = getattr(item, field) or []
            texts = [None if spoiled else await self._text(part.text) for part in parts]
            if texts != [part.text for part in parts]:
                changes[field] = [
                    part.model_copy(update={'text': t or ''}) for part, t in zip(parts, texts, strict=True)
                ]
        return changed_reasoning(item, changes) if changes else item

    async def _text(self, text: str) -> str | None:
        if text not in self._asides:
            self._asides[text] = await self._scope.run.aside(text, typed=self.is_typed, native=self._scope.context)
        return self._asides[text]


def is_unchanged(kept: Sequence[Any], output: Sequence[Any]) -> bool:
    return len(kept) == len(output) and all(map(operator.is_, kept, output))


def _ends_the_run(output: Sequence[Any], last_message: Any) -> bool:
    kinds = {item.type for item in output}
    if 'shell_call_output' in kinds:  # The shell was the provider's.
        kinds.discard('shell_call')
    if last_message is None:
        return kinds <= {'reasoning'}
    return not (kinds & _CONTINUING or ItemHelpers.extract_refusal(last_message))


def changed_reasoning(item: Any, changes: dict[str, Any]) -> Any:
    """The item itself is never dropped: the provider refuses a call whose reasoning item is missing."""
    return item.model_copy(update=changes | unsigned(as_item(item)))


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
