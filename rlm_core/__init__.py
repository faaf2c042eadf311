"""Put a question to text far too large for a model's window.

`Workspace` is for users of the library. The rest is for plugins; see docs/plugins.md.
"""

from .errors import (
    AccessError,
    BadReplyError,
    BudgetError,
    ConsentError,
    InputError,
    LimitError,
    ModelError,
    ModelTimeoutError,
    NoModelError,
    NotFoundError,
    PluginError,
    ProviderError,
    RateLimitError,
    RefusalError,
    RLMError,
    SandboxError,
    StoppedError,
    StoreError,
    TimeLimitError,
    TooLongError,
    UnavailableError,
    UnreadableError,
)
from .formats.kinds import content_type, language
from .formats.records import records
from .formats.tables import Table, table_of
from .formats.times import time_reader, time_span
from .hooks import hookimpl
from .jobs.run import Run
from .jobs.strategy import Answer, Question
from .loading.loader import Extracted, File, Loaded, Member, Skipped, loads
from .loading.sources import Sources
from .models.choice import make_provider
from .models.http import Endpoint, Response, redact
from .models.prompts import Prompt
from .models.provider import Message, Model, Provider, Reply, Request, Usage
from .models.reading import Reading
from .models.replies import Completion
from .models.schemas import strict_schema, system_with_schema
from .operations.ask import answer_reply, show_answer
from .operations.call import Call
from .operations.declaration import Name, Paths, as_list, operation
from .operations.queries import batch_reply
from .project import repository_of
from .sandboxing import Execution, HostCall, Interpreter, Setup, Step
from .store.files import index_folder
from .text.chunking import Chunk, merged
from .text.corpus import Corpus, Document, Span
from .text.globs import glob_matcher
from .text.grouping import grouped
from .text.lines import Lines, numbered
from .text.matching import Hits, Ranking
from .text.quotes import find_quote
from .text.selection import line_ends
from .text.tokens import count_tokens, fit, pack, sample_tokens, split
from .text.words import fold
from .validation import Count, Offset, about
from .workspace import Workspace

__version__ = "0.1.0"

__all__ = [
    "AccessError",
    "Answer",
    "BadReplyError",
    "BudgetError",
    "Call",
    "Chunk",
    "Completion",
    "ConsentError",
    "Corpus",
    "Count",
    "Document",
    "Endpoint",
    "Execution",
    "Extracted",
    "File",
    "Hits",
    "HostCall",
    "InputError",
    "Interpreter",
    "LimitError",
    "Lines",
    "Loaded",
    "Member",
    "Message",
    "Model",
    "ModelError",
    "ModelTimeoutError",
    "Name",
    "NoModelError",
    "NotFoundError",
    "Offset",
    "Paths",
    "PluginError",
    "Prompt",
    "Provider",
    "ProviderError",
    "Question",
    "RLMError",
    "Ranking",
    "RateLimitError",
    "Reading",
    "RefusalError",
    "Reply",
    "Request",
    "Response",
    "Run",
    "SandboxError",
    "Setup",
    "Skipped",
    "Sources",
    "Span",
    "Step",
    "StoppedError",
    "StoreError",
    "Table",
    "TimeLimitError",
    "TooLongError",
    "UnavailableError",
    "UnreadableError",
    "Usage",
    "Workspace",
    "about",
    "answer_reply",
    "as_list",
    "batch_reply",
    "content_type",
    "count_tokens",
    "find_quote",
    "fit",
    "fold",
    "glob_matcher",
    "grouped",
    "hookimpl",
    "index_folder",
    "language",
    "line_ends",
    "loads",
    "make_provider",
    "merged",
    "numbered",
    "operation",
    "pack",
    "records",
    "redact",
    "repository_of",
    "sample_tokens",
    "show_answer",
    "split",
    "strict_schema",
    "system_with_schema",
    "table_of",
    "time_reader",
    "time_span",
]
