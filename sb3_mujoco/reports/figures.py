"""The report's figures."""

import io
import itertools
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter
from matplotlib.typing import ColorType

from sb3_mujoco.reports.comparisons import THRESHOLDS, Comparison
from sb3_mujoco.reports.grouping import Group, in_natural_order
from sb3_mujoco.reports.published import SOURCES, PublishedCurve, Source
from sb3_mujoco.reports.reading import SUCCESS_RATE
from sb3_mujoco.reports.statistics import band

#: Names are shown as they are, and never read as TeX. Type 42 fonts are what journals ask for.
STYLE: dict[Any, object] = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "font.size": 9,
    "lines.linewidth": 1.8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
}
_SIZE_INCHES = (9, 3.4)
_PUBLISHED_MARKERS = "os^DvPX"
_TAB20_WITHOUT_GREY = (0, 2, 4, 6, 8, 10, 12, 16, 18, 1, 3, 5, 7, 9)
_LABEL_WIDTH = 44


def colors_of(methods: Iterable[str]) -> dict[str, ColorType]:
    """A method has one colour in every figure. Grey is kept for the published curves."""
    names = sorted(set(methods), key=in_natural_order)
    palette: list[ColorType] = [mpl.colormaps["tab20"](index) for index in _TAB20_WITHOUT_GREY]
    if len(names) > len(palette):
        palette = list(mpl.colormaps["turbo"](np.linspace(0, 1, len(names))))
    return dict(zip(names, palette, strict=False))


def learning_curves(
    groups: Sequence[Group], published: Sequence[PublishedCurve], colors: Mapping[str, ColorType]
) -> Figure:
    """The return over frames and over time and, where the task has it, the success rate."""
    has_successes = any(SUCCESS_RATE in r.extras for group in groups for r in group.records)
    lines = len(published) + sum(wrapped(group.method).count("\n") + 1 for group in groups)
    figure = Figure(
        (_SIZE_INCHES[0], max(_SIZE_INCHES[1], 0.2 * lines + 0.3)), layout="constrained"
    )
    over_frames, over_time, *successes = figure.subplots(1, 3 if has_successes else 2)
    over_time.sharey(over_frames)
    for group in groups:
        records, color = group.records, colors[group.method]
        seeds = "1 seed" if len(records) == 1 else f"{len(records)} seeds"
        label = f"{wrapped(group.method)} ({seeds})"
        draw_band(over_frames, [(r.frames, r.returns) for r in records], color, label)
        draw_band(over_time, [(r.wall_seconds / 60, r.returns) for r in records], color)
        if rates := [
            (r.frames, r.extras[SUCCESS_RATE]) for r in records if SUCCESS_RATE in r.extras
        ]:
            draw_band(successes[0], rates, color)
    draw_published(over_frames, published, marks=True)
    for axes in (over_frames, *successes):
        axes.set(xlabel="frames", xlim=(0, axes.get_xlim()[1]))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    for axes in successes:
        axes.set(ylabel="success rate", ylim=(-0.02, 1.02))
    over_frames.set(ylabel="return")
    over_time.set(xlabel="minutes", xlim=(0, None))
    over_time.tick_params(labelleft=False)
    figure.suptitle(groups[0].env, x=0.01, ha="left", fontweight="bold")
    figure.legend(loc="outside right center")
    return figure


def draw_band(
    axes: Axes,
    curves: Sequence[tuple[np.ndarray, np.ndarray]],
    color: ColorType,
    label: str | None = None,
) -> None:
    """The mean is solid where all the runs are there, and dashed where only some are."""
    x, mean, std, count = band(curves)
    is_whole = count == len(curves)
    marker = "o" if is_whole.sum() == 1 else None
    axes.plot(x[is_whole], mean[is_whole], color=color, label=label, marker=marker)
    axes.fill_between(x, mean - std, mean + std, count > 1, color=color, alpha=0.15, linewidth=0)
    if not is_whole.all():
        axes.plot(x[count > 1], mean[count > 1], "--", color=color)
        for xs, ys in curves:
            axes.plot(xs, ys, ".-", color=color, alpha=0.45, linewidth=0.6, markersize=2)


def draw_published(axes: Axes, curves: Sequence[PublishedCurve], *, marks: bool) -> list[Line2D]:
    """After the user's runs, which set the axes. Those may at most double in height for these."""
    end, (low, high) = axes.get_xlim()[1], axes.get_ylim()
    lines, seen = [], [low, high]
    for curve, marker in zip(curves, itertools.cycle(_PUBLISHED_MARKERS), strict=False):
        frames, returns = np.array(curve.frames), np.array(curve.returns)
        near = (frames <= end) & (abs(returns - (high + low) / 2) <= 1.5 * (high - low))
        if near.any():
            seen += [*returns[near]]
            style = f":{marker}" if marks or near.sum() == 1 else ":"
            label = f"{curve.label}, published"
            size = 0.5 * mpl.rcParams["lines.markersize"]
            lines += axes.plot(frames, returns, style, color="0.45", ms=size, lw=0.9, label=label)
            lines[-1].set_gid(curve.source.name)
    margin = 0.03 * (high - low) if lines else 0
    axes.set(xlim=(0, end), ylim=(min(seen) - margin, max(seen) + margin))
    return lines


def sources_shown(figure: Figure) -> set[Source]:
    names = {line.get_gid() for line in figure.findobj(Line2D)}
    return {source for source in SOURCES.values() if source.name in names}


def aggregates(comparison: Comparison, colors: Mapping[str, ColorType]) -> Figure:
    rows = comparison.aggregates
    figure = Figure((_SIZE_INCHES[0], max(2.6, 0.45 * len(rows))), layout="constrained")
    means, profiles = figure.subplots(1, 2)
    for index, row in enumerate(rows):
        color, iqm, profile = colors[row.method], row.iqm, row.profile
        means.plot(
            [iqm.low, iqm.high],
            [index] * 2,
            color=color,
            linewidth=9,
            alpha=0.35,
            solid_capstyle="butt",
        )
        means.plot(iqm.value, index, "|", color=color, markersize=15, markeredgewidth=2.5)
        profiles.step(THRESHOLDS, profile.value, where="post", color=color)
        profiles.fill_between(
            THRESHOLDS, profile.low, profile.high, step="post", color=color, alpha=0.2, linewidth=0
        )
    if len(rows) == 1:  # With nothing to compare it to, a close-up would mislead.
        means.set_xlim(min(0, means.get_xlim()[0]), max(1, means.get_xlim()[1]))
    means.set_yticks(range(len(rows)), [wrapped(row.method) for row in rows])
    means.set(xlabel="interquartile mean of the scaled score", ylim=(len(rows) - 0.5, -0.5))
    profiles.set(
        xlabel="scaled score", ylabel="share of runs above it", xlim=(0, 1), ylim=(0, 1.02)
    )
    return figure


def render(figure: Figure, dots_per_inch: int = 150) -> dict[str, bytes]:
    contents = {"png": io.BytesIO(), "pdf": io.BytesIO()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The tables show such names.
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # Laying it out takes most of the time, so once serves.
        for kind, content in contents.items():
            figure.savefig(content, format=kind, dpi=dots_per_inch)
    return {kind: content.getvalue() for kind, content in contents.items()}


def wrapped(name: str) -> str:
    return textwrap.fill(name, _LABEL_WIDTH, max_lines=3, placeholder=" ...")
