"""The parameters that `map` shares with the functions for code and SQL."""

import csv
import json
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from rlm_core import about


def _listed(given: Any) -> Any:
    """One string, as from the command line, is a list with commas. A number stands for its text."""
    lone = given[0] if isinstance(given, list) and len(given) == 1 else given
    if isinstance(lone, str):
        return [word.strip() for word in next(csv.reader([lone]), [])]
    if isinstance(given, list):
        return [json.dumps(item) if isinstance(item, int | float) else item for item in given]
    return given


Labels = Annotated[
    list[str] | None,
    BeforeValidator(_listed, json_schema_input_type=list[str] | str | None),
    about("The labels to choose from, separated by commas; auto finds themes"),
]

Columns = Annotated[
    list[str] | None, BeforeValidator(_listed), about("Show the model only these columns")
]
Where = Annotated[
    str | dict[str, Any] | None,
    BeforeValidator(lambda given: json.loads(given) if str(given).startswith('{"') else given),
    about("Only the rows that meet this SQL condition"),
]
Instruction = Annotated[
    str, Field(pattern=r"\S", max_length=5000, description="What to ask of each record")
]
Margin = Annotated[
    float | None,
    Field(
        ge=0.001,
        le=0.5,
        description="Label only a sample that estimates each share to within this, such as 0.03",
    ),
]
Accuracy = Annotated[
    float | None,
    Field(
        ge=0.5,
        lt=1,
        description="Label most records with a local classifier that agrees with the model this "
        "often, such as 0.95",
    ),
]
