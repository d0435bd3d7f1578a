import json
import shutil
import subprocess
from pathlib import Path

import pytest

import sb3_mujoco as sm
from tests.support import ROOT, python, tiny_words

SOURCES = ("sb3_mujoco", "hyperparams", "pyproject.toml", "README.md", "LICENSE", ".gitignore")


def test_every_public_name_exists():
    assert all(getattr(sm, name).__doc__ for name in sm.__all__)


@pytest.mark.slow
def test_the_wheel_that_pip_builds_from_git_trains_outside_the_checkout(tmp_path):
    for name in SOURCES:
        Path("repository").mkdir(exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(
            ROOT / name, f"repository/{name}"
        )
    git = (
        "git -C repository -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false"
    )
    for command in ("init -q", "add .", "commit -qm all"):
        subprocess.run(f"{git} {command}".split(), check=True)
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    python("-m", "pip", "wheel", *offline, f"git+file://{tmp_path}/repository")
    python("-m", "pip", "install", *offline, "--target", "site", *Path().glob("*.whl"))

    env = {"PYTHONPATH": str(tmp_path / "site")}
    where, _ = python("-c", "import sb3_mujoco; print(sb3_mujoco.__file__)", env=env)
    assert where.startswith(str(tmp_path / "site"))
    out, _ = python("site/bin/sb3-mujoco", "train", *tiny_words().split(), env=env)
    assert out.endswith("sb3-mujoco enjoy logs/sac/dmc-cartpole-swingup_1\n")
    metadata = json.loads(Path("logs/sac/dmc-cartpole-swingup_1/run.json").read_text())
    assert metadata["status"] == "finished"
