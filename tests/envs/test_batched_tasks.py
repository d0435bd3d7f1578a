"""Each task of the `batch` back end is the task that `dummy` takes from dm_control or Gymnasium."""

from contextlib import closing

import mujoco
import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.envs.sources.dm_control_suite import DMC_TASKS
from sb3_mujoco.envs.tasks.table import BATCHED_TASKS
from tests.support import assert_close, random_actions, whole_steps

LOCOMOTION = [f"{name}-v5" for name in ("Ant", "HalfCheetah", "Hopper", "Humanoid", "Walker2d")]
SPREADS = (0, 0.01, 0.03, 0.1, 0.3, 1)


def test_the_benchmarking_tasks_quadruped_dog_and_gymnasiums_locomotion_are_there():
    from dm_control import suite

    four_legged = [names for names in suite.ALL_TASKS if names[0] in ("quadruped", "dog")]
    wanted = {f"dmc-{domain}-{task}" for domain, task in (*suite.BENCHMARKING, *four_legged)}
    assert {*wanted, *LOCOMOTION} <= BATCHED_TASKS.keys() <= {*DMC_TASKS, *LOCOMOTION}


@pytest.mark.parametrize("env_id", BATCHED_TASKS)
def test_it_gives_what_dummy_gives(env_id):
    options = {"seed": 5, "action_repeat": 2, "episode_length": 29}
    with (
        closing(sm.make_vec_env(env_id, 2, vec_env="batch", **options)) as batch,
        closing(sm.make_vec_env(env_id, 2, vec_env="dummy", **options)) as dummy,
    ):
        assert batch.observation_space == dummy.observation_space
        assert batch.action_space == dummy.action_space
        assert_close(batch.reset(), dummy.reset())
        too_strong = [1.2 * action for action in random_actions(dummy, 35)]
        assert_close(whole_steps(batch, too_strong), whole_steps(dummy, too_strong))

        # Random actions earn next to nothing, so go on from states with every level of reward.
        rng, rewards = np.random.default_rng(0), []
        for spread in SPREADS:
            for env, moves_to_goal in zip(dummy.envs, (False, True), strict=True):
                scatter(env, env_id, rng, spread, moves_to_goal)
            sm.set_state(batch, sm.get_state(dummy))
            actions = [spread * action for action in random_actions(dummy, 2)]
            expected = whole_steps(dummy, actions)
            assert_close(whole_steps(batch, actions), expected)
            rewards += [step[1] for step in expected]
        assert np.ptp(rewards) > 0.3


def scatter(env, env_id, rng, spread, moves_to_goal):
    """Put a single env near its model's default pose, which is upright, or near its goal."""
    scene = env.get_wrapper_attr("scene")
    model, data = scene.model, scene.data
    data.qpos, data.qvel = model.qpos0, 0
    mujoco.mj_forward(model, data)
    if moves_to_goal:
        to_goal(model, data, *DMC_TASKS.get(env_id, (None, None)))
    mujoco.mj_integratePos(model, data.qpos, rng.normal(size=model.nv), spread / 2)
    data.qvel += rng.normal(scale=5 * spread, size=model.nv)
    mujoco.mj_forward(model, data)


def to_goal(model, data, domain, task):
    if domain == "ball_in_cup":
        data.qpos[2:] = (data.site("target").xpos - data.body("ball").xpos)[::2]
    elif domain in ("reacher", "swimmer", "fish"):
        seeker = {"reacher": "finger", "swimmer": "nose", "fish": "mouth"}[domain]
        model.geom("target").pos += data.geom(seeker).xpos - data.geom("target").xpos
    elif domain == "finger":
        model.site("target").pos = data.site("tip").xpos
        data.joint("hinge").qvel = -30 if task == "spin" else 0
    elif domain == "manipulator":
        prop = task.partition("_")[2]
        target = model.body(f"target_{prop}")
        data.joint(f"{prop}_x").qpos, _, data.joint(f"{prop}_z").qpos = target.pos
        data.joint(f"{prop}_y").qpos = 2 * np.arctan2(target.quat[2], target.quat[0])
    elif task == "escape":
        data.joint("root").qpos[:3] = 20, 0, 6
    elif task == "fetch":
        data.joint("ball_root").qpos[:2] = 0.1
        data.joint("root").qpos[0] = -1
    else:
        data.qvel[1 if domain == "walker" else 0] = 4
