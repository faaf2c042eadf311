"""Computing a digest from a text's events and templates."""

from collections.abc import Sequence

from rlm_core import Corpus

from .clocks import streams_of
from .digest_types import ERROR, WARNING, Digest, Template
from .event_stream import EventStream, Numbers, split_by
from .incidents import find_incidents
from .line_values import constant_values
from .suspects import lasting_silences
from .templates import Log

_MOST_COMPARED, _MOST_SILENCES = 20, 10


def analyse(
    corpus: Corpus, logs: Sequence[Log], templates: list[Template], numbers: Numbers
) -> Digest:
    """The digest. `numbers` has the template of each line."""
    streams, note = streams_of(corpus, logs, numbers)
    incidents = find_incidents(streams, templates)
    named = {suspect.offset for incident in incidents for suspect in incident.suspects}
    silences = [s for stream in streams for s in lasting_silences(stream) if s.offset not in named]
    errors, warnings = (sum(int((log.levels == n).sum()) for log in logs) for n in (ERROR, WARNING))
    if loose := sum(template.lines for template in templates if template.loose):
        note += (
            f" {loose:,} lines were too varied for templates of their own. They are counted under "
            "templates that end in <...>, and rare lines among them are not listed."
        )
    described = _with_error_facts(templates, streams)
    return Digest(described, incidents, silences[:_MOST_SILENCES], errors, warnings, note.strip())


def _with_error_facts(templates: list[Template], streams: Sequence[EventStream]) -> list[Template]:
    """Each error that is all on one clock gets its period, and the most frequent their constants."""
    described = templates.copy()
    failing = [n for n, template in enumerate(templates) if template.level == ERROR]
    compared = failing[:_MOST_COMPARED]
    for stream in streams:
        errors = (stream.level == ERROR).nonzero()[0]
        for own in split_by(errors, stream.kind[errors]):
            if (template := templates[number := stream.kind[own[0]]]).lines == len(own):
                same = constant_values(stream, own, template.text) if number in compared else None
                described[number] = template._replace(
                    period=stream.period(own[0], own[-1]), same=same
                )
    return described
