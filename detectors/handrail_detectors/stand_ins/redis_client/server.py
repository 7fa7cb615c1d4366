"""The connections to one server."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any, Final

from redis import RedisError, ResponseError
from redis.exceptions import AskError, OutOfMemoryError

from handrail_detectors.stand_ins.redis_client.url import Address, Connection, Connector

Command = tuple[str | bytes | int, ...]

TRUSTED_FOR: Final = 1.0
"""Seconds for which an idle connection is taken to be alive, and a key to be where it was."""
PROBE_SHARE: Final = 1 / 4
"""The part of the timeout that checking either may take, so that there is still time to go elsewhere."""


class Server:
    """Lends connections to one address, and keeps those that still work. It is thread-safe."""

    def __init__(self, connector: Connector, timeout: float, address: Address) -> None:
        self._connector = connector
        self._timeout = timeout
        self._address = address
        self._idle: list[tuple[Connection, float]] = []  # With the time of their last use, latest last.

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Lend a connection. If it fails, all are closed, since new ones may lead to a server that works."""
        connection = self._take_idle() or self._connector.connection_to(self._address, self._timeout)
        try:
            yield connection
        except (AskError, OutOfMemoryError):  # Answers from the right server, which may come by the thousand.
            self._idle.append((connection, monotonic()))
            raise
        except BaseException:
            self._close_all(connection)
            raise
        self._idle.append((connection, monotonic()))

    def _close_all(self, failed: Connection) -> None:
        failed.disconnect()
        while idle := self._pop_idle():
            idle[0].disconnect()

    def _take_idle(self) -> Connection | None:
        idle = self._pop_idle()
        if idle is None:
            return None
        connection, last_used = idle
        if monotonic() - last_used < TRUSTED_FOR or self._answers(connection):
            return connection
        self._close_all(connection)
        return None

    def _pop_idle(self) -> tuple[Connection, float] | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _answers(self, connection: Connection) -> bool:
        """Whether a ping is answered soon. A connection to a vanished host stays open, and would use up the timeout."""
        try:
            connection.send_command('PING')
            return bool(connection.can_read(self._timeout * PROBE_SHARE) and connection.read_response())
        except (RedisError, OSError):
            return False


def send(connection: Connection, commands: Sequence[Command]) -> list[Any]:
    """Send commands in one request and return their replies, or read them all and raise the first error."""
    # In one piece: after each write, this thread would wait for the GIL behind a busy event loop.
    connection.send_packed_command([b''.join(connection.pack_commands(commands))])
    replies = []
    errors = []
    for name, *_ in commands:
        try:
            replies.append(reply := connection.read_response())
        except ResponseError as error:
            errors.append(error)
        else:
            if name == 'EXEC':
                errors += [each for each in reply if isinstance(each, ResponseError)]
    if errors:
        raise errors[0]
    return replies
