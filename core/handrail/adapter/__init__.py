"""What an adapter needs of the core: parts in, edits out. docs/reference/adapters.md has a complete example."""

from handrail.adapter.answer_formats import NO_TEXT, TEXT, Answer, AnswerFormat, unfenced
from handrail.adapter.arguments import Arguments, Parameters, decode
from handrail.adapter.citations import citation_text
from handrail.adapter.durable import Engine, Ticket, WorkerRun, WorkflowRun, prepare_for_workflows
from handrail.adapter.file_blocks import with_text_files
from handrail.adapter.parts import DROP, Edits, Kind, Moved, Outcome, Part, start_of_turn
from handrail.adapter.resent_history import ResentHistory
from handrail.adapter.restoring import Restorer
from handrail.adapter.run import Run
from handrail.adapter.snapshots import Snapshot
from handrail.adapter.streams import Delta, ResponseStream
from handrail.adapter.text_files import AttachedFile
from handrail.adapter.tool_conversations import Exchange, ToolConversation
from handrail.adapter.tools import Ask, Invalid, Keep, Proceed, Refuse
from handrail.chain.iterators import as_async, as_blocking, close_iterator
from handrail.chain.sync_and_async import IS_BLOCKING
from handrail.chain.sync_and_async import finish as run_sync
from handrail.chain.tool_rules import ToolRules
from handrail.chain.verdicts_in_streams import VERDICT_IN
from handrail.values import PartFormat, TextRuns, register_shape
from handrail.verdicts import BLOCKED_ANSWER, BLOCKED_MESSAGE, BLOCKED_PROMPT, EMPTIED

__all__ = [
    'BLOCKED_ANSWER',
    'BLOCKED_MESSAGE',
    'BLOCKED_PROMPT',
    'DROP',
    'EMPTIED',
    'IS_BLOCKING',
    'NO_TEXT',
    'TEXT',
    'VERDICT_IN',
    'Answer',
    'AnswerFormat',
    'Arguments',
    'Ask',
    'AttachedFile',
    'Delta',
    'Edits',
    'Engine',
    'Exchange',
    'Invalid',
    'Keep',
    'Kind',
    'Moved',
    'Outcome',
    'Parameters',
    'Part',
    'PartFormat',
    'Proceed',
    'Refuse',
    'ResentHistory',
    'ResponseStream',
    'Restorer',
    'Run',
    'Snapshot',
    'TextRuns',
    'Ticket',
    'ToolConversation',
    'ToolRules',
    'WorkerRun',
    'WorkflowRun',
    'as_async',
    'as_blocking',
    'citation_text',
    'close_iterator',
    'decode',
    'prepare_for_workflows',
    'register_shape',
    'run_sync',
    'start_of_turn',
    'unfenced',
    'with_text_files',
]
