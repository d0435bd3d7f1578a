"""Which runs are seeds of one experiment, and which experiments are one method on several tasks."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sb3_mujoco.reports.reading import Record

_KEYS_IN_A_NAME = 2
_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)
#: The keys and values that set a config apart from the others on its task.
_Marks = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Group:
    """The runs of one method on one task. They differ only in their seeds."""

    env: str
    method: str
    records: list[Record]

    @property
    def settings(self) -> dict[str, object]:
        return {"algo": self.records[0].algo, **self.records[0].settings}

    @property
    def finished(self) -> list[Record]:
        return [record for record in self.records if record.is_finished]


def by_key(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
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
            groups += _variants(method, members, notes)
    return sorted(groups, key=lambda group: (group.env, group.method))


def differing_keys(settings: Sequence[dict[str, object]]) -> list[str]:
    keys = sorted({key for each in settings for key in each})
    return [key for key in keys if len({as_text(each.get(key)) for each in settings}) > 1]


def as_text(value: object) -> str:
    """A setting as a config has it."""
    if value is None:
        return "default"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _clash(one: Record, other: Record) -> bool:
    """Whether two log folders are experiments to compare, and not more seeds of one."""
    if one.origin == other.origin or one.env != other.env:
        return False
    return one.seed == other.seed or bool(differing_keys([one.settings, other.settings]))


def _variants(method: str, records: Sequence[Record], notes: list[str]) -> list[Group]:
    """One group for each task and config. Equal marks give equal names on all tasks."""
    tasks = [_by_marks(own, notes) for own in by_key(records, lambda record: record.env).values()]
    uses = Counter(marks for task in tasks for marks in task)
    numbered = [marks for marks in uses if len(marks) > _KEYS_IN_A_NAME]
    groups = []
    for task in tasks:
        # A stray run must not cut its task's main config off from the other tasks.
        main = _most_finished(task) if len(tasks) > 1 else None
        for marks, own in task.items():
            words = [f"config {numbered.index(marks) + 1}"] if marks in numbered else marks
            name = method if marks == main and uses[marks] == 1 else ", ".join([method, *words])
            groups.append(Group(own[0].env, name, own))
    return groups


def _by_marks(on_task: Sequence[Record], notes: list[str]) -> dict[_Marks, list[Record]]:
    keys = differing_keys([record.settings for record in on_task])
    variants = by_key(on_task, lambda r: tuple(f"{k}={as_text(r.settings.get(k))}" for k in keys))
    return {marks: _one_per_seed(own, notes) for marks, own in variants.items()}


def _most_finished(task: dict[_Marks, list[Record]]) -> _Marks | None:
    """None if there is a tie."""
    by_count = by_key(task, lambda marks: sum(record.is_finished for record in task[marks]))
    first, *tied = by_count[max(by_count)]
    return None if tied else first


def _one_per_seed(records: list[Record], notes: list[str]) -> list[Record]:
    """A repeat of a seed is no new evidence, and would narrow the intervals."""
    kept = []
    for repeats in by_key(records, lambda record: record.seed).values():
        *others, best = sorted(repeats, key=lambda record: (record.is_finished, record.frames[-1]))
        notes += [f"Left out: {r.run.path} repeats the seed of {best.run.path}." for r in others]
        kept.append(best)
    return sorted(kept, key=lambda record: record.seed)
