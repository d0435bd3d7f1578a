"""Trials per minute with one worker, with two, and with RL Zoo's two, on one fixed config.

Whole commands are timed, start-up included. It needs `make bench-setup`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import hardware, print_table

# SB3's default PPO. Only a coefficient that costs no time is searched.
CONFIG = """
HalfCheetah-v5:
  policy: MlpPolicy
  n_timesteps: 8192
  n_envs: 1
"""
SEARCH = "  search: {vf_coef: {low: 0.4, high: 0.6}}\n"
COMMON = """
    --algo ppo --env HalfCheetah-v5 --conf-file ppo.yml --seed 1
    --n-evaluations 2 --eval-episodes 1 --pruner none
"""
# Zoo's spaces are code, so its own is replaced by the same one.
ZOO = """
from rl_zoo3 import hyperparams_opt, train
space = lambda trial, *_: {"vf_coef": trial.suggest_float("vf_coef", 0.4, 0.6)}
hyperparams_opt.HYPERPARAMS_SAMPLER["ppo"] = space
train.train()
"""


def trials_per_minute(program: list[str], config: str, n_trials: int, flags: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ppo.yml").write_text(config)
        words = f"{COMMON} --n-trials {n_trials} {flags}".split()
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *program, *words], cwd=folder, check=True, capture_output=True
        )
        return 60 * n_trials / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=32, help="for ours; Zoo gets an eighth")
    n_trials = parser.parse_args().trials
    one, two = (
        trials_per_minute(
            ["-m", "sb3_mujoco", "tune"],
            CONFIG + SEARCH,
            n_trials,
            f"--n-jobs {n} --confirm-seeds 0",
        )
        for n in (1, 2)
    )
    zoo = trials_per_minute(
        ["-c", ZOO], CONFIG, n_trials // 8, "-optimize --n-jobs 2 --no-optim-plots --num-threads 1"
    )
    print(hardware())
    print_table(
        [
            "trials/minute: one worker",
            "two workers",
            "RL Zoo, --n-jobs 2",
            "two to one",
            "two to Zoo",
        ],
        [[f"{one:.1f}", f"{two:.1f}", f"{zoo:.1f}", f"{two / one:.2f}x", f"{two / zoo:.2f}x"]],
    )


if __name__ == "__main__":
    main()
