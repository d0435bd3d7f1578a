"""The real MuJoCo Playground."""

import imageio.v3 as imageio
import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError
from tests.support import assert_same_run, needs, tiny
from tests.training.test_resume import interrupt
from tests.user_code import HOOK

pytestmark = pytest.mark.slow
TASK = "playground-CartpoleSwingup"


@pytest.fixture(autouse=True)
def _needs_playground():
    needs("mujoco_playground")


def test_steps_are_those_of_playgrounds_own_task(messages):
    import jax

    env = sm.make_vec_env(TASK.lower(), 2, seed=0)
    env.reset()
    assert "Compiling playground-CartpoleSwingup" in messages()[0]
    second = jax.tree.map(lambda leaf: leaf[1], env.episodes.simulator.state)
    expected = jax.jit(env.episodes.simulator.task.step)(second, np.array([0.5], np.float32))
    observations, rewards, *_ = env.step(np.array([[-1], [0.5]]))
    np.testing.assert_allclose(
        [*observations[1], rewards[1]], [*expected.obs, expected.reward], atol=1e-6
    )


@pytest.mark.gl
def test_a_run_resumes_exactly_and_replays_as_a_gif(hook):
    config = tiny("ppo", TASK, n_envs=2, callback=HOOK)
    run = sm.resume(interrupt(config, hook, 10), trust=True)
    assert run.metadata["vec_env"] == "playground"
    assert_same_run(run, sm.train(config))
    scores = sm.load_agent(run, trust=True).evaluate(video="agent.gif")
    assert scores.mean_return == run.evaluations[-1]["mean_return"]
    images = imageio.imread("agent.gif").astype(int)
    assert images[0].std() > 10
    assert np.abs(images[0] - images[-1]).max() > 50


@pytest.mark.parametrize("entry", ["state", "other"])
def test_of_dict_observations_the_state_entry_is_used(entry):
    from mujoco_playground import dm_control_suite
    from mujoco_playground._src.dm_control_suite import cartpole

    class WithDict(cartpole.Balance):
        def _get_obs(self, data, info):
            return {entry: data.qpos, "privileged_state": data.qvel}

    def make(**config):
        return WithDict(swing_up=False, sparse=False, **config)

    dm_control_suite.register_environment(f"With_{entry}", make, cartpole.default_config)
    if entry == "state":
        assert sm.make_vec_env("playground-With_state").observation_space.shape == (2,)
    else:
        with pytest.raises(ConfigError, match="and no `state`"):
            sm.make_vec_env("playground-With_other")


def test_a_misspelt_task_or_key_is_named():
    with pytest.raises(ConfigError, match="Did you mean 'playground-CheetahRun'"):
        sm.make_env("playground-CheetaRun")
    with pytest.raises(ConfigError, match="no_such_key"):
        sm.make_env(TASK, env_kwargs={"no_such_key": 1})
