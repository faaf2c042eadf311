"""Describing what came of putting a prompt to some chunks."""

from collections.abc import Sequence

from ..models.fanout import Reading
from ..validation import Result
from .coverage import Coverage


def batch_reply(indices: Sequence[int], pieces: Sequence[Sequence[Reading]]) -> Result:
    """The keys that describe what came of some chunks. Those that were skipped have no row."""
    covered = Coverage.of_chunks(pieces).reply()
    outcomes = zip(indices, map(_outcome, pieces), strict=True)
    return {
        "successful": covered["read"],
        "failed": covered["failed"],
        "results": [{"chunk_index": index} | outcome for index, outcome in outcomes if outcome],
        "coverage": covered,
    }


def _outcome(readings: Sequence[Reading]) -> Result:
    """What came of one chunk, which may have been read in parts. Empty if it was skipped."""
    outcome: Result = {}
    done = [(n, r.completion) for n, r in enumerate(readings, 1) if r.completion]
    if len(readings) > 1 and done:
        texts = (f"[part {n} of {len(readings)}] {completion.text}" for n, completion in done)
        outcome |= {"response": "\n\n".join(texts), "parts": len(readings)}
    elif done:
        outcome["response"] = done[0][1].text
    if any(completion.cut for _, completion in done):
        outcome["cut"] = True
    if error := next((reading.error for reading in readings if reading.error), None):
        outcome |= {"failure": error.reply()} if done else error.reply()
    return outcome
