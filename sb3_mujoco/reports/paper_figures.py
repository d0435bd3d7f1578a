"""The figures that are drawn for one column of a paper: all tasks at once, and a grid's keys."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter
from matplotlib.typing import ColorType

from sb3_mujoco.reports.comparisons import Aggregate, Comparison
from sb3_mujoco.reports.figures import STYLE, draw_band, draw_published, wrapped
from sb3_mujoco.reports.grouping import Group, by_key, differing_keys, in_natural_order
from sb3_mujoco.reports.published import PublishedCurve
from sb3_mujoco.reports.statistics import interquartile_mean

COLUMN_STYLE: dict[Any, object] = {
    **STYLE,
    "font.size": 7,
    "axes.titlesize": 6,
    "legend.fontsize": 6,
    "axes.titlepad": 2,
    "axes.labelpad": 2,
    "axes.linewidth": 0.5,
    "lines.linewidth": 1,
    "lines.markersize": 3,
    "legend.handlelength": 1.4,
    "legend.columnspacing": 1,
    "legend.labelspacing": 0.25,
    "xtick.labelsize": 6,
    "ytick.labelsize": 6,
    "xtick.major.size": 1.5,
    "ytick.major.size": 1.5,
    "xtick.major.pad": 1.5,
    "ytick.major.pad": 1.5,
    "figure.constrained_layout.h_pad": 0.02,
    "figure.constrained_layout.w_pad": 0.02,
}
_COLUMN_INCHES, _LINE_INCHES = 3.3, 0.11
_LETTERS_IN_A_COLUMN, _LETTERS_OF_PUBLISHED = 68, 28
#: By the number of panels in a row.
_PANEL_INCHES = {1: 1.7, 2: 1.15, 3: 0.62}


def overview(
    tasks: Mapping[str, Sequence[Group]],
    published: Mapping[str, Sequence[PublishedCurve]],
    comparison: Comparison | None,
    colors: Mapping[str, ColorType],
) -> Figure:
    """The aggregate curve, if there are several tasks, and below it a panel for each task."""
    has_aggregate = comparison is not None and len(comparison.scales) > 1
    n_columns = 1 if len(tasks) == 1 else 2 if len(tasks) in (2, 4) else 3
    n_rows = math.ceil(len(tasks) / n_columns)
    entries = [Line2D([], [], color=color, label=name) for name, color in colors.items()]
    longest = max(*map(len, colors), _LETTERS_OF_PUBLISHED if any(published.values()) else 0)
    across = max(1, min(3, _LETTERS_IN_A_COLUMN // (longest + 6)))
    lines = sum(wrapped(name).count("\n") + 1 for name in colors) + 3 * any(published.values())
    heights = [1.3] * has_aggregate + [n_rows * _PANEL_INCHES[n_columns] + 0.35]
    size = _COLUMN_INCHES, sum(heights) + _LINE_INCHES * (math.ceil(lines / across) + 0.5)
    figure = Figure(size, layout="constrained")
    parts = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    if comparison and has_aggregate:
        _aggregate_curve(parts[0].subplots(), comparison, colors)
    panels = parts[-1].subplots(n_rows, n_columns, squeeze=False).ravel()
    for axes in panels[len(tasks) :]:
        axes.remove()
    others: dict[str, Line2D] = {}
    for axes, (env, groups) in zip(panels, tasks.items(), strict=False):
        for group in groups:
            draw_band(axes, [(r.frames, r.returns) for r in group.records], colors[group.method])
        # In a small panel, several grey curves would hide the user's.
        curves = published[env] if len(tasks) == 1 else _best(published[env], axes.get_xlim()[1])
        for line in draw_published(axes, curves, marks=len(tasks) == 1):
            line.set_label(line.get_label() if len(tasks) == 1 else "best published")
            others[str(line.get_label())] = line
        axes.set_title(textwrap.fill(env.removeprefix("dmc-"), 66 // n_columns - 2, max_lines=2))
        _few_ticks(axes, 5 if n_columns == 1 else 3)
    parts[-1].supxlabel("frames", fontsize=7)
    parts[-1].supylabel("return", fontsize=7)
    handles = [*entries, *others.values()]
    labels = [wrapped(str(line.get_label())) for line in handles]
    figure.legend(handles, labels, loc="outside lower center", ncols=across)
    return figure


def _best(curves: Sequence[PublishedCurve], frames: float) -> list[PublishedCurve]:
    """The one that is highest where the user's runs end."""
    within = [curve for curve in curves if curve.frames[0] <= frames]
    return sorted(within, key=lambda c: -np.interp(frames, c.frames, c.returns))[:1]


def _few_ticks(axes: Axes, count: int) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if max(map(abs, axes.get_ylim())) >= 900:
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))


def _aggregate_curve(axes: Axes, comparison: Comparison, colors: Mapping[str, ColorType]) -> None:
    lengths = list(comparison.longest().values())
    is_in_frames = max(lengths) < 1.02 * min(lengths)  # Runs end at the end of an iteration.
    for row in comparison.aggregates:
        shares, iqm = comparison.curve(row)
        x, color = shares * (max(lengths) if is_in_frames else 1), colors[row.method]
        axes.plot(x, iqm.value, color=color, marker="o" if len(x) == 1 else None)
        axes.fill_between(x, iqm.low, iqm.high, color=color, alpha=0.15, linewidth=0)
    axes.set(title=f"all {len(lengths)} tasks", ylabel="IQM of scaled return", xlim=(0, None))
    axes.set_xlabel("frames" if is_in_frames else "share of each task's frames")
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if is_in_frames else PercentFormatter(1))


def varied_keys(comparison: Comparison) -> dict[str, list[str]]:
    """For each algorithm or label, the keys that were set by hand to several values."""
    found = {}
    for family, rows in by_key(comparison.aggregates, lambda row: row.groups[0].family).items():
        marks = [row.groups[0].varied for row in rows]
        keys = [k for k in differing_keys(marks) if len({x[k] for x in marks if k in x}) > 1]
        if keys:
            found[family] = keys
    return found


def score_by_key(comparison: Comparison, family: str, keys: Sequence[str]) -> Figure:
    """Black pools the runs with each value. A grey line holds the other keys at one setting."""
    rows = [row for row in comparison.aggregates if row.groups[0].family == family]
    n_columns = min(2, len(keys))
    n_rows = math.ceil(len(keys) / n_columns)
    figure = Figure((_COLUMN_INCHES, 0.2 + 1.5 * n_rows), layout="constrained")
    panels = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False).ravel()
    for axes in panels[len(keys) :]:
        axes.remove()
    is_one_task = len(comparison.scales) == 1
    low, high = next(iter(comparison.scales.values())) if is_one_task else (0, 1)
    for axes, key in zip(panels, keys, strict=False):
        _draw_key(axes, [row for row in rows if key in row.groups[0].varied], key, low, high)
    figure.suptitle(wrapped(family), fontsize=7)
    figure.supylabel("IQM of final return" if is_one_task else "IQM of scaled return", fontsize=7)
    return figure


def _draw_key(axes: Axes, rows: Sequence[Aggregate], key: str, low: float, high: float) -> None:
    by_value = by_key(rows, lambda row: row.groups[0].varied[key])
    values = sorted(by_value, key=in_natural_order)
    settings = by_key(
        rows, lambda r: str({k: x for k, x in r.groups[0].varied.items() if k != key})
    )
    for alike in settings.values() if len(settings) > 1 else ():
        points = sorted((values.index(r.groups[0].varied[key]), float(r.iqm.value)) for r in alike)
        x, y = np.transpose(points)
        axes.plot(x, low + (high - low) * y, ".-", color="0.7", linewidth=0.6)
    pooled = []
    for value in values:
        on_tasks = zip(*(row.scores for row in by_value[value]), strict=True)
        pooled.append(interquartile_mean([*map(np.concatenate, on_tasks)]))
    middle, lower, upper = low + (high - low) * np.transpose(pooled)
    axes.plot(middle, "o-", color="black")
    axes.vlines(range(len(values)), lower, upper, color="black")
    labels = [
        textwrap.shorten(value, 24, placeholder="...") if " " in value else value[-24:]
        for value in values
    ]
    is_crowded = sum(map(len, labels)) > 20
    axes.set_xticks(
        range(len(values)), labels, rotation=30 * is_crowded, ha="right" if is_crowded else "center"
    )
    axes.set(xlabel=textwrap.fill(key, 28), xlim=(-0.4, len(values) - 0.6))
