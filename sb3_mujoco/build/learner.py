"""Everything that a config needs in order to train, built before anything is written."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.algorithms.description import Kind
from sb3_mujoco.build.envs import (
    build_evaluation_env,
    build_training_env,
    default_evaluation_envs,
)
from sb3_mujoco.build.model import build_model
from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.schema import Config
from sb3_mujoco.envs.protocols import has_workers
from sb3_mujoco.envs.snapshots.state import get_state, set_state
from sb3_mujoco.errors import SnapshotError
from sb3_mujoco.resolve.plan import Plan

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Learner:
    plan: Plan
    model: BaseAlgorithm
    env: VecEnv
    evaluation_env: VecEnv
    callbacks: list[BaseCallback]
    #: Puts the evaluation's envs back as they were built, so that no score depends on the last.
    renew_evaluation_env: Callable[[], object]

    @property
    def config(self) -> Config:
        return self.plan.config


@contextmanager
def build_learner(plan: Plan, teacher: Any = None) -> Iterator[Learner]:
    """Its envs are closed when the block ends. `teacher` is the `Agent` that a student needs."""
    if plan.algorithm.row.kind is Kind.EVOLUTION and plan.config.n_envs > 1:
        logger.warning(
            "ARS plays its candidates one after another, on one env: n_envs is not used."
        )
        plan = plan.changed(n_envs=1)
    plan, config = plan.without_looks(), plan.config
    if config.seed is not None:
        set_random_seed(config.seed)  # for wrappers that draw as they are built
    with ExitStack() as cleanup:
        env = cleanup.enter_context(
            closing(build_training_env(plan, teacher=teacher and teacher.predict))
        )
        render_mode = "rgb_array" if config.video_freq > 0 else None
        n_eval_envs = config.n_eval_envs or default_evaluation_envs(plan)
        evaluation_env = build_evaluation_env(plan, env, render_mode, n_envs=n_eval_envs)
        cleanup.callback(evaluation_env.close)
        with error_prefix("callback"):
            callbacks = [item.build(BaseCallback, config.importer) for item in config.callback]
        renew = _renewal_of(evaluation_env.unwrapped)
        yield Learner(plan, build_model(plan, env), env, evaluation_env, callbacks, renew)


def _renewal_of(venv: VecEnv) -> Callable[[], object]:
    """A user's snapshot may need what only a reset sets, and an error would end a worker."""
    with suppress(SnapshotError, AttributeError, TypeError):
        if not has_workers(venv):
            return partial(set_state, venv, get_state(venv))
    return lambda: None
