"""A model behind a plain client as the judge."""

import functools
from typing import Any

import anyio.to_thread

from handrail import PolicyError
from handrail.adapter import IS_BLOCKING
from handrail_clients.client import is_protected
from handrail_clients.vendors import is_async, vendor_of
from handrail_detectors import Ask, JudgeAnswer, JudgePrompt
from handrail_detectors.content.judge_schema import JudgeSchema


def ask_with(client: Any, model: str) -> Ask:
    """The `ask` argument of `judge`. Give it an unprotected client, and a sync one if the guarded client is sync."""
    vendor = vendor_of(client)
    if is_protected(client):
        raise PolicyError("ask_with needs an unprotected client, or the judge's own requests would be judged.")

    async def ask(prompt: JudgePrompt) -> JudgeAnswer:
        if is_async(client) and IS_BLOCKING.get():  # Its connections would outlive the loop that each check gets.
            raise PolicyError('The judge has an async client, and the caller is sync. Give ask_with a sync client.')
        material = {'role': 'user', 'content': prompt.text}
        if vendor == 'openai':
            messages = [{'role': 'system', 'content': prompt.instructions}, material]
            call = functools.partial(client.chat.completions.parse, messages=messages, response_format=JudgeSchema)
        else:
            options = {'system': prompt.instructions, 'messages': [material], 'max_tokens': 2000}
            call = functools.partial(client.messages.parse, output_format=JudgeSchema, **options)
        call = functools.partial(call, model=model)
        reply = await (call() if is_async(client) else anyio.to_thread.run_sync(call, abandon_on_cancel=True))
        given: JudgeSchema | None = reply.choices[0].message.parsed if vendor == 'openai' else reply.parsed_output
        if given is None:
            raise RuntimeError('The judge gave no answer.')
        return given.as_answer()

    return ask
