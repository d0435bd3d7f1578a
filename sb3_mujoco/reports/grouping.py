"""Which runs are seeds of one experiment, and which experiments are one method on several tasks.

A method is what the user varied: the algorithm, the label and the keys that were set by hand. Two
configs that this leaves together on one task, as after an edit to a file, are still kept apart.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sb3_mujoco.config.values import as_text
from sb3_mujoco.reports.reading import CONF_FILE, Record

_KEYS_IN_A_NAME = 3
#: People give each task its own. So these make a method only if they vary on one task.
_OF_THE_TASK = ("n_timesteps", CONF_FILE)
_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)
#: The keys and values that set a config apart from others.
_Marks = tuple[tuple[str, str], ...]


@dataclass(frozen=True, eq=False)
class Group:
    """The runs of one method on one task. They differ only in their seeds."""

    env: str
    method: str
    records: list[Record]
    #: The algorithm or the label, and the keys in which the method differs from others of those.
    family: str
    varied: dict[str, str]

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
    groups = []
    families = by_key(records, lambda record: (record.label, record.algo))
    labels = Counter(label for label, _ in families)
    algos = {algo for label, algo in families if not label}
    for (label, algo), members in families.items():
        is_clear = labels[label] == 1 and label not in algos
        family = (label if is_clear else f"{label} ({algo})") if label else algo
        methods = _merge_equal(_by_hand(members))
        for marks, name in zip(methods, _names(family, methods), strict=True):
            for method, own in _by_folder(name, methods[marks]).items():
                for full_name, same in _variants(method, own, notes):
                    groups.append(Group(same[0].env, full_name, same, family, dict(marks)))
    return in_order(groups)


def in_order(groups: Iterable[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: (group.env, in_natural_order(group.method)))


def in_natural_order(name: str) -> list[tuple[float, str]]:
    """A sorting key that puts `size=64` before `size=128`."""
    return [(_as_number(word), word) for word in name.replace("=", ", ").split(", ")]


def _as_number(word: str) -> float:
    try:
        return float(word.removeprefix("lin_").removeprefix("config "))
    except ValueError:
        return float("inf")


def differing_keys(settings: Sequence[Mapping[str, object]]) -> list[str]:
    keys = sorted({key for each in settings for key in each})
    return [key for key in keys if len({shown(each.get(key)) for each in settings}) > 1]


def shown(value: object) -> str:
    return "default" if value is None else as_text(value)


def _by_hand(records: Sequence[Record]) -> dict[_Marks, list[Record]]:
    on_tasks = by_key(records, lambda record: record.env).values()
    on_one = {key for own in on_tasks for key in differing_keys([r.by_hand for r in own])}
    keys = [
        key
        for key in differing_keys([record.by_hand for record in records])
        if key in on_one or key not in _OF_THE_TASK
    ]
    return by_key(records, lambda r: tuple((k, r.by_hand[k]) for k in keys if k in r.by_hand))


def _merge_equal(methods: dict[_Marks, list[Record]]) -> dict[_Marks, list[Record]]:
    """Setting a key to what its presets have anyway makes no other method."""
    kept: dict[_Marks, list[Record]] = {}
    configs = {marks: _configs_by_task(records) for marks, records in methods.items()}
    for marks in sorted(methods, key=len):
        fewer = (other for other in kept if _is_plainer(other, marks))
        same = next((x for x in fewer if configs[marks].items() <= configs[x].items()), marks)
        kept.setdefault(same, []).extend(methods[marks])
    return kept


def _is_plainer(one: _Marks, other: _Marks) -> bool:
    return {mark for mark in one if mark[0] != CONF_FILE} <= set(other)


def _configs_by_task(records: Sequence[Record]) -> dict[str, frozenset[str]]:
    on_tasks = by_key(records, lambda record: record.env)
    return {env: frozenset(record.config for record in own) for env, own in on_tasks.items()}


def _names(family: str, methods: Mapping[_Marks, Sequence[Record]]) -> list[str]:
    """With only the keys in which they differ. A file gives way to the few keys that it changes."""
    keys = differing_keys([dict(marks) for marks in methods])
    words = [[f"{key}={value}" for key, value in marks if key in keys] for marks in methods]
    if CONF_FILE in keys and (in_files := _keys_of_files(list(methods.values()))):
        words = [
            [f"{key}={shown(records[0].settings.get(key))}" for key in in_files]
            for records in methods.values()
        ]
    numbers = itertools.count(1)
    return [
        ", ".join([family, *(own if len(own) <= _KEYS_IN_A_NAME else [f"config {next(numbers)}"])])
        for own in words
    ]


def _keys_of_files(methods: Sequence[Sequence[Record]]) -> list[str]:
    """Those that tell the methods apart, if they are few and have one value in each method."""
    on_tasks = by_key(itertools.chain(*methods), lambda record: record.env).values()
    keys = sorted({key for own in on_tasks for key in differing_keys([r.settings for r in own])})
    values = [{tuple(shown(r.settings.get(key)) for key in keys) for r in own} for own in methods]
    are_names = all(len(own) == 1 for own in values) and len(set().union(*values)) == len(methods)
    return keys if are_names and len(keys) <= _KEYS_IN_A_NAME else []


def _by_folder(method: str, records: Sequence[Record]) -> dict[str, list[Record]]:
    """Log folders are experiments to compare if they share a seed or differ on some task."""
    for own in by_key(records, lambda record: record.env).values():
        origins = {record.origin for record in own}
        seeds = {(record.origin, record.seed) for record in own}
        share_a_seed = len(seeds) > len({seed for _, seed in seeds})
        if share_a_seed or (len(origins) > 1 and len({record.config for record in own}) > 1):
            return by_key(records, lambda record: f"{method} in {record.origin}")
    return {method: list(records)}


def _variants(
    method: str, records: Sequence[Record], notes: list[str]
) -> list[tuple[str, list[Record]]]:
    """A name and the runs for each task and config. Equal marks give equal names on all tasks."""
    tasks = [_by_marks(own, notes) for own in by_key(records, lambda record: record.env).values()]
    uses = Counter(marks for task in tasks for marks in task)
    numbered = [marks for marks in uses if len(marks) >= _KEYS_IN_A_NAME]
    variants = []
    for task in tasks:
        # A stray run must not cut its task's main config off from the other tasks.
        main = _most_finished(task) if len(tasks) > 1 else None
        for marks, own in task.items():
            words = [f"{key}={value}" for key, value in marks]
            if marks in numbered:
                words = [f"config {numbered.index(marks) + 1}"]
            is_plain = marks == main and uses[marks] == 1
            variants.append((method if is_plain else ", ".join([method, *words]), own))
    return variants


def _by_marks(on_task: Sequence[Record], notes: list[str]) -> dict[_Marks, list[Record]]:
    keys = differing_keys([record.settings for record in on_task])
    variants = by_key(on_task, lambda r: tuple((key, shown(r.settings.get(key))) for key in keys))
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
