"""The report's figures."""

import io
import itertools
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from matplotlib.typing import ColorType, RcKeyType

from sb3_mujoco.reports.comparisons import THRESHOLDS, Comparison
from sb3_mujoco.reports.grouping import Group
from sb3_mujoco.reports.published import PublishedCurve
from sb3_mujoco.reports.statistics import band

#: Names are shown as they are, and never read as TeX. Type 42 fonts are what journals ask for.
STYLE: dict[RcKeyType, object] = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
}
_SIZE_INCHES = (9, 3.4)
_PUBLISHED_MARKERS = "os^DvPX"
_LABEL_WIDTH = 44


def colors_of(methods: Iterable[str]) -> dict[str, ColorType]:
    """A method has one colour in every figure. Grey is kept for the published curves."""
    palette = [
        mpl.colormaps["tab20"](index) for index in (0, 2, 4, 6, 8, 10, 12, 16, 18, 1, 3, 5, 7, 9)
    ]
    return dict(zip(sorted(set(methods)), itertools.cycle(palette), strict=False))


def learning_curves(
    groups: Sequence[Group], published: Sequence[PublishedCurve], colors: Mapping[str, ColorType]
) -> Figure:
    figure = Figure(_SIZE_INCHES, layout="constrained")
    over_frames, over_time = figure.subplots(1, 2, sharey=True)
    for group in groups:
        records, color = group.records, colors[group.method]
        seeds = "1 seed" if len(records) == 1 else f"{len(records)} seeds"
        label = f"{_wrapped(group.method)} ({seeds})"
        _draw_band(over_frames, [(r.frames, r.returns) for r in records], color, label)
        _draw_band(over_time, [(r.wall_seconds / 60, r.returns) for r in records], color, None)
    longest = max(record.frames[-1] for group in groups for record in group.records)
    for curve, marker in zip(published, itertools.cycle(_PUBLISHED_MARKERS), strict=False):
        shown = slice(np.searchsorted(curve.frames, longest * 0.99) + 1)
        over_frames.plot(
            curve.frames[shown],
            curve.returns[shown],
            f":{marker}",
            color="0.45",
            markersize=3.5,
            linewidth=1,
            label=f"{curve.label}, published",
        )
    over_frames.set(xlabel="frames", ylabel="return", xlim=(0, None))
    over_frames.xaxis.set_major_formatter(EngFormatter(sep=""))
    over_time.set(xlabel="minutes", xlim=(0, None))
    figure.suptitle(groups[0].env, x=0.01, ha="left", fontweight="bold")
    figure.legend(loc="outside right center")
    return figure


def _draw_band(
    axes: Axes, curves: Sequence[tuple[np.ndarray, np.ndarray]], color: ColorType, label: str | None
) -> None:
    """The mean is solid where all the runs are there, and dashed where only some are."""
    x, mean, std, count = band(curves)
    is_whole = count == len(curves)
    marker = "o" if is_whole.sum() == 1 else None
    axes.plot(x[is_whole], mean[is_whole], color=color, label=label, marker=marker, linewidth=1.8)
    axes.fill_between(x, mean - std, mean + std, count > 1, color=color, alpha=0.2, linewidth=0)
    if not is_whole.all():
        axes.plot(x[count > 1], mean[count > 1], "--", color=color, linewidth=1.8)
        for xs, ys in curves:
            axes.plot(xs, ys, ".-", color=color, alpha=0.45, linewidth=0.7, markersize=2.5)


def aggregates(comparison: Comparison, colors: Mapping[str, ColorType]) -> Figure:
    rows = comparison.aggregates
    figure = Figure((_SIZE_INCHES[0], max(2.6, 0.45 * len(rows))), layout="constrained")
    means, profiles = figure.subplots(1, 2)
    for index, (method, _, iqm, profile) in enumerate(rows):
        color = colors[method]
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
    means.set_yticks(range(len(rows)), [_wrapped(row.method) for row in rows])
    means.set(xlabel="interquartile mean of the scaled score", ylim=(len(rows) - 0.5, -0.5))
    profiles.set(
        xlabel="scaled score", ylabel="share of runs above it", xlim=(0, 1), ylim=(0, 1.02)
    )
    return figure


def render(figure: Figure) -> dict[str, bytes]:
    contents = {"png": io.BytesIO(), "pdf": io.BytesIO()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The tables show such names.
        for kind, content in contents.items():
            figure.savefig(content, format=kind, dpi=170)
    return {kind: content.getvalue() for kind, content in contents.items()}


def _wrapped(name: str) -> str:
    return textwrap.fill(name, _LABEL_WIDTH, max_lines=3, placeholder=" ...")
