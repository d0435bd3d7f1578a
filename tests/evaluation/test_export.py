"""Exports beside `predict`, on the observations of real episodes."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.sac.policies import SACPolicy

import sb3_mujoco as sm
from sb3_mujoco.errors import ExportError
from tests.support import ROOT, needs, onnx_session, python, tiny
from tests.user_code import COUNTER, FLICKER
from tests.zoo.replays import assert_same_actions, in_zoo

IMAGES = {"pixels": False, "frame_stack": 2}
AGENTS = {
    "normalized": ("sac", "Hopper-v5", {"normalize": {"clip_obs": 2}}),
    "stacked": ("ppo", "Pendulum-v1", {"normalize": True, "frame_stack": 3, "use_sde": True}),
    "discrete": ("dqn", "dmc-reacher-easy", {}),
    "recurrent": ("ppo_lstm", "Pendulum-v1", {"normalize": True}),
    "drqv2": ("drqv2", FLICKER, IMAGES),
    "sac_ae": ("sac_ae", FLICKER, IMAGES),
    "dict": ("td3", COUNTER, {"normalize": True, "env_kwargs": {"as_dict": True}}),
}


def trained(algo, env, **changes):
    return sm.load_agent(sm.train(tiny(algo, env, n_timesteps=64, **changes)), trust=True)


@pytest.mark.slow
@pytest.mark.parametrize("kind", AGENTS)
def test_onnxruntime_and_torch_give_the_actions_of_predict(kind):
    needs("onnxscript")
    algo, env_id, changes = AGENTS[kind]
    agent = trained(algo, env_id, **changes)
    assert (
        max(sm.export_agent(agent, f"a.{e}", f) for e, f in [("onnx",) * 2, ("pt2", "torch")])
        < 1e-4
    )
    session, program = onnx_session("a.onnx"), torch.export.load("a.pt2").module()
    assert str(ROOT).encode() not in Path("a.onnx").read_bytes()
    env, state = agent.make_env(), None
    memory = {
        name: np.zeros((1, 1, 8), np.float32) for name in ("hidden", "cell") if "lstm" in algo
    }
    seen = env.reset()
    for _ in range(8):
        expected, state = agent.model.predict(seen, state, deterministic=True)
        raw = env.get_original_obs() if agent.config.normalize else seen
        raw = raw if kind == "dict" else {"observation": raw}
        raw = {key: x.astype(np.float32) if x.dtype == float else x for key, x in raw.items()}
        tensors = {key: torch.tensor(x) for key, x in raw.items()}
        outputs = program(tensors.get("observation", tensors), *map(torch.tensor, memory.values()))
        action, *later = session.run(None, {**raw, **memory})
        memory = dict(zip(memory, later, strict=True))
        for ours in (action, (outputs[0] if memory else outputs).detach()):
            np.testing.assert_allclose(ours, expected, atol=1e-5)
        seen = env.step(expected)[0]


@pytest.mark.slow
def test_the_command_names_the_inputs_and_the_program_needs_only_torch(cli):
    run = sm.train(tiny(normalize=True, frame_stack=2, action_repeat=2))
    _, out, err = cli("export -o agent.pt2", run.path)
    assert "observation float32[batch, 10]" in out
    assert "action_repeat" in err
    script = (
        "import sys, torch; sys.modules['sb3_mujoco'] = sys.modules['stable_baselines3'] = None\n"
    )
    script += "print(torch.export.load('agent.pt2').module()(torch.ones(1, 10)).item())"
    expected = sm.load_agent(run).predict(np.ones(10))[0].item()
    assert float(python("-c", script)[0]) == pytest.approx(expected, abs=1e-5)
    assert "add --overwrite" in cli("export -o agent.pt2", run.path, status=2).err
    assert "Add --format" in cli("export -o model.zip", run.path, status=2).err
    err = cli("export --format sb3 --overwrite -o logs", run.path, status=2).err
    assert "not an empty folder" in err


class Drifting(SACPolicy):
    calls = 0

    def _predict(self, observation, deterministic=False):
        self.calls += 1
        return super()._predict(observation, deterministic) * 0 + self.calls % 7 / 7


def test_an_export_that_acts_differently_is_not_kept():
    agent = trained("sac", "Pendulum-v1")
    agent.model.policy.__class__, agent.model._update = Drifting, None
    with pytest.raises(ExportError, match="differ from the agent's"):
        sm.export_agent(agent, "agent.pt2", "torch")
    assert [path.name for path in Path().iterdir()] == ["logs"]


def test_without_the_extra_onnx_gives_the_install_command(cli, monkeypatch):
    run, find = sm.train(tiny(n_timesteps=2)), importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n: None if "onnx" in n else find(n))
    assert "pip install '.[onnx]'" in cli("export", run.path, status=2).err


def test_stock_sb3_gives_the_same_actions_and_can_train_on():
    agent = trained("sac", "Pendulum-v1", normalize=True, reward_scale=3, n_steps=2)
    sm.export_agent(agent, "out", "sb3")
    run = Path("out/sac/Pendulum-v1_1")
    assert b"sb3_mujoco" not in (run / "Pendulum-v1/vecnormalize.pkl").read_bytes()
    env = VecNormalize.load(run / "Pendulum-v1/vecnormalize.pkl", make_vec_env("Pendulum-v1", 4))
    env.training = False
    model = sb3.SAC.load(run / "Pendulum-v1.zip", env)
    expected = model.predict(env.reset(), deterministic=True)[0]
    np.testing.assert_allclose(agent.predict(env.get_original_obs())[0], expected, atol=1e-6)
    assert model.learn(44).buffer_size == 1000
    assert sm.load_config("sac", "Pendulum-v1", trained_agent=run, trust=True).normalize


@pytest.mark.slow
def test_zoos_enjoy_replays_the_folder_with_the_printed_command(cli):
    needs("rl_zoo3")
    stack = {"n": 2, "padding": "zeros"}
    configs = [
        tiny("sac", normalize=True, action_repeat=2, frame_stack=stack),
        tiny("ppo", "Pendulum-v1", normalize=True, frame_stack={**stack, "normalize_first": True}),
    ]
    runs = [sm.train(config) for config in configs]
    outs = [cli("export --format sb3", run.path).out for run in runs]
    lines = [f"enjoy {out.split('rl_zoo3.enjoy')[1]} -n 40 --no-render" for out in outs]
    for run, steps, length in zip(runs, in_zoo(*lines), (13, 25), strict=True):
        assert_same_actions(sm.load_agent(run), steps, tolerance=1e-5)
        assert [done for *_, done in steps].index(True) + 1 == length


@pytest.mark.parametrize(
    ("algo", "env", "changes", "reason"),
    [
        ("drqv2", FLICKER, {"pixels": False}, "Stock SB3 has no drqv2"),
        ("dqn", "Pendulum-v1", {}, "`discretize`"),
        ("ppo", "Pendulum-v1", {"frame_stack": 2}, "not padded with zeros"),
    ],
)
def test_what_stock_sb3_cannot_do_is_refused(algo, env, changes, reason, cli):
    run = sm.train(tiny(algo, env, n_timesteps=2, **changes))
    err = cli("export --format sb3 --trust", run.path, status=2).err
    assert reason in err
    assert "--format onnx" in err
    assert [path.name for path in Path().iterdir()] == ["logs"]
