import json

import pytest

from handrail_detectors import personal_data
from handrail_detectors.text.scanning import file_stream
from handrail_detectors.text.scanning.file_stream import FileStream
from tests.detectors.text.samples import cut, redact

DETECTOR = personal_data(fields={'member': ['member']}, extra={'note': '<[^>]*>'})
ROWS = [
    {'id': n, 'member': {'no': f'M-{n}', 'tier': 'gold'}, 'item': 'kettle', 'dob': '1990-01-02'} for n in range(900)
]
FILES = {
    'csv': 'id,member,item,dob\n' + ''.join(f'{n},M-{n},a kettle with a long name,1990-01-02\n' for n in range(1800)),
    'markdown': '| id | dob | item |\n|---|---|---|\n' + '| 1 | 1990-01-02 | a kettle with a long name |\n' * 1800,
    'json lines': ''.join(f'{json.dumps(row)}\n' for row in ROWS),
    'indented json': json.dumps(ROWS, indent=2),
    'one line of json': json.dumps(ROWS),
    'yaml': ''.join(f'- member:\n    no: M-{n}\n  item: a kettle with a long name\n' for n in range(1500)),
    'log': ''.join(f'2024-05-01 12:00:01 INFO member=M-{n} mail=kim@example.com\n' for n in range(1400)),
}


def run(text, size):
    """The output, the findings, and the most that was held."""
    found, output, most = [], [], 0
    stream = FileStream(DETECTOR.locator.search, lambda at, more: found.extend(DETECTOR.locator.named(more, at)))
    for count, chunk in enumerate(cut(text, size), 1):
        output.append(stream.feed(chunk))
        most = max(most, min(count * size, len(text)) - stream.settled)
    return ''.join(output) + stream.finish(), found, most


@pytest.mark.heavy
@pytest.mark.parametrize('size', [300, 30_000])
@pytest.mark.parametrize('name', FILES)
def test_a_long_table_or_run_of_records_is_not_held_whole(name, size, monkeypatch):
    monkeypatch.setattr(file_stream, '_LONG_LINE', 10_000)
    monkeypatch.setattr(file_stream, '_AHEAD_IN_LINE', 2_000)
    text = FILES[name] + '\nThat is all, kim@example.com.\n'
    output, found, most = run(text, size)
    assert found == DETECTOR.find(text)
    assert output == redact(text, DETECTOR)
    assert 'M-' not in output and '1990' not in output
    assert most < 20_000 < len(text) / 3


@pytest.mark.parametrize('size', [300, 3000, 7000, 30_000])
@pytest.mark.parametrize('length', range(15_000, 45_000, 6000))
def test_each_table_is_read_by_its_own_header(size, length):
    text = f'Two tables.\n\n{FILES["csv"][:length].rpartition(chr(10))[0]}\n\n{FILES["markdown"]}'
    assert run(text, size)[1] == DETECTOR.find(text)


@pytest.mark.parametrize(
    'value', ['<' + 'a line\n' * 9000 + '>', 'member: |\n' + '  a line\n' * 9000], ids=['extra', 'field']
)
def test_a_long_value_is_never_cut(value):
    text = f'{FILES["log"][:20_000]}\n{value}\nThe end.\n'
    output, found, _ = run(text, 5000)
    assert found == DETECTOR.find(text)
    assert 'a line' not in output
