"""Values whose label is a level away: in a record of secrets, an error, a change, or a table inside other text."""

import json

import pytest
from pydantic import BaseModel, Field, ValidationError

from handrail_detectors import personal_data
from tests.detectors.text.samples import RANDOM, check, redact

FIRST, SECOND, BORN = '«assigned_secret|sunflower»', '«assigned_secret|moonbeam»', '«date_of_birth|1971-04-09»'
GONE = '[redacted:assigned_secret]'
WRITERS = {
    'JSON': lambda value: json.dumps(value, ensure_ascii=False),
    'indented JSON': lambda value: json.dumps(value, ensure_ascii=False, indent=2),
    'repr': repr,
}


@pytest.mark.parametrize('write', WRITERS)
@pytest.mark.parametrize(
    'value',
    [
        {'passwords': {'admin': FIRST, 'user12': SECOND, 'policy': 'strict'}, 'region': 'seoul'},
        {'passwords': {'admin': '«assigned_secret|Sun)flo}wer7»', 'mina': SECOND}},
        {'api_keys': {'billing': '«assigned_secret|<R>»', 'search': 'disabled'}},
        {'field': 'password', 'old': FIRST, 'new': SECOND},
        {'field': 'password', 'old_value': None, 'new_value': SECOND},
        {'text': f'id,password,dob\n1,{FIRST},{BORN}\n2,"{SECOND}",{BORN}\n', 'next': 'a,b,c'},
        {'text': f'user,password\r\nbob,{FIRST}', 'more': f'dob\tjoined\n{BORN}\t2020-01-01'},
        [f'| user | password |\n|---|---|\n| bob | {FIRST} |\n', 'other'],
        {'body': json.dumps({'text': f'user,password\nbob,{FIRST}'}, ensure_ascii=False)},
    ],
)
def test_in_data_written_as_text(value, write):
    check(WRITERS[write](value))


def test_each_value_in_a_record_of_secrets():
    value = {'passwords': {'prod': {'user12': 'sunflower'}, 'minLength': '128'}, 'secrets': {'a': RANDOM, 'b': 'db-v1'}}
    assert redact(value) == {
        'passwords': {'prod': {'user12': GONE}, 'minLength': '128'},
        'secrets': {'a': GONE, 'b': 'db-v1'},
    }


class SignUp(BaseModel):
    name: int
    password: str = Field(min_length=12)


@pytest.mark.parametrize(
    'show',
    [str, ValidationError.json, lambda error: repr(error.errors()), lambda error: json.dumps({'error': str(error)})],
)
def test_a_validation_error_that_repeats_a_password(show):
    with pytest.raises(ValidationError) as caught:
        SignUp(name='daffodil', password='sunflower')
    check(show(caught.value).replace('sunflower', FIRST))


def test_a_validation_error_as_records():
    with pytest.raises(ValidationError) as caught:
        SignUp(name='daffodil', password='sunflower')
    assert [error['input'] for error in redact(caught.value.errors())] == ['daffodil', GONE]


@pytest.mark.parametrize(
    'marked',
    [
        f'passwords:\n  admin: {FIRST}\n  mina: {SECOND}\nregion: seoul\n',
        f"- - id\n  - password\n  - dob\n- - 1\n  - {FIRST}\n  - '{BORN}'\n- - 2\n  - {SECOND}\n  - '{BORN}'\n",
        f'columns:\n- password\n- city\n- role\nrows:\n- - {FIRST}\n  - Leeds\n  - admin\n',
        f"columns: [id, password, dob]\nrows:\n  - [1, {FIRST}, '{BORN}']\n",
        f'user,password\nbob,{FIRST}\nid,password,role,city\n1,{SECOND},admin,Leeds',
        f'id,total\n1,22\nuser,password\nbob,{FIRST}\namy,{SECOND}',
        f'| a | password |\n|---|---|\n| 1 | {FIRST} |\n| password | b |\n|---|---|\n| {SECOND} | Leeds |',
        f'kind,password\ntoken,{FIRST}\ncookie,{SECOND}',
        f'id, email_verified_at, created_at, password, role\n1, never, today, {FIRST}, admin',
        f'id,password\n1,{FIRST}\n\n2,{SECOND}\n\n3,tulip,daisy',
        '비밀번호: '.encode('cp949').decode(errors='replace') + FIRST,
        f'echo {FIRST} | sudo -S apt update',
        f'echo "{FIRST}" | docker login -u bob --password-stdin',
        f"echo 'root:{FIRST}' | chpasswd",
        '카드 비밀번호 앞 2자리: «card_code|12»',
        '&lt;«email|amy&#x40;example&#46;com»&gt; or «phone|(415)&nbsp;555-0132», R&amp;D',
        f'{{&quot;password&quot;: &quot;{FIRST}&quot;}}',
        f'&lt;password&gt;{FIRST}&lt;/password&gt;',
    ],
)
def test_in_text(marked):
    check(marked)


@pytest.mark.parametrize(
    'text',
    [
        'secrets:\n  db-password:\n    file: db/password.txt\n',
        '{"passwords": {"reset": "Your password has been reset", "title": "Passwords", "algorithm": "bcrypt"}}',
        'print("Enter password\\n", first, second)',
        'echo $REGISTRY_TOKEN | docker login --password-stdin',
        'Send the name, password, email\nand then, if you can, the rest.',
        'connect(\n    user, password, host,\n    port, timeout, retries,\n)',
        'echo hello | sudo tee /etc/motd',
        'TLS_SECRET=ingress-tls',
    ],
)
def test_what_only_looks_alike_stays(text):
    check(text)


@pytest.mark.parametrize('write', WRITERS)
def test_a_fhir_contact_point(write):
    check(WRITERS[write]({'telecom': [{'system': 'phone', 'value': '«phone|6175550142»', 'use': 'home'}]}))
    assert redact({'system': 'phone', 'value': '6175550142'}) == {'system': 'phone', 'value': '[redacted:phone]'}


@pytest.mark.parametrize(
    'marked',
    [
        f'DETAIL:  Key (phone, dob)=(«phone|6175550142», {BORN}) already exists.',
        f'Key (dob, clinic, order_no)=({BORN}, North (new), 6175550142) already exists.',
        'Key (phone)=(«phone|6175550142») already exists.',
        'order|qty|phone\n10482913|2|«phone|6175550143»\n20482913|2|«phone|6175550144»\n',
        '(user, password)=(name, secret_text)',
    ],
)
def test_what_a_database_prints(marked):
    check(marked)


@pytest.mark.parametrize(
    'marked',
    [
        'my mrn is «patient_id|00482913», thanks',
        'MRN «patient_id|A-4829» and MRN number is #«patient_id|00482913».',
        '제 환자번호는 «patient_id|20481234»입니다',
        '환자번호(«patient_id|20481234»)로 조회해 주세요',
        'my mrn is «patient_id|985 112 0045», and the mrn is 4500 won extra. 환자번호 1000번대',
        'my mrn is missing, the mrn is 8 digits long, and old_mrn is 00482913',
    ],
)
def test_a_users_field_in_a_sentence(marked):
    check(marked, personal_data(fields={'patient_id': ['mrn', '환자번호']}))
