"""A server's log, as Rich wraps it."""

import io
import logging

import pytest
from rich.console import Console
from rich.logging import RichHandler

from handrail_detectors import redact_secrets
from handrail_mcp.proxy.wrapped_lines import unwrapped, without_seams
from tests.fakes import fake
from tests.mcp_adapter.shop import SECRET
from tests.mcp_adapter.test_proxy import WAYWARD, proxy

KEY, PASSWORD = fake('anthropic_key'), SECRET[-14:]


@pytest.fixture(autouse=True)
def default_console(monkeypatch):
    monkeypatch.delenv('COLUMNS', raising=False)


def logged(*messages, width=80, **options):
    logger = logging.Logger('server')
    logger.addHandler(RichHandler(console=Console(file=(file := io.StringIO()), width=width), **options))
    for message in messages:
        logger.error(message)
    return file.getvalue()


def printed(*messages):
    Console(file=(file := io.StringIO()), width=80).print(*messages, sep='\n')
    return file.getvalue()


LAYOUTS = {
    'with its source': logged,
    'without': lambda *messages: logged(*messages, show_path=False, show_level=False),
    'another width': lambda *messages: logged(*messages, width=100),
    'printed': printed,
}


@pytest.mark.parametrize('layout', LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize('filler', ['x', '가'])
def test_no_part_of_a_value_is_left_wherever_the_line_breaks(layout, filler):
    for size in range(70):
        start = filler * size
        messages = [f'{start} key {KEY} was refused', f'{start}/a?t={SECRET}', f'{start} {SECRET} was refused']
        labelled = [] if layout is printed else [f'{start} password: {PASSWORD} was refused']
        for message in messages + labelled:
            whole = unwrapped(layout('Started.', message, 'Done.'))
            shown = without_seams(redact_secrets(whole).replacement or whole, whole)
            assert not any(part in shown for part in (KEY[-5:], KEY[40:46], SECRET[4:9], SECRET[-5:])), shown


def test_other_lines_stay_apart():
    log = f'one\n  two\n{"=" * 30}\n\n' + logged('Started.', 'Done.')
    assert unwrapped(log) == log


@pytest.mark.heavy
def test_the_proxy_joins_lines_only_if_it_changes_them(tmp_path):
    (policy := tmp_path / 'policy.yaml').write_text('tools: [{result_guard: redact_secrets}]')
    for message, expected in ((f'key {KEY} refused', 'key [redacted:anthropic_key] refused'), ('a' * 99, None)):
        with proxy(policy, *WAYWARD, COLUMNS='80') as wire:
            wire.text('noisy', log := logged(message))
            assert (expected or log) in wire.close()
