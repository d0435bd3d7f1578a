"""The algorithms by name. Their classes are given as paths, so that listing them is instant."""

from typing import NamedTuple

from sb3_mujoco.errors import ConfigError, suggestion


class Algorithm(NamedTuple):
    class_path: str
    summary: str


ALGORITHMS = {
    "sac": Algorithm("sb3_mujoco.algorithms.sac.SAC", "Soft Actor-Critic (fast)"),
    "td3": Algorithm("sb3_mujoco.algorithms.td3.TD3", "Twin Delayed DDPG (fast)"),
    "ddpg": Algorithm(
        "sb3_mujoco.algorithms.td3.DDPG", "Deep Deterministic Policy Gradient (fast)"
    ),
    "tqc": Algorithm("sb3_mujoco.algorithms.tqc.TQC", "Truncated Quantile Critics (fast)"),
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
    key = name.strip().lower().replace("-", "_")
    if key not in ALGORITHMS:
        raise ConfigError(
            f"Unknown algorithm '{name}'.{suggestion(key, ALGORITHMS)} "
            f"The choices are {', '.join(ALGORITHMS)}."
        )
    return key
