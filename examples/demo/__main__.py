"""A support agent under one policy, run with each SDK in turn: python -m examples.demo [--model NAME]"""

import argparse
import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import closing

import agents
import httpx2
import openai
import pydantic_ai
from rich.console import Console

from examples.demo.policy import policy
from examples.demo.scenes import INSTRUCTIONS, SCENES
from examples.demo.sdks import SDKS, Setup
from examples.demo.shop import Shop
from examples.demo.transcript import Transcript
from handrail import GuardrailError, Policy
from handrail_cli.terminal import printable
from tests.provider import Provider

console = Console(highlight=False, markup=False, emoji=False)


def client_for(model: str | None, transcript: Transcript) -> openai.AsyncOpenAI:
    """A client for the named model, or else the scripted one, whose traffic the transcript sees."""
    hooks = {'request': [transcript.on_request], 'response': [transcript.on_response]}
    if model:
        return openai.AsyncOpenAI(http_client=openai.DefaultAsyncHttpxClient(event_hooks=hooks))
    script = Provider(step for scene in SCENES for step in scene.script)
    http_client = httpx2.AsyncClient(transport=script, event_hooks=hooks, trust_env=False)
    return openai.AsyncOpenAI(api_key='none', base_url='http://model.invalid/v1', http_client=http_client)


async def play(ask: Callable[[Setup, str], Awaitable[str]], model: str | None) -> list[tuple[str, str]]:
    """Play every scene on a new shop, and return the policy's verdicts."""
    transcript = Transcript(console)
    watched_policy = Policy(*policy.guardrails, on_decision=transcript.on_decision)
    async with client_for(model, transcript) as client:
        with closing(Shop()) as shop:
            setup = Setup(
                client=client,
                model=model or 'scripted',
                policy=watched_policy,
                instructions=INSTRUCTIONS,
                deps=shop,
                tools=[transcript.watched(tool) for tool in shop.tools],
                approves=transcript.approves,
            )
            for number, scene in enumerate(SCENES, 1):
                # A real model may never make the mistake that a title speaks of.
                console.print(f'\n{number}. {"Next customer" if model else scene.title}', style='bold')
                transcript.line('Customer', scene.prompt)
                try:
                    transcript.line('Answer', await ask(setup, scene.prompt))
                except GuardrailError as error:
                    transcript.line('Handrail', f'ends the run: {error}')
            refunds = ', '.join(f'${amount:g} on order {order}' for order, amount in shop.refunds())
            console.print(f'\nRefunds in the database: {refunds or "none"}.\n')
    return transcript.verdicts


async def play_all(model: str | None) -> None:
    """Play the scenes under each SDK, and compare the verdicts."""
    console.print('Handrail demo: a support agent, one policy, three SDKs', style='bold')
    if model:
        console.print(f'The model is {printable(model)}. It may not make the mistakes that the policy is there for.\n')
    else:
        console.print('The model is scripted, so nothing leaves this machine. The SDKs, the guards and')
        console.print('the SQLite tools are real. For a real model, pass --model NAME.\n')
    verdicts = {}
    for name, ask in SDKS.items():
        console.rule(name)
        verdicts[name] = await play(ask, model)
    console.rule()
    first, *others = verdicts.values()
    if all(each == first for each in others):
        console.print(f'All three SDKs enforced the same {len(first)} verdicts.')
    else:
        console.print('Verdicts: ' + ', '.join(f'{len(each)} under {name}' for name, each in verdicts.items()) + '.')
    console.print('The policy is in examples/demo/policy.py, and the wiring in sdks.py beside it.')


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser('python -m examples.demo', description='A support agent under one policy.')
    parser.add_argument('--model', metavar='NAME', help='a real model; reads OPENAI_API_KEY and OPENAI_BASE_URL')
    model = parser.parse_args(arguments).model
    if model and not os.environ.get('OPENAI_API_KEY'):
        parser.error('--model needs OPENAI_API_KEY. For a local server, set it to anything and set OPENAI_BASE_URL.')
    os.environ.setdefault('PYDANTIC_AI_NO_BANNER', '1')
    try:
        asyncio.run(play_all(model))
    except (openai.OpenAIError, pydantic_ai.AgentRunError, agents.AgentsException) as error:
        sys.exit(f'The model failed: {printable(str(error))}')


if __name__ == '__main__':
    main(sys.argv[1:])
