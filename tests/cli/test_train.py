import sys
from pathlib import Path

import pytest
import yaml

import sb3_mujoco as sm
from tests.support import ROOT, python, tiny_words

CHEETAH = "--algo sac --env dmc-cheetah-run"


def test_a_dry_run_prints_the_resolved_config_and_writes_nothing(cli):
    params = "gamma:0.9 policy_kwargs.net_arch:[64,64] learning_rate:lin_3e-4 n_timesteps:7"
    out = cli("train --algo SAC --env cheetah_run --dry-run -n 1e4 -params", params).out
    entry = yaml.safe_load(out)["dmc-cheetah-run"]
    assert entry["gamma"] == 0.9
    assert entry["n_timesteps"] == 10_000
    assert entry["policy_kwargs"]["net_arch"] == [64, 64]
    assert entry["learning_rate"] == "lin_0.0003"
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--algo sacc --env dmc-cheetah-run", "Did you mean 'sac'"),
        ("--algo sac --env HalfCheeta-v5", "Did you mean 'HalfCheetah-v5'"),
        ("--algo sac --env CartPole-v1", "Discrete"),
        ("--algo sac", "Name an algorithm and an env"),
        ("--resume nowhere", "nowhere is not a run"),
        (f"{CHEETAH} -params gama:0.9", "Did you mean 'gamma'"),
        (f"{CHEETAH} -params gamma", "KEY:VALUE"),
        (f"{CHEETAH} -params gamma:0,9", "without commas"),
        (f"{CHEETAH} -params gamma:open('ran','w')", "never run as code"),
        (f"{CHEETAH} -params clip_range:0.2", "sac has no such key"),
        (f"{CHEETAH} -params callback:pathlib.Path", "not a subclass"),
        (f"{CHEETAH} -params policy:MlpPolcy", "Did you mean 'MlpPolicy'"),
        (f"{CHEETAH} -params noise_type:normal", "noise_std"),
        (f"{CHEETAH} -n 1.5", "whole number"),
        (f"{CHEETAH} --seed 5e9", "seed"),
        (f"{CHEETAH} --eval-freqs 5", "Did you mean '--eval-freq'"),
        (f"{CHEETAH} --device cuda:99", "Cannot use the device"),
        (f"{CHEETAH} --conf-file absent.yml", "Cannot read absent.yml"),
        (f"{CHEETAH} --gym-packages absent", "Cannot import 'absent'"),
    ],
)
def test_bad_input_exits_2_in_a_few_lines_before_any_folder_is_made(words, message, cli):
    _, out, err = cli("train", words, status=2)
    assert out == ""
    assert message in err
    assert len(err.splitlines()) <= 3
    assert list(Path().iterdir()) == []


def test_training_prints_plain_lines_the_score_and_the_replay_command(cli):
    out = cli("train", tiny_words(), "-f", Path("my logs")).out
    run = sm.Run(Path("my logs/sac/dmc-cartpole-swingup_1"))
    assert "Timesteps 128/128" in out
    assert "\x1b" not in out
    assert f"Score: {run.evaluations[-1]['mean_return']:.1f}" in out
    assert out.endswith(f"enjoy '{run.path}'\n")


def test_a_terminal_gets_a_bar_with_speed_time_left_and_score(cli, monkeypatch):
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda self: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    out = cli("train", tiny_words()).out
    for part in ("━", "100%", "/s", "left", "eval"):
        assert part in out


def test_one_line_with_resume_starts_repeats_and_extends(cli):
    line = f"train {tiny_words()} --resume"
    cli(line)
    cli(line)
    cli(line, "-n 150")
    (folder,) = Path("logs/sac").iterdir()
    cli("train -n 160 --resume", folder)
    assert [row["timesteps"] for row in sm.Run(folder).evaluations] == [128, 150, 160]
    err = cli("train --algo td3 --resume", folder, status=2).err
    assert "is sac, not td3" in err


@pytest.mark.fresh
@pytest.mark.parametrize("script", [[ROOT / "train.py"], [ROOT / "enjoy.py"], ["-m", "sb3_mujoco"]])
def test_help_imports_nothing_heavy(script):
    out, imports = python("-X", "importtime", *script, "--help")
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert out.startswith("usage:")
    assert "sb3_mujoco.cli.entry" in modules
    assert not modules & {"torch", "stable_baselines3", "optuna", "mujoco", "numpy", "gymnasium"}
