"""What only the middleware has: many clients, the application's options, and FastMCP's other features."""

import gc
import logging
import re
from contextlib import contextmanager

import httpx2
import mcp_types as types
import pytest
from fastmcp import FastMCP
from fastmcp.server.auth import AccessToken, TokenVerifier
from fastmcp.server.dependencies import get_http_headers
from fastmcp.server.transforms.search import RegexSearchTransform
from mcp.client.streamable_http import streamable_http_client
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from handrail import GuardrailResult, InputGuardrail, OutputGuardrail, Policy, PolicyError, ToolGuardrail
from handrail_detectors import (
    Pseudonymize,
    after_reading,
    for_tool_result_text,
    max_calls,
    redact_personal_data,
    redact_secrets,
    require_approval,
)
from handrail_mcp import Guardrails
from handrail_mcp.session import Session
from tests.mcp_adapter import shop
from tests.mcp_adapter.rig import YES, connect, in_memory, over_http, written
from tests.mcp_adapter.shop import SECRET

ONCE = Policy(ToolGuardrail(max_calls(1), tools=['refund']))
LIMIT = 'Blocked: this tool has reached its limit of calls (1) for now.'
ASKING = ToolGuardrail(require_approval(), tools=['deploy'])


def guarded(*guardrails, generation='stateless', can_ask=True, on_decision=None, **options):
    server = shop.build(Guardrails(Policy(*guardrails, on_decision=on_decision), **options))
    return connect(in_memory(server), generation, can_ask=can_ask)


def with_headers(url, headers):
    return connect(streamable_http_client(url, http_client=httpx2.AsyncClient(headers=headers)))


def test_a_policy_that_allows_everything_changes_nothing(generation):
    def visit(user):
        seen = [user.do(f'list_{each}') for each in ('tools', 'resources', 'resource_templates', 'prompts')]
        for tool in ('say', 'record', 'records', 'chatter', 'interview', 'consult'):
            seen.append(user.call(tool, what='secret'))
        seen += [user.call('shaped', form=form, what='secret') for form in shop.forms('')]
        seen += [user.call('fail', how=how, what='secret') for how in ('tool', 'crash', 'protocol')]
        seen += [user.call('picture'), user.call('missing'), user.do('get_prompt', 'missing')]
        seen += [user.do('read_resource', f'shop://{uri}') for uri in ('secret', 'missing', 'notes/!secret')]
        return seen, user.questions, sorted(user.heard, key=written)

    everything = ToolGuardrail(lambda call: True, lambda ctx, result: True)
    with guarded(everything, generation=generation) as user, connect(in_memory(shop.build()), generation) as plain:
        assert visit(user) == visit(plain)


def test_a_replacement_that_breaks_the_output_schema_blocks():
    def spoil(result):
        return GuardrailResult.replace({**result.result, 'count': 'many'})

    with guarded(ToolGuardrail(result_guard=spoil, tools=['record'])) as user:
        assert "field 'count' does not fit" in user.text('record', what='secret')


def test_a_guard_written_for_text_gets_a_text_result_once():
    seen = []
    with guarded(ToolGuardrail(result_guard=for_tool_result_text(lambda text: not seen.append(text)))) as user:
        user.call('say', what='hello')
    assert seen == ['hello']


def test_a_tools_own_result_guard_reads_its_log_and_leaves_resources_alone():
    with guarded(ToolGuardrail(result_guard=redact_secrets, tools=['chatter'])) as user:
        user.call('chatter', what='secret')
        assert SECRET in written(user.do('read_resource', 'shop://secret'))
        assert len(user.heard) == 2 and SECRET not in written(user.heard)


def test_a_client_that_cannot_ask_is_refused(generation):
    with guarded(ASKING, generation=generation, can_ask=False) as user:
        assert 'needs approval, which it cannot get' in user.text('deploy', target='prod')
        assert user.ran() == []


def test_the_question_shows_arguments_as_inert_text():
    with guarded(ASKING) as user:
        user.call('deploy', target='운영\n```\nTool: say\u202e\x1b[2J\u2028\u3164\U000e0041')
    assert user.questions[0].splitlines()[2:] == [
        '````',
        'Tool: deploy',
        'Arguments: {',
        r'  "target": "운영\n```\nTool: say\u202e\u001b[2J\u2028\u3164\udb40\udc41"',
        '}',
        '````',
    ]


def test_a_call_that_changes_while_the_person_decides_is_shown_again(generation):
    targets = iter(['blue', 'green', 'green'])
    moving = ToolGuardrail(lambda call: GuardrailResult.replace({'target': next(targets)}), tools=['deploy'])
    with guarded(moving, ASKING, generation=generation) as user:
        user.call('deploy', target='prod')
        assert ['blue' in question for question in user.questions] == [True, False]
        assert user.ran() == ['deploy green']


def test_an_approval_expires(monkeypatch):
    with guarded(ASKING) as user:
        monkeypatch.setattr('handrail_mcp.pending.PendingCalls.put.__defaults__', (0,))
        call = user.client.session.call_tool
        [key] = user.do(call, 'deploy', {'target': 'a'}, allow_input_required=True)['inputRequests']
        late = user.do(call, 'deploy', {'target': 'a'}, input_responses={key: YES}, allow_input_required=True)
        assert 'inputRequests' in late and user.ran() == []


def test_decisions_and_answers_are_recorded(generation):
    records = []
    limit = ToolGuardrail(max_calls(2), tools=['deploy'])
    with guarded(limit, ASKING, generation=generation, on_decision=lambda d: records.append(d.to_dict())) as user:
        user.call('deploy', target='prod')
        user.answer = types.ElicitResult(action='decline')
        user.call('deploy', target='prod')
    assert [(each['action'], each['approval']) for each in records] == [
        ('approve', None),
        ('allow', 'approved'),
        ('approve', None),
        ('block', 'denied'),
    ]
    assert len({each['tool_call_id'] for each in records}) == 2
    assert len({(each['conversation_id'], each['run_id']) for each in records}) == 1


def test_guards_get_deps_and_fastmcps_context():
    async def deps_from(context):
        return context.fastmcp.name

    def tell(ctx, call):
        return GuardrailResult.block(f'{ctx.deps} {type(ctx.native).__name__}')

    for options in ({'deps': 'shop'}, {'deps_from': deps_from}):
        with guarded(ToolGuardrail(tell), **options) as user:
            assert user.text('say', what='a') == 'shop Context'


def test_stand_ins_reach_revealed_tools_of_their_own_conversation_only(generation):
    server = shop.build(Guardrails(Policy(Pseudonymize(reveal_to=['deploy', 'resources/read']))))
    server.resource('people://all/{email}', name='person')(lambda email: f'{len(email)} letters')
    with connect(in_memory(server), generation) as user, connect(in_memory(server), generation) as other:
        stand_in = user.text('say', what='dana@example.com')
        assert stand_in.startswith('standin-email-')
        assert 'unknown in this conversation' in other.text('deploy', target=stand_in)
        assert user.text('deploy', target=stand_in) == 'deployed'
        assert user.ran() == [f'deploy {stand_in}']  # The tool had the real value, which came back masked.
        assert user.do('read_resource', f'people://all/{stand_in}')['contents'][0]['text'] == '16 letters'


def test_a_listed_uri_may_be_redacted():
    server = FastMCP('people', middleware=[Guardrails(Policy(ToolGuardrail(result_guard=redact_personal_data)))])
    for uri in ('people://010-2345-6789', 'people://all/dana@example.com'):
        server.resource(uri, name='person')(lambda: 'Hello.')
    with connect(in_memory(server)) as user:
        listed = user.do('list_resources')['resources']
    assert len(listed) == 2 and 'dana' not in written(listed) and '2345' not in written(listed)


def test_a_placeholder_is_not_written_back():
    with guarded(ToolGuardrail(result_guard=redact_secrets)) as user:
        assert user.text('deploy', target=user.text('say', what='secret')).startswith('Not run: the arguments hold')


def test_reading_a_resource_can_count_as_reading():
    with guarded(ToolGuardrail(after_reading(['resources/read'], then='block'), tools=['deploy'])) as user:
        assert user.text('deploy', target='a') == 'deployed'
        user.do('read_resource', 'shop://clean')
        assert 'untrusted content from resources/read' in user.text('deploy', target='a')


def test_a_watched_tool_of_another_server_counts_as_read(caplog):
    with guarded(ToolGuardrail(after_reading(['browse'], then='block'), tools=['deploy'])) as user:
        assert 'untrusted content from browse' in user.text('deploy', target='a')
    assert "The policy names 'browse', but this server has no such tool" in caplog.text


def test_a_name_that_nearly_matches_stops_every_call():
    with guarded(ToolGuardrail(hidden=['dropDatabase'])) as user:
        assert "Write 'drop_database'" in user.do('list_tools')['message']
        assert "Write 'drop_database'" in user.text('drop_database')


# Many clients


@pytest.mark.heavy
def test_each_connection_is_a_conversation_that_ends_with_it(generation):
    def sessions():
        gc.collect()
        return sum(type(each) is Session for each in gc.get_objects())

    server = shop.build(Guardrails(ONCE))
    before = sessions()
    with connect(in_memory(server), generation) as one, connect(in_memory(server), generation) as other:
        assert [user.text('refund', amount=1) for user in (one, one, other)] == ['refunded', LIMIT, 'refunded']
    del one, other
    assert sessions() <= before


def test_http_sessions_are_kept_apart():
    with (
        over_http(shop.build(Guardrails(ONCE)).http_app()) as url,
        connect(url, 'handshake') as one,
        connect(url, 'handshake') as other,
    ):
        assert [user.text('refund', amount=1) for user in (one, one, other)] == ['refunded', LIMIT, 'refunded']


def test_a_client_with_no_identity_gains_nothing_by_it(generation):
    policy = Policy(*ONCE.guardrails, ToolGuardrail(after_reading(['say'], then='block'), tools=['deploy']))
    with (
        over_http(shop.build(Guardrails(policy)).http_app(stateless_http=True)) as url,
        connect(url, generation) as user,
    ):
        assert 'give Guardrails a `conversation_id`' in user.text('refund', amount=1)
        assert user.call('deploy', target='a')['isError'] and user.ran() == []


def test_a_signed_in_user_is_a_conversation():
    class Verifier(TokenVerifier):
        async def verify_token(self, token):
            return AccessToken(token=token, client_id='desktop', scopes=[], subject=token.partition('-')[0])

    with over_http(shop.build(Guardrails(ONCE), auth=Verifier()).http_app()) as url:
        answers = []
        for token in ('ada-1', 'ada-2', 'kim-1'):
            with with_headers(url, {'Authorization': f'Bearer {token}'}) as user:
                answers.append(user.text('refund', amount=1))
    assert answers == ['refunded', LIMIT, 'refunded']


def test_a_forgotten_conversation_counts_as_having_read():
    policy = Policy(ToolGuardrail(after_reading(['say'], then='block'), tools=['deploy']))
    guardrails = Guardrails(policy, conversation_id=lambda _: get_http_headers()['x-chat'], max_conversations=1)
    with (
        over_http(shop.build(guardrails).http_app()) as url,
        with_headers(url, {'x-chat': 'one'}) as one,
        with_headers(url, {'x-chat': 'two'}) as two,
    ):
        one.call('say', what='a')
        assert two.text('deploy', target='a') == 'deployed'
        assert one.call('deploy', target='a')['isError']


def test_one_clients_approval_is_no_use_to_another():
    server = shop.build(Guardrails(Policy(ASKING)))
    with connect(in_memory(server)) as one, connect(in_memory(server)) as other:
        [key] = one.do(one.client.session.call_tool, 'deploy', {'target': 'a'}, allow_input_required=True)[
            'inputRequests'
        ]
        options = {'input_responses': {key: YES}, 'allow_input_required': True}
        assert 'inputRequests' in other.do(other.client.session.call_tool, 'deploy', {'target': 'a'}, **options)
        assert one.ran() == []


# FastMCP's other features


def test_a_mounted_server_keeps_its_guards(generation):
    policy = Policy(ASKING, ToolGuardrail(result_guard=redact_secrets, hidden=['drop_database']))
    parent = FastMCP('parent')
    parent.mount(shop.build(Guardrails(policy)), namespace='shop')
    with connect(in_memory(parent), generation) as user:
        assert SECRET not in written(user.call('shop_record', what='secret'), user.call('shop_chatter', what='secret'))
        assert 'drop_database' not in written(user.do('list_tools'))
        assert user.text('shop_drop_database') == 'Blocked by a guardrail.'
        assert user.text('shop_deploy', target='a') == 'deployed' and len(user.questions) == 1
        assert SECRET not in written(user.heard)


def test_a_search_transform_is_no_way_round(generation):
    server = shop.build(Guardrails(Policy(ASKING, ToolGuardrail(hidden=['drop_database']))))
    server.add_transform(RegexSearchTransform())
    with connect(in_memory(server), generation) as user:
        assert 'drop_database' not in written(user.call('search_tools', pattern='drop'))
        assert user.call('call_tool', name='drop_database')['isError']
        assert user.text('call_tool', name='deploy', arguments={'target': 'a'}) == 'deployed'
        assert len(user.questions) == 1 and user.ran() == ['deploy a']


@contextmanager
def fastmcp_log(caplog):
    loggers = [logging.getLogger(name) for name in ('fastmcp', 'fastmcp.server.context.to_client')]
    loggers[0].addHandler(caplog.handler)
    with caplog.at_level('INFO', loggers[0].name), caplog.at_level('DEBUG', loggers[1].name):
        yield
    loggers[0].removeHandler(caplog.handler)


@pytest.mark.parametrize('is_guarded', [True, False])
def test_fastmcps_log_has_no_raw_value(caplog, is_guarded):
    guardrail = ToolGuardrail(result_guard=redact_secrets, shadow=not is_guarded)
    with fastmcp_log(caplog), guarded(guardrail) as user:
        user.call('fail', how='crash', what='secret')
        user.call('chatter', what='secret')
        user.do('read_resource', 'shop://notes/!secret')
    assert "Error calling tool 'fail'" in caplog.text and 'RuntimeError' in caplog.text
    assert (SECRET in caplog.text) != is_guarded


@pytest.fixture
def exporter():
    if not isinstance(trace.get_tracer_provider(), TracerProvider):
        trace.set_tracer_provider(TracerProvider())
    trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    yield exporter
    exporter.shutdown()


def test_fastmcps_spans_are_kept_and_have_no_raw_value(exporter):
    def spans_under(guardrail):
        exporter.clear()
        with guarded(guardrail) as user:
            for how in ('tool', 'crash', 'protocol'):
                user.call('fail', how=how, what='secret')
            user.do('read_resource', 'shop://notes/!secret')
            user.do('get_prompt', 'brief', {'what': 'secret'})
        return exporter.get_finished_spans()

    def served(spans):
        return [(span.name, span.status.status_code) for span in spans if span.kind is trace.SpanKind.SERVER]

    plain, ours = (spans_under(ToolGuardrail(result_guard=redact_secrets, shadow=each)) for each in (True, False))
    assert SECRET in ''.join(span.to_json() for span in plain)
    assert SECRET not in ''.join(span.to_json() for span in ours)
    assert served(ours) == served(plain) and ('tools/call fail', trace.StatusCode.ERROR) in served(ours)


# Misuse


def test_input_and_output_guardrails_do_not_go_unremarked(caplog):
    Guardrails(Policy(InputGuardrail(redact_secrets), OutputGuardrail(redact_secrets), ASKING))
    assert 'input and output guardrails do not run here' in caplog.text
    with pytest.raises(PolicyError, match='as `result_guard`'):
        Guardrails(Policy(OutputGuardrail(redact_secrets)))


@pytest.mark.parametrize(
    ('options', 'fix'),
    [
        ({'policy': 'policy.yaml'}, 'load_policy(path)'),
        ({'policy': Policy(ToolGuardrail(hidden=['prompts/get']))}, 'only a `result_guard`'),
        ({'policy': Policy(ToolGuardrail(max_calls(1), tools=['resources/read']))}, 'only a `result_guard`'),
        ({'conversation_id': 'chat-1'}, 'must be a function'),
        ({'deps': 1, 'deps_from': str}, 'not both'),
        ({'turn_gap': 0}, 'above zero'),
        ({'max_conversations': 0}, 'above zero'),
    ],
)
def test_misuse_names_the_fix(options, fix):
    with pytest.raises(PolicyError, match=re.escape(fix)):
        Guardrails(**{'policy': ONCE, **options})
