"""What every kind of update must do, for every fast algorithm. Stock SB3 is the truth."""

import copy

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch

import sb3_mujoco as sm
from sb3_mujoco.compiler.step import BACKENDS, EAGER
from sb3_mujoco.errors import ConfigError
from tests.algorithms.parity import assert_close_weights, assert_same_log

BURSTS = {"learning_starts": 30, "batch_size": 21, "train_freq": 4, "n_steps": 2}
BURSTS |= {"gradient_steps": 11, "learning_rate": lambda left: 3e-4 * left}
ALGOS = {
    "sac": (sm.SAC, sb3.SAC, BURSTS),
    "tqc": (sm.TQC, sb3_contrib.TQC, BURSTS),
    "td3": (sm.TD3, sb3.TD3, BURSTS),
    "ddpg": (sm.DDPG, sb3.DDPG, BURSTS),
    "ppo": (sm.PPO, sb3.PPO, {"n_steps": 21, "batch_size": 21, "n_epochs": 3}),
}
pytestmark = pytest.mark.parametrize("algo", ALGOS)


@pytest.fixture(params=[*BACKENDS, EAGER])
def kind(request):
    return request.param


def trained(cls, settings, **own):
    env = sm.make_vec_env("Hopper-v5", 2, normalize=True, episode_length=9)
    shape = {"net_arch": [19, 11]}
    return cls("MlpPolicy", env, seed=0, policy_kwargs=shape, **settings, **own).learn(64)


def ours(algo, kind):
    """On the first device that the kind can serve."""
    cls, _, settings = ALGOS[algo]
    for device in ["cpu", "cuda"][: 1 + torch.cuda.is_available()]:
        try:
            return trained(cls, settings, update_kind=kind, precision="fp32", device=device)
        except ConfigError as error:
            obstacle = str(error)
    assert "GPU" in obstacle
    pytest.skip("needs a GPU")


def test_a_run_has_sb3s_weights_logs_and_actions(algo, kind):
    model = ours(algo, kind)
    stock = trained(*ALGOS[algo][1:], device=model.device)
    assert model.active_update == kind
    assert_close_weights(model, stock)
    if algo != "ppo" and model.device.type != "cpu":
        model._steps.record(model._steps.losses())
    assert_same_log(model, stock)
    rows = np.random.default_rng(0).normal(size=(5, 11))
    actions = [each.predict(rows, deterministic=True)[0] for each in (model, stock)]
    np.testing.assert_allclose(*actions, atol=1e-4)


def test_the_learning_rate_is_an_input_and_the_weights_stay_torchs(algo, kind):
    model = ours(algo, kind)
    network, variants = model.policy if algo == "ppo" else model.actor, model._steps.update.variants
    for rate in (1e-3, 0.0, 1e-3):
        before, model.lr_schedule = copy.deepcopy(network.state_dict()), lambda _: rate  # noqa: B023
        model.train(*[] if algo == "ppo" else [2, 21])
        has_moved = [not torch.equal(before[k], v) for k, v in network.state_dict().items()]
        assert has_moved == [rate > 0] * len(before)
    assert model._steps.update.variants is variants


@pytest.mark.filterwarnings("ignore:`n_steps=2` is ignored")  # SB3 says so of any loaded model.
def test_a_saved_model_learns_on_like_the_one_in_memory(algo, kind):
    model = ours(algo, kind)
    model.save("model")
    loaded = type(model).load("model", model.env, device=model.device)
    loaded.replay_buffer = getattr(model, "replay_buffer", None)
    loaded.rollout_buffer = getattr(model, "rollout_buffer", None)
    loaded.set_logger(model.logger)
    for each in (model, loaded):
        each._current_progress_remaining = 1
        each.set_random_seed(1)
        each.train(*[] if algo == "ppo" else [5, 21])
    assert loaded.active_update == kind
    assert_close_weights(model, loaded, tolerance=0)
