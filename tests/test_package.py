import ast
import importlib.metadata
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.build.envs import build_training_env
from sb3_mujoco.config.extras import DM_CONTROL_COMMAND, EXTRAS
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.errors import RenderError
from sb3_mujoco.resolve.plan import Plan
from tests.support import ROOT, python, tiny, tiny_words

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


def normalized(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    optional = {k: v for k, v in project["optional-dependencies"].items() if k in EXTRAS}
    required, extra = (
        {normalized(re.match(r"[\w.-]+", each)[0]) for each in group}
        for group in (project["dependencies"], itertools.chain(*optional.values()))
    )
    known = {"mujoco_playground": ["playground"], **importlib.metadata.packages_distributions()}
    for file in (ROOT / "sb3_mujoco").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) else []
            for top in {name.partition(".")[0] for name in names} - {"sb3_mujoco"}:
                owners = set(map(normalized, known.get(top, [top])))
                assert top in sys.stdlib_module_names or owners & (required | extra), (file, top)


def test_the_oldest_versions_are_the_lower_bounds():
    lines = python(ROOT / ".ci/oldest.py")[0].splitlines()
    assert {"torch==2.8", "dm-control==1.0.54; python_version < '3.13'"} <= set(lines)
    assert all("==" in line for line in lines)


@pytest.mark.slow
def test_without_dm_control_a_dmc_id_prints_the_one_command_and_the_rest_trains():
    program = f"""
import sys
sys.modules["dm_control"] = None
from sb3_mujoco.cli import main
print(main("train --algo sac --env cheetah-run".split()))
print(main("train {tiny_words(env="Hopper-v5")}".split()), main("report --no-video".split()))
"""
    out, err = python("-c", program)
    assert (out.split()[0], out.split()[-2:]) == ("2", ["0", "0"])
    assert f"Add it with:\n  {DM_CONTROL_COMMAND}\n" in err
    for file in ("Makefile", "README.md", ".github/workflows/test.yml"):
        assert DM_CONTROL_COMMAND.partition(" install ")[2] in (ROOT / file).read_text(), file


@pytest.mark.parametrize(
    ("system", "given", "chosen", "left"),
    [
        ("darwin", None, "cgl", None),
        ("darwin", "cgl", "cgl", None),  # dm_control raises on import if it finds `cgl`.
        ("darwin", "glfw", "glfw", "glfw"),
        ("win32", None, "glfw", None),
        ("win32", "disable", "off", "disable"),
    ],
)
def test_other_systems_choose_their_own_opengl(monkeypatch, system, given, chosen, left):
    monkeypatch.setenv("MUJOCO_GL", given or "")
    if given is None:
        monkeypatch.delenv("MUJOCO_GL")
    monkeypatch.setattr(sys, "platform", system)
    assert (select_opengl.__wrapped__(), os.environ.get("MUJOCO_GL")) == (chosen, left)
    monkeypatch.setenv("MUJOCO_GL", "egl")
    with pytest.raises(RenderError, match="On this system"):
        select_opengl.__wrapped__()


def test_apples_gpu_gets_no_float64():
    config = tiny(env="Hopper-v5", episode_length=1, normalize=False, device="mps")
    env = build_training_env(Plan.of(config))
    first, (later, _, _, (info,)) = env.reset(), env.step(np.zeros((1, 3)))
    arrays = (env.observation_space, first, later, info["terminal_observation"])
    assert {each.dtype for each in arrays} == {np.dtype(np.float32)}
