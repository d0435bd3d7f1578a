"""The learning curves that the authors of other agents published."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from sb3_mujoco.runs.csv_files import read_table


class Source(NamedTuple):
    name: str
    credit: str


#: By the `source` column of published_returns.csv. Each row there is a mean over their runs.
SOURCES = {
    "pytorch_sac": Source(
        "pytorch_sac", "Yarats and Kostrikov, github.com/denisyarats/pytorch_sac (MIT licence)"
    ),
    "tdmpc2": Source(
        "TD-MPC2", "Hansen, Su and Wang, github.com/nicklashansen/tdmpc2 (MIT licence)"
    ),
    "SimbaV2": Source(
        "SimbaV2",
        "Lee et al., arXiv 2502.15280, github.com/DAVIAN-Robotics/SimbaV2 (Apache-2.0 licence)",
    ),
    "XQC": Source(
        "XQC",
        "Palenicek, Vogt, Watson, Posner and Peters, arXiv 2509.25174, "
        "github.com/danielpalenicek/xqc (MIT licence)",
    ),
    "FlashSAC": Source(
        "FlashSAC", "Kim et al., arXiv 2604.04539, github.com/Holiday-Robot/FlashSAC (MIT licence)"
    ),
    "DR.Q": Source(
        "DR.Q",
        "Lyu, Lin, Fujimoto, Yang, Chen, Yang, Lu and Ye, ICML 2026, "
        "github.com/dmksjfl/DR.Q (MIT licence)",
    ),
    "drqv2": Source(
        "DrQ-v2",
        "Yarats, Fergus, Lazaric and Pinto, github.com/facebookresearch/drqv2 (MIT licence)",
    ),
}


class PublishedCurve(NamedTuple):
    label: str
    source: Source
    frames: list[float]
    returns: list[float]


def published_curves(env: str, observations: set[str]) -> list[PublishedCurve]:
    """Those from `state` or `pixels`. Another version of a Gymnasium task is labelled as such."""
    curves: dict[str, PublishedCurve] = {}
    for row in _rows():
        if _task(row["env"]) == _task(env) and row["observation"] in observations:
            source, algorithm = SOURCES[row["source"]], row["algorithm"]
            label = algorithm if algorithm == source.name else f"{algorithm} of {source.name}"
            label += "" if row["env"] == env else f" on {row['env']}"
            curve = curves.setdefault(label, PublishedCurve(label, source, [], []))
            curve.frames.append(float(row["frames"]))
            curve.returns.append(float(row["mean_return"]))
    return list(curves.values())


@functools.cache
def _rows() -> list[dict[str, str]]:
    rows = read_table(Path(__file__).with_name("published_returns.csv"))
    return sorted(rows, key=lambda row: float(row["frames"]))


def _task(env: str) -> str:
    return re.sub(r"-v\d+$", "", env)
