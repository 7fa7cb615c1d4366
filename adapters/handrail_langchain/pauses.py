"""What the nodes of one invocation know of interrupts: the questions that it resumes, and what people decided."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, final

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.runtime import get_runtime

from handrail.adapter import Proceed, Refuse
from handrail_langchain import sdk_internals
from handrail_langchain.edited_calls import EditedCalls
from handrail_langchain.messages import NOTE


@final
@dataclass(repr=False)
class Pauses:
    edited_calls: EditedCalls
    questions: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By task id, the interrupts that this invocation resumes."""
    answered_tasks: set[str] = field(default_factory=set)
    """The tasks that had an answer before this invocation."""
    reviewed: set[str] = field(default_factory=set)
    """The calls of this step that a person has approved for `HumanInTheLoopMiddleware`."""
    verdicts: dict[str, tuple[Any, Proceed | Refuse]] = field(default_factory=dict)
    """By call id, the arguments and the verdict of each call that was refused before that middleware asked."""
    edits: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    """By call id, a `HumanInTheLoopMiddleware` and the edit of which it would have told the model."""

    @property
    def question(self) -> dict[str, Any] | None:
        """The question that the running task is resumed from."""
        return self.questions.get(task_id()) if self.questions else None

    def end_step(self) -> None:
        self.verdicts.clear()
        self.reviewed.clear()

    def real_edit(self, action: Any) -> Any:
        """A person's edit of the running task's call, with the arguments as they wrote them."""
        return self.edited_calls.taken_back(action, task_id(), self.question)

    def note(self, dump: dict[str, Any], call_ids: Sequence[str]) -> dict[str, Any]:
        """The note on the running task's question about these calls. `dump` is the run's."""
        asked = {call_id: question for call_id, question in dump.get('asked', {}).items() if call_id in call_ids}
        ticket = self.edited_calls.latest.get(task_id())
        return dump | {'asked': asked, 'task': task_id()} | ({'edit': ticket} if ticket else {})

    async def load(self, execution: Any, *, sync: bool) -> dict[str, Any]:
        """Find this step's questions in its checkpoint. Returns what their notes saved of the run, as one."""
        if (saver := sdk_internals.checkpointer_in(get_config())) is None:
            return {}
        namespace = sdk_internals.namespace_of_graph(execution.checkpoint_ns)
        place = {'thread_id': execution.thread_id, 'checkpoint_ns': namespace, 'checkpoint_id': execution.checkpoint_id}
        config = RunnableConfig(configurable=place)
        saved = saver.get_tuple(config) if sync else await saver.aget_tuple(config)
        merged: dict[str, Any] = {}
        for task, channel, value in (saved and saved.pending_writes) or ():
            if channel == sdk_internals.RESUME:
                self.answered_tasks.add(task)
            for pause in value if channel == sdk_internals.INTERRUPT else ():
                # An inner agent's interrupt is saved here too, and names another task.
                if isinstance(pause.value, dict) and (note := pause.value.get(NOTE, {})).get('task') == task:
                    self.questions[task] = pause.value
                    merged = _merged(merged, note)
        return merged


def task_id() -> str:
    execution = get_runtime().execution_info
    assert execution is not None
    return execution.task_id


def _merged(one: Any, other: Any) -> Any:
    """The calls of one step pause at different moments. Keep all that any of them knew, and the highest counts."""
    if isinstance(one, dict):
        return one | {key: _merged(one[key], value) if key in one else value for key, value in other.items()}
    if isinstance(one, list):
        return [*one, *(item for item in other if item not in one)]
    return max(one, other) if type(one) is int else other
