"""Strategies in which the model writes SQL."""

import asyncio
import re
from dataclasses import dataclass
from typing import Any

from rlm_core import (
    LAST_JUDGED,
    TABULAR,
    Answer,
    BadReplyError,
    Coverage,
    DateOrder,
    DecimalMark,
    InputError,
    LimitError,
    NotFoundError,
    Prompt,
    Question,
    RefusalError,
    Result,
    Span,
    SummaryRows,
    TimeLimitError,
    main_type,
    outline_tables,
    requires,
    to_json,
)

from .log_digest import DIGEST, digest_lines, line_of
from .passages import best_line, best_passages, word_weights
from .planning import known_plan

_INSTRUCTION = """That describes tables that are too large to read.
{posed}
Reply in JSON, with "" for what you do not need.
sql: one DuckDB SELECT that computes the answer from all the rows that bear on it. Add up the rows of \
one subject. Where it lists rows, add source and line.{judging}
answer: {answer}"""
_JUDGING = """
If rows must be judged by what their text means, do not match keywords. A model answers these for each \
row that meets the other conditions: ai_if(column, 'a yes or no question') and \
ai_label(column, 'a question', ['label', 'label'])."""
_BEFORE = '"" for now. If the rows do not stand alone, as in a story, leave everything empty.'
_AFTER = "the answer in the question's language if the last result gives it, and then no sql."
_FIRST_QUERY = (
    "This ends at the first step that is not cached. A query that judges rows takes more."
)
_EVERY_LINE = "This is for judging every line once. Writing the query adds a few calls."
_EVENT = "event: source, line, time, level (error, warning, info, debug), template, text"
_TEXT = {"type": "string"}
_SCHEMA = {
    "type": "object",
    "properties": {"sql": _TEXT, "answer": _TEXT},
    "required": ["sql", "answer"],
}
_MOST_TURNS, _ROWS_SHOWN, _MOST_ROWS, _LONGEST = 5, 25, 10_000, 220
_SAMPLE_LINES, _TEMPLATES, _CITED = 5, 15, 12
_MISTAKES = (InputError, NotFoundError, LimitError, TimeLimitError)


@requires(helpers=["sql"])
async def sql(
    question: Question,
    /,
    *,
    summary_rows: SummaryRows = None,
    date_order: DateOrder = None,
    decimal_mark: DecimalMark = None,
) -> Answer:
    """The model writes SQL on the tables or the lines, in which a model may judge rows."""
    options = {"summary_rows": summary_rows, "date_order": date_order, "decimal_mark": decimal_mark}
    can_judge = question.run.runtime.registry.has("sql_functions", "ai_label")
    question.run.estimate_note = question.run.estimate_note or _FIRST_QUERY * can_judge
    return await _Session(question, options, _JUDGING * can_judge).answer()


@requires(helpers=["sql"], sql_functions=["ai_if", "ai_label"])
async def tally(
    question: Question, /, *, labels: list[str] | None = None, summary_rows: SummaryRows = None
) -> Answer:
    """Label every record that bears on the question, and count in SQL."""
    run, listed = question.run, ", ".join(map(_literal, labels or ()))
    if run.options.dry_run:  # The query is not written yet, so one of the same size stands in.
        run.estimate_note = run.estimate_note or _EVERY_LINE
        query = f'SELECT ai_if(text, {_literal(question.text)}) FROM "context/lines"'
        await run.runtime.registry.get("helpers", "sql").call(
            run, question.corpus, options={"query": query}
        )
    judging = f"{_JUDGING} This question needs that."
    judging += f" Use ai_label with [{listed}]." * bool(labels)
    options = {"summary_rows": summary_rows}
    return await _Session(question, options, judging, listed, must_judge=True).answer()


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@dataclass
class _Session:
    """`rows` came from `query`, and `judged` is the coverage of any model's functions in it.

    A query must have the list of `labels`, if there is one.
    """

    question: Question
    options: dict[str, Any]
    judging: str = ""
    labels: str = ""
    must_judge: bool = False
    query: str = ""
    rows: list[Result] | None = None
    judged: Result | None = None

    async def answer(self) -> Answer:
        run = self.question.run
        told = [await asyncio.to_thread(_briefing, self.question)]
        problem = ""
        for _ in range(_MOST_TURNS):
            instruction = _INSTRUCTION.format(
                posed=self.question.posed,
                judging=self.judging,
                answer=_BEFORE if self.rows is None else _AFTER,
            )
            request = Prompt(instruction, run.reply_tokens(700), schema=_SCHEMA).about(
                "\n\n".join([told[0], *told[1:][-2:]])
            )
            try:
                given = (await run.complete(request, "sql")).value
            except (BadReplyError, RefusalError) as error:
                return self._unsettled(f"The model could not write a query. {error}")
            query = given["sql"]
            if self.rows is not None and given["answer"] and query in ("", self.query):
                return self._answered(given["answer"])
            if not query:
                return self._unsettled("The model wrote no query that answers it.")
            try:
                told.append(f"You gave: {query}\n{await self._run(query)}")
            except _MISTAKES as error:
                if re.search("`(?:summary_rows|date_order|decimal_mark)`", str(error)):
                    raise  # Only the user can settle it.
                told.append(f"You gave: {query}\nIt failed: {(problem := str(error))}")
                self.rows = None
        return self._unsettled(
            f"The model did not come to an answer in {_MOST_TURNS} queries. {problem}".strip()
        )

    async def _run(self, query: str) -> str:
        """What the model is told of a query's result."""
        run = self.question.run
        if "".join(self.labels.split()) not in "".join(query.split()):
            raise InputError(f"Give ai_label exactly these labels: [{self.labels}].")
        run.scratch.pop(LAST_JUDGED, None)
        helper, how = run.runtime.registry.get("helpers", "sql"), {"query": query} | self.options
        self.rows = await helper.call(run, self.question.corpus, options=how)
        self.query, self.judged = query, run.scratch.get(LAST_JUDGED)
        if self.must_judge and not self.judged:
            raise InputError("Judge the rows with ai_if or ai_label.")
        shown = [to_json(row)[: 4 * _LONGEST] for row in self.rows[:_ROWS_SHOWN]]
        if len(self.rows) > _ROWS_SHOWN:
            shown.append("The user will get all of them after your answer, so do not list them.")
        return "\n".join([f"It gave {len(self.rows):,} rows:", *shown])

    def _answered(self, text: str) -> Answer:
        rows = self.rows or []
        if len(rows) > _ROWS_SHOWN:  # A model that copies a long list drops some of it.
            names = [name for name in rows[0] if name not in ("source", "line")] or list(rows[0])
            text += "".join(
                "\n" + ", ".join(str(row[name]) for name in names) for row in rows[:_MOST_ROWS]
            )
        lines = self.question.corpus.whole.line_count
        note = "The query in `sql` ran over all of the text."
        if self.judged:
            note = (
                f"For the query in `sql`, the model judged {self.judged['read']:,} distinct texts."
            )
        if cut := len(rows) > _MOST_ROWS:
            note += f" Only the first {_MOST_ROWS:,} of its {len(rows):,} rows are listed."
        coverage = self.judged or Coverage(lines, lines, 0, "lines").reply()
        cited, details = self._cited(rows), self._details()
        return Answer(text, cited, note, partial=cut, coverage=coverage, details=details)

    def _unsettled(self, why: str) -> Answer:
        return Answer(None, note=why, settled=False, details=self._details())

    def _details(self) -> Result:
        return {"sql": self.query} if self.query else {}

    def _cited(self, rows: list[Result]) -> list[Span]:
        """The lines of some of the rows, if the query kept their places."""
        documents, cited = {each.source: each for each in self.question.corpus.documents()}, []
        for row in rows[:: len(rows) // _CITED + 1]:
            source = row.get("source", next(iter(documents)) * (len(documents) == 1))
            document, line = documents.get(str(source)), row.get("line")
            if document and type(line) is int and line in document.whole.numbers():
                cited.append(line_of(document, line))
        return cited


def _briefing(question: Question) -> str:
    """The tables with their columns and first rows, and the lines that match the question."""
    corpus, kind, parts = question.corpus, main_type(question.corpus), []
    for table in (tables := outline_tables(corpus, kind).get("first", [])):
        name = f'"context/{table["source"]}"' if "source" in table else "context"
        shown = {key: table[key] for key in ("columns", "rows", "problem") if key in table}
        parts.append(f"The table {name} has source, line and: {to_json(shown)}")
    if kind not in TABULAR or not tables:
        whole, name = corpus.whole, '"context/lines"' if tables else "context"
        places = (whole.start + whole.size * n // _SAMPLE_LINES for n in range(_SAMPLE_LINES))
        lines = [corpus.line_at(at).head(_LONGEST).text for at in places]
        if kind == "log" and question.run.runtime.registry.has("strategies", DIGEST):
            lines = [text[:_LONGEST] for text in digest_lines(question)[1][:_TEMPLATES]]
        row = "line: source, line, text" if tables or kind != "log" else _EVENT
        parts += [
            f"The table {name} has a row for each {row}. Some lines:",
            *dict.fromkeys(lines),
        ]
    if question.run.runtime.registry.has("filters", "bm25") and corpus.path:
        queries = [question.text, *known_plan(question).queries]
        weights = word_weights(question, " ".join(queries))
        found = (best_line(each, weights) for each in best_passages(question, queries, 3))
        matches = [corpus.line_at(each.start).head(_LONGEST).text for each in found]
        parts += ["Lines that may bear on the question:", *matches] * bool(matches)
    return "\n".join(parts)
