"""Refusing networks that would not fit in memory."""

import itertools
from collections.abc import Mapping

import torch

from sb3_mujoco.algorithms.description import Kind
from sb3_mujoco.algorithms.replay.capacity import gigabytes
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.machine import available_bytes
from sb3_mujoco.resolve.algorithm_keys import default_settings
from sb3_mujoco.resolve.plan import Plan

_USUAL_WIDTHS = (256, 256)
#: A float32 with its gradient and Adam's two moments, or with the results that lead to it.
_BYTES_PER_NUMBER = 16


def check_network_memory(plan: Plan) -> None:
    """A rough sum, before anything is allocated. A GPU's own allocator refuses by itself."""
    config = plan.config
    if config.device != "cpu" and torch.cuda.is_available():
        return
    kwargs = config.algo_kwargs
    settings = {
        **default_settings(config, plan.algorithm),
        **kwargs,
        **(kwargs.get("policy_kwargs") or {}),
    }
    layers = settings.get("net_arch") or _USUAL_WIDTHS
    widths = max(layers.values(), key=sum) if isinstance(layers, Mapping) else layers
    batch, copies = settings.get("batch_size") or 1, settings.get("n_critics", 1)
    if not all(isinstance(each, int) for each in (batch, copies, *widths)):  # a user's own forms
        return
    if plan.algorithm.row.kind is Kind.ON_POLICY:
        batch = min(batch, settings.get("n_steps", batch) * config.n_envs)
    weights = sum(a * b for a, b in itertools.pairwise(widths))
    pairs_of_quantiles = copies * settings.get("n_quantiles", 0) ** 2
    size = _BYTES_PER_NUMBER * copies * (weights + batch * (sum(widths) + pairs_of_quantiles))
    if size > (free := available_bytes()):
        keys = [k for k in ("batch_size", "net_arch", "n_critics", "n_quantiles") if k in settings]
        raise ConfigError(
            f"An update needs about {gigabytes(size)}, and {gigabytes(free)} of memory are free. "
            f"Lower {' or '.join(keys)}."
        )
