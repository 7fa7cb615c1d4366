"""A model of this SDK as the judge."""

from typing import Any

from agents import Agent, Model, Runner
from pydantic import BaseModel, ConfigDict

from handrail_detectors import Ask, JudgeAnswer, JudgePrompt
from handrail_openai_agents.overlay import bare


class _Answer(BaseModel):
    # The SDK would nest a dataclass under a key that the judge's instructions do not mention.
    model_config = ConfigDict(title='JudgeAnswer', hide_input_in_errors=True)

    reasoning: str
    answer: bool


def ask_with(model: str | Model) -> Ask:
    """The `ask` argument of `judge`. The judge's run is not guarded, and its spans hold none of the judged text."""

    async def ask(prompt: JudgePrompt) -> JudgeAnswer:
        agent = Agent[Any]('judge', instructions=prompt.instructions, model=bare(model), output_type=_Answer)
        config = {'trace_include_sensitive_data': False, 'workflow_name': 'Guardrail judge'}
        given = (await Runner.run(agent, prompt.text, max_turns=1, run_config=config)).final_output
        return JudgeAnswer(given.reasoning, given.answer)

    return ask
