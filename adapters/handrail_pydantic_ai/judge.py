"""A Pydantic AI model as the `ask` of `judge`."""

from pydantic_ai import Agent
from pydantic_ai.models import KnownModelName, Model
from pydantic_ai.models.instrumented import InstrumentedModel

from handrail_detectors.judging import Ask, JudgeAnswer, JudgePrompt


def ask_with(model: Model | KnownModelName | str) -> Ask:
    """Have `model` answer for `judge`. Its run is neither guarded nor traced: it reads text that may get blocked."""
    if isinstance(model, InstrumentedModel):
        model = model.wrapped
    agent = Agent(model, output_type=JudgeAnswer, name='handrail_judge', defer_model_check=True)
    agent.instrument = False

    async def ask(prompt: JudgePrompt) -> JudgeAnswer:
        return (await agent.run(prompt.text, instructions=prompt.instructions)).output

    return ask
