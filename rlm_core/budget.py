"""Limits on what a run may spend."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

_Amount = Annotated[float, Field(ge=0)]
_Number = Annotated[int, Field(ge=0)]


class Budget(BaseModel):
    """Limits for a run and all its descendants. `cost` and `soft` are dollars; `soft` only warns."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    cost: _Amount | None = None
    tokens: _Number | None = None
    calls: _Number | None = None
    seconds: _Amount | None = None
    depth: _Number | None = None
    soft: _Amount | None = None


class Price(BaseModel):
    """The user's own price for a model, in dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    input: _Amount
    output: _Amount
    cached_input: _Amount | None = None


def _limits(value: Any) -> dict[str, Any]:
    given = value if isinstance(value, dict) else {"cost": value}
    if unknown := given.keys() - Budget.model_fields.keys():
        raise ValueError(
            f"'{min(unknown)}' is not known; valid names: {', '.join(Budget.model_fields)}"
        )
    return Budget(**given).model_dump(exclude_none=True)


# As an argument: dollars, or some of `Budget`'s fields.
BudgetArgument = Annotated[
    float | dict[str, Any] | None,
    BeforeValidator(_limits),
    WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "object"}]}),
    Field(description="Dollars, or any of cost, tokens, calls, seconds, depth and soft"),
]
