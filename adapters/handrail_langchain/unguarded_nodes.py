"""Finds the agents and tools in a graph that a policy on its entry would never reach."""

from collections.abc import Iterator
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from handrail import Policy, PolicyError
from handrail.adapter import Run
from handrail_langchain.graph import GuardedGraph
from handrail_langchain.invocation import CURRENT, Invocation, Wiring


def is_plain_agent(graph: object) -> bool:
    return isinstance(graph, Pregel) and 'model' in graph.nodes and _is_of_agent((graph.config or {}).get('metadata'))


def refuse_unguarded_nodes(graph: object, policy: Policy) -> None:
    """Raise `PolicyError` for a node, at any depth, that answers or runs a tool out of the guards' sight."""
    run = policy.start(sync=True)
    for path, node in _parts_of(graph, ()):
        escapes = ['its answers'] if is_plain_agent(node) and _guards_answers(policy) else []
        tools = node.tools_by_name if isinstance(node, ToolNode) else ()
        if escapes := escapes + [repr(name) for name in tools if _guards_tool(policy, run, name)]:
            raise _refusal('/'.join(path), ', '.join(escapes))


class UnguardedRuns(BaseCallbackHandler):
    """Refuses the same as they start, for the agents and tools that a node builds or looks up as it runs."""

    raise_error = run_inline = True
    ignore_llm = ignore_chat_model = ignore_retriever = True

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring

    def on_chain_start(self, serialized: Any, inputs: Any, *, metadata: Any = None, **details: Any) -> None:
        if details.get('name') == 'model' and _is_of_agent(metadata) and _guards_answers(self._wiring.policy):
            self._refuse(metadata, 'its answers')

    def on_tool_start(self, serialized: Any, input_str: str, *, metadata: Any = None, **details: Any) -> None:
        invocation, name = self._unless_in_agent(), serialized['name']
        # With no id, the call is a node's own and no model's.
        if invocation and details.get('tool_call_id') and _guards_tool(invocation.policy, invocation.run, name):
            self._refuse(metadata, repr(name))

    def _refuse(self, metadata: Any, escapes: str) -> None:
        if (invocation := self._unless_in_agent()) is not None:
            node = (metadata or {}).get('langgraph_checkpoint_ns', '').partition(':')[0]
            raise invocation.run.fail(_refusal(node, escapes))

    def _unless_in_agent(self) -> Invocation | None:
        """The call of the protected graph, or `None` inside a guarded agent, which has a policy of its own."""
        invocation = CURRENT.get()
        while invocation is not None and invocation.wiring is not self._wiring:
            invocation = None if invocation.wiring.is_agent else invocation.outer
        return invocation


def _is_of_agent(metadata: Any) -> bool:
    return bool(metadata) and metadata.get('ls_integration') == 'langchain_create_agent'


def _guards_answers(policy: Policy) -> bool:
    return policy.enforces('output') or policy.masks


def _guards_tool(policy: Policy, run: Run, name: str) -> bool:
    rules = run.tool(name)
    return policy.masks or rules.is_hidden or rules.enforces('tool_call') or rules.enforces('tool_result')


def _refusal(node: str, escapes: str) -> PolicyError:
    return PolicyError(
        f"protect guards only a graph's entry, so in the node {node!r} the policy would not reach {escapes}. "
        'Put an agent from handrail_langchain.create_agent(..., policy=policy) there.'
    )


def _parts_of(runnable: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    """A runnable and all that it is made of, each with the names of the nodes that lead to it."""
    if isinstance(runnable, GuardedGraph) and runnable.wiring.is_agent:
        return
    yield path, runnable
    inner: list[tuple[tuple[str, ...], object]] = []
    if isinstance(runnable, Pregel):
        for name, node in runnable.nodes.items():
            # `subgraphs` has a graph that the node's function refers to.
            inner += [((*path, name), each) for each in {id(e): e for e in (node.bound, *node.subgraphs)}.values()]
    elif isinstance(runnable, RunnableBindingBase):
        inner = [(path, runnable.bound)]
    elif isinstance(runnable, RunnableSequence):
        inner = [(path, each) for each in runnable.steps]
    elif isinstance(runnable, RunnableWithFallbacks):
        inner = [(path, each) for each in runnable.runnables]
    for place, each in inner:
        yield from _parts_of(each, place)
