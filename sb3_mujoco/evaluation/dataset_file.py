"""A dataset of transitions, and its npz file. docs/datasets.md describes the arrays."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Space

from sb3_mujoco.errors import InputError
from sb3_mujoco.machine import available_bytes
from sb3_mujoco.runs.files import atomically


class Dataset(NamedTuple):
    #: Each has a row for each transition. The parts of a dict are `observations.<key>`.
    arrays: dict[str, np.ndarray]
    #: How it was collected, as far as that is known: `env`, `action_repeat` and more.
    about: dict[str, Any]
    #: Of the observations and of the actions. An npz file does not keep them.
    spaces: tuple[Space, Space] | None = None


def observation_names(arrays: Mapping[str, np.ndarray]) -> list[str]:
    return [name for name in arrays if name.partition(".")[0] == "observations"]


def unnested(observation: Any, name: str) -> dict[str, np.ndarray]:
    if isinstance(observation, dict):
        return {f"{name}.{key}": np.copy(part) for key, part in observation.items()}
    return {name: np.copy(observation)}


def nested(arrays: Mapping[str, np.ndarray], name: str) -> Any:
    """Undoes `unnested`."""
    if name in arrays:
        return arrays[name]
    return {k.removeprefix(f"{name}."): x for k, x in arrays.items() if k.startswith(f"{name}.")}


def write_npz(path: Path, dataset: Dataset) -> None:
    """`about` is the zip's comment, so that the file has only arrays of one length."""
    with atomically(path) as draft:
        np.savez_compressed(draft, allow_pickle=False, **dataset.arrays)
        with zipfile.ZipFile(draft, "a") as archive:
            archive.comment = json.dumps(dataset.about).encode()


def read_npz(path: Path) -> Dataset:
    try:
        with zipfile.ZipFile(path) as archive:
            about = dict(json.loads(archive.comment or "{}"))
            size = sum(member.file_size for member in archive.infolist())
        if size > available_bytes():
            raise InputError(f"{path} unpacks to {size / 1e9:,.1f} GB, which do not fit in memory.")
        with np.load(path, allow_pickle=False) as arrays:
            return Dataset(
                {name: arrays[name] for name in arrays if "frames" not in name.split("_")}, about
            )
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or no dataset ({error}).") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
