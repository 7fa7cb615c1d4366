"""A judge's answer as a Pydantic model, for the SDKs that take no dataclass as an output type, or would nest one."""

from pydantic import BaseModel, ConfigDict

from handrail_detectors.content.judge import JudgeAnswer


class JudgeSchema(BaseModel):
    __doc__ = JudgeAnswer.__doc__  # The model reads it in the schema.
    model_config = ConfigDict(title='JudgeAnswer', hide_input_in_errors=True)

    reasoning: str
    answer: bool

    def as_answer(self) -> JudgeAnswer:
        return JudgeAnswer(self.reasoning, self.answer)
