"""Which currency a cell is in, and how an amount of it is written."""

import re
import unicodedata

UNSTATED = "¤"

# Other dollars and the yuan keep their codes, so that they are not taken for these.
_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "KRW": "₩"}
# What a format shows is in the groups. `_€` is only a space as wide as that symbol.
_FORMAT_PART = re.compile(r'\[\$([^]-]*)[^]]*\]?|\[[^]]*\]?|[_*].|"([^"]*)"|\\?(.)')
# Such as R$ and HK$. K$ and M$ give a scale, which the written number does not have.
_NAMED_DOLLAR = re.compile(r"(?<![A-Za-z])(?![KM]\$)[A-Z]{1,3}\$")


def currency_of_format(code: str) -> str:
    """The symbol or code in an Excel number format, or nothing."""
    parts = _FORMAT_PART.findall(code)
    stated = next((bracket.strip() for bracket, _, _ in parts if bracket.strip()), "")
    return stated or symbol_in("".join(quoted + single for _, quoted, single in parts))


def currency_of_code(code: str) -> str:
    """The symbol of a common currency, given its ISO 4217 code; otherwise the code."""
    return _SYMBOLS.get(code, code)


def symbol_in(text: str) -> str:
    """The currency symbol in a text, or nothing."""
    if dollar := _NAMED_DOLLAR.search(text):
        return dollar[0]
    return next(filter(_is_symbol, text), "")


def with_currency(number: str, currency: str) -> str:
    """A number in a form such as -$5.00 or CHF 12.00. With no currency, it stays as it is."""
    if not currency:
        return number
    sign, space = "-" * number.startswith("-"), "" if _is_symbol(currency[-1]) else " "
    return f"{sign}{currency}{space}{number.removeprefix('-')}"


def _is_symbol(character: str) -> bool:
    return unicodedata.category(character) == "Sc"
