"""Loading a run executes nothing from it without the user's consent."""

import base64
import hashlib
import io
import json
import os
import pickle
import sys
import zipfile
from pathlib import Path

import pytest
import torch

import sb3_mujoco as sm
from sb3_mujoco.errors import InputError, RunError, UntrustedError
from sb3_mujoco.loading.configs import stored_config
from tests.support import ROOT, tiny, tiny_words


class LeavesAMark:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def replace_in_model(run, name, change):
    folder = run.path / "checkpoints" / str(run.checkpoints[-1])
    old = hashlib.sha256((folder / "model.zip").read_bytes()).hexdigest()
    with zipfile.ZipFile(folder / "model.zip") as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(folder / "model.zip", "w") as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)
    new = hashlib.sha256((folder / "model.zip").read_bytes()).hexdigest()
    (folder / "SHA256SUMS").write_text((folder / "SHA256SUMS").read_text().replace(old, new))


@pytest.mark.parametrize("algo", ["sac", "ppo", "ars"])
def test_the_pickled_fields_are_never_read(algo):
    """This is also why a run loads under another Python or NumPy version."""
    run = sm.train(tiny(algo))
    field = {":serialized:": base64.b64encode(pickle.dumps(LeavesAMark())).decode()}
    replace_in_model(run, "data", lambda old: json.dumps(dict.fromkeys(json.loads(old), field)))
    assert sm.load_agent(run).evaluate().mean_return == run.evaluations[-1]["mean_return"]
    sm.train(tiny(algo, trained_agent=run.path))
    assert sm.resume(run, n_timesteps=256).checkpoints[-1] >= 256
    assert not Path("ran").exists()


def test_an_object_among_the_weights_is_refused():
    run = sm.train(tiny())
    weights = io.BytesIO()
    torch.save({"weight": LeavesAMark()}, weights)
    replace_in_model(run, "policy.pth", lambda _: weights.getvalue())
    with pytest.raises(RunError, match="more than tensors"):
        sm.load_agent(run)
    assert not Path("ran").exists()


@pytest.fixture
def users_module(tmp_path, monkeypatch):
    source = "import os, gymnasium\nos.mkdir('ran')\nclass Mine(gymnasium.Wrapper): pass\n"
    Path("mine.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("mine", None)


@pytest.mark.usefixtures("users_module")
@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("config.yml", "  n_envs:", "  env_wrapper: mine.Mine\n  n_envs:"),
        ("config.yml", "  n_envs:", "  vec_env_wrapper: mine.Mine\n  n_envs:"),
        ("config.yml", "  n_envs:", "  policy: mine.Mine\n  n_envs:"),
        ("config.yml", "  n_envs:", "  replay_buffer_class: mine.Mine\n  n_envs:"),
        ("config.yml", "    net_arch:", "    activation_fn: mine.Mine\n    net_arch:"),
        ("run.json", '"dmc-cartpole-swingup"', '"mine:Hopper-v5"'),
        ("run.json", '"gym_packages": []', '"gym_packages": ["mine"]'),
    ],
)
def test_no_import_that_a_run_names_happens(file, old, new):
    run = sm.train(tiny(n_timesteps=2))
    text = (run.path / file).read_text()
    assert old in text
    (run.path / file).write_text(text.replace(old, new))
    with pytest.raises(UntrustedError, match=r"'mine'.*--trust"):
        sm.load_agent(run)
    with pytest.raises(InputError, match="mine"):  # as untrusted, or as a changed setting
        sm.resume(run, n_timesteps=4)
    if file == "run.json":
        with pytest.raises(UntrustedError):
            stored_config(run, {}, {}, trust=False, conf_file=ROOT / "hyperparams/sac.yml")
    assert not Path("ran").exists()


@pytest.mark.usefixtures("users_module")
def test_the_printed_replay_command_has_the_consent_that_it_needs(cli):
    command = cli("train", tiny_words(env_wrapper="mine.Mine")).out.splitlines()[-1].split()
    assert command[-3:] == ["enjoy", "logs/sac/dmc-cartpole-swingup_1", "--trust"]
    cli(*command[-3:], "--no-render")
    cli(*command[-3:-1], "--no-render --gym-packages mine")
    assert "--trust" in cli(*command[-3:-1], "--no-render", status=2).err


@pytest.mark.usefixtures("users_module")
def test_a_runs_config_is_guarded_as_a_conf_file_too(cli):
    run = sm.train(tiny(n_timesteps=2))
    text = run.config_file.read_text()
    run.config_file.write_text(text.replace("  n_envs:", "  env_wrapper: mine.Mine\n  n_envs:"))
    words = f"train --algo sac --env cartpole-swingup -i {run.path} --conf-file {run.config_file}"
    assert "--trust" in cli(words, status=2).err
    assert not Path("ran").exists()
    cli(words, "--trust")


def test_a_run_writes_outside_its_folder_only_with_consent():
    callback = {"stable_baselines3.common.callbacks.CheckpointCallback": {"save_freq": 1}}
    next(iter(callback.values()))["save_path"] = "outside"
    run = sm.train(tiny(n_timesteps=2, callback=callback))
    Path("outside").rename("earlier")
    sm.load_agent(run)
    with pytest.raises(UntrustedError, match="save_path='outside'"):
        sm.resume(run, n_timesteps=4)
    assert not Path("outside").exists()
    sm.resume(run, n_timesteps=4, trust=True)
    assert list(Path("outside").iterdir())
