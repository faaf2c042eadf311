"""`rlm setup`: running an installer."""

from typing import Annotated

from rlm_core import Call, Options, Result, about, operation, show_setup


@operation(effect="replace", local=True, show=show_setup)
def setup(
    call: Call,
    /,
    installer: Annotated[str, about("What to set up: one of {installers}")],
    options: Options = None,
    dry_run: Annotated[bool, about("Show the plan without carrying it out")] = False,
) -> Result:
    """Show an installer's plan, then carry it out. It is safe to run twice."""
    return call.install(installer, options or {}, dry_run=dry_run)
