"""For each extra, a program of the same name that does its main job, and fails if the job is not done.

Each runs where only that extra is installed, in an empty folder.
"""

import subprocess
import sys
from pathlib import Path

from handrail import InputGuardrail, Policy
from handrail_detectors import redact_personal_data

POLICY = Policy(InputGuardrail(redact_personal_data))
PROMPT = 'I am kim@example.com'
REDACTED = 'I am [redacted:email]'
HANDRAIL = str(Path(sys.executable).with_name('handrail'))


def handrail(*arguments, text):
    """What the installed command prints."""
    return subprocess.run([HANDRAIL, *arguments], input=text, stdout=subprocess.PIPE, encoding='utf-8').stdout


def check(policy, stage, text):
    Path('policy.yaml').write_text(policy)
    return handrail('check', 'policy.yaml', '--stage', stage, text=text)
