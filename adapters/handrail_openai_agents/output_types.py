"""Reading and writing an answer as the agent's output type."""

import json
from typing import Any

from agents import Agent, AgentOutputSchema, AgentOutputSchemaBase, ModelBehaviorError
from pydantic import TypeAdapter

from handrail_openai_agents.json_forms import as_json_value, patched


class Answer:
    """The text of an answer, kept in step with what guards make of its value."""

    def __init__(self, text: str, schema: AgentOutputSchemaBase | None) -> None:
        """Raises `ModelBehaviorError` if `text` is not of the output type."""
        self.text = text
        self._schema = schema
        self.value = text if schema is None else schema.validate_json(text)

    def replace(self, value: Any) -> Any:
        """Take a guard's replacement, or raise `ValueError`."""
        if self._schema is None:
            self.text = _as_text(value)
            return value
        # Parsed afresh, since a guard may have edited `self.value` in place.
        data = patched(self._unwrapped(json.loads(self.text)), self._schema.validate_json(self.text), value)
        self.text, value = _validated(data, self._schema)
        return value

    def drop_unjudged(self) -> None:
        """Take out of the JSON what guards did not see in the object: an ignored field, or a key's first value."""
        if self._schema is None:
            return
        repeats: list[bool] = []

        def note_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            repeats.append(len(read := dict(pairs)) < len(pairs))
            return read

        try:
            raw = self._unwrapped(json.loads(self.text, object_pairs_hook=note_repeats))
        except ValueError:  # A schema of the application's own read something other than JSON.
            return
        if (data := patched(raw, self.value, self.value)) != raw or any(repeats):
            self.text = _written(data, self._schema)

    def _unwrapped(self, data: Any) -> Any:
        is_wrapped = self._schema is not None and _is_wrapped(self._schema) and isinstance(data, dict)
        return data['response'] if is_wrapped else data


def typed_schema(schema: AgentOutputSchemaBase | None) -> AgentOutputSchemaBase | None:
    return None if schema is None or schema.is_plain_text() else schema


def fit_output(value: Any, agent: Agent[Any]) -> Any:
    """A value that no model wrote as the agent's output type. Raises `ValueError`."""
    declared = agent.output_type
    schema = (
        declared if declared is None or isinstance(declared, AgentOutputSchemaBase) else AgentOutputSchema(declared)
    )
    if (schema := typed_schema(schema)) is None:
        return _as_text(value)
    _, parsed = _validated(as_json_value(value), schema)
    return value if type(value) is type(parsed) else parsed


def _as_text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError('The answer is text.')
    return value


def _validated(data: Any, schema: AgentOutputSchemaBase) -> tuple[str, Any]:
    if isinstance(schema, AgentOutputSchema):  # Its own error does not name the field.
        TypeAdapter(schema.output_type).validate_json(json.dumps(data), strict=schema.is_strict_json_schema() or None)
    text = _written(data, schema)
    try:
        return text, schema.validate_json(text)
    except ModelBehaviorError:
        raise ValueError('The answer does not fit the output type.') from None


def _written(data: Any, schema: AgentOutputSchemaBase) -> str:
    return json.dumps({'response': data} if _is_wrapped(schema) else data, ensure_ascii=False)


def _is_wrapped(schema: AgentOutputSchemaBase) -> bool:
    """The SDK puts any type but a model or a dict under one key of an object of its own."""
    return (
        isinstance(schema, AgentOutputSchema)
        and schema.json_schema().get('title') == 'OutputType'
        and getattr(schema.output_type, '__name__', None) != 'OutputType'
    )
