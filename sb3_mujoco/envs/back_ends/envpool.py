"""EnvPool's threads, which step its own copies of the dm_control and Gymnasium tasks."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, cast

from sb3_mujoco.envs.back_ends.back_end import BackEnd, VecEnvRequest, pays_for_other_cores
from sb3_mujoco.envs.families import family_of
from sb3_mujoco.envs.families.dm_control_suite import DMControlSuite
from sb3_mujoco.envs.families.gymnasium_mujoco import GymnasiumMujoco
from sb3_mujoco.machine import usable_cores

if TYPE_CHECKING:
    from collections.abc import Collection

    from gymnasium.envs.registration import EnvSpec
    from stable_baselines3.common.vec_env import VecEnv

    from sb3_mujoco.config.imports import Importer
    from sb3_mujoco.envs.adapters.dmc import DMCEnv

logger = logging.getLogger(__name__)


class EnvPool(BackEnd):
    """`auto` never takes it: it has a MuJoCo of its own, no infos, and no sign of a divergence."""

    extra = "envpool"

    def supported_keys(self) -> Collection[str]:
        return ("action_repeat", "episode_length")

    def has_task(self, spec: EnvSpec) -> bool:
        return envpool_id(spec) is not None

    def build(self, request: VecEnvRequest, importer: Importer) -> VecEnv:
        from sb3_mujoco.config.env_options import EnvOptions
        from sb3_mujoco.envs.adapters.envpool import EnvPoolBatch
        from sb3_mujoco.envs.lookup import build_task
        from sb3_mujoco.envs.vec.batched import BatchedVecEnv

        spec, options, n_envs = request.spec, request.options, request.options.n_envs
        if difference := _known_difference(spec):
            logger.warning(
                "EnvPool's %s is not the task that agents are scored on: %s. Use --vec-env auto.",
                spec.id,
                difference,
            )
        n_threads = min(usable_cores(), n_envs) if pays_for_other_cores(spec, n_envs) else 1
        episode_length = family_of(spec).episode_length(spec)
        with build_task(spec, EnvOptions(), importer, None) as reference:
            pool = EnvPoolBatch(str(envpool_id(spec)), n_envs, n_threads, reference, episode_length)
            if _suite_task(spec):
                pool.use_layout_of(cast("DMCEnv", reference.unwrapped))
        return BatchedVecEnv(pool, options.action_repeat, options.episode_length)


def envpool_id(spec: EnvSpec) -> str | None:
    """EnvPool's name for a task that it has."""
    if names := _suite_task(spec):
        words = "_".join(names).split("_")
        return "".join(word[0].upper() + word[1:] for word in words) + "-v1"
    family = family_of(spec)
    if isinstance(family, GymnasiumMujoco) and family.is_unchanged(spec) and spec.version in (4, 5):
        return spec.id
    return None


def _suite_task(spec: EnvSpec) -> tuple[str, str] | None:
    family = family_of(spec)
    return family.domain_and_task(spec) if isinstance(family, DMControlSuite) else None


def _known_difference(spec: EnvSpec) -> str | None:
    """How EnvPool's copy of a task is known to differ from ours, if it does."""
    domain, task = _suite_task(spec) or (None, None)
    if domain == "finger":
        return "its older MuJoCo gives the spinner far softer contacts"
    if spec.id in ("Humanoid-v4", "HumanoidStandup-v4"):
        return "its 84 contact forces are always 0"
    if task in ("two_poles", "three_poles"):
        return "its outer poles start with a tenth of the spread"
    return None
