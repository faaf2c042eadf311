"""`python -m rlm_core` is the `rlm` command."""

from .cli import main

raise SystemExit(main())
