"""The commands and their options. Each imports its work when it runs, which keeps `--help` quick."""

import codecs
import json
from contextlib import suppress
from typing import Any, Final

import click

from handrail_cli.exits import CLEAN, Program
from handrail_cli.terminal import table

STAGES: Final = ('input', 'tool_call', 'tool_result', 'output')

_FILE: Final = click.Path(exists=True, dir_okay=False)
_FILE_OR_DASH: Final = click.Path(exists=True, dir_okay=False, allow_dash=True)
_SECONDS: Final[dict[str, Any]] = {
    'type': click.FloatRange(0, 1e9, min_open=True),
    'metavar': 'SECONDS',
    'show_default': True,
}


def _share(text: str) -> float:
    """Read a number from 0 to 1. Click's `FloatRange` would let NaN through."""
    with suppress(ValueError):
        if 0 <= (share := float(text)) <= 1:
            return share
    raise ValueError('it must be a number from 0 to 1, such as 0.95.')


def _codec(name: str) -> str:
    try:
        'a'.encode(name)  # Python also has codecs that are not for text, such as base64.
    except LookupError:
        raise ValueError('it must name an encoding, such as cp949, cp1252 or utf-16.') from None
    return codecs.lookup(name).name


_encoding = click.option(
    '--encoding', type=_codec, default='utf-8', metavar='NAME', help="The input's encoding, if not UTF-8: cp949, say."
)
_as_json = click.option('--json', 'as_json', is_flag=True, help='Print JSON.')


@click.group('handrail', cls=Program, context_settings={'help_option_names': ['-h', '--help']})
@click.version_option(package_name='handrail')
def main() -> None:
    """Redact text, test guardrail policies and guard MCP servers, with no model.

    Exits 0 when clean, 1 for findings, a refusal or a mismatch, and 2 for misuse.
    """


@main.command()
@click.argument('files', nargs=-1, type=_FILE_OR_DASH, metavar='[FILE]...')
@click.option('--names', is_flag=True, help="Remove people's names too: --also person_name.")
@click.option('--addresses', is_flag=True, help='Remove street addresses too: --also street_address.')
@click.option('--only', multiple=True, metavar='RULE,...', help='Use these rules in place of the defaults.')
@click.option('--also', multiple=True, metavar='RULE,...', help='Add these rules.')
@click.option('--without', multiple=True, metavar='RULE,...', help='Leave out these rules.')
@click.option('--region', 'regions', multiple=True, metavar='CODE,...', help="Find a country's national phone numbers.")
@click.option('--extra', multiple=True, metavar='KIND=REGEX', help='Remove what a pattern of your own matches.')
@click.option('--field', 'fields', multiple=True, metavar='KIND=NAME,...', help='Remove the values of these fields.')
@click.option('--allow', multiple=True, metavar='VALUE', help='Keep this value, such as your own address.')
@click.option('--finder', 'finders', multiple=True, metavar='MODULE:FUNCTION', help='Run a finder of your own.')
@click.option(
    '--placeholder',
    metavar='TEXT',
    help='Write this, with {name} for the kind. For YAML, give one such as REDACTED_{name}: '
    'unquoted, the default [redacted:{name}] reads as a list.',
)
@click.option('--findings', is_flag=True, help='List kinds and positions as JSON Lines, in place of the text.')
@_encoding
def redact(
    files: tuple[str, ...],
    names: bool,
    addresses: bool,
    also: tuple[str, ...],
    placeholder: str | None,
    findings: bool,
    encoding: str,
    **others: tuple[str, ...],
) -> int:
    """Remove secrets and personal data from text.

    Copies each FILE, or standard input, to standard output and keeps every other byte. Exits 1 if it removed anything.
    Options that take a value may be repeated, and `handrail rules` lists the rules.
    """
    from handrail_cli.redact import redact_files
    from handrail_cli.redact_options import Flags, Redaction

    also += ('person_name',) * names + ('street_address',) * addresses
    # Positions are worked out from placeholders, so those must not be empty.
    redaction = Redaction(Flags(also=also, placeholder=None if findings else placeholder, **others))
    return redact_files(files or ('-',), redaction, encoding, list_findings=findings)


@main.command()
@click.argument('policy', type=_FILE)
@click.option('--stage', required=True, type=click.Choice(STAGES), help='Which chain judges the value.')
@click.option('--tool', metavar='NAME', help='The tool, at the tool stages.')
@click.option('--args', metavar='JSON', help='The arguments of the call that gave a tool result.')
@click.option('--structured', is_flag=True, help='Read a tool result or an output as JSON, not as text.')
@_encoding
@_as_json
def check(policy: str, stage: str, **options: Any) -> int:
    """Judge one value, and show each guard's part.

    The value comes from standard input: text, or a JSON object of arguments at the tool_call stage. Exits 1 unless
    POLICY allows it unchanged.
    """
    from handrail_cli.check import check_value

    return check_value(policy, stage, **options)


@main.command('eval')
@click.argument('policy', type=_FILE)
@click.argument('cases', type=_FILE_OR_DASH)
@click.option('--against', type=_FILE, metavar='OLD_POLICY', help='List the decisions that differ from this policy.')
@click.option('--enforce-shadow', is_flag=True, help='Score POLICY as if no guardrail were in shadow.')
@click.option('--min-precision', type=_share, metavar='SHARE', help='The least share of interventions that are right.')
@click.option('--min-recall', type=_share, metavar='SHARE', help='The least share of expected ones that are made.')
@click.option('--deps-factory', metavar='MODULE:ATTRIBUTE', help="The class or function that takes a case's deps.")
@click.option('--concurrency', type=click.IntRange(1, 1000), default=8, show_default=True, help='Cases at a time.')
@_encoding
@_as_json
def evaluate(policy: str, cases: str, min_precision: float | None, min_recall: float | None, **options: Any) -> int:
    """Score a policy on labelled cases.

    CASES is JSON Lines, a JSON array or CSV with stage, value and expect, and optionally tool, args, expect_value,
    history and deps. Exits 1 if a case fails or, with --against, flips. With a --min option, cases may fail: it exits 1
    if a share is too low or a guard had an error.
    """
    from handrail_cli.evaluate import evaluate_files
    from handrail_cli.gates import Gates

    return evaluate_files(policy, cases, Gates(min_precision, min_recall), **options)


class _ProxyCommand(click.Command):
    """A command that explains a missing policy or `--`, where Click would take the server's words for ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ['--']:
            raise click.UsageError('Give the policy first: handrail mcp POLICY -- COMMAND.', ctx)
        has_dashes = '--' in args
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if has_dashes:
                raise
            hint = "If it is the server's, put -- before the server's command."
            raise click.UsageError(f'{error.format_message()} {hint}', ctx) from None


@main.command(cls=_ProxyCommand)
@click.argument('policy', type=_FILE)
@click.argument('command', nargs=-1, metavar='[-- COMMAND...]')
@click.option('--url', metavar='URL', help='The address of a Streamable HTTP server, in place of a command.')
@click.option(
    '--header-from-env',
    'headers',
    multiple=True,
    metavar='HEADER=VARIABLE',
    help='Send a header whose value is in an environment variable.',
)
@click.option('--timeout', default=300.0, help='How long the server may be silent about a request.', **_SECONDS)
@click.option('--turn-gap', default=300.0, help='The pause after which max_calls and retries start afresh.', **_SECONDS)
@click.option('--audit', type=click.Path(dir_okay=False), help='Append each decision to this file, as JSON Lines.')
@click.option('--deps', metavar='MODULE:ATTRIBUTE', help='The object that guards get as ctx.deps.')
def mcp(policy: str, command: tuple[str, ...], **options: Any) -> int:
    """Put a policy in front of an MCP server.

    Configure this command in an MCP client, in place of the server's own. It speaks MCP on standard input and output,
    and ends when the client does.
    """
    from handrail_cli.mcp import run_proxy

    return run_proxy(policy, command, **options)


@main.command()
@_as_json
def rules(as_json: bool) -> int:
    """List the detector rules, and which are on by default."""
    from handrail_detectors.text.rules import CATALOGUE

    listed = sorted(CATALOGUE, key=lambda rule: (rule.kind, not rule.default, rule.name))
    if as_json:
        click.echo(json.dumps([{'name': rule.name, 'kind': rule.kind, 'default': rule.default} for rule in listed]))
    else:
        rows = [(rule.name, rule.kind, 'on' if rule.default else 'off') for rule in listed]
        table([('rule', 'kind', 'default'), *rows], text_columns=3)
    return CLEAN


@main.command()
def schema() -> int:
    """Print the JSON Schema of policy files, for editors."""
    from handrail.files import policy_schema
    from handrail_cli.policies import policy_errors

    with policy_errors():
        click.echo(json.dumps(policy_schema(), indent=2))
    return CLEAN
