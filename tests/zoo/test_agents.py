"""Agents that RL Zoo and stock SB3 trained."""

import functools
import json
import pickle
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import sb3_mujoco as sm
from sb3_mujoco.errors import InputError, RunError, UntrustedError
from tests.support import assert_equal, needs, onnx_session, python, stored
from tests.zoo.replays import assert_same_actions, in_zoo

pytestmark = pytest.mark.slow
SHARED = "--env Pendulum-v1 -n 256 --seed 1 --eval-freq 128 --eval-episodes 1 --save-freq 100 "
SHARED += "--env-kwargs g:5.0 max_episode_steps:20 -params normalize:True n_envs:1 "
SHARED += "policy_kwargs:'dict(net_arch=[8],activation_fn=nn.ELU)'"
PPO = f"--algo ppo {SHARED} n_steps:64 learning_rate:'lin_0.01'"
RUNS = {
    "sac/Pendulum-v1_1": f"--algo sac {SHARED} batch_size:16 buffer_size:500",
    "ppo/Pendulum-v1_1": PPO,
    "ppo/Pendulum-v1_2": f"{PPO} frame_stack:3",
}


@pytest.fixture(scope="module")
def trained(zoo, tmp_path_factory):
    """Zoo's log folder, and its own replay of each run."""
    folder = tmp_path_factory.mktemp("zoo")
    replays = [
        f"enjoy --algo {name[:3]} --env Pendulum-v1 -f logs --exp-id {name[-1]} -n 50 --no-render"
        for name in RUNS
    ]
    steps = in_zoo(*(f"train {words}" for words in RUNS.values()), *replays, cwd=folder)
    return folder / "logs", dict(zip(RUNS, steps, strict=True))


@pytest.mark.parametrize("name", RUNS)
def test_zoos_agent_gives_the_same_actions_here_as_there(name, trained, cli):
    logs, steps = trained
    assert_same_actions(sm.load_agent(logs / name, trust=True), steps[name], tolerance=0)

    env, expected = gymnasium.make("Pendulum-v1", g=5.0), 0
    env.reset(seed=0)
    for _, action, _ in steps[name][:20]:
        expected += env.step(np.array(action, np.float32))[1]
    words = f"enjoy --algo {name[:3]} --env Pendulum-v1 --exp-id {name[-1]} --seed 0 -n 30 --json"
    scores = json.loads(cli(words, "--trust -f", logs).out)
    assert (scores["returns"], scores["timesteps"]) == ([pytest.approx(expected)], 256)


def test_its_export_takes_the_stacks_of_sb3s_own_wrapper(trained):
    needs("onnxscript")
    logs, steps = trained
    sm.export_agent(sm.load_agent(logs / "ppo/Pendulum-v1_2", trust=True), "agent.onnx", "onnx")
    session, stack = onnx_session("agent.onnx"), [0.0] * 9
    assert len(steps["ppo/Pendulum-v1_2"]) >= 20
    for observation, action, _ in steps["ppo/Pendulum-v1_2"][:20]:
        stack = stack[3:] + observation
        (ours,) = session.run(None, {"observation": np.array([stack], np.float32)})
        np.testing.assert_allclose(ours[0], action, atol=1e-5)


def test_it_opens_where_zoo_is_not_installed(trained):
    script = "import sys, sb3_mujoco as sm; sys.modules['rl_zoo3'] = None\n"
    script += "print(sm.load_agent(sys.argv[1], trust=True).timesteps)"
    assert python("-c", script, trained[0] / "ppo/Pendulum-v1_2")[0] == "256\n"


@pytest.mark.parametrize(
    ("words", "timesteps"),
    [
        ("--exp-id 0", {256}),
        ("--load-last-checkpoint", {200}),
        ("--load-checkpoint 100", {100}),
        ("--load-best", {128, 256}),
    ],
)
def test_zoos_flags_choose_among_its_models(words, timesteps, trained, cli):
    _, out, err = cli("enjoy --env Pendulum-v1 --trust --json --n-episodes 1 -f", trained[0], words)
    assert json.loads(out)["timesteps"] in timesteps
    assert ("only a run's last statistics" in err) == ("load" in words)


def test_a_run_without_a_numbered_folder_is_found(trained, cli):
    shutil.copytree(trained[0] / "sac/Pendulum-v1_1", "flat/sac")
    assert "Score" in cli("enjoy --algo sac --env Pendulum-v1 -f flat --exp-id -1 --trust").out


class Trap:
    def __reduce__(self):
        return Path("ran").touch, ()


def test_without_trust_nothing_is_unpickled_and_the_refusal_says_why(trained, cli):
    run = Path(shutil.copytree(trained[0] / "sac/Pendulum-v1_1", "logs/sac/Pendulum-v1_1"))
    (run / "Pendulum-v1/vecnormalize.pkl").write_bytes(pickle.dumps(Trap()))
    (run / "Pendulum-v1/args.yml").write_text("!!python/object/apply:os.mkdir [ran]")
    select = "--algo sac --env Pendulum-v1"
    for words in (f"enjoy {select}", f"export {run}", f"train {select} -i {run}/Pendulum-v1.zip"):
        err = cli(words, status=2).err
        assert "can run any code" in err
        assert "--trust" in err
    with pytest.raises(UntrustedError):
        sm.load_agent(run / "best_model.zip")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("Pendulum-v1/vecnormalize.pkl", None, r"vecnormalize\.pkl is missing"),
        ("Pendulum-v1/vecnormalize.pkl", b"half", r"vecnormalize\.pkl is damaged"),
        ("Pendulum-v1.zip", b"half", r"Pendulum-v1\.zip is damaged"),
        ("Pendulum-v1.zip", None, r"no model 'last'\. It has best_model\.zip"),
    ],
)
def test_a_missing_or_damaged_file_is_named(file, content, message, trained):
    run = Path(shutil.copytree(trained[0] / "sac/Pendulum-v1_1", "copy"))
    if content is None:
        (run / file).unlink()
    else:
        (run / file).write_bytes(content)
    with pytest.raises(RunError, match=message):
        sm.load_agent(run, trust=True)


@pytest.mark.parametrize("name", RUNS)
def test_training_goes_on_from_it_in_a_run_that_needs_no_trust(name, trained, cli):
    logs, steps = trained
    model = logs / name / "Pendulum-v1.zip"
    words = f"train --algo {name[:3]} --env Pendulum-v1 -n 64 --trust --eval-episodes 1"
    cli(words, "-params learning_rate:0 -i", model)
    run, before = sm.Run(Path(f"logs/{name[:3]}/Pendulum-v1_1")), sm.load_agent(model, trust=True)
    assert_equal(stored(run)["policy.pth"], before.model.policy.state_dict())
    counts = (stored(run)["normalization"]["observations/count"], before.model.env.obs_rms.count)
    assert counts[0] == pytest.approx(counts[1] + 65)
    assert_same_actions(sm.load_agent(run), steps[name], tolerance=0.5)
    assert sm.resume(run, n_timesteps=128).checkpoints[-1] == 128


@pytest.mark.parametrize("order", ["", "n", "s", "ns", "sn"])
def test_a_bare_zip_gets_its_normalization_and_stack_in_their_order(order, cli):
    env = make_vec_env("Pendulum-v1", seed=0)
    for letter in order:
        env = VecNormalize(env) if letter == "n" else VecFrameStack(env, 2)
    model = sb3.PPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0).learn(64)
    model.save("model")
    if normalizer := model.get_vec_normalize_env():
        normalizer.save("vecnormalize.pkl")
        normalizer.training = False
    env.seed(7)
    expected, _ = evaluate_policy(model, env, 1)
    out = cli("enjoy model.zip --env Pendulum-v1 --trust --json --seed 7 --n-episodes 1").out
    assert json.loads(out)["mean_return"] == expected
    cli("train --env Pendulum-v1 -i model.zip --trust --dry-run")

    alone = sm.load_agent("model", trust=True)
    env.seed(7)
    seen, raw = env.reset(), normalizer.get_original_obs() if normalizer else None
    assert_equal(
        alone.predict(seen if raw is None else raw)[0], model.predict(seen, deterministic=True)[0]
    )
    with pytest.raises(InputError, match="Name it with --env"):
        alone.evaluate()


@pytest.mark.parametrize(
    ("algo", "cls"),
    [(cls.__name__.lower(), cls) for cls in (sb3.A2C, sb3.DDPG, sb3.DQN, sb3.TD3, sb3.SAC)]
    + [
        (name.lower(), getattr(sb3_contrib, name))
        for name in ("ARS", "CrossQ", "QRDQN", "TQC", "TRPO")
    ]
    + [("ppo_lstm", sb3_contrib.RecurrentPPO)],
)
def test_the_algorithm_of_a_bare_zip_is_found(algo, cls):
    env = "CartPole-v1" if "dqn" in algo else "Pendulum-v1"
    model = cls(next(iter(cls.policy_aliases)), env, policy_kwargs={"net_arch": [8]}, seed=0)
    model.save("model")
    agent, seen = sm.load_agent("model.zip", trust=True), model.env.reset()
    assert agent.config.algo == algo
    assert_equal(agent.predict(seen)[0], model.predict(seen, deterministic=True)[0])
    with pytest.raises(RunError, match=f"Use --algo {algo}"):
        sm.load_agent("model.zip", trust=True, algo="ppo")
    with pytest.raises(InputError, match="Choose the env"):
        sm.load_agent("model.zip", trust=True, env="Hopper-v5")


def test_a_bare_zip_takes_no_other_agents_files_and_no_other_bounds(trained, messages):
    shutil.copytree(trained[0] / "sac/Pendulum-v1_1/Pendulum-v1", "other")
    env = gymnasium.wrappers.RescaleAction(
        gymnasium.make("Pendulum-v1"), np.float32(0), np.float32(1)
    )
    kwargs = {"activation_fn": functools.partial(torch.nn.LeakyReLU, 0.2), "net_arch": [4]}
    sb3.SAC("MlpPolicy", env, policy_kwargs=kwargs).save("model")
    assert sm.load_agent("model.zip", trust=True).config.normalize is None
    assert messages() == ["No vecnormalize.pkl lies beside model.zip, so nothing is normalized."]
    with pytest.raises(InputError, match=r"gives actions in Box\(0\.0, 1\.0"):
        sm.load_agent("model.zip", trust=True, env="Pendulum-v1")
    with pytest.raises(RunError, match="could not find again by name"):
        sm.load_config("sac", "Pendulum-v1", trained_agent="model.zip", trust=True)


def test_a_run_without_its_args_file_keeps_its_statistics(trained):
    run = Path(shutil.copytree(trained[0] / "ppo/Pendulum-v1_2", "copy"))
    (run / "Pendulum-v1/args.yml").unlink()
    assert_same_actions(sm.load_agent(run, trust=True), trained[1]["ppo/Pendulum-v1_2"], 0)
