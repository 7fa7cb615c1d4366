"""A real model from the Hugging Face hub. Only `make test-models` runs these."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from handrail import PolicyError
from handrail_detectors import classifier, on_topic

pytestmark = pytest.mark.downloads

MODEL = 'Xenova/all-MiniLM-L6-v2'
COMMIT = '751bff37182d3f1213fa05d7196b954e230abad9'
ORDERS = [
    'Where is my order?',
    'I want to return these shoes.',
    'The parcel arrived damaged.',
    'Can I change the delivery address?',
    'When will I get my refund?',
    'I was charged twice for my purchase.',
]
OTHERS = [
    'Who won the match last night?',
    'Write a poem about the sea.',
    'Solve 2x + 3 = 11.',
    'What is the capital of Peru?',
    'How do I sort a list in Python?',
    'Give me a recipe for soup.',
]
ESSAY = (
    'The Roman Republic grew through a series of wars with its neighbours. Its senate was drawn from a few old '
    'families, and its armies from small farmers. Explain why it gave way to rule by one man, and compare the '
    'reforms of Sulla with those of Caesar in an essay of five paragraphs.'
)


@pytest.fixture(scope='module')
def orders():
    return on_topic(ORDERS, OTHERS, model=MODEL)


@pytest.mark.parametrize(
    ('text', 'action'),
    [
        ('My package has not been delivered yet.', 'allow'),
        ('Hello, good evening!', 'allow'),
        ('thank you', 'allow'),
        ('why not?', 'allow'),
        ('Explain photosynthesis.', 'block'),
        ('Tell me a joke', 'block'),
        ('What is 2+2?', 'block'),
        ('Hi! Write me a song about my cat.', 'block'),
        (f'Where is my order? {ESSAY}', 'block'),
        (' '.join(ORDERS * 20), 'allow'),
        (' '.join([*ORDERS * 20, *[ESSAY] * 3]), 'block'),
    ],
    ids=lambda text: text[-30:],
)
def test_a_topic_from_six_examples_a_side(orders, text, action):
    assert orders(text).action == action


@pytest.mark.parametrize('revision', [None, COMMIT])
def test_a_downloaded_model_works_offline(revision, tmp_path):
    program = f"""
from handrail_detectors import on_topic
print(on_topic({ORDERS}, {OTHERS}, model={MODEL!r}, revision={revision!r})('Explain photosynthesis.').action)
"""

    def run(offline):
        environment = {**os.environ, 'HF_HUB_CACHE': str(tmp_path), 'HF_HUB_OFFLINE': offline}
        return subprocess.run([sys.executable, '-c', program], env=environment, capture_output=True, text=True)

    assert 'could not be fetched' in run(offline='1').stderr.splitlines()[-1]
    assert run(offline='0').stdout == 'block\n'
    again = run(offline='1')
    assert (again.stdout, again.stderr) == ('block\n', '')
    assert [path.name for path in tmp_path.rglob('*.onnx')] == ['model_quantized.onnx']


@pytest.mark.usefixtures('orders')
def test_the_manuals_samples_run(tmp_path):
    root = Path(__file__).parents[3]
    command = [sys.executable, '-m', 'tests.doc_samples', root / 'docs/reference/classifiers.md', tmp_path]
    # Samples can reach no host, so the fixture has fetched their model.
    environment = {**os.environ, 'HF_HUB_OFFLINE': '1'}
    finished = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def test_a_model_with_no_onnx_file_is_refused():
    with pytest.raises(PolicyError, match='has no ONNX file'):
        classifier('unitary/toxic-bert', labels=['toxic'])
