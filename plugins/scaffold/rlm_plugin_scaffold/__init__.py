"""`rlm plugins new`: a package with a working component and its test, to start from."""

import shutil
from pathlib import Path
from string import Template
from typing import Annotated, Any, Literal

from rlm_core import Call, Components, InputError, SetupError, about, hookimpl, operation

from .names import check_name, derived_names
from .next_steps import next_commands, uv_tool_note

Kind = Literal["chunker", "filter", "transform", "provider", "installer"]

# Each file of a new plugin, and its template.
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "$module/__init__.py": "$kind/plugin.py",
    "$module/py.typed": "py.typed",
    "tests/conftest.py": "conftest.py",
    "tests/test_$word.py": "$kind/test.py",
}


def _show(reply: dict[str, Any]) -> str:
    lines = [f"Wrote {reply['path']}", *(f"  {file}" for file in reply["files"])]
    lines += ["", "Next:", *(f"  {command}" for command in reply["next"])]
    return "\n".join(lines + (["", reply["note"]] if "note" in reply else []))


@operation(effect="add", command="plugins new", local=True, show=_show)
def plugins_new(
    call: Call,
    /,
    kind: Annotated[Kind, about("The kind of component that the plugin provides.")],
    name: Annotated[str, about("The name of the plugin and its component, such as release-notes")],
    folder: Annotated[str, about("Where to create the folder rlm-plugin-NAME")] = ".",
) -> dict[str, Any]:
    """Write a new plugin: an installable package with a working example and its test."""
    check_name(call.runtime, kind, name)
    values = derived_names(name) | {"kind": kind}
    target = Path(folder).expanduser().resolve() / values["distribution"]
    files = _render(values)
    try:
        _write(target, files)
    except OSError as error:
        raise SetupError(
            f"Cannot write {target}: {error.strerror}. Try another --folder."
        ) from None
    reply = {"path": str(target), "files": list(files), "next": next_commands(target)}
    return reply | ({"note": note} if (note := uv_tool_note(target)) else {})


def _render(values: dict[str, str]) -> dict[str, str]:
    def fill(text: str) -> str:
        return Template(text).substitute(values)

    templates = Path(__file__).with_name("templates")
    return {
        fill(file): fill((templates / f"{fill(template)}.tmpl").read_text("utf-8"))
        for file, template in _FILES.items()
    }


def _write(target: Path, files: dict[str, str]) -> None:
    """Make a new folder with all of the files, or none."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.mkdir()
    except FileExistsError:
        raise InputError(
            f"{target} exists, and was left as it is. Choose another name, or another --folder."
        ) from None
    try:
        for file, text in files.items():
            (target / file).parent.mkdir(exist_ok=True)
            (target / file).write_text(text, "utf-8", newline="\n")
    except BaseException:
        shutil.rmtree(target, ignore_errors=True)
        raise


@hookimpl
def rlm_operations() -> Components:
    """Declare the command."""
    return {"plugins_new": plugins_new}
