# Every public name. `__init__.py` reads this list, and imports each name when it is first used.
from .cancellation import check_cancelled as check_cancelled
from .errors import (
    AccessError as AccessError,
    BadReplyError as BadReplyError,
    BudgetError as BudgetError,
    ConsentError as ConsentError,
    InputError as InputError,
    LimitError as LimitError,
    LostError as LostError,
    ModelError as ModelError,
    ModelTimeoutError as ModelTimeoutError,
    NoModelError as NoModelError,
    NotFoundError as NotFoundError,
    PluginError as PluginError,
    ProviderError as ProviderError,
    RateLimitError as RateLimitError,
    RefusalError as RefusalError,
    RLMError as RLMError,
    SandboxError as SandboxError,
    SetupError as SetupError,
    StoppedError as StoppedError,
    StoreError as StoreError,
    TimeLimitError as TimeLimitError,
    TooLongError as TooLongError,
    UnavailableError as UnavailableError,
    UnreadableError as UnreadableError,
    choices as choices,
    counted as counted,
)
from .hooks import hookimpl as hookimpl
from .installers import Action as Action, Attempt as Attempt, System as System
from .jobs.run import Run as Run
from .kit.api_keys import redact as redact, secrets_in as secrets_in
from .kit.case_folding import fold as fold
from .kit.formats.content_types import content_type as content_type, language as language
from .kit.formats.outline import outline as outline
from .kit.formats.records import records as records
from .kit.formats.tables import Table as Table, table_notes as table_notes, table_of as table_of
from .kit.formats.timestamps import time_reader as time_reader, time_span as time_span
from .kit.grouping import grouped as grouped
from .kit.http import Endpoint as Endpoint, Response as Response
from .kit.labellers import Guesses as Guesses, Labelling as Labelling
from .kit.line_selection import line_ends as line_ends
from .kit.matches import page_of as page_of
from .kit.quotations import find_quote as find_quote, locate_quote as locate_quote
from .kit.rlm import RLM as RLM, Context as Context, Trace as Trace
from .kit.sandboxes import (
    Execution as Execution,
    HostCall as HostCall,
    Interpreter as Interpreter,
    Setup as Setup,
    Step as Step,
)
from .kit.strategies import Answer as Answer, Question as Question
from .kit.strict_schemas import (
    strict_schema as strict_schema,
    system_with_schema as system_with_schema,
)
from .kit.tree_reduction import combine as combine
from .kit.user_patterns import Seconds as Seconds, UserPattern as UserPattern
from .loading.loader import (
    Extracted as Extracted,
    File as File,
    Loaded as Loaded,
    Member as Member,
    Skipped as Skipped,
    loads as loads,
)
from .loading.sources import Sources as Sources
from .models.fanout import Reading as Reading, character_coverage as character_coverage
from .models.ledger import dollars as dollars
from .models.prompts import Prompt as Prompt, fence as fence, render as render, unfence as unfence
from .models.provider import (
    Message as Message,
    Model as Model,
    Provider as Provider,
    Reply as Reply,
    Request as Request,
    Usage as Usage,
)
from .models.provider_choice import make_provider as make_provider
from .models.replies import (
    Completion as Completion,
    check_schema as check_schema,
    violation as violation,
)
from .models.server_health import Standing as Standing
from .operations.call import Call as Call
from .operations.declaration import (
    Name as Name,
    Options as Options,
    Paths as Paths,
    operation as operation,
)
from .operations.doctor import Finding as Finding
from .operations.queries import batch_reply as batch_reply
from .operations.reading import place as place
from .operations.upkeep import show_setup as show_setup
from .project import repository_of as repository_of
from .runtime import Runtime as Runtime
from .store.calls import CallRecord as CallRecord
from .store.files import index_folder as index_folder
from .store.jobs import JobRecord as JobRecord
from .text.chunking import Chunk as Chunk, merged as merged
from .text.corpus import Corpus as Corpus, Document as Document, Span as Span
from .text.globs import (
    glob_matcher as glob_matcher,
    lines_between as lines_between,
    matching as matching,
)
from .text.lines import Lines as Lines, numbered as numbered
from .text.matching import Hits as Hits, Ranking as Ranking
from .text.tokens import (
    count_tokens as count_tokens,
    fit as fit,
    pack as pack,
    sample_tokens as sample_tokens,
    split as split,
)
from .validation import Arguments as Arguments, Count as Count, Offset as Offset, about as about
from .workspace import Workspace as Workspace

__version__: str
__all__: list[str]
