"""The scoreboard's tasks, and the manual's tables and figure from its curves."""

from pathlib import Path

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from sb3_mujoco.reports.figures import STYLE
from sb3_mujoco.reports.published import published_curves
from tables import print_table

CURVES = Path(__file__).with_name("scoreboard.csv")
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "scoreboard.png"
PUBLISHED = ("SAC of TD-MPC2", "XQC", "FlashSAC", "SimbaV2")
PUBLISHED_FRAMES = 1_000_000

_EASY = """
    acrobot-swingup ball_in_cup-catch cartpole-balance cartpole-balance_sparse cartpole-swingup
    cartpole-swingup_sparse cheetah-run finger-spin finger-turn_easy finger-turn_hard fish-swim
    hopper-hop hopper-stand pendulum-swingup quadruped-run quadruped-walk reacher-easy reacher-hard
    walker-run walker-stand walker-walk
"""
_HARD = "humanoid-stand humanoid-walk humanoid-run dog-stand dog-walk dog-trot dog-run"
GROUPS = {
    "easy": [f"dmc-{task}" for task in _EASY.split()],
    "hard": [f"dmc-{task}" for task in _HARD.split()],
    "Gymnasium": [
        f"{task}-v5" for task in ("HalfCheetah", "Ant", "Hopper", "Walker2d", "Humanoid")
    ],
}
TASKS = [env for envs in GROUPS.values() for env in envs]


def _published(env: str) -> dict[str, pd.Series]:
    """Returns by frames. Gymnasium's are labelled with their own version of the task."""
    return {
        name: pd.Series(curve.returns, curve.frames)
        for curve in published_curves(env, {"state"})
        if (name := curve.label.partition(" on ")[0]) in PUBLISHED
    }


def _summary(curves: pd.DataFrame) -> pd.DataFrame:
    """A row for each task that has been run."""
    by_env = curves.groupby(["env", "seed"]).last().groupby("env")
    ours = by_env[["score", "frames"]].mean()
    ours.insert(1, "by seed", by_env.score.agg(lambda each: ", ".join(map(_number, each))))
    ours["minutes"] = by_env.apply(_minutes)
    theirs = {
        env: {name: returns.get(PUBLISHED_FRAMES) for name, returns in _published(env).items()}
        for env in ours.index
    }
    return ours.join(pd.DataFrame(theirs, index=PUBLISHED, dtype=float).T)


def _minutes(runs: pd.DataFrame) -> str:
    """The mean on each processor, since a mean over several would describe none of them."""
    names = runs.processor.str.partition(" (")[0].str.replace("znver", "Zen ")
    means = runs.minutes.groupby(names).mean()
    return ", ".join(f"{minutes:.1f} on {name}" for name, minutes in means.items())


def _number(value: float) -> str:
    return "" if pd.isna(value) else f"{value:,.0f}"


def _cells(row: pd.Series) -> list[str]:
    score, by_seed, frames, minutes, *published = row
    ours = [f"**{_number(score)}**", by_seed, f"{frames / 1e6:.1f}M", minutes]
    return [*ours, *map(_number, published)]


def print_tables(curves: pd.DataFrame) -> None:
    """A mean is given only over a whole group."""
    summary = _summary(curves)
    for group, envs in GROUPS.items():
        rows = summary.reindex(envs).dropna(subset="score")
        if len(rows) == len(envs):
            means = rows.mean(numeric_only=True, skipna=False)
            rows.loc[f"**mean of {len(envs)}**"] = {**means, "by seed": "", "minutes": ""}
        cells = ([str(env), *_cells(row)] for env, row in rows.iterrows())
        print_table([f"{group} tasks", *summary.columns], cells)


@mpl.rc_context(STYLE)
def draw(curves: pd.DataFrame) -> None:
    figure = Figure((13, 11), layout="constrained")
    *panels, legend = figure.subplots(6, 6).flat[: len(TASKS) + 1]
    for unused in figure.axes[len(TASKS) :]:
        unused.set_axis_off()
    for env, axes in zip(TASKS, panels, strict=True):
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
