"""Where a local model is, and what its files or its name say about how to use it."""

import json
import os
import re
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlm_core import InputError, Settings, System

DEFAULT_MODEL = "intfloat/e5-small-v2"
WEIGHTS = "model.safetensors"
_ONNX_FILES = [
    f"{folder}{name}.onnx" for name in ("model_quantized", "model") for folder in ("onnx/", "")
]
_POOLINGS = {"mean": "mean_tokens", "cls": "cls_token", "max": "max_tokens", "last": "lasttoken"}
_SEARCH = "Represent this sentence for searching relevant passages: "


@dataclass(frozen=True)
class Family:
    """What a model was trained with. `record` is the prefix for comparing like with like."""

    pooling: str | None = None
    query: str = ""
    passage: str = ""
    record: str = ""
    window: int | None = None


# These publishers say so only in prose, and ONNX copies and providers do not pass it on.
_FAMILIES = {
    r"\be5-(small|base|large)(?!-instruct)": Family("mean", "query: ", "passage: ", "query: "),
    r"\bbge-(small|base|large)-en|mxbai-embed-large": Family("cls", _SEARCH),
    r"arctic-embed(2|-\w-v2)": Family("cls", "query: "),
    r"arctic-embed": Family("cls", _SEARCH),
    r"nomic-embed-text": Family("mean", "search_query: ", "search_document: ", "clustering: "),
    r"embeddinggemma": Family(
        None,
        "task: search result | query: ",
        "title: none | text: ",
        "task: sentence similarity | query: ",
    ),
    r"all-minilm": Family("mean", window=256),
}


def family_of(name: str) -> Family:
    """What is known of a model by its name."""
    return next((f for words, f in _FAMILIES.items() if re.search(words, name.lower())), Family())


def is_folder(name: str) -> bool:
    """Whether a model's name is a path. A hub's name is never looked for in the project."""
    return name.startswith((".", "~")) or Path(name).is_absolute()


def locate(settings: Settings, system: System | None = None) -> tuple[str, Path]:
    """The local model's name, and the folder that has it or will."""
    name = settings.embedding_model or DEFAULT_MODEL
    if is_folder(name):
        if not (folder := Path(name).expanduser().resolve()).is_dir():
            raise InputError(f"RLM_EMBEDDING_MODEL is {name}, which is not a folder. Correct it.")
        return name, folder
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(
            f"RLM_EMBEDDING_MODEL is '{name}'. Give a Hugging Face name such as {DEFAULT_MODEL}, "
            "or a folder's full path; for a provider's model, set RLM_EMBEDDING_PROVIDER too."
        )
    home, variables = (system.home, system.environment) if system else (Path.home(), os.environ)
    data = Path(variables.get("XDG_DATA_HOME") or home / ".local" / "share")
    return name, data / "rlm" / "models" / name.replace("/", "--")


def onnx_file(files: Container[str]) -> str | None:
    """The ONNX file to use among a model's files, an 8-bit one first."""
    return next((name for name in _ONNX_FILES if name in files), None)


def read_json(file: Path) -> Any:
    """A file's content, which is empty if there is no such file."""
    try:
        return json.loads(file.read_bytes()) if file.exists() else {}
    except ValueError as error:
        raise InputError(f"The model's file {file} is not JSON: {error}.") from None


def describe(name: str, folder: Path) -> Family:
    """A model's own files come before its family."""
    config = read_json(folder / "config.json")
    known = family_of(f"{name} {config.get('_name_or_path')}")
    stated = read_json(folder / "1_Pooling" / "config.json")
    modes = [mode for mode, key in _POOLINGS.items() if stated.get(f"pooling_mode_{key}")]
    modes += [mode for mode, key in _POOLINGS.items() if stated.get("pooling_mode") in (mode, key)]
    prompts = read_json(folder / "config_sentence_transformers.json").get("prompts") or {}
    window = read_json(folder / "sentence_bert_config.json").get("max_seq_length") or known.window
    return Family(
        (modes[0] if len(modes) == 1 else None) if stated else known.pooling,
        prompts.get("query") or known.query,
        prompts.get("passage") or prompts.get("document") or known.passage,
        prompts.get("STS") or known.record,
        # Attention takes memory by the square of the length, so longer texts are read in parts.
        min(window or config.get("max_position_embeddings", 514) - 2, 512),
    )
