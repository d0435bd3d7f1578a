"""Datasets in Minari's format: a folder with `data/` in it. Minari itself reads and writes them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from sb3_mujoco.config.extras import require_extra
from sb3_mujoco.errors import InputError
from sb3_mujoco.evaluation.dataset_file import Dataset, nested, observation_names, unnested
from sb3_mujoco.runs.files import atomically

_OURS = "sb3_mujoco"  # the key in its metadata
_ONLY_WATCHING = """
    DataCollector HumanRendering Monitor OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics
    RecordVideo RenderCollection TimeLimit
""".split()


def check_minari_path(folder: Path) -> None:
    require_extra("minari")
    if not re.fullmatch(r"[-\w]+-v\d+", folder.name):
        raise InputError(f"Minari names a dataset NAME-vN. Use -o {folder.with_suffix('')}-v0.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists. Choose another name with -o.")


def write_minari(folder: Path, dataset: Dataset) -> None:
    """Its id is the folder's name, and its env is made again by `make_env`."""
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    about, arrays = dataset.about, dataset.arrays
    name = re.sub(r"[^\w.-]", "-", about["env"].rpartition(":")[2], flags=re.ASCII)
    options = {"env": about["env"], **about["env_keys"]}
    spec = EnvSpec(f"{_OURS}/{name}", f"{_OURS}:make_env", kwargs=options, disable_env_checker=True)

    def episodes() -> Iterator[EpisodeBuffer]:
        starts = np.flatnonzero(arrays["episode_starts"]).tolist()
        for start, stop in zip(starts, [*starts[1:], len(arrays["rewards"])], strict=True):
            seen = {
                key: np.concatenate((arrays[key][start:stop], arrays[f"next_{key}"][[stop - 1]]))
                for key in observation_names(arrays)
            }
            terminated, truncated = (
                arrays[x][start:stop].copy() for x in ("terminated", "truncated")
            )
            truncated[-1] |= not terminated[-1]  # The last episode may have been cut short.
            yield EpisodeBuffer(
                seed=about["seed"] if start == 0 else None,
                observations=nested(seen, "observations"),
                actions=arrays["actions"][start:stop],
                rewards=arrays["rewards"][start:stop],
                terminations=terminated,
                truncations=truncated,
            )

    assert dataset.spaces is not None
    with atomically(folder.absolute()) as draft:
        draft.mkdir()
        storage = MinariStorage.new(draft / "data", *dataset.spaces, spec, jpeg_encoding=False)
        storage.update_episodes(episodes())
        storage.update_metadata(
            {
                "dataset_id": folder.name,
                "minari_version": minari.__version__,
                "algorithm_name": about["algo"],
                "dataset_size": storage.get_size(),
                _OURS: about,
            }
        )


def read_minari(folder: Path) -> Dataset:
    """Its env is never made, since a dataset could name any code for that."""
    require_extra("minari")
    from minari.dataset.minari_storage import MinariStorage

    data = folder / "data" if (folder / "data").is_dir() else folder
    try:
        metadata = MinariStorage.read_raw_metadata(data)
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise ValueError("its metadata has no spaces")
        storage = MinariStorage.read(data)
        parts = [_transitions(each) for each in storage.get_episodes(range(storage.total_episodes))]
        arrays = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        about = metadata.get(_OURS) or _about_its_env(json.loads(metadata.get("env_spec") or "{}"))
    except Exception as error:  # Minari and its storages share no class of errors.
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{folder} is damaged, or no Minari dataset ({reason}).") from error
    return Dataset(arrays, about, (storage.observation_space, storage.action_space))


def _about_its_env(spec: dict[str, Any]) -> dict[str, Any]:
    """Gymnasium's record of an env, in the words of a config."""
    if not spec:
        return {"action_repeat": 1}
    wrappers = {each["name"]: each["kwargs"] or {} for each in spec.get("additional_wrappers", ())}
    changing = [{name: x} for name, x in wrappers.items() if name not in _ONLY_WATCHING]
    keys = {"env_kwargs": spec.get("kwargs") or {}, "env_wrapper": changing}
    return {"env": spec["id"], "action_repeat": 1, "env_keys": keys}


def _transitions(episode: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    seen = unnested(episode["observations"], "observations")
    return {
        **{key: rows[:-1] for key, rows in seen.items()},
        **{f"next_{key}": rows[1:] for key, rows in seen.items()},
        "actions": episode["actions"],
        "rewards": episode["rewards"],
        "terminated": episode["terminations"],
        "truncated": episode["truncations"],
        "episode_starts": np.arange(len(episode["rewards"])) == 0,
    }
