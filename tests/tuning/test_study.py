import csv
import os
import shutil
from pathlib import Path

import imageio.v3 as imageio
import pytest

import sb3_mujoco as sm
from sb3_mujoco.tuning.storage import Storage
from tests.support import ROOT, TINY, needs, tiny_words
from tests.tuning.studies import FOLDER, SMALL, best, command, states, trials
from tests.user_code import SCORED

pytestmark = pytest.mark.slow


def test_a_study_finds_the_best_writes_its_files_and_continues(cli):
    words = (
        command(confirm="--confirm-seeds 2 --confirm-trials 1") + "--pruner none --sampler random"
    )
    out = cli(words, "--n-trials 4").out
    assert "beats the preset on fresh seeds" in out
    open_files, children = (
        os.listdir("/proc/self/fd"),
        Path("/proc/thread-self/children").read_text(),
    )
    cli(words.replace("tune", "train --optimize", 1), "--n-trials 20 --n-jobs 2")
    assert len(os.listdir("/proc/self/fd")) <= len(open_files)
    assert Path("/proc/thread-self/children").read_text() == children

    drawn = [trial.params["env_kwargs.x"] for trial in trials()[1:]]
    assert (states(), len(set(drawn))) == (["COMPLETE"] * 24, 23)
    assert best()["env_kwargs"] == {"x": max(drawn)}
    with (FOLDER / "trials.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["value"]) for row in rows] == pytest.approx([0, *drawn], abs=1e-5)
    assert {"number", "params_env_kwargs.x", "state", "duration"} <= set(rows[0])
    for name in ("history", "importances", "slices"):
        assert imageio.imread(FOLDER / f"{name}.png").std() > 10
    cli(words, "--max-total-trials 24")
    assert len(trials()) == 24

    for change, cause in (("--env Pendulum-v1", "its env is"), ("-n 64", "its n_timesteps is")):
        err = cli(words, change, status=2).err
        assert cause in err
    assert (
        "search space for env_kwargs.x differs"
        in cli(command({"env_kwargs.x": [1, 2]}), status=2).err
    )

    needs("optuna_dashboard")
    from optuna_dashboard._storage_url import get_storage

    assert get_storage(str(FOLDER / "journal.log")).get_all_studies()[0].study_name == "s"


def test_best_yml_and_trial_id_give_the_trials_own_config_and_score(cli):
    words = tiny_words("ppo").replace("-params", "--study-name s -params")
    cli(f"tune {words} --n-trials 3 --confirm-seeds 0 --pruner none --seed 5")
    winner = max(trials(), key=lambda trial: trial.value)
    flags = (FOLDER / "best.yml").read_text().partition("own run: ")[2].splitlines()[0]
    identity = "train --algo ppo --env cartpole-swingup -f"
    cli(identity, "again --conf-file", FOLDER / "best.yml", flags)
    cli(identity, "logs --study-name s --trial-id 0")
    for folder, trial in (("again", winner), ("logs", trials()[0])):
        run = sm.Run(Path(folder, "ppo/dmc-cartpole-swingup_1"))
        original = sm.Run(FOLDER / f"trials/{trial.number}/ppo/dmc-cartpole-swingup_1")
        assert run.config_file.read_text() == original.config_file.read_text()
        assert run.evaluations[-1]["mean_return"] == trial.value
    assert "has no trial 7" in cli(identity, "logs --study-name s --trial-id 7", status=2).err


@pytest.mark.parametrize(("preset", "winner"), [(1, [5, 5, 5]), (6, [6])])
def test_fresh_seeds_decide_and_not_the_search(cli, preset, winner):
    search = {"env_kwargs.luck": [[0, 10, 0], [5, 5, 5]]}  # The search's seeds draw the middle one.
    words = command(search, confirm="", env_kwargs={"luck": [preset]})
    _, out, err = cli(words, "--n-trials 9 --pruner none")
    assert sorted(trial.value for trial in trials()) == sorted([preset, 5, 10])
    assert best()["env_kwargs"]["luck"] == winner
    assert ("No trial beats the preset" in out) == (preset == 6)
    assert "Every combination" in err


def test_a_confirmation_that_ends_leaves_the_files_of_another_seed_alone(cli):
    """With several jobs, the other seed may be in the middle of a save."""
    folder = FOLDER / "confirmation" / "0"
    other = sm.train(sm.load_config("ppo", SCORED, seed=7, log_folder=folder, **SMALL))
    cli(command(confirm="--confirm-seeds 1"), "--n-trials 2 --pruner none --no-optim-plots")
    assert len(list(folder.glob("ppo/*"))) == 2
    assert list(FOLDER.rglob("resume")) == [other.path / "resume"]


def test_a_diverged_trial_is_recorded_and_the_study_goes_on(cli):
    cli(command({"env_kwargs.x": [13, 1, 2]}), "--n-trials 4")
    endings = {trial.params.get("env_kwargs.x"): trial.user_attrs["ending"] for trial in trials()}
    assert endings == {None: "done", 13: "diverged", 1: "done", 2: "done"}


def test_a_trial_with_a_misspelt_key_stops_the_study_at_once(cli):
    err = cli(command({"env_kwargs.xx": {"low": 1, "high": 2}}), "--n-trials 9", status=2).err
    assert states() == ["COMPLETE", "FAIL"]
    assert "'xx'" in err
    assert "env_kwargs" not in best()


def test_nothing_is_pruned_before_learning_starts(cli):
    keys = {**TINY["sac"], "learning_starts": 16, "n_timesteps": 32, "env_kwargs": {"x": 10}}
    cli(command(algo="sac", keys=keys), "--n-trials 3 --n-startup-trials 1")
    assert states() == ["COMPLETE", "PRUNED", "PRUNED"]
    assert [trial.user_attrs.get("pruned_at") for trial in trials()] == [None, 24, 24]


def test_a_study_of_format_1_opens_and_goes_on(cli):
    """This folder was written by the first release. Never write it again."""
    shutil.copytree(ROOT / "tests/data/format_1/study", FOLDER)
    before = trials()
    with (FOLDER / "journal.log").open("a") as journal:
        journal.write('{"op_code":4,"wor')  # as a full disk leaves it
    cli(command(), "--n-trials 1 --pruner none")
    assert (trials()[:-1], len(before), states()[-1]) == (before, 3, "COMPLETE")
    replay = f"train --algo ppo --env {SCORED} --study-name s --trial-id 2 --dry-run"
    assert "--trust" in cli(replay, status=2).err
    assert f"x: {before[2].params['env_kwargs.x']}" in cli(replay, "--trust").out


def test_a_confirmed_winner_outlasts_a_luckier_trial(cli):
    search = {"env_kwargs.luck": [[-40, 10, 0], [5, 5, 5]]}
    words = command(search, confirm="--confirm-trials 1 --pruner none", env_kwargs={"luck": [1]})
    cli(words, "--n-trials 2 --seed 3")
    assert [trial.value for trial in trials()] == [1, 5], "Choose a seed that draws this one first."
    for more in ("--n-trials 1 --confirm-seeds 0", "--n-trials 0"):
        assert "Trial 1 beats the preset" in cli(words, more).out
    assert (trials()[2].value, best()["env_kwargs"]["luck"]) == (10, [5, 5, 5])
    err = cli(words, "--storage other.log", status=2).err
    assert "belongs to a study in another storage" in err


@pytest.mark.parametrize(
    "storage",
    [
        "notes.json",
        "postgresql:/me:hunter2@127.0.0.1/db",
        "me:hunter2@127.0.0.1/db",
        "postgresql://me:hunter2/db",
        "postgresql://me:hunter2@127.0.0.1:abc/db",
    ],
)
def test_a_wrong_storage_is_refused_unharmed_and_without_its_password(cli, storage):
    Path("notes.json").write_text('{"precious": 1}')
    _, out, err = cli(command(), "--storage", storage, status=2)
    assert "hunter2" not in out + err
    assert "Error: " in err
    assert Path("notes.json").read_text() == '{"precious": 1}'


def test_a_password_in_the_query_is_hidden_and_left_as_it_is():
    storage = Storage("s", FOLDER, "postgresql://me@127.0.0.1:1/db?password=a@b")
    assert str(storage).endswith("me@127.0.0.1:1/db?password=***")
    assert storage._driver_url().endswith("me@127.0.0.1:1/db?password=a@b")
