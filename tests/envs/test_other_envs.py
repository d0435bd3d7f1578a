"""Envs of other packages, and the user's own."""

import json
import logging
from pathlib import Path

import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError, UntrustedError
from tests.support import needs, tiny, tiny_words
from tests.user_code import Counter


def long_counter(length=30):
    return Counter(length=length)


@pytest.mark.parametrize("env", [Counter, long_counter, lambda length: Counter(length=length)])
def test_a_class_or_a_factory_goes_through_the_whole_stack(env):
    venv = sm.make_vec_env(
        env, 2, action_repeat=2, frame_stack=2, discretize=3, env_kwargs={"length": 4}
    )
    venv.reset()
    assert venv.step([0, 2])[0].tolist() == [[1, 3], [1, 3]]
    assert [(i["episode"]["r"], i["action"].item()) for i in venv.step([0, 2])[3]] == [
        (4, -2),
        (4, 2),
    ]


def test_a_run_finds_its_env_class_again_but_only_with_trust():
    run = sm.train(tiny("ppo", Counter))
    assert sm.load_agent(run, trust=True).evaluate().returns == [10]
    with pytest.raises(UntrustedError):
        sm.load_agent(run)
    with pytest.raises(ConfigError, match="top level of a module"):
        tiny("ppo", lambda length: Counter(length=length))


def test_a_run_cannot_call_a_function_of_a_known_package_as_its_env():
    run = sm.train(tiny(n_timesteps=2))
    for file in (run.config_file, run.path / "run.json"):
        file.write_text(
            file.read_text().replace("dmc-cartpole-swingup", "gymnasium:pprint_registry")
        )
    with pytest.raises(UntrustedError):
        sm.load_agent(run)


def test_gymnasium_robotics_trains_with_dict_observations_and_n_steps(cli):
    needs("gymnasium_robotics")
    words = tiny_words(
        "sac", "PointMaze_UMaze-v3", n_steps=3, normalize=True, frame_stack=2, n_timesteps=50
    )
    status, out, err = cli(f"train --gym-packages gymnasium_robotics {words}")
    assert status == 0, err
    played = cli(out.splitlines()[-1].partition("sb3_mujoco ")[2], "--json")
    assert played.status == 0, played.err
    assert json.loads(played.out)["lengths"] == [25]


@pytest.mark.slow
def test_atari_trains_through_sb3s_wrapper():
    needs("ale_py")
    wrapper = "stable_baselines3.common.atari_wrappers.AtariWrapper"
    keys = {"env_wrapper": wrapper, "frame_stack": 4, "discretize": None, "episode_length": 100}
    run = sm.train(tiny("dqn", "ale_py:PongNoFrameskip-v4", n_timesteps=48, **keys))
    agent = sm.load_agent(run, gym_packages=["ale_py"])
    assert agent.model.observation_space.shape == (4, 84, 84)
    assert agent.evaluate().mean_return == run.evaluations[-1]["mean_return"]


def test_an_endless_episode_stops_evaluation_and_the_training_is_saved(monkeypatch):
    monkeypatch.setattr("sb3_mujoco.evaluation.episodes._LONGEST_EPISODE", 50)
    with pytest.raises(ConfigError, match="episode_length"):
        sm.train(tiny("ppo", Counter, episode_length=None, env_kwargs={"length": 10**9}))
    assert sm.Run(Path("logs/ppo/Counter_1")).checkpoints == [64]


def test_zoos_atari_entry_serves_every_game():
    needs("ale_py")
    Path("zoo.yml").write_text("atari: {n_timesteps: 7}\ndefault: {n_timesteps: 9}")
    budgets = [
        sm.load_config("dqn", env, "zoo.yml").n_timesteps
        for env in ("ale_py:PongNoFrameskip-v4", "CartPole-v1")
    ]
    assert budgets == [7, 9]


@pytest.mark.slow
def test_an_arm_that_draws_its_start_again_does_not_warn(caplog, monkeypatch):
    with sm.make_env("dmc-manipulation-reach_site_features") as env:
        caplog.clear()
        env.reset(seed=61)
        assert not caplog.text
        monkeypatch.setattr(logging.getLogger("absl"), "filters", [])
        env.reset(seed=61)
        assert "Failed to converge" in caplog.text
