"""Going on with a run after the user has edited its files."""

import logging
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.running_mean_std import RunningMeanStd

from sb3_mujoco.algorithms.base.categorical import CategoricalSAC
from sb3_mujoco.build.learner import Learner
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.resolve.sources import sources_of, task_files
from sb3_mujoco.runs.files import write_file
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.runs.resume_points import ResumePoint
from sb3_mujoco.runs.sources import FOLDER, does_the_same, folder_from, task_edits

logger = logging.getLogger(__name__)


class Edits:
    """What has changed since `run` was trained. Refuses it, unless the config allows that."""

    def __init__(self, run: Run, learner: Learner, point: ResumePoint | None) -> None:
        config, metadata = learner.config, run.metadata
        self._run, self._sources = run, sources_of(learner.plan)
        self._timesteps = point.checkpoint.timesteps if point else 0
        edited, deleted = self._sources.edits_since(metadata), self._sources.deleted_since(metadata)
        self._changed = [*edited, *deleted]
        # A run that was stopped soon after an edit has saved nothing with the new task yet.
        self._has_new_task = any(edit >= self._timesteps for edit in task_edits(run))
        if not self._changed:
            return
        if not config.allow_changed_sources:
            raise ConfigError(
                f"Cannot resume {run.path}: {', '.join(self._changed)} changed since it was "
                f"trained. Restore the copy in {run.path / FOLDER}, or go on with "
                "--allow-changed-sources."
            )
        learner.plan.source.check(config)
        if point:
            point.checkpoint.check_spaces(learner.model, config.env)
        logger.warning("Going on with the changes in %s.", ", ".join(self._changed))
        own = task_files(learner.plan.source, config)
        self._has_new_task |= bool(own and deleted) or any(
            str(file) in edited and not does_the_same(run, file, text) for file, text in own.items()
        )

    def record(self) -> dict[str, Any]:
        """Store copies of the files, and return what run.json is to say about them."""
        run, before = self._run, self._run.metadata.get("sources")
        earlier = [edit for edit in task_edits(run) if edit < self._timesteps]
        if before != self._sources.hashes:
            folder = folder_from(self._timesteps) if self._changed else FOLDER
            for name, content in self._sources.files_in(folder).items():
                if self._changed or not (run.path / name).exists():
                    write_file(run.path / name, content)
        now = [self._timesteps] if self._has_new_task and self._timesteps else []
        return {"sources": self._sources.hashes, "task_edits": earlier + now}


def without_the_old_task(point: ResumePoint) -> ResumePoint:
    """Its envs would bring their old models back, and its buffer has the old rewards."""
    gone: dict[str, object] = {"env": {"obstacle": "The task has changed."}, "replay": None}
    if point.state["replay"]:
        logger.warning("The replay buffer is emptied of the old task, and of any demonstrations.")
    return point._replace(state=point.state | gone)


def forget_old_rewards(model: BaseAlgorithm) -> None:
    if normalizer := model.get_vec_normalize_env():
        normalizer.ret_rms = RunningMeanStd(shape=())
    if isinstance(model, CategoricalSAC):
        model._returns.forget_all()
    for latest in (model.ep_info_buffer, model.ep_success_buffer):
        if latest is not None:
            latest.clear()
