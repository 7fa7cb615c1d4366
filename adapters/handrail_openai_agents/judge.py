"""A model of this SDK as the judge."""

from typing import Any

from agents import Agent, Model, Runner

from handrail_detectors import Ask, JudgeAnswer, JudgePrompt
from handrail_detectors.content.judge_schema import JudgeSchema
from handrail_openai_agents.overlay import bare


def ask_with(model: str | Model) -> Ask:
    """The `ask` argument of `judge`. The judge's run is not guarded, and its spans hold none of the judged text."""

    async def ask(prompt: JudgePrompt) -> JudgeAnswer:
        agent = Agent[Any]('judge', instructions=prompt.instructions, model=bare(model), output_type=JudgeSchema)
        config = {'trace_include_sensitive_data': False, 'workflow_name': 'Guardrail judge'}
        given: JudgeSchema = (await Runner.run(agent, prompt.text, max_turns=1, run_config=config)).final_output
        return given.as_answer()

    return ask
