"""The scoreboard's tasks and seeds. Never tune on those seeds, or on the unseen tasks."""

from typing import Any

import sb3_mujoco as sm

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
    "Gymnasium": [f"{task}-v5" for task in "HalfCheetah Ant Hopper Walker2d Humanoid".split()],
}
#: The agent of the first seed of each comes with the package.
BUNDLED = [env for envs in GROUPS.values() for env in envs]

#: With the success rates in percent of TD-MPC2 and of its SAC after 1M frames, from Hansen, Su and
#: Wang (github.com/nicklashansen/tdmpc2, MIT). Theirs are on Meta-World's v2.
UNSEEN = {
    "Meta-World": {
        "reach-v3": (97, 47),
        "push-v3": (90, 73),
        "pick-place-v3": (83, 7),
        "door-open-v3": (97, 23),
        "drawer-open-v3": (100, 50),
        "drawer-close-v3": (100, 100),
        "button-press-topdown-v3": (100, 100),
        "peg-insert-side-v3": (100, 100),
        "window-open-v3": (97, 100),
        "window-close-v3": (100, 100),
    },
    "MyoSuite": {
        "myoHandReachRandom-v0": (83, 27),
        "myoHandPoseRandom-v0": (0, 0),
        "myoHandObjHoldRandom-v0": (57, 0),
        "myoHandKeyTurnRandom-v0": (0, 0),
        "myoHandPenTwirlRandom-v0": (40, 0),
    },
}
TASKS = [*BUNDLED, *(task for tasks in UNSEEN.values() for task in tasks)]


def seeds_of(task: str) -> tuple[int, ...]:
    return (201, 202, 203)[: 3 if task in GROUPS["easy"] else 2 if task in BUNDLED else 1]


def config_of(task: str, **options: Any) -> sm.Config:
    if task in UNSEEN["Meta-World"]:
        task, options = "metaworld:Meta-World/MT1", {**options, "env_kwargs": {"env_name": task}}
    elif task in UNSEEN["MyoSuite"]:
        task = f"myosuite:{task}"
    return sm.load_config("xqc", task, device="cpu", verbose=0, **options)
