"""The config of a finished study's trial, for `--trial-id`."""

from collections.abc import Mapping

import optuna

from sb3_mujoco.config.layering import Layers
from sb3_mujoco.config.paths import to_path
from sb3_mujoco.config.schema import Config
from sb3_mujoco.errors import ConfigError, RunError
from sb3_mujoco.resolve.resolution import config_from_layers
from sb3_mujoco.tuning.storage import Storage
from sb3_mujoco.tuning.study import read_header
from sb3_mujoco.tuning.trial import OPTIONS_THAT_REPEAT, can_repeat


def trial_config(
    storage: Storage,
    number: int,
    identity: tuple[str, str],
    overrides: Mapping[str, object],
    options: Mapping[str, object],
    *,
    trust: bool,
) -> Config:
    """With the trial's budget and seed, unless others are given. A study is data, like a run."""
    missing = RunError(
        f"There is no study '{storage.name}' in {storage}. Check --study-name and --storage."
    )
    if not (storage.is_database or to_path(str(storage)).exists()):
        raise missing
    with storage.connect() as connection:
        try:
            study = optuna.load_study(study_name=storage.name, storage=connection)
        except KeyError:
            raise missing from None
        definition = (header := read_header(study))["definition"]
        trials = {t.number: t.user_attrs for t in study.trials if can_repeat(t)}
    if identity != (studied := (str(definition["algo"]), str(definition["env"]))):
        raise ConfigError(f"The study '{storage.name}' is of {' on '.join(studied)}. Name those.")
    if number not in trials:
        raise RunError(f"The study '{storage.name}' has no trial {number}. It has {list(trials)}.")
    stored = {"conventions": header["conventions"], **trials[number]["options"]}
    own = {key: stored[key] for key in OPTIONS_THAT_REPEAT}
    layers = Layers(dict(trials[number]["hyperparameters"]))
    return config_from_layers(*identity, layers, overrides, {**own, **options}, trusted=trust)
