"""The summary as an SVG: for each task, the score and the tokens as the input grows."""

import math
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlm_core import InputError

from .baseline import PLAIN
from .report import group_by, heading, short
from .tasks import FAMILIES
from .trial_runner import Row

# Mid-tones on no background, which read on a white page and on a black one.
_NOT_SPACE = "#7a838d"
_COLOURS = ("#e5533d", "#2f81f7", "#1fa37a", "#b98410", "#a371f7", "#db61a2", "#1b9aaa")
_MARKERS = "osD^vP*"
_STYLE: Any = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), _NOT_SPACE),
    **dict.fromkeys(("xtick.color", "ytick.color", "grid.color"), _NOT_SPACE),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "text.parse_math"), False),
    "grid.alpha": 0.2,
    "font.size": 10.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "svg.fonttype": "none",
    "svg.hashsalt": "rlm",
}
_NO_SCORE = -0.14


def draw(reply: Row, path: Path) -> None:
    """Write the plot of a benchmark's reply."""
    tasks = group_by(reply["summary"], "task")
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(max(9, 2.3 * len(tasks)), 5.6), layout="constrained")
        grid = figure.subplots(
            2, len(tasks), sharex=True, sharey="row", squeeze=False, height_ratios=(3, 2)
        )
        for (task, entries), (above, below) in zip(tasks.items(), grid.T, strict=True):
            above.set_title(FAMILIES[task].title.replace(" (", "\n("), fontsize=11, weight="bold")
            _panel(above, below, entries, reply["window"])
        grid[0, 0].set_ylabel("Score, simulated" if reply["simulated"] else "Score")
        grid[1, 0].set_ylabel("Model tokens used")
        grid[1, len(tasks) // 2].set_xlabel("Tokens of input")
        title = f"{heading(reply)}; lines are set slightly apart"
        if reply["simulated"]:
            title += "\nIt shows what rlm puts before a model, not any model's accuracy"
        figure.suptitle(title, fontsize=12)
        keys = {
            label: handle
            for axes in grid[0]
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        figure.legend(keys.values(), keys, loc="outside lower center", ncols=5, frameon=False)
        try:
            figure.savefig(path, format="svg", transparent=True, metadata={"Date": None})
        except OSError as error:
            raise InputError(f"Cannot write the plot to {path}: {error.strerror}.") from None


def _panel(above: Axes, below: Axes, entries: list[Row], window: int) -> None:
    strategies = group_by(entries, "strategy")
    for number, (strategy, own) in enumerate(strategies.items()):
        # Equal scores are common, so each line lies a little above the last.
        lift = (number - (len(strategies) - 1) / 2) * 0.022
        colour, marker = _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]
        style: Any = {"color": colour, "marker": marker, "markersize": 4, "linewidth": 1.5}
        sizes = [entry["size"] for entry in own]
        scores = [math.nan if e["score"] is None else e["score"] + lift for e in own]
        label = "plain prompt, cut to fit" if strategy == PLAIN else strategy
        above.plot(sizes, scores, label=label, **style)
        below.plot(sizes, [entry["tokens"] or math.nan for entry in own], **style)
        statuses = dict.fromkeys(status for entry in own for status in entry["statuses"])
        for status in (status for status in statuses if status not in ("completed", "partial")):
            lost = [entry["size"] for entry in own if status in entry["statuses"]]
            label = f"{strategy}: {status.replace('_', ' ')}"
            above.plot(lost, [_NO_SCORE + lift] * len(lost), "x", color=colour, label=label)
    above.set_ylim(-0.22, 1.1)
    above.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
    highest = max(max(entry["size"], entry["tokens"], 1000) for entry in entries)
    below.set_ylim(100, 3 * highest)
    below.set(xscale="log", yscale="log")
    for axis in (below.xaxis, below.yaxis):
        axis.set_major_formatter(lambda value, _: short(value))
    for axes in (above, below):
        axes.axvline(window, color=_NOT_SPACE, linestyle="--", linewidth=1, label="the window")
        axes.minorticks_off()
        axes.grid(axis="y")
