"""The speed of DrQ-v2's update, and the size and speed of the frame buffer. Run it when idle."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.logger import Logger

import sb3_mujoco as sm
from plain_drqv2 import PlainDrQv2
from race import race
from speed import PRECISIONS, THREADS
from tables import hardware, print_table, ratio, spread
from workloads import Work

_EPISODE_LENGTH = 500


def _update(variant: str, threads: int) -> Work:
    """Sampling and one gradient step, with the paper's sizes."""
    torch.set_num_threads(threads)
    env = sm.make_vec_env("dmc-cheetah-run", pixels={"quality": "fast"}, frame_stack=3)
    model: Any = sm.DrQv2("CnnPolicy", env, precision="bf16" if variant == "bf16" else "fp32")
    model.set_logger(Logger(None, []))
    model.learn(500)
    plain = PlainDrQv2((9, 84, 84), 6)

    def work() -> int:
        if variant == "plain":
            plain.update(model.replay_buffer.sample(256), stddev=1.0)
        else:
            model.train(1, 256)
        return 60

    return work


def update() -> None:
    def rows(threads: int) -> list[list[str]]:
        variants = {name: partial(_update, name, threads) for name in ("plain", *PRECISIONS)}
        rates = {name: result.rates for name, result in race(variants, 5, 3.0).items()}
        plain = rates.pop("plain")
        return [
            [f"{name}, {threads} thread(s)", spread(ours), spread(plain), ratio(ours, plain)]
            for name, ours in rates.items()
        ]

    header = ["DrQ-v2 updates/minute", "ours", "plain fp32", "ratio"]
    print_table(header, (row for threads in THREADS for row in rows(threads)))


def _bytes_in_use() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith("RssAnon"))


def _filled_buffer(steps: int, size: int, on_disk: bool, report: Path) -> Work:
    """Writes the bytes that the buffer takes, in memory and on the disk, to `report`."""
    frames = np.random.default_rng(0).integers(
        0, 256, (_EPISODE_LENGTH + 1, 3, size, size), np.uint8
    )
    frames = np.concatenate((frames[:1], frames[:1], frames))
    before = _bytes_in_use()
    buffer = sm.FrameReplayBuffer(
        steps,
        spaces.Box(0, 255, (9, size, size), np.uint8),
        spaces.Box(-1, 1, (6,)),
        "cpu",
        n_stack=3,
        n_steps=3,
        scratch_folder=report.parent if on_disk else None,
    )
    for step in range(steps):
        t = step % _EPISODE_LENGTH
        ends = np.array([t == _EPISODE_LENGTH - 1])
        buffer.add(frames[t : t + 3], frames[t + 1 : t + 4], np.zeros(6), np.ones(1), ends, [{}])
    report.write_text(str(_bytes_in_use() - before + buffer.stores[""].reserved_bytes))
    return lambda: bool(buffer.sample(256))


def memory() -> None:
    """Stacks of three frames. A million 84x84 frames would not fit beside the others."""
    cases = [
        (10_000, 84, False),
        (100_000, 84, False),
        (100_000, 84, True),
        (100_000, 48, False),
        (1_000_000, 48, False),
    ]
    with tempfile.TemporaryDirectory(dir=".") as folder:
        reports = {case: Path(folder, str(index)) for index, case in enumerate(cases)}
        results = race({c: partial(_filled_buffer, *c, reports[c]) for c in cases}, 7, 0.7)
        rows = [
            [
                f"{steps:,} of {size}x{size}" + ", in a file" * on_disk,
                f"{int(report.read_text()) / 1e9:.3f}",
                spread(results[steps, size, on_disk].rates),
            ]
            for (steps, size, on_disk), report in reports.items()
        ]
    print_table(["timesteps", "GB", "batches of 256 per second"], rows)


SECTIONS: dict[str, Callable[[], None]] = {"update": update, "memory": memory}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=[*SECTIONS], help=", ".join(SECTIONS))
    sections = parser.parse_args().sections
    print(hardware())
    for section in sections:
        SECTIONS[section]()
