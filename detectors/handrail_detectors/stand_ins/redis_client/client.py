"""Runs work on one key at the server that holds it, in threads of its own, and stops waiting at the timeout."""

import concurrent.futures
import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from time import monotonic, sleep
from typing import Any, Final, Generic, TypeVar

import anyio
from redis import RedisError
from redis.exceptions import AskError, MovedError

from handrail.chain.guard_threads import GuardThreads, Job
from handrail.chain.sync_and_async import ON_LOOP
from handrail_detectors.stand_ins.redis_client.failures import cause_of, may_pass, unavailable
from handrail_detectors.stand_ins.redis_client.server import Command, Server, send
from handrail_detectors.stand_ins.redis_client.topology import MAX_SERVERS, topology_of
from handrail_detectors.stand_ins.redis_client.url import Address, Connection, read_url

T = TypeVar('T')

_FIRST_PAUSES: Final = (0, 0, 0, 0.01, 0.03)
"""Seconds before each attempt. A redirection or a stale connection needs no pause."""
_LATER_PAUSE: Final = 0.1
_TIMED_OUT: Final = cause_of(TimeoutError())


@dataclass(frozen=True, slots=True)
class Session:
    """One attempt's connection."""

    connection: Connection
    deadline: float
    asking: bool
    """Whether the key's slot is moving to this server, which then serves only those who say that they were sent."""

    def send(self, steps: Sequence[Sequence[Command]]) -> list[Any]:
        """Send steps in one request, and return the last reply of each. A step of several commands is a transaction."""
        if monotonic() >= self.deadline:
            raise TimeoutError
        commands: list[Command] = []
        ends = []
        for step in steps:
            commands += [('ASKING',)] if self.asking else []
            commands += step if len(step) == 1 else [('MULTI',), *step, ('EXEC',)]
            ends.append(len(commands) - 1)
        replies = send(self.connection, commands)
        return [replies[end] for end in ends]


@dataclass(slots=True)
class _Request(Generic[T]):
    key: str
    work: Callable[[Session], T]
    deadline: float
    cause: str = _TIMED_OUT
    """Why there is no result yet."""

    def result(self, job: Job[T]) -> T:
        if not job.outcome.done():
            raise unavailable(self.cause)
        return job.outcome.result()


class Client:
    """Serves any number of threads and event loops. Nothing connects before the first use.

    `work` is started again after a failure that may pass, so doing it twice must be harmless.
    """

    def __init__(self, url: str, timeout: float) -> None:
        self._url = read_url(url)
        self._timeout = timeout
        self._reset()

    def _reset(self) -> None:
        url, keep = self._url, functools.lru_cache(MAX_SERVERS)
        self._topology = topology_of(url, self._timeout)
        self._server = keep(functools.partial(Server, url.connector, self._timeout))
        # Threads for each server, so that one that hangs does not hold up the keys of the others.
        self._threads = keep(lambda address: GuardThreads(url.max_connections))
        self._process = os.getpid()

    def run(self, key: str, work: Callable[[Session], T]) -> T:
        """Return what `work` returns, or raise `StoreError`."""
        request, job, threads = self._prepare(key, work)
        with threads.submit(job):
            concurrent.futures.wait([job.outcome], request.deadline - monotonic())
        return request.result(job)

    async def run_async(self, key: str, work: Callable[[Session], T]) -> T:
        request, job, threads = self._prepare(key, work)
        with anyio.move_on_after(self._timeout):
            await ON_LOOP.in_thread(job.run, 'RedisStore', threads=threads)
        return request.result(job)  # A result counts even if a busy loop got to the timeout first.

    def _prepare(self, key: str, work: Callable[[Session], T]) -> tuple[_Request[T], Job[T], GuardThreads]:
        if self._process != os.getpid():  # A forked process must not use its parent's connections or locks.
            self._reset()
        request = _Request(key, work, monotonic() + self._timeout)
        job = Job(functools.partial(self._serve, request), timeout=None)
        return request, job, self._threads(self._topology.last_known(key))

    def _serve(self, request: _Request[T]) -> T:
        """Try until the work is done, a failure is final or the deadline has passed."""
        redirection: Address | None = None
        asking = False
        for pause in chain(_FIRST_PAUSES, repeat(_LATER_PAUSE)):
            if monotonic() + pause >= request.deadline:
                break
            if pause:
                sleep(pause)
            try:
                address = redirection or self._topology.locate(request.key)
                return self._attempt(request, address, asking)
            except (RedisError, OSError) as error:
                request.cause = cause_of(error)
                if not may_pass(error):
                    break
                redirection = (error.host or address[0], error.port) if isinstance(error, AskError) else None
                asking = redirection is not None and not isinstance(error, MovedError)
        # Raised out here, so that the client's error is not chained to it.
        raise unavailable(request.cause)

    def _attempt(self, request: _Request[T], address: Address, asking: bool) -> T:
        try:
            with self._server(address).connection() as connection:
                return request.work(Session(connection, request.deadline, asking))
        except (RedisError, OSError) as error:
            if may_pass(error):
                self._topology.report_failure(address)
            raise
