"""Model calls as tasks on an existing Dask cluster."""

from rlm_core import Provider, hookimpl

from .provider import Dask


@hookimpl
def rlm_providers() -> dict[str, type[Provider]]:
    """Declare the provider."""
    return {"dask": Dask}
