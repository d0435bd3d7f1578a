"""What releases wrote still opens. The files in tests/data are never written again."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import sb3_mujoco as sm
from tests.support import ROOT, assert_same_run, needs, table

DATA = ROOT / "tests/data"
PICKLES = DATA / "format_2/pickles"
EXPECTED = json.loads((PICKLES / "expected.json").read_text())
#: The timestep and return of each episode, when the release itself went on to 128 timesteps.
LATER_EPISODES = json.loads((DATA / "format_2/later_episodes.json").read_text())
GL, SLOW = pytest.mark.gl, pytest.mark.slow
RUNS = [
    "format_1/sac",
    "format_1/ppo",
    pytest.param("format_2/drqv2", marks=GL),
    pytest.param("format_2/sac_ae", marks=GL),
    pytest.param("format_2/every_env_key", marks=GL),
    "format_2/her",
    "format_2/tqc",
    "format_2/ars",
    pytest.param("format_2/gymnasium_in_shmem", marks=SLOW),
    pytest.param("format_2/recurrent_in_subproc", marks=SLOW),
    pytest.param("format_2/playground", marks=SLOW),
    pytest.param("format_2/playground_one_by_one", marks=SLOW),
]


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.thorough("one_by_one")
def test_a_stored_run_replays_its_score_and_resumes_in_mid_episode(name, messages):
    if "playground" in name:
        needs("mujoco_playground")
    run = sm.Run(shutil.copytree(DATA / name, Path("old")))
    assert f"format_{run.metadata['format']}" == Path(name).parent.name
    logged, n_episodes = run.evaluations, len(table(run, "episodes"))
    scores = sm.load_agent(run, trust=True).evaluate()
    assert scores.mean_return == pytest.approx(logged[-1]["mean_return"], rel=1e-3)

    budget, back_end = run.checkpoints[-1] + 64, run.metadata["vec_env"]
    sm.resume(run, trust=True, n_timesteps=budget)
    assert run.metadata["vec_env"] == back_end
    assert (run.status, run.checkpoints[-1]) == ("finished", budget)
    assert run.evaluations[:-1] == logged
    assert [text for text in messages() if "not exact" in text or "Falling back" in text] == []
    if expected := LATER_EPISODES.get(Path(name).name):  # Other CPUs round otherwise.
        later = [[row["timesteps"], row["return"]] for row in table(run, "episodes")[n_episodes:]]
        np.testing.assert_allclose(np.array(later, float), expected, rtol=1e-2, atol=2e-6)


def test_a_stored_run_can_move_to_the_batch_back_end(messages):
    moved, stayed = (sm.Run(shutil.copytree(DATA / "format_2/tqc", Path(name))) for name in "ab")
    sm.resume(moved, trust=True, n_timesteps=128, vec_env="batch")
    sm.resume(stayed, trust=True, n_timesteps=128)
    assert (moved.metadata["vec_env"], stayed.metadata["vec_env"]) == ("batch", "dummy")
    assert [text for text in messages() if "not exact" in text] == []
    assert_same_run(moved, stayed)


@pytest.mark.parametrize(
    ("name", "cls"), [("drqv2", sm.DrQv2), ("sac_ae", sm.SACAE), ("n_step_dict", sm.SAC)]
)
def test_a_zip_that_pickles_our_classes_loads_and_acts_as_it_did(name, cls):
    model = cls.load(PICKLES / name, device="cpu")
    space = model.observation_space
    if name == "n_step_dict":
        observation = {key: np.float32([0.5]) for key in space}
    else:
        observation = np.full(space.shape, 100, np.uint8)
    action, _ = model.predict(observation, deterministic=True)
    assert action.tolist() == pytest.approx(EXPECTED[name], abs=1e-5)


def test_pickled_buffers_and_normalizers_load():
    frames, rows, normalizer = (
        pickle.loads((PICKLES / f"{name}.pkl").read_bytes())
        for name in ("frame_buffer", "n_step_dict_buffer", "scaled_normalizer")
    )
    assert type(frames) is sm.FrameReplayBuffer
    assert frames.observations.sum() == EXPECTED["frame_buffer"]
    assert rows.sample(64).discounts.min().item() == pytest.approx(0.99**3)
    assert normalizer.reward_scale == 5
