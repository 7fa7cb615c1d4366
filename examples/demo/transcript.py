"""Prints a run as it happens. Each line comes from the HTTP traffic, a tool or the policy, and none from the script."""

import functools
import json
from collections.abc import Callable
from typing import Any

import httpx2
from rich.console import Console
from rich.table import Table
from rich.text import Text

from handrail import Decision
from handrail_cli.terminal import inert

STYLES = {'Customer': 'bold', 'Answer': 'bold green', 'Handrail': 'bold yellow', 'Supervisor': 'bold cyan'}
SUBJECTS = {'input': 'the prompt', 'tool_call': 'the call', 'tool_result': 'the result', 'output': 'the answer'}
VERBS = {'replace': 'redacts', 'block': 'blocks', 'approve': 'pauses', 'retry': 'rejects'}


class Transcript:
    def __init__(self, console: Console) -> None:
        self._console = console
        self.verdicts: list[tuple[str, str]] = []
        self._last_words = ''
        self._draft = ''
        """The model's latest text, which is printed only if the customer does not get it as it is."""

    def line(self, speaker: str, words: str) -> None:
        """Print what someone says. Text that passes the guards unchanged is printed once, not before and after."""
        if self._draft and self._draft != words:
            self._print('Model drafts', self._draft)
        is_passed_on = speaker == 'Model gets' and words == self._last_words
        if not is_passed_on:
            self._print(speaker, words)
        self._last_words, self._draft = words, ''

    def _print(self, speaker: str, words: str) -> None:
        style = STYLES.get(speaker, '')
        text = Text(inert(words), style.removeprefix('bold').strip())
        text.highlight_regex(r'\[redacted:\w+\]', 'bold magenta')
        row = Table.grid(padding=(0, 2))
        row.add_column(width=13, justify='right', style=style or 'dim')
        row.add_column(overflow='fold')
        row.add_row(speaker, text)
        self._console.print(row)

    def on_decision(self, decision: Decision) -> None:
        if decision.action != 'allow':
            self.verdicts.append((decision.stage, decision.action))
            guards = ', '.join(entry.guard for entry in decision.trail if entry.action == decision.action)
            reason = f': {decision.message}' if decision.message else ''
            self.line('Handrail', f'{VERBS[decision.action]} {SUBJECTS[decision.stage]} ({guards}){reason}')

    async def on_request(self, request: httpx2.Request) -> None:
        """Show the messages that are new to the model, from the bytes that leave for it."""
        messages = json.loads(request.content)['messages']
        last_reply = max((index for index, each in enumerate(messages) if each['role'] == 'assistant'), default=-1)
        for message in messages[last_reply + 1 :]:
            if message['role'] not in ('system', 'developer'):
                self.line('Model gets', str(message['content']))

    async def on_response(self, response: httpx2.Response) -> None:
        """Show the model's tool calls, and note its text."""
        if not response.is_success:
            return
        message = json.loads(await response.aread())['choices'][0]['message']
        self._draft = message.get('content') or ''
        for call in message.get('tool_calls') or ():
            self.line('Model calls', f'{call["function"]["name"]} {call["function"]["arguments"]}')

    def watched(self, tool: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a tool so that its result is shown before any guard has it."""

        @functools.wraps(tool)
        def run(*args: Any, **kwargs: Any) -> Any:
            result = tool(*args, **kwargs)
            self.line('Tool returns', result)
            return result

        return run

    def approves(self, tool: str) -> bool:
        self.line('Supervisor', f'approves the {tool} (the demo plays this part)')
        return True
