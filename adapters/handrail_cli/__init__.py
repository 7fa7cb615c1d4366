"""The `handrail` command."""

from handrail_cli.commands import main

__all__ = ['main']
