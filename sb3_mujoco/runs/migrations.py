"""Everything that brings what an earlier release stored up to date.

This module is imported with the package, so it imports nothing heavy.
"""

import importlib
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from sb3_mujoco.config.dotted import value_at, without

#: The version of the layout and files of a run.
#: - Format 2 adds replay segments that hold each image once. Those of format 1 need no change.
#: - Format 3 names the layers of an env by their `snapshot_name`, and no longer by their class.
#:   What only some algorithms need for a resume moves from state.npz to the checkpoint.
#:   run.json names the kind of `update`. See also `changes_since_format_2`.
#: - Format 4 has `conventions` and `task_edits` in run.json. Its resume points say where the rows
#:   of the replay buffer lie, and hold what callbacks have changed.
RUN_FORMAT = 4
#: The version of the attributes that a study keeps in its storage. Format 2 adds `conventions`.
STUDY_FORMAT = 2
#: The version of an agent file. Format 2 adds `conventions`.
AGENT_FORMAT = 2

#: What the presets have gained since release 0.4.0, and what they have lost.
NEW_PRESET_KEYS, OLD_PRESET_KEYS = ("kept_share", "actor_average"), {"fit_returns": True}

#: What SB3's own SAC does where ours has a key.
SB3S_SAC = {"policy_delay": 1, "critic_reduction": "min"}
_PLAIN_NETWORKS = {
    "policy": ("MlpPolicy",),
    "policy_kwargs.activation_fn": ("ReLU", "Tanh", ".ELU"),
    "policy_kwargs.optimizer_class": (".Adam", ".AdamW"),
    "policy_kwargs.features_extractor_class": ("FlattenExtractor",),
}

_Layers = list[tuple[str, Any]]
_LAYER_NAMES_OF_FORMAT_2 = {
    "ActionRepeat": "action_repeat",
    "BatchedVecEnv": "batched",
    "ClipAction": "clip_action",
    "DMCEnv": "dm_control",
    "DelayReward": "delay_reward",
    "DiscretizeAction": "discretize",
    "FrameStack": "vec_frame_stack",
    "GymMujoco": "gymnasium_mujoco",
    "NoiseDimensions": "noise_dims",
    "PixelObservations": "pixels",
    "PlaygroundEnv": "playground",
    "ReportEarlyEnds": "early_ends",
    "RequireInfo": "info_keywords",
    "ScaledVecNormalize": "reward_scale",
    "ShmemVecEnv": "shmem",
    "SubprocVecEnv": "subproc",
    "VecEncode": "encoder",
    "VisualDistractors": "visual_distractors",
}
_PLAYGROUND_TASKS_WITH_REPEAT = (
    "playground-AlohaSinglePegInsertion",
    "playground-PandaRobotiqPushCube",
)

#: SB3's zips and pickles, and configs, name a class by its module. These modules have moved.
MOVED_MODULES = {
    f"sb3_mujoco.{old}": f"sb3_mujoco.{new}"
    for old, new in {
        "algorithms.frames": "algorithms.replay",
        "algorithms.frames.buffer": "algorithms.replay.frame_buffer",
        "algorithms.frames.store": "algorithms.replay.frame_store",
        "algorithms.parts": "algorithms.replay",
        "algorithms.parts.replay": "algorithms.replay.n_step",
    }.items()
}


def with_present_layer_names(stored: _Layers, present: _Layers) -> _Layers:
    """An env's `stored` state, with the names of format 3.

    The `present` state of the same env tells our wrappers from a user's of the same class name.
    """
    if len(stored) != len(present):  # Restoring it fails, and says why.
        return stored
    renamed = []
    for (name, state), (present_name, present_state) in zip(stored, present, strict=True):
        if name in ("DummyVecEnv", "ShmemVecEnv", "SubprocVecEnv"):
            envs = map(with_present_layer_names, state["envs"], present_state["envs"])
            state["envs"] = list(envs)
        is_ours = _LAYER_NAMES_OF_FORMAT_2.get(name) == present_name
        renamed.append((present_name if is_ours else name, state))
    return renamed


def recurrent_state_of_format_2(pairs: list[list[object]] | None) -> dict[str, Any]:
    """RecurrentPPO's memory as an attribute. From format 3 on, its checkpoint has that."""
    if pairs is None:
        return {}
    tensors = [
        tuple({"__kind__": "tensor", "array": x, "is_cpu": True} for x in pair) for pair in pairs
    ]
    return {"_last_lstm_states": tuple(tensors)}


def with_stretches(replay: dict[str, Any], capacity: int) -> Any:
    """Before format 4, a replay buffer always held the newest rows."""
    oldest = max(0, replay["rows"] - capacity)
    return {"stretches": [(oldest, replay["rows"], oldest % capacity)], **replay}


def conventions_of(stored: Mapping[str, Any]) -> Any:
    """Those of a run.json or an agent.json. Where it has none, those that it really used.

    Only the ones that can have applied are set, so that other runs stay seeds of one method.
    """
    if "conventions" in stored:
        return stored["conventions"]
    keys = stored["hyperparameters"]
    places = ("randomize", "eval_env_kwargs.randomize")
    drawn = {key for place in places for key in value_at(keys, place) or ()}
    may_be_a_task = ":" in stored["env"] or bool(stored.get("gym_packages"))
    applied = {
        "controls_from_limits": may_be_a_task,
        "valid_start": may_be_a_task,
        "delay_holds_pose": "action_delay" in drawn,
        "effective_draws": drawn - {"action_delay", "observation_noise"},
        "guarded_scale": stored["algo"] in ("xqc", "flashsac") or ":" in stored["algo"],
        "sac_keys_apply": _has_sac_keys(stored) and _was_trained_by_sb3(stored),
    }
    return {name: False for name, did_apply in applied.items() if did_apply}


def keys_of_sb3s_update(stored: Mapping[str, Any]) -> dict[str, Any]:
    """With `fast: false`, release 0.4.0 recorded keys that it did not use."""
    keys = stored["hyperparameters"]
    is_stock = keys.get("fast") is False and _has_sac_keys(stored) and _was_trained_by_sb3(stored)
    return {key: x for key, x in SB3S_SAC.items() if key in keys} if is_stock else {}


def _has_sac_keys(stored: Mapping[str, Any]) -> bool:
    is_sac = stored["algo"] == "sac" or ":" in stored["algo"]
    return is_sac and any(stored["hyperparameters"].get(k, x) != x for k, x in SB3S_SAC.items())


def _was_trained_by_sb3(stored: Mapping[str, Any]) -> bool:
    """Up to release 0.4.0, all but plain networks were. Before format 3, only the keys tell."""
    if "update" in stored:
        return stored["update"] == "sb3"
    keys, plain = stored["hyperparameters"], _PLAIN_NETWORKS.items()
    has_goals = "HerReplayBuffer" in str(keys.get("replay_buffer_class"))
    is_other = has_goals or keys.get("use_sde") or keys.get("pixels") or keys.get("fast") is False
    return bool(is_other) or any(
        (name := value_at(keys, key)) and not str(name).endswith(names) for key, names in plain
    )


def conventions_of_study(header: Mapping[str, Any]) -> Any:
    definition = header["definition"]
    return conventions_of({**definition, **header, "hyperparameters": definition})


def conventions_of_dataset(about: Mapping[str, Any]) -> Any:
    """Release 0.4.0 wrote its `algo`, but no fingerprint of its `task`."""
    if "algo" in about and "task" not in about:
        return {"controls_from_limits": False}
    return value_at(about, "env_keys.conventions") or {}


def has_every_import(stored: Mapping[str, Any]) -> bool:
    """Release 0.4.0 recorded only the `sources` that were imported at the top of a file."""
    return "conventions" in stored


def with_present_weight_names(stored: Any, present: dict[str, Any]) -> Any:
    """sb3-contrib's linear ARS policy had its one layer outside of a `Sequential`."""
    if "action_net.weight" in stored and "action_net.0.weight" in present:
        return {name.replace("action_net.", "action_net.0."): x for name, x in stored.items()}
    return stored


def changes_since_format_2(metadata: dict[str, Any], lengths: tuple[str, ...]) -> dict[str, Any]:
    """The hyperparameters that must be spelled otherwise to mean what they meant to the run.

    Of the `lengths`, the earliest that was set won, whichever layer had set it. And the action
    repeat in a Playground task's own config was not applied.
    """
    if metadata["format"] > 2:
        return {}
    stored = metadata["hyperparameters"]
    entry = {key: stored.get(key) for key in ("episode_length", "env_kwargs")}
    evaluation = dict(stored.get("eval_env_kwargs") or {})
    trained = [key for key in lengths if value_at(entry, key) is not None]
    evaluated = [key for key in lengths if any(value_at(evaluation, k) for k in _in_changes(key))]
    winner = min(trained + evaluated, key=lengths.index, default=None)
    losers = [k for key in evaluated if key != winner for k in _in_changes(key)]
    now = {"episode_length": None, **without(entry, trained[1:])}
    if losers:
        now["eval_env_kwargs"] = without(evaluation, losers)
    if metadata["env"].startswith("playground-") and (
        metadata["env"] in _PLAYGROUND_TASKS_WITH_REPEAT
        or value_at(entry, "env_kwargs.action_repeat")
    ):
        now["env_kwargs"] = {**(now["env_kwargs"] or {}), "action_repeat": 1}
    return {key: value for key, value in now.items() if value != stored.get(key)}


def _in_changes(key: str) -> set[str]:
    """In `eval_env_kwargs`, a task's own argument needs no `env_kwargs.` before it."""
    return {key} if key.endswith("episode_length") else {key, key.removeprefix("env_kwargs.")}


def with_present_class_paths(value: object) -> Any:
    """Stored hyperparameters, with each class of a module that has moved under its new path."""
    if isinstance(value, dict):
        return {key: with_present_class_paths(item) for key, item in value.items()}
    if isinstance(value, str):
        module, _, name = value.rpartition(".")
        return f"{MOVED_MODULES[module]}.{name}" if module in MOVED_MODULES else value
    return value


class _MovedModuleFinder:
    """An import hook that gives each old module the contents of its successor."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in MOVED_MODULES:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        successor = importlib.import_module(MOVED_MODULES[module.__name__])
        vars(module).update({k: v for k, v in vars(successor).items() if not k.startswith("__")})


def keep_moved_modules_importable() -> None:
    sys.meta_path.insert(0, _MovedModuleFinder())
