"""What a student's config takes over from its teacher."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.paths import PRESETS
from sb3_mujoco.config.schema import Config
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.loading.hub import find_agent_file
from sb3_mujoco.runs.agent_file import read_agent_file
from sb3_mujoco.runs.checkpoints import split_checkpoint_path
from sb3_mujoco.runs.folder import runs_of
from sb3_mujoco.runs.names import is_same_env

#: The teacher in a student's folder.
COPY = "teacher.agent"
_OF_A_TASK = ("action_repeat", "env_wrapper", "randomize", "eval_env_kwargs")


def record_of(teacher: Path) -> Mapping[str, Any]:
    """Its run.json, or its agent file's summary."""
    if file := find_agent_file(teacher):
        return read_agent_file(file).summary
    return split_checkpoint_path(teacher)[0].metadata


def with_inherited_keys(config: Config, overrides: Mapping[str, object]) -> dict[str, object]:
    """`overrides`, and those keys of the teacher's task that the user has not set."""
    with error_prefix("teacher"):
        stored = record_of(_teacher_or_copy(config))
        if not is_same_env(stored["env"], config.env):
            raise ConfigError(f"it was trained on {stored['env']}, and not on {config.env}.")
    theirs = stored["hyperparameters"]
    own = {key for key, origin in config.origins.items() if not origin.startswith(str(PRESETS))}
    own -= {key.partition(".")[0] for key in config.overridden if "." in key}
    keys = {x: value for x, value in theirs.items() if x in _OF_A_TASK and x not in own}
    if "randomize" in keys and config.pixels and not config.pixels.with_state:
        keys["randomize"] = {**keys["randomize"], "observation_noise": None}
    keys |= overrides
    if theirs.get("env_kwargs"):
        keys["env_kwargs"] = theirs["env_kwargs"] | config.hyperparameters().get("env_kwargs", {})
    return keys


def _teacher_or_copy(config: Config) -> Path:
    """With the copy, a student's first command still resumes it once its teacher is deleted."""
    assert config.teacher is not None
    if not config.teacher.exists():
        named = config.hyperparameters()["teacher"]
        for run in reversed(runs_of(config.log_folder, config.algo, config.env)):
            if run.metadata["hyperparameters"].get("teacher") == named:
                return run.path / COPY
    return config.teacher
