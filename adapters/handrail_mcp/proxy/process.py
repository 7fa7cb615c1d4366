"""A server that runs as a child process. The SDK's transport is slow to import, and logs lines that do not parse."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Final, final

from handrail_mcp.failures import logger
from handrail_mcp.protocol import Json
from handrail_mcp.proxy.messages import line_of
from handrail_mcp.proxy.upstream import Unreachable

_LONGEST_LINE: Final = 256 << 20
_GRACE_SECONDS: Final = 0.7  # Twice this is within the two seconds that clients give the proxy itself.
_POLL_SECONDS: Final = 0.5
_LOG_PAUSE_SECONDS: Final = 0.1
_MOST_LOG_SECONDS: Final = 5
_MOST_LOG_BYTES: Final = 1 << 20
# Its input ends when the proxy does, even by SIGKILL, and it then ends the server's process group.
_WATCHDOG: Final = 'read _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'


@final
class ServerProcess:
    """The `Upstream` for a server on standard input and output."""

    is_failing = False

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin is not None and process.stdout is not None
        self._process, self._input, self._output = process, process.stdin, process.stdout

    async def send(self, message: Json, definition: Json | None = None) -> None:
        if not self._input.is_closing():  # Otherwise `messages` is about to end, and says why.
            self._input.write(line_of(message))

    async def messages(self) -> AsyncIterator[Any]:
        try:
            while line := await self._output.readline():
                try:
                    yield json.loads(line.decode(errors='replace'))
                except (ValueError, RecursionError):
                    if not line.isspace():
                        logger.warning('The server wrote a line that is not JSON to standard output. It was dropped.')
        except ValueError:
            raise Unreachable('The MCP server sent a message of over 256 MiB.') from None
        await _exit_of(self._process)
        code = self._process.returncode
        raise Unreachable(f'The MCP server {"closed its output" if code is None else f"exited with code {code}"}.')


@asynccontextmanager
async def started(
    command: Sequence[str], on_stderr: Callable[[str], Awaitable[None]] | None
) -> AsyncIterator[ServerProcess]:
    """Run the server in this process's environment and directory. At the end, stop it and all that it started."""
    try:
        process = await asyncio.create_subprocess_exec(
            shutil.which(command[0]) or command[0],  # On Windows this finds npx.cmd.
            *command[1:],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if on_stderr else None,
            limit=_LONGEST_LINE,
            start_new_session=True,
        )
    except OSError as error:
        fix = ' Give its full path, and each argument apart.' if isinstance(error, FileNotFoundError) else ''
        raise Unreachable(f'The MCP server {command[0]!r} could not be started: {error.strerror}.{fix}') from None
    watchdog = None if sys.platform == 'win32' else _watchdog(process.pid)
    copying = asyncio.create_task(_copy(process.stderr, on_stderr)) if process.stderr and on_stderr else None
    watching = asyncio.create_task(_stop_on_exit(process))
    try:
        yield ServerProcess(process)
    finally:
        watching.cancel()
        await _stop(process)
        if watchdog is not None:
            watchdog.kill()
            watchdog.communicate()
        if copying is not None:
            await asyncio.wait([copying], timeout=_GRACE_SECONDS)


def _watchdog(group: int) -> 'subprocess.Popen[bytes]':
    command, null = ['/bin/sh', '-c', _WATCHDOG, str(group)], subprocess.DEVNULL
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=null, stderr=null, start_new_session=True)


async def _stop_on_exit(process: asyncio.subprocess.Process) -> None:
    """Stop the server's children once it is dead. It polls, as `wait` hangs while a child holds the output open."""
    while process.returncode is None:
        await asyncio.sleep(_POLL_SECONDS)
    await _stop(process)


async def _stop(process: asyncio.subprocess.Process) -> None:
    assert process.stdin is not None
    process.stdin.close()
    await _exit_of(process)
    if sys.platform == 'win32':
        if process.returncode is None:
            subprocess.run(['taskkill', '/F', '/T', '/PID', str(process.pid)], capture_output=True)
        return
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        await _exit_of(process)


async def _exit_of(process: asyncio.subprocess.Process) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _GRACE_SECONDS)


async def _copy(stream: asyncio.StreamReader, write: Callable[[str], Awaitable[None]]) -> None:
    """Hand over whole lines, a burst at a time, so that a traceback or a key of many lines is judged as one."""
    while burst := bytearray(await stream.readline()):
        with suppress(TimeoutError):
            async with asyncio.timeout(_MOST_LOG_SECONDS):
                while len(burst) < _MOST_LOG_BYTES and not stream.at_eof():
                    async with asyncio.timeout(_LOG_PAUSE_SECONDS):
                        burst += await stream.readline()
        await write(burst.decode(errors='replace'))
