"""Which runs are seeds of one experiment, and which experiments are one method on several tasks."""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sb3_mujoco.reports.reading import Record

_KEYS_IN_A_NAME = 2


@dataclass(frozen=True, eq=False)
class Group:
    """The runs of one method on one task. They differ only in their seeds."""

    env: str
    method: str
    records: list[Record]

    @property
    def settings(self) -> dict[str, Any]:
        return {"algo": self.records[0].algo, **self.records[0].settings}

    @property
    def finished(self) -> list[Record]:
        return [record for record in self.records if record.is_finished]


def by_key(items: Iterable[Any], key: Callable[[Any], Hashable]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def group_records(records: Sequence[Record], notes: list[str]) -> list[Group]:
    """A method is named by its algorithm, and by its folder and settings where that is needed."""
    groups = []
    for algo, of_algo in by_key(records, lambda record: record.algo).items():
        by_origin = by_key(of_algo, lambda record: record.origin)
        methods = {algo: of_algo}
        if any(_clash(*pair) for pair in itertools.combinations(of_algo, 2)):
            methods = {f"{algo} in {origin}": each for origin, each in by_origin.items()}
        for method, members in methods.items():
            for env, on_env in by_key(members, lambda record: record.env).items():
                variants = list(by_key(on_env, _config).values())
                names = _variant_names([variant[0].settings for variant in variants])
                for name, variant in zip(names, variants, strict=True):
                    groups.append(Group(env, method + name, _one_per_seed(variant, notes)))
    return sorted(groups, key=lambda group: (group.env, group.method))


def differing_keys(settings: Sequence[dict[str, Any]]) -> list[str]:
    keys = sorted({key for each in settings for key in each})
    return [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]


def as_text(value: Any) -> str:
    """A setting as a config has it."""
    if value is None:
        return "default"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _config(record: Record) -> str:
    return json.dumps(record.settings, sort_keys=True)


def _clash(one: Record, other: Record) -> bool:
    """Whether two log folders are experiments to compare, and not more seeds of one."""
    is_rival = one.origin != other.origin and one.env == other.env
    return is_rival and (one.seed == other.seed or _config(one) != _config(other))


def _variant_names(settings: list[dict[str, Any]]) -> list[str]:
    if len(settings) == 1:
        return [""]
    if len(keys := differing_keys(settings)) > _KEYS_IN_A_NAME:
        return [f", config {number}" for number in range(1, len(settings) + 1)]
    return ["".join(f", {key}={as_text(each.get(key))}" for key in keys) for each in settings]


def _one_per_seed(records: list[Record], notes: list[str]) -> list[Record]:
    """A repeat of a seed is no new evidence, and would narrow the intervals."""
    kept = []
    for repeats in by_key(records, lambda record: record.seed).values():
        *others, best = sorted(repeats, key=lambda record: (record.is_finished, record.frames[-1]))
        notes += [f"Left out: {r.run.path} repeats the seed of {best.run.path}." for r in others]
        kept.append(best)
    return sorted(kept, key=lambda record: record.seed)
