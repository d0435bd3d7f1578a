"""Checkpoints: the weights, optimizers and normalization statistics of one timestep."""

import io
import itertools
import json
import logging
import math
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file, recursive_getattr
from stable_baselines3.common.vec_env import VecNormalize
from torch.optim import Optimizer

from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.files import (
    CHECKSUMS,
    DamagedError,
    numbered_folders,
    read_checksums,
    read_from_folder,
    write_folder,
)
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.runs.normalization import load_statistics, normalization_to_bytes
from sb3_mujoco.runs.sources import task_edits

logger = logging.getLogger(__name__)

_MODEL = "model.zip"
_NORMALIZATION = "normalization.npz"
_ATTRIBUTES = "attributes.npz"
_SUMMARY = "checkpoint.json"


class Summary(TypedDict):
    """The contents of checkpoint.json."""

    timesteps: int
    #: None if this timestep was not evaluated.
    mean_return: float | None
    #: Whether `save_freq` asked for it.
    periodic: bool
    normalized: bool
    spaces: dict[str, str]


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint's files, read and checked. `path` is its folder, or another program's zip."""

    path: Path
    timesteps: int
    spaces: dict[str, str]
    model_zip: bytes
    normalization: bytes | None
    #: What the algorithm declares in `resume_attributes`.
    attributes: bytes | None = None

    def check_spaces(self, model: BaseAlgorithm, env_id: str) -> None:
        for kind, space in describe_spaces(model.observation_space, model.action_space).items():
            if self.spaces[kind] != space:
                raise RunError(
                    f"The agent in {self.path} has {kind} of {self.spaces[kind]}, and {env_id} "
                    f"with this config has {space}. Choose an env and a config that match."
                )

    def load_into(self, model: BaseAlgorithm, *, optimizers: bool = True) -> None:
        """Set the weights of `model` and the statistics of its env. Nothing is unpickled.

        The normalizer keeps its own settings, which are the config's.
        """
        try:
            _, states, tensors = load_from_zip_file(
                io.BytesIO(self.model_zip), load_data=False, device=model.device
            )
            # Not `set_parameters`: some algorithms override it, and it cannot leave optimizers out.
            for name in model._get_torch_save_params()[0]:
                part = recursive_getattr(model, name)
                if optimizers or not isinstance(part, Optimizer):
                    part.load_state_dict(_with_present_names(states[name], part.state_dict()))
            for name, tensor in (tensors or {}).items():
                if name in model._get_torch_save_params()[1] and tensor is not None:
                    recursive_getattr(model, name).data.copy_(tensor)
        except pickle.UnpicklingError:
            raise RunError(f"{self.path} holds more than tensors, and is not loaded.") from None
        except (RuntimeError, ValueError, KeyError) as error:
            reason = " ".join(str(error).split())[:300]
            raise RunError(f"{self.path} does not fit this config: {reason}") from None
        load_normalizer(self.normalization, model, self.path)


def load_normalizer(statistics: bytes | None, model: BaseAlgorithm, source: Path) -> None:
    normalizer = normalizer_of(model)
    if (normalizer is None) != (statistics is None):
        was = "without" if statistics is None else "with"
        raise RunError(f"{source} was trained {was} `normalize`, and this config differs.")
    if normalizer is not None and statistics is not None:
        load_statistics(statistics, normalizer, str(source))


def normalizer_of(model: BaseAlgorithm) -> VecNormalize | None:
    """The model's VecNormalize, unless that only scales rewards and so has no statistics."""
    found = model.get_vec_normalize_env()
    return found if found and (found.norm_obs or found.norm_reward) else None


def checkpoint_path(run: Run, timesteps: int) -> Path:
    return run.path / "checkpoints" / str(timesteps)


def save_checkpoint(
    run: Run,
    model: BaseAlgorithm,
    attributes: bytes | None,
    *,
    mean_return: float | None,
    periodic: bool,
) -> None:
    """`mean_return` is that of this very timestep, if it was evaluated."""
    model_zip = io.BytesIO()
    model.save(model_zip)
    files = {_MODEL: model_zip.getvalue()}
    if normalizer := normalizer_of(model):
        files[_NORMALIZATION] = normalization_to_bytes(normalizer)
    if attributes is not None:
        files[_ATTRIBUTES] = attributes
    summary: Summary = {
        "timesteps": model.num_timesteps,
        "mean_return": mean_return,
        "periodic": periodic,
        "normalized": normalizer is not None,
        "spaces": describe_spaces(model.observation_space, model.action_space),
    }
    files[_SUMMARY] = json.dumps(summary, indent=2).encode()
    write_folder(checkpoint_path(run, model.num_timesteps), files)


def read_checkpoint(path: Path) -> Checkpoint:
    summary: Summary = json.loads(read_from_folder(path, _SUMMARY))
    if summary["normalized"] and not (path / _NORMALIZATION).exists():
        # No crash does this, so it is not passed over as damage: someone left the file out.
        raise RunError(
            f"{path / _NORMALIZATION} is missing, and the weights are useless without these "
            f"statistics. Restore it, or delete {path} to use an earlier checkpoint."
        )
    normalization = read_from_folder(path, _NORMALIZATION) if summary["normalized"] else None
    model_zip = read_from_folder(path, _MODEL)
    has_attributes = _ATTRIBUTES in read_checksums(path / CHECKSUMS)
    attributes = read_from_folder(path, _ATTRIBUTES) if has_attributes else None
    return Checkpoint(
        path, summary["timesteps"], summary["spaces"], model_zip, normalization, attributes
    )


def describe_spaces(observations: spaces.Space, actions: spaces.Space) -> dict[str, str]:
    """The shapes that a model's networks depend on, as text."""
    return {"observations": _describe(observations), "actions": _describe(actions)}


def _describe(space: spaces.Space) -> str:
    if isinstance(space, spaces.Dict):
        return "{" + ", ".join(f"{key}: {_describe(part)}" for key, part in space.items()) + "}"
    if isinstance(space, spaces.Discrete):
        return f"{space.n} choices"
    if isinstance(space, spaces.MultiDiscrete):
        return f"{space.nvec.tolist()} choices"
    return f"shape {space.shape}"


def split_checkpoint_path(path: Path) -> tuple[Run, str]:
    """The run and checkpoint that a path means: a run, a checkpoint's folder or its model.zip."""
    folder = path.parent if path.name == _MODEL else path
    if folder.absolute().parent.name == "checkpoints" and folder.absolute().name.isdecimal():
        return Run(folder.absolute().parents[1]), folder.absolute().name
    return Run(path), "last"


def open_checkpoint(run: Run, which: str | int) -> Checkpoint:
    """`last`, `best` or a timestep. A damaged last one gives way to the one before."""
    folders = numbered_folders(run.path / "checkpoints")
    if not folders:
        raise RunError(f"{run.path} has no checkpoint yet. Wait for one, or resume the run.")
    if which in ("last", "last_periodic"):
        oldest, *later = folders.values()
        for path in reversed(later):
            try:
                return read_checkpoint(path)
            except DamagedError as error:
                logger.warning("%s Falling back to the checkpoint before it.", error)
        return read_checkpoint(oldest)
    timesteps = best_timesteps(run, summaries(run))[-1] if which == "best" else which
    if timesteps is None:
        when = " since its task was edited" if task_edits(run) else ""
        raise RunError(
            f"{run.path} was never evaluated{when}, so it has no best checkpoint. Use the last."
        )
    if str(timesteps).isdecimal() and int(timesteps) not in folders:
        timesteps = _save_that_stands_for(run, int(timesteps))
    if not str(timesteps).isdecimal() or int(timesteps) not in folders:
        raise RunError(
            f"{run.path} has no checkpoint {which!r}. "
            f"It has 'last', 'best' and: {', '.join(map(str, folders))}."
        )
    return read_checkpoint(folders[int(timesteps)])


def _save_that_stands_for(run: Run, timesteps: int) -> int:
    """A save that `save_freq` asks for within a rollout comes at the rollout's end."""
    frequency, is_pruned = (run.metadata.get(key) for key in ("save_freq", "keep_checkpoints"))
    later = [t for t, summary in summaries(run).items() if summary["periodic"] and t > timesteps]
    is_asked_for = isinstance(frequency, int) and frequency > 0 and timesteps % frequency == 0
    if not (is_asked_for and timesteps and later) or is_pruned:
        return timesteps
    logger.info("Timestep %d fell within a rollout, which was saved at %d.", timesteps, later[0])
    return later[0]


def summaries(run: Run) -> dict[int, Summary]:
    """Each readable checkpoint.json, by timestep."""
    found = {}
    for timesteps, path in numbered_folders(run.path / "checkpoints").items():
        try:
            found[timesteps] = json.loads(read_from_folder(path, _SUMMARY))
        except DamagedError as error:
            if path.exists():  # else a live run has just pruned it
                logger.warning("%s That checkpoint is left out.", error)
    return found


def best_timesteps(run: Run, known: dict[int, Summary]) -> list[int | None]:
    """Where each version of the run's task had its highest score: the earliest, in a tie."""
    scores = {t: s["mean_return"] for t, s in known.items() if s["mean_return"] is not None}
    return [
        max((t for t in scores if start < t <= end), key=scores.__getitem__, default=None)
        for start, end in itertools.pairwise([-1, *task_edits(run), math.inf])
    ]


def _with_present_names(stored: Any, present: dict[str, Any]) -> Any:
    """sb3-contrib's linear ARS policy had its one layer outside of a `Sequential`."""
    if "action_net.weight" in stored and "action_net.0.weight" in present:
        return {name.replace("action_net.", "action_net.0."): x for name, x in stored.items()}
    return stored
