"""Reading what RL Zoo or stock SB3 saved. The files are pickles, so it takes the user's trust."""

import io
import json
import logging
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from stable_baselines3.common.save_util import json_to_data
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.common.vec_env.patch_gym import _convert_space

from sb3_mujoco.errors import RunError, UntrustedError
from sb3_mujoco.interop.foreign_files import ForeignFiles
from sb3_mujoco.runs.checkpoints import Checkpoint, describe_spaces
from sb3_mujoco.runs.normalization import normalization_to_bytes

logger = logging.getLogger(__name__)

# The other pickles in a model, such as its schedules, may need Zoo or another Python to open.
_PICKLES_NEEDED = ("policy_class", "policy_kwargs", "observation_space", "action_space")


@dataclass(frozen=True)
class ForeignAgent:
    #: The model's plain attributes, its spaces, and its policy's class and keywords.
    attributes: dict[str, Any]
    #: Zoo's command line and hyperparameters. Both are empty for a bare model.
    arguments: dict[str, Any]
    hyperparameters: dict[str, Any]
    normalizer: VecNormalize | None
    checkpoint: Checkpoint


def read_foreign_agent(files: ForeignFiles, *, trust: bool) -> ForeignAgent:
    if not trust:
        raise UntrustedError(
            f"{files.model} was saved by RL Zoo or SB3. Such files hold pickles, and opening a "
            "pickle can run any code. If you trust their source, add --trust (trust=True)."
        )
    with _reading(files.model):
        content = files.model.read_bytes()
        attributes = _read_attributes(content)
    arguments, hyperparameters = (_read_settings(files, name) for name in ("args", "config"))
    normalizer = _read_normalizer(files.statistics) if files.statistics else None
    if files.statistics is None and hyperparameters.get("normalize") and files.settings:
        raise RunError(
            f"{files.settings / 'vecnormalize.pkl'} is missing, and the weights are useless "
            "without these statistics. Restore it."
        )
    if files.statistics is None and files.settings is None:
        logger.warning("No vecnormalize.pkl lies beside %s, so nothing is normalized.", files.model)
    if normalizer and normalizer.norm_obs and files.may_have_other_statistics:
        logger.warning(
            "RL Zoo keeps only a run's last statistics, so %s may score less than it did.",
            files.model.name,
        )
    checkpoint = Checkpoint(
        files.model,
        attributes.get("num_timesteps") or 0,
        describe_spaces(attributes["observation_space"], attributes["action_space"]),
        content,
        None if normalizer is None else normalization_to_bytes(normalizer),
    )
    return ForeignAgent(attributes, arguments, hyperparameters, normalizer, checkpoint)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except RunError as error:
        raise RunError(f"{path} {error}") from None
    except ImportError as error:
        raise RunError(f"{path} needs a module that is missing ({error}). Install it.") from error
    except Exception as error:  # A damaged pickle can raise anything.
        reason = " ".join(str(error).split())[:200]
        raise RunError(
            f"{path} is damaged, or not SB3's ({type(error).__name__}: {reason})."
        ) from error


def _read_attributes(model_zip: bytes) -> dict[str, Any]:
    with zipfile.ZipFile(io.BytesIO(model_zip)) as archive:
        stored = json.loads(archive.read("data"))
    if str(stored["policy_class"].get("__module__")).startswith("sbx."):
        raise RunError(
            "was saved by SBX, whose networks are JAX's and not torch's. Open it with SBX, or "
            "train the agent again here."
        )
    # The name of a pickle alone can tell which algorithm the model is of.
    plain = {key: None if isinstance(value, dict) else value for key, value in stored.items()}
    needed = json_to_data(json.dumps({key: stored[key] for key in _PICKLES_NEEDED}))
    spaces = {key: _convert_space(needed[key]) for key in ("observation_space", "action_space")}
    return {**plain, **{key: needed[key] for key in _PICKLES_NEEDED}, **spaces}


def _read_settings(files: ForeignFiles, name: str) -> dict[str, object]:
    """Zoo writes them with Python's tags."""
    if files.settings is None or (name == "args" and not (files.settings / "args.yml").exists()):
        return {}
    with _reading(path := files.settings / f"{name}.yml"):
        return dict(yaml.unsafe_load(path.read_bytes()))


def _read_normalizer(path: Path) -> VecNormalize | None:
    with _reading(path):
        normalizer = pickle.loads(path.read_bytes())
        if not isinstance(normalizer, VecNormalize):
            raise TypeError("it holds no VecNormalize")
        normalizer.observation_space = _convert_space(normalizer.observation_space)  # from old Gym
    vars(normalizer).setdefault("norm_obs_keys", None)  # SB3 has it since its version 1.3.
    if not normalizer.norm_obs:
        vars(normalizer).pop("obs_rms", None)
    return normalizer if normalizer.norm_obs or normalizer.norm_reward else None
