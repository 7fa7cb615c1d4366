"""How the command ends: its exit codes, and one line for whatever went wrong."""

import os
import sys
from typing import Any, Final, NoReturn

import click

from handrail_cli.terminal import printable

CLEAN: Final = 0
FLAGGED: Final = 1
MISUSE: Final = 2
# What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED: Final = 130
BROKEN_PIPE: Final = 141


class Misuse(click.ClickException):
    """The command cannot do what it was asked."""


class Program(click.Group):
    """A group whose commands return their exit code. Click alone exits 1 on errors, which here means findings."""

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        kwargs['standalone_mode'] = False
        try:
            sys.exit(super().main(*args, **kwargs))
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else 'handrail'
            _complain(f"{' '.join(error.format_message().split())} See '{command} --help'.")
        except click.ClickException as error:
            _complain(error.format_message())
        except (click.Abort, KeyboardInterrupt):
            sys.exit(INTERRUPTED)
        sys.exit(MISUSE)

    def invoke(self, ctx: click.Context) -> int:
        try:
            code: int = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            _abandon_output()
            return BROKEN_PIPE
        except OSError as error:
            if not error.filename:
                _abandon_output()
            raise Misuse(f'{error.filename or "input or output"}: {error.strerror or error}.') from None
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:  # Python's own exit code would read as findings.
            raise Misuse(f'failed with {crash_of(error)}.') from None
        return code


def crash_of(error: BaseException) -> str:
    """Describe an exception by its type and place. Its message is left out, as it may quote the value."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f'{type(error).__name__} in {frame.name} ({frame.filename}:{frame.lineno})'


def _complain(message: str) -> None:
    click.echo(f'handrail: {printable(message)}', err=True)


def _abandon_output() -> None:
    """Point standard output at the null device, so that Python's flush at exit does not fail a second time."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
