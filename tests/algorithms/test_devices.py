"""The paths that a GPU takes. These tests run them without one, and test_gpu.py on one."""

import gc
import weakref
from copy import deepcopy

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.utils._python_dispatch import TorchDispatchMode

import sb3_mujoco as sm
from sb3_mujoco.algorithms.replay.tables import Tables
from sb3_mujoco.build.hardware import device_of
from sb3_mujoco.compiler import cuda_graph
from sb3_mujoco.compiler.step import BACKENDS
from sb3_mujoco.compiler.tracing import recorder
from sb3_mujoco.resolve.plan import Plan
from tests.algorithms.parity import assert_close_weights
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


def test_a_devices_copy_follows_the_buffer():
    env = sm.make_vec_env("Hopper-v5", 2, episode_length=7)
    model = sm.SAC(
        "MlpPolicy", env, buffer_size=40, learning_starts=999, device="cpu", kept_share=0.3
    )
    copies, own = (Tables(model.replay_buffer, model.device, copies=x) for x in (True, False))
    for timesteps in (
        6,
        2,
        30,
        10,
        40,
        100,
        2,
        2,
        2,
        2,
    ):  # before, across and beyond the buffer's end
        model.learn(timesteps, reset_num_timesteps=False)
        copies.catch_up(model.num_timesteps)
        for name in (
            "observations",
            "next_observations",
            "actions",
            "rewards",
            "dones",
            "timeouts",
        ):
            assert torch.equal(getattr(copies, name), getattr(own, name))


@pytest.mark.parametrize("algo", ["sac", "td3", "tqc", "crossq", "xqc", "ppo"])
def test_what_a_graph_captures_is_the_step_and_never_waits_for_the_device(algo, monkeypatch):
    """The tape is made as for a GPU, without decompositions, and is played in torch."""
    waits = Waits()

    def played(tape, outside):
        def play():
            with waits, torch.no_grad():
                tape.play(outside)

        return play

    def trained(kind):
        keys = deepcopy(TINY[algo]) | ({"target_kl": 1e-4} if algo == "ppo" else {})
        cls = {
            name.lower(): getattr(sm, name)
            for name in ("SAC", "TD3", "TQC", "CrossQ", "XQC", "PPO")
        }[algo]
        return cls("MlpPolicy", "Hopper-v5", seed=0, device="cpu", update_kind=kind, **keys).learn(
            60
        )

    monkeypatch.setitem(BACKENDS, "cuda_graph", ("cpu", played))
    monkeypatch.setattr(recorder, "decomposition_of", lambda operator: None)
    ours = trained("cuda_graph")
    assert_close_weights(ours, trained("eager"))
    assert (ours.active_update, waits.seen) == ("cuda_graph", [])
    assert waits.count > 500
    with waits:
        torch.ones(1).item()
    assert waits.seen  # so the check can fail


def test_garbage_is_collected_before_a_capture_and_not_during_it():
    def dropped_model():
        pass

    dropped_model.cycle, alive = dropped_model, weakref.ref(dropped_model)
    del dropped_model
    with cuda_graph._without_collection():
        assert (alive(), gc.isenabled()) == (None, False)
    assert gc.isenabled()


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
    assert device_of(Plan.of(tiny(algo, device="auto", **changes)), space).type == device
