import itertools

import gymnasium
import numpy as np
import pytest
from stable_baselines3.common.vec_env import VecMonitor

import sb3_mujoco as sm
from sb3_mujoco.algorithms.replay.sampler import Sampler
from sb3_mujoco.errors import ConfigError, InputError
from tests.support import assert_equal, table, tiny
from tests.user_code import COUNTER, HOOK, AddReward, Explode


def decoded(env, action):
    env.reset()
    env.step(action)
    return env.scene.data.ctrl.tolist()


def test_one_index_runs_through_the_product_with_the_first_dimension_slowest():
    env = sm.make_env("Hopper-v5", discretize=3)
    assert env.action_space == gymnasium.spaces.Discrete(27)
    expected = [list(action) for action in itertools.product([-1, 0, 1], repeat=3)]
    assert [decoded(env, index) for index in range(27)] == expected
    with pytest.raises(InputError, match="not one of Discrete"):
        env.step(27)


@pytest.mark.parametrize(
    ("grid", "expected"), [("ends", [-2, -2 / 3, 2 / 3, 2]), ("di-engine", [-2, -1, 0, 1])]
)
def test_bins_span_the_real_bounds(grid, expected):
    env = sm.make_env(COUNTER, seed=0, discretize={"bins": 4, "grid": grid})
    assert [env.step(index)[4]["action"].item() for index in range(4)] == pytest.approx(expected)


def test_a_product_too_large_points_to_the_factored_form():
    with pytest.raises(ConfigError, match=r"11\^21 actions.*factored: true"):
        sm.make_env("dmc-humanoid-run", discretize=11)
    env = sm.make_env("dmc-humanoid-run", discretize={"bins": 11, "factored": True})
    assert env.action_space == gymnasium.spaces.MultiDiscrete([11] * 21)
    assert decoded(env, np.array([0, 5, 10] * 7)) == [-1, 0, 1] * 7


def test_delayed_rewards_are_plain_sums_and_the_return_stays_raw():
    env = sm.make_env(COUNTER, delay_reward=3, env_kwargs={"reward": "count", "length": 5})
    env.reset()
    env.step(np.zeros(1))  # What an abandoned episode is owed is not paid in the next.
    env.reset()
    steps = [env.step(np.zeros(1)) for _ in range(5)]
    assert [step[1] for step in steps] == [0, 0, 6, 0, 9]
    assert steps[-1][4]["episode"]["r"] == 15


def test_one_env_scales_its_rewards():
    assert sm.make_env(COUNTER, seed=0, reward_scale=7).step(np.zeros(1))[1] == 7


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("n_steps", [1, 3])
def test_sampled_batches_are_scaled_after_normalization(normalize, n_steps, hook):
    models = []
    hook(models.append)
    keys = {"normalize": normalize, "n_steps": n_steps, "gamma": 0.5}
    run = sm.train(tiny("sac", COUNTER, reward_scale=100, callback=HOOK, **keys))
    model, normalizer = models[0], models[0].get_vec_normalize_env()
    unit = 100 / np.sqrt(normalizer.ret_rms.var + 1e-8) if normalize else 100
    sampler = Sampler(model.replay_buffer, 200, model.device)
    sampler.catch_up(model.num_timesteps, 0.5, normalizer)
    sampler.draw()
    ours = sampler.gather().rewards
    theirs = model.replay_buffer.sample(200, normalizer).rewards
    for rewards in (ours, theirs):
        assert [rewards.min(), rewards.max()] == pytest.approx(
            [unit, unit * (1.75 if n_steps > 1 else 1)]
        )
    env = sm.load_agent(run, trust=True).make_env()
    env.reset()
    assert env.step(np.zeros((1, 1)))[1] == 1


@pytest.mark.parametrize("algo", ["sac", "ppo"])
def test_every_logged_return_is_raw(algo):
    run = sm.train(tiny(algo, COUNTER, normalize=True, reward_scale=0.1, delay_reward=4))
    assert {float(row["return"]) for row in table(run, "episodes")} == {10}
    assert {row["mean_return"] for row in run.evaluations} == {10}


def test_noise_dimensions_have_each_envs_own_scale_and_leave_the_state_alone():
    def observe(**options):
        env = sm.make_vec_env("dmc-cartpole-swingup", 2, seed=0, **options)
        return np.array([env.reset(), *(env.step(np.ones((2, 1)))[0] for _ in range(50))])

    noise = {"noise_dims": 20, "noise_scale": [0.1, 3]}
    noisy = observe(distractors=noise)
    assert_equal(noisy, observe(distractors=noise))
    assert_equal(noisy[..., :5], observe())
    assert noisy[..., 5:].std(axis=(0, 2)) == pytest.approx([0.1, 3], rel=0.1)


def test_evaluation_can_have_another_noise_scale_and_other_env_kwargs():
    changes = {"distractors": {"noise_scale": 0}, "reward": 2}
    run = sm.train(
        tiny(
            "ppo",
            COUNTER,
            distractors={"noise_dims": 3},
            eval_env_kwargs=changes,
            normalize=False,
            env_kwargs={"length": 4},
        )
    )
    assert table(run, "episodes")[0]["return"] == "4.0"
    assert run.evaluations[0]["mean_return"] == 8
    assert sm.load_agent(run, trust=True).make_env().reset().tolist() == [[1, 0, 0, 0]]


def test_an_episode_that_a_wrapper_ends_still_pays_what_is_owed():
    limit = {"gymnasium.wrappers.TimeLimit": {"max_episode_steps": 5}}
    env = sm.make_env(COUNTER, seed=0, delay_reward=3, env_wrapper=limit)
    assert [env.step(np.zeros(1))[1] for _ in range(5)] == [0, 0, 3, 0, 2]


def test_a_second_monitor_does_not_replace_the_raw_returns():
    wrappers = [AddReward, gymnasium.wrappers.RecordEpisodeStatistics]
    env = sm.make_vec_env(COUNTER, env_wrapper=wrappers, vec_env_wrapper=VecMonitor)
    env.reset()
    assert [env.step(np.zeros((1, 1))) for _ in range(10)][-1][3][0]["episode"]["r"] == 10


def test_a_logged_info_key_is_nan_after_a_divergence_and_named_if_unknown():
    def last_info(key, **options):
        env = sm.make_env(
            "HalfCheetah-v5", seed=0, monitor_kwargs={"info_keywords": [key]}, **options
        )
        return env.step(np.zeros(6))[4]

    assert np.isnan(
        last_info("x_position", env_wrapper={Explode: {"every": 1}})["episode"]["x_position"]
    )
    with pytest.raises(ConfigError, match="no 'is_success'"):
        last_info("is_success", episode_length=1)
