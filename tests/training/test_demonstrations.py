"""Datasets out and in: Minari's format, and replay buffers that start from demonstrations."""

import json
import os
import signal
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError, InputError, Interrupted
from tests.support import assert_equal, assert_same_run, needs, tiny
from tests.user_code import HOOK

RANDOM = "collect --random --env dmc-cartpole-swingup -n 50 -params episode_length:20"


def test_a_buffer_starts_with_every_transition_and_no_return_spans_two_episodes(cli, hook):
    cli("collect --random --env Hopper-v5 -n 100")
    data, found = dict(np.load("dataset.npz")), {}

    def look(model):
        buffer = model.replay_buffer
        for name in (
            "observations",
            "next_observations",
            "actions",
            "rewards",
            "dones",
            "timeouts",
        ):
            found.setdefault(name, getattr(buffer, name)[: buffer.pos].swapaxes(0, 1).copy())

    hook(look)
    sm.train(tiny(env="Hopper-v5", n_envs=3, demonstrations="dataset.npz", callback=HOOK))
    assert found["rewards"].shape == (3, 34)
    for name in ("observations", "next_observations", "actions", "rewards"):
        np.testing.assert_allclose(np.concatenate(found[name])[:100], data[name], atol=1e-6)
    assert data["terminated"].any()
    assert_equal((found["dones"] - found["timeouts"]).ravel()[:100], data["terminated"])
    assert found["dones"][:, -1].all()
    goes_on = found["dones"][:, :-1] == 0
    assert_equal(found["next_observations"][:, :-1][goes_on], found["observations"][:, 1:][goes_on])


@pytest.mark.parametrize("algo", ["sac", "xqc", "dqn"])
def test_a_resume_is_exact_and_needs_the_dataset_no_more(cli, hook, algo):
    cli(RANDOM, "discretize:3" * (algo == "dqn"))
    config = tiny(algo, n_envs=2, buffer_size=120, demonstrations="dataset.npz", callback=HOOK)
    hook()
    whole = sm.train(config)
    hook(lambda model: model.num_timesteps == 90 and signal.raise_signal(signal.SIGINT))
    with pytest.raises(Interrupted) as stop:
        sm.train(config)
    hook()
    os.remove("dataset.npz")
    assert_same_run(sm.resume(stop.value.path, trust=True), whole)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action_repeat": 2}, "action_repeat 1, and this run has 2"),
        ({"env": "dmc-cartpole-balance"}, "the env dmc-cartpole-swingup, and this run has dmc-"),
        ({"delay_reward": 5}, "delay_reward unset, and this run has 5"),
        ({"env_wrapper": "gymnasium.wrappers.NormalizeReward"}, "NormalizeReward"),
        ({"frame_stack": 2}, r"`observations` of the shape \(50, 5\), .* \(50, 10\)"),
        ({"demonstrations": "short.npz"}, r"`episode_starts` of the shape \(3,\)"),
        ({"algo": "ppo"}, "ppo has no replay buffer"),
        ({"buffer_size": 40}, "Raise buffer_size"),
        ({"demonstrations": "gone.npz"}, "there is no"),
        ({"demonstrations": "text.npz"}, "damaged"),
        ({"demonstrations": "nan.npz"}, "`rewards` that are not finite"),
        ({"demonstrations": "wild.npz"}, "actions outside"),
    ],
)
def test_a_dataset_that_does_not_fit_is_refused(cli, changes, message):
    cli(RANDOM)
    data = dict(np.load("dataset.npz"))
    Path("text.npz").write_text("no")
    np.savez("nan.npz", **{**data, "rewards": data["rewards"] * np.nan})
    np.savez("short.npz", **{**data, "episode_starts": np.ones(3)})
    np.savez("wild.npz", **{**data, "actions": data["actions"] * 9})
    with pytest.raises(InputError, match=message):
        sm.train(tiny(**{"demonstrations": "dataset.npz", **changes}))
    assert not Path("logs").exists()


@pytest.mark.slow
def test_minari_loads_a_dataset_and_its_recovered_env_gives_the_same_steps(cli, monkeypatch):
    needs("minari")
    import minari

    cli(RANDOM, "action_repeat:2 --seed 5 --format minari -o sets/cart-v0")
    monkeypatch.setenv("MINARI_DATASETS_PATH", os.path.abspath("sets"))
    dataset = minari.load_dataset("cart-v0")
    assert (dataset.total_episodes, dataset.total_steps) == (5, 50)
    env = dataset.recover_environment()
    assert env.observation_space == dataset.observation_space
    for episode, seed in zip(dataset.iterate_episodes(), [5, None, None], strict=False):
        assert_equal(env.reset(seed=seed)[0], episode.observations[0])
        steps = [env.step(action) for action in episode.actions]
        assert_equal([step[0] for step in steps], list(episode.observations[1:]))
        np.testing.assert_allclose([step[1] for step in steps], episode.rewards, rtol=1e-6)
        assert [step[3] for step in steps] == episode.truncations.tolist()

    cli(RANDOM, "action_repeat:2 --seed 5")
    runs = [
        sm.train(tiny(action_repeat=2, demonstrations=x)) for x in ("sets/cart-v0", "dataset.npz")
    ]
    assert_same_run(*runs)
    assert "exists" in cli(RANDOM, "--format minari -o sets/cart-v0", status=2).err
    assert "-o cart-v0" in cli(RANDOM, "--format minari -o cart", status=2).err


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_dataset_that_minari_wrote_serves_and_its_env_is_never_made(monkeypatch, messages):
    needs("minari")
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", os.path.abspath("sets"))
    env = minari.DataCollector(gymnasium.make("Pendulum-v1", max_episode_steps=30))
    env.reset(seed=0)
    for _ in range(30):
        env.step(env.action_space.sample())
    env.create_dataset("swing-v0")
    sm.train(tiny(env="Pendulum-v1", demonstrations="sets/swing-v0"))
    assert any("starts with the 30 transitions" in message for message in messages())
    for changes, difference in (
        ({}, "the env Pendulum-v1"),
        ({"env": "Pendulum-v1", "env_kwargs": {"g": 3}}, "env_kwargs.g unset, and this run has 3"),
    ):
        with pytest.raises(ConfigError, match=difference):
            sm.train(tiny(demonstrations="sets/swing-v0", **changes))
    sm.train(tiny(env="Pendulum-v1", env_kwargs={"g": 10}, demonstrations="sets/swing-v0"))
    metadata = json.loads((file := Path("sets/swing-v0/data/metadata.json")).read_text())
    file.write_text(json.dumps({k: v for k, v in metadata.items() if k != "action_space"}))
    with pytest.raises(InputError, match="its metadata has no spaces"):
        sm.train(tiny(env="Pendulum-v1", demonstrations="sets/swing-v0"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("wrap", "keys", "difference"),
    [
        (lambda env: env, {"frame_skip": 2}, "env_kwargs.frame_skip 2"),
        (lambda env: gymnasium.wrappers.ClipReward(env, 0, 1), {}, "ClipReward"),
    ],
)
def test_minaris_record_of_the_env_is_compared(monkeypatch, wrap, keys, difference):
    needs("minari")
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", os.path.abspath("sets"))
    env = minari.DataCollector(wrap(gymnasium.make("Hopper-v5", **keys)))
    env.reset(seed=0)
    env.step(env.action_space.sample())
    env.create_dataset("hop-v0")
    with pytest.raises(ConfigError, match=difference):
        sm.train(tiny(env="Hopper-v5", demonstrations="sets/hop-v0"))


def test_an_npz_from_other_arguments_is_refused(cli):
    cli("collect --random --env Pendulum-v1 -n 9 -params env_kwargs.g:3 -o light.npz")
    with pytest.raises(ConfigError, match=r"env_kwargs\.g 3, and this run has it unset"):
        sm.train(tiny(env="Pendulum-v1", demonstrations="light.npz"))


def test_demonstrated_rewards_count_towards_the_statistics(cli, hook):
    cli(RANDOM)
    rewards, models = np.resize(np.float32([0.01, 0.1, 1]), 50), []
    np.savez("shown.npz", **{**np.load("dataset.npz"), "rewards": rewards})
    hook(models.append)
    keys = {"normalize": True, "n_timesteps": 1, "callback": HOOK, "demonstrations": "shown.npz"}
    sm.train(tiny(env="dmc-cartpole-swingup_sparse", **keys))
    scaled = models[0].get_vec_normalize_env().normalize_reward(rewards[:3])
    assert scaled / scaled[2] == pytest.approx([0.01, 0.1, 1])
