"""RL Zoo's hyperparameter files."""

import json
import sys
from pathlib import Path

import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError, UntrustedError
from tests.support import python

pytestmark = pytest.mark.slow
# It asks Zoo which envs exist, and compares every plain value with what Zoo's own reader gives.
EVERY_ENTRY = """
import json, pathlib, gymnasium, yaml, rl_zoo3, rl_zoo3.import_envs, sb3_mujoco as sm
from sb3_mujoco.build.learner import build_learner
from sb3_mujoco.resolve.plan import Plan

resolved, built = [], set()
for file in sorted((pathlib.Path(rl_zoo3.__file__).parent / "hyperparams").glob("*.yml")):
    for name, entry in yaml.safe_load(file.read_text()).items():
        env = {"atari": "PongNoFrameskip-v4", "default": "Reacher-v5"}.get(name, name)
        if file.stem == "her" or env not in gymnasium.registry:
            continue
        config = sm.load_config(file.stem, env, file, vec_env="dummy")
        ours = config.hyperparameters()
        for key, value in entry.items():
            if isinstance(value, int | float) and key not in ("normalize", "frame_stack"):
                assert ours[key] == value, (file.stem, name, key)
        resolved.append(f"{file.stem} {name}")
        is_light = name in ("atari", "CartPole-v1", "Pendulum-v1", "PendulumNoVel-v1", "Hopper-v4")
        if is_light and (name != "atari" or file.stem in ("a2c", "dqn")):
            with build_learner(Plan.of(config.model_copy(update={"n_envs": 1}))) as learner:
                built.add(type(getattr(learner.model.policy, "optimizer", None)).__name__)
print(json.dumps([resolved, sorted(built)]))
"""
PYTHON_CONFIG = """
import gymnasium, torch

class Double(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward

hyperparams = {
    "Pendulum-v1": dict(
        n_timesteps=2**6,
        n_steps=64,
        env_wrapper=[{"gymnasium.wrappers.TimeLimit": {"max_episode_steps": 5}}, Double],
        policy_kwargs=dict(activation_fn=torch.nn.ELU, net_arch=dict(pi=[3], vf=[4])),
    )
}
"""


def test_every_entry_of_the_installed_zoo_resolves_if_its_env_is_installed(zoo):
    resolved, optimizers = json.loads(python("-c", EVERY_ENTRY)[0].splitlines()[-1])
    assert len(resolved) > 150
    assert {"ppo_lstm default", "dqn atari", "ppo CarRacing-v3"} <= set(resolved)
    assert "RMSpropTFLike" in optimizers


def test_the_env_packages_that_zoo_imports_unasked_are_found(zoo):
    script = "import sys, sb3_mujoco as sm\n"
    script += "print(sm.load_config('ppo', 'PongNoFrameskip-v4', sys.argv[1]).frame_stack.n)\n"
    script += "print(sm.make_env('PendulumNoVel-v1').reset()[0][2] == 0)"
    assert python("-c", script, zoo / "hyperparams/ppo.yml")[0].split() == ["4", "True"]


def test_a_her_buffer_trains_and_replays():
    Path("her.yml").write_text(
        """
default:
  n_timesteps: 60
  policy: 'MultiInputPolicy'
  learning_starts: 30
  batch_size: 8
  buffer_size: 1000
  replay_buffer_class: HerReplayBuffer
  replay_buffer_kwargs: "dict(goal_selection_strategy='future', n_sampled_goal=4, )"
  policy_kwargs: "dict(net_arch=[8], n_critics=1)"
  env_kwargs: {n_bits: 4, continuous: true}
"""
    )
    env = "stable_baselines3.common.envs:BitFlippingEnv"
    agent = sm.load_agent(sm.train(sm.load_config("tqc", env, "her.yml", verbose=0)), trust=True)
    assert (agent.model.replay_buffer.n_sampled_goal, agent.timesteps) == (4, 60)
    scores = agent.evaluate(30)  # Each step that does not reach the goal costs 1.
    assert scores.successes == [total > -4 for total in scores.returns]


def test_a_wrapper_of_zoos_says_so_when_zoo_is_not_installed(monkeypatch, cli):
    monkeypatch.setattr(sys, "path", [])
    err = cli(
        "train --env Pendulum-v1 --dry-run -params env_wrapper:rl_zoo3.wrappers.HistoryWrapper",
        status=2,
    ).err
    assert "pip install rl_zoo3" in err


@pytest.mark.parametrize(
    ("file", "name"), [("own/first.py", "own/first.py"), ("mine/b.py", "mine.b")]
)
def test_a_python_config_runs_when_it_is_named_and_never_for_a_stored_run(
    file, name, cli, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path(file).parent.mkdir()
    Path(file).write_text(PYTHON_CONFIG)
    cli("train --algo ppo --env Pendulum-v1 -conf", name)
    with pytest.raises(UntrustedError):
        sm.load_agent("logs/ppo/Pendulum-v1_1")
    agent = sm.load_agent("logs/ppo/Pendulum-v1_1", trust=True)
    assert "ELU" in str(agent.model.policy)
    assert agent.evaluate(1).lengths == [5]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n1 / 0", r"bad\.py, line 2: ZeroDivisionError"),
        ("hyperparams = (", r"bad\.py: SyntaxError"),
        ("params = {}", "needs a dict named `hyperparams`"),
        ("hyperparams = {'default': {'n_timesteps': 9, 'gama': 1}}", r"bad\.py: gama.*'gamma'"),
        ("hyperparams = {'default': {'n_timesteps': 9, 'callback': object()}}", "a class's dotted"),
    ],
)
def test_a_mistake_in_a_python_config_is_named(source, message, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("bad.py").write_text(source)
    with pytest.raises(ConfigError, match=message):
        sm.load_config("ppo", "Pendulum-v1", "bad.py")
