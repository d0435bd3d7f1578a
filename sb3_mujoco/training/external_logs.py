"""Copies of a run's logs outside its folder: a shared TensorBoard folder, and Weights & Biases."""

import contextlib
import itertools
import numbers
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import KVWriter, filter_excluded_keys

from sb3_mujoco.config.passwords import shareable_argv
from sb3_mujoco.config.schema import Config
from sb3_mujoco.errors import InputError
from sb3_mujoco.runs.files import writing
from sb3_mujoco.runs.folder import Run, folder_name, update_metadata
from sb3_mujoco.runs.metrics import Plot, TensorBoard
from sb3_mujoco.runs.names import algorithm_folder
from sb3_mujoco.training.signals import Abandoned, StopRequest

#: W&B shows these as finished and killed, and any other as failed.
_EXIT_CODES = {"finished": 0, "interrupted": 255}


def open_external_logs(
    run: Run, config: Config, timesteps: int, stop: StopRequest
) -> list[KVWriter]:
    """Only flags turn them on, so that a stored run cannot send or write anything anywhere."""
    external_logs: list[KVWriter] = []
    if config.tensorboard_log is not None:
        external_logs.append(
            TensorBoard(_tensorboard_folder(run, config, config.tensorboard_log), timesteps)
        )
    if config.track:
        external_logs.append(_WeightsAndBiases(run, config, stop))
    return external_logs


def _tensorboard_folder(run: Run, config: Config, root: Path) -> Path:
    """`<root>/<env>/<ALGO>_<n>`, as in RL Zoo. A resumed run goes on in the one it began."""
    parent, known = root / folder_name(config.env), Path(str(run.metadata.get("tensorboard_log")))
    if known.parent == parent.absolute() and known.name != "..":
        return known
    with writing(parent):
        parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            with contextlib.suppress(FileExistsError):
                (folder := parent / f"{algorithm_folder(config.algo).upper()}_{number}").mkdir()
                break
    update_metadata(run, tensorboard_log=str(folder.absolute()))
    return folder


class _WeightsAndBiases(Plot):
    """Numbers are plotted over `global_step`, which counts timesteps."""

    def __init__(self, run: Run, config: Config, stop: StopRequest) -> None:
        import wandb

        self._ours, self._stop = run, stop
        metadata = run.metadata
        created = datetime.fromisoformat(metadata["created"]).timestamp()
        typed, sys.argv = sys.argv, shareable_argv()  # W&B uploads the command.
        try:
            self._run = wandb.init(
                project=config.wandb_project_name,
                entity=config.wandb_entity,
                group=config.wandb_group,
                tags=config.wandb_tags,
                name=f"{config.env}__{algorithm_folder(config.algo)}__{config.seed}__{created:.0f}",
                config={
                    **config.hyperparameters(),
                    **{k: metadata[k] for k in ("algo", "env", "seed")},
                },
                dir=run.path,
                id=metadata.get("wandb_id"),
                resume="allow" if "wandb_id" in metadata else None,
                reinit="create_new",
            )
        except wandb.Error as error:
            raise InputError(
                f"Weights & Biases: {error} Run `wandb login`, or set WANDB_MODE=offline."
            ) from error
        finally:
            sys.argv = typed
        self._run.define_metric("*", step_metric="global_step")
        update_metadata(run, wandb_id=self._run.id)

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0
    ) -> None:
        values = filter_excluded_keys(key_values, key_excluded, "tensorboard")
        scalars = {key: value for key, value in values.items() if isinstance(value, numbers.Real)}
        self._attempt(lambda: self._run.log({**scalars, "global_step": step}), Exception)

    def close(self) -> None:
        """After the run's status is written. A scheduler may have ended W&B's own process."""

        def finish() -> None:
            self._run.finish(_EXIT_CODES.get(self._ours.metadata["status"], 1))

        with contextlib.suppress(Abandoned), self._stop.impatient():
            self._attempt(finish, Exception)

    def __str__(self) -> str:
        return "Weights & Biases"
