"""The device and the threads of a run. Rules decide and never timings, as both affect rounding."""

from collections.abc import Mapping

import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import get_device

from sb3_mujoco.algorithms.nn.image_features import has_images
from sb3_mujoco.envs.back_ends import BACK_ENDS
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.machine import usable_cores
from sb3_mujoco.resolve.plan import Plan

_MAX_THREADS = 4
#: Below it, torch gains little from a second thread, and a GPU is slower than the CPU.
_WIDTH_THAT_PAYS = 256


def default_threads(plan: Plan, model: BaseAlgorithm | None = None) -> int:
    """One thread for small networks, and the usable cores, up to four, for wide ones.

    The compiled update of a built `model` has work for two at any width.
    """
    if plan.config.overlap and BACK_ENDS[plan.back_end].has_workers:
        return 1 + (usable_cores() > 3)  # The workers have the rest.
    if model is not None and is_alike_on_any_threads(model):
        return min(usable_cores(), 2)
    return min(usable_cores(), _MAX_THREADS) if _is_wide(plan) else 1


def is_alike_on_any_threads(model: BaseAlgorithm) -> bool:
    """A compiled update is, but for large convolutions, which it leaves to torch."""
    is_compiled = getattr(model, "active_update", None) == "compiled"
    return is_compiled and not has_images(model.observation_space)


def device_of(plan: Plan, observations: spaces.Space) -> torch.device:
    """`auto` takes a GPU for wide networks and for images. One that is named must be there."""
    name = plan.config.device
    if name == "auto":
        return get_device(name if _is_wide(plan) or has_images(observations) else "cpu")
    try:
        probe = torch.zeros(1, device=name)
        probe.item()  # `meta` holds no numbers.
        return probe.device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].rstrip(".")[:120]
        raise ConfigError(f"Cannot use the device '{name}' ({reason}). Try --device cpu.") from None


def _is_wide(plan: Plan) -> bool:
    architecture = (plan.config.algo_kwargs.get("policy_kwargs") or {}).get("net_arch")
    rule = plan.algorithm.row.threads
    if rule == "always" or architecture is None:
        return rule != "narrow by default"
    networks = architecture.values() if isinstance(architecture, Mapping) else [architecture]
    return any(width >= _WIDTH_THAT_PAYS for widths in networks for width in widths)
