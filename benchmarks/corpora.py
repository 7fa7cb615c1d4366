"""Texts for the speed benchmarks, generated or taken from Python's own library."""

import json
import random
import sysconfig
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from pydoc_data.topics import topics
from uuid import UUID

_KOREAN_SUBJECTS = [
    '고객님께서는',
    '저희',
    '팀은',
    '담당자가',
    '이번',
    '주문은',
    '새로운',
    '서비스는',
    '회사는',
    '배송',
    '기사가',
    '그',
    '보고서는',
]
_KOREAN_WORDS = [
    '오늘',
    '지난주에',
    '요청하신',
    '내용을',
    '자세히',
    '결제',
    '내역과',
    '함께',
    '일정에',
    '따라',
    '서울에서',
    '안전하게',
    '변경된',
    '정책을',
    '다음',
    '회의에서',
    '전화로',
    '계정의',
    '설정을',
    '빠르게',
    '모든',
    '상품을',
    '2024년',
    '3월',
    '15일에',
    '약',
    '30분',
    '동안',
    '12,000원을',
    'API',
    '문서를',
    '“중요한”',
    '사항을',
]
_KOREAN_ENDINGS = [
    '확인했습니다.',
    '안내해',
    '드리겠습니다.',
    '처리할',
    '예정입니다.',
    '검토하고',
    '있습니까?',
    '전달했어요.',
]


def _fill(size: int, pieces: Iterator[str]) -> str:
    parts, length = [], 0
    while length < size:
        parts.append(next(pieces))
        length += len(parts[-1].encode())
    return ''.join(parts).encode()[:size].decode(errors='ignore')


def _generated(size: int, piece: Callable[[random.Random], str]) -> str:
    chance = random.Random(1)
    return _fill(size, iter(lambda: piece(chance), None))


def prose(size: int) -> str:
    """The paragraphs of the language reference, with their curly quotes and dashes."""
    paragraphs = (each for topic in topics.values() for each in topic.split('\n\n') if each[:1].isalpha())
    return _fill(size, cycle(' '.join(each.split()) + '\n\n' for each in paragraphs if '**' not in each))


def quoted_prose(size: int) -> str:
    """Prose that has curly quotes however short it is, from the first paragraph with some near its start."""
    paragraphs = prose(size + 100_000).split('\n\n')
    first = next(at for at, each in enumerate(paragraphs) if '”' in each[:100])
    return _fill(size, (f'{each}\n\n' for each in paragraphs[first:]))


def plain_prose(size: int) -> str:
    return prose(2 * size).encode('ascii', 'ignore')[:size].decode()


def code(size: int) -> str:
    files = sorted(Path(sysconfig.get_path('stdlib')).glob('*.py'))[::5]
    return _fill(size, cycle(file.read_text(encoding='utf-8') for file in files))


def korean(size: int) -> str:
    def sentence(chance: random.Random) -> str:
        words = chance.sample(_KOREAN_WORDS, chance.randint(3, 9))
        return ' '.join((chance.choice(_KOREAN_SUBJECTS), *words, chance.choice(_KOREAN_ENDINGS), ''))

    return _generated(size, sentence)


def json_logs(size: int) -> str:
    def line(chance: random.Random) -> str:
        record = {
            'time': f'2025-03-{chance.randint(10, 28)}T{chance.randint(10, 23)}:{chance.randint(10, 59)}:07.412Z',
            'level': chance.choice(('info', 'info', 'warn', 'error')),
            'trace_id': chance.randbytes(16).hex(),
            'url': f'https://api.shop.test:8443/v2/orders/{chance.randrange(10**7)}?page={chance.randint(1, 9)}',
            'status': chance.choice((200, 200, 201, 404, 500)),
            'duration_ms': round(chance.uniform(1, 900), 2),
            'total_tokens': chance.randrange(4000),
            'message': chance.choice(
                ('request finished', 'cache miss for key "orders"', 'upstream timed out\nretrying')
            ),
        }
        return json.dumps(record) + '\n'

    return _generated(size, line)


def service_logs(size: int) -> str:
    def line(chance: random.Random) -> str:
        address = '.'.join(str(chance.randrange(256)) for _ in range(4))
        return (
            f'2025-03-14 10:{chance.randint(10, 59)}:07,{chance.randint(100, 999)} INFO [worker-{chance.randrange(9)}] '
            f'req={UUID(int=chance.getrandbits(128))} ip={address} ts={chance.randrange(17 * 10**11, 18 * 10**11)} '
            f'user={chance.randrange(10**6)} took {chance.uniform(0, 99):.2f}ms\n'
        )

    return _generated(size, line)


def escaped_korean(size: int) -> str:
    """As `json.dumps` writes it by default."""
    return _fill(size, cycle(json.dumps({'text': sentence}) + '\n' for sentence in korean(size).split('.')))


def finding_on_every_line(size: int) -> str:
    def line(chance: random.Random) -> str:
        value = chance.choice(
            (
                f'user{chance.randrange(10**4)}@example.com',
                'ghp' + '_' + chance.randbytes(18).hex(),
                '4111 1111 1111 1111',
                f'{chance.randint(100, 665)}-{chance.randint(10, 99)}-{chance.randint(1000, 9999)}',
            )
        )
        return f'Ticket {chance.randrange(10**5)} was opened by a customer who pasted {value} into the form.\n'

    return _generated(size, line)


def customer_table(size: int) -> str:
    """A CSV file with a phone number in each row."""

    def row(chance: random.Random) -> str:
        phone = f'010-{chance.randint(1000, 9999)}-{chance.randint(1000, 9999)}'
        return f'{chance.randrange(10**6)},{chance.choice(("new", "paid"))},{phone},Seoul,{chance.uniform(0, 99):.2f}\n'

    header = 'id,status,phone,city,total\n'
    return header + _generated(size - len(header), row)


def number_table(size: int) -> str:
    def row(chance: random.Random) -> str:
        whole = [str(chance.randrange(10 ** chance.randint(2, 6))) for _ in range(8)]
        return ' '.join((*whole, f'{chance.uniform(0, 1000):.3f}', f'{chance.random():.6f}')) + '\n'

    return _generated(size, row)
