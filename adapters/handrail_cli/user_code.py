"""Prepares the process for the guards that a policy file imports."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Final

_NO_LOG: Final = logging.NullHandler()


@contextmanager
def running_guards() -> Iterator[None]:
    """Let guards import from the working folder, send their prints to standard error, and make Ctrl-C prompt."""
    if (folder := os.getcwd()) not in sys.path:
        sys.path.append(folder)  # Last, so that a stray file there cannot stand in for a library.
    logging.getLogger('handrail').addHandler(_NO_LOG)  # The trail shows each crash.
    # asyncio would turn Ctrl-C into a cancellation, which waits for every slow sync guard. It leaves this handler be.
    previous = signal.getsignal(signal.SIGINT)
    if previous is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _interrupt(*_: object) -> None:
    logging.getLogger('asyncio').disabled = True  # It would print a traceback for each abandoned task.
    raise KeyboardInterrupt
