import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import NStepReplayBuffer
from torch import nn

from sb3_mujoco.algorithms.nn.flat_parameters import FlatParameters
from sb3_mujoco.algorithms.nn.precision import resolve_precision
from sb3_mujoco.algorithms.nn.training import minimize
from sb3_mujoco.algorithms.replay.n_step import NStepDictReplayBuffer
from sb3_mujoco.algorithms.replay.sampler import Sampler
from sb3_mujoco.algorithms.updates.eager.adam import FlatAdam
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul, OneDnnMatmul
from sb3_mujoco.algorithms.updates.eager.mlp import EnsembleMLP
from sb3_mujoco.algorithms.updates.problems import layers_of

BOX = spaces.Box(-np.inf, np.inf, (2,))


@pytest.mark.parametrize("matmul", [Matmul(), OneDnnMatmul()], ids=["torch", "onednn"])
@pytest.mark.parametrize("n_outputs", [1, 5, 40])
def test_the_stacked_mlp_has_autograds_gradients(matmul, n_outputs):
    torch.manual_seed(0)
    nets = [
        nn.Sequential(
            nn.Linear(7, 128), nn.Tanh(), nn.Linear(128, 160), nn.Tanh(), nn.Linear(160, n_outputs)
        )
        for _ in range(2)
    ]
    stack = EnsembleMLP(layers_of(*nets), 2, nn.Tanh, matmul)
    rows, upstream = torch.randn(9, 7, requires_grad=True), torch.randn(2, 9, n_outputs)
    expected = torch.stack([net(rows) for net in nets])
    expected.backward(upstream)
    with torch.inference_mode():
        trace = stack.forward(rows)
        stack.backward(trace, upstream)
        d_rows = stack.input_gradient(trace, upstream, first_column=3)
    torch.testing.assert_close(trace.output, expected)
    torch.testing.assert_close(d_rows, rows.grad[:, 3:])
    gradients = stack.flat.split(stack.flat.gradients)
    torch.testing.assert_close(gradients, [p.grad for p in stack.flat.parameters])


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
    batch = draw(lambda: Sampler(plain, on_device=False).sample(200, 0.9, None))
    dicts = draw(lambda: keyed.sample(200))
    bootstrap = truth.discounts * (1 - truth.dones)
    both = torch.cat((truth.observations, truth.next_observations))
    torch.testing.assert_close(tuple(batch), (both, truth.actions, truth.rewards, bootstrap))
    torch.testing.assert_close(dicts.next_observations["x"], truth.next_observations)
    torch.testing.assert_close(dicts.rewards, truth.rewards)
    torch.testing.assert_close(dicts.discounts * (1 - dicts.dones), bootstrap)


def flat_steps(optimizer, weights):
    flat = FlatParameters([weights])
    adam = FlatAdam(optimizer, flat, torch.tensor(1e-3, dtype=torch.float64))

    def step(gradient):
        flat.gradients.copy_(gradient)
        adam.step()

    return step


def autograd_steps(optimizer, weights):
    return lambda gradient: minimize((weights @ gradient, optimizer))


@pytest.mark.parametrize("stepper", [flat_steps, autograd_steps])
def test_dead_units_leave_no_subnormal_moments_and_torchs_weights(stepper):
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
    step = stepper(optimizer, ours)
    for index in range(1200):
        theirs.grad = torch.randn(64) * (torch.arange(64) < (64 if index < 5 else 32))
        step(theirs.grad)
        reference.step()
        assert count_subnormal(optimizer) == 0
    assert count_subnormal(reference) == 64
    assert torch.equal(ours, theirs)
