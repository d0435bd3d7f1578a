"""The default command for ten times its usual length: time, memory, and what the saves cost."""

import itertools
import tempfile
import time
from typing import Any, NamedTuple
from unittest import mock

import sb3_mujoco as sm
from sb3_mujoco.machine import resident_bytes
from sb3_mujoco.training.session import Evaluation, _Session
from tables import hardware, print_table

USUAL = 500_000


class Mark(NamedTuple):
    timesteps: int
    seconds: float
    megabytes: int


def main() -> None:
    saves: list[float] = []
    marks = [Mark(0, time.perf_counter(), 0)]
    save = _Session._save

    def timed_save(*args: Any, **kwargs: Any) -> None:
        start = time.perf_counter()
        save(*args, **kwargs)
        saves.append(time.perf_counter() - start)

    def mark(evaluation: Evaluation) -> bool:
        if evaluation.timesteps >= len(marks) * USUAL:
            marks.append(Mark(evaluation.timesteps, time.perf_counter(), resident_bytes() // 10**6))
        return True

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(_Session, "_save", timed_save):
        config = sm.load_config(
            "sac", "dmc-cheetah-run", seed=1, n_timesteps=10 * USUAL, log_folder=folder, verbose=0
        )
        sm.train(config, on_evaluation=mark)
    paces = (
        1e6 * (end.seconds - start.seconds) / (end.timesteps - start.timesteps)
        for start, end in itertools.pairwise(marks)
    )
    print(hardware())
    print_table(
        ["million timesteps", *(f"{each.timesteps / 1e6:.1f}" for each in marks[1:])],
        [
            ["microseconds for each", *(f"{pace:.0f}" for pace in paces)],
            ["MB", *(str(each.megabytes) for each in marks[1:])],
        ],
    )
    share = sum(saves) / (marks[-1].seconds - marks[0].seconds)
    print(f"\n{len(saves)} saves took {share:.2%} of the time, and the longest {max(saves):.2f} s.")


if __name__ == "__main__":
    main()
