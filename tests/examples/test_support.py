"""The support chat under uvicorn, over loopback, and the program that plays a customer."""

import asyncio
import json
import socket
import threading
import time
from contextlib import closing
from pathlib import Path

import httpx2
import pytest
import uvicorn
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from examples import chat_server
from examples.demo.shop import Shop
from examples.support import __main__ as example
from examples.support.server import create_app
from tests.detectors.stand_ins.support import ANY
from tests.doc_samples import untrue_transcripts
from tests.provider import Call, Provider, Reply

REFUND = Call('refund', {'order_id': 1002, 'amount': 120})
KINDS = {'recipient': 'person_name', 'address': 'street_address', 'phone': 'phone'}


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


def stand_ins(request):
    """Those of the first message, by kind."""
    return {found[1]: found[0] for found in ANY.finditer(request.user_texts[0])}


def redirects(request):
    if request.tool_results:
        return request.tool_results[0]
    said = stand_ins(request)
    return Call('redirect', {'order_id': 1003} | {name: said[kind] for name, kind in KINDS.items()})


def held(text, release):
    """A reply that stops part way until `release` is set."""
    return Reply(text, pause=lambda: asyncio.to_thread(release.wait, 20), pause_after=5)


def test_text_arrives_restored_while_the_model_is_still_writing(chat, provider):
    release = threading.Event()
    provider.play(lambda request: held(f'I will be sure to write to {stand_ins(request)["email"]} soon.', release))
    with chat.stream('POST', '/messages', json={'text': 'I am jo@example.com'}) as response:
        stream = events(response.iter_lines())
        received = [next(stream)]
        assert not provider.last.finished
        assert chat.post('/messages', json={'text': 'Hello?'}).status_code == 409
        release.set()
        received += stream
    assert text_of(received) == 'I will be sure to write to jo@example.com soon.'
    assert received[-1] == ('done', {})

    provider.play(['Bye.'])
    post(chat, '/messages', {'text': 'Thanks'})
    assert provider.last.user_texts == [f'I am {stand_ins(provider.last)["email"]}', 'Thanks']
    assert b'@example.com' not in provider.sent


@pytest.mark.parametrize(('approved', 'refunds'), [(True, [(1002, 120)]), (False, [])])
def test_a_refund_waits_for_its_approval(chat, provider, shop, approved, refunds):
    provider.play([REFUND, 'Settled.'])
    assert post(chat, '/messages', {'text': 'Refund my chair.'}) == [('waiting', {}), ('done', {})]
    [approval] = chat.get('/approvals').json()
    assert approval == {'id': approval['id'], 'tool': 'refund', 'args': REFUND.args, 'reason': 'Over $50.'}
    assert chat.post('/messages', json={'text': 'Hurry.'}).status_code == 409
    assert chat.post('/approvals', json={'another': True}).status_code == 409
    assert chat.post('/approvals', json={approval['id']: 'maybe'}).status_code == 422
    assert shop.refunds() == []

    assert text_of(post(chat, '/approvals', {approval['id']: approved})) == 'Settled.'
    assert chat.post('/approvals', json={approval['id']: True}).status_code == 409
    assert shop.refunds() == refunds


@pytest.mark.parametrize(
    ('template', 'values'),
    [
        (
            'Please send it to {} at {}. Her cell is {}',
            ('Jane Doe', '12 Elm Street, Springfield, IL 62704', '4155550132'),
        ),
        ('받는 사람은 {}이고 주소는 {}입니다. {}', ('홍길동', '서울 중구 세종대로 110', '010-1234-5678')),
    ],
)
def test_only_the_provider_is_kept_from_a_new_address(chat, provider, shop, template, values):
    provider.play(redirects)
    post(chat, '/messages', {'text': template.format(*values)})
    [approval] = chat.get('/approvals').json()
    assert approval['args'] == {'order_id': 1003} | dict(zip(KINDS, values, strict=True))

    assert text_of(post(chat, '/approvals', {approval['id']: True})) == f'It now goes to {values[0]} at {values[1]}.'
    assert tuple(shop.look_up_delivery(1003).values()) == values
    assert not [value for value in values for request in provider.requests if value in str(request.body)]


def test_a_guard_reads_the_real_address(chat, provider):
    provider.play(redirects)
    received = post(chat, '/messages', {'text': 'Send it to Jane Doe, PO Box 12, Austin, TX 78701. Cell 4155550132'})
    assert 'Furniture cannot go' in text_of(received)
    assert chat.get('/approvals').json() == []


def test_a_provider_failure_releases_no_held_text(chat, provider):
    provider.play([Reply('Mail standin-email-abcdefgh', fail_after=4), 'Back again.'])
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


def test_the_program_prints_what_the_manual_shows(capsys):
    asyncio.run(example.main())
    printed = capsys.readouterr().out
    assert untrue_transcripts(Path(__file__).parents[2] / 'docs/support.md', printed) == []
    assert printed.count('Staff approve') == 1


def test_the_released_name_still_serves():
    assert chat_server.create_app is create_app


def test_an_unknown_chat(chat):
    assert chat.post(chat.base_url.join('/chats/none/messages'), json={'text': 'Hi'}).status_code == 404
