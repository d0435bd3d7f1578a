"""The report's tables: as numbers for CSV files, and as text for people."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sb3_mujoco.envs.step_types import TERM_PREFIX
from sb3_mujoco.reports.comparisons import Comparison
from sb3_mujoco.reports.grouping import Group, by_key, differing_keys, shown
from sb3_mujoco.reports.reading import SUCCESS_RATE, Record
from sb3_mujoco.reports.statistics import Estimate, band


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def final_scores(groups: Sequence[Group]) -> Table:
    """Of the finished runs alone, unless there is none."""
    rows, has_successes = [], any(SUCCESS_RATE in r.extras for g in groups for r in g.records)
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
                *([_final_mean(counted, SUCCESS_RATE, ".0%")] if has_successes else []),
                f"{len(group.finished)} of {len(group.records)}",
                f"{np.mean([record.frames[-1] for record in counted]):,.0f}",
                f"{np.mean([record.wall_seconds[-1] for record in counted]) / 60:,.1f}",
                "; ".join(each),
            ]
        )
    scores_header = ["final return", "success"] if has_successes else ["final return"]
    return Table(
        ["task", "method", *scores_header, "finished", "frames", "minutes", "by seed"], rows
    )


def reward_terms(groups: Sequence[Group]) -> Table | None:
    """On one task: what each term adds to an episode of the last evaluation."""
    keys = dict.fromkeys(
        k for g in groups for r in g.records for k in r.extras if k != SUCCESS_RATE
    )
    rows = [
        [group.method, *(_final_mean(group.finished or group.records, key, ",.1f") for key in keys)]
        for group in groups
    ]
    names = [key.removeprefix(TERM_PREFIX) for key in keys]
    return Table(["terms of the final return", *names], rows) if keys else None


def _final_mean(records: Sequence[Record], key: str, form: str) -> str:
    values = [record.extras[key][-1] for record in records if key in record.extras]
    return format(np.mean(values), form) if values else ""


def interquartile_means(comparison: Comparison) -> Table:
    rows = [[row.method, *_cells(row.iqm), str(row.n_runs)] for row in comparison.aggregates]
    return Table(["method", "interquartile mean", "95% interval", "runs"], rows)


def improvements(comparison: Comparison) -> Table | None:
    rows = [[*pair, *_cells(chance)] for pair, chance in comparison.improvements().items()]
    header = ["method", "against", "probability of improvement", "95% bootstrap interval"]
    return Table(header, rows) if rows else None


def _cells(estimate: Estimate) -> list[str]:
    value, low, high = estimate
    interval = "needs two seeds on each task" if math.isnan(low) else f"{low:.3f} to {high:.3f}"
    return [f"{value:.3f}", interval]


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
    keys = differing_keys(settings)
    rows = [
        [name, *(shown(each.get(key)) for key in keys)]
        for name, each in zip(names, settings, strict=True)
    ]
    return Table(["", *keys], rows if keys else [])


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
            "best_return": record.best_return,
            "run": str(record.run.path),
            SUCCESS_RATE: record.extras.get(SUCCESS_RATE, [""])[-1],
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
            "method": row.method,
            "tasks": " ".join(comparison.scales),
            "n_runs": row.n_runs,
            **dict(zip(("iqm", "low", "high"), map(float, row.iqm), strict=True)),
        }
        for comparison in comparisons
        for row in comparison.aggregates
    ]


def improvement_rows(comparisons: Sequence[Comparison]) -> list[dict[str, object]]:
    return [
        {
            "method": method,
            "against": other,
            "tasks": " ".join(comparison.scales),
            **dict(zip(("probability", "low", "high"), map(float, chance), strict=True)),
        }
        for comparison in comparisons
        for (method, other), chance in comparison.improvements().items()
    ]
