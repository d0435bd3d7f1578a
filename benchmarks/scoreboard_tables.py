"""The manual's tables and figure, from the scoreboard's curves."""

from pathlib import Path

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from sb3_mujoco.reports.figures import STYLE
from sb3_mujoco.reports.published import published_curves
from scoreboard_tasks import BUNDLED, GROUPS, PIXELS, STUDENTS, UNSEEN
from tables import print_table

CURVES, MINUTES, DISTRACTORS = (
    Path(__file__).with_name(f"scoreboard{x}.csv") for x in ("", "_minutes", "_distractors")
)
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "scoreboard.png"
PUBLISHED = ("XQC", "FlashSAC", "SimbaV2", "DR.Q")
PUBLISHED_FRAMES = 1_000_000


def _published(env: str) -> dict[str, pd.Series]:
    """Returns by frames. Gymnasium's are labelled with their own version of the task."""
    return {
        name: pd.Series(curve.returns, curve.frames)
        for curve in published_curves(env, {"state"})
        if (name := curve.label.partition(" on ")[0]) in PUBLISHED
    }


def _summary(curves: pd.DataFrame, frames: int) -> pd.DataFrame:
    """A row for each task that has been run, with its last evaluation up to `frames` too."""
    by_env = curves.groupby(["env", "seed"]).last().groupby("env")
    early = curves[curves.frames <= 1.001 * frames].groupby(["env", "seed"]).last()
    columns = {
        "score": by_env.score.mean(),
        "by seed": by_env.score.agg(lambda each: ", ".join(map(_number, each))),
        "frames": by_env.frames.mean(),
        "minutes": pd.read_csv(MINUTES, index_col="env").minutes,
        f"at {frames / 1e6:g}M": early.groupby("env").score.mean(),
    }
    return pd.DataFrame(columns).dropna(subset="score")


def _number(value: float) -> str:
    return "" if pd.isna(value) else f"{value:,.0f}"


def _print_group(name: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    """A mean is given only over a whole group."""
    rows = theirs.join(ours, how="inner")[[*ours, *theirs]]
    if len(rows) == len(theirs):
        means = rows.mean(numeric_only=True, skipna=False)
        rows.loc[f"**mean of {len(rows)}**"] = {**means, "by seed": ""}
    cells = (
        [env, f"**{_number(score)}**", by_seed, f"{frames / 1e6:.2g}M", *map(_number, rest)]
        for env, score, by_seed, frames, *rest in rows.itertuples()
    )
    print_table([f"{name} tasks", *rows.columns], cells)


def print_tables(curves: pd.DataFrame) -> None:
    ours = _summary(curves, PUBLISHED_FRAMES)
    for group, envs in GROUPS.items():
        theirs = {x: {k: y.get(PUBLISHED_FRAMES) for k, y in _published(x).items()} for x in envs}
        _print_group(group, ours, pd.DataFrame(theirs, index=PUBLISHED, dtype=float).T)
    for group, rates in UNSEEN.items():
        _print_group(group, ours, pd.DataFrame(rates, index=["TD-MPC2", "its SAC"]).T)
    from_pixels = _summary(curves, PUBLISHED_FRAMES // 2)
    _print_group("pixel", from_pixels, pd.DataFrame({"DrQ-v2": PIXELS}))
    scores = curves.groupby(["env", "seed"]).score.last()
    teachers = {x: scores[x.split()[0]].iloc[0] for x in STUDENTS}
    _print_group("student", from_pixels, pd.DataFrame({"teacher": teachers}, dtype=float))
    if DISTRACTORS.exists():
        under = pd.read_csv(DISTRACTORS).drop(columns="seed").groupby("env").mean()
        print_table(["trained on", *under], ([x, *map(_number, y)] for x, *y in under.itertuples()))
    runs = curves[curves.env.isin(BUNDLED)].groupby(["env", "seed"])
    dips = runs.score.agg(lambda scores: 1 - scores.iloc[-1] / scores.nlargest(3).mean())
    print("\nThe ends that lie furthest below the mean of a run's best three evaluations:")
    print(dips.nlargest(5).map("{:.0%}".format).to_string(header=False))
    print(f"The most memory: {curves.megabytes.max()} MB")


@mpl.rc_context(STYLE)
def draw(curves: pd.DataFrame) -> None:
    figure = Figure((13, 11), layout="constrained")
    *panels, legend = figure.subplots(6, 6).flat[: len(BUNDLED) + 1]
    for unused in figure.axes[len(BUNDLED) :]:
        unused.set_axis_off()
    for env, axes in zip(BUNDLED, panels, strict=True):
        for name, returns in _published(env).items():
            axes.plot(returns, ":", color=f"C{PUBLISHED.index(name)}", label=f"{name}, published")
        for _, run in curves[curves.env == env].groupby("seed"):
            axes.plot(run.frames, run.score, color="black", label="our preset, each seed")
        axes.set(title=env.removeprefix("dmc-"), xlim=(0, None), ylim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    lines = {line.get_label(): line for axes in panels for line in axes.lines}
    legend.legend(handles=list(lines.values()), loc="center left")
    figure.supxlabel("frames")
    figure.supylabel("return")
    figure.savefig(FIGURE, dpi=80)
