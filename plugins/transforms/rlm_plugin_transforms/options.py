"""Options that several transforms share."""

import csv
import json
from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def as_list(value: Any) -> Any:
    """A list from `a,b`, `"a,b",c` or `["a", "b"]`, as the command line gives it."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith('["'):
        return json.loads(value)
    rows = csv.reader(value.splitlines(), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


Names = Annotated[list[str], BeforeValidator(as_list), Field(min_length=1)]
TIMEOUT = 40
