"""What a file's name says of its content."""

import re
from functools import lru_cache

from ...text.languages import LANGUAGE_OF

_TYPES = {
    "html": ".html .htm .xhtml",
    "json": ".json .geojson .jsonc .har",
    "jsonl": ".jsonl .ndjson",
    "log": ".log syslog access_log error_log",
    "markdown": ".md .markdown .mdx .rmd .qmd",
    "table": ".csv .tsv .psv",
    "text": ".rst .tex .adoc .pdf",
}
TYPE_OF = dict.fromkeys(LANGUAGE_OF, "code") | {
    suffix: name for name, listed in _TYPES.items() for suffix in listed.split()
}
_ADDED_SUFFIXES = r"(?>\.(?:gz|bz2|xz|zst|bak|old)|[._-]\d[\d_-]*+)++\Z"


@lru_cache(1 << 15)
def suffix_of(source: str) -> str:
    """The suffix under any of compression or rotation, in lower case; without one, the name."""
    name = source.rpartition("/")[2].lower()
    if (suffix := name[max(name.rfind("."), 0) :]) in TYPE_OF:
        return suffix
    name = re.sub(_ADDED_SUFFIXES, "", name[-255:])
    return name[max(name.rfind("."), 0) :]
