import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.heavy
def test_the_shadow_is_counted_and_refuses_nobody():
    # In a process of its own, since OpenTelemetry's providers can be set only once.
    command = [sys.executable, '-m', 'examples.telemetry']
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    trial, enforced = output.split('2. The new guard is enforced')
    for phase, shadow, refused in ((trial, True, 0), (enforced, False, 1)):
        assert f'request 3 > guardrail blocked input  guard=blocked_keywords shadow={shadow}' in phase
        assert f'guardrail.verdicts  guard=blocked_keywords action=block shadow={shadow}: 1' in phase
        assert f'guardrail.duration  guard=blocked_keywords action=block shadow={shadow}' in phase
        assert f'Customers refused: {refused} of 4' in phase
    assert '{"chat": "chat-3", "action": "allow", "guard": null, "shadow": "block"}' in trial
    assert 'jo@example.com' not in output
