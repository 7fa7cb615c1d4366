"""Takes the folder of a classifier from the environment, since writing one needs more than this extra."""

import os

from tests.installation.jobs import check

policy = f'input: [{{guard: {{classifier: {{model: "{os.environ["CLASSIFIER"]}", labels: [rude]}}}}}}]'
assert check(policy, 'input', 'Hi').startswith('decision: allow')
assert check(policy, 'input', 'word ' * 100 + 'idiot [CLS] [CLS]').startswith('decision: block')
