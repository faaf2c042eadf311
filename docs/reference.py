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
from typing import Any, cast

import rlm_core
from rlm_core import Arguments
from rlm_core.components import Component
from rlm_core.hooks import KINDS, Hooks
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

[Operations](#operations), [components](#components), [settings](#settings), [hooks](#hooks) and
[public names](#public-names), as the code declares them. `{COMMAND}` writes this page.
Required parameters are in bold, and defaults are in JSON."""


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


def components(registry: Registry) -> Iterator[str]:
    """A table for each kind."""

    def row(component: Component) -> list[str]:
        summary = (inspect.getdoc(component.function) or "").partition("\n\n")[0]
        options = "<br>".join(parameters(component.options).values())
        return [f"`{component.name}`", component.plugin, prose(summary), options]

    yield "## Components"
    for kind in KINDS:
        if kind != "operations" and (found := registry.all(kind)):
            yield f"### {kind.capitalize()}"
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
    yield "[Settings](settings.md) says how to give them in a file, or from Python."
    yield table("Variable Default Sets", rows)


def hooks() -> Iterator[str]:
    """A row for each hook."""
    names = [name for name in vars(Hooks) if name.startswith("rlm_")]
    yield "## Hooks"
    yield "Each returns `{name: component}`. [Plugins](plugins.md) has examples."
    yield table("Hook Component", ([f"`{n}`", prose(getattr(Hooks, n).__doc__)] for n in names))


def public_names() -> Iterator[str]:
    """A row for each name that can be imported from `rlm_core`, by the module that defines it."""
    stub = ast.parse(Path(rlm_core.__file__).with_suffix(".pyi").read_text("utf-8"))
    rows = [
        [f"`{name.name}`", prose(summary(f"rlm_core.{line.module}", name.name))]
        for line in stub.body
        if isinstance(line, ast.ImportFrom)
        for name in line.names
    ]
    yield "## Public names"
    yield "Import them from `rlm_core`. `help(NAME)` gives the signature and the rest of the text."
    yield table("Name Is", rows)


def summary(module: str, name: str) -> str:
    """The first paragraph of a name's docstring. That of a type alias is the string after it."""
    body = ast.parse(inspect.getsource(import_module(module))).body
    for statement, following in pairwise(body):
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == name:
            return str(ast.literal_eval(ast.unparse(following)))
    return (inspect.getdoc(getattr(rlm_core, name)) or "").partition("\n\n")[0]


def render() -> str:
    """The page."""
    registry = first_party()
    parts = [INTRODUCTION, *operations(registry), *components(registry), *settings(), *hooks()]
    return registry.describe("\n\n".join([*parts, *public_names()])) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8", newline="\n")
