"""One policy and one server, under the middleware and the proxy, on each transport and protocol generation."""

import base64
import json
import sys
from contextlib import ExitStack

import mcp_types as types
import pytest
from fastmcp.server import create_proxy

from handrail import load_policy
from handrail_mcp import Guardrails
from tests.mcp_adapter import shop
from tests.mcp_adapter.rig import HERE, PROXY, YES, connect, in_memory, over_http, over_stdio, written
from tests.mcp_adapter.shop import FORBIDDEN, SECRET, WORDS

POLICY = HERE / 'policy.yaml'
REDACTED = 'key [redacted:github_token]'
PROXIES = [pytest.param(place, marks=pytest.mark.heavy) for place in ('proxy to stdio', 'proxy to http')]
PLACES = ['middleware in memory', 'middleware over http', *PROXIES]


@pytest.fixture(scope='module', params=PLACES)
def connected(request, generation, tmp_path_factory):
    with ExitStack() as stack:
        guarded = shop.build(Guardrails(load_policy(POLICY)))
        if request.param == 'middleware in memory':
            transport = in_memory(guarded)
        elif request.param == 'middleware over http':
            transport = stack.enter_context(over_http(guarded.http_app()))
        elif request.param == 'proxy to stdio':
            transport = over_stdio(*PROXY, POLICY, '--', sys.executable, '-m', 'tests.mcp_adapter.shop')
        else:
            transport = over_stdio(*PROXY, POLICY, '--url', stack.enter_context(over_http(shop.build().http_app())))
        yield stack.enter_context(connect(transport, generation))


@pytest.fixture
def user(connected):
    connected.ran()
    connected.reset()
    return connected


@pytest.fixture(scope='module')
def unguarded(generation):
    with connect(in_memory(shop.build()), generation) as user:
        yield user


def test_a_call_is_allowed_replaced_blocked_or_sent_back(user):
    assert [user.text('refund', amount=amount) for amount in (5, 500, 5000, -1)] == [
        *['refunded'] * 2,
        'Too much.',
        'The amount must be above zero.',
    ]
    assert user.call('refund', amount=5000)['isError']
    assert user.ran() == ['refund 5 kr', 'refund 100 us']


def test_a_number_written_as_text_does_not_slip_past_a_guard(user):
    assert "Wrong type for 'amount'" in user.text('refund', amount='5000')
    assert user.ran() == []


def test_a_crash_blocks_one_call_and_quotes_nothing(user):
    assert user.text('refund', amount=13) == 'Blocked: a guardrail could not check this.'
    assert user.text('refund', amount=1) == 'refunded'
    assert user.ran() == ['refund 1 kr']


def test_a_hidden_tool_is_neither_listed_nor_callable(user, unguarded):
    everything = unguarded.do('list_tools')['tools']
    assert user.do('list_tools')['tools'] == [tool for tool in everything if tool['name'] != 'drop_database']
    assert user.text('drop_database') == 'Blocked by a guardrail.'
    assert user.text('Drop_Database') == "Unknown tool: 'Drop_Database'"
    assert user.ran() == []


def test_text_and_structured_content_are_redacted_alike(user):
    said, one, many = (user.call(tool, what='secret') for tool in ('say', 'record', 'records'))
    assert said['content'][0]['text'] == said['structuredContent']['result'] == REDACTED
    record = {'note': REDACTED, 'count': 3, 'absent': None}
    assert json.loads(one['content'][0]['text']) == one['structuredContent'] == record
    assert json.loads(many['content'][0]['text']) == many['structuredContent']['result'] == [record]


def test_no_form_of_result_escapes_and_a_clean_one_is_unchanged(user, unguarded):
    for form in shop.forms(''):
        redacted, blocked, clean = (user.call('shaped', form=form, what=what) for what in WORDS)
        if form == 'blob':
            redacted = base64.b64decode(redacted['content'][0]['resource']['blob']).decode()
        assert REDACTED in written(redacted) and SECRET not in written(redacted), form
        assert FORBIDDEN not in written(blocked), form
        assert blocked['content'][0]['text'] == ('done' if 'meta' in form else 'Classified.'), form
        assert clean == unguarded.call('shaped', form=form, what='clean'), form
    blocks = user.call('shaped', form='blocks', what='secret')['content']
    assert [block['text'] for block in blocks] == ['one', REDACTED, 'three']


def test_a_result_with_no_text_is_still_judged(user):
    assert user.call('picture')['content'] == [{'type': 'text', 'text': 'Use words.'}]


@pytest.mark.parametrize('how', ['tool', 'crash', 'protocol'])
def test_errors_are_results(user, unguarded, how):
    redacted, blocked, clean = (user.call('fail', how=how, what=what) for what in WORDS)
    assert REDACTED in written(redacted) and 'Classified.' in written(blocked)
    assert SECRET not in written(redacted) and FORBIDDEN not in written(blocked)
    assert clean == unguarded.call('fail', how=how, what='clean')


@pytest.mark.parametrize('uri', ['shop://{}', 'shop://notes/{}', 'shop://notes/!{}', 'shop://bytes/{}'])
def test_resources_templates_and_their_errors(user, unguarded, uri):
    redacted, blocked, clean = (user.do('read_resource', uri.format(what)) for what in WORDS)
    if 'bytes' in uri:
        redacted = base64.b64decode(redacted['contents'][0]['blob']).decode()
    assert REDACTED in written(redacted) and SECRET not in written(redacted)
    assert blocked['message'] == 'Classified.'
    assert clean == unguarded.do('read_resource', uri.format('clean'))


def test_prompts(user, unguarded):
    redacted, blocked, clean = (user.do('get_prompt', 'brief', {'what': what}) for what in WORDS)
    assert redacted['messages'] == [{'role': 'user', 'content': {'type': 'text', 'text': REDACTED}}]
    assert blocked['message'] == 'Classified.'
    assert clean == unguarded.do('get_prompt', 'brief', {'what': 'clean'})


def test_listed_resources_and_completions_lose_only_what_is_refused(user):
    listed = user.do('list_resources')['resources']
    assert [each['description'] for each in listed] == [REDACTED, WORDS['clean']]
    completed = user.do(
        'complete', types.PromptReference(type='ref/prompt', name='brief'), {'name': 'what', 'value': ''}
    )
    assert completed['completion']['values'] == [REDACTED, WORDS['clean']]


def test_definitions_pass_unchanged(user, unguarded):
    assert user.client.instructions == 'Sells things.'
    for listing in ('list_prompts', 'list_resource_templates'):
        assert user.do(listing) == unguarded.do(listing)


def test_log_and_progress_messages(user):
    assert [user.text('chatter', what=what) for what in ('secret', 'forbidden')] == ['done', 'done']
    user.ran()  # The client runs its callbacks beside the call.
    assert sorted(user.heard, key=written) == [
        {'msg': REDACTED, 'extra': {'detail': REDACTED}},
        {'progress': 1, 'message': REDACTED},
        {'progress': 1, 'message': None},
    ]


def test_the_servers_requests_to_the_clients_model(user):
    assert user.text('consult', what='secret') == 'done'
    assert user.call('consult', what='forbidden')['isError']
    assert user.heard == [REDACTED]


def test_an_approved_call_runs_once_and_the_next_is_asked_again(user):
    assert [user.text('deploy', target='prod') for _ in range(2)] == ['deployed'] * 2
    shown = 'Tool: deploy\nReason: Changes production.\nArguments: {\n  "target": "prod"\n}'
    assert user.questions == [f'Approve this tool call?\n\n```\n{shown}\n```'] * 2
    assert user.ran() == ['deploy prod'] * 2


def test_anything_but_a_ticked_box_denies(user):
    unticked = types.ElicitResult(action='accept', content={'approve': False})
    others = [types.ElicitResult(action=action) for action in ('decline', 'cancel', 'accept')]
    for user.answer in (unticked, *others):
        assert user.text('deploy', target='prod') == 'Not run: the user did not approve this call.'
    assert user.ran() == []


def test_a_client_that_fails_to_ask_is_not_taken_for_a_refusal(user, generation):
    user.answer = types.ErrorData(code=-32603, message='No window.')
    # With no handshake, the client gives up the call by itself.
    assert ('failed to ask' if generation == 'handshake' else 'No window.') in user.text('deploy', target='prod')
    assert user.ran() == []


def test_an_approved_tool_may_ask_a_guarded_question_of_its_own(user):
    assert user.text('interview', what='secret') == 'Hello, Ada.'
    assert [question[:7] for question in user.questions] == ['Approve', REDACTED[:7]]
    assert user.questions[1] == REDACTED
    assert user.call('interview', what='forbidden')['isError']
    assert len(user.questions) == 3 and user.ran() == ['interview']


def test_an_approval_cannot_be_made_up_moved_or_used_twice(user, generation):
    def call(target, key=None):
        answers = key and {key: YES}
        options = {'input_responses': answers, 'allow_input_required': True}
        return user.do(user.client.session.call_tool, 'deploy', {'target': target}, **options)

    if generation == 'handshake':  # Here an answer is the response to a request, so one sent ahead is ignored.
        user.answer = types.ElicitResult(action='decline')
        assert call('prod', 'handrail-approval-0')['isError'] and user.ran() == []
        return
    [key] = call('staging')['inputRequests']
    assert 'inputRequests' in call('staging', 'handrail-approval-' + '0' * 32)
    assert 'inputRequests' in call('prod', key)
    assert call('staging', key)['content'][0]['text'] == 'deployed'
    assert 'inputRequests' in call('staging', key)
    assert user.ran() == ['deploy staging']


def test_the_middleware_guards_fastmcps_own_proxy(generation):
    proxy = create_proxy(shop.build())
    proxy.add_middleware(Guardrails(load_policy(POLICY)))
    with connect(in_memory(proxy), generation) as user:
        assert user.text('say', what='secret') == REDACTED
        assert user.text('deploy', target='prod') == 'deployed'
        assert user.ran() == ['deploy prod']
