"""Settings come from arguments, then `RLM_*` variables, then the user's TOML file.

Nothing is read from the project under analysis: its files are not trusted.
"""

import json
import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)

from .budget import Price
from .errors import InputError
from .validation import about, explain

_UserPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


class Settings(BaseModel):
    """What the user has configured."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    data_dir: Annotated[_UserPath | None, about("The store; by default one for each project")] = (
        None
    )
    project_dir: Annotated[
        _UserPath | None, about("The project; by default the git root, else the working directory")
    ] = None
    allowed_dirs: Annotated[
        tuple[_UserPath, ...], about("More folders that the server may read, separated as in PATH")
    ] = ()
    token: Annotated[
        SecretStr | None, Field(min_length=16), about("The bearer token of `rlm serve --http`")
    ] = None
    disable_plugins: Annotated[tuple[str, ...], about("Plugins not to load, with commas")] = ()
    plugin_timeout: Annotated[PositiveFloat, about("Seconds for a plugin to import")] = 5
    max_bytes: Annotated[PositiveInt, about("Bytes in a context, or read for it")] = 20 * 10**9
    cache_bytes: Annotated[NonNegativeInt, about("Bytes kept of what was read by `path`")] = (
        5 * 10**9
    )
    max_files: Annotated[PositiveInt, about("Files in a context")] = 500_000
    max_nesting: Annotated[PositiveInt, about("Archives inside archives")] = 6
    max_expansion: Annotated[PositiveInt, about("Times that a large archive may expand")] = 500
    sandbox: Annotated[str | None, about("The sandbox; by default the first that starts")] = None
    sandbox_memory: Annotated[PositiveInt, about("Megabytes for confined code or SQL")] = 2000
    provider: Annotated[str | None, about("The provider that `auto` stands for")] = None
    model: Annotated[str | None, about("That provider's model")] = None
    embedding_provider: Annotated[
        str | None, about("The provider that makes embeddings; by default a local model does")
    ] = None
    embedding_model: Annotated[
        str | None, about("Its model; or else a Hugging Face name, or a folder")
    ] = None
    embedding_pooling: Annotated[
        Literal["mean", "cls", "max", "last"] | None, about("A local model's pooling, if unstated")
    ] = None
    embedding_prefixes: Annotated[
        dict[Literal["query", "passage", "record"], str],
        about("What is put before a `query`, a `passage` and a `record`"),
    ] = {}
    allow_network: Annotated[
        bool | None, about("1 lets `auto` go off the machine; 0 keeps every call on it")
    ] = None
    timeout: Annotated[PositiveFloat, about("Seconds for one call to a model")] = 600
    max_cost: Annotated[NonNegativeFloat, about("Dollars for a run that names no budget")] = 1
    max_tokens: Annotated[NonNegativeInt, about("Tokens of unknown price for a run")] = 5_000_000
    daily_cost: Annotated[NonNegativeFloat, about("Dollars for all of a day's runs")] = 10
    daily_tokens: Annotated[NonNegativeInt, about("Tokens of unknown price for a day")] = 50_000_000
    prices: Annotated[dict[str, Price], about("Dollars for a million tokens, by model")] = {}
    providers: Annotated[
        dict[str, dict[str, Any]], Field(repr=False), about("Options, by provider")
    ] = {}

    @field_validator("project_dir", mode="before")
    @classmethod
    def _no_placeholder(cls, value: Any) -> Any:
        """A client with no folder open may pass on `${workspaceFolder}` as it is."""
        return None if str(value).startswith("${") else value

    @field_validator("allowed_dirs", mode="before")
    @classmethod
    def _split_paths(cls, value: Any) -> Any:
        return list(filter(None, value.split(os.pathsep))) if isinstance(value, str) else value

    @field_validator("disable_plugins", mode="before")
    @classmethod
    def _split_names(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("prices", "providers", "embedding_prefixes", mode="before")
    @classmethod
    def _parse_table(cls, value: Any) -> Any:
        return json.loads(value) if isinstance(value, str) else value

    @classmethod
    def load(cls, **given: Any) -> "Settings":
        """Merge the three sources."""
        chosen = {name: value for name, value in given.items() if value is not None}
        try:
            return cls(**(_from_file() | _from_environment("RLM_", cls.model_fields) | chosen))
        except ValidationError as error:
            where = f"Settings (RLM_* variables or {settings_file()})"
            raise explain(error, where, cls.model_fields) from None

    def provider_options(self, provider: str, names: Iterable[str]) -> dict[str, Any]:
        """A provider's options: `RLM_<PROVIDER>_<OPTION>`, then the table `[providers.NAME]`."""
        prefix = f"RLM_{provider.replace('-', '_')}_"
        return self.providers.get(provider, {}) | _from_environment(prefix, names)


def settings_file() -> Path:
    """Where the user's settings are, whether or not the file exists."""
    if chosen := os.environ.get("RLM_CONFIG"):
        return Path(chosen).expanduser()
    return platformdirs.user_config_path("rlm", appauthor=False) / "config.toml"


def _from_environment(prefix: str, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := os.environ.get((prefix + name).upper()))}


def _from_file() -> dict[str, Any]:
    path = settings_file()
    if not path.exists() and not os.environ.get("RLM_CONFIG"):
        return {}
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}. Fix the file.") from None
