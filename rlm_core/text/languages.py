"""The languages of source code, by the suffix or the name of a file."""

from collections.abc import Iterable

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
LANGUAGE_OF = {suffix: name for name, listed in _LANGUAGES.items() for suffix in listed.split()}
_NO_PROGRAMS = (None, "css", "ini", "toml", "xml", "yaml")
_PAGES = (".html", ".htm", ".xhtml")
_MOST_PAGES_FOR_A_PROGRAM = 5


def is_source_tree(paths: Iterable[str]) -> bool:
    """Whether the HTML among some files is source code, as it is where programs are not rare.

    A browser saves a page's scripts in a folder of their own, so only those beside a page count.
    """
    pages, programs, scripts = list[str](), 0, list[str]()
    for path in paths:
        folder, _, name = path.lower().replace("\\", "/").rpartition("/")
        suffix = name[max(name.rfind("."), 0) :]
        if suffix in _PAGES:
            pages.append(folder)
        elif (language := LANGUAGE_OF.get(suffix)) == "javascript":
            scripts.append(folder)
        else:
            programs += language not in _NO_PROGRAMS
    programs += sum(map(set(pages).__contains__, scripts))
    return 0 < len(pages) <= programs * _MOST_PAGES_FOR_A_PROGRAM
