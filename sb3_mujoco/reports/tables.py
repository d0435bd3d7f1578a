"""The report's tables: as numbers for CSV files, and as text for people."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sb3_mujoco.reports.comparisons import Comparison
from sb3_mujoco.reports.grouping import Group, as_text, by_key, differing_keys
from sb3_mujoco.reports.statistics import band


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def final_scores(groups: Sequence[Group]) -> Table:
    """Of the finished runs alone, unless there is none."""
    rows = []
    for group in groups:
        counted = group.finished or group.records
        scores = np.array([record.returns[-1] for record in counted])
        spread = f" ± {scores.std(ddof=1):,.1f}" if len(scores) > 1 else ""
        each = (
            f"{r.seed}: {r.returns[-1]:,.1f}" + ("" if r.is_finished else f" ({r.status})")
            for r in group.records
        )
        rows.append(
            [
                group.env,
                group.method,
                f"{scores.mean():,.1f}{spread}" + ("" if group.finished else " so far"),
                f"{len(group.finished)} of {len(group.records)}",
                f"{np.mean([record.frames[-1] for record in counted]):,.0f}",
                f"{np.mean([record.wall_seconds[-1] for record in counted]) / 60:,.1f}",
                "; ".join(each),
            ]
        )
    return Table(
        ["task", "method", "final return", "finished", "frames", "minutes", "by seed"], rows
    )


def interquartile_means(comparison: Comparison) -> Table:
    rows = [
        [
            method,
            f"{iqm.value:.3f}",
            "needs two seeds on each task"
            if math.isnan(iqm.low)
            else f"{iqm.low:.3f} to {iqm.high:.3f}",
            str(n_runs),
        ]
        for method, n_runs, iqm, _ in comparison.aggregates
    ]
    return Table(["method", "interquartile mean", "95% interval", "runs"], rows)


def differences(groups: Sequence[Group]) -> dict[str, Table]:
    """By their titles: between the methods on each task, and between the tasks of each method."""
    tables = {}
    for env, own in by_key(groups, lambda group: group.env).items():
        tables[f"On {env}"] = _differences(own, [group.method for group in own])
    for method, own in by_key(groups, lambda group: group.method).items():
        tables[f"{method}, from task to task"] = _differences(own, [group.env for group in own])
    return {title: table for title, table in tables.items() if table.rows}


def _differences(groups: Sequence[Group], names: Sequence[str]) -> Table:
    settings = [group.settings for group in groups]
    rows = [
        [key, *(as_text(each.get(key)) for each in settings)] for key in differing_keys(settings)
    ]
    return Table(["key", *names], rows)


def score_rows(groups: Sequence[Group]) -> list[dict[str, object]]:
    return [
        {
            "env": group.env,
            "method": group.method,
            "seed": record.seed,
            "status": record.status,
            "frames": int(record.frames[-1]),
            "wall_seconds": record.wall_seconds[-1],
            "final_return": record.returns[-1],
            "best_return": record.returns.max(),
            "run": str(record.run.path),
        }
        for group in groups
        for record in group.records
    ]


def curve_rows(groups: Sequence[Group]) -> list[dict[str, object]]:
    names = ("frames", "mean_return", "std_return", "n_runs")
    return [
        {"env": group.env, "method": group.method, **dict(zip(names, point, strict=True))}
        for group in groups
        for point in zip(*band([(r.frames, r.returns) for r in group.records]), strict=True)
    ]


def aggregate_rows(comparisons: Sequence[Comparison]) -> list[dict[str, object]]:
    return [
        {
            "method": method,
            "tasks": " ".join(comparison.scales),
            "n_runs": n_runs,
            **dict(zip(("iqm", "low", "high"), map(float, iqm), strict=True)),
        }
        for comparison in comparisons
        for method, n_runs, iqm, _ in comparison.aggregates
    ]
