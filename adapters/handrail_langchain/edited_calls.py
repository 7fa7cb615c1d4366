"""Keeps what the redactors find in a person's edit out of the resume value, which LangGraph stores whole.

The resume value gets scrubbed arguments and a ticket. The call of the graph that brought the edit holds the real ones
under that ticket, and hands them to the tool.
"""

import uuid
from typing import Any, Final, final

from handrail_langchain.messages import NOTE

_PREFIX: Final = 'edit-ticket-'
LOST: Final = (
    'A person changed this call, and it did not run: the run stopped after the edit, which held values that are not '
    'stored. Ask them to give the change again.'
)


@final
class EditedCalls:
    """The edits of one call of a graph. The graphs inside it share them."""

    def __init__(self) -> None:
        self._real: dict[str, dict[str, Any]] = {}
        """By ticket, the arguments as the person wrote them."""
        self.latest: dict[str, str] = {}
        """By task id, the ticket of the edit that its call last had."""

    def put_aside(self, real: dict[str, Any], scrubbed: dict[str, Any]) -> dict[str, Any]:
        """The arguments to store in place of `real`."""
        self._real[ticket := _PREFIX + uuid.uuid4().hex] = real
        return {**scrubbed, NOTE: ticket}

    def taken_back(self, action: Any, task: str, question: dict[str, Any] | None) -> Any:
        """An edited action with its real arguments. One whose arguments are gone keeps its ticket, and must not run.

        `question` is the one that this task is resumed from. If it asked about the edited call, it has the arguments.
        """
        if not has_ticket(action['args']):
            return action
        ticket = self.latest[task] = action['args'][NOTE]
        if ticket not in self._real and question is not None and question[NOTE].get('edit') == ticket:
            return {**action, 'args': question['action_requests'][0]['args']}
        return {**action, 'args': self._real.get(ticket, action['args'])}


def has_ticket(arguments: Any) -> bool:
    return isinstance(arguments, dict) and isinstance(ticket := arguments.get(NOTE), str) and ticket.startswith(_PREFIX)
