"""Whether a run of ten times its replay buffer keeps what it has learned, and its memory."""

import argparse
import statistics
import sys
import tempfile
from typing import Any

import sb3_mujoco as sm
from sb3_mujoco.machine import resident_bytes
from sb3_mujoco.training.session import Evaluation
from tables import hardware, print_table

BUFFERS = {"dmc-cartpole-balance_sparse": 100_000, "Walker2d-v5": 200_000}
N_EVALUATIONS = 40
#: A run has reached its plateau, the median of its last half, once it scores this share of it.
REACHED = 0.9


def measure(algo: str, env: str, seed: int) -> list[str]:
    scores, megabytes = [], []

    def note(evaluation: Evaluation) -> bool:
        scores.append(evaluation.mean_return)
        megabytes.append(resident_bytes() // 10**6)
        return True

    n_timesteps = 10 * BUFFERS[env]
    with tempfile.TemporaryDirectory() as folder:
        keys: dict[str, Any] = {
            "buffer_size": BUFFERS[env],
            "n_timesteps": n_timesteps,
            "seed": seed,
        }
        keys |= {"eval_freq": n_timesteps // N_EVALUATIONS, "eval_episodes": 20, "verbose": 0}
        sm.train(sm.load_config(algo, env, log_folder=folder, **keys), on_evaluation=note)
    print(env, seed, *(f"{score:.0f}" for score in scores), file=sys.stderr)
    plateau = statistics.median(scores[N_EVALUATIONS // 2 :])
    first = next(index for index, score in enumerate(scores) if score >= REACHED * plateau)
    dip = 1 - min(scores[first:]) / plateau
    memory = f"{megabytes[N_EVALUATIONS // 5]}, {megabytes[-1]}"
    return [env, str(seed), f"{plateau:,.0f}", str(first + 1), f"{dip:.1%}", memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algo", default="xqc")
    parser.add_argument("--env", nargs="+", choices=BUFFERS, default=list(BUFFERS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[104, 105, 106])
    args = parser.parse_args()
    print(hardware())
    print_table(
        ["task", "seed", "plateau", "reached at evaluation", "deepest dip", "MB early, at the end"],
        (measure(args.algo, env, seed) for env in args.env for seed in args.seeds),
    )


if __name__ == "__main__":
    main()
