"""The FastAPI example under uvicorn, over loopback."""

import asyncio
import json
import socket
import threading
import time
from contextlib import closing

import httpx2
import pytest
import uvicorn
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from examples.chat_server import create_app
from examples.demo.shop import Shop
from tests.provider import Call, Provider, Reply

REFUND = Call('refund', {'order_id': 1002, 'amount': 120})


@pytest.fixture
def provider():
    return Provider()


@pytest.fixture
def shop():
    with closing(Shop()) as shop:
        yield shop


@pytest.fixture
def chat(provider, shop):
    """A client whose base address is a new chat."""
    app = create_app(OpenAIChatModel('scripted', provider=OpenAIProvider(openai_client=provider.client())), shop)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws='none', timeout_graceful_shutdown=5))
    with socket.create_server(('127.0.0.1', 0)) as listener:
        address = f'http://127.0.0.1:{listener.getsockname()[1]}'
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx2.Client(base_url=address, trust_env=False, timeout=20) as client:
                client.base_url = f'{address}/chats/{client.post("/chats").json()["id"]}'
                yield client
        finally:
            server.should_exit = True
            thread.join()


def events(lines):
    for line in lines:
        if line.startswith('event: '):
            name = line.removeprefix('event: ')
        elif line.startswith('data: '):
            yield name, json.loads(line.removeprefix('data: '))


def post(chat, path, body):
    return list(events(chat.post(path, json=body).raise_for_status().text.splitlines()))


def text_of(received):
    return ''.join(data['text'] for name, data in received if name == 'text')


def held(text, release):
    """A reply that stops part way until `release` is set."""
    return Reply(text, pause=lambda: asyncio.to_thread(release.wait, 20), pause_after=5)


def test_text_arrives_redacted_while_the_model_is_still_writing(chat, provider):
    provider.play([held('You can always write to help@example.com for more.', release := threading.Event())])
    with chat.stream('POST', '/messages', json={'text': 'I am jo@example.com'}) as response:
        stream = events(response.iter_lines())
        received = [next(stream)]
        assert not provider.last.finished
        assert chat.post('/messages', json={'text': 'Hello?'}).status_code == 409
        release.set()
        received += stream
    assert text_of(received) == 'You can always write to [redacted:email] for more.'
    assert received[-1] == ('done', {})

    provider.play(['Bye.'])
    post(chat, '/messages', {'text': 'Thanks'})
    assert provider.last.user_texts == ['I am [redacted:email]', 'Thanks']
    assert b'@example.com' not in provider.sent


@pytest.mark.parametrize(('approved', 'refunds'), [(True, [(1002, 120)]), (False, [])])
def test_a_refund_waits_for_its_approval(chat, provider, shop, approved, refunds):
    provider.play([REFUND, 'Settled.'])
    [(name, approval), _] = post(chat, '/messages', {'text': 'Refund my chair.'})
    assert name == 'approval'
    assert approval == {'id': approval['id'], 'tool': 'refund', 'args': REFUND.args, 'reason': 'Over $50.'}
    assert chat.post('/messages', json={'text': 'Hurry.'}).status_code == 409
    assert chat.post('/approvals', json={'another': True}).status_code == 409
    assert chat.post('/approvals', json={approval['id']: 'maybe'}).status_code == 422
    assert shop.refunds() == []

    assert text_of(post(chat, '/approvals', {approval['id']: approved})) == 'Settled.'
    assert chat.post('/approvals', json={approval['id']: True}).status_code == 409
    assert shop.refunds() == refunds


def test_a_provider_failure_releases_no_held_text(chat, provider):
    provider.play([Reply('Mail help@example.com', fail_after=4), 'Back again.'])
    received = post(chat, '/messages', {'text': 'Hi'})
    assert (text_of(received), [name for name, _ in received[-2:]]) == ('Mail ', ['error', 'done'])
    assert text_of(post(chat, '/messages', {'text': 'Hi'})) == 'Back again.'


def test_leaving_early_frees_the_chat(chat, provider):
    provider.play([held('A long answer that nobody reads to its end.', release := threading.Event()), 'Hello.'])
    with chat.stream('POST', '/messages', json={'text': 'Hi'}) as response:
        next(events(response.iter_lines()))
    deadline = time.monotonic() + 10
    while (again := chat.post('/messages', json={'text': 'Hi'})).status_code == 409 and time.monotonic() < deadline:
        time.sleep(0.02)
    release.set()
    assert text_of(events(again.text.splitlines())) == 'Hello.'


def test_an_unknown_chat(chat):
    assert chat.post(chat.base_url.join('/chats/none/messages'), json={'text': 'Hi'}).status_code == 404
