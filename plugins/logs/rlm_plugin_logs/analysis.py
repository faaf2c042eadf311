"""Computing a digest: one pass over the text, then a look at the order of its templates."""

from collections import defaultdict
from collections.abc import Iterator
from operator import gt
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from rlm_core import Corpus, Document, Span, time_reader

from .constant_fields import constant_values
from .digest_types import ERROR, MOST_RISEN, NORMAL, Digest, Incident, Template
from .error_spikes import FEWEST_ERRORS, Spike, find_spikes
from .grouping import Groups
from .line_times import LineTimes
from .log_sequence import LogFile, LogSequence, Numbers
from .masking import BLOCK, mask_lines
from .patterns import ANY, REST, display_text, pattern_of
from .root_causes import changes_before
from .rotation import group_rotated, oldest_first
from .stack_traces import hide_continuations, role_of

_MOST_DOCUMENTS, _MOST_INCIDENTS, _MOST_COMPARED, _HEAD = 50, 5, 20, 300


def analyse(corpus: Corpus, scratch: Path | None) -> Digest:
    """The digest. A temporary file in `scratch` takes four bytes for each line."""
    groups = Groups()
    with TemporaryFile(dir=scratch) as file:
        for run in corpus.runs():
            for block in run.blocks(BLOCK):
                file.write(groups.add(block).tobytes())
        groups.finish()
        templates, numbers, roles = _templates(corpus, groups)
        if not templates:
            return Digest([], [], [])
        severities = np.array([*(template.severity for template in templates), NORMAL])
        repeats = hide_continuations(file, numbers, roles, severities[:-1]).tolist()
        numbers = np.append(numbers, len(templates))
        logs = [LogSequence(file, numbers, parts) for parts in group_rotated(_files(corpus))]
        logs, times = _logs_with_errors(logs, severities), LineTimes(corpus)
        periods = _error_time_ranges(logs, severities, times)
        errors = [n for n, t in enumerate(templates) if t.severity == ERROR and not repeats[n]]
        compared = {n: templates[n].lines for n in errors[:_MOST_COMPARED]}
        same = constant_values([(log, 0, log.length) for log in logs], compared, templates)
        templates = [
            template._replace(repeats=repeats[n], period=periods.get(n, ()), same=same.get(n))
            for n, template in enumerate(templates)
        ]
        spikes = _clearest_spikes(logs[:_MOST_DOCUMENTS], templates, severities)
        incidents = [_incident(spike, templates, times) for spike in spikes]
        return Digest(templates, incidents, changes_before(spikes, templates, times))


def _templates(corpus: Corpus, groups: Groups) -> tuple[list[Template], Numbers, Numbers]:
    """The templates, the most frequent first; that of each group there has been; and their roles."""
    live = sorted(groups.live.items(), key=lambda g: (-groups.counts[g[1]], groups.firsts[g[1]]))
    templates, roles = [], []
    for (traits, pattern), group in live:
        count, offset, example = groups.counts[group], groups.firsts[group], pattern
        if ANY in pattern:
            line = Span(corpus, offset, corpus.line_at(offset).end + 1)
            example = pattern_of(mask_lines(line)[0])
        text = display_text(pattern, example)
        roles.append(role_of(corpus.line_at(offset).head(_HEAD).text, traits.level))
        loose = pattern.endswith(REST)
        templates.append(Template(text, count, offset, traits.severity, traits.change, loose))
    numbers = np.zeros(len(groups.counts), np.int64)
    numbers[[group for _, group in live]] = range(len(live))
    return templates, numbers[groups.merged_into()], np.array(roles)


def _files(corpus: Corpus) -> Iterator[LogFile]:
    start = 0
    for document in corpus.documents():
        if length := document.whole.line_count:
            yield LogFile(document, start, length)
        start += length


def _logs_with_errors(logs: list[LogSequence], severities: Numbers) -> list[LogSequence]:
    """The logs that have errors or warnings, the worst first, each with its oldest line first."""
    totals = [sum(int(severities[b].sum()) for _, b in log.batches(0, log.length)) for log in logs]
    found: list[LogSequence] = []
    for number in np.argsort(totals, kind="stable")[::-1][: np.count_nonzero(totals)]:
        log = logs[number]
        longest = max(log.parts, key=lambda part: part.length).document
        searched = len(found) < _MOST_DOCUMENTS and totals[number] >= FEWEST_ERRORS
        backwards = searched and _newest_first(longest)
        found.append(LogSequence(log.file, log.templates, oldest_first(log.parts), backwards))
    return found


def _error_time_ranges(
    logs: list[LogSequence], severities: Numbers, times: LineTimes
) -> dict[int, list[str]]:
    """The first and last time of each template of errors."""
    ends = defaultdict(list)
    errors = np.flatnonzero(severities == ERROR)
    for log in logs:
        counts, firsts, lasts = log.count_templates(0, log.length, len(severities) - 1)
        for n in errors[counts[errors] > 0].tolist():
            ends[n].append((log.offset(int(firsts[n])), log.offset(int(lasts[n]))))
    return {number: times.period(own) for number, own in ends.items()}


def _clearest_spikes(
    logs: list[LogSequence], templates: list[Template], severities: Numbers
) -> list[Spike]:
    """The clearest spikes of all the logs. Warnings count for less."""
    counts = np.array([*(template.lines - template.repeats for template in templates), 0])
    found = [s for log in logs for s in find_spikes(log, severities, counts, _MOST_INCIDENTS)]
    # The log is left out of the comparison, as it has no order.
    return sorted(found, key=lambda spike: spike[:-1], reverse=True)[:_MOST_INCIDENTS]


def _incident(spike: Spike, templates: list[Template], times: LineTimes) -> Incident:
    ends = spike.log.offset(spike.place), spike.log.offset(spike.last)
    named = dict(spike.risen[:MOST_RISEN])
    found = constant_values([(spike.log, spike.place, spike.last + 1)], named, templates)
    same = list(map(found.get, named))
    return Incident(*ends, spike.errors, spike.expected, times.period([ends]), spike.risen, same)


def _newest_first(document: Document) -> bool:
    """Judged on neighbouring lines, since a log without years seems to go back at New Year."""
    if (read := time_reader(document)) is None:
        return False
    times = list(filter(None, map(read, document.whole.head(BLOCK).text.split("\n"))))
    return sum(map(gt, times, times[1:])) > 4 * sum(map(gt, times[1:], times)) + 4
