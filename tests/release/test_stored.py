"""What releases wrote still opens. The files in tests/data are never written again."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.config.dotted import value_at
from tests.support import ROOT, assert_same_run, needs, table, tiny

DATA = ROOT / "tests/data"
PICKLES = DATA / "format_2/pickles"
EXPECTED = json.loads((PICKLES / "expected.json").read_text())
#: The timestep and return of each episode, when the release itself went on to 128 timesteps.
LATER_EPISODES = {
    f"{file.parent.name}/{name}": episodes
    for file in DATA.glob("*/later_episodes.json")
    for name, episodes in json.loads(file.read_text()).items()
}
LATER_DIVISORS = json.loads((DATA / "format_3/later_reward_divisors.json").read_text())
#: Its robot has a motor without a range, a tight limit, a delayed servo and a contact pair.
RIG = f"{DATA}/format_3/robot/sources/rig.py:Rig"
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
    *(f"format_3/{name}" for name in ("xqc", "flashsac", "ppo", "robot")),
]


def copied(name, place="old"):
    """With its task's file where it is now."""
    folder = shutil.copytree(DATA / name, Path(place))
    for file in (*folder.rglob("run.json"), *folder.rglob("journal.log")):
        file.write_text(file.read_text().replace("/tmp/samples/rig.py:Rig", RIG))
    return sm.Run(folder)


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_replays_its_score_and_resumes_in_mid_episode(name, messages):
    if "playground" in name:
        needs("mujoco_playground")
    run = copied(name)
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
    if expected := LATER_EPISODES.get(name):  # Other CPUs round otherwise.
        later = [[row["timesteps"], row["return"]] for row in table(run, "episodes")[n_episodes:]]
        margin = 0.2 if "flashsac" in name else 2e-6  # Its step has changed since.
        np.testing.assert_allclose(np.array(later, float), expected, rtol=1e-2, atol=margin)


@pytest.mark.parametrize("algo", LATER_DIVISORS)
def test_a_stored_run_keeps_its_scale_of_rewards_and_is_told_once_of_the_new_step(algo, messages):
    run = sm.resume(copied(f"format_3/{algo}"), n_timesteps=96)
    sm.resume(run, n_timesteps=128)
    (notice,) = (text for text in messages() if "as its authors do" in text)
    assert notice.lower().startswith(algo)
    assert run.metadata["conventions"]["guarded_scale"] is False
    assert sm.load_agent(run).model._reward_divisor() == pytest.approx(LATER_DIVISORS[algo], 3e-2)


def test_an_agent_that_was_trained_at_one_newton_metre_stays_there(cli):
    def torque(agent):
        env = sm.make_env(RIG, seed=0, conventions=dict(agent.config.conventions))
        return env.step(np.ones(3)) and env.unwrapped.data.qfrc_actuator[0]

    run, file = copied("format_3/robot"), DATA / "format_3/agents/robot.agent"
    cli("export --trust -o again.agent", run.path)
    for agent in (sm.load_agent(path, env=RIG) for path in (file, "again.agent")):
        score = run.evaluations[-1]["mean_return"]
        assert agent.evaluate().mean_return == pytest.approx(score, rel=1e-3)
        assert torque(agent) == 1
    keys = {"policy_kwargs": {"net_arch": [8]}, "normalize": True, "n_timesteps": 1}
    for source, expected in ((run.path, 1), (file, 1), (None, 80)):
        tuned = sm.train(tiny("sac", RIG, trained_agent=source, **keys))
        assert torque(sm.load_agent(tuned, trust=True)) == expected


def test_an_agent_file_and_a_zip_of_xqc_act_as_they_did():
    score = sm.Run(DATA / "format_3/xqc").evaluations[-1]["mean_return"]
    agent = sm.load_agent(DATA / "format_3/agents/xqc.agent")
    assert agent.evaluate().mean_return == pytest.approx(score, rel=1e-3)
    model = sm.XQC.load(DATA / "format_3/pickles/xqc.zip", device="cpu")
    expected = json.loads((DATA / "format_3/pickles/expected.json").read_text())
    assert model._reward_divisor() == pytest.approx(expected["reward_divisor"])


def test_the_command_that_began_a_run_continues_it_although_the_presets_have_changed():
    run = copied("format_3/xqc", "logs/xqc/old")
    metadata = run.metadata
    run.path.rename(place := run.path.with_name(f"{metadata['env']}_1"))
    by_hand = {key: value_at(metadata["hyperparameters"], key) for key in metadata["set_by_hand"]}
    for budget in (80, 96):
        keys = {**by_hand, "n_timesteps": budget, "seed": metadata["seed"]}
        assert sm.train(sm.load_config("xqc", metadata["env"], **keys), resume=True).path == place
    assert "kept_share" not in sm.Run(place).metadata["hyperparameters"]


@SLOW
def test_a_stored_study_goes_on_with_the_defaults_that_it_began_with(cli):
    copied("format_3/study", "logs/studies/s")
    Path("s.yml").write_text(
        """Rig: {n_timesteps: 32, n_envs: 1, learning_starts: 16, batch_size: 8, buffer_size: 100,
        policy_kwargs: {net_arch: [4], n_atoms: 11, n_critics: 1}, precision: fp32,
        search: {gamma: {low: 0.9, high: 0.99}}}"""
    )
    words = f"--algo xqc --env {RIG} --study-name s"
    flags = "--n-trials 1 --confirm-seeds 0 --n-evaluations 1 --eval-episodes 1 --no-optim-plots"
    cli("tune --conf-file s.yml", words, flags)
    cli("train --trial-id 1 --trust", words)
    first, later = (sm.Run(Path(f"logs/studies/s/trials/{n}/xqc/Rig_1")) for n in (1, 2))
    assert later.metadata["conventions"]["controls_from_limits"] is False
    again = sm.Run(Path("logs/xqc/Rig_1")).evaluations[-1]["mean_return"]
    assert again == pytest.approx(first.evaluations[-1]["mean_return"], rel=1e-2)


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
