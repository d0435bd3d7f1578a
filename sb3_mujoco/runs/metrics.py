"""The logs of a run: progress.csv, episodes.csv, evaluations.csv and TensorBoard."""

import logging
import numbers
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from stable_baselines3.common.logger import (
    KVWriter,
    Logger,
    TensorBoardOutputFormat,
    filter_excluded_keys,
)
from torch.utils.tensorboard import SummaryWriter

from sb3_mujoco.runs.csv_files import Table
from sb3_mujoco.runs.files import writing

logger = logging.getLogger(__name__)

_CLOCKS = ("timesteps", "frames", "wall_seconds")
_COLUMNS = {
    "progress": (),
    "episodes": (*_CLOCKS, "return", "length", "env_index", "physics_diverged"),
    "evaluations": (*_CLOCKS, "mean_return", "std_return"),
}


class Metrics:
    """Opens the logs in `folder`, cut back to where they stood at `timesteps`."""

    def __init__(
        self,
        folder: Path,
        timesteps: int,
        row_counts: Mapping[str, int],
        external_logs: Sequence[KVWriter],
    ) -> None:
        self._tables = {
            name: Table(folder / f"{name}.csv", columns, row_counts.get(name, 0))
            for name, columns in _COLUMNS.items()
        }
        self.episodes = self._tables["episodes"]
        self._plots = [TensorBoard(folder / "tensorboard", timesteps), *external_logs]
        #: What the algorithm logs to.
        self.logger = Logger(str(folder), [_Csv(self._tables["progress"]), *self._plots])

    def add_evaluation(self, row: Mapping[str, float]) -> None:
        self._tables["evaluations"].append(row)
        scores = {f"eval/{key}": value for key, value in row.items() if key not in _CLOCKS}
        for plot in self._plots:
            plot.write(scores, dict.fromkeys(scores, ()), int(row["timesteps"]))

    def sync(self) -> dict[str, int]:
        """Put every row on the disk, and count them."""
        for table in self._tables.values():
            table.sync()
        return {name: table.n_rows for name, table in self._tables.items()}

    def close(self) -> None:
        self.logger.close()


class _Csv(KVWriter):
    def __init__(self, table: Table) -> None:
        self._table = table

    def write(
        self, key_values: dict[str, object], key_excluded: dict[str, tuple[str, ...]], step: int = 0
    ) -> None:
        values = filter_excluded_keys(key_values, key_excluded, "csv")
        self._table.append({k: v for k, v in values.items() if isinstance(v, numbers.Real | str)})

    def close(self) -> None:
        pass


class Plot(KVWriter):
    """A copy of the logs for another program. If it fails, the run goes on without it."""

    _has_failed = False

    def _attempt(self, action: Callable[[], object], errors: type[Exception]) -> None:
        if self._has_failed:
            return
        try:
            action()
        except errors as error:
            self._has_failed = True
            logger.warning("The run goes on without %s, which failed: %s", self, error)


class TensorBoard(TensorBoardOutputFormat, Plot):
    def __init__(self, folder: Path, timesteps: int) -> None:
        self._folder = folder
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        # TensorBoard hides what earlier files hold from `purge_step` on.
        open_writer = partial(SummaryWriter, str(folder), purge_step=timesteps + 1)
        self._attempt(lambda: setattr(self, "writer", open_writer()), Exception)
        self._is_closed = False

    def __str__(self) -> str:
        return f"TensorBoard's logs in {self._folder}"

    def write(
        self, key_values: dict[str, object], key_excluded: dict[str, tuple[str, ...]], step: int = 0
    ) -> None:
        self._attempt(partial(super().write, key_values, key_excluded, step), OSError)

    def close(self) -> None:
        self._attempt(super().close, OSError)
