"""Reading and writing an answer as the agent's output type."""

import json
from typing import Any

from agents import Agent, AgentOutputSchema, AgentOutputSchemaBase
from pydantic import TypeAdapter

from handrail.adapter.json_patching import as_json_value, patched, read_json
from handrail.chain.validation import as_text
from handrail.values import read_texts

_MISFIT = 'The answer does not fit the output type.'


class Answer:
    """The text of an answer, kept in step with what guards make of its value."""

    def __init__(self, text: str, schema: AgentOutputSchemaBase | None) -> None:
        """Raises `ValueError` if `text` is not of the output type."""
        self.text = text
        self._schema = schema
        self.value = text if schema is None else _parsed(text, schema)

    def replace(self, value: Any) -> Any:
        """Take a guard's replacement, or raise `ValueError`."""
        schema = self._schema
        if schema is None:
            self.text = as_text(value)
            return value
        before = _parsed(self.text, schema)  # Afresh, since a guard may have edited `self.value` in place.
        if isinstance(schema, AgentOutputSchema):
            self.text, value = _validated(patched(_unwrapped(json.loads(self.text), schema), before, value), schema)
        else:
            self.text = _rewritten(self.text, before, value, schema)
        return value

    def drop_unjudged(self) -> None:
        """Take out of the JSON what guards did not see in the object: an ignored field, or a key's first value."""
        if (schema := self._schema) is None:
            return
        try:
            whole, has_repeats = read_json(self.text)
        except ValueError:  # A schema of the application's own read something other than JSON.
            return
        raw = _unwrapped(whole, schema)
        if (data := patched(raw, self.value, self.value)) != raw or has_repeats:
            text = _written(data, schema)
            is_faithful = isinstance(schema, AgentOutputSchema) or _reads_as(text, self.value, schema)
            self.text = text if is_faithful else _written(raw, schema)


def typed_schema(schema: AgentOutputSchemaBase | None) -> AgentOutputSchemaBase | None:
    return None if schema is None or schema.is_plain_text() else schema


def fit_output(value: Any, agent: Agent[Any]) -> Any:
    """A value that no model wrote as the agent's output type. Raises `ValueError`."""
    declared = agent.output_type
    schema = (
        declared if declared is None or isinstance(declared, AgentOutputSchemaBase) else AgentOutputSchema(declared)
    )
    if (schema := typed_schema(schema)) is None:
        return as_text(value)
    if not isinstance(schema, AgentOutputSchema):  # It reads a model's JSON, and says nothing of other values.
        return value
    _, parsed = _validated(as_json_value(value), schema)
    return value if type(value) is type(parsed) else parsed


def _validated(data: Any, schema: AgentOutputSchema) -> tuple[str, Any]:
    # The schema's own error does not name the field.
    TypeAdapter(schema.output_type).validate_json(json.dumps(data), strict=schema.is_strict_json_schema() or None)
    text = _written(data, schema)
    return text, _parsed(text, schema)


def _parsed(text: str, schema: AgentOutputSchemaBase) -> Any:
    try:
        return schema.validate_json(text)
    except Exception:  # A schema of the application's own may raise anything, and quote the text.
        raise ValueError(_MISFIT) from None


def _reads_as(text: str, value: Any, schema: AgentOutputSchemaBase) -> bool:
    try:
        return bool(_parsed(text, schema) == value)
    except ValueError:
        return False


def _rewritten(text: str, before: Any, after: Any, schema: AgentOutputSchemaBase) -> str:
    """The JSON for `after` under a schema of the application's own, whose value need not have the JSON's shape."""
    raw = json.loads(text)
    if _reads_as(text := _written(patched(raw, before, after), schema), after, schema):
        return text
    changed = dict(zip(read_texts(before).strings, read_texts(after).strings, strict=False))
    texts = read_texts(raw)
    data = texts.rebuild({index: changed[old] for index, old in enumerate(texts.strings) if old in changed})
    if _reads_as(text := _written(data, schema), after, schema):
        return text
    raise ValueError(_MISFIT)


def _unwrapped(data: Any, schema: AgentOutputSchemaBase) -> Any:
    return data['response'] if _is_wrapped(schema) and isinstance(data, dict) else data


def _written(data: Any, schema: AgentOutputSchemaBase) -> str:
    return json.dumps({'response': data} if _is_wrapped(schema) else data, ensure_ascii=False)


def _is_wrapped(schema: AgentOutputSchemaBase) -> bool:
    """The SDK puts any type but a model or a dict under one key of an object of its own."""
    return (
        isinstance(schema, AgentOutputSchema)
        and schema.json_schema().get('title') == 'OutputType'
        and getattr(schema.output_type, '__name__', None) != 'OutputType'
    )
