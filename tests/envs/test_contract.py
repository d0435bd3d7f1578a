"""What every MuJoCo task must do. The raw simulators are the truth."""

import gymnasium
import numpy as np
import pytest
from dm_control import suite
from gymnasium.utils.env_checker import check_env

import sb3_mujoco as sm
from sb3_mujoco.envs.families.dm_control_suite import DMC_TASKS
from tests.support import assert_equal, random_actions, rollout

V5_TASKS = [
    spec.id
    for spec in gymnasium.registry.values()
    if "gymnasium.envs.mujoco." in str(spec.entry_point) and spec.version == 5
]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:gymnasium")  # infinite bounds


@pytest.fixture(scope="module", params=[*DMC_TASKS, *V5_TASKS])
def task(request):
    """An id and its env, which the tests use one after another."""
    with sm.make_env(request.param, episode_length=12) as env:
        yield request.param, env


def raw_dmc(env_id, seed, actions):
    raw = suite.load(*DMC_TASKS[env_id], task_kwargs={"random": seed})
    raw.physics._make_rendering_contexts = lambda: None
    low, high = raw.action_spec().minimum, raw.action_spec().maximum
    if env_id.startswith("dmc-lqr"):  # Its bounds of 1e10 mean "none".
        low, high = -1.0, 1.0

    def flat(step):
        return np.concatenate([np.ravel(x) for x in step.observation.values()]).astype(np.float32)

    first = flat(raw.reset())
    steps = [raw.step((high + low) / 2 + (high - low) / 2 * a.astype(float)) for a in actions]
    return first, [[flat(step), step.reward] for step in steps]


def raw_gymnasium(env_id, seed, actions):
    raw = gymnasium.make(env_id)
    return raw.reset(seed=seed)[0], [raw.step(action)[:2] for action in actions]


def test_a_used_env_gives_the_trajectory_of_a_fresh_raw_one(task):
    env_id, env = task
    actions = random_actions(env, 8)
    env.reset(seed=1)
    rollout(env, actions)
    ours = env.reset(seed=7)[0], [env.step(action)[:2] for action in actions[:3]]
    assert_equal(ours, (raw_dmc if env_id in DMC_TASKS else raw_gymnasium)(env_id, 7, actions[:3]))
    assert all(env.observation_space.contains(observation) for observation, _ in ours[1])
    assert not np.shares_memory(ours[1][0][0], ours[1][1][0])


def test_gymnasiums_checker_passes_with_its_determinism_checks(task):
    env_id, env = task
    check_env(env, skip_render_check=True, skip_close_check=True)
    if env_id in DMC_TASKS:
        assert env.observation_space.dtype == np.float32
        assert env.action_space == gymnasium.spaces.Box(-1, 1, env.action_space.shape)


def test_freeze_undoes_a_look_ahead_past_the_episodes_end(task):
    _, env = task
    env.reset(seed=2)
    rollout(env, random_actions(env, 5))
    actions = random_actions(env, 10, seed=1)
    with sm.freeze(env):
        expected = rollout(env, actions)
    with sm.freeze(env):
        env.reset(seed=9)
        rollout(env, actions[:3])
    assert len(expected) > len(actions)
    assert_equal(rollout(env, actions), expected)
