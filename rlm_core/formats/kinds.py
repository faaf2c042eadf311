"""Telling what a document holds."""

from ..text.corpus import Document


def content_type(document: Document) -> str:
    """One of table, jsonl, json, log, markdown, code, html and text."""
    return "text"


def language(document: Document) -> str | None:
    """The programming language of a source file, in lower case."""
    return None
