import dataclasses
import itertools
import math
import pickle
import subprocess
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field, create_model

from handrail import GuardrailResult, Policy, ToolBlocked, ToolCallInfo, ToolGuardrail
from handrail.adapter import Ask, Invalid, Parameters, Part, Proceed, Refuse
from handrail_detectors import Pseudonymize
from tests.core.adapter.support import parts
from tests.core.helpers import hide_secret, says

pytestmark = pytest.mark.anyio
R = GuardrailResult


def call(arguments='{"amount": 1}', tool='pay'):
    return Part(0, 'call', arguments, tool, 'c1')


def taking(**fields):
    model = create_model('Parameters', **fields)
    return Parameters(lambda raw: dict(model(**raw)), model.model_json_schema(), model)


AMOUNT = taking(amount=int)


def start(*guards, **options):
    return Policy(ToolGuardrail(guards, **options)).start()


async def test_retries_are_counted_per_tool_and_across_a_pause():
    policy = Policy(ToolGuardrail(says(R.retry('Again.')), max_retries=1))
    run = policy.start()
    assert await run.call(call(), AMOUNT) == await run.call(call(tool='other'), AMOUNT) == Refuse('Again.', True)
    with pytest.raises(ToolBlocked) as caught:
        await policy.start(resume=run.dump()).call(call(), AMOUNT)
    assert pickle.loads(pickle.dumps(caught.value)).tool_name == 'pay'


async def test_an_approval_satisfies_approve_and_nothing_else():
    for later, kind in [(True, Proceed), (R.replace({'amount': 2}), Proceed), (False, Refuse)]:
        assert type(await start(says(R.approve()), says(later)).call(call(), AMOUNT, approved=True)) is kind


async def test_approve_blocks_where_nobody_can_be_asked():
    verdict = await start(says(R.approve('Large.'))).call(call(), AMOUNT, can_pause=False)
    assert type(verdict) is Refuse and 'Large.' in verdict.message


async def test_a_replacement_is_validated_and_a_misfit_names_only_the_field():
    def replacing(**args):
        return start(says(R.approve()), says(R.replace(args))).call(call(), AMOUNT)

    asked = await replacing(amount='5')
    assert (type(asked), asked.real.typed) == (Ask, {'amount': 5})
    assert "field 'amount'" in (message := (await replacing(amount='private')).message) and 'private' not in message
    assert "field 'amuont'" in (await replacing(amount=1, amuont=2)).message


@pytest.mark.parametrize('arguments', ['{', 'null', '[]', '{"amount": "many"}'])
async def test_arguments_that_do_not_validate_reach_no_guard_and_end_no_run(arguments):
    run = start(says(None))
    assert (type(await run.call(call(arguments), AMOUNT)), run.failure) == (Invalid, None)


async def test_an_edit_in_place_reaches_neither_the_next_guard_nor_the_tool():
    seen = []

    def edits(info):
        info.args['rows'][0]['key'] = '***'
        return True

    run = start(edits, lambda info: not seen.append(info.args))
    verdict = await run.call(call({'rows': [{'key': 'real'}]}), Parameters())
    assert seen == [verdict.real.typed] == [{'rows': [{'key': 'real'}]}]


@pytest.mark.parametrize('change', ['none', 'replace', 'reveal'])
async def test_the_tool_gets_the_defaults_that_guards_saw(change):
    numbers, seen = itertools.count(), []

    class Order(BaseModel):
        to: str
        number: int = Field(default_factory=lambda: next(numbers))

    def guard(info):
        seen.append((info.args['orders'][0].number, info.args['batch']))
        return change != 'replace' or R.replace({**info.args, 'note': 'b'})

    run = Policy(ToolGuardrail(guard), Pseudonymize(reveal_to=['pay'])).start()
    to = (await run.request(parts('kim@example.com'))).edits[0] if change == 'reveal' else 'kim@example.com'
    parameters = taking(orders=list[Order], note=str, batch=(int, Field(default_factory=lambda: next(numbers))))
    typed = (await run.call(call({'orders': [{'to': to}], 'note': 'a'}), parameters)).real.typed
    assert (typed['orders'][0].to, [(typed['orders'][0].number, typed['batch'])]) == ('kim@example.com', seen)


@dataclasses.dataclass
class Line:
    price: float
    ceiling: float = math.inf


@pytest.mark.parametrize(
    ('kind', 'written'),
    [
        (float, 'NaN'),
        (float, '"nan"'),
        (float, '-Infinity'),
        (float, '1e999'),
        (list[Line], '[{"price": NaN}]'),
        (dict[str, set[float]], '{"a": ["inf"]}'),
    ],
)
async def test_a_number_that_is_not_finite_fails_a_guarded_call(kind, written):
    part, parameters = call(f'{{"amount": {written}}}'), taking(amount=kind)
    assert 'not finite' in (await start(says(True)).call(part, parameters)).message
    assert type(await start(says(True), shadow=True).call(part, parameters)) is Proceed
    assert type(await start(says(True), tools=['other']).call(part, parameters)) is Proceed


async def test_a_decimal_that_is_not_finite_fails_too():
    verdict = await start(says(True)).call(call('{"amount": "NaN"}'), Parameters(dict), {'amount': Decimal('sNaN')})
    assert 'not finite' in verdict.message


async def test_a_default_may_be_infinite():
    parameters = taking(line=Line, timeout=(float, math.inf))
    assert type(await start(says(True)).call(call('{"line": {"price": 1}}'), parameters)) is Proceed


def caused(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ('error', 'kind', 'message'),
    [
        (ValueError('bad secret'), ValueError, 'bad ***'),
        (caused(OSError('failed'), KeyError('secret')), OSError, 'failed'),
        (ExceptionGroup('two', [OSError(), OSError('secret')]), RuntimeError, 'two (2 sub-exceptions)'),
        (subprocess.CalledProcessError(1, 'ls', b'secret'), subprocess.SubprocessError, "Command 'ls' returned"),
    ],
)
async def test_a_tool_error_is_rebuilt_without_what_a_guard_removed(error, kind, message):
    run = Policy(ToolGuardrail(result_guard=lambda info: hide_secret(info.result))).start()
    cleaned = await run.tool_error(ToolCallInfo('pay'), error)
    assert (type(cleaned), cleaned.__cause__, vars(cleaned)) == (kind, None, {})
    assert str(cleaned).startswith(message)
    clean = caused(OSError('failed'), KeyError('key'))
    assert await run.tool_error(ToolCallInfo('pay'), clean) is clean
