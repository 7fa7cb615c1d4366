"""LangChain's agent on a SQLite checkpointer, used as its documentation says."""

import base64
import json
import sqlite3
import uuid
from contextlib import aclosing, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, reduce, wraps
from inspect import iscoroutinefunction, signature
from itertools import groupby
from operator import add
from typing import Any

import langchain.agents
import ormsgpack
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_from_dict, messages_to_dict
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_core.tracers import BaseTracer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from pydantic import BaseModel, ValidationError, create_model

from handrail import ModelText, ToolCallInfo, UserText
from handrail_langchain import ask_with, create_agent
from tests.conformance.drivers import Approval, Driver, File, Image, NeedsApproval, Outcome, ToolError
from tests.provider.langchain_models import chat_model
from tests.provider.replies import OUTPUT_TOOL_PREFIX

STREAM_MODES = ['values', 'updates', 'messages', 'custom', 'checkpoints', 'tasks', 'debug', 'tools']
EVENTS = [f'on_{kind}_{moment}' for kind in ('chain', 'chat_model') for moment in ('start', 'stream', 'end')]
EVENTS += ['on_tool_end']
TABLES = {'checkpoints': 'checkpoint_ns, checkpoint_id', 'writes': 'checkpoint_ns, checkpoint_id, channel, idx'}


class Saver(SqliteSaver):
    """LangGraph's SQLite checkpointer in memory, for async runs too. Its tables go to JSON and back."""

    def __init__(self, tables=None):
        super().__init__(sqlite3.connect(':memory:', check_same_thread=False))
        self.setup()
        for table, rows in (tables or {}).items():
            for row in rows:
                self.conn.execute(f'INSERT INTO {table} VALUES ({", ".join("?" * len(row))})', list(map(_packed, row)))

    def tables(self):
        select = self.conn.execute
        return {
            table: [list(map(_unpacked, row)) for row in select(f'SELECT * FROM {table} ORDER BY {order}, rowid')]
            for table, order in TABLES.items()
        }

    def get_next_version(self, current, channel):
        return (current or 0) + 1  # The original adds a random number, so two runs could not be compared.

    async def aget_tuple(self, config):
        return self.get_tuple(config)

    async def aput(self, *arguments):
        return self.put(*arguments)

    async def aput_writes(self, *arguments, **options):
        return self.put_writes(*arguments, **options)


def _unpacked(value):
    if not isinstance(value, bytes):
        return value
    if not value or value.startswith(b'{"'):
        return {'json': value.decode()}
    options = {'option': ormsgpack.OPT_NON_STR_KEYS, 'ext_hook': lambda code, data: {'ext': code, **_unpacked(data)}}
    return {'msgpack': ormsgpack.unpackb(value, **options)}


def _packed(value):
    if isinstance(value, list):
        return list(map(_packed, value))
    if not isinstance(value, dict):
        return value
    if value.keys() == {'json'}:
        return value['json'].encode()
    if 'msgpack' in value:
        data = ormsgpack.packb(_packed(value['msgpack']))
        return ormsgpack.Ext(value['ext'], data) if 'ext' in value else data
    return {key: _packed(each) for key, each in value.items()}


class Tracer(BaseTracer):
    """Gets each run as LangSmith's tracer does."""

    run_inline = True

    def __init__(self, outcome):
        super().__init__()
        self._outcome = outcome

    def _persist_run(self, run):
        pass

    def _on_run_create(self, run):
        if self._outcome.watched:
            self._outcome.see('sdk spans', run.inputs, run.extra, source=f'{run.run_type} start')

    def _on_run_update(self, run):
        self._outcome.see('sdk spans', run.outputs, run.error, run.events, source=f'{run.run_type} end')
        if run.run_type == 'llm':
            replies = [each['message'] for each in (run.outputs or {}).get('generations', [[]])[0]]
            self._outcome.input_tokens += sum(_usage_of(reply).get('input_tokens', 0) for reply in replies)
            self._outcome.note('hooks', 'model', run.inputs, replies)
        elif run.run_type == 'tool':
            self._outcome.note(f'hooks of {run.extra.get("tool_call_id")}', run.name, run.inputs, repr(run.outputs))
        self._outcome.note('sdk spans', run.run_type, run.name, run.outputs if run.run_type == 'chain' else None)


def _usage_of(reply):
    return (reply['kwargs'].get('usage_metadata') if isinstance(reply, dict) else reply.usage_metadata) or {}


class ReadAsJson(BaseModel):
    @classmethod
    def model_validate(cls, arguments):
        return cls.model_validate_json(json.dumps(arguments))


def schema_with_aliases(function):
    """The schema that LangChain infers has no aliases, so a tool that has any needs one of its own."""
    fields = {
        name: (each.annotation, ... if each.default is each.empty else each.default)
        for name, each in signature(function).parameters.items()
    }
    if any(getattr(each, 'alias', None) for kind, _ in fields.values() for each in getattr(kind, '__metadata__', ())):
        return create_model(function.__name__, __base__=ReadAsJson, **fields)


def as_langchain_tool(tool, crashes):
    if isinstance(tool, BaseTool):
        return tool
    function = tool.function if isinstance(tool, NeedsApproval) else tool

    @contextmanager
    def errors():
        try:
            yield
        except ToolError as error:
            raise ToolException(str(error)) from error
        except BaseException:
            crashes.append(function)
            raise

    @wraps(function)
    def call(*args, **kwargs):
        with errors():
            return function(*args, **kwargs)

    @wraps(function)
    async def call_async(*args, **kwargs):
        with errors():
            return await function(*args, **kwargs)

    given = {'coroutine': call_async} if iscoroutinefunction(function) else {'func': call}
    given |= {'description': function.__doc__ or 'A tool.', 'args_schema': schema_with_aliases(function)}
    return StructuredTool.from_function(**given, handle_tool_error=True)


def as_block(part):
    if isinstance(part, File):
        content = base64.b64encode(part.data).decode()
        return {'type': 'file', 'base64': content, 'mime_type': part.media_type, 'extras': {'filename': 'a.csv'}}
    if isinstance(part, Image):
        return {'type': 'image', 'base64': base64.b64encode(part.data).decode(), 'mime_type': 'image/png'}
    return {'type': 'text', 'text': part}


def as_message(item):
    if isinstance(item, UserText | ModelText):
        return (HumanMessage if isinstance(item, UserText) else AIMessage)(item.text)
    if isinstance(item, ToolCallInfo):
        return AIMessage('', tool_calls=[{'name': item.name, 'args': item.args, 'id': item.tool_call_id}])
    return ToolMessage(item.result, tool_call_id=item.tool_call_id, name=item.name)


def as_decision(answer, tool):
    if isinstance(answer, dict):
        return {'type': 'edit', 'edited_action': {'name': tool, 'args': answer}}
    return {'type': 'approve' if answer else 'reject'}


def pending(state):
    """Each interrupt with its approvals. LangChain's own middleware names no call ids, and keeps the calls' order."""
    for pause in state.interrupts:
        reply = next(each for each in reversed(state.values['messages']) if isinstance(each, AIMessage))
        calls, approvals = iter(reply.tool_calls), []
        for action in pause.value['action_requests']:
            call_id = action.get('tool_call_id') or next(each['id'] for each in calls if each['name'] == action['name'])
            approvals.append(Approval(call_id, action['name'], action['args'], action['description'] or None))
        yield pause, approvals


@dataclass
class Memory:
    thread: str
    tables: dict | None = None
    messages: Any = ()
    has_crashed: bool = False

    def answers_to_open_calls(self):
        """After a tool's own exception, LangChain leaves it to the application to answer the calls."""
        answered = {each.tool_call_id for each in self.messages if each.type == 'tool'}
        calls = [call for each in self.messages if each.type == 'ai' and self.has_crashed for call in each.tool_calls]
        return [ToolMessage('Failed.', tool_call_id=each['id']) for each in calls if each['id'] not in answered]


@dataclass
class Built:
    graph: Any
    output_type: type
    crashes: list

    def output_of(self, state):
        if self.output_type is not str:
            return state.get('structured_response')
        return str(state['messages'][-1].text) or refusal_in(state['messages'][-1])


def refusal_in(reply):
    """Each provider's refusal has a place of its own."""
    holders = [reply.additional_kwargs, *(each for each in reply.content if isinstance(each, dict))]
    explanation = (reply.response_metadata.get('stop_details') or {}).get('explanation') or ''
    return ''.join(each.get('refusal') or '' for each in holders) or explanation


def apart_from_its_error(item, outcome):
    """The end of a task holds the very exception that the run then raises, which is searched as such."""
    if not isinstance(item, dict):
        return item
    if isinstance(item.get('error'), Exception):
        outcome.see('error', item['error'])
        return {**item, 'error': repr(item['error'])}
    return {**item, 'payload': apart_from_its_error(item['payload'], outcome)} if 'payload' in item else item


class LangChainDriver(Driver):
    name = 'langchain'
    stream_modes = ('astream', 'astream_events')
    answers_blocked_prompts = False
    takes_bare_outputs = False
    apis_with_logprobs = ('chat',)
    refuses_blank_arguments = (('responses', 'run'),)
    resends_repeated_ids = True

    @property
    def sources(self):
        kinds = ['chain', 'llm']
        streamed = {
            'run': [],
            'astream': [f'mode {mode}' for mode in STREAM_MODES if mode != 'custom'],  # Only applications write that.
            'astream_events': EVENTS,
        }
        traced = [f'{kind} {moment}' for kind in kinds for moment in ('start', 'end')]
        return ['state', *(f'table {name}' for name in TABLES), *traced, 'tool end', *streamed[self.mode]]

    @cached_property
    def model(self):
        return chat_model(self.provider, self.api)

    def agent(self, policy, *, tools=(), output_type=str):
        asked = [tool.function.__name__ for tool in tools if isinstance(tool, NeedsApproval)]
        review = {'allowed_decisions': ['approve', 'edit', 'reject'], 'description': ''}
        options = {'middleware': [HumanInTheLoopMiddleware(dict.fromkeys(asked, review))] if asked else []}
        if output_type is not str and self.api == 'responses':
            options['response_format'] = ProviderStrategy(output_type)
        elif output_type is not str:
            options['response_format'] = ToolStrategy(output_type)
            options['response_format'].schema_specs[0].name = OUTPUT_TOOL_PREFIX
        crashes = []
        tools = [as_langchain_tool(tool, crashes) for tool in tools]
        if policy is None:
            return Built(langchain.agents.create_agent(self.model, tools, **options), output_type, crashes)
        graph = create_agent(self.model, tools, policy=policy, trace_content=self.tracing == 'content', **options)
        return Built(graph, output_type, crashes)

    def as_tool(self, agent, name):
        async def ask(input: str):
            return agent.output_of(await agent.graph.ainvoke({'messages': [HumanMessage(input)]}))

        return StructuredTool.from_function(coroutine=ask, name=name, description='Ask another agent.')

    def ask(self):
        return ask_with(chat_model(self.provider, self.api, profile={'structured_output': True}))

    def load_history(self, stored):
        return Outcome(memory=Memory('stored', messages=messages_from_dict(stored)))

    async def perform(self, built, turn, outcome):
        memory = turn.after.memory if turn.after else Memory(turn.conversation_id or str(uuid.uuid4()))
        if turn.state is not None:
            memory = Memory(**json.loads(turn.state))
        if turn.conversation_id not in (None, memory.thread):
            memory = Memory(turn.conversation_id, messages=memory.messages)
        outcome.memory, outcome.input_tokens = memory, 0
        config = {'callbacks': [Tracer(outcome)], 'configurable': {}}
        if self.stored or turn.conversation_id:
            config['configurable']['thread_id'] = memory.thread
        messages = [*(() if self.stored and memory.tables else memory.messages), *memory.answers_to_open_calls()]
        messages += map(as_message, turn.history)
        built.crashes.clear()
        if turn.prompt is not None:
            messages.append(
                HumanMessage(turn.prompt if isinstance(turn.prompt, str) else list(map(as_block, turn.prompt)))
            )
        if not self.stored:
            result = await self._run(built.graph, {'messages': messages}, config, turn, outcome)
            outcome.memory = Memory(memory.thread, messages=result['messages'])
            outcome.note('history', messages_to_dict(result['messages']))
            outcome.output = built.output_of(result)
            return

        saver = Saver(memory.tables)
        with closing(saver.conn):
            graph, given = built.graph.copy({'checkpointer': saver}), {'messages': messages}
            thread = {'configurable': config['configurable']}
            if turn.state is not None:
                given = Command(resume=dict(self._decisions(graph.get_state(thread), turn.answers)))
            try:
                result = await self._run(graph, given, config, turn, outcome)
            finally:
                state, tables = graph.get_state(thread), saver.tables()
                outcome.memory = Memory(memory.thread, tables, state.values.get('messages', ()), bool(built.crashes))
                outcome.note('history', messages_to_dict(outcome.memory.messages))
                if self.watched:  # Every checkpoint that this turn has added, and every pending write.
                    outcome.see('history', state.values, source='state')
                    for name, rows in tables.items():
                        earlier = (memory.tables or {}).get(name, ())
                        outcome.see('history', [row for row in rows if row not in earlier], source=f'table {name}')
        if state.interrupts:
            outcome.approvals = [approval for _, approvals in pending(state) for approval in approvals]
            outcome.state = json.dumps({'thread': memory.thread, 'tables': tables}, default=repr)
        elif not turn.leave_early:
            outcome.output = built.output_of(result)

    def _decisions(self, state, answers):
        for pause, approvals in pending(state):
            if all(each.call_id in answers for each in approvals):
                yield pause.id, {'decisions': [as_decision(answers[each.call_id], each.tool) for each in approvals]}

    async def _run(self, graph, given, config, turn, outcome):
        """LangChain ends a run at arguments that are no JSON object, so an application has to start the next."""
        try:
            result = await self._run_once(graph, given, config, turn, outcome)
        except ValidationError as error:
            if error.title != 'AIMessage':  # `ChatOpenAI` raises this for a JSON array, and gives no reply.
                raise
            return await self._run(graph, None if self.stored else given, config, turn, outcome)
        if result and '__interrupt__' not in result and getattr(result['messages'][-1], 'invalid_tool_calls', None):
            return await self._run(
                graph, {'messages': [] if self.stored else result['messages']}, config, turn, outcome
            )
        return result

    async def _run_once(self, graph, given, config, turn, outcome):
        result, chunks = None, []
        if self.mode == 'run':
            result = await graph.ainvoke(given, config, context=turn.deps)
        else:
            read = self._stream if self.mode == 'astream' else self._events
            async with aclosing(read(graph, given, config, turn, outcome)) as items:
                async for item in items:
                    if isinstance(item, dict):
                        result = item
                    elif isinstance(item, AIMessage):
                        chunks.append(item)
                        outcome.shown += [str(item.text)] if item.text else []
                        if turn.leave_early and item.text:
                            break
            for _, reply in groupby(chunks if self.watched else (), lambda chunk: (type(chunk), chunk.id)):
                outcome.see('events', reduce(add, reply))  # As a reader puts it together.
        outcome.see('result', result)
        outcome.note('result', {key: value for key, value in (result or {}).items() if key != '__interrupt__'})
        return result

    async def _stream(self, graph, given, config, turn, outcome):
        modes = STREAM_MODES if self.watched else ['values', 'messages']
        async with aclosing(
            graph.astream(given, config, context=turn.deps, stream_mode=modes, subgraphs=True)
        ) as items:
            async for namespace, mode, data in items:
                outcome.see('events', apart_from_its_error(data, outcome), source=f'mode {mode}')
                if not namespace and mode in ('values', 'messages'):
                    yield data if mode == 'values' else data[0]

    async def _events(self, graph, given, config, turn, outcome):
        async with aclosing(graph.astream_events(given, config, context=turn.deps)) as events:
            async for event in events:
                outcome.see('events', event, source=event['event'])
                if event['event'] == 'on_chat_model_stream' and '|' not in event['metadata']['langgraph_checkpoint_ns']:
                    yield event['data']['chunk']
                elif event['event'] == 'on_chain_end' and not event['parent_ids']:
                    yield event['data']['output']


DRIVER = LangChainDriver
