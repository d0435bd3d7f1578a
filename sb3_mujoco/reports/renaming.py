"""The names that the user gives to methods, for one report."""

from collections.abc import Sequence
from dataclasses import replace

from sb3_mujoco.errors import ConfigError
from sb3_mujoco.reports.grouping import Group, by_key, in_order


def renamed(groups: Sequence[Group], new_names: Sequence[tuple[str, str]]) -> list[Group]:
    """An old name is a method's, or the algorithm or label with which several methods begin."""
    methods = dict.fromkeys(group.method for group in groups)
    names: dict[str, str] = {}
    for old, new in new_names:
        if old not in {*methods, *(group.family for group in groups)}:
            known = ", ".join(map(repr, methods))
            raise ConfigError(f"--rename: no method is named {old!r}. The methods are {known}.")
        if not new.strip() or names.setdefault(old, new.strip()) != new.strip():
            raise ConfigError(f"--rename: give {old!r} one new name that is not empty.")

    def name_of(group: Group) -> str:
        keys = group.method.removeprefix(group.family)
        return names.get(group.method, names.get(group.family, group.family) + keys)

    for name, own in by_key(groups, name_of).items():
        if len(olds := dict.fromkeys(group.method for group in own)) > 1:
            raise ConfigError(
                f"--rename: {' and '.join(map(repr, olds))} would have the same name, {name!r}. "
                "Different methods are never averaged, so give each its own name."
            )
    return in_order(
        replace(group, method=name_of(group), family=names.get(group.family, group.family))
        for group in groups
    )
