"""The agents that ship with the package, as pretrained/<algo>/<env>.agent."""

from pathlib import Path

from sb3_mujoco.runs.folder import folder_name

ROOT = Path(__file__).parents[1] / "pretrained"


def pretrained_path(algo: str, env: str) -> Path:
    return ROOT / algo / f"{folder_name(env)}.agent"


def find_pretrained(algo: str, env: str) -> Path | None:
    return (
        path if ":" not in algo + env and (path := pretrained_path(algo, env)).is_file() else None
    )


def all_pretrained() -> list[tuple[str, str]]:
    """The algorithm and the env of each."""
    return sorted((file.parent.name, file.stem) for file in ROOT.glob("*/*.agent"))
