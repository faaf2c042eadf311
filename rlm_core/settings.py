"""Settings come from arguments, then `RLM_*` variables, then the user's TOML file.

Nothing is read from the project under analysis: its files are not trusted.
"""

import json
import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator

from .budget import Price
from .errors import InputError
from .validation import explain

_UserPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


class Settings(BaseModel):
    """What the user has configured; docs/settings.md describes each field."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    data_dir: _UserPath | None = None
    allowed_dirs: tuple[_UserPath, ...] = ()
    disable_plugins: tuple[str, ...] = ()
    plugin_timeout: float = Field(default=5, gt=0)
    max_bytes: int = Field(default=20 * 10**9, gt=0)
    max_files: int = Field(default=500_000, gt=0)
    max_nesting: int = Field(default=6, gt=0)
    max_expansion: int = Field(default=500, gt=0)
    sandbox: str | None = None
    sandbox_memory: int = Field(default=2000, gt=0)
    provider: str | None = None
    model: str | None = None
    allow_network: bool | None = None
    timeout: float = Field(default=600, gt=0)
    max_cost: float = Field(default=1, ge=0)
    max_tokens: int = Field(default=5_000_000, ge=0)
    daily_cost: float = Field(default=10, ge=0)
    daily_tokens: int = Field(default=50_000_000, ge=0)
    prices: dict[str, Price] = Field(default_factory=dict)
    providers: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)

    @field_validator("allowed_dirs", mode="before")
    @classmethod
    def _split_paths(cls, value: Any) -> Any:
        return list(filter(None, value.split(os.pathsep))) if isinstance(value, str) else value

    @field_validator("disable_plugins", mode="before")
    @classmethod
    def _split_names(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("prices", "providers", mode="before")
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
