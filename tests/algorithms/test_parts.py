import platform

import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import NStepReplayBuffer
from torch import nn

from sb3_mujoco.algorithms.nn.precision import resolve_precision
from sb3_mujoco.algorithms.nn.training import minimize
from sb3_mujoco.algorithms.replay.n_step import NStepDictReplayBuffer
from sb3_mujoco.algorithms.replay.sampler import Sampler
from sb3_mujoco.algorithms.replay.slots import copied_into
from tests.compiler.compiling import CPU, step_of

BOX = spaces.Box(-np.inf, np.inf, (2,))


@pytest.mark.parametrize(
    ("features", "expected"),
    [({"avx2"}, "fp32"), ({"avx512bf16"}, "bf16"), ({"amx-bf16"}, "bf16")],
)
def test_auto_precision_follows_the_cpus_features(features, expected, monkeypatch):
    monkeypatch.setattr("sb3_mujoco.algorithms.nn.precision.cpu_features", lambda: features)
    assert resolve_precision("auto", torch.device("cpu")) == expected


@pytest.mark.parametrize("seed", range(8))
def test_n_step_samples_equal_sb3s_for_arrays_and_dicts(seed):
    random = np.random.default_rng(seed)
    n_envs, n_steps, rows = random.integers(1, 4), random.integers(2, 6), random.integers(5, 50)
    options = {"n_envs": n_envs, "n_steps": n_steps, "gamma": 0.9, "device": "cpu"}
    plain = NStepReplayBuffer(20 * n_envs, BOX, BOX, **options)
    keyed = NStepDictReplayBuffer(20 * n_envs, spaces.Dict(x=BOX), BOX, **options)
    for _ in range(rows):
        before, after, actions = random.normal(size=(3, n_envs, 2))
        dones = random.random(n_envs) < 0.2
        infos = [{"TimeLimit.truncated": done and random.random() < 0.5} for done in dones]
        rest = actions, random.normal(size=n_envs), dones, infos
        plain.add(before, after, *rest)
        keyed.add({"x": before}, {"x": after}, *rest)

    def draw(sample):
        np.random.seed(seed)
        return sample()

    truth = draw(lambda: plain.sample(200))
    sampler = Sampler(plain, 200, CPU)
    sampler.catch_up(0, 0.9, None)
    draw(sampler.draw)
    batch = step_of(lambda: tuple(sampler.gather()))()
    dicts = draw(lambda: keyed.sample(200))
    bootstrap = truth.discounts * (1 - truth.dones)
    expected = truth.observations, truth.actions, truth.rewards, truth.next_observations, bootstrap
    torch.testing.assert_close(batch[:5], expected)
    assert torch.equal(torch.from_numpy(plain.actions).flatten(0, 1)[batch[5]], truth.actions)
    torch.testing.assert_close(dicts.next_observations["x"], truth.next_observations)
    torch.testing.assert_close(dicts.rewards, truth.rewards)
    torch.testing.assert_close(dicts.discounts * (1 - dicts.dones), bootstrap)


@pytest.mark.parametrize(
    "kind", ["eager", "compiled"] if platform.machine() == "x86_64" else ["eager"]
)
def test_dead_units_leave_no_subnormal_moments_and_torchs_weights(kind):
    def count_subnormal(optimizer):
        (state,) = optimizer.state.values()
        sizes = torch.cat([state["exp_avg"], state["exp_avg_sq"]]).abs()
        return int(((sizes > 0) & (sizes < torch.finfo().tiny)).sum())

    torch.manual_seed(0)
    ours = nn.Parameter(torch.randn(64))
    theirs = nn.Parameter(ours.detach().clone())
    # With this second beta, both moments fade within the test.
    optimizer, reference = (
        torch.optim.Adam([weights], betas=(0.9, 0.9), fused=True) for weights in (ours, theirs)
    )
    gradient = torch.zeros(64)
    step = step_of(lambda: minimize((ours @ gradient, optimizer)), kind)
    for index in range(1200):
        theirs.grad = torch.randn(64) * (torch.arange(64) < (64 if index < 5 else 32))
        gradient.copy_(theirs.grad)
        step()
        reference.step()
        assert count_subnormal(optimizer) == 0
    assert count_subnormal(reference) == 64
    torch.testing.assert_close(ours, theirs, atol=1e-5 * (kind == "compiled"), rtol=0)


@pytest.mark.parametrize("new", [torch.tensor([0.5]), torch.tensor([2**24 + 1, 1])])
def test_a_batch_of_another_size_or_type_is_not_forced_into_the_last_ones_tensor(new):
    torch.testing.assert_close(copied_into(torch.zeros(2), new), new)
