import pickle

import pytest

from handrail import Policy, PolicyError, ToolCallInfo, ToolGuardrail
from handrail_detectors import require_approval


def in_production(call):
    return call.args.get('prod')


async def in_tenants_production(ctx, call):
    return call.args.get(ctx.deps)


def check(guard, args):
    return Policy(ToolGuardrail(guard)).check_sync('tool_call', ToolCallInfo('deploy', args), deps='prod')


def test_always():
    decision = check(require_approval(reason='Careful.'), {})
    assert (decision.action, decision.message, decision.guard) == ('approve', 'Careful.', 'require_approval')


@pytest.mark.parametrize('when', [in_production, in_tenants_production])
def test_when_the_predicate_holds(when):
    guard = pickle.loads(pickle.dumps(require_approval(when)))
    assert [check(guard, args).action for args in ({'prod': True}, {})] == ['approve', 'allow']


def test_an_awaitable_from_a_plain_function_is_not_taken_for_true():
    assert check(require_approval(lambda ctx, call: in_tenants_production(ctx, call)), {}).action == 'allow'


def test_forgetting_to_call_it_names_the_fix():
    with pytest.raises(PolicyError, match=r'require_approval\(\)'):
        check(require_approval, {})
