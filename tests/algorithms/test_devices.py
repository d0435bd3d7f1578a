"""The paths that a GPU takes. These tests run them without one, and test_gpu.py on one."""

from copy import deepcopy

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from torch.utils._python_dispatch import TorchDispatchMode

import sb3_mujoco as sm
from sb3_mujoco.algorithms.nn.flat_parameters import FlatParameters
from sb3_mujoco.algorithms.replay.sampler import Sampler
from sb3_mujoco.algorithms.updates.adam_state import AdamState
from sb3_mujoco.algorithms.updates.eager import adam
from sb3_mujoco.algorithms.updates.interface import Phase
from sb3_mujoco.assembly.hardware import device_of
from tests.support import TINY, tiny


class Waits(TorchDispatchMode):
    """Notes the operations whose result the host needs, and for which it would wait."""

    def __init__(self):
        super().__init__()
        self.seen, self.count = [], 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.count += 1
        waiting = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        has_mask = any(
            getattr(x, "dtype", None) == torch.bool for a in args if isinstance(a, list) for x in a
        )
        is_lookup = func is torch.ops.aten.index.Tensor and not has_mask
        if (waiting & set(func.tags) and not is_lookup) or "item" in str(func):
            self.seen.append(func)
        return func(*args, **(kwargs or {}))


def test_batches_from_the_devices_rows_are_those_of_the_buffer():
    env = sm.make_vec_env("Hopper-v5", 2, normalize=True, episode_length=7)
    model = sb3.SAC("MlpPolicy", env, buffer_size=40, n_steps=3, learning_starts=999, device="cpu")
    samplers = [Sampler(model.replay_buffer, on_device=flag) for flag in (True, False)]
    for timesteps in (6, 2, 30, 10, 40, 100, 2):  # before, across and beyond the buffer's end
        model.learn(timesteps, reset_num_timesteps=False)
        batches = []
        for sampler in samplers:
            np.random.seed(timesteps)
            sampler.catch_up(model.num_timesteps)
            batches.append(sampler.sample(200, 0.99, env))
        torch.testing.assert_close(*batches, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("algo", ["sac", "td3", "tqc", "ppo"])
def test_what_a_graph_records_reads_no_number_back_and_sizes_nothing_by_value(algo, monkeypatch):
    # Only CPUs clear moments, as the next test shows.
    monkeypatch.setattr(adam, "clear_faded_moments", lambda optimizer: None)
    model = getattr(sm, algo.upper())(
        "MlpPolicy", "Hopper-v5", device="cpu", update_kind="eager", **deepcopy(TINY[algo])
    ).learn(41)
    update = model._update
    with Waits() as waits, torch.no_grad():
        if algo == "ppo":
            update.step()
        else:
            sampler = Sampler(model.replay_buffer, on_device=True)
            sampler.catch_up(41)
            sampler.fill(update.inputs.batches, 2, 0.99, None)
            update.step([Phase(False, False), Phase(True, True)])
        assert waits.seen == []
        assert waits.count > 50
        update.losses[0, 0].item()
    assert waits.seen  # so the check can fail


@pytest.mark.parametrize(("device", "reads"), [("cpu", 1), ("meta", 0)])
def test_adam_reads_its_step_count_on_a_cpu_alone(device, reads):
    weights = torch.nn.Parameter(torch.ones(4, device=device))
    optimizer = torch.optim.Adam([weights])
    AdamState(optimizer, FlatParameters([weights]))
    with Waits() as waits:
        adam.clear_faded_moments(optimizer)
    assert len(waits.seen) == reads


@pytest.mark.parametrize(
    ("algo", "changes", "image", "device"),
    [
        ("sac", {"policy_kwargs": {"net_arch": [128, 128]}}, False, "cpu"),
        ("sac", {"policy_kwargs": {"net_arch": {"pi": [64], "qf": [512]}}}, False, "cuda"),
        ("ppo", {"policy_kwargs": {}}, False, "cpu"),
        ("ppo", {"policy_kwargs": {}}, True, "cuda"),
    ],
)
def test_auto_keeps_small_networks_on_the_cpu(algo, changes, image, device, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    space = spaces.Box(0, 255, (3, 48, 48), np.uint8) if image else spaces.Box(-1, 1, (5,))
    assert device_of(tiny(algo, device="auto", **changes), space).type == device
