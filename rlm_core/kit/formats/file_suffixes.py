"""What a file's name says of its content."""

import re

_LANGUAGES = {
    "bash": ".sh .bash .zsh .ksh",
    "c": ".c .h",
    "clojure": ".clj .cljs",
    "cpp": ".cc .cpp .cxx .hh .hpp .hxx .cu .ino",
    "csharp": ".cs",
    "css": ".css .scss .less",
    "dart": ".dart",
    "dockerfile": "dockerfile containerfile",
    "elixir": ".ex .exs",
    "erlang": ".erl",
    "fortran": ".f90 .f95",
    "go": ".go",
    "groovy": ".groovy .gradle jenkinsfile",
    "haskell": ".hs",
    "hcl": ".tf .hcl",
    "ini": ".ini .cfg",
    "java": ".java",
    "javascript": ".js .jsx .mjs .cjs",
    "julia": ".jl",
    "kotlin": ".kt .kts",
    "lua": ".lua",
    "make": ".mk makefile",
    "objective-c": ".m .mm",
    "ocaml": ".ml .mli",
    "perl": ".pl .pm",
    "php": ".php",
    "powershell": ".ps1 .psm1",
    "protobuf": ".proto",
    "python": ".py .pyi .pyw",
    "r": ".r",
    "ruby": ".rb .rake gemfile rakefile",
    "rust": ".rs",
    "scala": ".scala",
    "sql": ".sql",
    "svelte": ".svelte",
    "swift": ".swift",
    "toml": ".toml",
    "typescript": ".ts .tsx .mts .cts",
    "vue": ".vue",
    "xml": ".xml .xsd .svg",
    "yaml": ".yaml .yml",
    "zig": ".zig",
}
_TYPES = {
    "html": ".html .htm .xhtml",
    "json": ".json .geojson .jsonc .har",
    "jsonl": ".jsonl .ndjson",
    "log": ".log syslog access_log error_log",
    "markdown": ".md .markdown .mdx .rmd .qmd",
    "table": ".csv .tsv .psv",
    "text": ".rst .tex .adoc .pdf",
}
LANGUAGE_OF = {suffix: name for name, listed in _LANGUAGES.items() for suffix in listed.split()}
TYPE_OF = dict.fromkeys(LANGUAGE_OF, "code") | {
    suffix: name for name, listed in _TYPES.items() for suffix in listed.split()
}
_ADDED_SUFFIXES = r"(?>\.(?:gz|bz2|xz|zst|bak|old)|[._-]\d[\d_-]*+)++\Z"


def suffix_of(source: str) -> str:
    """The suffix under any of compression or rotation, in lower case; without one, the name."""
    name = source.rpartition("/")[2].lower()
    if (suffix := name[max(name.rfind("."), 0) :]) in TYPE_OF:
        return suffix
    name = re.sub(_ADDED_SUFFIXES, "", name[-255:])
    return name[max(name.rfind("."), 0) :]
