"""Whether a dataset's transitions are those of a run's own env."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from sb3_mujoco.config.arguments import defaults
from sb3_mujoco.config.conventions import Conventions
from sb3_mujoco.config.values import as_text
from sb3_mujoco.envs.episode_lengths import length_keys
from sb3_mujoco.envs.interface import describe_task
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.resolve.sources import task_files
from sb3_mujoco.runs.migrations.documents import upgraded_dataset
from sb3_mujoco.runs.names import is_same_env
from sb3_mujoco.runs.sources import fingerprint

logger = logging.getLogger(__name__)

#: Like the length of an episode, these change no transition.
_OF_THE_VIEW = ("render", "camera", "width", "height", "default_camera")


def check_origin(about: Mapping[str, Any], path: Path, plan: Plan) -> None:
    """`about` is what the dataset says about itself."""
    for key, theirs, ours in differences(upgraded_dataset(about), plan):
        raise ConfigError(
            f"{path} was collected with {key} {as_text(theirs)}, and this run has {as_text(ours)}. "
            "Train with the same, or collect it again."
        )
    if unknown := [key for key in ("env", "action_repeat", "env_keys") if key not in about]:
        names = " or ".join(unknown).replace("env_keys", "env_kwargs")
        logger.warning("%s does not say its %s. They must be this run's.", path, names)
    task = fingerprint(task_files(plan.source, plan.config))
    if about.get("task", task) != task:
        logger.warning("The task's files have changed since %s, and its rewards may too.", path)


def differences(about: Mapping[str, Any], plan: Plan) -> Iterator[tuple[str, object, object]]:
    config = plan.config
    env = str(about.get("env", config.env))
    if not (is_same_env(env, config.env) or env == plan.source.spec.id):
        yield "the env", env, config.env
    if about.get("action_repeat", config.action_repeat) != config.action_repeat:
        yield "action_repeat", about["action_repeat"], config.action_repeat
    if isinstance(keys := about.get("env_keys"), dict):
        theirs, ours = (_settings(each, plan) for each in (keys, config.hyperparameters()))
        for key in sorted(theirs.keys() | ours.keys()):
            if theirs.get(key) != ours.get(key):
                yield key, theirs.get(key, "unset"), ours.get(key, "it unset")
    used = Conventions.parse(about["conventions"])
    if used.controls_from_limits != config.conventions.controls_from_limits:
        ranges = [_control_ranges(plan, each) for each in (used, config.conventions)]
        if ranges[0] != ranges[1]:
            yield "the control ranges", ranges[0], ranges[1]


def _settings(keys: Mapping[str, Any], plan: Plan) -> dict[str, object]:
    """Those that change a transition. An argument with its default value counts as unset."""
    spec, maker = plan.source.spec, plan.source.family.own_code(plan.source.spec)
    usual = {**(defaults(maker) if isinstance(maker, type) else {}), **spec.kwargs}
    settings = {
        f"env_kwargs.{name}": value
        for name, value in (keys.get("env_kwargs") or {}).items()
        if not name.startswith(_OF_THE_VIEW)
        and f"env_kwargs.{name}" not in length_keys(plan.config.env)
        and (name not in usual or not _are_equal(usual[name], value))
    }
    wrappers = [x if isinstance(x, Mapping) else {x: {}} for x in keys.get("env_wrapper") or ()]
    settings["env_wrapper"] = [name.rpartition(".")[2] for each in wrappers for name in each]
    for each in wrappers:
        for name, arguments in each.items():
            settings |= {f"{name.rpartition('.')[2]}.{k}": x for k, x in arguments.items()}
    return settings | {key: keys[key] for key in ("delay_reward", "discretize") if keys.get(key)}


def _are_equal(one: object, other: object) -> bool:
    """As JSON, which has no tuples."""
    first, second = (json.loads(json.dumps(each, default=repr)) for each in (one, other))
    return bool(first == second)


def _control_ranges(plan: Plan, conventions: Conventions) -> list[object]:
    with closing(plan.source.bare_env(plan.changed(conventions=conventions).config)) as env:
        return [each.get("control_range") for each in describe_task(env).get("actuators", ())]
