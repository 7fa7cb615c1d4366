"""The tools that a run has met, by all their names."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, final

from handrail.chain.plan import NameList, Plan
from handrail.chain.tool_rules import ToolRules
from handrail.errors import PolicyError
from handrail.tool_names import Tool, ToolNames, is_near_miss


@final
class ToolDirectory:
    """Finds the rules for a tool whatever the SDK calls it, and notices a policy name that misses its tool."""

    def __init__(self, plan: Plan, parent: 'ToolDirectory | None' = None) -> None:
        self._plan = plan
        self._parent = parent
        self._renamed: dict[str, Tool] = {}
        self._offered: set[str] = set()
        self._latest: Collection[str] | None = None
        self._matched: set[str] = parent._matched if parent is not None and parent._plan is plan else set()
        """The policy's names and patterns that have met a tool."""

    def rules(self, name: str) -> ToolRules:
        return self._plan.rules_for(self._tool(name))

    def guards_of(self, name: str) -> tuple[Callable[..., Any], ...]:
        return tuple(step.guard for step in self.rules(name).steps['tool_call'])

    def names_of(self, name: str) -> frozenset[str]:
        known = self._tool(name).former | {name}
        if name in self._offered:
            return known
        if self._parent is not None:
            return known | self._parent.names_of(name)
        # Another agent had this tool, in an earlier run. Nothing tells whether its name has a prefix.
        return known.union(entry for entry in self._plan.mentioned if self._offered and is_near_miss(entry, name))

    def note_renamed(self, former_names: Mapping[str, Collection[str]]) -> bool:
        """Take the former names of each tool of a step. Returns whether that changes the rules for any."""
        if not any(former_names.values()):
            return False
        claims = Counter(each for name, former in former_names.items() for each in {name, *former})
        has_changed = False
        for name, former in former_names.items():
            known = self._tool(name)
            unshared = frozenset(each for each in former if claims[each] == 1)
            if (tool := Tool(name, known.former.union(former), unshared)) != known:
                self._renamed[name] = tool
                has_changed |= self._plan.rules_for(tool) != self._plan.rules_for(known)
        return has_changed

    def offer(self, names: Collection[str], dormant: Iterable[str]) -> None:
        """Note the tools of one step. Raises `PolicyError` if the policy names one of them slightly wrong."""
        self._latest = names
        self._refuse_shared_trust(names)
        if self._offered.issuperset(names):
            return
        tools = [self._tool(name) for name in names]
        near_misses = [miss for listed in self._plan.name_lists for miss in self._match(listed, tools)]
        defined = set(dormant).difference(*(tool.former for tool in tools)) if near_misses else set()
        for listed, entry, name in near_misses:
            if sum(entry in tool.former for tool in tools) > 1:
                raise _shared(listed, entry)
            if _alone(entry).isdisjoint(defined):
                raise PolicyError(
                    f'The policy has {entry!r} in `{listed.option}`, and this agent offers no such tool, but does '
                    f'offer {name!r}. Write {name!r} if that is the one. If it is another, list {entry!r} in the '
                    "policy's `optional_tools`."
                )
        self._offered.update(names)

    def unmatched(self, other_tools: Collection[str] = ()) -> set[str]:
        """The policy's names and patterns that no step has had a tool for, and that none of `other_tools` has."""
        entries = set() if self._latest is None else {*self._plan.mentioned} - self._matched - self._plan.optional
        return {entry for entry in entries if not any(_alone(entry).restricts(Tool(name)) for name in other_tools)}

    def dump(self) -> dict[str, Any]:
        """What a resumed run needs before its tools are listed, or cannot learn from them."""
        mentioned = self._plan.mentioned
        renamed = {tool.name: sorted(tool.former) for tool in self._renamed.values() if mentioned & tool.former}
        latest = {each for name in self._latest or () for each in (name, *self._tool(name).former)}
        return {'renamed': renamed, 'matched': sorted(e for e in self._matched if _alone(e).isdisjoint(latest))}

    @property
    def offered(self) -> list[str]:
        return sorted(self._offered)

    def resume(self, state: Mapping[str, Any]) -> None:
        self._offered.update(state.get('offered', ()))
        self._matched.update(state.get('matched', ()))
        for name, former in state.get('renamed', {}).items():
            self._renamed[name] = (tool := self._tool(name))._replace(former=tool.former.union(former))

    def _refuse_shared_trust(self, names: Collection[str]) -> None:
        """Raise if the policy trusts a name by which two tools go, as in two namespaces."""
        for name in (name for name, count in Counter(names).items() if count > 1):
            for listed in self._plan.name_lists:
                if listed.grants and listed.is_enforced and name in {*listed.names}:
                    raise _shared(listed, name)

    def _tool(self, name: str) -> Tool:
        return self._renamed.get(name) or Tool(name)

    def _match(self, listed: NameList, tools: list[Tool]) -> list[tuple[NameList, str, str]]:
        """Note the entries that have met a tool. Returns each other one with any tool that it nearly names."""
        includes = ToolNames.permits if listed.grants else ToolNames.restricts
        near_misses = []
        for entry in sorted(listed.names):
            if any(includes(_alone(entry), tool) for tool in tools):
                self._matched.add(entry)
            elif listed.is_enforced and entry not in self._matched and entry not in self._plan.optional:
                near_misses += [
                    (listed, entry, tool.name)
                    for tool in tools
                    if any(is_near_miss(entry, name) for name in (tool.name, *tool.former))
                    and not (includes(listed.names, tool) or self._plan.rules_for(tool).is_hidden)
                ]
        return near_misses


def _shared(listed: NameList, entry: str) -> PolicyError:
    return PolicyError(
        f'The policy has {entry!r} in `{listed.option}`, and several tools of this agent go by that name. '
        'Write each that you trust in full, with its prefix or namespace.'
    )


@functools.lru_cache(maxsize=4096)
def _alone(entry: str) -> ToolNames:
    return ToolNames([entry])
