"""Which stored run a config stands for, and how the two differ."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.dotted import value_at
from sb3_mujoco.config.schema import Config, Hyperparameters
from sb3_mujoco.errors import ConfigError, RunError
from sb3_mujoco.resolve.presets import with_presets_as_begun
from sb3_mujoco.runs.folder import Run, runs_of
from sb3_mujoco.runs.migrations.moved_modules import with_present_class_paths
from sb3_mujoco.runs.names import is_same_algorithm, is_same_env
from sb3_mujoco.training.start import identity

#: Runs with their ranks in age, by their `_key`. Those whose key cannot be told are under None.
_Index = dict[str | None, list[tuple[int, Run]]]


class RunFinder:
    """It looks at each log folder once, so it knows of no run that is started later.

    :param same_length: whether the run must have the config's `n_timesteps`.
    :param by_hand: keys that the run must have been given, and not have had from a preset.
    """

    def __init__(self, *, same_length: bool = False, by_hand: Collection[str] = ()) -> None:
        self._by_hand, self._keys = by_hand, [*by_hand, *["n_timesteps"] * same_length]
        self._indices: dict[tuple[Path, str, str, bool], _Index] = {}

    def find(self, config: Config) -> Run | None:
        """The newest run that was asked for as `config` is."""
        place = config.log_folder, config.algo, config.env, config.seed is not None
        if place not in self._indices:
            self._indices[place] = self._index(*place)
        index, asked = self._indices[place], identity(config)
        alike = index[self._key(config.seed, config.hyperparameters())]
        for _, run in sorted(alike + index[None], reverse=True):
            try:
                is_by_hand = set(self._by_hand) <= set(run.metadata.get("set_by_hand", ()))
                if is_by_hand and _was_asked_for_as(run, asked, config) and self._fits(run, config):
                    return run
            except (RunError, ConfigError) as error:
                raise RunError(
                    f"Cannot tell whether {run.path} is this command's run. {error}"
                ) from None
        return None

    def _fits(self, run: Run, config: Config) -> bool:
        asked = as_begun(run, config).hyperparameters()
        return self._key(None, asked) == self._key(None, run.metadata["hyperparameters"])

    def _index(self, log_folder: Path, algo: str, env: str, has_seed: bool) -> _Index:
        index: _Index = defaultdict(list)
        for rank, run in enumerate(runs_of(log_folder, algo, env)):
            try:
                stored = run.metadata
                seed = stored["seed"] if has_seed else None
                is_open = stored.get("has_earlier_presets")
                key = None if is_open else self._key(seed, stored["hyperparameters"])
            except RunError:
                key = None
            index[key].append((rank, run))
        return index

    def _key(self, seed: int | None, settings: Mapping[str, Any]) -> str:
        return json.dumps([seed, *(value_at(settings, key) for key in self._keys)], sort_keys=True)


def _was_asked_for_as(run: Run, asked: Mapping[str, Any], config: Config) -> bool:
    stored = run.metadata
    if any(stored.get(key) != asked[key] for key in ("seed_was_drawn", "trained_agent", "label")):
        return False
    if config.seed not in (None, stored["seed"]) or not is_same_algorithm(
        stored["algo"], config.algo
    ):
        return False
    if ":" in stored["env"] and ":" in config.env and not is_same_env(stored["env"], config.env):
        return False  # a class of the same name in another module
    changed = set(changed_hyperparameters(run, as_begun(run, config)))
    # The same words with an edited file are still this run's command, and the edit is refused.
    overrides = set(asked["overrides"]) - {"n_timesteps"}
    return not changed or (_has_same_words(stored, asked) and not changed & overrides)


def _has_same_words(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> bool:
    overridden = set(stored.get("overrides", ())) ^ set(asked["overrides"])
    same_files = all(stored.get(key) == asked[key] for key in ("conf_file", "preset"))
    return same_files and overridden <= {"n_timesteps"}


def as_begun(run: Run, config: Config) -> Config:
    """`config` with the presets that `run` began with, if it is the command that began it."""
    stored = run.metadata
    if stored.get("has_earlier_presets") and _has_same_words(stored, identity(config)):
        return with_presets_as_begun(config, stored_hyperparameters(run))
    return config


def stored_hyperparameters(run: Run) -> dict[str, Any]:
    """From run.json, since config.yml invites edits. Nothing that they name is imported."""
    entry = run.metadata["hyperparameters"]
    own = {key: value for key, value in entry.items() if key in Hyperparameters.model_fields}
    with error_prefix(str(run.path / "run.json")):
        spelled = Hyperparameters.parse(own).hyperparameters()
    return {**{key: value for key, value in entry.items() if key not in own}, **spelled}


def changed_hyperparameters(run: Run, config: Config) -> dict[str, tuple[object, object]]:
    stored, asked = stored_hyperparameters(run), with_present_class_paths(config.hyperparameters())
    return {
        key: (stored.get(key), asked.get(key))
        for key in sorted({*stored, *asked} - {"n_timesteps", "search"})
        if stored.get(key) != asked.get(key)
    }
