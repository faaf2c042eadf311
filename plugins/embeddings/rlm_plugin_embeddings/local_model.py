"""An embedding model that runs in this process, with ONNX Runtime."""

import hashlib
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from rlm_core import (
    InputError,
    Runtime,
    Service,
    Settings,
    SetupError,
    check_cancelled,
    disable_onnx_telemetry,
    most_workers,
)

from .embedder import Keep, Vectors, batches, halves, parts, pooled
from .model_files import WEIGHTS, describe, locate, onnx_file, read_json

_POOLED = "sentence_embedding"  # The output of a model that does its own pooling.
_MOST_BYTES_PER_TOKEN = 16
_POOLINGS: dict[str, Any] = {
    "mean": lambda states: states.mean(axis=0),
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "last": lambda states: states[-1],
}


class LocalModel:
    """Reads each text alone. In a batch, 8-bit arithmetic would let its neighbours change its vector."""

    def __init__(self, name: str, folder: Path, settings: Settings) -> None:
        self.name, family = name, describe(name, folder)
        self.family = replace(family, pooling=settings.embedding_pooling or family.pooling)
        self._session, self._tokenizer, digest = _load(folder)
        self.identity = f"local {digest} {self.family.pooling} {family.window}"
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = _POOLED if _POOLED in outputs else outputs[0]
        if others := ", ".join(sorted({*self._inputs} - _inputs([]).keys())):
            raise InputError(f"{name} is no text encoder: it also takes {others[:200]}.")
        if self._output == _POOLED:
            return
        if any("Dense" in module["type"] for module in read_json(folder / "modules.json")):
            raise InputError(f"{name} has a layer after its pooling that its ONNX model lacks.")
        if not self.family.pooling:
            raise InputError(
                f"{name} does not say how its tokens are pooled. Look in its model card, and set "
                "RLM_EMBEDDING_POOLING to mean, cls, max or last."
            )

    def embed(self, texts: Sequence[str], prefix: str, keep: Keep) -> None:
        """See `Embedder`. It uses every core."""
        with ThreadPoolExecutor(most_workers()) as threads:
            for batch in batches(texts):
                work = [threads.submit(copy_context().run, self._whole, t, prefix) for t in batch]
                keep(batch, [each.result() for each in work])

    def _whole(self, text: str, prefix: str) -> Vectors:
        assert self.family.window
        waiting, done = parts(text, self.family.window * _MOST_BYTES_PER_TOKEN), []
        while waiting:
            check_cancelled()
            part = waiting.pop()
            ids = self._tokenizer.encode(prefix + part, padding=None, truncation=None).ids
            if len(ids) <= self.family.window:
                done.append((part, self._vector(ids)))
            elif part[1:]:
                waiting += halves(part)
            else:
                raise InputError("The prefix fills the model's window. See RLM_EMBEDDING_PREFIXES.")
        return pooled(*zip(*done, strict=True))

    def _vector(self, tokens: list[int]) -> Any:
        given = _inputs(tokens)
        states = self._session.run([self._output], {n: given[n] for n in self._inputs})[0][0]
        return states if states.ndim == 1 else _POOLINGS[self.family.pooling or ""](states)


class LoadedModel(Service):
    """A workspace's local model, which is loaded once."""

    def __init__(self, runtime: Runtime) -> None:
        self._settings, self._lock = runtime.settings, threading.Lock()
        self._model: LocalModel | None = None

    def get(self) -> LocalModel:
        """The model. Raises `SetupError` if it has not been downloaded."""
        with self._lock:
            if self._model is None:
                name, folder = locate(self._settings)
                if not folder.exists():
                    raise SetupError(
                        f"The embedding model {name} is not on this machine. Run `rlm setup "
                        "embeddings` to download it, or set RLM_EMBEDDING_MODEL to a folder."
                    )
                self._model = LocalModel(name, folder, self._settings)
            return self._model

    def close(self) -> None:
        """Free the model's memory."""
        self._model = None


def _inputs(tokens: list[int]) -> dict[str, Any]:
    ids = np.array([tokens], np.int64)
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
        "position_ids": np.arange(ids.size, dtype=np.int64)[None],
    }


def _load(folder: Path) -> tuple[Any, Any, str]:
    """The session, the tokenizer, and a hash of what they were made from."""
    disable_onnx_telemetry()
    import onnxruntime  # type: ignore[import-untyped]  # noqa: PLC0415
    from tokenizers import Tokenizer  # noqa: PLC0415

    files = {path.relative_to(folder).as_posix() for path in folder.glob("*")}
    files |= {path.relative_to(folder).as_posix() for path in folder.glob("onnx/*")}
    main, options = onnx_file(files), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        source = str(folder / main) if main else _converted(folder)
        session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    except Exception as error:  # These libraries' errors have no common class.
        raise InputError(
            f"Cannot load the embedding model in {folder}: {str(error).rstrip('.')}. It needs "
            f"tokenizer.json, and model.onnx or else a BERT model's {WEIGHTS}."
        ) from None
    digest = xxhash.xxh3_128()
    for name in sorted(n for n in files if n.startswith((main or WEIGHTS, "tokenizer.json"))):
        with (folder / name).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return session, tokenizer, digest.hexdigest()


def _converted(folder: Path) -> bytes:
    from .conversion import can_convert, convert  # noqa: PLC0415

    if not can_convert(read_json(folder / "config.json")):
        raise ValueError("it has no ONNX file")
    return convert(folder)
