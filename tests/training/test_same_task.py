"""The task that is trained, scored and replayed is the one that the user described."""

import json
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import yaml
from stable_baselines3.common.vec_env import VecNormalize

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError
from tests.support import needs, table, tiny
from tests.training.test_resume import check_exact
from tests.user_code import HOOK, AddReward, Goal

NORMALIZERS = [
    {"vec_env_wrapper": VecNormalize},
    {"vec_env_wrapper": VecNormalize, "normalize": True},
    {"env_wrapper": gymnasium.wrappers.NormalizeObservation},
    {"env_wrapper": gymnasium.wrappers.NormalizeObservation, "vec_env": "subproc"},
]


@pytest.mark.parametrize("keys", NORMALIZERS)
def test_a_wrappers_statistics_are_shared_frozen_and_saved(keys, hook):
    moments = {}

    def note(model):
        record = model.env.get_attr("obs_rms")[0] if "env_wrapper" in keys else None
        record = record or model.env.venv.obs_rms if keys.get("normalize") else record
        moments.update(vars(record or model.env.obs_rms))

    hook(note)
    run = sm.train(tiny("ppo", "Pendulum-v1", **{"normalize": False, **keys}, callback=HOOK))
    agent = sm.load_agent(run, trust=True)
    assert agent.evaluate().mean_return == run.evaluations[-1]["mean_return"]
    with closing(agent.make_env()) as env, closing(sm.make_vec_env("Pendulum-v1")) as raw:
        inner = env.venv if keys.get("normalize") else env
        for _ in range(2):  # so they are frozen
            inner.seed(0), raw.seed(0)
            expected = (raw.reset() - moments["mean"]) / np.sqrt(moments["var"] + 1e-8)
            np.testing.assert_allclose(inner.reset(), expected.clip(-10, 10), rtol=1e-4)


@pytest.mark.parametrize("keys", NORMALIZERS[::2])
def test_and_resumed(keys, hook):
    check_exact(hook, "ppo", "Hopper-v5", **{"normalize": False, **keys}, frame_stack=None)


def spellings(env, frames):
    """A cartpole's frame lasts 0.01 s."""
    if env == "Pendulum-v1":
        return [{"episode_length": frames}, {"env_kwargs": {"max_episode_steps": frames}}]
    limit = {"time_limit": (frames - 0.5) / 100}
    own = ({"episode_length": frames}, limit, {"task_kwargs": limit})
    return [{"episode_length": frames}, *({"env_kwargs": each} for each in own)]


@pytest.mark.parametrize(
    ("env", "earlier", "later"),
    [
        (env, earlier, later)
        for env in ("dmc-cartpole-balance", "Pendulum-v1")
        for earlier in spellings(env, 5)
        for later in spellings(env, 8)
    ],
)
@pytest.mark.thorough("balance-earlier1")
def test_the_later_length_wins_however_each_is_spelled(env, earlier, later):
    Path("c.yml").write_text(
        yaml.safe_dump({env: {"n_timesteps": 16, "buffer_size": 9, **earlier}})
    )

    def lengths(**keys):
        run = sm.train(sm.load_config("sac", env, "c.yml", eval_episodes=1, verbose=0, **keys))
        agent = sm.load_agent(run)
        changed = agent.evaluate(**spellings(env, 3)[-1])
        return int(table(run, "episodes")[0]["length"]), *agent.evaluate().lengths, *changed.lengths

    assert lengths(eval_env_kwargs=later) == (5, 8, 3)
    assert lengths(**later) == (8, 8, 3)


def test_two_lengths_in_one_layer_are_refused():
    with pytest.raises(ConfigError, match="each set the episode's length"):
        tiny(env_kwargs={"episode_length": 9})
    with pytest.raises(ConfigError, match="each set the episode's length"):
        sm.make_env("cheetah-run", episode_length=5, env_kwargs={"task_kwargs": {"time_limit": 1}})


def test_a_run_of_an_earlier_format_keeps_the_length_that_it_was_scored_on():
    run = sm.train(tiny(episode_length=None, env_kwargs={"episode_length": 5}, n_timesteps=8))
    metadata = {**run.metadata, "format": 2}
    del metadata["conventions"]
    metadata["hyperparameters"] |= {"episode_length": 7, "eval_env_kwargs": {"episode_length": 9}}
    (run.path / "run.json").write_text(json.dumps(metadata))
    run.config_file.write_text(yaml.safe_dump({metadata["env"]: metadata["hyperparameters"]}))
    assert sm.load_agent(run).evaluate().lengths == [5]
    assert sm.load_agent(sm.resume(run, n_timesteps=16)).evaluate().lengths == [5]
    assert {row["length"] for row in table(run, "episodes")} == {"5"}


@pytest.mark.gl
def test_a_task_that_builds_a_new_model_is_drawn_and_watched_live():
    push = np.ones(1, np.float32)
    with sm.make_env("tests.user_robots:Rebuilt", pixels={"size": 48, "camera": "side"}) as env:
        first = env.reset(seed=0)[0]
        last = [env.step(push)[0] for _ in range(30)][-1]
        assert first.max() > 100
        assert (first != last).any()
        env.unwrapped.data.qvel[:] = 1e30
        assert env.step(push)[4]["physics_diverged"]


def test_a_tasks_own_render_is_used():
    with sm.make_env("tests.user_robots:Painted", seed=0, render_mode="rgb_array") as env:
        assert env.render().shape == (8, 8, 3)


@pytest.mark.parametrize(
    "keys",
    [{"frame_stack": 3}, {"action_repeat": 2}, {"delay_reward": 2}, {"env_wrapper": AddReward}],
)
def test_her_is_refused_where_it_would_relabel_with_other_rewards(keys):
    config = tiny("sac", Goal, replay_buffer_class="HerReplayBuffer", **keys)
    with pytest.raises(ConfigError, match="other rewards than the real ones"):
        sm.train(config)
    assert not Path("logs").exists()


@pytest.mark.slow
def test_a_playground_tasks_own_repeat_is_applied():
    needs("mujoco_playground")

    def play(steps, **keys):
        keys = {"episode_length": 6, **keys}
        with sm.make_env("playground-CartpoleBalance", seed=0, env_kwargs=keys) as env:
            return [env.step(np.ones(1)) for _ in range(steps)]

    single, repeated = play(6), play(2, action_repeat=3)
    np.testing.assert_allclose(repeated[-1][0], single[-1][0], atol=1e-5)
    assert sum(step[1] for step in repeated) == pytest.approx(sum(step[1] for step in single))
    assert [step[3] for step in repeated] == [False, True]
