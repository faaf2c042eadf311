"""The `templates` transform, which also gives SQL its column `template`."""

from collections.abc import Iterator

from rlm_core import Corpus, Lines

from .digest_cache import line_templates


def template_lines(corpus: Corpus, /) -> Iterator[Lines]:
    """Replace each line by its template in the digest."""
    templates, places = line_templates(corpus)
    texts, done = [template.text for template in templates], 0
    for document in corpus.documents():
        for block in document.whole.blocks():
            own = places[done : (done := done + block.line_count)].tolist()
            yield Lines(document, [texts[place] for place in own], block.numbers(), "text")
