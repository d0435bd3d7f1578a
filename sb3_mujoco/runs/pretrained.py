"""The agents that ship with the package, as pretrained/<algo>/<env>.agent.

One of another set of presets than the default is <env>.<preset>.agent.
"""

from pathlib import Path
from typing import NamedTuple

from sb3_mujoco.runs.folder import folder_name

ROOT = Path(__file__).parents[1] / "pretrained"


class Pretrained(NamedTuple):
    algo: str
    env: str
    preset: str | None = None


def pretrained_path(algo: str, env: str, preset: str | None = None) -> Path:
    return ROOT / algo / ".".join(filter(None, (folder_name(env), preset, "agent")))


def find_pretrained(algo: str, env: str, preset: str | None = None) -> Path | None:
    return pretrained_path(algo, env, preset) if (algo, env, preset) in all_pretrained() else None


def all_pretrained() -> list[Pretrained]:
    names = sorted([file.parent.name, *file.stem.split(".")] for file in ROOT.glob("*/*.agent"))
    return [Pretrained(*each) for each in names]
