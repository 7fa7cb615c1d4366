"""A Pydantic AI model as the `ask` of `judge`."""

from functools import cache

from pydantic_ai import Agent, NativeOutput, PromptedOutput
from pydantic_ai.models import KnownModelName, Model, infer_model
from pydantic_ai.models.instrumented import InstrumentedModel

from handrail_detectors import Ask, JudgeAnswer, JudgePrompt


def ask_with(model: Model | KnownModelName | str) -> Ask:
    """Have `model` answer for `judge`. Its run is neither guarded nor traced: it reads text that may get blocked."""

    @cache  # On first use: a provider needs its credentials, which a module that defines a policy may not have.
    def agent() -> Agent[None, JudgeAnswer]:
        found = infer_model(model)
        found = found.wrapped if isinstance(found, InstrumentedModel) else found
        # Not an output tool, which small models often fail to call.
        output = NativeOutput if _takes_a_schema(found) else PromptedOutput
        made = Agent(found, output_type=output(JudgeAnswer), name='handrail_judge')
        made.instrument = False
        return made

    async def ask(prompt: JudgePrompt) -> JudgeAnswer:
        return (await agent().run(prompt.text, instructions=prompt.instructions)).output

    return ask


def _takes_a_schema(model: Model) -> bool:
    try:
        return model.profile.get('supports_json_schema_output', False)
    except NotImplementedError:  # A `FallbackModel` has no one profile.
        return False
