"""A mistake is refused with its file, line and place, and the fix."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail import Policy, PolicyError, load_policy
from handrail.files import policy_from_data


def guard(text):
    return f'input:\n  - guard:\n      - {text}\n'


def option(text):
    return f'output:\n  - guard: redact_secrets\n    {text}\n'


def keywords(text):
    return guard(f'blocked_keywords:\n          keywords: {text}')


WORDS = '4: input[0].guard[0].blocked_keywords.keywords'

MISTAKES = [
    # Names
    ('inputs: []', "1: inputs: unknown section 'inputs'. Did you mean 'input'?"),
    ('Output: []', "Did you mean 'output'?"),
    ('pseudonymise: true', "Did you mean 'pseudonymize'?"),
    (guard('redact_secret'), "3: input[0].guard[0]: unknown guard 'redact_secret'. Did you mean 'redact_secrets'?"),
    (guard('zzz'), 'Choose from: after_reading,'),
    (guard('redact_secrets, redact_personal_data'), 'Put several guards in [brackets].'),
    (guard('myapp.guards: check'), 'module:attribute, with no space'),
    (option('shadwo: true'), "3: output[0].shadwo: unknown option 'shadwo'. Did you mean 'shadow'?"),
    (option('on_error: blok'), "3: output[0].on_error: unknown value 'blok'. Did you mean 'block'?"),
    (guard('blocked_keywords: {keyword: [a]}'), "Did you mean 'keywords'?"),
    (guard('personal_data: {only: [emial]}'), '3: input[0].guard[0].personal_data: '),
    (guard('no_such_module:check'), "No module named 'no_such_module'"),
    (guard('tests.files.own_guards:no_shoutin'), "Did you mean 'no_shouting'?"),
    (guard('tests.files.own_guards:NOT_A_GUARD'), 'not callable'),
    (guard('pseudonymize'), 'Move it to the top level'),
    ('redact_secrets: true', "List it after '- guard:'"),
    # Shapes
    (guard('blocked_keywords'), "3: input[0].guard[0]: needs the option 'keywords'."),
    (guard('blocked_keywords: [a]'), 'expected options by name, as in {keywords: ...}, not a list.'),
    (guard('redact_secrets: {only: [jwt]}'), 'takes no options. To give some, use personal_data or secret_data.'),
    (guard('blocked_keywords: {keywords: [a]}\n        message: No.'), '4: input[0].guard[0].message: stands beside'),
    (guard('judge: {question: Why, ask: my_model}'), 'given as module:attribute'),
    (guard('require_approval'), 'works only at: tool_call'),
    (guard('7'), 'not the number 7'),
    ('input: [redact_secrets]', '1: input[0]: expected a guardrail'),
    ('input:\n  guard: redact_secrets', 'expected a list of guardrails'),
    ('- guard: redact_secrets', 'a policy is a mapping'),
    ('tools:\n  - hidden: a, b', '2: tools[0].hidden: expected a list, as in hidden: [first, second]'),
    ('tools:\n  - hidden: [a]\n    shadow: true', '2: tools[0]: ToolGuardrail: `hidden`'),
    # Anything that would drop a guard
    ('', 'the file is empty'),
    ('# To do\n', 'the file is empty'),
    ('---\n', 'the file is empty'),
    ('version: 1', 'has no guardrail'),
    ('{}', 'has no guardrail'),
    ('input:\n' + option('timeout: 1'), '1: input: is left empty'),
    ('input: []', '1: input: is left empty'),
    ('input: null', '1: input: is left empty'),
    ('pseudonymize:\n', 'is left empty'),
    ('tools:\n  - guard:\n    result_guard: redact_secrets', '2: tools[0].guard: is left empty'),
    ('tools:\n  - guard: require_approval\n    tools:', '3: tools[0].tools: is left empty'),
    ('input:\n  - guard: []', 'would guard nothing'),
    (guard('redact_secrets') * 2, '4: input: repeats the key on line 1'),
    (option('guard: redact_personal_data'), '3: output[0].guard: repeats the key on line 2'),
    (guard('redact_secrets') + '---\n' + option('timeout: 1'), 'remove the second ---'),
    # What YAML would misread
    (keywords('[a, 007]'), f'{WORDS}[1]: expected text, but this reads as the number 7. Put it in quotes.'),
    (keywords('[1.10]'), 'reads as the number 1.1'),
    (keywords('[true]'), 'reads as true'),
    (keywords('[null]'), 'reads as null'),
    (keywords('[note: a]'), 'reads as a mapping'),
    (keywords('[“a”]'), 'curly quotes'),
    (keywords('[a,\xa0b]'), 'no-break'),
    (keywords('[!urgent a]'), 'starts with !'),
    (keywords('[&co a]'), 'never used'),
    (keywords('[*.example.com]'), 'starts with *'),
    (keywords('[a\n            b]'), 'runs over several lines'),
    (keywords('\n          - a\n            - b'), 'runs over several lines'),
    (keywords('\n          - #launch'), 'is left empty'),
    ('%YAML 1.1\n---\n' + keywords('[no]'), 'reads as false'),
    (guard('secret_data: {placeholder: [gone]}'), 'reads as a list. Put it in quotes.'),
    (guard('secret_data: {extra: {id: "\\bEMP"}}'), 'U+0008. Double the backslash, or use single quotes.'),
    (guard('secret_data: {extra: {id: "\\d+"}}'), 'single quotes'),
    (option('max_retries: true'), 'expected a number, not true.'),
    (option('max_retries: 1.5'), 'expected a valid integer'),
    (option('timeout: 5s'), "expected a valid number, not the text '5s'."),
    (option('timeout: .inf'), 'finite'),
    (option('shadow: maybe'), 'expected a valid boolean'),
    (option('timeout: !!int ""'), 'expected a valid number'),
    # The file itself
    ('version: 2\nrouting: {}', '1: version: format 2 is newer than this Handrail'),
    ('version: true', 'expected the format version'),
    ('input:\n\t- guard: a', '2: not valid YAML'),
    ('version:\xa01\ninput: []', 'no-break spaces'),
    ('```yaml\ninput: []\n```', 'Markdown fence'),
    ('input: [\x1b]', '1: holds the control character U+001B'),
    ('%YAML 1.9\n---\n{}', '1: not valid YAML: a %YAML directive must name version 1.1 or 1.2'),
    ('input:\n%YAML 1.3\n---\n  - guard: redact_secrets', '2: not valid YAML: a %YAML directive'),
    (keywords(r'["\U99999999"]'), r'4: not valid YAML: a \U escape names no character'),
    (keywords(r'["\U00110000"]'), r'4: not valid YAML: a \U escape names no character'),
    ('# Shop\n!policy\ninput: []', "2: the YAML tag '!policy' is not allowed"),
    pytest.param('version: 0x' + 'f' * 5000, '1: version: is a number of more than 300 digits', id='long number'),
    (keywords('[대외비]').encode('cp949'), '4: not UTF-8'),
    (guard('redact_secrets').encode('utf-16'), 'Save the file as UTF-8'),
    (guard('redact_secrets').encode('utf-16-le'), 'Save the file as UTF-8'),
]


@pytest.mark.parametrize(('content', 'expected'), MISTAKES)
def test_mistake(load, content, expected):
    with pytest.raises(PolicyError) as raised:
        load(content)
    assert str(raised.value).startswith('policy.yaml:')
    assert expected in str(raised.value)
    assert '\n' not in str(raised.value)


@pytest.mark.parametrize(
    ('content', 'expected'),
    [
        ('{\n"input": [],\n"input": []}', 'policy.json:3: input: repeats the key on line 2'),
        ('{"version": NaN}', 'policy.json:1: version: not valid JSON, which has no NaN'),
        pytest.param('{\n"version": ' + '9' * 5000 + '}', 'policy.json:2: version: is a number of more', id='long'),
        ('```json\n{}\n```', 'policy.json:1: starts with a Markdown fence'),
        ('{\n// later\n}', 'policy.json:2: not valid JSON'),
        ('{"input": [\n{"guard": "redact"}]}', 'policy.json:2: input[0].guard: unknown guard'),
    ],
)
def test_mistake_in_json(load, content, expected):
    with pytest.raises(PolicyError) as raised:
        load(content, 'policy.json')
    assert expected in str(raised.value)


def test_any_failure_of_the_yaml_reader_is_a_policy_error_with_a_line(load, monkeypatch):
    monkeypatch.setattr('ruamel.yaml.scanner.Scanner.scan_anchor', lambda *_: 1 / 0)
    with pytest.raises(PolicyError, match=r'policy.yaml:3: not valid YAML: ZeroDivisionError'):
        load(guard('&name redact_secrets'))


def test_a_missing_file(tmp_path):
    with pytest.raises(PolicyError, match=r'absent\.yaml: cannot be read: No such file'):
        load_policy(tmp_path / 'absent.yaml')


def test_python_tags_run_nothing(load, tmp_path):
    with pytest.raises(PolicyError, match='tag'):
        load('input: !!python/object/apply:os.mkdir [made]')
    assert not (tmp_path / 'made').exists()


def doubling(first, step):
    return f'a0: &a0 {first}\n' + ''.join(f'a{n + 1}: &a{n + 1} {step.replace("@", f"*a{n}")}\n' for n in range(25))


@pytest.mark.parametrize(
    ('content', 'expected'),
    [
        pytest.param(doubling('[x]', '[@, @, @, @]'), 'once aliases are expanded', id='aliases'),
        pytest.param(doubling('{x: 1}', '{<<: [@, @, @, @]}'), 'once aliases are expanded', id='merges'),
        pytest.param(f'a: &a {"x" * 50_000}\nb: [{"*a, " * 100}]', 'once aliases are expanded', id='long text'),
        pytest.param('input: &a [*a]', 'an alias holds itself', id='cycle'),
        pytest.param('input: &a {<<: *a}', 'an alias holds itself', id='merge cycle'),
        pytest.param('- ' * 100_000, 'levels deep', id='depth'),
        pytest.param('#' * (2**20 + 1), 'limit of 1 MiB', id='size'),
    ],
)
def test_limits(load, content, expected):
    with pytest.raises(PolicyError, match=expected):
        load(content)


def test_data_is_held_to_the_same_rules():
    with pytest.raises(PolicyError, match=r"tools\[0\]\.tool: unknown option 'tool'. Did you mean 'tools'"):
        policy_from_data({'tools': [{'guard': 'require_approval', 'tool': ['deploy']}]})
    # Other YAML readers give None for a key that was left empty.
    with pytest.raises(PolicyError, match=r'tools\[0\]\.guard: is left empty'):
        policy_from_data({'tools': [{'guard': None, 'result_guard': 'redact_secrets'}]})
    wrapper = {'each_text': {}}
    wrapper['each_text']['guard'] = wrapper
    with pytest.raises(PolicyError, match='wraps itself'):
        policy_from_data({'output': [{'guard': wrapper}]})


NAMES = st.sampled_from(['guard', 'tools', 'timeout', 'on_error', 'max_calls', 'limit', 'each_text', 'only', 'input'])
DATA = st.recursive(
    st.none() | st.booleans() | st.floats() | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES | st.integers(), inner, max_size=2),
    max_leaves=5,
)


@pytest.mark.heavy
@settings(max_examples=60)
@given(DATA)
def test_any_data_gives_a_policy_or_a_policy_error(data):
    for shape in (data, {'tools': [data]}, {'tools': [{'guard': data}]}, {'pseudonymize': data}):
        try:
            assert isinstance(policy_from_data(shape), Policy)
        except PolicyError as error:
            assert 'could not be built' not in str(error)
