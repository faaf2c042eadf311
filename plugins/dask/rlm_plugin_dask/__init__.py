"""Model calls as tasks on an existing Dask cluster."""

try:
    from rlm_core import Components, hookimpl

    from .provider import Dask
except ImportError as error:
    raise ImportError(
        "This plugin needs rlm-framework in the same environment, from the same release or a newer "
        f"one. That is not on PyPI: run `pip install .` in its clone. The cause: {error}"
    ) from error


@hookimpl
def rlm_providers() -> Components:
    """Declare the provider."""
    return {"dask": Dask}
