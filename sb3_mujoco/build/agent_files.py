"""Between a model and the contents of an agent file."""

from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_mujoco.build.declared_state import declared_state_to_bytes, load_declared_state
from sb3_mujoco.errors import RunError
from sb3_mujoco.machine import versions
from sb3_mujoco.resolve.algorithms import FoundAlgorithm
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.resolve.sources import sources_of
from sb3_mujoco.resolve.wiring import wiring_of
from sb3_mujoco.runs.agent_file import AgentFile
from sb3_mujoco.runs.checkpoints import load_normalizer, normalizer_of
from sb3_mujoco.runs.names import short_name
from sb3_mujoco.runs.normalization import normalization_to_bytes

#: The parts of the built-in policies that only training uses.
_FOR_TRAINING = """
    actor_target critic critic_target critics decoder q_net_target quantile_net_target
    target_critics target_encoder
""".split()
#: These name code or files that a replay does not need.
_KEYS_FOR_TRAINING = ("callback", "demonstrations", "search", "teacher")


def to_agent_file(model: BaseAlgorithm, plan: Plan, facts: dict[str, Any]) -> AgentFile:
    """`facts` join its summary. No path of this machine does."""
    config, algorithm = plan.config, plan.algorithm
    settings = {k: v for k, v in config.hyperparameters().items() if k not in _KEYS_FOR_TRAINING}
    sources = sources_of(plan.changed(callback=()))
    summary = {
        "algo": short_name(config.algo),
        "env": short_name(config.env),
        "label": config.label,
        "seed": config.seed or 0,
        "eval_episodes": config.eval_episodes,
        **facts,
        "hyperparameters": settings,
        "conventions": dict(config.conventions),
        "gym_packages": list(config.gym_packages),
        "sources": {sources.paths[name].name: sha for name, sha in sources.hashes.items()},
        "wiring": wiring_of(plan),
        "versions": versions(),
    }
    weights = {name: x.cpu().numpy() for name, x in _for_acting(model, algorithm).items()}
    normalizer = normalizer_of(model)
    statistics = normalization_to_bytes(normalizer) if normalizer else None
    return AgentFile(summary, weights, statistics, declared_state_to_bytes(model, algorithm))


def load_agent_file(
    file: AgentFile,
    path: Path,
    model: BaseAlgorithm,
    algorithm: FoundAlgorithm,
    *,
    weights_only: bool = False,
) -> None:
    """What only training uses keeps the values that it was built with."""
    try:
        weights = {name: torch.tensor(array) for name, array in file.weights.items()}
        absent, unknown = model.policy.load_state_dict(weights, strict=False)
        if missing := _for_acting(model, algorithm).keys() & absent:
            raise ValueError(f"it lacks {min(missing)}")
        if unknown:
            raise ValueError(f"the policy has no {unknown[0]}")
    except (RuntimeError, TypeError, ValueError) as error:
        reason = " ".join(str(error).split())[:300]
        raise RunError(f"{path} does not fit this config: {reason}") from None
    load_normalizer(file.normalization, model, path)
    load_declared_state(file.attributes, path, model, algorithm, weights_only=weights_only)


def _for_acting(model: BaseAlgorithm, algorithm: FoundAlgorithm) -> dict[str, torch.Tensor]:
    """A user's algorithm or policy may act with any of its parts."""
    is_known = type(model.policy).__module__.startswith(("sb3_", "stable_baselines3."))
    left_out = _FOR_TRAINING if is_known and algorithm.is_built_in else ()
    return {k: x for k, x in model.policy.state_dict().items() if k.split(".")[0] not in left_out}
