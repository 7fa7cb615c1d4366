"""Runs a graph on LangGraph's own SQLite checkpointers, sync or async, and keeps all that the run leaves behind."""

import asyncio
from functools import cached_property

import pytest
from langchain_core.tools import tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from handrail import Policy
from handrail_langchain import create_agent
from tests.conformance.support import TRACE_OF_MARKER
from tests.conformance.surfaces import text_of
from tests.provider.langchain_models import chat_model

THREAD = {'configurable': {'thread_id': 'thread-1'}}
MODES = ['values', 'updates', 'messages', 'custom', 'debug', 'tools']

every_way = pytest.mark.parametrize('rig', ['invoke', 'stream', 'ainvoke', 'astream'], indirect=True)
one_way = pytest.mark.parametrize('rig', ['invoke'], indirect=True)


def said(*messages):
    return {'messages': list(messages)}


def decided(*decisions):
    return Command(resume={'decisions': [{'type': each} if isinstance(each, str) else each for each in decisions]})


def returning(result, **options):
    """A tool named `lookup` that returns or raises `result`."""

    @tool(**options)
    def lookup(order: int):
        """Look up an order."""
        if isinstance(result, Exception):
            raise result
        return result

    return lookup


class Rig:
    def __init__(self, provider, database, way):
        self.provider, self.database, self.way = provider, database, way
        self.items = []
        self._tracer = RunCollectorCallbackHandler()

    @cached_property
    def model(self):
        return chat_model(self.provider)

    def agent(self, *guardrails, tools=(), **options):
        return create_agent(self.model, tools, policy=Policy(*guardrails), **options)

    def run(self, graph, given='Hi', script=None, **options):
        """One call of the graph, on a new connection. Returns the last state that the caller gets."""
        if script is not None:
            self.provider.play(script)
        given = said(('user', given)) if isinstance(given, str) else given
        config = {**THREAD, 'callbacks': [self._tracer]}
        if self.way.endswith('invoke'):
            self.items.append(self.call(graph, 'invoke', given, config, **options))
            return self.items[-1]
        self.call(graph, 'stream', given, config, stream_mode=MODES, subgraphs=True, **options)
        return [data for namespace, mode, data in self.items if mode == 'values' and not namespace][-1]

    def call(self, graph, method, *arguments, **options):
        """Call a method of the graph, or its async twin."""
        if not self.way.startswith('a'):
            with SqliteSaver.from_conn_string(str(self.database)) as saver:
                result = getattr(graph.copy({'checkpointer': saver}), method)(*arguments, **options)
                return self.items.extend(result) if method == 'stream' else result

        async def call():
            async with AsyncSqliteSaver.from_conn_string(str(self.database)) as saver:
                result = getattr(graph.copy({'checkpointer': saver}), f'a{method}')(*arguments, **options)
                if method != 'stream':
                    return await result
                async for item in result:
                    self.items.append(item)

        return asyncio.run(call())

    def stored(self, graph):
        return self.call(graph, 'get_state', THREAD).values.get('messages', [])

    @property
    def shown(self):
        """The model's text, as a reader of `stream_mode='messages'` got it."""
        messages = [data[0] for _, mode, data in self.items if mode == 'messages']
        return ''.join(each.text for each in messages if each.type in ('ai', 'AIMessageChunk'))

    @property
    def traced_outputs(self):
        runs = list(self._tracer.traced_runs)
        for run in runs:
            runs += run.child_runs
        return [run.outputs for run in runs]

    def leaks(self):
        """The places that hold the marker."""
        files = self.database.parent.glob(f'{self.database.name}*')
        places = {
            'requests': self.provider.sent.decode(),
            'database': text_of([file.read_bytes() for file in files]),
            'traces': text_of(self._tracer.traced_runs),
            'caller': text_of(self.items),
        }
        return {place for place, text in places.items() if TRACE_OF_MARKER.search(text)}
