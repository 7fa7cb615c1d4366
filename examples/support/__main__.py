"""A customer redirects an order through the support chat: python -m examples.support

The model is scripted, and the server is called in this process. The rest is as it would be in production.
"""

import asyncio
import json
import os
from contextlib import closing

import httpx2
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from examples.demo.shop import Shop
from examples.support import scripted_model
from examples.support.server import create_app
from tests.provider import Provider

MESSAGES = [
    'Please send order 1003 to Jane Doe at PO Box 12, Austin, TX 78701. Her cell is 415-555-0132.',
    'Please send order 1003 to Jane Doe at 12 Elm Street, Austin, TX 78701. Her cell is 415-555-0132.',
]


def show(speaker: str, words: object) -> None:
    print(f'{speaker:>14}  {words}')


def text_of(response: httpx2.Response) -> str:
    """Join the text in a response's server-sent events."""
    lines = response.raise_for_status().text.splitlines()
    events = [json.loads(line.removeprefix('data: ')) for line in lines if line.startswith('data: ')]
    return ''.join(event.get('text', '') for event in events)


async def chat(client: httpx2.AsyncClient, provider: Provider, message: str) -> None:
    """Send one message in a new chat, and approve any call that it pauses."""
    path = f'/chats/{(await client.post("/chats")).json()["id"]}'
    show('Customer', message)
    response = await client.post(f'{path}/messages', json={'text': message})
    show('Model gets', provider.last.user_texts[-1])
    for call in (await client.get(f'{path}/approvals')).json():
        show('Staff approve', f'{call["tool"]} {call["args"]}')
        response = await client.post(f'{path}/approvals', json={call['id']: True})
    show('Model gets', provider.last.tool_results[-1])
    show('Customer gets', text_of(response))


async def main() -> None:
    os.environ.setdefault('PYDANTIC_AI_NO_BANNER', '1')
    provider = Provider(scripted_model.reply)
    model = OpenAIChatModel('scripted', provider=OpenAIProvider(openai_client=provider.client()))
    with closing(Shop()) as shop:
        transport = httpx2.ASGITransport(create_app(model, shop))
        async with httpx2.AsyncClient(transport=transport, base_url='http://shop.invalid', trust_env=False) as client:
            for message in MESSAGES:
                await chat(client, provider, message)
                show('Database has', shop.look_up_delivery(1003))
                print()


if __name__ == '__main__':
    asyncio.run(main())
