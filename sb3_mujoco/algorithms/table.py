"""The built-in algorithms, by the name that `--algo` takes."""

from collections.abc import Callable, Mapping

from sb3_mujoco.algorithms.description import (
    COUNT,
    COUNT_OR_NONE,
    POSITIVE,
    REPEATS,
    SHARE,
    WEIGHT,
    WIDTH,
    Algorithm,
    Kind,
    Range,
)

_Attributes = Mapping[str, object]
_BATCH_WITH_STATISTICS = Range(2, 10**7)
_IMAGE_RANGES = {"channels": Range(1, 4096), "features_dim": WIDTH, "shift": Range(0, 256)}
_PIXEL_RANGES = {**_IMAGE_RANGES, "strides": Range(1, 64)}
_SMALL_ENCODER_RANGES = {**_IMAGE_RANGES, "n_frames": Range(1, 1000)}
_CATEGORICAL_RANGES = {
    **dict.fromkeys(("actor_momentum", "critic_momentum"), SHARE),
    "batch_size": _BATCH_WITH_STATISTICS,
    "n_atoms": Range(2, 16_384),
    **_SMALL_ENCODER_RANGES,
    "hold_noise": REPEATS,
    **dict.fromkeys(("entropy_drop", "prediction_weight"), Range(0, 1000)),
    "actor_average": COUNT_OR_NONE,
    "target_entropy_per_action": Range(-1000, 1000),
}
_TOO_HARD_FOR_SAC = (
    "dmc-humanoid-*",
    "dmc-dog-*",
    "dmc-hopper-*",
    "dmc-fish-swim",
    "dmc-quadruped-run",
)
_EXPLORATION = ("_n_calls", "exploration_rate")


def _has(*names: str, without: tuple[str, ...] = ()) -> Callable[[_Attributes], bool]:
    return lambda found: found.keys() >= set(names) and found.keys().isdisjoint(without)


def _is_ddpg(found: _Attributes) -> bool:
    kwargs = found["policy_kwargs"]
    has_one_critic = isinstance(kwargs, Mapping) and kwargs.get("n_critics") == 1
    return has_one_critic and found.get("target_noise_clip") == 0


def _has_policy(word: str) -> Callable[[_Attributes], bool]:
    def has(found: _Attributes) -> bool:
        policy = found["policy_class"]
        return isinstance(policy, type) and any(word in cls.__name__ for cls in policy.__mro__)

    return has


_is_recurrent = _has_policy("Recurrent")


ALGORITHMS = {
    "sac": Algorithm(
        "sb3_mujoco.algorithms.sac.SAC",
        "Soft Actor-Critic (fast)",
        Kind.OFF_POLICY,
        threads="wide by default",
        stock_class_path="stable_baselines3.SAC",
        outscored_by={"xqc": _TOO_HARD_FOR_SAC},
        recognizes=_has(
            "target_entropy", "target_update_interval", without=("top_quantiles_to_drop_per_net",)
        ),
    ),
    "td3": Algorithm(
        "sb3_mujoco.algorithms.td3.TD3",
        "Twin Delayed DDPG (fast)",
        Kind.OFF_POLICY,
        threads="wide by default",
        ranges=dict.fromkeys(("target_policy_noise", "target_noise_clip"), WEIGHT),
        stock_class_path="stable_baselines3.TD3",
        recognizes=lambda found: "target_policy_noise" in found and not _is_ddpg(found),
    ),
    "ddpg": Algorithm(
        "sb3_mujoco.algorithms.td3.DDPG",
        "Deep Deterministic Policy Gradient (fast)",
        Kind.OFF_POLICY,
        threads="wide by default",
        stock_class_path="stable_baselines3.DDPG",
        recognizes=_is_ddpg,
    ),
    "tqc": Algorithm(
        "sb3_mujoco.algorithms.tqc.TQC",
        "Truncated Quantile Critics (fast)",
        Kind.OFF_POLICY,
        threads="wide by default",
        ranges={"top_quantiles_to_drop_per_net": COUNT_OR_NONE},
        smaller_and_larger=(("top_quantiles_to_drop_per_net", "n_quantiles"),),
        stock_class_path="sb3_contrib.TQC",
        recognizes=_has("top_quantiles_to_drop_per_net"),
    ),
    "xqc": Algorithm(
        "sb3_mujoco.algorithms.xqc.XQC",
        "SAC with categorical critics and BatchNorm, for hard tasks (fast)",
        Kind.OFF_POLICY,
        preset_sets=("cpu", "paper", "pixels"),
        threads="wide by default",
        ranges=_CATEGORICAL_RANGES,
        recognizes=_has_policy("XQCPolicy"),
    ),
    "flashsac": Algorithm(
        "sb3_mujoco.algorithms.flashsac.FlashSAC",
        "the same, with residual networks (fast)",
        Kind.OFF_POLICY,
        preset_sets=("cpu", "paper"),
        threads="wide by default",
        ranges=_CATEGORICAL_RANGES,
        recognizes=_has_policy("FlashSACPolicy"),
    ),
    "drqv2": Algorithm(
        "sb3_mujoco.algorithms.drqv2.DrQv2",
        "DrQ-v2, from shifted images",
        Kind.OFF_POLICY,
        preset_sets=("cpu", "paper"),
        threads="always",
        ranges={
            **_PIXEL_RANGES,
            **dict.fromkeys(("stddev_start", "stddev_end", "stddev_clip"), WEIGHT),
            "stddev_timesteps": COUNT,
            "saturation_penalty": WEIGHT,
        },
        recognizes=_has("stddev_clip"),
    ),
    "sac_ae": Algorithm(
        "sb3_mujoco.algorithms.sac_ae.SACAE",
        "SAC with an autoencoder, from images",
        Kind.OFF_POLICY,
        preset_sets=("cpu", "paper"),
        threads="always",
        ranges={
            **_PIXEL_RANGES,
            **dict.fromkeys(("decoder_weight_decay", "latent_penalty"), WEIGHT),
            "decoder_update_interval": COUNT,
            "encoder_tau": SHARE,
            "ent_coef_learning_rate": WEIGHT,
        },
        recognizes=_has("latent_penalty"),
    ),
    "distill": Algorithm(
        "sb3_mujoco.algorithms.distill.Distill",
        "a student that learns a --teacher's actions from other observations (fast)",
        Kind.OFF_POLICY,
        preset_sets=("pixels", "history"),
        threads="wide by default",
        ranges={**_SMALL_ENCODER_RANGES, "teacher_fades": SHARE},
        recognizes=_has("teacher_fades"),
    ),
    "crossq": Algorithm(
        "sb3_mujoco.algorithms.crossq.CrossQ",
        "SAC with batch renormalization and no target (fast)",
        Kind.OFF_POLICY,
        threads="wide by default",
        ranges={
            "batch_size": _BATCH_WITH_STATISTICS,
            "batch_norm_eps": POSITIVE,
            "batch_norm_momentum": SHARE,
            "renorm_warmup_steps": COUNT_OR_NONE,
        },
        stock_class_path="sb3_contrib.CrossQ",
        recognizes=_has("target_entropy", without=("target_update_interval",)),
    ),
    "dqn": Algorithm(
        "sb3_mujoco.algorithms.dqn.DQN",
        "Deep Q-Network, on discretized actions (fast)",
        Kind.OFF_POLICY,
        actions="discrete",
        resume_attributes=_EXPLORATION,
        stock_class_path="stable_baselines3.DQN",
        recognizes=_has("exploration_rate", without=("n_quantiles",)),
    ),
    "qrdqn": Algorithm(
        "sb3_contrib.QRDQN",
        "Quantile Regression DQN, on discretized actions",
        Kind.OFF_POLICY,
        actions="discrete",
        resume_attributes=_EXPLORATION,
        stock_class_path="sb3_contrib.QRDQN",
        recognizes=_has("exploration_rate", "n_quantiles"),
    ),
    "ppo": Algorithm(
        "sb3_mujoco.algorithms.ppo.PPO",
        "Proximal Policy Optimization (fast)",
        Kind.ON_POLICY,
        actions="any",
        stock_class_path="stable_baselines3.PPO",
        recognizes=lambda found: "n_epochs" in found and not _is_recurrent(found),
    ),
    "ppo_lstm": Algorithm(
        "sb3_contrib.RecurrentPPO",
        "PPO with a recurrent policy",
        Kind.ON_POLICY,
        actions="any",
        threads="wide by default",
        ranges={"lstm_hidden_size": WIDTH, "n_lstm_layers": Range(1, 100)},
        resume_attributes=("_last_lstm_states",),
        stock_class_path="sb3_contrib.RecurrentPPO",
        recognizes=_is_recurrent,
    ),
    "a2c": Algorithm(
        "stable_baselines3.A2C",
        "Advantage Actor-Critic",
        Kind.ON_POLICY,
        actions="any",
        ranges={"rms_prop_eps": POSITIVE},
        stock_class_path="stable_baselines3.A2C",
        recognizes=_has("gae_lambda", without=("n_epochs", "cg_max_steps")),
    ),
    "trpo": Algorithm(
        "sb3_contrib.TRPO",
        "Trust Region Policy Optimization",
        Kind.ON_POLICY,
        actions="any",
        ranges={
            **dict.fromkeys(("cg_max_steps", "line_search_max_iter", "n_critic_updates"), REPEATS),
            "cg_damping": WEIGHT,
            "line_search_shrinking_factor": Range(0, 1, excludes_low=True),
            "sub_sampling_factor": COUNT,
            "target_kl": POSITIVE,
        },
        smaller_and_larger=(("sub_sampling_factor", "n_steps"),),
        stock_class_path="sb3_contrib.TRPO",
        recognizes=_has("cg_max_steps"),
    ),
    "ars": Algorithm(
        "sb3_contrib.ARS",
        "Augmented Random Search",
        Kind.EVOLUTION,
        actions="any",
        ranges={
            **dict.fromkeys(("n_delta", "n_top", "n_eval_episodes"), REPEATS),
            "delta_std": WEIGHT,
            "alive_bonus_offset": Range(-(10**6), 10**6),
        },
        resume_attributes=("weights",),
        stock_class_path="sb3_contrib.ARS",
        recognizes=_has("n_delta"),
    ),
}

#: What a user's class is taken for if it inherits from none of the algorithms above.
BASES = {
    "off_policy": Algorithm(
        "stable_baselines3.common.off_policy_algorithm.OffPolicyAlgorithm",
        "any algorithm with a replay buffer",
        Kind.OFF_POLICY,
        actions="any",
        threads="wide by default",
    ),
    "on_policy": Algorithm(
        "stable_baselines3.common.on_policy_algorithm.OnPolicyAlgorithm",
        "any algorithm that learns from rollouts",
        Kind.ON_POLICY,
        actions="any",
    ),
}
