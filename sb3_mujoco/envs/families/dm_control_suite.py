"""The dm_control suite's tasks, listed here because importing the suite fixes its GL back end."""

import re

_TASKS_BY_DOMAIN = {
    "acrobot": "swingup swingup_sparse",
    "ball_in_cup": "catch",
    "cartpole": "balance balance_sparse swingup swingup_sparse two_poles three_poles",
    "cheetah": "run",
    "dog": "stand walk trot run fetch",
    "finger": "spin turn_easy turn_hard",
    "fish": "upright swim",
    "hopper": "stand hop",
    "humanoid": "stand walk run run_pure_state",
    "humanoid_CMU": "stand walk run",
    "lqr": "lqr_2_1 lqr_6_2",
    "manipulator": "bring_ball bring_peg insert_ball insert_peg",
    "pendulum": "swingup",
    "point_mass": "easy hard",
    "quadruped": "walk run escape fetch",
    "reacher": "easy hard",
    "stacker": "stack_2 stack_4",
    "swimmer": "swimmer6 swimmer15",
    "walker": "stand walk run",
}

#: Env id -> (domain, task)
DMC_TASKS = {
    f"dmc-{domain}-{task}": (domain, task)
    for domain, tasks in _TASKS_BY_DOMAIN.items()
    for task in tasks.split()
}


def _letters(spelling: str) -> str:
    """What is left of a spelling without its prefix, version, separators and letter case."""
    bare = re.sub(r"^(dm[-_]?control|dmc|dm)[-_./: ]|-v0$", "", spelling.strip().lower())
    return re.sub(r"^cup", "ballincup", re.sub(r"[-_./ ]", "", bare))


_IDS_BY_LETTERS = {_letters(env_id): env_id for env_id in DMC_TASKS}


def find_dmc_id(spelling: str) -> str | None:
    """The `dmc-<domain>-<task>` id that `spelling` means, if it means one."""
    return _IDS_BY_LETTERS.get(_letters(spelling))
