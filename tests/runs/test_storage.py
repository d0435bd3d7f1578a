import hashlib
import resource
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import RunError, StorageError
from sb3_mujoco.runs.csv_files import Table, read_table
from sb3_mujoco.training import session
from tests.support import assert_same_run, tiny
from tests.user_code import HOOK

SETTINGS = {"n_timesteps": 192, "save_freq": 64, "learning_rate": 1e-3}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return sm.train(tiny(log_folder=tmp_path_factory.mktemp("logs"), **SETTINGS))


@pytest.fixture
def run(original):
    return sm.Run(shutil.copytree(original.path, Path("copy")))


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize(
    "name",
    [
        "checkpoints/192/model.zip",
        "checkpoints/192/normalization.npz",
        "checkpoints/192/SHA256SUMS",
        "resume/192/state.npz",
        "resume/replay/*-192-*.npz",
    ],
)
def test_a_resume_falls_back_past_damage_with_a_warning(name, run, messages):
    flip_a_bit(*run.path.glob(name))
    sm.resume(run, n_timesteps=256)
    assert any("damaged" in text and "back to timestep 128" in text for text in messages())
    unbroken = sm.train(tiny(**{**SETTINGS, "n_timesteps": 256}))
    assert_same_run(run, unbroken)


def test_replay_falls_back_from_a_damaged_last_checkpoint_but_not_from_a_named_one(run, messages):
    (run.path / "checkpoints/192/model.zip").write_bytes(b"")
    assert sm.load_agent(run).timesteps == 128
    assert any("192/model.zip is damaged" in text for text in messages())
    with pytest.raises(RunError, match="damaged"):
        sm.load_agent(run, 192)


def test_missing_statistics_are_an_error_that_names_them(run):
    (run.path / "checkpoints/192/normalization.npz").unlink()
    for use in (sm.load_agent, lambda run: sm.resume(run, n_timesteps=256)):
        with pytest.raises(RunError, match=r"192/normalization\.npz is missing"):
            use(run)


def test_a_run_with_no_whole_resume_point_is_left_as_it_is(run):
    flip_a_bit(*run.path.glob("resume/replay/0-*.npz"))
    with pytest.raises(RunError, match=r"no whole resume point.*--trained-agent"):
        sm.resume(run, n_timesteps=256)
    assert (run.status, run.checkpoints) == ("finished", [64, 128, 192])


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 99}', "newer format 99.*Upgrade"), ("{", "damaged"), ("[]", "damaged")],
)
def test_a_newer_or_damaged_run_json_is_refused(content, message, run):
    (run.path / "run.json").write_text(content)
    for use in (sm.load_agent, sm.resume):
        with pytest.raises(RunError, match=message):
            use(run)


@contextmanager
def no_room_beyond(n_bytes):
    """The kernel refuses to grow a file, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_is_a_clear_error_and_harms_nothing(run):
    with pytest.raises(StorageError, match=r"Cannot write.*Free some"), no_room_beyond(20_000):
        sm.resume(run, n_timesteps=256)
    assert run.checkpoints == [64, 128, 192]
    assert not list(run.path.rglob(".unfinished*"))
    unbroken = sm.train(tiny(**{**SETTINGS, "n_timesteps": 256}))
    assert_same_run(sm.resume(run), unbroken, logs=("evaluations", "episodes"))


def test_checksums_are_plain_sha256(run):
    folder = run.path / "checkpoints/64"
    listed = dict(
        reversed(line.split()) for line in (folder / "SHA256SUMS").read_text().splitlines()
    )
    files = [file for file in folder.iterdir() if file.name != "SHA256SUMS"]
    assert listed == {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def test_segments_are_written_once_and_go_when_no_resume_point_needs_them(hook):
    folder = Path("logs/sac/dmc-cartpole-swingup_1/resume")
    versions = set()
    hook(lambda _: versions.update((f.name, f.stat().st_mtime_ns) for f in folder.glob("replay/*")))
    keys = {"buffer_size": 50, "kept_share": 0, "save_freq": 40, "eval_freq": 0}
    sm.train(tiny(n_timesteps=200, callback=HOOK, **keys))
    assert sorted(name.rpartition("-")[0] for name, _ in versions) == sorted(
        f"{start}-{start + 40}" for start in range(0, 160, 40)
    )
    # The points at 160 and 200 hold the rows from 110 and from 150.
    kept = {file.name.rpartition("-")[0] for file in folder.glob("replay/*")}
    assert kept == {"80-120", "120-160", "160-200"}
    assert {path.name for path in folder.iterdir()} == {"160", "200", "replay"}


def test_checkpoints_come_by_the_clock_and_old_ones_go(monkeypatch):
    assert session.SECONDS_PER_CHECKPOINT < 300
    monkeypatch.setattr(session, "SECONDS_PER_CHECKPOINT", 0)
    assert sm.train(tiny(n_timesteps=10, eval_freq=0)).checkpoints == [8, 9, 10]


def test_one_kept_checkpoint_still_has_a_fallback():
    run = sm.train(tiny(keep_checkpoints=1, eval_freq=0, **SETTINGS))
    assert run.checkpoints == [192]
    flip_a_bit(run.path / "checkpoints/192/model.zip")
    assert sm.resume(run, n_timesteps=200).checkpoints == [200]


def test_text_in_a_log_stays_text():
    Table(Path("log.csv")).append({"note": '=cmd(),"x"', "number": -1})
    assert read_table(Path("log.csv")) == [{"note": '\'=cmd(),"x"', "number": "-1"}]
