"""The tools that a request offers, and the verdicts on a reply's calls."""

import json
from collections.abc import Sequence

from handrail import Policy, PolicyError, ToolBlocked
from handrail.adapter import DROP, Edits, Invalid, Parameters, Part, Refuse, Run
from handrail_clients.apis.base import Api, Json
from handrail_clients.replaced_arguments import changed_bits


class Tools:
    def __init__(self, policy: Policy, run: Run, api: Api) -> None:
        self._policy = policy
        self._run = run
        self._api = api
        self._schemas: dict[str, Json] = {}
        self.replaced: dict[str, Json] = {}
        """By call id, the arguments that a guard put in, with any stand-ins."""
        self.replaced_bits: dict[str, int] = {}
        """By call id, which of those differ from the model's."""
        self._choices: set[str] | None = None
        """If `tool_choice` forces a call, the tools that the model may call and that no guard has blocked yet."""

    def offer(self, body: Json) -> Json:
        """The request, less its hidden tools. Raises `PolicyError` for a tool that would escape its guards."""
        tools = self._api.tools(body, self._policy.mentioned)
        if not tools:
            return body
        self._run.offer(tool.name for tool in tools)
        self._schemas = {tool.name: tool.schema for tool in tools}
        hidden = {tool.name for tool in tools if self._run.tool(tool.name).is_hidden}
        self._policy.refuse_unguardable(tool.name for tool in tools if tool.runs != 'as a function')
        for tool in tools:
            rules = self._run.tool(tool.name)
            is_guarded = rules.enforces('tool_call') or rules.enforces('tool_result')
            if tool.runs == 'at the caller' and is_guarded and not rules.is_hidden:
                raise PolicyError(
                    f'Guards apply to tool {tool.name!r}, and a protected client cannot read its calls and results. '
                    'Offer it as a function tool, or put it in `hidden` or `except_tools`.'
                )
        if _forces_a_call(choice := body.get('tool_choice')):
            self._choices = set(_names_in(choice) or self._schemas) - hidden
        return self._without(body, hidden) if hidden else body

    async def judge(self, calls: Sequence[Part]) -> tuple[Edits, list[tuple[Part, str]]]:
        """The edits that leave the calls which the caller may run, and each other call with the model's message.

        Raises `ToolBlocked` if none is left, and the model would be forced to call a blocked tool again.
        """
        edits: Edits = {}
        refused = []
        for call in calls:
            if not (rules := self._run.tool(call.tool)).checks_calls:
                continue
            verdict = await self._run.call(call, Parameters(schema=self._schemas.get(call.tool, {})), can_pause=False)
            if isinstance(verdict, Invalid) and not (rules.enforces('tool_call') or rules.is_revealed):
                continue  # The caller's loop has its own answer to that.
            if isinstance(verdict, Refuse):
                edits[call.ref] = DROP
                refused.append((call, verdict.message))
                if self._choices and not verdict.is_retry:
                    self._choices.discard(call.tool)
            elif verdict.is_changed or verdict.revealed:
                if verdict.is_changed:
                    self.replaced[call.call_id] = verdict.raw
                    self.replaced_bits[call.call_id] = changed_bits(call.value, verdict.raw)
                arguments = (await self._run.release(verdict)).raw
                edits[call.ref] = (
                    json.dumps(arguments, ensure_ascii=False) if isinstance(call.value, str) else arguments
                )
        if self._choices == set() and refused and len(refused) == len(calls):
            raise ToolBlocked(refused[0][0].tool, refused[0][1])
        return edits, refused

    def _without(self, body: Json, hidden: set[str]) -> Json:
        choice = body.get('tool_choice')
        if named := sorted(hidden.intersection(_names_in(choice))):
            raise PolicyError(f'`tool_choice` names {named[0]!r}, which the policy hides. Choose another tool.')
        body = self._api.without_tools(body, hidden, self._policy.mentioned)
        if body['tools']:
            return body
        if _forces_a_call(choice):
            raise PolicyError('`tool_choice` requires a call, and the policy hides every tool. Offer another.')
        return {key: value for key, value in body.items() if key not in ('tools', 'tool_choice', 'parallel_tool_calls')}


def _forces_a_call(choice: object) -> bool:
    if not isinstance(choice, dict):
        return choice == 'required'
    if choice.get('type') == 'allowed_tools':
        return bool(choice.get('allowed_tools', choice).get('mode') == 'required')
    return choice.get('type') in ('any', 'tool', 'function', 'custom')


def _names_in(choice: object) -> list[str]:
    """The tools that a `tool_choice` names, at any depth."""
    if isinstance(choice, list):
        return [name for entry in choice for name in _names_in(entry)]
    if not isinstance(choice, dict):
        return []
    return [choice['name']] if 'name' in choice else _names_in(list(choice.values()))
