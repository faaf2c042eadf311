# Every public name. `__init__.py` reads this list, and imports each name when it is first used.
from .cancellation import (
    Cancellation as Cancellation,
    check_cancelled as check_cancelled,
    on_cancel as on_cancel,
)
from .components import Component as Component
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
    listed as listed,
)
from .guidance import Guidance as Guidance, Resource as Resource, Workflow as Workflow
from .hooks import Components as Components, hookimpl as hookimpl, requires as requires
from .installers import Action as Action, Attempt as Attempt, System as System
from .jobs.embedding import EmbeddingRun as EmbeddingRun, Embeddings as Embeddings
from .jobs.run import Run as Run
from .kit.api_keys import redact as redact, secrets_in as secrets_in
from .kit.batch_api import (
    BatchApi as BatchApi,
    BatchRoutes as BatchRoutes,
    BatchState as BatchState,
)
from .kit.batch_queue import BatchQueue as BatchQueue
from .kit.case_folding import fold as fold
from .kit.code.definitions import (
    Definition as Definition,
    Parsed as Parsed,
    definitions as definitions,
    parse_code as parse_code,
    parsed_ahead as parsed_ahead,
    piece_at as piece_at,
    pieces as pieces,
)
from .kit.code.grammars import MOST_PARSED_BYTES as MOST_PARSED_BYTES, grammar_of as grammar_of
from .kit.code.repository_map import RepositoryMap as RepositoryMap
from .kit.contracts.checks import Finding as Finding
from .kit.contracts.chunkers import (
    merged as merged,
    on_all_cores as on_all_cores,
    run_chunker as run_chunker,
)
from .kit.contracts.filters import (
    CountableHits as CountableHits,
    Hits as Hits,
    Matches as Matches,
    Ranking as Ranking,
    Symbols as Symbols,
    as_hits as as_hits,
    run_filter as run_filter,
)
from .kit.contracts.labellers import Guesses as Guesses, Labelling as Labelling
from .kit.contracts.sandboxes import (
    Execution as Execution,
    HostCall as HostCall,
    Interpreter as Interpreter,
    Sandboxes as Sandboxes,
    Setup as Setup,
    Step as Step,
)
from .kit.contracts.strategies import Answer as Answer, Question as Question
from .kit.contracts.transforms import (
    Lines as Lines,
    derive_context as derive_context,
    numbered as numbered,
    run_transform as run_transform,
)
from .kit.coverage import Coverage as Coverage, character_coverage as character_coverage
from .kit.display import (
    as_text as as_text,
    clip as clip,
    counted as counted,
    place as place,
    show_setup as show_setup,
    skipped_examples as skipped_examples,
)
from .kit.document_lookup import (
    document_named as document_named,
    lines_between as lines_between,
    matching as matching,
)
from .kit.formats.column_types import (
    MISSING as MISSING,
    ColumnSample as ColumnSample,
    ColumnType as ColumnType,
    column_types as column_types,
    usual_mark as usual_mark,
)
from .kit.formats.content_types import (
    ROWS as ROWS,
    TABULAR as TABULAR,
    TYPED as TYPED,
    content_type as content_type,
    language as language,
)
from .kit.formats.dates import read_date as read_date
from .kit.formats.headings import markdown_blocks as markdown_blocks
from .kit.formats.json_escapes import escaped_offsets as escaped_offsets, unescape as unescape
from .kit.formats.json_text import (
    is_json as is_json,
    is_transcript as is_transcript,
    json_ranges as json_ranges,
    plain_text as plain_text,
    readable as readable,
    unescaped as unescaped,
)
from .kit.formats.log_formats import (
    LEVELS as LEVELS,
    LogFormat as LogFormat,
    added_formats as added_formats,
    level_of as level_of,
)
from .kit.formats.numbers import (
    first_number as first_number,
    read_number as read_number,
)
from .kit.formats.record_columns import (
    LAST_JUDGED as LAST_JUDGED,
    LAST_MAP as LAST_MAP,
    Key as Key,
    ValueSample as ValueSample,
    column_names as column_names,
    result_record as result_record,
    unused_name as unused_name,
    value_types as value_types,
)
from .kit.formats.table_catalog import (
    TableSource as TableSource,
    are_records as are_records,
    choose_table as choose_table,
    parse_record as parse_record,
    tables_in as tables_in,
)
from .kit.formats.table_filtering import TableFilter as TableFilter
from .kit.formats.table_options import (
    DateOrder as DateOrder,
    DecimalMark as DecimalMark,
    SummaryRows as SummaryRows,
    TableReading as TableReading,
)
from .kit.formats.table_outline import outline_tables as outline_tables
from .kit.formats.tables import (
    Table as Table,
    table_notes as table_notes,
    table_of as table_of,
)
from .kit.formats.type_shares import main_type as main_type
from .kit.http import Endpoint as Endpoint, Response as Response
from .kit.index_folders import (
    cache_key as cache_key,
    index_folder as index_folder,
    scratch_folder as scratch_folder,
)
from .kit.layout.blocks import (
    Block as Block,
    finish_sentence as finish_sentence,
    lay_out as lay_out,
    runs_on as runs_on,
)
from .kit.layout.fragments import Fragment as Fragment
from .kit.line_offsets import line_ends as line_ends
from .kit.live_jobs import staying_alive as staying_alive
from .kit.logs.choose_logs import choose_logs as choose_logs
from .kit.logs.clocks import (
    in_utc as in_utc,
    in_years as in_years,
    on_one_clock as on_one_clock,
    require_certain as require_certain,
)
from .kit.logs.colours import without_colours as without_colours
from .kit.logs.events import events as events, logs_in as logs_in
from .kit.logs.fields import event_fields as event_fields, field_columns as field_columns
from .kit.logs.model import Events as Events
from .kit.logs.options import (
    TimeField as TimeField,
    TimeOptions as TimeOptions,
    Year as Year,
    Zone as Zone,
)
from .kit.logs.ordering import in_time_order as in_time_order
from .kit.logs.records import records as records
from .kit.logs.segment_cache import kept_for_segment as kept_for_segment
from .kit.logs.stamps import NO_ZONE as NO_ZONE
from .kit.logs.time_span import time_span as time_span
from .kit.matches import Match as Match, page_of as page_of
from .kit.model_limits import listed_window as listed_window, thinking_budget as thinking_budget
from .kit.ollama_api import OllamaProvider as OllamaProvider, find_ollama_tag as find_ollama_tag
from .kit.onnx_runtime import disable_onnx_telemetry as disable_onnx_telemetry
from .kit.outline import outline as outline
from .kit.passages import passages as passages, place_of as place_of, split_line as split_line
from .kit.prompt_room import require_room as require_room
from .kit.query_fusion import fuse as fuse, run_queries as run_queries
from .kit.quotations import (
    find_quote as find_quote,
    locate_quote as locate_quote,
    unfence as unfence,
)
from .kit.replayed_turns import ReplayedTurns as ReplayedTurns
from .kit.rlm import RLM as RLM, Context as Context, Trace as Trace
from .kit.schema_check import check_schema as check_schema
from .kit.sections import (
    header_of as header_of,
    prepare_sections as prepare_sections,
    section_name as section_name,
    section_of as section_of,
    sections as sections,
)
from .kit.segments import (
    SEGMENT_BYTES as SEGMENT_BYTES,
    segment_key as segment_key,
    segments as segments,
)
from .kit.size_limited_groups import (
    filled_groups as filled_groups,
    grouped as grouped,
    split as split,
)
from .kit.store_usage import (
    StoredItem as StoredItem,
    project_stores as project_stores,
    prune_store as prune_store,
    verify_store as verify_store,
)
from .kit.strict_schemas import (
    strict_schema as strict_schema,
    system_with_schema as system_with_schema,
)
from .kit.sub_query_replies import batch_reply as batch_reply
from .kit.tree_reduction import combine as combine, gather as gather
from .kit.user_patterns import Seconds as Seconds, UserPattern as UserPattern
from .kit.vendor_batches import VendorBatches as VendorBatches
from .kit.worker_pool import (
    most_workers as most_workers,
    process_for as process_for,
    run_in_process as run_in_process,
)
from .loading.loader import (
    Extracted as Extracted,
    File as File,
    Loaded as Loaded,
    Member as Member,
    Skipped as Skipped,
    loads as loads,
)
from .loading.sources import Sources as Sources
from .models.cache import ReplyCache as ReplyCache
from .models.deferred import RepliesPending as RepliesPending, ReplyQueue as ReplyQueue
from .models.fanout import Reading as Reading
from .models.ledger import dollars as dollars
from .models.prompts import Prompt as Prompt, fence as fence, render as render
from .models.provider import (
    Message as Message,
    Model as Model,
    PromptCacheRules as PromptCacheRules,
    Provider as Provider,
    Reply as Reply,
    Request as Request,
    Tier as Tier,
    Usage as Usage,
)
from .models.provider_choice import make_provider as make_provider
from .models.replies import (
    Completion as Completion,
    fit_to_schema as fit_to_schema,
    validate_reply as validate_reply,
    violation as violation,
)
from .models.server_pool import SharedModel as SharedModel, Standing as Standing
from .operations.call import Call as Call, active_call as active_call
from .operations.declaration import (
    CommandLine as CommandLine,
    Name as Name,
    NameOrPath as NameOrPath,
    Operation as Operation,
    Options as Options,
    PathOrName as PathOrName,
    Paths as Paths,
    TextReply as TextReply,
    operation as operation,
)
from .operations.paging import to_json as to_json, truncate_for_json as truncate_for_json
from .project import repository_of as repository_of
from .runtime import Runtime as Runtime, Service as Service
from .settings import Settings as Settings
from .store import Store as Store
from .store.calls import CallRecord as CallRecord
from .store.chunks import Chunk as Chunk
from .store.contexts import StoredContext as StoredContext
from .store.draft import Packed as Packed
from .store.jobs import JobRecord as JobRecord
from .text.corpus import (
    LINE_BITS as LINE_BITS,
    Corpus as Corpus,
    Document as Document,
    Entry as Entry,
    Span as Span,
)
from .text.globs import glob_matcher as glob_matcher
from .text.languages import is_source_tree as is_source_tree
from .text.tokens import (
    count_tokens as count_tokens,
    fit as fit,
    pack as pack,
    sample_tokens as sample_tokens,
)
from .validation import (
    Arguments as Arguments,
    Count as Count,
    InToolList as InToolList,
    Offset as Offset,
    Result as Result,
    about as about,
)
from .workspace import Workspace as Workspace

__version__: str
__all__: list[str]
