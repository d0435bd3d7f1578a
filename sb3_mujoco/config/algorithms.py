"""The algorithms by name. Their classes are given as paths, so that listing them is instant."""

import re
from pathlib import Path
from typing import NamedTuple

from sb3_mujoco.errors import ConfigError, suggestion


class Algorithm(NamedTuple):
    class_path: str
    summary: str
    #: The names of its sets of presets, if it has several. The first is the default.
    presets: tuple[str, ...] = ()


ALGORITHMS = {
    "sac": Algorithm("sb3_mujoco.algorithms.sac.SAC", "Soft Actor-Critic (fast)"),
    "td3": Algorithm("sb3_mujoco.algorithms.td3.TD3", "Twin Delayed DDPG (fast)"),
    "ddpg": Algorithm(
        "sb3_mujoco.algorithms.td3.DDPG", "Deep Deterministic Policy Gradient (fast)"
    ),
    "tqc": Algorithm("sb3_mujoco.algorithms.tqc.TQC", "Truncated Quantile Critics (fast)"),
    "drqv2": Algorithm(
        "sb3_mujoco.algorithms.drqv2.DrQv2", "DrQ-v2, from shifted images", ("cpu", "paper")
    ),
    "sac_ae": Algorithm(
        "sb3_mujoco.algorithms.sac_ae.SACAE",
        "SAC with an autoencoder, from images",
        ("cpu", "paper"),
    ),
    "crossq": Algorithm("sb3_contrib.CrossQ", "SAC with batch renormalization and no target"),
    "dqn": Algorithm("stable_baselines3.DQN", "Deep Q-Network, on discretized actions"),
    "qrdqn": Algorithm("sb3_contrib.QRDQN", "Quantile Regression DQN, on discretized actions"),
    "ppo": Algorithm("sb3_mujoco.algorithms.ppo.PPO", "Proximal Policy Optimization (fast)"),
    "ppo_lstm": Algorithm("sb3_contrib.RecurrentPPO", "PPO with a recurrent policy"),
    "a2c": Algorithm("stable_baselines3.A2C", "Advantage Actor-Critic"),
    "trpo": Algorithm("sb3_contrib.TRPO", "Trust Region Policy Optimization"),
    "ars": Algorithm("sb3_contrib.ARS", "Augmented Random Search"),
}


def resolve_algorithm(name: str) -> str:
    """The key of `ALGORITHMS` that `name` spells, in any letter case."""
    letters = re.sub(r"[-_+]", "", name.strip().lower())
    for key in ALGORITHMS:
        if key.replace("_", "") == letters:
            return key
    raise ConfigError(
        f"Unknown algorithm '{name}'.{suggestion(letters, ALGORITHMS)} "
        f"The choices are {', '.join(ALGORITHMS)}."
    )


def resolve_preset(algo: str, name: str | None) -> str | None:
    """The set of presets that `name` means. None for an algorithm that has only one."""
    known = ALGORITHMS[algo].presets
    if name is None:
        return next(iter(known), None)
    if name.lower() not in known:
        fix = f"Choose {' or '.join(known)}." if known else "It has one set: leave out --preset."
        raise ConfigError(f"{algo} has no presets named '{name}'. {fix}")
    return name.lower()


def preset_file(algo: str, preset: str | None = None) -> Path:
    """A wheel has the presets inside the package, and a checkout has them beside it."""
    package = Path(__file__).parents[1]
    folder = package / "hyperparams"
    name = algo if preset in (None, *ALGORITHMS[algo].presets[:1]) else f"{algo}_{preset}"
    return (folder if folder.is_dir() else package.parent / "hyperparams") / f"{name}.yml"
