import base64
import json
import random
import string
import textwrap

import pytest

from handrail_detectors import redact_secrets
from tests.detectors.text.samples import RANDOM, check, redact
from tests.fakes import fake, fill

BASIC = base64.b64encode(b'admin:pw').decode()
AWS = fill('{alnum:19}/{alnum:10}+{alnum:9}', random.Random(2))

LOGINS = [
    'postgres://admin:«url_password|s3cr3tPw9»@db.internal/x',
    'redis://:«url_password|p@ss:w0rd#1»@cache:6379/0?to=a@b',
    'mysql://root:«url_password|비밀번호123»@db/x mysql://root:«url_password|пароль7»@db/x',
    'amqp://app:«url_password|p%40ss%2Fx»@mq mongodb+srv://app:«url_password|swordfish»@c0.example.net',
    'postgres://app:«url_password|<R>/x+y=»@db/main',
    'app:«url_password|s3cr3tPw9»@tcp(db:3306)/main',
    'https://x-access-token:«anthropic_key|<KEY>»@example.com',
    'postgres://user:${DB_PASSWORD}@db postgres://user:password@db mysql://u:<password>@db ftp://u:***@h x://{u}:{p}@h',
    'http://localhost:8080/@scope/pkg http://[::1]:80/a@b',
    'curl -H "Authorization: Bearer «bearer_token|<R>»" -u admin:«basic_auth|hunter42»',
    f'authorization: basic «basic_auth|{BASIC}»\n',
    "curl -H 'Authorization: Token «bearer_token|<R>»' -H 'Cookie: a=b; sessionid=«session_cookie|<R>»; c=d'",
    'mongodb+srv://u:«url_password|p@ss/w0rd#1»@host jdbc:oracle:thin:scott/«url_password|tiger»@db',
    f'«aws_access_key|{fake("aws_access_key")}»,«aws_secret_access_key|{AWS}»\n',
    'Bearer «anthropic_key|<KEY>».',
    'Bearer $TOKEN, Bearer YOUR_API_KEY, Bearer <token>, bearer authentication, Basic information',
    'docker run -u 1000:100000',
    r'db://app:«url_password|ab/cd+ef==»@db db://app:«url_password|a\K1»@db\nhttp://db:80\nx@y db://app:«url_password|1111»@db',
    'git+ssh://git@github.com:acme/app@v1',
    f'Authorization: Bearer «bearer_token|{"a" * 32}» Authorization: Bearer {"x" * 32}',
    f'aws_secret_access_key=«aws_secret_access_key|{"A" * 40}» aws_secret_access_key={"X" * 40}',
    f'aws_secret_access_key = «aws_secret_access_key|{AWS}»',
    f'aws configure set aws_secret_access_key «aws_secret_access_key|{AWS}»',
    f'{{"SecretAccessKey": "«aws_secret_access_key|{AWS}»"}}',
]
ASSIGNED = [
    'API_KEY=<>\r\nDEBUG=1',
    'export SERVICE_TOKEN="<>"',
    'SECRET_KEY_BASE=<> # rails',
    'SECRET_KEY_PAYMENTS=<>',
    "dbPassword: '<>',",
    'client_secret: <>\n',
    'password: >-\n  <>\n',
    '- name: DB_PASSWORD\n  value: <>\n',
    '{"name": "API_TOKEN", "value": "<>"}',
    r'{"body": "{\"accessToken\":\"<>\",\"n\":1}"}',
    'https://example.com/?key=<>&page=2',
    'next=%2Fapi%3Faccess_token%3D<>%26page%3D2',
    'Server=db;Pwd=<>;Database=main',
    'connect(password=<>)',
    'config["api_key"] = "<>"',
    'token: str = "<>"',
    ":secret => '<>'",
    '<password><></password>',
    'X-Api-Key: <>',
    'GITHUB_PAT=<>',
    'weather_key = b"<>"',
    'stripeKey: "<>",',
    '<add key="ApiKey" value="<>" />',
    'process.env.API_KEY || "<>";',
    'machine example.com login bob password <>',
    'SITE_PASSWORD=<>',
    'client.setApiKey("<>")',
    '| api_key   | <> |',
    '{"Authorization": "Token <>"}',
    'deploy --token <> --yes',
    '**API key:** `<>`',
    'My password is <>.',
    '비밀번호는 <>입니다',
    '密码：<>，谢谢',
    '\x1b[36mtoken\x1b[0m=\x1b[35m<>\x1b[0m',
]
PASSWORDS = [
    'DB_PASSWORD=«assigned_secret|x7&k(2;Lp#q»\n',
    'password: «assigned_secret|Summer2024!»',
    "DB_PASSWORD=«assigned_secret|x7'Kq9z!a»\nDB_PASSWORD=«assigned_secret|x7\\Kq9z`a»\n",
    'password = "«assigned_secret|correct horse battery staple 9»"',
    "passphrase: '«assigned_secret|Ample Otter Dusk Violin Maple Crane Tulip Ridge»'",
    "SECRET_KEY = b'«assigned_secret|" + r'\xfd{H\xe5<\x95\n\xe3"5\xd1\'O' * 4 + "»'",
    r"SECRET_KEY = b'«assigned_secret|\x94\x92\xa8u\xf7J /J\xd9\x89»'",
    'DB_PASSWORD=«assigned_secret|s1@Nb5"}G4`Wc;»\r\nexport PGPASSWORD=«assigned_secret|Wm]|gaf\'=gaYF»',
    '{"password": "«assigned_secret|I>Euy#}Wk#[,aD+$~[.#»"}, ["DB_PASSWORD=«assigned_secret|Hunter42!»"],',
    'PASSWORD=«assigned_secret|correct-horse-battery-staple»',
    '{"password": "«assigned_secret|한글비번1234!»", "api_key": " «assigned_secret|<R>» "}',
    'password = "«assigned_secret|my d0g has fleas»"',
    r'{"password": "«assigned_secret|a9\"b8c7d6»"}',
    'mysql --password «assigned_secret|hunter42» -h db',
    "mysql -u root -h db.local -p«assigned_secret|hunter42» shop; sshpass -p '«assigned_secret|hunter42»' ssh db",
    "ALTER USER a PASSWORD '«assigned_secret|hunter42»'; CREATE USER b IDENTIFIED BY '«assigned_secret|hunter42»';",
]
LEFT_ALONE = [
    'OPENAI_API_KEY=${OPENAI_API_KEY}',
    'API_KEY=your-api-key-here\nTOKEN=xxxxxxxxxxxxxxxx\nSECRET=<secret1>\nPASSWORD=changeme123\nPASSWORD=\nNEXT=a1b2c3',
    'token: ${{ secrets.GITHUB_TOKEN }}',
    'password = getpass.getpass()\ntoken = self.oauth2_token\nsecret = base64.b64decode(raw)\npassword = password2',
    'api_key = os.environ["S3_API_KEY"]; connect(password=db_password, token=accessTokenValue)',
    '"password": "Enter your password", "password": "Must be 8 characters"',
    'print("password: " + pw1 + "x")',
    'max_tokens=100000 tokenizer="gpt2-xl-v3-4k" token_type=bearer password_min_length=123456',
    'TOKEN_URL=https://example.com/oauth2/v1 private_key=/etc/ssl/k3y.pem secret_name=db-2024-prod',
    '{"key": "<R>", "next_page_token": "<R>", "token_id": "<R>", "public_key": "<R>", "author": "<R>"}',
    'PWD=/home/dev1/app2 tests passed: test_a1b2c3\n--- PASS: TestUser2Login (0.1s)',
    'private_key: Ed25519PrivateKey = rsa.RSAPrivateKey; passwd = HTTPPasswordMgr(); token, value = get_qcontent(v)',
    '{"nextForwardToken": "<R>", "ClientToken": "<R>"} arn:aws:secretsmanager:eu-west-1:1:secret:<R>',
    '"password": "Please choose another one", "password": "Mot de passe oublié", X_PASS("cfguard-longjmp", x)',
    f'password: my-app-database-secret token={"a" * 32}',
    json.dumps({'password': '비밀번호를 입력하세요', 'token': 'Введите ваш пароль', 'api_key': 'Contraseña'}),
    'DB_PASSWORD=$(<"$PwFile")\nDB_PASSWORD=${Pw:-"a"}\n',
    'dedupe_key = "0f8fad5bd9cb469fa16570867728950e"',
    'task-management-and-deployment-pipeline',
    'token=standin-phone-qwhzkrtmbvxcdfgj password: standin-email-qwhzkrtmbvxcdfgj@masked.example',
    'see [redacted:email] above',
]


@pytest.mark.parametrize('marked', [*LOGINS, *PASSWORDS, *LEFT_ALONE])
def test_secrets_known_by_their_place(marked):
    check(marked)


@pytest.mark.parametrize('template', ASSIGNED)
def test_assigned_values(template):
    check(template.replace('<>', '«assigned_secret|<R>»'))


@pytest.mark.parametrize('length', [16, 32])
@pytest.mark.parametrize(
    'alphabet',
    [
        string.ascii_letters + string.digits,
        '0123456789abcdef',
        string.ascii_lowercase + string.digits,
        string.ascii_letters,
    ],
)
def test_random_values_are_seldom_taken_for_words(alphabet, length):
    chance = random.Random(length)
    found = [bool(redact_secrets.find('token=' + ''.join(chance.choices(alphabet, k=length)))) for _ in range(500)]
    assert sum(found) >= 490


def test_generated_passwords_are_seldom_missed():
    chance = random.Random(0)
    alphabet = string.ascii_letters + string.digits + string.punctuation
    passwords = [''.join(chance.choices(alphabet, k=20)) for _ in range(300)]
    passwords = [each for each in passwords if each[0] not in '"\'`']  # In an env file these open a quoted value.
    for write in (lambda password: json.dumps({'password': password}), 'DB_PASSWORD={}\n'.format):
        assert sum(redact(write(each)) != write('[redacted:assigned_secret]') for each in passwords) <= 15


def test_a_key_or_field_name_is_the_setting():
    value = {
        'password': 'x7 "k\'2Lp',
        'rows': [{'api_key': RANDOM, 'id': RANDOM, 'phone': '4155550132'}],
        'token': '',
        'n': RANDOM,
    }
    assert redact(value) == {
        'password': '[redacted:assigned_secret]',
        'rows': [{'api_key': '[redacted:assigned_secret]', 'id': RANDOM, 'phone': '[redacted:phone]'}],
        'token': '',
        'n': RANDOM,
    }


def test_a_finding_covers_a_secret_of_any_length():
    long = RANDOM * 500
    check(f'«anthropic_key|<KEY>{long}» token="«assigned_secret|{long}»" db://u:«url_password|{long}»@host')


def test_jwt():
    check(f'id=«jwt|{fake("jwt")}». Next')


BEGIN, END = (f'-----{word} RSA PRIVATE' + ' KEY-----' for word in ('BEGIN', 'END'))
LINES = textwrap.wrap(base64.b64encode(random.Random(3).randbytes(202)).decode(), 64)


@pytest.mark.parametrize('has_end', [True, False])
@pytest.mark.parametrize(
    'between', ['\n', '\r\n', '\n    ', '\n\u00a0\u00a0', r'\n', r'\\n', r'\r\n', ' ', '\n> ', '\\n" +\n  "']
)
def test_private_key_blocks(between, has_end):
    block = between.join([BEGIN, *LINES, *[END] * has_end])
    check(f'key: «private_key|{block}»\n\nWhat is wrong with it?')


@pytest.mark.parametrize(
    'marked',
    [
        '«private_key|{begin}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B2C3D0A1B2C3D\n\n{body}\n{end}»\n',
        '«private_key|{begin}\n10:00:01 app | {line}\n10:00:01 app | {line}\n10:00:01 app | {end}»',
        '«private_key|{begin}\nMIIEow» (cut short)',
        '«private_key|{begin}\nabc123\n{end}»',
        '«private_key|{begin}\n{body}»\n«private_key|{begin}\n{body}\n{end}»',
        'It starts with {begin} and ends with {end}, as usual.',
        'HEADER = "{begin}"\nFOOTER = "{end}"',
    ],
)
def test_where_a_private_key_ends(marked):
    check(marked.format(begin=BEGIN, end=END, body='\n'.join(LINES), line=LINES[0]))


def test_a_private_key_in_base64():
    key = base64.b64encode('\n'.join([BEGIN, *LINES, END]).encode()).decode()
    certificate = base64.b64encode('\n'.join(['-----BEGIN CERTIFICATE-----', *LINES]).encode()).decode()
    check(f'tls.crt: {certificate}\ntls.key: «private_key|{key}»\n')


def test_a_private_key_in_json_leaves_valid_json():
    document = json.dumps({'private_key': '\n'.join([BEGIN, *LINES, END, '']), 'n': 1}).replace('/', r'\/')
    assert json.loads(redact(document)) == {'private_key': '[redacted:private_key]\n', 'n': 1}
