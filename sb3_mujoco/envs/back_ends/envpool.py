"""EnvPool's threads, which step its own copies of the dm_control and Gymnasium tasks."""

from __future__ import annotations

import logging
from contextlib import closing
from typing import TYPE_CHECKING

from sb3_mujoco.envs.back_ends.back_end import OtherEngine, VecEnvRequest, pays_for_other_cores
from sb3_mujoco.machine import usable_cores

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

    from sb3_mujoco.envs.lookup import Source

logger = logging.getLogger(__name__)

#: How EnvPool's copies of tasks are known to differ from ours, by the starts of their ids.
_DIFFERENCES = {
    ("dmc-finger-",): "its older MuJoCo gives the spinner far softer contacts",
    ("Humanoid-v4", "HumanoidStandup-v4"): "its 84 contact forces are always 0",
    ("dmc-cartpole-two", "dmc-cartpole-three"): "its outer poles start with a tenth of the spread",
}


class EnvPool(OtherEngine):
    """`auto` never takes it: it has a MuJoCo of its own, no infos, and no sign of a divergence."""

    extra = "envpool"
    refused_keys = ("env_kwargs", "pixels", "monitor_kwargs", "env_wrapper")

    def has_task(self, source: Source) -> bool:
        return source.family.envpool_id(source.spec) is not None

    def build(self, request: VecEnvRequest) -> VecEnv:
        from sb3_mujoco.config.env_options import EnvOptions
        from sb3_mujoco.envs.sources.envpool_simulator import EnvPoolBatch

        (spec, family, *_), n_envs = request.source, request.options.n_envs
        for difference in (x for starts, x in _DIFFERENCES.items() if spec.id.startswith(starts)):
            logger.warning(
                "EnvPool's %s is not the task that agents are scored on: %s. Use --vec-env auto.",
                spec.id,
                difference,
            )
        threads = min(usable_cores(), n_envs) if pays_for_other_cores(request.source, n_envs) else 1
        name = str(family.envpool_id(spec))
        length = request.options.episode_length or family.episode_length(spec)
        with closing(request.source.bare_env(EnvOptions())) as own:
            return request.batch_of(lambda count: EnvPoolBatch(name, count, threads, own, length))
