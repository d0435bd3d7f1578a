"""The agents that ship with the package: each an actor, its statistics and how it was trained.

pretrained/<algo>/<env>/ holds config.yml, agent.json, actor.npz and normalization.npz.
"""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_mujoco.runs.files import read_from_folder, write_folder
from sb3_mujoco.runs.folder import folder_name
from sb3_mujoco.runs.normalization import load_statistics, normalization_to_bytes

ROOT = Path(__file__).parents[1] / "pretrained"
_SUMMARY, _ACTOR, _NORMALIZATION = "agent.json", "actor.npz", "normalization.npz"


def find_pretrained(algo: str, env: str) -> Path | None:
    folder = ROOT / algo / folder_name(env)
    return folder if is_pretrained(folder) else None


def all_pretrained() -> list[Path]:
    return sorted(file.parent for file in ROOT.glob(f"*/*/{_SUMMARY}"))


def is_pretrained(path: Path) -> bool:
    return (path / _SUMMARY).is_file()


def read_summary(folder: Path) -> dict[str, Any]:
    """`algo`, `env`, `seed`, `timesteps`, `eval_episodes`, `mean_return` and `versions`."""
    return json.loads(read_from_folder(folder, _SUMMARY))


def load_actor(folder: Path, model: BaseAlgorithm) -> None:
    with np.load(io.BytesIO(read_from_folder(folder, _ACTOR)), allow_pickle=False) as arrays:
        _actor(model).load_state_dict({name: torch.tensor(arrays[name]) for name in arrays})
    if normalizer := model.get_vec_normalize_env():
        load_statistics(read_from_folder(folder, _NORMALIZATION), normalizer, str(folder))


def save_pretrained(
    folder: Path, model: BaseAlgorithm, config_yaml: str, summary: Mapping[str, object]
) -> None:
    weights = {k: v.cpu().numpy() for k, v in _actor(model).state_dict().items()}
    np.savez(content := io.BytesIO(), allow_pickle=False, **weights)
    files = {
        "config.yml": config_yaml.encode(),
        _SUMMARY: (json.dumps(summary, indent=2) + "\n").encode(),
        _ACTOR: content.getvalue(),
    }
    if normalizer := model.get_vec_normalize_env():
        files[_NORMALIZATION] = normalization_to_bytes(normalizer)
    write_folder(folder, files)


def _actor(model: BaseAlgorithm) -> torch.nn.Module:
    return model.policy.get_submodule("actor")
