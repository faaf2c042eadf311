"""Write docs/reference.md from the declarations: `python3 dev.py python docs/reference.py`."""

import ast
import inspect
import json
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from importlib.metadata import entry_points
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, cast

import rlm_core
from rlm_core import Arguments, RLMError, testing
from rlm_core.cli import serve
from rlm_core.components import Component
from rlm_core.hooks import KINDS, Hooks
from rlm_core.models.gateway import _TRIES
from rlm_core.operations.declaration import Operation
from rlm_core.registry import Registry
from rlm_core.settings import Settings
from rlm_core.workspace import CORE_OPERATIONS

PAGE = Path(__file__).resolve().with_suffix(".md")
ROOT = PAGE.parents[1]
COMMAND = "python3 dev.py python docs/reference.py"
PIPE = r"\|"
INTRODUCTION = f"""\
# Reference

This page has the [operations](#operations), [server flags](#the-server), [components](#components),
[settings](#settings), [limits](#limits), [errors](#errors), [hooks](#hooks),
[tools for tests](#testing) and [public names](#public-names), as the code declares them.
`{COMMAND}` writes it. Required parameters are in bold, and defaults are in JSON."""
# The constants that a user can run into, and what each counts.
LIMITS = {
    "rlm_core.server.tools:PAGE_CHARACTERS": "Characters in one page of a tool's reply",
    "rlm_core.server.http:_MOST_BODY": "Bytes in an HTTP request",
    "rlm_core.store.chunks:MOST_CHUNKS": "Chunks of one context",
    "rlm_core.store.versions:KEPT_PER_NAME": "Previous versions of one name",
    "rlm_core.store.versions:KEPT_BYTES": "Bytes of previous versions, besides each name's latest",
    "rlm_core.path_cache:_MOST_COPIES": "Cached copies of what was read by `path`",
    "rlm_core.path_cache:_UNUSED_SECONDS": "Seconds for which an unused copy is kept",
    "rlm_plugin_contexts.results:_MOST_METADATA": "Characters in a stored result's metadata",
    "rlm_plugin_documents.pdf_workers:_MOST_SECONDS": "Seconds to read one page of a PDF",
    "rlm_plugin_documents.pdf_workers:_MOST_MEMORY": "Bytes of memory to read one page of a PDF",
    "rlm_plugin_ocr.frames:_MOST_PIXELS": "Pixels in an image",
    "rlm_core.kit.user_patterns:_LONGEST": "Characters in a pattern",
    "rlm_core.kit.matches:_SHOWN_BYTES": "Length of a matching line that is shown whole",
    "rlm_core.kit.passages:PASSAGE_BYTES": "Bytes in a usual passage",
    "rlm_core.kit.passages:_LONGEST_WHOLE_FUNCTION": "Bytes in a function that is ranked whole",
    "rlm_core.kit.code.grammars:MOST_PARSED_BYTES": "Bytes of source code parsed in one piece",
    "rlm_core.kit.code.repository_map:_MOST_BYTES": "Bytes read for a repository's map",
    "rlm_core.kit.code.repository_map:_MOST_FILES": "Files read for a repository's map",
    "rlm_plugin_embeddings.search:MOST_IN_A_SEARCH": "New bytes that a search embeds",
    "rlm_plugin_embeddings.tools:_MOST_IN_AN_ASK": "New bytes that `ask` embeds",
    "rlm_plugin_transforms.sorting:MOST_BYTES": "Bytes that `sort` takes",
    "rlm_plugin_transforms.sorting:MOST_LINES": "Lines that `sort` takes",
    "rlm_plugin_logs.incidents:MOST_INCIDENTS": "Incidents in a digest",
    "rlm_plugin_logs.rises:_MOST_LOGS": "Logs in which incidents are sought",
    "rlm_plugin_logs.grouping:_MOST_GROUPS": "Templates before rare lines are grouped loosely",
    "rlm_plugin_logs.masking:LONGEST": "Bytes of a line that decide its template",
    "rlm_plugin_tables.query_tree:_LONGEST": "Characters in a query",
    "rlm_plugin_tables.worker:SECONDS": "Seconds for a query on a small table",
    "rlm_plugin_tables.worker:_BYTES_A_SECOND": "Bytes of tables that allow it another second",
    "rlm_plugin_tables.model_functions.answers:_MOST_VALUES": "Model values that a query may need",
    "rlm_core.kit.formats.table_review:_MOST_NUMBERS": "Numbers that are checked for totals",
    "rlm_plugin_records.batch_labeller:_MOST_LABELS": "Records that a map labels in one call",
    "rlm_plugin_records.themes:_MOST_SHOWN": "Records from which themes are proposed",
    "rlm_plugin_records.agent_prompts:_WINDOW": "Tokens in the window of the provider `agent`",
    "rlm_plugin_records.agent_batches:MOST_TRIES": "Claims after which a rejected item fails",
    "rlm_plugin_strategies.routing:_MOST_AT_ONCE": "Tokens that `ask` reads in one call",
    "rlm_plugin_strategies.ask_tool:_MOST_CITATIONS": "Citations in an answer",
    "rlm_plugin_strategies.ask_tool:_MOST_EARLIER": "Earlier questions that a follow-up sees",
    "rlm_plugin_repl.cells:_MOST_OUTPUT": "Characters kept of what `exec` prints",
    "rlm_plugin_sandbox.worker.protocol:MAX_BYTES": "Bytes in a value that leaves the sandbox",
    "rlm_core.models.attempt:_MOST_UNASKED": "Calls at once, unless `concurrency` is given",
    "rlm_core.models.gateway:_LONGEST_PAUSE": "Seconds to wait before a retry",
}


def first_party() -> Registry:
    """The plugins in this repository, whatever else is installed and whatever the user has set."""
    files = [*ROOT.glob("plugins/*/pyproject.toml"), *ROOT.glob("rlm_plugin_*/pyproject.toml")]
    projects = [tomllib.loads(file.read_text("utf-8"))["project"] for file in files]
    ours = {name for project in projects for name in project["entry-points"]["rlm.plugins"]}
    others = tuple(entry_points(group="rlm.plugins").names - ours)
    registry = Registry(Settings(disable_plugins=others, plugin_timeout=120), CORE_OPERATIONS)
    if missing := ours - {p.entry.name for p in registry.plugins if p.status == "loaded"}:
        raise SystemExit(f"Not loaded: {', '.join(sorted(missing))}. See `rlm plugins`.")
    return registry


def prose(text: str | None) -> str:
    """A docstring on one line, with nothing outside its code spans that Markdown would swallow."""
    pieces = " ".join((text or "").split()).split("`")
    pieces[::2] = [piece.replace("*", r"\*").replace("<", "&lt;") for piece in pieces[::2]]
    return "`".join(pieces)


def paragraphs(documented: object) -> str:
    """A whole docstring, for one cell of a table."""
    return "<br><br>".join(map(prose, (inspect.getdoc(documented) or "").split("\n\n")))


def table(header: str, rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table. `header` is the names of its columns, between spaces."""
    names = header.split()
    cells = [names, ["---"] * len(names), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', PIPE) for c in row)} |" for row in cells)


def literals(schema: dict[str, Any]) -> list[Any]:
    """The values of a parameter that has only a few."""
    return [value for part in (schema, *schema.get("anyOf", ())) for value in part.get("enum", ())]


def parameters(arguments: Arguments) -> dict[str, str]:
    """Each parameter with its default, its help and its values."""
    schemas, described = arguments.schema()["properties"], {}
    for name, parameter in arguments.parameters.items():
        if parameter.default is parameter.empty:
            head = f"**`{name}`**"
        elif parameter.default in (None, ()):
            head = f"`{name}`"
        else:
            head = f"`{name}={json.dumps(parameter.default)}`"
        values = ", ".join(f"`{value}`" for value in literals(schemas[name]))
        words = [head, prose(arguments.description(name)), values and f"({values})"]
        described[name] = " ".join(filter(None, words))
    return described


def operations(registry: Registry) -> Iterator[str]:
    """A row for each operation. What all those that call a model have in common is given once."""
    declared = [
        cast("Operation", c.function) for _, c in sorted(registry.all("operations").items())
    ]
    first, *others = [parameters(op.arguments).values() for op in declared if op.kind == "model"]
    common = [text for text in first if all(text in other for other in others)]

    def row(op: Operation) -> list[str]:
        names = [f"`{op.name}`", f"`rlm {op.command}`", "No tool" if op.local else f"`{op.tool}`"]
        listed = list(parameters(op.arguments).values())
        if op.kind == "model":
            listed = [text for text in listed if text not in common] + ["[Those of a job](#jobs)"]
        return ["<br>".join(names), prose(op.description), "<br>".join(listed)]

    yield "## Operations"
    yield "The names are those of the `Workspace` method, the command and the MCP tool."
    yield table("Names Does Parameters", map(row, declared))
    yield "### Jobs"
    yield "An operation that may call a model also takes:"
    yield "\n".join(f"- {text}" for text in common)


def server() -> Iterator[str]:
    """A row for each flag of `rlm serve`."""
    declared = serve._parser(cast("Any", None))._actions  # noqa: SLF001
    flags = [flag for flag in declared if flag.dest != "help"]
    rows = [
        [f"`{flag.option_strings[-1]}`", prose((flag.help or "") % vars(flag))] for flag in flags
    ]
    yield "## The server"
    yield f"`rlm serve`: {serve.SUMMARY}"
    yield table("Flag Does", rows)


def components(registry: Registry) -> Iterator[str]:
    """A table for each kind."""

    def row(component: Component) -> list[str]:
        options = "<br>".join(parameters(component.options).values())
        return [f"`{component.name}`", component.plugin, paragraphs(component.function), options]

    yield "## Components"
    for kind in KINDS:
        if kind != "operations" and (found := registry.all(kind)):
            yield f"### {kind.replace('_', ' ').capitalize()}".replace("Ocr", "OCR").replace(
                "Sql", "SQL"
            )
            yield table("Name Plugin Does Options", (row(found[name]) for name in sorted(found)))


def settings() -> Iterator[str]:
    """A row for each setting."""
    defaults = Settings().model_dump(mode="json")
    shown = {k: f"`{json.dumps(v)}`" for k, v in defaults.items() if v not in (None, [], {})}
    rows = [
        [f"`RLM_{name.upper()}`", shown.get(name, ""), prose(field.description)]
        for name, field in Settings.model_fields.items()
    ]
    yield "## Settings"
    yield "[Concepts](concepts.md#settings) says how to give them in a file, or from Python."
    yield table("Variable Default Sets", rows)


def limits() -> Iterator[str]:
    """A row for each of `LIMITS`, with the value that the code has."""
    yield "## Limits"
    yield "These are fixed. Those that you can change are [settings](#settings) or options."
    yield table(
        "What Limit", ([what, f"{resolve_name(name):,.0f}"] for name, what in LIMITS.items())
    )


def errors() -> Iterator[str]:
    """A row for each class of error, under its parent."""

    def rows(error: type[RLMError]) -> Iterator[list[str]]:
        parent = f"`{error.__bases__[0].__name__}`"
        tries = str(_TRIES.get(cast("Any", error), ""))
        yield [f"`{error.code}`", f"`{error.__name__}`", parent, prose(error.__doc__), tries]
        for child in error.__subclasses__():
            if child.__module__ == error.__module__:
                yield from rows(child)

    yield "## Errors"
    yield "A tool replies with the code, and Python raises the class. Some calls are tried again first."
    yield table("Code Class Parent Cause Tries", rows(RLMError))


def hooks() -> Iterator[str]:
    """A row for each hook."""
    names = [name for name in vars(Hooks) if name.startswith("rlm_")]
    yield "## Hooks"
    yield "Each returns `{name: component}`. [The plugin guide](plugins.md) has examples."
    yield table("Hook Component", ([f"`{n}`", prose(getattr(Hooks, n).__doc__)] for n in names))


def testing_tools() -> Iterator[str]:
    """A row for each name in `rlm_core.testing`."""
    rows = [[f"`{name}`", prose(text)] for name, text in documented_names(testing, ".py")]
    yield "## Testing"
    yield "Import these from `rlm_core.testing`, which needs Hypothesis or rlm's extra `testing`."
    yield table("Name Is", rows)


def documented_names(package: ModuleType, suffix: str) -> Iterator[tuple[str, str]]:
    """Each name that a package's `__init__` file imports, with its docstring."""
    file = Path(inspect.getfile(package)).with_suffix(suffix)
    for line in ast.parse(file.read_text("utf-8")).body:
        if isinstance(line, ast.ImportFrom):
            module = import_module(f"{package.__name__}.{line.module}")
            yield from ((name.name, docstring(module, name.name)) for name in line.names)


def public_names() -> Iterator[str]:
    """A row for each name that can be imported from `rlm_core`, by the module that defines it."""
    names = documented_names(rlm_core, ".pyi")
    rows = [[f"`{name}`", prose(text.partition("\n\n")[0])] for name, text in names]
    yield "## Public names"
    yield "Import them from `rlm_core`. `help(NAME)` gives the signature and the rest of the text."
    yield table("Name Is", rows)


def docstring(module: ModuleType, name: str) -> str:
    """A name's docstring. That of a constant or a type alias is the string after it."""
    body = ast.parse(inspect.getsource(module)).body
    for statement, following in pairwise(body):
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == name:
            return str(ast.literal_eval(ast.unparse(following)))
    return inspect.getdoc(getattr(module, name)) or ""


def render() -> str:
    """The page."""
    registry = first_party()
    parts = [INTRODUCTION, *operations(registry), *server(), *components(registry), *settings()]
    parts += [*limits(), *errors(), *hooks(), *testing_tools(), *public_names()]
    return registry.describe("\n\n".join(parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8", newline="\n")
