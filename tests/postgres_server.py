"""A real PostgreSQL cluster that listens only on a socket in its own temporary folder."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest


@contextmanager
def running_postgres() -> Iterator[str]:
    """Start an empty cluster, and yield the connection string of its superuser."""
    programs = _programs()
    with tempfile.TemporaryDirectory() as folder:
        as_owner = {'cwd': folder, 'stdout': subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, 'nobody')
            as_owner |= {'user': 'nobody', 'extra_groups': []}
        create = [programs / 'initdb', '-D', 'data', '-U', 'tester', '-A', 'trust', '-E', 'UTF8', '--no-locale', '-N']
        subprocess.run(create, check=True, **as_owner)
        start = [programs / 'postgres', '-D', 'data', '-k', folder, '-p', '5432', '-h', '', '-F', '--autovacuum=off']
        address = f'host={folder} port=5432 user=tester dbname=postgres'
        with subprocess.Popen(start, stderr=subprocess.DEVNULL, **as_owner) as server:
            try:
                _wait_for(server, address)
                yield address
            finally:
                server.send_signal(signal.SIGQUIT)  # Unlike a kill, this ends its children too.


def _programs() -> Path:
    """Find the server's programs, which Debian keeps off PATH."""
    found = shutil.which('initdb') or max(Path('/usr/lib/postgresql').glob('*/bin/initdb'), default=None)
    if found is None:
        (pytest.fail if os.environ.get('CI') == 'true' else pytest.skip)('PostgreSQL is not installed.')
    return Path(found).resolve().parent


def _wait_for(server: subprocess.Popen[bytes], address: str) -> None:
    deadline = time.monotonic() + 20
    while server.poll() is None and time.monotonic() < deadline:
        try:
            psycopg.connect(address).close()
        except psycopg.OperationalError:
            time.sleep(0.02)
        else:
            return
    raise RuntimeError('PostgreSQL did not start.')
