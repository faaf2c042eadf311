"""Starting, during a long load, the workers that the first search would otherwise wait for."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Timer

from rlm_core import Corpus, RLMError, Runtime, most_workers, page_of, run_filter

_SECONDS_OF_A_SHORT_LOAD = 0.025
_started = Event()


@contextmanager
def warming_up(runtime: Runtime) -> Iterator[None]:
    """The first time that a block takes a while, make a tiny search on each core meanwhile."""
    count = 0 if _started.is_set() else most_workers()
    timers = [Timer(_SECONDS_OF_A_SHORT_LOAD, _search, [runtime]) for _ in range(count)]
    for timer in timers:
        timer.start()
    try:
        yield
    finally:
        for timer in timers:
            timer.cancel()
            timer.join()


def _search(runtime: Runtime) -> None:
    _started.set()
    corpus = Corpus.of("a")
    # A look-around needs every engine. Any error is left for a real search to report.
    with suppress(RLMError), run_filter(runtime, corpus, "regex", "a(?!b)", {}) as found:
        page_of(corpus, found, 0, 1)
