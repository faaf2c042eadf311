"""`rlm prune`: what the store holds, and removing what has long lain unused."""

import re
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Annotated

from rlm_core import (
    Call,
    InputError,
    Result,
    Store,
    StoredItem,
    StoreError,
    about,
    operation,
    project_stores,
    prune_store,
)

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_MOST_JOBS_SHOWN = 10


def _show(reply: Result) -> str:
    lines = []
    for store in reply["stores"]:
        lines.append(store["folder"])
        lines += [f"  FAILED {store['failure']['message']}"] if "failure" in store else []
        for key, mark in (("kept", ""), ("removed", "removed"), ("would_remove", "would remove")):
            lines += [
                f"  {kind:8}{size / 1e6:>10,.1f} MB  last used {used}  {name}  {mark}".rstrip()
                for kind, name, used, size in _rows(store.get(key, []))
            ]
    lines += [reply["at_vendor"]] if "at_vendor" in reply else []
    hint = "Only caches and previous versions expire. --older-than 30d removes what is unused for 30 days."
    return "\n".join([*lines, hint] if reply["older_than"] is None else lines)


def _rows(items: list[Result]) -> Iterator[tuple[str, str, str, int]]:
    jobs = [item for item in items if item["kind"] == "job"]
    many = len(jobs) > _MOST_JOBS_SHOWN
    for item in items:
        if not (many and item["kind"] == "job"):
            yield item["kind"], item["name"], item["used"], item["bytes"]
    if many:
        used, size = max(job["used"] for job in jobs), sum(job["bytes"] for job in jobs)
        yield "jobs", f"{len(jobs):,} of them", used, size


@operation(effect="replace", local=True, show=_show)
def prune(
    call: Call,
    /,
    older_than: Annotated[str | None, about("An age, such as 12h, 30d or 4w")] = None,
    all_projects: Annotated[bool, about("Include the stores of all other projects")] = False,
    dry_run: Annotated[bool, about("Only show what would be removed")] = False,
) -> Result:
    """Show what the store holds. Given an age, remove the contexts, results and jobs unused since."""
    moment = 0 if older_than is None else time.time() - _age(older_than)
    others = project_stores(call.runtime.settings) if all_projects else []
    reports, at_vendor = list[Result](), []
    for folder in dict.fromkeys([call.store.folder, *others]):
        try:
            with closing(Store(folder)) as store:
                reports.append({"folder": str(folder)} | _prune(store, moment, dry_run))
                there = replace(call, runtime=replace(call.runtime, store=store))
                if moment and not dry_run and (left := there.clean_up_batches()):
                    at_vendor.append(f"{folder}: " * all_projects + left["at_vendor"])
        except StoreError as error:
            if not all_projects:
                raise
            reports.append({"folder": str(folder), "failure": error.reply()})
    for item in reports[0].get("removed", ()):
        if item["kind"] == "context":
            call.runtime.release(item["name"])
    success = not any("failure" in report for report in reports)
    left = {"at_vendor": "\n".join(at_vendor)} if at_vendor else {}
    return {"success": success, "older_than": older_than, "stores": reports} | left


def _prune(store: Store, moment: float, dry_run: bool) -> Result:
    kept, old = ([*map(_row, items)] for items in prune_store(store, moment, dry_run=dry_run))
    return {"kept": kept, "would_remove" if dry_run else "removed": old}


def _row(item: StoredItem) -> Result:
    used = time.strftime("%Y-%m-%d %H:%M", time.localtime(item.used))
    return {"kind": item.kind, "name": item.paths or item.name, "used": used, "bytes": item.size}


def _age(text: str) -> float:
    """Seconds. A bare "m" is refused: it might mean months, and minutes would remove everything."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([a-z]+?)s?", text.strip().lower())
    units = [n for name, n in _SECONDS.items() if found and name.startswith(found[2])]
    if not (found and units) or found[2] == "m":
        raise InputError(f"'{text}' is not an age. Give one such as 90min, 12h, 30d or 4w.")
    return float(found[1]) * units[0]
