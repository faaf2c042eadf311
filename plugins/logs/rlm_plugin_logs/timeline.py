"""The `timeline` transform."""

from collections.abc import Iterator

from rlm_core import Corpus, DateOrder, Lines, TimeField, TimeOptions, Year, Zone


def timeline(
    corpus: Corpus,
    /,
    *,
    zone: Zone = None,
    time_field: TimeField = None,
    date_order: DateOrder = None,
    year: Year = None,
) -> Iterator[Lines]:
    """Merge logs of any formats into one in time order, each line keeping its file and number.

    Events stay whole, and what has no time comes last. With a `source`, a slice of the result gives
    that file's lines and all that happened between them.
    """
    from rlm_core import in_time_order  # noqa: PLC0415

    return in_time_order(corpus, TimeOptions(zone, time_field, date_order, year))
