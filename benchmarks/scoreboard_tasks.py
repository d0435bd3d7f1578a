"""The scoreboard's tasks and seeds. Never tune on those seeds, or on the unseen tasks."""

from typing import Any

import sb3_mujoco as sm
from sb3_mujoco.runs.pretrained import pretrained_path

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

#: With the scores of DrQ-v2 after 500,000 frames, from github.com/facebookresearch/drqv2 (MIT).
PIXELS = {
    "dmc-cartpole-swingup from pixels": 846,
    "dmc-ball_in_cup-catch from pixels": 844,
    "dmc-finger-spin from pixels": 789,
    "dmc-reacher-easy from pixels": 751,
    "dmc-walker-walk from pixels": 722,
    "dmc-cheetah-run from pixels": 603,
}
MODES = ("color_hard", "video_easy")
DISTRACTED = [
    f"dmc-{env} under {mode}" for env in ("cartpole-swingup", "walker-walk") for mode in MODES
]
#: Their teachers are the bundled agents.
STUDENTS = [f"dmc-{env} from a teacher" for env in ("walker-run", "quadruped-walk")]
WITH_SUCCESS = [task for tasks in UNSEEN.values() for task in tasks]
TASKS = [*BUNDLED, *WITH_SUCCESS, *PIXELS, *DISTRACTED, *STUDENTS]
_CHANGED = tuple(f"dmc-{x}" for x in "acrobot ball cartpole dog finger pendulum reacher".split())
#: Their presets were chosen after seeing that seed.
_SAW_201 = [*(task for task in BUNDLED if task.startswith(_CHANGED)), *STUDENTS]


def seeds_of(task: str) -> tuple[int, ...]:
    count = 3 if task in GROUPS["easy"] else 1 if task in (*WITH_SUCCESS, *DISTRACTED) else 2
    first = 202 if task in _SAW_201 else 201
    return tuple(range(first, first + count))


def config_of(task: str, **options: Any) -> sm.Config:
    algo, (env, *words) = "xqc", task.split()
    if task in UNSEEN["Meta-World"]:
        env, options["env_kwargs"] = "metaworld:Meta-World/MT1", {"env_name": task}
    elif task in UNSEEN["MyoSuite"]:
        env = f"myosuite:{task}"
    elif task in STUDENTS:
        algo, options["teacher"] = "distill", str(pretrained_path("xqc", env))
    elif words:
        options |= {"preset": "pixels"} | ({"distractors": words[-1]} if task in DISTRACTED else {})
    return sm.load_config(algo, env, device="cpu", verbose=0, **options)
