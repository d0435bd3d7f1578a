"""What default checkpointing costs once a replay buffer of a million steps is full."""

import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import sb3_mujoco as sm
from sb3_mujoco.training.session import Evaluation, _Session
from tables import hardware, print_table

BUFFER = 1_000_000
AFTERWARDS = 200_000


def resident_megabytes() -> int:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) // 1000


def main() -> None:
    saves: list[float] = []
    marks: list[tuple[float, int]] = []  # at each evaluation from the buffer's filling on
    save = _Session._save

    def timed_save(*args: Any, **kwargs: Any) -> None:
        start = time.perf_counter()
        save(*args, **kwargs)
        saves.extend([time.perf_counter() - start] if marks else [])

    def mark(evaluation: Evaluation) -> bool:
        if evaluation.timesteps >= BUFFER:
            marks.append((time.perf_counter(), resident_megabytes()))
        return True

    # The cheetah's small networks, with single frames and few updates: saves weigh more so.
    settings: dict[str, Any] = {
        "n_timesteps": BUFFER + AFTERWARDS,
        "learning_starts": BUFFER,
        "action_repeat": 1,
        "n_envs": 4,
        "gradient_steps": 1,
        "policy_delay": 1,
        "n_steps": 2,
    }
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(_Session, "_save", timed_save):
        config = sm.load_config(
            "sac", "dmc-cheetah-run", seed=1, log_folder=folder, verbose=0, **settings
        )
        sm.train(config, on_evaluation=mark)
    seconds = time.perf_counter() - marks[0][0]
    print(hardware())
    print_table(
        [
            "seconds with a full buffer",
            "saves",
            "longest save",
            "share of the time",
            "MB at each evaluation",
        ],
        [
            [
                f"{seconds:.0f}",
                str(len(saves)),
                f"{max(saves):.2f} s",
                f"{sum(saves) / seconds:.2%}",
                " ".join(str(size) for _, size in marks),
            ]
        ],
    )


if __name__ == "__main__":
    main()
