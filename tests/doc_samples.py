"""The samples of a Markdown page. `python -m tests.doc_samples PAGE DIR` runs them, in order and in one namespace.

| A fence that opens with | Holds |
|---|---|
| `python` | Code to run. A reference page may use `await` at the top level, and name a provider's model |
| `yaml title="policy.yaml"` | A file for later samples, in any language |
| `python from="examples/a.py"` | An excerpt of that file, in any language. It is not run |
| `output` | What the code before it prints |
| `transcript` | Part of what the page's example prints |
| `console` | Commands after `$`, and part of what the last one prints |

In an excerpt and in printed text, `…` stands for anything.
"""

import ast
import asyncio
import functools
import inspect
import os
import re
import sys
import types
from pathlib import Path
from typing import NamedTuple

_FENCE = re.compile(r'^```(\w+)(?: title="(.+?)"| from="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


class Sample(NamedTuple):
    language: str
    file_name: str | None
    excerpt_of: str | None
    text: str
    line: int

    @property
    def is_program(self):
        return self.language == 'python' and not (self.file_name or self.excerpt_of)

    def save_in(self, folder):
        path = folder / self.file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text, encoding='utf-8')


def samples(page):
    text = page.read_text(encoding='utf-8')
    return [Sample(*match.groups(), text.count('\n', 0, match.start(4))) for match in _FENCE.finditer(text)]


def is_shown_in(whole, shown):
    """Whether `shown` is a part of `whole`, spacing apart."""
    pieces = (re.escape(' '.join(piece.split())) for piece in shown.split('…'))
    return re.search('.*?'.join(pieces), ' '.join(whole.split())) is not None


def untrue_transcripts(page, printed):
    """The page's transcripts that are no part of what its example printed."""
    transcripts = [sample.text for sample in samples(page) if sample.language == 'transcript']
    assert transcripts
    return [transcript for transcript in transcripts if not is_shown_in(printed, transcript)]


def answer_in_place_of_any_provider(page):
    import httpx2

    @functools.cache
    def provider():
        from tests.provider import Provider  # On first use, as most pages ask no model and it is slow to import.

        return Provider(lambda request: 'Hello.')

    if any('agents' in sample.text for sample in samples(page)):
        import agents

        agents.set_trace_processors([])
    os.environ['OPENAI_API_KEY'] = os.environ['ANTHROPIC_API_KEY'] = 'none'
    os.environ['LANGSMITH_TRACING'] = os.environ['LANGSMITH_TRACING_V2'] = 'false'
    httpx2.AsyncHTTPTransport.handle_async_request = lambda _, request: provider().handle_async_request(request)
    httpx2.HTTPTransport.handle_request = lambda _, request: provider().handle_request(request)


def main(page, folder):
    page = page.resolve()
    answer_in_place_of_any_provider(page)
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.modules['sample'] = module = types.ModuleType('sample')  # Pydantic and dataclasses look a class's module up.
    with asyncio.Runner() as runner:
        for sample in samples(page):
            if sample.file_name:
                sample.save_in(Path())
            elif sample.is_program:
                source = '\n' * sample.line + sample.text  # So that a traceback gives the page's line numbers.
                outcome = eval(compile(source, page, 'exec', flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), vars(module))
                if inspect.iscoroutine(outcome):
                    runner.run(outcome)


if __name__ == '__main__':
    main(*map(Path, sys.argv[1:]))
