"""The fast PPO against stock SB3, which draws the same actions and minibatches from one seed."""

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.buffers import RolloutBuffer

import sb3_mujoco as sm
from tests.algorithms.parity import assert_close_weights, assert_same_log, twins
from tests.user_code import Goal

BASE = {"n_steps": 32, "batch_size": 32, "n_epochs": 4, "ent_coef": 0.01}
SETTINGS = {
    "defaults": {"ent_coef": 0.0},
    "clipping in effect": {"learning_rate": 3e-3, "clip_range": 0.05, "clip_range_vf": 0.02},
    "early stop": {"learning_rate": 3e-3, "target_kl": 0.002},
    "a shorter last minibatch": {"batch_size": 40},
    "a last minibatch of one": {"batch_size": 19},
    "raw advantages": {"normalize_advantage": False, "max_grad_norm": 100.0, "vf_coef": 0.1},
    "schedules": {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.1 + left},
    "gSDE": {"use_sde": True, "sde_sample_freq": 4, "policy_kwargs": {"squash_output": True}},
    "unequal networks": {
        "policy_kwargs": {"net_arch": {"pi": [], "vf": [8, 40]}, "log_std_init": -1}
    },
}
pytestmark = pytest.mark.filterwarnings("ignore:You have specified a mini-batch size")


class UnequalChoices(gymnasium.ActionWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.action_space = gymnasium.spaces.MultiDiscrete([3, 3, 5])

    def action(self, action):
        return action / [1, 1, 2] - 1


@pytest.mark.parametrize("name", SETTINGS)
def test_fp32_matches_sb3_after_several_rollouts(name):
    settings = {**BASE, **SETTINGS[name]}
    ours, theirs = twins(sm.PPO, sb3.PPO, 288, settings, "Hopper-v5", n_envs=3, normalize=True)
    assert ours.active_update == "compiled"
    assert_close_weights(ours, theirs)
    assert_same_log(ours, theirs)
    assert (ours._n_updates < 12) == (name == "early stop")


@pytest.mark.parametrize(
    "actions",
    [
        {"discretize": 3},
        {"discretize": {"bins": 4, "factored": True}},
        {"env_wrapper": UnequalChoices},
    ],
    ids=["discrete", "multi-discrete", "unequal choices"],
)
def test_so_it_does_with_discrete_actions(actions):
    ours, theirs = twins(sm.PPO, sb3.PPO, 192, BASE, "Hopper-v5", n_envs=2, **actions)
    assert ours.active_update == "compiled"
    assert_close_weights(ours, theirs)
    assert_same_log(ours, theirs)
    for shape in ((11,), (4, 11)):
        observations = np.random.default_rng(0).normal(size=shape)
        chosen = [model.predict(observations, deterministic=True)[0] for model in (ours, theirs)]
        np.testing.assert_array_equal(*chosen, strict=True)


def test_a_rollout_holds_sb3s_values_and_advantages_across_time_limits():
    ours, theirs = twins(sm.PPO, sb3.PPO, 128, {**BASE, "n_steps": 64}, n_envs=2)
    assert ours.rollout_buffer.episode_starts[1:].any()
    for name in ("actions", "values", "log_probs", "advantages", "returns"):
        flat = ours.rollout_buffer.swap_and_flatten(getattr(ours.rollout_buffer, name))
        np.testing.assert_allclose(flat, getattr(theirs.rollout_buffer, name), atol=1e-4, rtol=1e-5)


def test_bf16_gradients_are_within_five_percent_of_sb3s():
    settings = {"n_steps": 256, "batch_size": 256, "n_epochs": 2, "learning_rate": 1e-9}
    rounded, exact = (
        torch.cat(
            [
                model.policy.optimizer.state[p]["exp_avg"].flatten()
                for p in model.policy.parameters()
            ]
        )
        for model in twins(sm.PPO, sb3.PPO, 256, settings, precision="bf16")
    )
    assert 1e-4 < (rounded - exact).norm() / exact.norm() < 0.05


class OwnBuffer(RolloutBuffer):
    def get(self, batch_size):
        return (x._replace(returns=x.returns + 1) for x in super().get(batch_size))


@pytest.mark.parametrize(
    ("settings", "env"),
    [
        ({"rollout_buffer_class": OwnBuffer, "batch_size": 20}, "Hopper-v5"),
        ({"policy": "MultiInputPolicy"}, Goal),
    ],
)
def test_an_own_buffer_and_dict_observations_are_compiled(settings, env):
    ours, theirs = twins(sm.PPO, sb3.PPO, 96, BASE | settings, env)
    assert ours.active_update == "compiled"
    assert_close_weights(ours, theirs)
