"""Whether replacing a context would lose text that is nowhere else."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..text.corpus import Corpus, Entry
from .block_hashes import of_whole_blocks, with_hashes
from .staleness import changed_paths

LOADED, DERIVED = "load ", "derived from "
"""How the recipe starts of a context that was read from paths, or computed from the text with a hash."""


def missing_from(new: Corpus, entries: Sequence[Entry]) -> list[Entry]:
    """The documents that a new text has neither whole nor as the start of a longer one."""
    hashes = {entry.hashes for entry in new.entries}
    others = [e for e in entries if e.end > e.start and not (e.hashes and e.hashes in hashes)]
    sources, namesakes = {entry.source for entry in others}, defaultdict(list)
    for entry in new.entries:
        if entry.source in sources:
            namesakes[entry.source].append(entry)
    return [e for e in others if not any(_extends(new, own, e) for own in namesakes[e.source])]


def are_in_their_files(entries: Sequence[Entry], watched: Mapping[str, str]) -> bool:
    """Whether a load could read some documents again. One with no stamp may depend on any path."""
    if not all(entry.file in watched for entry in entries):
        return False
    if all(entry.stamp for entry in entries):
        watched = {entry.file: watched[entry.file] for entry in entries if entry.file}
    return not any(changed_paths(watched))


def _extends(new: Corpus, longer: Entry, old: Entry) -> bool:
    """Only the last block of the old text has to be hashed."""
    end, known = longer.start + old.end - old.start, of_whole_blocks(old)
    if not (old.hashes and end <= longer.end and longer.hashes.startswith(known)):
        return False
    return with_hashes(longer._replace(end=end, hashes=known), new.data).hashes == old.hashes
