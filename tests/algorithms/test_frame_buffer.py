"""The frame buffer beside SB3's plain ones."""

import pickle
import shutil
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

import sb3_mujoco as sm
from sb3_mujoco.algorithms.replay import capacity
from sb3_mujoco.algorithms.replay.retention import stored_stretches
from sb3_mujoco.build.learner import build_learner
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.runs.replay_segments import load_replay, save_replay
from sb3_mujoco.runs.resume_points import newest_resume_point
from tests.support import ROOT, assert_same_run, python, tiny, tiny_words
from tests.user_code import FLICKER, HOOK, Flicker

ACTIONS = spaces.Box(-1, 1, (2,))
ON_FLICKER = {"policy": "MlpPolicy", "frame_stack": 3}


def transitions(rng, n_envs, depth, zeros):
    """Endless steps with terminations, time-outs, and resets that nobody announced."""

    def frame():
        return rng.integers(0, 256, (2, 3, 4), np.uint8)

    def first_stack():
        first = frame()
        return np.concatenate([first * (not zeros)] * (depth - 1) + [first])

    stacks, chance = [first_stack() for _ in range(n_envs)], rng.choice([0.05, 0.3, 1])
    while True:
        later = [np.concatenate((stack[2:], frame())) for stack in stacks]
        done = rng.random(n_envs) < chance
        infos = [{"TimeLimit.truncated": end and rng.random() < 0.5} for end in done]
        action, reward = rng.uniform(-1, 1, (n_envs, 2)), rng.normal(size=n_envs)
        yield np.array(stacks), np.array(later), action, reward, done, infos
        restarts = done | (rng.random(n_envs) < 0.03)
        stacks = [first_stack() if new else old for new, old in zip(restarts, later, strict=True)]


def assert_same_samples(ours, theirs, seed):
    batches = []
    for buffer in (ours, theirs):
        np.random.seed(seed)
        batches.append(buffer.sample(60)._asdict())
    torch.testing.assert_close(*batches, atol=1e-6, rtol=0)


@pytest.mark.parametrize("seed", range(40))
def test_its_samples_equal_a_plain_buffers_also_after_saving_and_loading(seed, tmp_path):
    rng = np.random.default_rng(seed)
    n_envs, depth, n_steps, rows = (int(rng.integers(1, high)) for high in (4, 5, 5, 14))
    shared = (
        rows * n_envs,
        spaces.Box(0, 255, (2 * depth, 3, 4), np.uint8),
        ACTIONS,
        "cpu",
        n_envs,
    )
    returns = {"n_steps": n_steps, "gamma": 0.9}
    plain = NStepReplayBuffer(*shared, **returns) if n_steps > 1 else ReplayBuffer(*shared)

    def new():
        scratch = tmp_path if seed % 3 == 0 else None
        return sm.FrameReplayBuffer(*shared, n_stack=depth, scratch_folder=scratch, **returns)

    ours, segments, steps = new(), [], transitions(rng, n_envs, depth, zeros=seed % 2)
    for count in range(1, 4 * rows + 9):
        step = next(steps)
        ours.add(*step)
        plain.add(*step)
        if (luck := rng.random()) < 0.15:
            saved = save_replay(ours, stored_stretches(ours, count), tmp_path, segments)
            ours, segments = new(), saved["segments"]
            load_replay(ours, tmp_path, saved)
        elif luck < 0.2:
            ours = pickle.loads(pickle.dumps(ours))
        assert_same_samples(ours, plain, count)
    np.testing.assert_array_equal(ours.observations, plain.observations)
    np.testing.assert_array_equal(ours.next_observations, plain.next_observations)
    assert len(ours.stores[""]._aside) <= 2 * (rows + depth) * n_envs * depth  # Old ones are freed.


def test_dicts_and_observations_that_are_no_stacks_come_back_unchanged(messages):
    space = spaces.Dict(
        image=spaces.Box(0, 255, (6, 8, 8), np.uint8), x=ACTIONS, n=spaces.Discrete(5)
    )
    ours = sm.FrameReplayBuffer(10, space, ACTIONS, "cpu", n_stack=2)
    plain = DictReplayBuffer(10, space, ACTIONS, "cpu")
    space.seed(0)
    for count in range(25):
        now, later = ({k: np.array([v]) for k, v in space.sample().items()} for _ in range(2))
        for buffer in (ours, plain):
            buffer.add(now, later, np.ones(2), np.ones(1), np.zeros(1), [{}])
        assert_same_samples(ours, plain, count)
    assert sum("stores such stacks whole" in message for message in messages()) == 1


@pytest.mark.slow
def test_a_hundred_thousand_steps_of_84x84_take_under_2_3_gb():
    """Measured on a twentieth of them; benchmarks/pixels.py fills the whole."""
    script = f"""
import sys, pathlib
sys.path.append({str(ROOT / "benchmarks")!r})
from pixels import _filled_buffer
_filled_buffer(10, 84, False, pathlib.Path("bytes"))
_filled_buffer(5000, 84, False, pathlib.Path("bytes"))
"""
    python("-c", script)
    assert 100_000 * 3 * 84 * 84 < 20 * int(Path("bytes").read_text()) < 2.3e9


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["sac", "td3", "tqc", "dqn"])
def test_algorithms_use_it_unasked_and_learn_what_they_would_without(algo, hook):
    models, settings = [], {**ON_FLICKER, "n_envs": 2, "n_steps": 1, "buffer_size": 70}
    hook(models.append)
    ours = sm.train(tiny(algo, FLICKER, callback=HOOK, **settings))
    plain = sm.train(
        tiny(algo, FLICKER, callback=HOOK, replay_buffer_class=ReplayBuffer, **settings)
    )
    assert models[0].replay_buffer.frame_bytes_per_row == 2 * 3 * 12 * 16
    assert type(models[-1].replay_buffer) is ReplayBuffer
    assert_same_run(ours, plain)
    sizes = [sum(f.stat().st_size for f in r.path.glob("resume/replay/*")) for r in (ours, plain)]
    assert sizes[0] < sizes[1] / 4


@pytest.mark.parametrize(
    "make",
    [
        lambda: sm.make_env(Flicker, frame_stack=3),
        lambda: sm.make_vec_env(Flicker, frame_stack=3),
        lambda: VecFrameStack(DummyVecEnv([Flicker]), 3),
    ],
)
def test_the_depth_is_found_from_the_env_and_the_saved_model_names_only_sb3(make, tmp_path):
    options = {"buffer_size": 50, "replay_buffer_kwargs": {"scratch_folder": tmp_path}}
    model = sm.SAC("MlpPolicy", make(), policy_kwargs={"net_arch": [4]}, **options).learn(30)
    model.save("model")
    assert model.replay_buffer.scratch_folder == tmp_path
    assert [path.name for path in tmp_path.iterdir()] == ["model.zip"]
    for buffer in (model.replay_buffer, sm.SAC.load("model").replay_buffer):
        assert buffer.frame_bytes_per_row == 3 * 12 * 16
    assert type(sb3.SAC.load("model").replay_buffer) is ReplayBuffer


@pytest.mark.slow
def test_images_that_do_not_fit_in_memory_go_to_a_file_with_the_same_result(monkeypatch, messages):
    config = tiny("sac", FLICKER, **ON_FLICKER)
    in_memory = sm.train(config)
    monkeypatch.setattr(capacity, "available_bytes", lambda: 1000)
    assert_same_run(sm.train(config), in_memory)
    assert sum("go to a scratch file" in message for message in messages()) == 1
    with pytest.raises(ConfigError, match=r"needs 0\.0 GB.*buffer_size, which is 1,000"):
        sm.train(tiny())  # States have no such way out.
    with pytest.raises(ConfigError, match="scratch_folder"):
        sm.SAC("MlpPolicy", Flicker()).learn(10)


@pytest.mark.parametrize("flags", ["", "--scratch-folder ."])
def test_a_buffer_that_fits_nowhere_is_refused_before_a_folder_is_made(flags, cli):
    rows = 2 * max(shutil.disk_usage(".").total, capacity.available_bytes()) // (3 * 500 * 500)
    sizes = {"buffer_size": rows, "n_timesteps": rows, "env_kwargs": {"sides": [500, 500]}}
    tight = {"policy_kwargs": {"net_arch": [1], "channels": 1, "strides": [50]}}
    outcome = cli(
        "train", tiny_words("drqv2", FLICKER, pixels=False, **sizes, **tight), flags, status=2
    )
    assert outcome.status == 2
    assert f"needs {rows * (3 * 500 * 500 + 20) / 1e9:,.1f} GB" in outcome.err
    assert "Lower buffer_size" in outcome.err
    assert not Path("logs").exists()


def test_a_run_replays_where_its_scratch_folder_is_gone():
    Path("scratch").mkdir()
    run = sm.train(
        tiny("sac", FLICKER, **ON_FLICKER, replay_buffer_kwargs={"scratch_folder": "scratch"})
    )
    Path("scratch").rmdir()
    assert sm.load_agent(run, trust=True).timesteps == 128


def test_a_short_run_needs_room_only_for_its_own_steps():
    run = sm.train(tiny("sac", FLICKER, **ON_FLICKER, buffer_size=10**8, n_timesteps=50))
    assert run.status == "finished"


@pytest.mark.gl
def test_a_run_of_format_1_takes_its_whole_stacks_into_the_frame_buffer():
    run = sm.Run(shutil.copytree(ROOT / "tests/data/format_1/sac_pixels", Path("old")))
    (segment,) = (np.load(file) for file in run.path.glob("resume/replay/*.npz"))
    sm.resume(run, n_timesteps=66)
    assert run.metadata["format"] == 4
    with build_learner(Plan.of(sm.load_agent(run).config)) as learner:
        buffer = learner.model.replay_buffer
    point = newest_resume_point(run)
    load_replay(buffer, run.path / "resume/replay", point.state["replay"])
    places = np.arange(8 * 2, 32 * 2) % 50  # The old rows were 7 to 31, and row 32 replaced row 7.
    for which, name in enumerate(("observations", "next_observations")):
        stacks = segment[name][1:].reshape(-1, 6, 8, 8)
        np.testing.assert_array_equal(buffer.stores[""].take(places, which), stacks)


@pytest.mark.parametrize("n_stack", [3, 5])
def test_it_keeps_its_frames_when_they_move_to_a_file_and_if_they_are_no_stack(n_stack):
    space = spaces.Box(0, 255, (6, 3, 4), np.uint8)
    ours = sm.FrameReplayBuffer(50, space, ACTIONS, "cpu", n_stack=n_stack)
    theirs = ReplayBuffer(50, space, ACTIONS, "cpu")
    for step in islice(transitions(np.random.default_rng(0), 1, 3, zeros=False), 20):
        ours.add(*step), theirs.add(*step)
    ours.stores[""].use_scratch_file(Path())
    assert step[1][0, -2:].tobytes() in ours.stores[""]._file.read()
    assert_same_samples(ours, theirs, 0)
