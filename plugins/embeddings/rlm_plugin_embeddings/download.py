"""`rlm setup embeddings`, which is the only thing that downloads a model."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rlm_core import Action, Attempt, Call, Finding, Settings, SetupError, System

from .model_files import WEIGHTS, is_folder, locate, onnx_file, read_json

_SMALL_FILES = (
    "config.json",
    "tokenizer.json",
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
)


def download_model(system: System, /) -> Iterator[Action]:
    """Download the local embedding model from Hugging Face. RLM_EMBEDDING_MODEL names another.

    The default is `intfloat/e5-small-v2`, which reads English. Another needs `tokenizer.json` and
    either an ONNX file or the safetensors of a BERT or RoBERTa encoder.
    """
    settings = system.settings or Settings()
    if provider := settings.embedding_provider:
        yield Action(f"Embeddings come from the provider {provider}, so nothing is downloaded")
        return
    name, folder = locate(settings, system)
    if folder.exists():
        yield Action(f"The model is in {folder}")
    else:
        title = f"Download {name} from Hugging Face into {folder}"
        yield Action(title, partial(_install, name, folder, system))


def check_model(call: Call, /) -> Iterator[Finding]:
    """Which model makes embeddings."""
    settings = call.runtime.settings
    if provider := settings.embedding_provider:
        call.runtime.registry.get("providers", provider)
        yield Finding(f"{provider} {settings.embedding_model or ''}".strip())
        return
    name, folder = locate(settings)
    if folder.exists():
        yield Finding(name if is_folder(name) else f"{name}, in {folder}")
    else:
        yield Finding(f"not in use until `rlm setup embeddings` has downloaded {name}")


def _install(name: str, folder: Path, system: System, attempt: Attempt) -> None:
    """The folder appears whole, and only once the model in it has been seen to load."""
    from .local_model import LocalModel  # noqa: PLC0415

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        _fetch(name, draft := Path(scratch, "model"), system, attempt)
        shutil.rmtree(draft / ".cache", ignore_errors=True)
        LocalModel(name, draft, system.settings or Settings())
        if not folder.exists():  # Otherwise another process was quicker.
            draft.rename(folder)


def _fetch(name: str, folder: Path, system: System, attempt: Attempt) -> None:
    # Otherwise the client tells the hub which coding agent it is run by.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import HfApi  # noqa: PLC0415

    from .conversion import can_convert, convert  # noqa: PLC0415

    hub = HfApi(system.environment.get("HF_ENDPOINT"))

    def get(files: list[str]) -> None:
        for file in files:
            attempt.progress(0, 0)
            hub.hf_hub_download(name, file, local_dir=folder)

    try:
        listed = hub.list_repo_files(name)
        get([file for file in _SMALL_FILES if file in listed])
        converted = WEIGHTS in listed and can_convert(read_json(folder / "config.json"))
        if not (main := WEIGHTS if converted else onnx_file(listed)):
            raise SetupError(f"{name} has neither an ONNX file nor the weights of a BERT model.")
        get([file for file in listed if file.startswith(main)])  # With any external data.
    except SetupError:
        raise
    except Exception as error:  # The hub's client passes on those of its own HTTP library.
        attempt.progress(0, 0)
        raise SetupError(
            f"Hugging Face did not give {name} ({' '.join(str(error).split())[:200]}). Check the "
            "name and the network, or set RLM_EMBEDDING_MODEL to a folder that has the model."
        ) from None
    if converted:
        (folder / "model.onnx").write_bytes(convert(folder))
        (folder / WEIGHTS).unlink()
