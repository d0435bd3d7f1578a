"""What runs, agent files, studies and datasets of earlier releases say about themselves."""

from collections.abc import Mapping
from typing import Any

from sb3_mujoco.config.dotted import value_at, without
from sb3_mujoco.runs.migrations.moved_modules import with_present_class_paths

#: What a run of such a class, or of a subclass, is told when it is first resumed.
_CHANGED_STEPS = {
    "XQC": "XQC now moves its actor's running statistics at every gradient step",
    "FlashSAC": "FlashSAC now steps its actor first, with statistics over both observations",
}
#: What SB3's own SAC does where ours has a key.
_SB3S_SAC = {"policy_delay": 1, "critic_reduction": "min"}
_PLAIN_NETWORKS = {
    "policy": ("MlpPolicy",),
    "policy_kwargs.activation_fn": ("ReLU", "Tanh", ".ELU"),
    "policy_kwargs.optimizer_class": (".Adam", ".AdamW"),
    "policy_kwargs.features_extractor_class": ("FlattenExtractor",),
}
_PLAYGROUND_TASKS_WITH_REPEAT = (
    "playground-AlohaSinglePegInsertion",
    "playground-PandaRobotiqPushCube",
)


def upgraded_run(stored: dict[str, Any]) -> dict[str, Any]:
    """From run.json. Its `corrections` are hyperparameters that count in place of config.yml's."""
    if "conventions" in stored:
        return stored
    corrections = _changes_since_format_2(stored) | _keys_of_sb3s_update(stored)
    keys = {k: x for k, x in (stored["hyperparameters"] | corrections).items() if x is not None}
    return {
        "set_by_hand": stored.get("overrides", []),  # Only the part of each key before its dot.
        **upgraded_agent(stored),
        "hyperparameters": with_present_class_paths(keys),
        "corrections": corrections,
        "has_earlier_presets": True,
        "changed_steps": _CHANGED_STEPS,
    }


def upgraded_agent(stored: dict[str, Any]) -> dict[str, Any]:
    """From agent.json. Of the `sources`, it has only those that a file imported at its top."""
    if "conventions" in stored:
        return stored
    keys = with_present_class_paths(stored["hyperparameters"])
    return stored | {
        "conventions": _conventions(stored),
        "hyperparameters": keys,
        "lacks_sources": True,
    }


def upgraded_study(header: Any) -> Any:
    """It has no fingerprint of its `task`."""
    if "conventions" in header:
        return header
    definition = header["definition"]
    conventions = _conventions({**definition, **header, "hyperparameters": definition})
    return header | {"conventions": conventions, "task": None, "has_earlier_presets": True}


def upgraded_dataset(about: Mapping[str, Any]) -> Mapping[str, Any]:
    """Release 0.4.0 wrote its `algo`, but no fingerprint of its `task`."""
    is_old = "algo" in about and "task" not in about
    own = {"controls_from_limits": False} if is_old else value_at(about, "env_keys.conventions")
    return {**about, "conventions": own or {}}


def _conventions(stored: Mapping[str, Any]) -> dict[str, bool]:
    """Only those that can have applied are set, so that other runs stay seeds of one method."""
    keys = stored["hyperparameters"]
    places = ("randomize", "eval_env_kwargs.randomize")
    drawn = {key for place in places for key in value_at(keys, place) or ()}
    may_be_a_task = ":" in stored["env"] or bool(stored.get("gym_packages"))
    applied = {
        "controls_from_limits": may_be_a_task,
        "valid_start": may_be_a_task,
        "own_simulation": may_be_a_task,
        "delay_holds_pose": "action_delay" in drawn,
        "effective_draws": drawn - {"action_delay", "observation_noise"},
        "guarded_scale": stored["algo"] in ("xqc", "flashsac") or ":" in stored["algo"],
        "sac_keys_apply": _has_sac_keys(stored) and _was_trained_by_sb3(stored),
    }
    return {name: False for name, did_apply in applied.items() if did_apply}


def _keys_of_sb3s_update(stored: Mapping[str, Any]) -> dict[str, Any]:
    """With `fast: false`, release 0.4.0 recorded keys that it did not use."""
    keys = stored["hyperparameters"]
    is_stock = keys.get("fast") is False and _has_sac_keys(stored) and _was_trained_by_sb3(stored)
    return {key: x for key, x in _SB3S_SAC.items() if key in keys} if is_stock else {}


def _has_sac_keys(stored: Mapping[str, Any]) -> bool:
    is_sac = stored["algo"] == "sac" or ":" in stored["algo"]
    return is_sac and any(stored["hyperparameters"].get(k, x) != x for k, x in _SB3S_SAC.items())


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


def _changes_since_format_2(metadata: dict[str, Any]) -> dict[str, Any]:
    """The hyperparameters that must be spelled otherwise to mean what they meant to the run.

    Of the keys for an episode's length, the earliest that was set won, whichever layer had set it.
    And the action repeat in a Playground task's own config was not applied.
    """
    if metadata["format"] > 2:
        return {}
    stored, lengths = metadata["hyperparameters"], _length_keys(metadata["env"])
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


def _length_keys(env: str) -> tuple[str, ...]:
    if env.startswith("dmc-"):
        limits = ("env_kwargs.time_limit", "env_kwargs.task_kwargs.time_limit")
        return "env_kwargs.episode_length", "episode_length", *limits
    own = "episode_length" if env.startswith("playground-") else "max_episode_steps"
    return "episode_length", f"env_kwargs.{own}"
