import json

import pytest

from tests.cli.conftest import POLICY, SAMPLES, complaint
from tests.fakes import fake

HEADER = 'stage,value,expect\n'
CSV = """stage,tool,value,expect,expect_value
input,,"Hello, there",allow,
input,,"대외비
문서",block,
input,,to jo@example.com,replace,to [redacted:email]
tool_call,refund,"{""amount"": 5}",approve,"{""amount"":5}"
"""
JSONL = '{"stage": "input", "value": "대외비\u2028", "expect": "block"}\n' * 4


@pytest.fixture
def evaluate(handrail, write):
    return lambda cases, *options, policy=POLICY: handrail('eval', policy, write('cases', cases), *options)


def test_the_sample_passes(handrail):
    result = handrail('eval', POLICY, '-', stdin=(SAMPLES / 'cases.jsonl').read_bytes())
    assert (result.exit_code, result.stderr) == (0, '')
    assert result.stdout.endswith('12 cases: 12 passed, 0 failed.\n')


@pytest.mark.parametrize('encoding', ['cp949', 'utf-16'])
def test_cases_in_a_named_encoding(evaluate, encoding):
    assert evaluate(CSV.encode(encoding), '--encoding', encoding).stdout.endswith('4 cases: 4 passed, 0 failed.\n')


def test_cases_in_a_json_array(evaluate):
    cases = [{'stage': 'input', 'value': 'a', 'expect': expect} for expect in ('allow', 'ｂｌｏｃｋ')]
    summary = json.loads(evaluate(json.dumps(cases, indent=2), '--json').stdout)
    assert (summary['cases'], [failure['line'] for failure in summary['failures']]) == (2, [7])


def test_figures(evaluate):
    rows = ['fine,allow'] * 3 + ['internal-only,block'] * 2 + ['internal-only,allow', 'a,block', 'b,block']
    cases = HEADER + ''.join(f'input,{row}\n' for row in [*rows, 'internal-only,replace'])
    result = evaluate(cases, '--json')
    summary = json.loads(result.stdout)
    assert result.exit_code == 1
    assert summary['confusion']['block'] == {'allow': 2, 'block': 2, 'replace': 0}
    assert summary['scores'] == {
        'allow': {'precision': 3 / 5, 'recall': 3 / 4, 'cases': 4},
        'block': {'precision': 2 / 4, 'recall': 2 / 4, 'cases': 4},
        'replace': {'precision': None, 'recall': 0, 'cases': 1},
        'not allow': {'precision': 3 / 4, 'recall': 3 / 5, 'cases': 5},
    }
    assert [failure['line'] for failure in summary['failures']] == [7, 8, 9, 10]
    keywords = summary['guards'][-1]
    assert (keywords['guard'], keywords['runs'], keywords['fired']) == ('blocked_keywords', 9, 4)
    assert 0 < keywords['median_seconds'] <= keywords['p95_seconds'] <= keywords['max_seconds']
    lines = [' '.join(line.split()) for line in evaluate(cases).stdout.splitlines()]
    assert {'allow 60.0% 75.0% 4', 'line 8 input block allow a', '9 cases: 5 passed, 4 failed.'} <= {*lines}


def test_the_right_action_with_the_wrong_value_fails(evaluate):
    result = evaluate(CSV.replace('to [redacted:email]', 'to [gone]'))
    assert result.exit_code == 1
    assert 'line 5  input  replace   replace by redact_personal_data, with another value' in result.stdout


def test_against_lists_flips(evaluate, write):
    old = write('old.yaml', 'input: [{guard: [{personal_data: {placeholder: gone}}]}]')
    result = evaluate(CSV, '--against', old, '--json')
    flips = [(flip['line'], flip['old'], flip['new']) for flip in json.loads(result.stdout)['flips']]
    assert flips == [(3, 'allow', 'block'), (5, 'replace', 'replace'), (6, 'allow', 'approve')]
    assert result.exit_code == 1
    assert evaluate(CSV, '--against', old).stdout.endswith('4 passed, 0 failed, 3 flipped.\n')
    assert evaluate(CSV, '--against', POLICY).exit_code == 0


@pytest.mark.parametrize('style', [[], ['--json']])
def test_reports_hold_no_secret_and_no_escape(evaluate, own, style):
    key = fake('github_token')
    cases = f'{HEADER}input,{"x " * 25}{key},block\ninput,PRIVATE,allow\ninput,\x1b[2Jshown,block\n'
    output = evaluate(cases, *style, policy=own('no_shouting')).output
    assert 'shown' in output
    assert not [text for text in (key[:8], 'PRIVATE', '\x1b') if text in output]


def test_concurrency_is_used_and_bounded(evaluate, own):
    options = ('--concurrency', '3', '--json')
    result = evaluate(HEADER + 'input,a,allow\n' * 30, *options, policy=own('at_most_three_at_once'))
    assert set(json.loads(result.stdout)['confusion']) == {'allow', 'block'}  # It blocks at three, replaces above.


def test_a_crash_names_the_case(evaluate, own):
    assert 'cases:2: a guard failed with KeyError' in complaint(evaluate(CSV, policy=own('crashes')))
    summary = json.loads(evaluate(CSV, '--json', policy=own('crashes', 'shadow: true')).stdout)
    assert summary['guards'][0]['errors'] == 3


@pytest.mark.parametrize(
    'cases',
    [
        CSV,
        '\ufeff' + CSV.replace('\n', '\r\n'),
        CSV.replace('\n', '\r'),
        CSV.replace(',', ';'),
        CSV.replace(',', '\t'),
        CSV.replace('stage,tool,value,expect,expect_value', 'Stage, TOOL, Value ,Expect,Expect Value'),
        CSV.replace('input', ' Input').replace('block', 'BLOCK ').replace('tool_call', 'Tool call'),
        CSV.replace('allow,\n', 'allow\n\n,,,,\n  \n'),
        CSV.replace('expect_value', 'expect_value,notes,,'),
        'sep=,\nCases for review\n\n' + CSV,
        JSONL,
        '\ufeff\n' + JSONL.replace('\n', '\r\n\r\n').replace('"stage"', '"Stage"'),
        JSONL.replace('}', ', "tool": null, "expect_value": null, "id": 7}'),
    ],
)
def test_files_as_people_save_them(evaluate, cases):
    assert evaluate(cases).output.endswith('4 cases: 4 passed, 0 failed.\n')


def test_a_large_cell(evaluate):
    assert evaluate(f'{HEADER}input,{"word " * 40_000}internal-only,block').exit_code == 0


@pytest.mark.parametrize(
    ('cases', 'expected'),
    [
        ('', 'holds no cases'),
        (
            f'// Exported today\n{JSONL}',
            'cases:1: expected one whole JSON object on each line, or an array of them, with no comments',
        ),
        (f'```csv\n{CSV}```', 'Markdown fence'),
        (HEADER, 'holds no cases'),
        ('input,a,allow', 'under a header'),
        ('stage,value\n', "cases:1: the header has no column 'expect'"),
        ('stage,value,expect,Value\n', "'value' appears twice"),
        ('stage,value,expect,expected_value\n', "Did you mean 'expect_value'?"),
        (HEADER + '\ninptu,a,allow', "cases:3: unknown stage 'inptu'. Did you mean 'input'?"),
        (HEADER + 'input,a,blocked', "Did you mean 'block'?"),
        (HEADER + 'input,a,jo@example.com', 'the action must be one of'),
        (HEADER + 'input,a,retry', 'never happens at input'),
        (HEADER + 'input,a', "'expect' is missing"),
        (HEADER + 'input,a, b,allow', 'in "quotes"'),
        (HEADER + 'input,"a,allow\ninput,b,allow', 'cases:2: a quote is left open'),
        (HEADER + 'tool_call,{},allow', "cases:2: 'tool' is missing"),
        (HEADER + 'tool_call,path,allow', 'not valid JSON'),
        (JSONL + '{"stage": }', 'cases:5: the line is not valid JSON'),
        ('[\n{"stage": "input"}\n]', "cases:2: 'value' is missing"),
        ('[\n7]', 'cases:2: expected one whole JSON object'),
        ('[' + JSONL, 'cases:5: the item'),
        ('[]\n' + JSONL, 'text follows the array'),
        ('{"stage": "input", "value": 7, "expect": "allow"}', 'must be text'),
        ('{"stage": "input", "stage": "output"}', 'repeats a key'),
        (CSV.encode('cp949'), 'cases:3: not UTF-8'),
        (CSV.encode('utf-16'), 'UTF-16'),
        (b'PK\x03\x04', 'a workbook'),
    ],
)
def test_bad_cases(evaluate, cases, expected):
    assert expected in complaint(evaluate(cases))


@pytest.mark.parametrize(
    'policy',
    [
        'pseudonymize: {fields: {chip: [microchip]}}',
        'input: [{guard: [personal_data: {also: [person_name], fields: {chip: [microchip]}}]}]',
    ],
)
@pytest.mark.parametrize('flags', [(), ('--json',)])
def test_a_report_lacks_what_the_policy_hides_at_any_stage(evaluate, write, policy, flags):
    case = {'stage': 'output', 'value': {'microchip': 'rex77', 'a': 'My name is Tom Brennan'}, 'expect': 'block'}
    report = evaluate(json.dumps(case), *flags, policy=write('policy.yaml', policy)).stdout
    assert ':chip]' in report and 'rex77' not in report and 'Tom' not in report


def test_a_stand_in_is_expected_and_compared_by_its_kind(evaluate, write):
    policy = write('policy.yaml', 'pseudonymize: {}')
    cases = 'stage,value,expect,expect_value\ninput,to jo@example.com,replace,to [stand-in:{}]'
    assert evaluate(cases.format('email'), '--against', policy, policy=policy).exit_code == 0
    assert evaluate(cases.format('phone'), policy=policy).exit_code == 1


@pytest.mark.parametrize(
    ('tool', 'meant'),
    [
        ('prescibe', 'prescribe'),
        ('Prescribe', 'prescribe'),
        ('delte_pet', 'delete_*'),
        ('delete_pet', None),
        ('book', None),
    ],
)
def test_a_tool_that_looks_misspelt_gets_a_warning(evaluate, handrail, write, tool, meant):
    policy = write('policy.yaml', "tools: [{tools: [prescribe, 'delete_*'], guard: [require_approval: {}]}]")
    report = evaluate(f'stage,tool,value,expect\ntool_call,{tool},{{}},allow', policy=policy).stdout
    checked = handrail('check', policy, '--stage', 'tool_call', '--tool', tool, stdin='{}').stderr
    for printed in (report, checked):
        assert f'Did you mean {meant!r}?' in printed if meant else 'Warning' not in printed
