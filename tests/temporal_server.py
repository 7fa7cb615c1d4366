"""A real Temporal development server on loopback, which keeps everything in memory."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.redis_server import HOST, PATIENCE, free_port


@contextmanager
def running_temporal():
    """Start a server, and yield its address."""
    if (program := shutil.which('temporal')) is None:
        (pytest.fail if os.environ.get('CI') == 'true' else pytest.skip)('temporal is not on PATH.')
    port, quiet = free_port(), {'stdout': subprocess.DEVNULL, 'stderr': subprocess.DEVNULL}
    command = [program, 'server', 'start-dev', '--headless', '--ip', HOST, '--port', str(port)]
    server = subprocess.Popen(command, env=os.environ | {'TEMPORAL_VERSION_CHECK_DISABLED': 'true'}, **quiet)
    try:
        address, deadline = f'{HOST}:{port}', time.monotonic() + PATIENCE
        probe = [program, 'operator', 'namespace', 'describe', '--namespace', 'default', '--address', address]
        while subprocess.run(probe, **quiet).returncode:
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError('The Temporal server did not start.')
            time.sleep(0.1)
        yield address
    finally:
        server.kill()
        server.wait()
