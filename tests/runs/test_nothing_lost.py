"""A resume is exact or says that it is not, and nothing that exists is destroyed."""

import errno
import fcntl
import os
import shutil
import stat
from pathlib import Path

import mujoco
import psutil
import pytest

import sb3_mujoco as sm
from sb3_mujoco.envs.snapshots import simulation
from sb3_mujoco.errors import RunError
from sb3_mujoco.runs import replay_segments
from sb3_mujoco.runs.folder import all_runs
from sb3_mujoco.training import api
from tests.support import assert_equal, assert_same_run, stored, tiny
from tests.training.test_resume import check_exact, interrupt
from tests.user_code import HOOK, PaidGoal

FOLDER = Path("logs/sac/dmc-cartpole-swingup_1")


def contents(run):
    return {file: file.read_bytes() for file in run.path.rglob("[!.]*") if file.is_file()}


@pytest.mark.parametrize("gone", [["checkpoints"], ["checkpoints", "resume"], ["resume"]])
@pytest.mark.parametrize("keep", [None, 1])
def test_a_run_whose_saves_were_moved_away_is_refused_and_left_as_it_is(gone, keep, hook):
    run = interrupt(tiny(callback=HOOK, save_freq=30, keep_checkpoints=keep), hook, 100)
    for name in gone:
        shutil.move(run.path / name, name)
    before = contents(run)
    with pytest.raises(RunError, match=r"no checkpoint now|no whole resume point"):
        sm.resume(run, trust=True)
    assert contents(run) == before


@pytest.mark.parametrize("name", ["resume", "resume/replay", "checkpoints", "episodes.csv"])
def test_the_save_after_a_deletion_is_whole(name, hook):
    def delete(model):
        if model.num_timesteps == 90:
            shutil.move(FOLDER / name, "trash")

    hook(delete)
    run = sm.train(tiny(callback=HOOK, learning_rate=1e-3))
    hook()
    sm.resume(run, trust=True, n_timesteps=192)
    assert_equal(stored(run), stored(sm.train(tiny(learning_rate=1e-3, n_timesteps=192))))


def test_her_keeps_its_infos(hook):
    her = {"replay_buffer_class": "HerReplayBuffer", "replay_buffer_kwargs": {"copy_info_dict": 1}}
    check_exact(hook, "sac", PaidGoal, **her, frame_stack=None, n_steps=1, stops=(70, 130))


def test_her_says_so_if_they_were_not_saved(monkeypatch, messages):
    her = {"replay_buffer_class": "HerReplayBuffer", "replay_buffer_kwargs": {"copy_info_dict": 1}}
    with monkeypatch.context() as as_an_earlier_release:
        as_an_earlier_release.setattr(replay_segments, "_keeps_infos", lambda _: False)
        run = sm.train(tiny("sac", PaidGoal, **her, n_steps=1, n_timesteps=30))
    sm.resume(run, trust=True, n_timesteps=32)
    assert sum("without the infos for HER" in text for text in messages()) == 1


@pytest.mark.parametrize(
    ("env", "wrapper"),
    [
        ("tests.user_robots:Puck", None),
        ("tests.user_robots:Rebuilt", None),
        ("Hopper-v5", "tests.user_robots.Windy"),
        ("dmc-walker-walk", "tests.user_robots.Windy"),
    ],
)
def test_any_field_of_the_model_and_a_users_own_task_resume_exactly(env, wrapper, hook, messages):
    check_exact(hook, "sac", env, env_wrapper=wrapper, n_envs=2)
    assert not any("not exact" in text for text in messages())


def test_a_model_that_was_changed_in_one_env_of_a_batch_is_restored():
    changed, fresh = (sm.make_vec_env("Hopper-v5", 2, seed=0, vec_env="batch") for _ in range(2))
    changed.reset()
    changed.envs[1].unwrapped.model.opt.gravity[2] = -1
    sm.set_state(fresh, sm.get_state(changed))
    assert [env.unwrapped.model.opt.gravity[2] for env in fresh.envs] == [-9.81, -1]


def test_snapshots_have_each_part_of_mujocos_state():
    assert len(["time", *simulation._INTEGRATION_FIELDS]) == mujoco.mjtState.mjNSTATE


def test_of_two_equal_commands_at_once_the_second_is_refused(monkeypatch):
    """The other one starts while this one builds its model."""
    start = api.start

    def slow_start(*arguments):
        start(tiny(n_timesteps=2), None)
        return start(*arguments)

    monkeypatch.setattr(api, "start", slow_start)
    with pytest.raises(RunError, match="the same command has just started it"):
        sm.train(tiny(n_timesteps=2), resume=True)
    assert len(all_runs(Path("logs"))) == 1


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK])
def _plain_file_system(request, monkeypatch):
    """It has no `flock`, syncs no folder, and renames none in which a file is open."""
    fsync, rename = os.fsync, os.rename

    def flock(*_):
        raise OSError(request.param, "no locks")

    def sync_files(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "no sync")
        fsync(descriptor)

    def rename_closed(source, target):
        inside = f"{Path(source).resolve()}/"
        if any(file.path.startswith(inside) for file in psutil.Process().open_files()):
            raise PermissionError(errno.EACCES, "in use")
        rename(source, target)

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(os, "fsync", sync_files)
    monkeypatch.setattr(os, "rename", rename_closed)


@pytest.mark.usefixtures("_plain_file_system")
def test_a_plain_file_system_serves(hook):
    config = tiny(callback=HOOK, save_freq=30, keep_checkpoints=1, update_kind="eager")
    assert_same_run(sm.resume(interrupt(config, hook, 70), trust=True), sm.train(config))
