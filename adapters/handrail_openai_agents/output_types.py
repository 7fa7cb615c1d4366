"""An agent's output type as the core's answer format."""

from typing import Any

from agents import AgentOutputSchema, AgentOutputSchemaBase, ModelBehaviorError, custom_span

from handrail.adapter import TEXT, AnswerFormat
from handrail_openai_agents import sdk_internals
from handrail_openai_agents.overlay import Overlay


def answer_format(schema: AgentOutputSchemaBase | None) -> AnswerFormat:
    if schema is None or schema.is_plain_text():
        return TEXT

    def parse(text: str) -> Any:
        with custom_span('parse', disabled=True):  # The schema marks the current span with any error.
            try:
                return validate_json(text)
            except ModelBehaviorError:
                if isinstance(schema, AgentOutputSchema):
                    sdk_internals.raise_validation_error(schema, text)
                raise

    validate_json = schema.validate_json  # Before `read_as_judged` changes it.
    return AnswerFormat(
        parse, path=sdk_internals.path_to_output(schema) if isinstance(schema, AgentOutputSchema) else ()
    )


def guard_output_type(output_type: Any) -> Any:
    """A view of the application's own schema, so that each response has one to itself, as it has of the SDK's."""
    return Overlay(output_type) if isinstance(output_type, AgentOutputSchemaBase) else output_type


def read_as_judged(schema: AgentOutputSchemaBase, value: Any) -> None:
    """Have one response's schema give the SDK the very object that guards passed, whatever text history keeps."""
    vars(schema)['validate_json'] = lambda text: value
