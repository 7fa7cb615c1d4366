"""A LangChain chat model as the judge."""

import asyncio
import contextvars
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langsmith import tracing_context

from handrail_detectors import Ask, JudgeAnswer, JudgePrompt
from handrail_detectors.content.judge_schema import JudgeSchema
from handrail_langchain.sdk_internals import leave_the_run


def ask_with(model: str | BaseChatModel) -> Ask:
    """The `ask` argument of `judge`. The judge's call is not guarded, and is in none of the run's streams or traces."""
    chat = init_chat_model(model) if isinstance(model, str) else model
    # The default of some providers is a tool, which a thinking model cannot be made to call.
    is_native = (getattr(chat, 'profile', None) or {}).get('structured_output')
    options: dict[str, Any] = {'method': 'json_schema'} if is_native else {}
    judge = chat.with_structured_output(JudgeSchema, **options)

    async def ask_apart(prompt: JudgePrompt) -> JudgeAnswer:
        leave_the_run()
        with tracing_context(enabled=False, parent=False):
            given = JudgeSchema.model_validate(
                await judge.ainvoke([('system', prompt.instructions), ('user', prompt.text)])
            )
        return given.as_answer()

    async def ask(prompt: JudgePrompt) -> JudgeAnswer:
        return await asyncio.create_task(ask_apart(prompt), context=contextvars.copy_context())

    return ask
