"""The tree-sitter grammars, and which of them reads a document."""

from typing import TYPE_CHECKING, NamedTuple

from ...text.corpus import Document
from ..formats.content_types import language
from ..formats.file_suffixes import suffix_of
from .tags import load_language

if TYPE_CHECKING:
    from tree_sitter import Tree

# A syntax tree is many times the size of its source, and files this large are generated.
MOST_PARSED_BYTES = 4 << 20
"""The size of the largest source file that is parsed in one piece."""


class Grammar(NamedTuple):
    """The package `tree_sitter_MODULE`, and its `function` that gives the grammar.

    `inherits` names a package whose `tags.scm` applies too. `patterns` tags the definitions that
    neither those queries nor the names of the grammar's nodes tell.
    """

    module: str
    patterns: str = ""
    function: str = "language"
    inherits: str = ""

    def parse(self, source: bytes) -> "Tree":
        """The syntax tree of some source code."""
        from tree_sitter import Parser  # noqa: PLC0415

        return Parser(load_language(self.module, self.function)).parse(source)


_C = """
(function_declarator declarator: (_) @name) @definition.function
(union_specifier name: (_) @name) @definition.class
(enumerator name: (_) @name) @definition.constant
(type_definition declarator: (_) @name) @definition.type
(translation_unit (declaration declarator: (init_declarator) @name) @definition.variable)
"""
_GO = """
(const_spec (identifier) @name) @definition.constant
(source_file (var_declaration [(var_spec (identifier) @name) @definition.variable
    (_ (var_spec (identifier) @name) @definition.variable)]))
(method_elem name: (_) @name) @definition.method
(type_alias name: (_) @name) @definition.type
"""
_JAVA = """
(field_declaration declarator: (_ name: (_) @name)) @definition.field
(enum_constant name: (_) @name) @definition.constant
"""
_JAVASCRIPT = """
(method_definition name: (_) @name) @definition.method
(program (_ (variable_declarator name: (identifier) @name) @definition.variable)
    (#not-match? @definition.variable "^[^=]*= *require[(]"))
(export_statement (_ (variable_declarator name: (identifier) @name) @definition.variable))
"""
_FIELDS = "(field_definition property: (_) @name) @definition.field"
_TYPESCRIPT = _JAVASCRIPT + "(internal_module name: (_) @name) @definition.module"
_PYTHON = """
(class_definition (block (expression_statement (assignment left: (identifier) @name) @definition.field)))
"""
_RUST = """
(impl_item type: [(type_identifier) @name (_ type: (type_identifier) @name)]) @definition.impl
(enum_variant name: (_) @name) @definition.constant
"""
_GRAMMARS = {
    "bash": Grammar("bash"),
    "c": Grammar("c", _C),
    "cpp": Grammar("cpp", _C),
    "csharp": Grammar("c_sharp"),
    "go": Grammar("go", _GO),
    "java": Grammar("java", _JAVA),
    "javascript": Grammar("javascript", _JAVASCRIPT + _FIELDS),
    "php": Grammar("php", "(const_element . (name) @name) @definition.constant", "language_php"),
    "python": Grammar("python", _PYTHON),
    "ruby": Grammar("ruby", "(assignment left: (constant) @name) @definition.constant"),
    "rust": Grammar("rust", _RUST),
    "tsx": Grammar("typescript", _TYPESCRIPT, "language_tsx", "javascript"),
    "typescript": Grammar("typescript", _TYPESCRIPT, "language_typescript", "javascript"),
}
# A header file may be C or C++, and the grammar of C++ reads both.
_BY_SUFFIX = {".h": "cpp", ".tsx": "tsx"}


def grammar_of(document: Document) -> Grammar | None:
    """The grammar of a source file, if there is one for its language."""
    name = language(document)
    return _GRAMMARS.get(_BY_SUFFIX.get(suffix_of(document.source), name)) if name else None
