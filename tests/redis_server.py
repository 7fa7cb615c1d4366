"""A real redis-server on loopback. Import the `redis_url` fixture to use one."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
import redis


@contextmanager
def running_redis() -> Iterator[str]:
    """Start an empty server that saves nothing, and yield its URL."""
    program = shutil.which('redis-server')
    if program is None:
        (pytest.fail if os.environ.get('CI') == 'true' else pytest.skip)('redis-server is not on PATH.')
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        port = probe.getsockname()[1]
    command = [program, '--bind', '127.0.0.1', '--port', str(port), '--save', '']
    url = f'redis://127.0.0.1:{port}/0'
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server,
    ):
        try:
            _wait_for(server, url)
            yield url
        finally:
            server.kill()


def _wait_for(server: subprocess.Popen[bytes], url: str) -> None:
    deadline = time.monotonic() + 20
    while server.poll() is None and time.monotonic() < deadline:
        try:
            with redis.Redis.from_url(url, socket_timeout=1) as client:
                if client.info('server')['process_id'] == server.pid:
                    return
        except redis.RedisError:
            pass
        time.sleep(0.02)
    raise RuntimeError('redis-server did not start.')


@pytest.fixture(scope='module')
def redis_url() -> Iterator[str]:
    with running_redis() as url:
        yield url
