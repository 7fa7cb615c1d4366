"""LangChain's two strategies for a structured answer, as the core's `AnswerFormat`s."""

import copy
import dataclasses
import functools
import json
import operator
from collections.abc import Sequence
from typing import Any, final

from langchain.agents.middleware import ModelResponse
from langchain.agents.structured_output import (
    AutoStrategy,
    ProviderStrategy,
    ProviderStrategyBinding,
    ToolStrategy,
)
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from pydantic import BaseModel, Secret, SecretBytes, SecretStr, ValidationError

from handrail.adapter import AnswerFormat


@final
class OutputTypes:
    """The types of one `response_format`."""

    def __init__(self, response_format: Any) -> None:
        self.response_format = response_format
        if not isinstance(strategy := response_format, ProviderStrategy | ToolStrategy):
            strategy = ToolStrategy(strategy.schema if isinstance(strategy, AutoStrategy) else strategy)
        self._specs = strategy.schema_specs if isinstance(strategy, ToolStrategy) else [strategy.schema_spec]
        self.tool_names = frozenset(spec.name for spec in self._specs if isinstance(strategy, ToolStrategy))

    def as_text(self) -> list[AnswerFormat]:
        return [AnswerFormat(functools.partial(_parse, self._specs[0]))]

    def as_tools(self, tools: Sequence[Any] | None = None) -> list[AnswerFormat]:
        """`tools` are the output tools on offer. LangChain makes up the name for a schema that has no title."""
        named = {spec.name: spec for spec in self._specs}
        if tools is not None:
            specs = (
                (tool.name, spec) for tool in tools for spec in self._specs if spec.json_schema == tool.args_schema
            )
            named = {name: named.get(name, spec) for name, spec in specs}
        return [AnswerFormat(functools.partial(_parse, spec), name) for name, spec in named.items()]


def _parse(spec: Any, text: str) -> Any:
    json.loads(text)  # Raises a `ValueError` that has no chain.
    try:
        return ProviderStrategyBinding.from_schema_spec(spec).parse(AIMessage(text))
    except ValueError as error:
        if isinstance(error.__cause__, ValidationError):  # It names the field at fault.
            raise error.__cause__ from None
        raise


def answered(response: ModelResponse[Any], value: Any, output_tools: Sequence[str]) -> ModelResponse[Any]:
    """The response with the value that guards passed. What history keeps of that need not parse to the same."""
    reply = response.result[0]
    assert isinstance(reply, AIMessage)
    calls = [call for call in reply.tool_calls if call['name'] in output_tools]
    if len(calls) > 1:  # LangChain asks the model to choose.
        return response
    receipts: Sequence[BaseMessage] = response.result[1:]
    if response.structured_response is None:
        receipts = [ToolMessage('Returning structured response.', tool_call_id=c['id'], name=c['name']) for c in calls]
    return ModelResponse([reply, *receipts], value)


def without_secrets(value: Any) -> Any:
    """A value with its secret fields blanked. No guard can read those, and a checkpointer writes them in the clear."""
    if isinstance(value, SecretStr | SecretBytes | Secret):
        return type(value)(b'' if isinstance(value, SecretBytes) else '')  # type: ignore[arg-type]
    is_record = isinstance(value, BaseModel) or (dataclasses.is_dataclass(value) and not isinstance(value, type))
    if type(value) in (list, tuple, set, frozenset):
        items = list(map(without_secrets, value))
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    if dataclasses.is_dataclass(value) and is_record:
        members = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    else:
        members = dict(value) if is_record or isinstance(value, dict) else {}
    changes = {key: new for key, old in members.items() if (new := without_secrets(old)) is not old}
    if not changes:
        return value
    blanked = copy.copy(value)
    for key, new in changes.items():
        (object.__setattr__ if is_record else operator.setitem)(blanked, key, new)
    return blanked


def unanswered(response: ModelResponse[Any]) -> ModelResponse[Any]:
    """The response of a model whose answer did not parse, although the placeholder that stands for it does."""
    failure = {'content': 'Error: The answer does not fit its schema. Please fix your mistakes.', 'status': 'error'}
    return ModelResponse([response.result[0], *(receipt.model_copy(update=failure) for receipt in response.result[1:])])
