"""Whether bf16 costs score: short runs from the same seeds, in both formats.

Each finished run is added to precision.csv at once, and is not repeated.
"""

import itertools
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import stats

import sb3_mujoco as sm
from tables import print_table

SCORES = Path(__file__).with_suffix(".csv")
#: They stop while they still improve, where slower learning would show most.
RUNS = (
    ("xqc", "dmc-cheetah-run", 250_000),
    ("xqc", "dmc-walker-run", 250_000),
    ("sac", "dmc-cheetah-run", 250_000),
)
SEEDS, FORMATS = range(11, 19), ("fp32", "bf16")


def measure(algo: str, env: str, timesteps: int, seed: int, precision: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        keys: dict[str, Any] = {"n_timesteps": timesteps, "eval_freq": timesteps, "verbose": 0}
        keys["eval_episodes"] = 10
        config = sm.load_config(
            algo, env, seed=seed, precision=precision, log_folder=folder, **keys
        )
        score = sm.train(config).evaluations[-1]["mean_return"]
    with SCORES.open("a") as file:
        print(algo, env, seed, precision, round(score), sep=",", file=file)


def row(name: str, scores: pd.DataFrame) -> list[str]:
    """The interval is Welch's, for the difference as a share of fp32's mean on the same task."""
    fp32 = scores.score.where(scores.precision == "fp32").groupby([scores.algo, scores.env])
    shares = scores.score / fp32.transform("mean")
    test = stats.ttest_ind(*(shares[scores.precision == x] for x in FORMATS[::-1]), equal_var=False)
    low, high = test.confidence_interval()
    means = [
        f"{scores.score[scores.precision == x].mean():,.0f}" * (name != "all") for x in FORMATS
    ]
    return [name, *means, f"{(low + high) / 2:+.1%} ({low:+.1%} to {high:+.1%})"]


if __name__ == "__main__":
    done = set(pd.read_csv(SCORES).drop(columns="score").itertuples(index=False, name=None))
    for seed, (algo, env, timesteps), precision in itertools.product(SEEDS, RUNS, FORMATS):
        if (algo, env, seed, precision) not in done:
            measure(algo, env, timesteps, seed, precision)
    table = pd.read_csv(SCORES)
    rows = [row(" on ".join(key), each) for key, each in table.groupby(["algo", "env"])]
    print_table(["", *FORMATS, "difference, with its 95% interval"], [*rows, row("all", table)])
