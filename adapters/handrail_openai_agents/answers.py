"""Judging one model response: its answer, and the text that is not the answer."""

import operator
from collections.abc import Sequence
from typing import Any, Final

from agents import AgentOutputSchemaBase

from handrail.verdicts import BLOCKED_ANSWER
from handrail_openai_agents.output_types import Answer, typed_schema
from handrail_openai_agents.outputs import citation_text, message, message_with, part_with, reasoning_with, texts_in
from handrail_openai_agents.scope import Scope

CONTINUING: Final = frozenset(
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
"""A response with one of these goes on to another step. The other kinds of call run at the provider."""


class Review:
    """The verdicts on one response."""

    def __init__(self, scope: Scope, schema: AgentOutputSchemaBase | None) -> None:
        self._scope = scope
        self._schema = typed_schema(schema)
        self.is_typed = self._schema is not None
        # Such a guard cannot clear JSON that is not the answer, which is therefore withheld.
        self._has_typed_guards = self.is_typed and scope.policy.has_typed_guards
        self._asides = scope.run.asides(typed=self.is_typed, native=scope.context)
        self._kept: dict[str, str | None] = {}
        """What is left of each message and of each of its parts, by the model's text."""
        self._citations: set[str] = set()
        self.instruction: str | None = None
        """Set when the model must be asked again."""
        self.supplied = ''
        """The answer, if a guard gave one where the model said nothing."""

    async def judge(self, output: Sequence[Any], turn: Any) -> list[Any]:
        """Each item as it may be kept: itself, a copy or `None`. Raises what the core raises.

        `turn` has the model's `end_turn` and `checkpoint_reason`, if it gave them.
        """
        last = next((item for item in reversed(output) if item.type == 'message'), None)
        parts = [] if last is None else texts_in(last, 'output_text')
        goes_on = getattr(turn, 'end_turn', None) is False or getattr(turn, 'checkpoint_reason', None)
        if goes_on or not _ends_the_run(output, last) or (self.is_typed and not any(parts)):
            return [await self.aside(item) for item in output]

        answer = await self._answer(said := ''.join(parts))
        if self.instruction is not None:
            return [None] * len(output)
        kept = [None if item is last else await self.aside(item) for item in output]
        self._note(parts, answer)
        self.supplied = '' if said else answer
        if last is None:
            return [*kept, message(answer)] if answer else kept
        answering = await self._cited(last if answer == said else message_with(last, 'output_text', answer))
        return [answering if item is last else each for item, each in zip(output, kept, strict=True)]

    async def _answer(self, text: str) -> str:
        scope = self._scope
        try:
            answer = Answer(text, self._schema)
        except ValueError:  # The SDK will find the same in what is left, and report it.
            return (None if self._has_typed_guards else await self._asides.judge(text)) or BLOCKED_ANSWER
        decision = await scope.run.output(answer.value, validate=answer.replace, native=scope.context)
        if decision.action == 'retry':
            self.instruction = decision.message
            return ''
        scope.answer_is_judged = True
        if decision.replaced:
            self._asides.note_answer(decision)
        elif self.is_typed and scope.policy.enforces('output'):
            answer.drop_unjudged()
        return answer.text

    async def aside(self, item: Any) -> Any:
        """Judge an item that is not the answer, or give an item's verdict again."""
        if item.type == 'reasoning':
            return await self._reasoning(item)
        if item.type != 'message':
            return item
        guarded = item
        for kind in ('output_text', 'refusal'):
            if said := ''.join(parts := texts_in(item, kind)):
                text = await self.text(said)
                if kind == 'refusal':  # Dropped altogether, it would leave what looks like an unjudged answer.
                    text = text or BLOCKED_ANSWER
                self._note(parts, text)
                guarded = guarded if text == said else message_with(guarded, kind, text)
        return await self._cited(guarded) if guarded.content or guarded is item else None

    async def text(self, said: str) -> str | None:
        """What is left of a text. One that is in no message judged so far is an aside."""
        if said in self._kept:
            return self._kept[said]
        if self._has_typed_guards and said.lstrip().startswith('{'):
            return None
        return await self._asides.judge(said)

    def has_kept(self, annotation: Any) -> bool:
        return citation_text(annotation) in self._citations

    def _note(self, parts: list[str], left: str | None) -> None:
        said = ''.join(parts)
        for position, part in enumerate(parts):  # A changed message has only one.
            self._kept[part] = part if left == said else None if position else left
        self._kept[said] = left
        self._kept.pop('', None)

    async def _cited(self, item: Any) -> Any:
        """A citation's title and address are shown beside the text. If a detector objects to one, all are dropped."""
        notes = [note for part in item.content if part.type == 'output_text' for note in part.annotations or ()]
        if not notes:
            return item
        shown = '\n'.join(texts := [citation_text(note) for note in notes])
        if await self._asides.judge(shown, is_prose=False) != shown:
            return message_with(item, 'output_text', ''.join(texts_in(item, 'output_text')))
        self._citations.update(texts)
        return item

    async def _reasoning(self, item: Any) -> Any:
        changes: dict[str, Any] = {}
        for field in ('summary', 'content'):
            parts = getattr(item, field) or []
            texts = [await self._asides.judge(part.text) for part in parts]
            if texts != [part.text for part in parts]:
                changes[field] = [part_with(part, text or '') for part, text in zip(parts, texts, strict=True)]
        return reasoning_with(item, changes) if changes else item


def is_unchanged(kept: Sequence[Any], output: Sequence[Any]) -> bool:
    return len(kept) == len(output) and all(map(operator.is_, kept, output))


def _ends_the_run(output: Sequence[Any], last_message: Any) -> bool:
    kinds = {item.type for item in output}
    if 'shell_call_output' in kinds:  # The shell was the provider's.
        kinds.discard('shell_call')
    if last_message is None:
        return kinds <= {'reasoning'}
    return not (kinds & CONTINUING or any(texts_in(last_message, 'refusal')))
